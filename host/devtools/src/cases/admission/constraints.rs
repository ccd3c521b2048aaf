//! The keywords of a structural schema.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde_json::{Number, Value, json};
use wasmop_model::json;

use super::{Findings, field_path, formats, metadata, parts};

pub fn check(value: &Value, schema: &Value, path: &str, findings: &mut Findings) {
    if let Some(remedy) = wrong_type(value, schema) {
        return findings.fault(path, remedy);
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.iter().any(|one| json::same(one, value)))
    {
        findings.fault(path, format!("must be one of {}", listed(allowed)));
    }
    match value {
        Value::Null => return,
        Value::Bool(_) => {}
        Value::Number(number) => check_number(number, schema, path, findings),
        Value::String(text) => check_text(text, schema, path, findings),
        Value::Array(items) => {
            check_count(items.len(), schema, ("Items", "item"), path, findings);
            check_uniqueness(items, schema, path, findings);
        }
        Value::Object(fields) => {
            check_count(fields.len(), schema, ("Properties", "field"), path, findings);
            for name in
                json::items(&schema["required"]).iter().map(json::text).filter(|name| !fields.contains_key(*name))
            {
                findings.fault(&field_path(path, name), "is required; add it");
            }
            if schema["additionalProperties"] == false {
                for name in fields.keys().filter(|name| schema["properties"].get(name).is_none()) {
                    findings.fault(&field_path(path, name), "is not allowed; remove it");
                }
            }
            if schema["x-kubernetes-embedded-resource"] == true {
                metadata::check_resource(value, path, findings);
            }
        }
    }
    check_junctors(value, schema, path, findings);
    for (part, schema, path) in parts(value, schema, path) {
        check(part, schema, &path, findings);
    }
}

fn listed(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

fn wrong_type(value: &Value, schema: &Value) -> Option<String> {
    let (fits, wanted) = match json::text(&schema["type"]) {
        _ if value.is_null() && schema["nullable"] == true => return None,
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (value.is_i64() || value.is_string(), "an integer or a string")
        }
        "integer" => (value.is_i64(), "an integer"),
        "number" => (value.is_number(), "a number"),
        "string" => (value.is_string(), "a string"),
        "boolean" => (value.is_boolean(), "true or false"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a map"),
        _ => return None,
    };
    let (found, remedy) = match value {
        _ if fits => return None,
        Value::Null => ("null", "; give it a value, or remove it"),
        Value::Bool(_) | Value::Number(_) if schema["type"] == "string" => {
            (if value.is_number() { "a number" } else { "a boolean" }, "; quote it")
        }
        Value::Bool(_) => ("a boolean", ""),
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() != 0.0) => ("a fraction", ""),
        Value::Number(number) if !number.is_i64() => ("a number beyond 64 bits", ""),
        Value::Number(_) => ("a number", ""),
        Value::String(text)
            if serde_json::from_str(text)
                .is_ok_and(|bare: Value| !bare.is_string() && wrong_type(&bare, schema).is_none()) =>
        {
            ("a string", "; remove the quotes")
        }
        Value::String(_) => ("a string", ""),
        Value::Array(_) => ("a list", ""),
        Value::Object(_) => ("a map", ""),
    };
    Some(format!("must be {wanted}, not {found}{remedy}"))
}

fn check_number(number: &Number, schema: &Value, path: &str, findings: &mut Findings) {
    let bounds = [
        ("minimum", "exclusiveMinimum", Ordering::Less, ["at least", "more than"]),
        ("maximum", "exclusiveMaximum", Ordering::Greater, ["at most", "less than"]),
    ];
    for (key, exclusive, beyond, words) in bounds {
        let Some(bound) = schema[key].as_f64() else { continue };
        let exclusive = schema[exclusive] == true;
        // The server keeps bounds as floats, and cuts them to integers to compare an integer.
        let order = match number.as_i64() {
            Some(integer) => Some(integer.cmp(&(bound as i64))),
            None => number.as_f64().partial_cmp(&Some(bound)),
        };
        if order == Some(beyond) || exclusive && order == Some(Ordering::Equal) {
            findings.fault(path, format!("must be {} {bound}", words[usize::from(exclusive)]));
        }
    }
    if let Some(factor) = schema["multipleOf"].as_f64() {
        let is_multiple = match number.as_i64() {
            Some(integer) => integer.checked_rem(factor as i64) == Some(0),
            None => number.as_f64().is_some_and(|number| {
                let times = number / factor;
                (times - times.round()).abs() <= 1e-9 * times.abs()
            }),
        };
        if !is_multiple {
            findings.fault(path, format!("must be a multiple of {factor}"));
        }
    }
}

fn check_text(text: &str, schema: &Value, path: &str, findings: &mut Findings) {
    check_count(text.chars().count(), schema, ("Length", "character"), path, findings);
    if let Some(pattern) = schema["pattern"].as_str() {
        match formats::matches(pattern, text) {
            Some(true) => {}
            Some(false) => findings.fault(path, format!("must match the pattern {pattern}")),
            None => findings.unchecked(path, format!("the pattern {pattern}")),
        }
    }
    if let Some(example) = formats::unmet(json::text(&schema["format"]), text) {
        findings.fault(path, format!("must have the format {}, as in {example}", json::text(&schema["format"])));
    }
}

fn check_count(count: usize, schema: &Value, (key, noun): (&str, &str), path: &str, findings: &mut Findings) {
    for (prefix, beyond, words) in [("min", Ordering::Less, "at least"), ("max", Ordering::Greater, "at most")] {
        if let Some(bound) =
            schema[format!("{prefix}{key}")].as_u64().filter(|bound| (count as u64).cmp(bound) == beyond)
        {
            findings.fault(path, format!("must have {words} {bound} {noun}{}", if bound == 1 { "" } else { "s" }));
        }
    }
}

fn check_uniqueness(items: &[Value], schema: &Value, path: &str, findings: &mut Findings) {
    let keys = json::items(&schema["x-kubernetes-list-map-keys"]);
    let is_map = match json::text(&schema["x-kubernetes-list-type"]) {
        "set" => false,
        "map" => true,
        _ => return,
    };
    let mut seen = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        let identity =
            if is_map { keys.iter().map(|key| json!(item[json::text(key)])).collect() } else { item.clone() };
        let first = *seen.entry(identity).or_insert(index);
        if first != index {
            let what = if is_map { format!("has the {} of", listed(keys)) } else { "repeats".into() };
            findings.fault(&format!("{path}[{index}]"), format!("{what} item {first}; remove one"));
        }
    }
}

fn check_junctors(value: &Value, schema: &Value, path: &str, findings: &mut Findings) {
    let faults_by = |branch: &Value| {
        let mut trial = Findings::default();
        check(value, branch, path, &mut trial);
        trial.faults
    };
    json::items(&schema["allOf"]).iter().for_each(|branch| check(value, branch, path, findings));
    for junctor in ["anyOf", "oneOf"] {
        let trials: Vec<_> = json::items(&schema[junctor]).iter().map(faults_by).collect();
        match trials.iter().filter(|faults| faults.is_empty()).count() {
            0 if !trials.is_empty() => {
                let ways: Vec<_> = trials.iter().map(|faults| format!("({})", faults.join(", and "))).collect();
                findings.fault(path, format!("fits none of its forms: {}", ways.join(" or ")));
            }
            2.. if junctor == "oneOf" => {
                findings.fault(path, format!("must fit only one of {}", listed(json::items(&schema[junctor]))));
            }
            _ => {}
        }
    }
    if let Some(forbidden) = schema.get("not").filter(|forbidden| faults_by(forbidden).is_empty()) {
        findings.fault(path, format!("must not fit {forbidden}"));
    }
}
