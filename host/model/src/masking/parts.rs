//! Which parts of a longer value are secrets of their own.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::addresses::{is_address, is_bare_url, is_descriptive};
use super::{SHORTEST, SHORTEST_ELSEWHERE};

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
