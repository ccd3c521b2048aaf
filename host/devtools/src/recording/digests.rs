//! Digests that a tool may have made of a secret. With one, a guess at the secret could be checked.
//!
//! A tool cannot be run again on a redacted tree, so they are found by their form, in the output of each run that had
//! a secret in it. Taking one too many costs little: it becomes the same stand-in everywhere.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use wasmop_engine::effects::tape::{Exchange, Take};
use wasmop_model::json;
use wasmop_model::masking::Redactor;

/// An image's digest, which is passed over; the forms of `htpasswd`; hex, whole or cut short; a digest in base64.
static DIGEST: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"@sha(?:256|512):[0-9a-f]+",
        r"\$(?:2[abxy]?|apr1|[156]|argon2[a-z]+)\$[./A-Za-z0-9$=,+]{20,}",
        r"\{S?SHA\}[A-Za-z0-9+/]{27,}=*",
        r"[0-9a-fA-F]{32,}",
        r"\b[0-9a-f]{7,31}\b",
        r"\b(?:[A-Za-z0-9+/]{86}==|[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{27}=)",
    ];
    Regex::new(&forms.join("|")).expect("a fixed pattern")
});
/// Kustomize puts a hash of a generated Secret at the end of its name.
static NAME_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-([2456789bcdfghkmt]{10})\b").expect("a fixed pattern"));
const DIGEST_KEYS: [&str; 4] = ["checksum", "hash", "digest", "sha"];

/// `replacing` knows the secrets.
pub fn made_by_tools(live: &Take, replacing: &Redactor) -> BTreeSet<String> {
    let has_a_secret = |run: &&Exchange| {
        let whole = json!([run.with, run.answer, run.error]);
        replacing.value(&whole) != whole
    };
    let runs: Vec<_> = live.effects.iter().filter(|effect| effect.call == "run").filter(has_a_secret).collect();
    let mut found = live.tool_made.clone();
    for run in &runs {
        // Without the secrets themselves, which have stand-ins already.
        let output = replacing.value(&json!([run.answer, run.error]));
        each_text(&output, "", &mut |_, text| found.extend(digests_in(text)));
    }
    // Earlier runs have left theirs in the cluster, made of what the secrets were then.
    if !runs.is_empty() {
        let answers: Vec<_> =
            live.effects.iter().filter(|effect| effect.call != "run").map(|effect| &effect.answer).collect();
        each_text(&json!([live.request, answers]), "", &mut |key, text| {
            let key = key.to_lowercase();
            if DIGEST_KEYS.iter().any(|word| key.contains(word)) {
                found.extend(digests_in(text));
            }
            found.extend(name_suffixes(text).filter(|_| key.ends_with("name")));
        });
    }
    // What the user wrote, or a server calls a revision, is not a tool's making.
    let written = live.request.iter().flat_map(|request| [&request.parent["spec"], &request.config]);
    let revisions = live.effects.iter().filter(|effect| effect.call == "resolve").map(|effect| &effect.answer);
    let public = json!(written.chain(revisions).collect::<Vec<_>>()).to_string();
    found.retain(|digest| !public.contains(digest));
    found
}

fn digests_in(text: &str) -> Vec<String> {
    // In JSON a line break would hide the start of a word.
    let text = text.replace("\\n", "\n");
    let is_of_a_digest = |found: &&str| {
        let is_short = found.len() < 16;
        let is_a_number_or_word = found.chars().all(|letter| letter.is_ascii_digit())
            || found.chars().all(|letter| letter.is_ascii_alphabetic());
        !(found.starts_with('@') || is_short && is_a_number_or_word)
    };
    DIGEST
        .find_iter(&text)
        .map(|found| found.as_str())
        .filter(is_of_a_digest)
        .map(Into::into)
        .chain(name_suffixes(&text))
        .collect()
}

fn name_suffixes(text: &str) -> impl Iterator<Item = String> {
    NAME_SUFFIX.captures_iter(text).map(|found| found[1].into())
}

/// Each text, with the key that it is under.
fn each_text(value: &Value, key: &str, visit: &mut impl FnMut(&str, &str)) {
    if let Value::String(text) = value {
        visit(key, text);
    }
    json::items(value).iter().for_each(|item| each_text(item, key, visit));
    json::fields(value).for_each(|(key, field)| each_text(field, key, visit));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_found_in_their_usual_forms() {
        let (hex, base64) = ("0123456789abcdef".repeat(4), format!("{}=", "Ab+9/".repeat(9).split_at(43).0));
        let bcrypt = format!("$2a$10${}", "Ab./9".repeat(10));
        for digest in [&hex, &hex[..40], &hex[..32], &hex[6..14], "1234567890123456", "g5h7m2k8bt", &bcrypt, &base64] {
            for text in [format!("checksum/a: a-{digest}\n"), format!(r#"["line\n-{digest}"]"#)] {
                assert_eq!(digests_in(&text), [digest], "{text}");
            }
        }
    }

    #[test]
    fn an_images_digest_numbers_and_words_are_not() {
        let image = format!("app@sha256:{}", "0123456789abcdef".repeat(4));
        for text in [&image, "size: 1073741824", "effaced deadbeef", "name: web-production", "redacted0001"] {
            assert_eq!(digests_in(text), [""; 0], "{text}");
        }
    }
}
