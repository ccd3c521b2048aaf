//! Sizes such as `64Mi` and spans of time such as `5s`.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

const SUFFIXES: [(&str, u64); 8] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("k", 1_000),
    ("", 1),
];
const LONGEST_SPAN: Duration = Duration::from_hours(24 * 365);

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size(pub u64);

/// A length of time, above zero and at most a year.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Span(pub Duration);

impl Size {
    pub fn bytes(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = SUFFIXES
            .iter()
            .find_map(|(suffix, unit)| text.strip_suffix(suffix)?.parse::<u64>().ok()?.checked_mul(*unit));
        bytes
            .filter(|bytes| *bytes > 0)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a size; write a whole number such as 64Mi or 2Gi"))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.parse::<jiff::SignedDuration>().ok().and_then(|span| Duration::try_from(span).ok());
        span.filter(|span| !span.is_zero() && *span <= LONGEST_SPAN)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a time between 1ms and a year; write one such as 30s, 5m or 1h"))
    }
}

fn from_scalar<T: FromStr<Err = String>>(value: &Value) -> Result<T, String> {
    value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
}

impl TryFrom<Value> for Size {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        from_scalar(&value)
    }
}

impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        from_scalar(&value)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (suffix, unit) = SUFFIXES.into_iter().find(|(_, unit)| self.0.is_multiple_of(*unit)).unwrap_or(("", 1));
        write!(formatter, "{}{suffix}", self.0 / unit)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.0)
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_print_as_they_are_written() {
        for text in ["64Mi", "2Gi", "5M", "17"] {
            assert_eq!(text.parse::<Size>().unwrap().to_string(), text);
        }
        for text in ["", "0", "-1Mi", "64MB", "99999999999Ti"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn spans_need_a_unit_and_a_sane_length() {
        assert_eq!("1h30m".parse(), Ok(Span(Duration::from_mins(90))));
        for text in ["5", "0s", "-1s", "999999999h"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
