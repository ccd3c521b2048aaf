//! The values of the Secrets that have been seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::addresses::is_descriptive;
use super::parts::{is_label, parts};
use super::search::Search;
use super::{SHORTEST, SHORTEST_ELSEWHERE};
use crate::{json, manifests};

pub(super) const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
const CREDENTIAL_HEADERS: [&str; 4] = ["authorization: ", "proxy-authorization: ", "cookie: ", "set-cookie: "];
/// Documents inside the strings of documents.
const MAX_EMBEDDING: u8 = 3;

#[derive(Clone, Default)]
pub struct Secrets {
    /// As the Secrets hold them, addresses and names included.
    pub(super) values: BTreeMap<Vec<u8>, Known>,
    /// Of objects, which are no secret even if a Secret repeats them.
    pub(super) names: BTreeSet<String>,
    /// Text that the parent's readers can see anyway.
    pub(super) public: String,
    /// For `mask`, made when it is first needed.
    search: OnceLock<Search>,
}

#[derive(Clone, Default)]
pub(super) struct Known {
    /// Stand-ins are numbered in this order, so that learning more changes none. It is 0 for what a pass saw.
    pub order: usize,
    /// It is more than an address or a name, so `mask` looks for it.
    is_credential: bool,
    /// It goes even from a name.
    pub is_digest: bool,
    pub stand_in: Option<String>,
}

/// A value of a Secret as its readers get it.
fn plain(field: &str, value: &Value) -> Vec<u8> {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let decoded = (field == "data").then(|| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok());
    decoded.flatten().unwrap_or(text.into())
}

/// The values that a Secret holds, each with its field and key. None for another object.
pub(super) fn secret_values(object: &Value) -> Vec<(&'static str, Option<&str>, Vec<u8>)> {
    let mut found = Vec::new();
    for field in VALUE_FIELDS.into_iter().filter(|_| object["kind"] == "Secret") {
        for (key, value) in json::fields(&object[field]).filter(|(_, value)| !value.is_null()) {
            let value = plain(field, value);
            if !std::str::from_utf8(&value).is_ok_and(|text| is_label(key, text)) {
                found.push((field, Some(key.as_str()), value));
            }
        }
        if !object[field].is_object() && !object[field].is_null() {
            found.push((field, None, plain(field, &object[field])));
        }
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
pub(super) fn manifests_in(text: &str, depth: u8) -> Option<Vec<Value>> {
    let documents = (depth < MAX_EMBEDDING && text.contains("Secret")).then(|| manifests::documents(text).ok());
    documents.flatten().filter(|documents| documents.iter().any(holds_a_secret))
}

impl Secrets {
    /// Takes note of a Secret's values. Other objects are passed over.
    pub fn learn(&mut self, secret: &Value) {
        for (_, key, value) in secret_values(secret) {
            // Bytes that are no text occur nowhere by chance, however few they are.
            let is_credential = match std::str::from_utf8(&value) {
                Ok(text) if text.len() < SHORTEST => continue,
                Ok(text) => !is_descriptive(key.unwrap_or_default(), text),
                Err(_) => true,
            };
            self.values.entry(value).or_default().is_credential |= is_credential;
            self.search.take();
        }
        // Base64 that is folded or damaged is none of its value's forms.
        for (_, stored) in json::fields(&secret["data"]).filter(|_| secret["kind"] == "Secret") {
            if BASE64_STANDARD.decode(json::text(stored)).is_err() {
                self.values.entry(json::text(stored).into()).or_default().is_credential = true;
                self.search.take();
            }
        }
    }

    /// For a `Redactor`, takes note of every Secret anywhere in a value, and of credentials in HTTP headers.
    pub fn learn_within(&mut self, value: &Value) {
        self.learn_embedded(value, 0);
    }

    /// Takes note of what a plugin makes of a Secret, such as a hash, and of what it makes of the stand-in.
    pub fn learn_derived(&mut self, value: &str, stand_in: &str) {
        if !self.values.contains_key(value.as_bytes()) {
            self.add(value.into()).stand_in = Some(stand_in.into());
        }
    }

    /// Takes note of what a tool may have made of a secret.
    pub fn learn_digest(&mut self, digest: &str) {
        self.add(digest.into()).is_digest = true;
    }

    fn add(&mut self, value: Vec<u8>) -> &mut Known {
        let order = self.values.len() + 1;
        self.values.entry(value).or_insert(Known { order, ..Known::default() })
    }

    fn learn_embedded(&mut self, value: &Value, depth: u8) {
        for (_, _, held) in secret_values(value) {
            self.add(held);
        }
        self.names
            .extend(["name", "namespace"].iter().filter_map(|field| value["metadata"][field].as_str()).map(Into::into));
        let text = json::text(value);
        if let Some((header, rest)) = CREDENTIAL_HEADERS.iter().find_map(|name| Some((name, text.strip_prefix(name)?)))
        {
            let credential = if header.contains("cookie") { rest } else { rest.rsplit(' ').next().unwrap_or_default() };
            self.add(credential.into());
        } else {
            for document in manifests_in(text, depth).unwrap_or_default() {
                self.learn_embedded(&document, depth + 1);
            }
        }
        for member in members(value) {
            self.learn_embedded(member, depth);
        }
    }

    pub fn spare(&mut self, public: &str) {
        self.public.push_str(public);
        self.public.push('\n');
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_longer_than(text, SHORTEST)
    }

    fn mask_longer_than(&self, text: &str, shortest: usize) -> String {
        if self.values.is_empty() {
            return text.into();
        }
        let is_public = |found: &[u8]| std::str::from_utf8(found).is_ok_and(|found| self.public.contains(found));
        self.search.get_or_init(|| self.credentials()).mask(text, &|found| found.len() >= shortest && !is_public(found))
    }

    fn credentials(&self) -> Search {
        let mut sought = BTreeSet::new();
        for (value, _) in self.values.iter().filter(|(_, known)| known.is_credential) {
            let Ok(text) = std::str::from_utf8(value) else {
                sought.insert(value.clone());
                continue;
            };
            sought.extend(parts(text).into_iter().map(String::into_bytes));
            sought.insert(text.trim().into());
            // A last newline is part of the encoded value, and no part of the plain one.
            if text.trim() != text {
                let quoted = Value::from(text).to_string();
                sought.extend([quoted[1..quoted.len() - 1].into(), BASE64_STANDARD.encode(text).into()]);
            }
        }
        let mut search = Search::default();
        for value in sought {
            search.add(&value, b"");
        }
        search
    }

    pub fn mask_status(&self, status: &mut Value) {
        match status {
            _ if self.values.is_empty() => {}
            Value::String(text) => *text = self.mask_longer_than(text, SHORTEST_ELSEWHERE),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_status(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match field {
                        Value::String(text) if name == "message" => *text = self.mask(text),
                        _ => self.mask_status(field),
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::masking::MASK;

    fn knowing(values: Value) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"kind": "Secret", "stringData": values}));
        secrets
    }

    #[test]
    fn a_value_is_masked_plain_encoded_escaped_and_in_part() {
        let secrets =
            knowing(json!({"a": "hun\"ter2", "b": "server: https://127.0.0.1:6443\ntoken: 0123456789abcdef\n"}));
        let text = r#"hun"ter2 aHVuInRlcjI= hun\"ter2 0123456789abcdef https://127.0.0.1:6443"#;
        assert_eq!(secrets.mask(text), "[secret] [secret] [secret] [secret] https://127.0.0.1:6443");
    }

    #[test]
    fn the_password_inside_an_env_file_a_url_or_json_is_masked_and_field_names_are_not() {
        let secrets = knowing(json!({
            "env": "DATABASE_PASSWORD=Xk29fLq8Zr41Tt",
            "dsn": "postgres://app:Pq77mmAa90zzKk@db/x",
            "json": r#"{"client-certificate":"CorrectHorseBatteryStaple"}"#,
        }));
        let text = "DATABASE_PASSWORD Xk29fLq8Zr41Tt Pq77mmAa90zzKk client-certificate CorrectHorseBatteryStaple";
        assert_eq!(secrets.mask(text), "DATABASE_PASSWORD [secret] [secret] client-certificate [secret]");
    }

    #[test]
    fn an_ordinary_word_is_masked_where_a_url_or_a_label_says_that_it_is_a_password() {
        let secrets = knowing(json!({"url": "postgres://orders:sesame@db/x", "dsn": "user=orders password=swordfish"}));
        assert_eq!(secrets.mask("postgres orders sesame swordfish"), "postgres orders [secret] [secret]");
    }

    #[test]
    fn addresses_and_names_stay_whether_they_have_a_key_or_are_part_of_a_value() {
        let secrets = knowing(json!({
            "host": "orders-primary-1",
            "username": "orders-service",
            "uri": "postgres://orders-service:Pq77mmAa90zzKk@orders-replica-1/orders",
            "env": "DB_NAME=orders-production\nCACHE=cache-1.example.com:6379\nAPI_KEY=Xk29fLq8Zr41Tt",
            "server": "https://admin:swordfish@example.com",
        }));
        let text = "orders-primary-1:5432 orders-service orders-replica-1/orders orders-production cache-1.example.com";
        assert_eq!(secrets.mask(text), text);
        assert_eq!(secrets.mask("Pq77mmAa90zzKk Xk29fLq8Zr41Tt swordfish"), "[secret] [secret] [secret]");
    }

    #[test]
    fn a_name_that_is_also_the_password_is_masked() {
        assert_eq!(knowing(json!({"username": "swordfish", "password": "swordfish"})).mask("swordfish"), "[secret]");
    }

    #[test]
    fn a_status_keeps_what_is_public_or_too_short_to_be_sure_of() {
        let mut secrets =
            knowing(json!({"pin": "postgres", "url": "https://git.test/a.git", "token": "a-long-token-value"}));
        secrets.spare(r#"{"repoURL":"https://git.test/a.git"}"#);
        let mut status = json!({"image": "postgres:16", "source": "https://git.test/a.git", "leak": ["a-long-token-value"], "message": "as postgres"});
        secrets.mask_status(&mut status);
        assert_eq!(
            status,
            json!({"image": "postgres:16", "source": "https://git.test/a.git", "leak": ["[secret]"], "message": "as [secret]"})
        );
    }

    #[test]
    fn a_value_is_masked_in_a_url_and_in_the_middle_of_base64() {
        let text = format!("?p=hun%2Fter%262 Basic {}", BASE64_STANDARD.encode("user:hun/ter&2"));
        assert_eq!(knowing(json!({"a": "hun/ter&2"})).mask(&text), "?p=[secret] Basic [secret]");
    }

    #[test]
    fn nothing_is_left_of_values_that_overlap_or_hold_each_other() {
        let outer = format!("one two {} three", BASE64_STANDARD.encode("sesame"));
        let secrets = knowing(json!({"a": "sesame", "b": "same old story", "c": outer}));
        assert_eq!(secrets.mask(&format!("sesame old story, {outer}.")), "[secret], [secret].");
    }

    #[test]
    fn a_value_with_a_last_newline_or_that_is_no_text_is_masked_as_the_secret_holds_it() {
        let mut secrets = Secrets::default();
        secrets.learn(&json!({"kind": "Secret", "data": {"line": "c3dvcmRmaXNoCg==", "bytes": "//79/A=="}}));
        secrets.learn(&json!({"kind": "Secret", "data": {"folded": "b3BlbiBz\nZXNhbWU="}}));
        assert_eq!(secrets.mask("open sesame b3BlbiBz\nZXNhbWU="), "[secret] [secret]");
        let mut status = json!(["c3dvcmRmaXNoCg=="]);
        secrets.mask_status(&mut status);
        assert_eq!(status, json!([MASK]));
        assert_eq!(secrets.mask("swordfish\n//79/A=="), "[secret]\n[secret]");
    }
}
