//! Between templates' values and JSON.

use minijinja::value::{Value, ValueKind};
use serde_json::Value as Json;

use crate::error::{Error, Result, fail};
use crate::python::print::{self, to_text};
use crate::python::types::{MAX_DEPTH, Python, entries};
use crate::undefined;

pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => {
            let whole = number.as_i64().map(Value::from).or(number.as_u64().map(Value::from));
            whole.unwrap_or_else(|| Value::from(number.as_f64()))
        }
        Json::String(text) => Value::from(text.as_str()),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(fields) => Value::from_pairs(fields.iter().map(|(key, field)| (key.as_str(), from_json(field)))),
    }
}

/// For an object that goes to the API server, use [`to_manifest`](crate::to_manifest).
pub fn to_json(value: &Value) -> Result<Json> {
    convert(value, 0)
}

fn convert(value: &Value, depth: usize) -> Result<Json> {
    if depth > MAX_DEPTH {
        fail!("a value is nested more than {MAX_DEPTH} deep");
    }
    Ok(match value.kind() {
        ValueKind::None => Json::Null,
        ValueKind::Bool => Json::Bool(value.is_true()),
        ValueKind::Number if value.is_integer() => Json::Number(
            serde_json::Number::from_i128(value.whole()?).ok_or_else(|| Error::new("a number is too large"))?,
        ),
        ValueKind::Number => Json::from(value.float()?),
        ValueKind::Seq | ValueKind::Iterable => {
            value.items()?.iter().map(|item| convert(item, depth + 1)).collect::<Result<_>>()?
        }
        ValueKind::Map => {
            let fields =
                entries(value).into_iter().map(|(key, item)| Ok((key_text(&key)?, convert(&item, depth + 1)?)));
            Json::Object(fields.collect::<Result<_>>()?)
        }
        _ => Json::String(scalar_text(value)?),
    })
}

pub(crate) fn key_text(key: &Value) -> Result<String> {
    Ok(match key.kind() {
        ValueKind::None => "null".to_owned(),
        ValueKind::Bool => key.is_true().to_string(),
        _ => to_text(key)?,
    })
}

fn scalar_text(value: &Value) -> Result<String> {
    match value.downcast_object_ref::<crate::python::time::DateTime>() {
        Some(time) => Ok(time.iso('T')),
        None => to_text(value),
    }
}

/// Keeps the order of keys.
pub(crate) fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| Error::new(format!("invalid JSON: {error}")))
}

/// The arguments of Python's `json.dumps`.
pub(crate) struct Style {
    pub indent: Option<String>,
    pub separators: (String, String),
    pub sort_keys: bool,
    pub ensure_ascii: bool,
}

impl Style {
    pub fn compact() -> Self {
        Style { indent: None, separators: (", ".into(), ": ".into()), sort_keys: false, ensure_ascii: true }
    }

    pub fn dump(&self, value: &Value) -> Result<String> {
        let mut out = String::new();
        self.write(&mut out, value, 0)?;
        Ok(out)
    }

    fn write(&self, out: &mut String, value: &Value, depth: usize) -> Result<()> {
        undefined::check(value)?;
        if depth > MAX_DEPTH {
            fail!("a value is nested more than {MAX_DEPTH} deep");
        }
        let (brackets, mut members): (_, Vec<_>) = match value.kind() {
            ValueKind::Map => (['{', '}'], entries(value).into_iter().map(|(key, item)| (Some(key), item)).collect()),
            ValueKind::Seq | ValueKind::Iterable => {
                (['[', ']'], value.items()?.into_iter().map(|item| (None, item)).collect())
            }
            ValueKind::None | ValueKind::Bool | ValueKind::Number => {
                out.push_str(&key_text(value)?);
                return Ok(());
            }
            _ => {
                self.quote(out, &scalar_text(value)?);
                return Ok(());
            }
        };
        if self.sort_keys {
            members.sort_by(|a, b| a.0.cmp(&b.0));
        }
        out.push(brackets[0]);
        for (index, (key, item)) in members.iter().enumerate() {
            if index > 0 {
                out.push_str(&self.separators.0);
            }
            self.break_line(out, depth + 1);
            if let Some(key) = key {
                self.quote(out, &key_text(key)?);
                out.push_str(&self.separators.1);
            }
            self.write(out, item, depth + 1)?;
        }
        if !members.is_empty() {
            self.break_line(out, depth);
        }
        out.push(brackets[1]);
        Ok(())
    }

    fn break_line(&self, out: &mut String, depth: usize) {
        if let Some(indent) = &self.indent {
            out.push('\n');
            out.push_str(&indent.repeat(depth));
        }
    }

    fn quote(&self, out: &mut String, text: &str) {
        for c in print::double_quoted(text).chars() {
            if c < '\x7f' || !self.ensure_ascii {
                out.push(c);
            } else {
                out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            }
        }
    }
}
