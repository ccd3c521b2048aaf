//! Python's `str` and `repr`.

use minijinja::value::{Value, ValueKind};

use crate::error::{Result, fail};
use crate::python::literal::Literal;
use crate::python::types::{MAX_DEPTH, Python, entries};
use crate::undefined;

/// Python's `str`: a string as it is, and `True`, `None`, `['a']` or `{'a': 1}` for other values.
pub fn to_text(value: &Value) -> Result<String> {
    match (value.as_str(), value.downcast_object_ref::<Literal>()) {
        (Some(text), _) => Ok(text.to_owned()),
        (_, Some(literal)) => Ok(literal.text.clone()),
        _ => repr(value),
    }
}

pub(crate) fn repr(value: &Value) -> Result<String> {
    nested(value, 0)
}

fn nested(value: &Value, depth: usize) -> Result<String> {
    undefined::check(value)?;
    if depth > MAX_DEPTH {
        fail!("a value is nested more than {MAX_DEPTH} deep");
    }
    Ok(match value.kind() {
        ValueKind::String => quoted(value.as_str().unwrap_or_default()),
        ValueKind::Number if !value.is_integer() => float(value.float()?),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.items()?.iter().map(|item| nested(item, depth + 1)).collect::<Result<Vec<_>>>()?;
            match items.as_slice() {
                [only] if value.is_tuple() => format!("({only},)"),
                _ if value.is_tuple() => format!("({})", items.join(", ")),
                _ => format!("[{}]", items.join(", ")),
            }
        }
        ValueKind::Map => {
            let entry =
                |(key, item): &(Value, Value)| Ok(format!("{}: {}", nested(key, depth + 1)?, nested(item, depth + 1)?));
            format!("{{{}}}", entries(value).iter().map(entry).collect::<Result<Vec<_>>>()?.join(", "))
        }
        ValueKind::Invalid => {
            return Err(Value::from(vec![value.clone()]).items().err().unwrap_or_else(|| value.expected("a value")));
        }
        _ => value.to_string(),
    })
}

pub(crate) fn float(number: f64) -> String {
    // Rust turns to exponents at the same sizes as Python, but writes them shorter.
    let text = format!("{number:?}").to_lowercase();
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            _ if c.is_control() || c == '\u{a0}' => out.push_str(&format!("\\x{:02x}", c as u32)),
            _ => out.push(c),
        }
    }
    out.push(quote);
    out
}

/// A string in JSON, which is also one in Jinja.
pub(crate) fn double_quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
