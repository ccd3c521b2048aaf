//! A module's arguments once they are templated, with Ansible's conversions.

use std::collections::BTreeMap;
use std::time::Duration;

use jinja::{Value, ValueKind, to_bool, to_json, to_text};
use serde_json::Value as Json;

#[derive(Default)]
pub struct Arguments(pub BTreeMap<String, Value>);

impl Arguments {
    /// Null counts as absent.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_none())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> Result<String, String> {
        self.get(name).map_or(Ok(String::new()), |value| to_text(value).map_err(|error| format!("{name}: {error}")))
    }

    pub fn required(&self, name: &str) -> Result<String, String> {
        Some(self.text(name)?).filter(|text| !text.is_empty()).ok_or_else(|| format!("the argument {name} is missing"))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool, String> {
        self.get(name).map_or(Some(default), to_bool).ok_or_else(|| format!("{name} must be true or false"))
    }

    pub fn count(&self, name: &str) -> Result<Option<u32>, String> {
        self.get(name).map(|value| count(name, value)).transpose()
    }

    pub fn seconds(&self, name: &str, default: u64) -> Result<Duration, String> {
        self.get(name).map_or(Ok(Duration::from_secs(default)), |value| seconds(name, value))
    }

    /// A list of texts, or one text with commas, joined by commas.
    pub fn joined(&self, name: &str) -> Result<String, String> {
        let texts: Result<Vec<_>, _> = self.get(name).map(as_list).unwrap_or_default().iter().map(to_text).collect();
        Ok(texts.map_err(|error| format!("{name}: {error}"))?.join(","))
    }

    /// Null if it is absent.
    pub fn json(&self, name: &str) -> Result<Json, String> {
        self.get(name).map_or(Ok(Json::Null), to_json).map_err(|error| format!("{name}: {error}"))
    }

    /// As [`json`](Self::json), for an argument that must be a map.
    pub fn map(&self, name: &str) -> Result<Json, String> {
        let value = self.json(name)?;
        let value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value);
        Some(value).filter(|value| value.is_object() || value.is_null()).ok_or_else(|| format!("{name} must be a map"))
    }
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// The items of a list, or else the value alone.
pub fn as_list(value: &Value) -> Vec<Value> {
    match value.try_iter() {
        Ok(items) if is_list(value) => items.collect(),
        _ if value.is_none() => Vec::new(),
        _ => vec![value.clone()],
    }
}

pub fn count(name: &str, value: &Value) -> Result<u32, String> {
    let text = value.to_string();
    text.trim().trim_end_matches(".0").parse().map_err(|_| format!("{name} must be a whole number, 0 or more"))
}

pub fn seconds(name: &str, value: &Value) -> Result<Duration, String> {
    let number = value.to_string().trim().parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    number.ok_or_else(|| format!("{name} must be a number, 0 or more"))
}
