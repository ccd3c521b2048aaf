//! The keywords of a structural schema.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde_json::{Number, Value, json};
use wasmop_model::json;

use super::findings::{Findings, field_path, parts};
use super::{formats, metadata};

pub fn check(value: &Value, schema: &Value, path: &str, findings: &mut Findings) {
    if let Some(remedy) = wrong_type(value, schema) {
        let (found, wanted) = (type_name(value), schema["type"].as_str().unwrap_or("integer,string"));
        return findings.refuse_value(
            path,
            remedy,
            format!("{found:?}"),
            format!("must be of type {wanted}: {found:?}"),
        );
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.iter().any(|one| json::same(one, value)))
    {
        let complaint = format!("Unsupported value: {value}: supported values: {}", listed(allowed));
        findings.refuse(path, format!("must be one of {}", listed(allowed)), complaint);
    }
    match value {
        Value::Null => return,
        Value::Bool(_) => {}
        Value::Number(number) => check_number(number, schema, path, findings),
        Value::String(text) => check_text(text, schema, path, findings),
        Value::Array(items) => {
            check_count(value, items.len(), schema, path, findings);
            check_uniqueness(items, schema, path, findings);
        }
        Value::Object(fields) => {
            check_count(value, fields.len(), schema, path, findings);
            for name in
                json::items(&schema["required"]).iter().map(json::text).filter(|name| !fields.contains_key(*name))
            {
                findings.refuse(&field_path(path, name), "is required; add it", "Required value");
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

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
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
            let side = if beyond == Ordering::Less { "greater" } else { "less" };
            let demand = format!("should be {side} than {}{bound}", if exclusive { "" } else { "or equal to " });
            findings.refuse_value(path, format!("must be {} {bound}", words[usize::from(exclusive)]), number, demand);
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
            let demand = format!("should be a multiple of {factor}");
            findings.refuse_value(path, format!("must be a multiple of {factor}"), number, demand);
        }
    }
}

fn check_text(text: &str, schema: &Value, path: &str, findings: &mut Findings) {
    let value = json!(text);
    check_count(&value, text.chars().count(), schema, path, findings);
    if let Some(pattern) = schema["pattern"].as_str() {
        match formats::matches(pattern, text) {
            Some(true) => {}
            Some(false) => {
                let demand = format!("should match '{pattern}'");
                findings.refuse_value(path, format!("must match the pattern {pattern}"), &value, demand);
            }
            None => findings.unchecked(path, format!("the pattern {pattern}")),
        }
    }
    let format = json::text(&schema["format"]);
    if let Some(example) = formats::unmet(format, text) {
        let demand = format!("must be of type {format}: {value}");
        findings.refuse_value(path, format!("must have the format {format}, as in {example}"), &value, demand);
    }
}

fn check_count(value: &Value, count: usize, schema: &Value, path: &str, findings: &mut Findings) {
    let (key, noun) = match value {
        Value::String(_) => ("Length", "character"),
        Value::Array(_) => ("Items", "item"),
        _ => ("Properties", "field"),
    };
    let bound = |prefix| schema[format!("{prefix}{key}")].as_u64();
    let plural = |bound| if bound == 1 { "" } else { "s" };
    if let Some(least) = bound("min").filter(|least| (count as u64) < *least) {
        let remedy = format!("must have at least {least} {noun}{}", plural(least));
        match value {
            Value::String(_) => {
                findings.refuse_value(path, remedy, value, format!("should be at least {least} chars long"))
            }
            _ => findings.refuse_value(
                path,
                remedy,
                count,
                format!("should have at least {least} {}", key.to_lowercase()),
            ),
        }
    }
    if let Some(most) = bound("max").filter(|most| count as u64 > *most) {
        let complaint = match value {
            Value::String(_) => format!("Too long: may not be more than {most} byte{}", plural(most)),
            _ => format!("Too many: {count}: must have at most {most} item{}", plural(most)),
        };
        findings.refuse(path, format!("must have at most {most} {noun}{}", plural(most)), complaint);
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
        let identity: Value = match is_map {
            true => keys.iter().map(json::text).map(|key| (key, item[key].clone())).collect(),
            false => item.clone(),
        };
        let first = *seen.entry(identity.clone()).or_insert(index);
        if first != index {
            let what = if is_map { format!("has the {} of", listed(keys)) } else { "repeats".into() };
            let remedy = format!("{what} item {first}; remove one");
            findings.refuse(&format!("{path}[{index}]"), remedy, format!("Duplicate value: {identity}"));
        }
    }
}

fn check_junctors(value: &Value, schema: &Value, path: &str, findings: &mut Findings) {
    let faults_by = |branch: &Value| {
        let mut trial = Findings::default();
        check(value, branch, path, &mut trial);
        trial.faults.into_iter().map(|fault| fault.remedy).collect::<Vec<_>>()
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
