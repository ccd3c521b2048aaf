//! JSON text that may be too deep or too dense to build a tree of.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// Deeper JSON from a plugin is refused.
const MAX_NESTING: usize = 100;
const MAX_PARSED_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("JSON nesting is deeper than the limit of {MAX_NESTING}")]
    TooDeep,
    #[error("it has more maps and values than the limit, which is about 100,000 maps")]
    TooDense,
    #[error("not JSON: {0}")]
    Malformed(serde_json::Error),
}

/// Reads JSON that a plugin sent.
pub fn parse(text: &str) -> Result<Value, ParseError> {
    match measure(text) {
        Bulk { nesting, .. } if nesting > MAX_NESTING => Err(ParseError::TooDeep),
        Bulk { parsed_bytes, .. } if parsed_bytes > MAX_PARSED_BYTES => Err(ParseError::TooDense),
        _ => serde_json::from_str(text).map_err(ParseError::Malformed),
    }
}

/// Reads JSON of any depth, with null for what is nested past the limit.
pub fn shallow(text: &str) -> serde_json::Result<Value> {
    let (mut kept, mut from) = (String::new(), 0);
    for (at, byte, _) in punctuation(text).filter(|&(.., depth)| depth == MAX_NESTING + 1) {
        match byte {
            b'{' | b'[' => kept.extend([&text[from..at], "null"]),
            b'}' | b']' => from = at + 1,
            _ => {}
        }
    }
    serde_json::from_str(&(kept + &text[from..]))
}

/// The text of an object with these fields in place of its own. The others may nest to any depth.
pub fn overlay(text: &str, replacements: &Value) -> String {
    let replacements = super::to_text(replacements);
    let fields = |text| serde_json::from_str::<BTreeMap<String, &RawValue>>(text).unwrap_or_default();
    let mut all = fields(text);
    all.extend(fields(&replacements));
    serde_json::to_string(&all).unwrap_or_default()
}

#[derive(Default)]
pub struct Bulk {
    nesting: usize,
    /// About what its maps and values would take once parsed: up to a hundred times the text.
    pub parsed_bytes: usize,
}

/// Measures JSON without building it.
pub fn measure(text: &str) -> Bulk {
    const MAP_BYTES: usize = 640;
    const VALUE_BYTES: usize = 64;
    let mut bulk = Bulk::default();
    for (_, byte, depth) in punctuation(text) {
        bulk.nesting = bulk.nesting.max(depth);
        bulk.parsed_bytes += match byte {
            b'{' => MAP_BYTES,
            b'[' => 2 * VALUE_BYTES,
            b',' => VALUE_BYTES,
            _ => 0,
        };
    }
    bulk
}

/// Each bracket and comma outside a string: its offset, itself, and the depth of its map or list.
fn punctuation(text: &str) -> impl Iterator<Item = (usize, u8, usize)> {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' => {
                depth += 1;
                return Some((at, byte, depth));
            }
            b'}' | b']' => {
                let closed = depth;
                depth = depth.saturating_sub(1);
                return Some((at, byte, closed));
            }
            b',' => return Some((at, byte, depth)),
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_too_deep_is_left_out() {
        let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
        let around = |deep: &str| format!(r#"{{"status":{{"a":{deep},"conditions":[{{"type":"]é"}}],"z":{deep}}}}}"#);
        let read = shallow(&around(&nested(500, r#""]\"]",1"#))).unwrap();
        assert_eq!(read.to_string(), around(&nested(MAX_NESTING - 2, "null")));
        assert!(shallow(&"[".repeat(500)).is_err());
    }
}
