//! Taking Secret values out of whole objects, files and answers, for recordings and diffs.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::parts::parts;
use super::search::Search;
use super::secrets::{manifests_in, secret_values};
use super::{MASK, SHORTEST, SHORTEST_ELSEWHERE, Secrets};
use crate::{json, manifests, marks};

/// With four digits it is a DNS label and valid base64, so most plugins pass it on.
const STAND_IN: &str = "redacted";

pub struct Redactor<'a> {
    secrets: &'a Secrets,
    way: Way,
    /// By value.
    stand_ins: BTreeMap<Vec<u8>, Vec<u8>>,
    search: Search,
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

impl Secrets {
    pub fn redactor(&self, way: Way) -> Redactor<'_> {
        let mut redactor = Redactor { secrets: self, way, stand_ins: BTreeMap::new(), search: Search::default() };
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_by_key(|(_, known)| known.order);
        for (value, known) in values {
            if let Some(stand_in) = &known.stand_in {
                redactor.stand_ins.entry(value.clone()).or_insert(stand_in.clone().into());
            } else {
                redactor.add(value);
            }
        }
        let is_in_a_name = |value: &[u8]| {
            !self.values.get(value).is_some_and(|known| known.is_digest)
                && std::str::from_utf8(value).is_ok_and(|text| self.names.iter().any(|name| name.contains(text)))
        };
        for (value, stand_in) in redactor.stand_ins.iter().filter(|(value, stand_in)| value != stand_in) {
            if way == Way::Restore {
                redactor.search.add(stand_in, value);
            } else if value.len() >= SHORTEST && !is_in_a_name(value) {
                redactor.search.add(value, stand_in);
            }
        }
        redactor
    }
}

impl Redactor<'_> {
    pub fn value(&self, value: &Value) -> Value {
        self.within(value, 0)
    }

    pub fn text(&self, text: &str) -> String {
        self.text_within(text, 0)
    }

    /// Such as a repository's, by which a plugin finds its credentials.
    fn is_public_url(&self, text: &str) -> bool {
        url::Url::parse(text).is_ok_and(|url| url.has_host() && url.password().is_none() && url.query().is_none())
            && self.secrets.public.contains(text.trim_end_matches('/').trim_end_matches(".git"))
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

    fn searched(&self, text: &str) -> String {
        if self.way == Way::Mask { self.search.mask(text, &|_| true) } else { self.search.replace(text) }
    }

    fn within(&self, value: &Value, depth: u8) -> Value {
        // A short value such as `password` is likelier to be a field's name than to have leaked into one.
        let key = |key: &String| if key.len() < SHORTEST_ELSEWHERE { key.clone() } else { self.searched(key) };
        let mut redacted = match value {
            Value::String(text) => self.text_within(text, depth).into(),
            Value::Array(items) => items.iter().map(|item| self.within(item, depth)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, field)| (key(name), self.within(field, depth))).collect()
            }
            other => other.clone(),
        };
        for (field, key, held) in secret_values(value).into_iter().filter(|_| self.way != Way::Restore) {
            let top = format!("/{field}");
            let pointer = key.map_or(top.clone(), |key| json::child_pointer(&top, key));
            if let (Some(place), Some(held)) = (redacted.pointer_mut(&pointer), self.held_by_a_secret(field, &held)) {
                *place = held.into();
            }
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
    fn held_by_a_secret(&self, field: &str, plain: &[u8]) -> Option<String> {
        let stand_in = self.stand_ins.get(plain.trim_ascii())?;
        let whole = [stand_in, &plain[plain.trim_ascii_end().len()..]].concat();
        Some(match field {
            _ if self.way == Way::Mask => MASK.into(),
            "data" => BASE64_STANDARD.encode(whole),
            _ => String::from_utf8_lossy(&whole).into(),
        })
    }

    /// Searching keeps a file as it was written. It misses a value that is short or folded, and then the file is written anew.
    fn text_within(&self, text: &str, depth: u8) -> String {
        let searched = self.searched(text);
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
