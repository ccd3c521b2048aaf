//! The values of the Secrets that a call read or returned, kept out of what the host writes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::addresses::{is_address, is_bare_url, is_descriptive};
use crate::json;

pub const MASK: &str = "[secret]";
/// Shorter values, such as `true` or a port, occur in innocent text too often.
pub const SHORTEST: usize = 6;
/// For one word of a longer value, and for fields of a status, which programs read.
pub const SHORTEST_ELSEWHERE: usize = 12;
const SEPARATORS: [char; 6] = ['=', ':', '@', ',', ';', '&'];
/// Keys that say what a credential is for.
const LABEL_KEYS: [&str; 6] = ["name", "namespace", "namespaces", "project", "server", "type"];
/// A setting in an env file, a connection string, YAML or JSON.
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w.-]+)["']? *[=:] *["']?([^\s"';&]+)"#).expect("a fixed pattern"));
/// In a URL or after a label, where even an ordinary word is one.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"://[^\s:/@]*:([^\s/]+)@|(?i:password|passwd|pwd|token)["']? *[=:] *["']?([^\s"',;&]+)"#;
    Regex::new(pattern).expect("a fixed pattern")
});

#[derive(Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// As the Secrets hold them, addresses and names included.
    plain: BTreeSet<Vec<u8>>,
    /// Text that the parent's readers can see anyway.
    public: String,
}

impl Secrets {
    /// Takes note of a Secret's values, plain and in base64. Other objects are passed over.
    pub fn learn(&mut self, secret: &Value) {
        if secret["kind"] != "Secret" {
            return;
        }
        for (key, encoded) in json::fields(&secret["data"]) {
            match BASE64_STANDARD.decode(json::text(encoded)).map(String::from_utf8) {
                Ok(Ok(plain)) => self.add(key, &plain),
                other => {
                    self.values.insert(json::text(encoded).into());
                    self.plain.extend(other.ok().and_then(Result::err).map(|binary| binary.into_bytes()));
                }
            }
        }
        json::fields(&secret["stringData"]).for_each(|(key, plain)| self.add(key, json::text(plain)));
    }

    fn add(&mut self, key: &str, plain: &str) {
        if plain.len() < SHORTEST || is_label(key, plain) {
            return;
        }
        self.plain.insert(plain.into());
        if !is_descriptive(key, plain) {
            let quoted = Value::from(plain).to_string();
            let forms = [plain.trim(), &quoted[1..quoted.len() - 1], &BASE64_STANDARD.encode(plain)];
            self.values.extend(forms.map(Into::into));
            self.values.extend(parts(plain));
        }
    }

    pub fn plain(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.plain.iter()
    }

    pub fn public(&self) -> &str {
        &self.public
    }

    pub fn spare(&mut self, public: &str) {
        self.public.push_str(public);
        self.public.push('\n');
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_longer_than(text, SHORTEST)
    }

    fn mask_longer_than(&self, text: &str, shortest: usize) -> String {
        let mut found: Vec<_> = self
            .values
            .iter()
            .filter(|value| value.len() >= shortest && text.contains(*value) && !self.public.contains(*value))
            .collect();
        found.sort_by_key(|value| std::cmp::Reverse(value.len()));
        found.into_iter().fold(text.into(), |text, value| text.replace(value, MASK))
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

/// Whether it says what a credential is for. Plugins find their Secrets by these, so even a recording keeps them.
pub fn is_label(key: &str, value: &str) -> bool {
    LABEL_KEYS.contains(&key) && !PASSWORD.is_match(value)
}

/// A kubeconfig, a JSON document, an env file or a URL may be quoted in part.
pub fn parts(plain: &str) -> Vec<String> {
    let mut found = Vec::new();
    let spaced = plain.replace("\":", ": ").replace(['"', '\''], " ");
    for word in spaced.split_whitespace().filter(|word| !is_bare_url(word)) {
        let parts = word.trim_end_matches('=').split_inclusive(SEPARATORS).chain([word.trim_end_matches('=')]);
        let values = parts.filter(|part| !part.ends_with([':', '='])).map(|part| part.trim_end_matches(SEPARATORS));
        found.extend(values.filter(|value| looks_made_up(value)).map(Into::into));
    }
    let described = described_in(plain);
    found.retain(|part: &String| !is_address(part) && !described.contains(part));
    let passwords = PASSWORD.captures_iter(plain).filter_map(|place| place.get(1).or(place.get(2)));
    found.extend(passwords.filter(|password| password.len() >= SHORTEST).map(|password| password.as_str().into()));
    found
}

/// The addresses and names inside a longer value.
fn described_in(plain: &str) -> BTreeSet<String> {
    let settings = SETTING.captures_iter(plain).filter(|setting| is_descriptive(&setting[1], &setting[2]));
    let mut described: BTreeSet<String> = settings.map(|setting| setting[2].into()).collect();
    let words = plain.split(|letter: char| letter.is_whitespace() || matches!(letter, '"' | '\'' | '='));
    for url in words.filter_map(|word| url::Url::parse(word).ok()) {
        let Some(host) = url.host_str() else { continue };
        described.insert(host.into());
        // The path of a web address may be the secret, as a webhook's is. That of a database is its name.
        described.extend((!url.scheme().starts_with("http")).then(|| format!("{host}{}", url.path())));
        described.extend(
            Some(url.username())
                .filter(|user| url.password().is_some() && is_descriptive("user", user))
                .map(Into::into),
        );
    }
    described
}

/// Long, and not an ordinary word.
fn looks_made_up(word: &str) -> bool {
    word.len() >= SHORTEST_ELSEWHERE
        && word.chars().skip(1).any(|letter| letter.is_ascii_digit() || letter.is_uppercase() || letter == '-')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
}
