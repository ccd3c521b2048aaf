//! Taking Secret values out of whole objects, files and answers, for recordings and diffs.

mod substitution;

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use substitution::Substitution;

use super::secrets::{SHORTEST_ELSEWHERE, is_label, parts};
use crate::masking::{MASK, SHORTEST, Secrets};
use crate::{json, manifests, marks};

/// With four digits it is a DNS label and valid base64, so most plugins pass it on.
const STAND_IN: &str = "redacted";
const CREDENTIAL_HEADERS: [&str; 4] = ["authorization: ", "proxy-authorization: ", "cookie: ", "set-cookie: "];
/// Documents inside the strings of documents.
const MAX_EMBEDDING: u8 = 3;

/// The Secret values that are known, each with its stand-in.
#[derive(Default)]
pub struct Redaction {
    stand_ins: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Of objects, which are no secret even if a Secret repeats them.
    names: BTreeSet<String>,
    /// They go even from a name.
    digests: BTreeSet<Vec<u8>>,
    /// The parent and the `config`.
    public: String,
}

pub struct Redactor<'a> {
    known: &'a Redaction,
    way: Way,
    substitution: Substitution,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Each value becomes its stand-in.
    Replace,
    /// Each value becomes `[secret]`.
    Mask,
    /// Each stand-in becomes its value again.
    Restore,
}

fn is_stand_in(value: &[u8]) -> bool {
    value
        .strip_prefix(STAND_IN.as_bytes())
        .is_some_and(|number| number.len() >= 4 && number.iter().all(u8::is_ascii_digit))
}

fn says_nothing(value: &[u8]) -> bool {
    matches!(value, b"" | b"true" | b"false") || value == MASK.as_bytes() || is_stand_in(value)
}

/// A value of a Secret as its readers get it.
fn plain(field: &str, value: &Value) -> Vec<u8> {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let decoded = (field == "data").then(|| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok());
    decoded.flatten().unwrap_or(text.into())
}

/// Pointers to the values that a Secret holds, with their fields. None for another object.
fn secret_values(object: &Value) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    for field in ["data", "stringData"].into_iter().filter(|_| object["kind"] == "Secret") {
        let secret = |(key, value): &(&String, &Value)| {
            !value.is_null() && !is_label(key, &String::from_utf8_lossy(&plain(field, value)))
        };
        let top = format!("/{field}");
        found.extend(
            json::fields(&object[field]).filter(secret).map(|(key, _)| (field, json::child_pointer(&top, key))),
        );
        found.extend((!object[field].is_object() && !object[field].is_null()).then_some((field, top)));
    }
    found
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    json::items(value).iter().chain(json::fields(value).map(|(_, field)| field))
}

fn holds_a_secret(value: &Value) -> bool {
    value["kind"] == "Secret" || members(value).any(holds_a_secret)
}

/// The documents in a file, a tool's output or an annotation, if a Secret is among them.
fn manifests_in(text: &str, depth: u8) -> Option<Vec<Value>> {
    let documents = (depth < MAX_EMBEDDING && text.contains("Secret")).then(|| manifests::documents(text).ok());
    documents.flatten().filter(|documents| documents.iter().any(holds_a_secret))
}

impl Redaction {
    /// Starts with the Secrets that a call saw, and those that the host read for it.
    pub fn new(secrets: &Secrets) -> Self {
        let mut known = Self { public: secrets.public().into(), ..Self::default() };
        secrets.plain().for_each(|value| drop(known.add(value)));
        known
    }

    /// Takes note of every Secret anywhere in a value, and of credentials in HTTP headers.
    pub fn learn(&mut self, value: &Value) {
        self.learn_within(value, 0);
    }

    /// Takes note of what a plugin makes of a Secret, such as a hash, and of what it makes of the stand-in.
    pub fn learn_derived(&mut self, value: &str, stand_in: &str) {
        self.stand_ins.entry(value.into()).or_insert(stand_in.into());
    }

    /// Takes note of what a tool may have made of a secret.
    pub fn learn_digest(&mut self, digest: &str) {
        self.add(digest.as_bytes());
        self.digests.insert(digest.into());
    }

    fn learn_within(&mut self, value: &Value, depth: u8) {
        for (field, pointer) in secret_values(value) {
            value.pointer(&pointer).map(|value| self.add(&plain(field, value)));
        }
        self.names
            .extend(["name", "namespace"].iter().filter_map(|field| value["metadata"][field].as_str()).map(Into::into));
        let text = json::text(value);
        match CREDENTIAL_HEADERS.iter().find_map(|header| Some((header, text.strip_prefix(header)?))) {
            Some((header, cookies)) if header.contains("cookie") => drop(self.add(cookies.as_bytes())),
            Some((_, credentials)) => drop(self.add(credentials.rsplit(' ').next().unwrap_or_default().as_bytes())),
            None => {
                manifests_in(text, depth).iter().flatten().for_each(|document| self.learn_within(document, depth + 1))
            }
        }
        members(value).for_each(|member| self.learn_within(member, depth));
    }

    /// Such as a repository's, by which a plugin finds its credentials.
    fn is_public_url(&self, text: &str) -> bool {
        url::Url::parse(text).is_ok_and(|url| url.has_host() && url.password().is_none() && url.query().is_none())
            && self.public.contains(text.trim_end_matches('/').trim_end_matches(".git"))
    }

    /// Gives the value's stand-in.
    fn add(&mut self, value: &[u8]) -> Vec<u8> {
        let value = value.trim_ascii();
        let text = std::str::from_utf8(value).unwrap_or_default();
        if says_nothing(value) || self.is_public_url(text) {
            return value.into();
        }
        if let Some(known) = self.stand_ins.get(value) {
            return known.clone();
        }
        let stand_in = match serde_json::from_str(text) {
            // A plugin that parses it still can.
            Ok(mut document @ Value::Object(_)) => {
                self.hollow_out(&mut document);
                document.to_string().into_bytes()
            }
            _ => format!("{STAND_IN}{:04}", self.stand_ins.len() + 1).into_bytes(),
        };
        self.stand_ins.insert(value.into(), stand_in.clone());
        for part in parts(text).iter().filter(|part| !says_nothing(part.as_bytes())) {
            let stand_in = format!("{STAND_IN}{:04}", self.stand_ins.len() + 1);
            if !self.is_public_url(part) {
                self.stand_ins.entry(part.clone().into()).or_insert(stand_in.into());
            }
        }
        stand_in
    }

    fn hollow_out(&mut self, document: &mut Value) {
        match document {
            Value::String(text) => *text = String::from_utf8_lossy(&self.add(text.as_bytes())).into(),
            Value::Number(number) => *number = 0.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hollow_out(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hollow_out(field)),
            _ => {}
        }
    }

    pub fn redactor(&self, way: Way) -> anyhow::Result<Redactor<'_>> {
        let is_in_a_name = |value: &[u8]| {
            !self.digests.contains(value)
                && std::str::from_utf8(value).is_ok_and(|text| self.names.iter().any(|name| name.contains(text)))
        };
        let known = self.stand_ins.iter().filter(|(value, stand_in)| value != stand_in);
        let sought = known.clone().filter(|(value, _)| value.len() >= SHORTEST && !is_in_a_name(value));
        let substitution = match way {
            Way::Replace => Substitution::new(sought.map(|(value, stand_in)| (&value[..], Some(&stand_in[..])))),
            Way::Mask => Substitution::new(sought.map(|(value, _)| (&value[..], None))),
            Way::Restore => Substitution::new(known.map(|(value, stand_in)| (&stand_in[..], Some(&value[..])))),
        };
        Ok(Redactor { known: self, way, substitution: substitution? })
    }
}

impl Redactor<'_> {
    pub fn value(&self, value: &Value) -> Value {
        self.within(value, 0)
    }

    pub fn text(&self, text: &str) -> String {
        self.text_within(text, 0)
    }

    fn within(&self, value: &Value, depth: u8) -> Value {
        // A short value such as `password` is likelier to be a field's name than to have leaked into one.
        let key = |key: &String| if key.len() < SHORTEST_ELSEWHERE { key.clone() } else { self.substitution.text(key) };
        let mut redacted = match value {
            Value::String(text) => self.text_within(text, depth).into(),
            Value::Array(items) => items.iter().map(|item| self.within(item, depth)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, field)| (key(name), self.within(field, depth))).collect()
            }
            other => other.clone(),
        };
        for (field, pointer) in secret_values(value).into_iter().filter(|_| self.way != Way::Restore) {
            let held = value.pointer(&pointer).and_then(|held| self.held_by_a_secret(field, held));
            redacted.pointer_mut(&pointer).zip(held).into_iter().for_each(|(place, held)| *place = held.into());
        }
        // With the rest of a child at hand, its hash would confirm a guess at what was taken out.
        if self.way == Way::Replace
            && value["metadata"]["annotations"][marks::APPLIED].is_string()
            && redacted != *value
        {
            marks::set_annotation(&mut redacted, marks::APPLIED, Some(STAND_IN.into()));
        }
        redacted
    }

    /// In a Secret a value goes however short it is.
    fn held_by_a_secret(&self, field: &str, held: &Value) -> Option<String> {
        let plain = plain(field, held);
        let stand_in = self.known.stand_ins.get(plain.trim_ascii())?;
        let whole = [stand_in, &plain[plain.trim_ascii_end().len()..]].concat();
        Some(match field {
            _ if self.way == Way::Mask => MASK.into(),
            "data" => BASE64_STANDARD.encode(whole),
            _ => String::from_utf8_lossy(&whole).into(),
        })
    }

    /// Searching keeps a file as it was written. It misses a value that is short or folded, and then the file is written anew.
    fn text_within(&self, text: &str, depth: u8) -> String {
        let searched = self.substitution.text(text);
        let Some(documents) = manifests_in(text, depth).filter(|_| self.way != Way::Restore) else { return searched };
        let redacted: Vec<_> = documents.iter().map(|document| self.within(document, depth + 1)).collect();
        match &redacted[..] {
            _ if manifests::documents(&searched).is_ok_and(|found| found == redacted) => searched,
            [only] if text.trim_start().starts_with(['{', '[']) => only.to_string(),
            all => all
                .iter()
                .map(|document| manifests::to_yaml(document).unwrap_or_default())
                .collect::<Vec<_>>()
                .join("---\n"),
        }
    }
}

#[cfg(test)]
mod tests;
