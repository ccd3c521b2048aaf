//! Finding values in a text, however they are encoded there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::MASK;

const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A Docker configuration is base64 inside base64, and a binary file adds a third.
const MAX_ENCODINGS: u8 = 3;
/// In the middle of base64, as in `user:password`, a value has no form of its own to look for.
static BASE64_RUN: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{8,}={0,2}").expect("a fixed pattern"));

/// Each form of each value, with the same form of its replacement. One automaton for them all would take many times
/// the size of a large value.
#[derive(Clone, Default)]
pub struct Search(Vec<(Finder<'static>, Vec<u8>)>);

/// Says whether what was found is to go.
type Counts<'a> = &'a dyn Fn(&[u8]) -> bool;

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

fn decoded(run: &[u8], depth: u8) -> Option<Vec<u8>> {
    let digits = run.split(|digit| *digit == b'=').next().filter(|_| depth < MAX_ENCODINGS)?;
    BASE64_STANDARD_NO_PAD.decode(digits).ok()
}

impl Search {
    pub fn add(&mut self, value: &[u8], replacement: &[u8]) {
        let first = self.0.len();
        for (form, replacement) in forms(value).into_iter().zip(forms(replacement)) {
            if !form.is_empty() && self.0[first..].iter().all(|(earlier, _)| earlier.needle() != form) {
                self.0.push((Finder::new(&form).into_owned(), replacement));
            }
        }
    }

    /// Puts `[secret]` for what is found. Values that overlap go together.
    pub fn mask(&self, text: &str, counts: Counts) -> String {
        let (mut masked, mut end) = (Vec::new(), 0);
        for place in self.places(text.as_bytes(), counts, 0) {
            if place.start >= end {
                masked.extend([&text.as_bytes()[end..place.start], MASK.as_bytes()].concat());
            }
            end = end.max(place.end);
        }
        masked.extend(&text.as_bytes()[end..]);
        String::from_utf8_lossy(&masked).into()
    }

    /// Puts each value's replacement for it, encoded as the value was.
    pub fn replace(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.replaced(text.as_bytes(), 0)).into()
    }

    fn places(&self, bytes: &[u8], counts: Counts, depth: u8) -> Vec<Range<usize>> {
        let mut places: Vec<_> = self.find(bytes, counts).into_iter().map(|(place, _)| place).collect();
        for run in BASE64_RUN.find_iter(bytes) {
            let inner = decoded(run.as_bytes(), depth);
            if inner.is_some_and(|inner| !self.places(&inner, counts, depth + 1).is_empty()) && counts(run.as_bytes()) {
                places.push(run.range());
            }
        }
        places.sort_by_key(|place| place.start);
        places
    }

    fn replaced(&self, bytes: &[u8], depth: u8) -> Vec<u8> {
        let bytes = BASE64_RUN.replace_all(bytes, |run: &Captures| {
            match decoded(&run[0], depth).map(|inner| (self.replaced(&inner, depth + 1), inner)) {
                Some((replaced, inner)) if replaced != inner => BASE64_STANDARD.encode(replaced).into_bytes(),
                _ => run[0].into(),
            }
        });
        let (mut replaced, mut end) = (Vec::new(), 0);
        for (place, replacement) in self.find(&bytes, &|_| true) {
            if place.start >= end {
                replaced.extend([&bytes[end..place.start], replacement].concat());
                end = place.end;
            }
        }
        replaced.extend(&bytes[end..]);
        replaced
    }

    /// From the left, and the longest first. A form is sought again only past the last match that overlaps none.
    fn find(&self, bytes: &[u8], counts: Counts) -> Vec<(Range<usize>, &[u8])> {
        let next = |index: usize, from: usize| {
            let finder = &self.0[index].0;
            let start = from + finder.find(&bytes[from..])?;
            Some((Reverse(start), finder.needle().len(), Reverse(index)))
        };
        let mut ahead: BinaryHeap<_> = (0..self.0.len()).filter_map(|index| next(index, 0)).collect();
        ahead.retain(|(_, _, Reverse(index))| counts(self.0[*index].0.needle()));
        let (mut found, mut end) = (Vec::new(), 0);
        while let Some((Reverse(start), length, Reverse(index))) = ahead.pop() {
            found.push((start..start + length, &self.0[index].1[..]));
            if start >= end {
                end = start + length;
            }
            ahead.extend(next(index, end));
        }
        found
    }
}
