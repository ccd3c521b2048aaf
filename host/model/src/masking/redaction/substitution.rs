//! Replacing byte strings in a text, however they are encoded there.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, MatchKind};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use crate::masking::MASK;

const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A Docker configuration is base64 inside base64, and a binary file adds a third.
const MAX_ENCODINGS: u8 = 3;
static BASE64_RUN: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{8,}={0,2}").expect("a fixed pattern"));

pub struct Substitution {
    sought: AhoCorasick,
    /// For each pattern. None masks it.
    replacements: Vec<Option<Vec<u8>>>,
}

/// The plain form comes first, and wins where another is the same.
fn forms(value: &[u8]) -> [Vec<u8>; 7] {
    let quoted = Value::from(String::from_utf8_lossy(value)).to_string();
    [
        value.into(),
        quoted[1..quoted.len() - 1].into(),
        percent_encode(value, IN_URLS).to_string().into(),
        url::form_urlencoded::byte_serialize(value).collect::<String>().into(),
        BASE64_STANDARD.encode(value).into(),
        BASE64_URL_SAFE_NO_PAD.encode(value).into(),
        hex::encode(value).into(),
    ]
}

impl Substitution {
    pub fn new<'a>(pairs: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>) -> Result<Self, BuildError> {
        let (mut sought, mut replacements) = (Vec::new(), Vec::new());
        for (value, replacement) in pairs {
            sought.extend(forms(value));
            replacements.extend(replacement.map_or(Default::default(), |replacement| forms(replacement).map(Some)));
        }
        // The faster kinds take a hundred times the size of a large value.
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        let sought = AhoCorasick::builder().kind(kind).match_kind(MatchKind::LeftmostLongest).build(sought)?;
        Ok(Self { sought, replacements })
    }

    pub fn text(&self, text: &str) -> String {
        match self.replacements.is_empty() {
            true => text.into(),
            false => String::from_utf8_lossy(&self.bytes(text.as_bytes(), 0)).into(),
        }
    }

    fn bytes(&self, bytes: &[u8], depth: u8) -> Vec<u8> {
        // In the middle of base64, as in `user:password`, a value has no form of its own to look for.
        let recoded =
            BASE64_RUN.replace_all(bytes, |run: &Captures| self.recode(&run[0], depth).unwrap_or(run[0].into()));
        let mut replaced = Vec::new();
        self.sought.replace_all_with_bytes(&recoded, &mut replaced, |found, _, replaced| {
            replaced.extend(self.replacements[found.pattern().as_usize()].as_deref().unwrap_or(MASK.as_bytes()));
            true
        });
        replaced
    }

    fn recode(&self, run: &[u8], depth: u8) -> Option<Vec<u8>> {
        let digits = run.split(|digit| *digit == b'=').next().filter(|_| depth < MAX_ENCODINGS)?;
        let decoded = BASE64_STANDARD_NO_PAD.decode(digits).ok()?;
        let replaced = Some(self.bytes(&decoded, depth + 1)).filter(|replaced| *replaced != decoded)?;
        Some(if self.replacements.first()?.is_none() { MASK.into() } else { BASE64_STANDARD.encode(replaced).into() })
    }
}
