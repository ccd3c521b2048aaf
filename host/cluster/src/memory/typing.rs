//! Holding a value to the field names, types and list keys of its schema, as a server-side apply does first.

use std::collections::HashSet;

use serde_json::{Map, Value};
use wasmop_model::json;
use wasmop_model::schema::field_schema;

/// A keyword of our own, for the parts of a built-in kind to which a later Kubernetes may add fields.
pub const GROWS: &str = "x-wasmop-grows";

#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    later_fields: Vec<String>,
}

/// Whether a name is a known one but for its case and one slip, or two in a long name.
pub fn resembles(name: &str, known: &str) -> bool {
    let slips = if known.len() < 8 { 1 } else { 2 };
    name.len().abs_diff(known.len()) <= slips
        && strsim::osa_distance(&name.to_ascii_lowercase(), &known.to_ascii_lowercase()) <= slips
}

/// For a field that the schema lacks.
fn may_be_later_field(schema: &Value, name: &str) -> bool {
    schema[GROWS] == true
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric())
        && !json::fields(&schema["properties"]).any(|(known, _)| resembles(name, known))
}

/// The keys of a list's item, with their defaults. None unless the list is merged by keys.
pub fn keys_of(item: &Value, list: &Value) -> Option<Map<String, Value>> {
    let names = list["x-kubernetes-list-map-keys"].as_array().filter(|_| list["x-kubernetes-list-type"] == "map")?;
    let key = |name: &str| {
        let value = item.get(name).or(list["items"]["properties"][name].get("default"))?;
        Some((name.to_owned(), value.clone()))
    };
    Some(names.iter().filter_map(|name| key(json::text(name))).collect())
}

/// Gives the paths of the fields that pass only because a later Kubernetes may have them.
pub fn check(value: &Value, schema: &Value) -> Result<Vec<String>, String> {
    let mut findings = Findings::default();
    check_at(value, schema, "", &mut findings);
    let Findings { faults, later_fields } = findings;
    match &faults[..] {
        [] => Ok(later_fields),
        [only] => Err(only.clone()),
        _ => Err(format!("errors:\n  {}", faults.join("\n  "))),
    }
}

fn check_at(value: &Value, schema: &Value, path: &str, findings: &mut Findings) {
    let fault = match (json::text(&schema["type"]), value) {
        (_, Value::Null) => return,
        ("object", Value::Object(fields)) => return check_fields(fields, schema, path, findings),
        ("array", Value::Array(items)) => return check_items(items, schema, path, findings),
        ("object", _) => format!("expected map, got &{{{}}}", as_go_prints(value)),
        ("array", _) => format!("expected list, got &{{{}}}", as_go_prints(value)),
        ("boolean", _) if !value.is_boolean() => format!("expected boolean, got &{{{}}}", as_go_prints(value)),
        ("string", _) if !value.is_string() => {
            format!("expected string, got &value.valueUnstructured{{Value:{}}}", as_go_source(value))
        }
        ("integer" | "number", _) if !value.is_number() => {
            format!("expected numeric (int or float), got {}", go_type(value))
        }
        (_, Value::Object(_) | Value::Array(_)) if schema["format"] == "quantity" => {
            format!("expected any scalar, got &{{{}}}", as_go_prints(value))
        }
        _ => return,
    };
    findings.faults.push(format!("{path}: {fault}"));
}

fn check_fields(fields: &Map<String, Value>, schema: &Value, path: &str, findings: &mut Findings) {
    // A map that declares no field at all takes any.
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["additionalProperties"] == true
        || json::fields(&schema["properties"]).next().is_none();
    for (name, field) in fields {
        let is_of_resource = schema["x-kubernetes-embedded-resource"] == true
            && matches!(name.as_str(), "apiVersion" | "kind" | "metadata");
        match field_schema(schema, name) {
            _ if is_of_resource => {}
            Some(declared) => check_at(field, declared, &format!("{path}.{name}"), findings),
            None if is_open => {}
            None if may_be_later_field(schema, name) => findings.later_fields.push(format!("{path}.{name}")),
            None => return findings.faults.push(format!("{path}.{name}: field not declared in schema")),
        }
    }
}

fn check_items(items: &[Value], schema: &Value, path: &str, findings: &mut Findings) {
    let mut seen = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        let name = match keys_of(item, schema) {
            Some(keys) => keys.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","),
            None if schema["x-kubernetes-list-type"] == "set" => format!("={item}"),
            None => index.to_string(),
        };
        if !seen.insert(name.clone()) {
            findings.faults.push(format!("{path}: duplicate entries for key [{name}]"));
        }
        check_at(item, &schema["items"], &format!("{path}[{name}]"), findings);
    }
}

/// A built-in kind stores no unknown field, no null, and no empty map or list.
pub fn drop_unstored(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                drop_unstored(item, &schema["items"]);
            }
        }
        Value::Object(fields) if schema["type"] == "object" => fields.retain(|name, field| {
            let Some(declared) = field_schema(schema, name) else {
                return may_be_later_field(schema, name) && !field.is_null();
            };
            drop_unstored(field, declared);
            match field {
                Value::Null if schema["additionalProperties"]["type"] == "string" => *field = "".into(),
                Value::Null => return false,
                Value::Array(items) => return !items.is_empty(),
                Value::Object(entries) => return !entries.is_empty() || declared["additionalProperties"].is_null(),
                _ => {}
            }
            true
        }),
        _ => {}
    }
}

fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
        _ => "string",
    }
}

/// Go's `%v`.
fn as_go_prints(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(as_go_prints).collect::<Vec<_>>().join(" ")),
        Value::Object(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, field)| format!("{name}:{}", as_go_prints(field))).collect();
            format!("map[{}]", fields.join(" "))
        }
        other => other.to_string(),
    }
}

/// Go's `%#v`.
fn as_go_source(value: &Value) -> String {
    let members: Vec<_> = match value {
        Value::Array(items) => items.iter().map(as_go_source).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| format!("{name:?}:{}", as_go_source(field))).collect()
        }
        other => return other.to_string(),
    };
    format!("{}{{{}}}", go_type(value), members.join(", "))
}
