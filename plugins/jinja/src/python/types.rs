//! minijinja's values, seen as Python's.

use minijinja::value::{Tuple, Value, ValueKind};

use crate::error::{Error, Result, fail};
use crate::python::print::to_text;
use crate::undefined;

/// How deep lists and dicts may be nested.
pub(crate) const MAX_DEPTH: usize = 100;
/// The most items or characters that a repetition, a padding or a product may make.
pub(crate) const MAX_SIZE: usize = 1_000_000;

/// A map's keys and values, in order. Any other value has none.
pub fn entries(value: &Value) -> Vec<(Value, Value)> {
    let pairs = value.as_object().filter(|_| value.kind() == ValueKind::Map).and_then(|map| map.try_iter_pairs());
    pairs.map(Iterator::collect).unwrap_or_default()
}

/// Reads a module's boolean argument as Ansible does: `yes`, `'true'`, `1` and their like.
pub fn to_bool(value: &Value) -> Option<bool> {
    if !matches!(value.kind(), ValueKind::Bool | ValueKind::Number | ValueKind::String) {
        return None;
    }
    match value.to_string().trim().to_lowercase().as_str() {
        "y" | "yes" | "on" | "1" | "1.0" | "true" | "t" => Some(true),
        "n" | "no" | "off" | "0" | "0.0" | "false" | "f" => Some(false),
        _ => None,
    }
}

pub(crate) fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
    Value::from(Tuple::new(items.into_iter().collect()))
}

pub(crate) fn bounded(size: i128) -> Result<usize> {
    if size > MAX_SIZE as i128 {
        fail!("the result would have more than {MAX_SIZE} items or characters");
    }
    Ok(size.max(0) as usize)
}

pub(crate) trait Python {
    fn type_name(&self) -> &'static str;
    fn is_list(&self) -> bool;
    fn is_map(&self) -> bool;
    /// Whether an optional argument was left out, or is `None`.
    fn is_absent(&self) -> bool;
    fn or(&self, default: impl Into<Value>) -> Value;
    fn truth(&self) -> Result<bool>;
    fn text(&self) -> Result<String>;
    fn text_or(&self, default: &str) -> Result<String>;
    fn whole(&self) -> Result<i128>;
    fn float(&self) -> Result<f64>;
    /// What a `for` loop goes over.
    fn items(&self) -> Result<Vec<Value>>;
    /// The entries of what must be a dict.
    fn pairs(&self) -> Result<Vec<(Value, Value)>>;
    fn field(&self, key: &str) -> Option<Value>;
    fn map_values(&self, change: impl Fn(&Value) -> Result<Value>) -> Result<Value>;
    fn expected(&self, what: &str) -> Error;
}

impl Python for Value {
    fn type_name(&self) -> &'static str {
        match self.kind() {
            ValueKind::None => "NoneType",
            ValueKind::Bool => "bool",
            ValueKind::Number if self.is_integer() => "int",
            ValueKind::Number => "float",
            ValueKind::String => "str",
            ValueKind::Seq if self.is_tuple() => "tuple",
            ValueKind::Seq | ValueKind::Iterable => "list",
            ValueKind::Map => "dict",
            _ if undefined::is(self) => "AnsibleUndefined",
            _ => "object",
        }
    }

    fn is_list(&self) -> bool {
        matches!(self.kind(), ValueKind::Seq | ValueKind::Iterable)
    }

    fn is_map(&self) -> bool {
        self.kind() == ValueKind::Map
    }

    fn is_absent(&self) -> bool {
        self.is_undefined() || self.is_none()
    }

    fn or(&self, default: impl Into<Value>) -> Value {
        if self.is_undefined() { default.into() } else { self.clone() }
    }

    fn truth(&self) -> Result<bool> {
        Ok(undefined::check(self)?.is_true())
    }

    fn text(&self) -> Result<String> {
        to_text(self)
    }

    fn text_or(&self, default: &str) -> Result<String> {
        if self.is_absent() { Ok(default.to_owned()) } else { to_text(self) }
    }

    fn whole(&self) -> Result<i128> {
        match self.kind() {
            ValueKind::Bool => Ok(self.is_true().into()),
            ValueKind::Number if self.is_integer() => Ok(i128::try_from(self.clone())?),
            _ => Err(self.expected("an integer")),
        }
    }

    fn float(&self) -> Result<f64> {
        match self.kind() {
            ValueKind::Number if !self.is_integer() => Ok(f64::try_from(self.clone())?),
            _ => self.whole().map(|whole| whole as f64).map_err(|_| self.expected("a number")),
        }
    }

    fn items(&self) -> Result<Vec<Value>> {
        match self.try_iter() {
            Ok(items) if !self.is_none() => Ok(items.checked().collect::<std::result::Result<_, _>>()?),
            _ => Err(self.expected("a list")),
        }
    }

    fn pairs(&self) -> Result<Vec<(Value, Value)>> {
        if self.is_map() { Ok(entries(self)) } else { Err(self.expected("a dict")) }
    }

    fn field(&self, key: &str) -> Option<Value> {
        self.as_object().filter(|_| self.is_map())?.get_value(&Value::from(key))
    }

    fn map_values(&self, change: impl Fn(&Value) -> Result<Value>) -> Result<Value> {
        let changed: Result<Vec<_>> = entries(self).into_iter().map(|(key, item)| Ok((key, change(&item)?))).collect();
        Ok(Value::from_pairs(changed?))
    }

    fn expected(&self, what: &str) -> Error {
        match undefined::check(self) {
            Err(error) => error,
            Ok(_) if self.is_undefined() => Error::new(format!("expected {what}, but an argument is missing")),
            Ok(_) => Error::new(format!("expected {what}, not {}", self.type_name())),
        }
    }
}
