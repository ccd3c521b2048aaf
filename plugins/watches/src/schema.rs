//! Makes a CRD's schema of a JSON Schema for a chart's values.
//!
//! A spec holds only what differs from the chart's own values, so nothing is required or defaulted, and
//! a null, which removes a value, is kept. No unknown field is dropped. What a CRD cannot say is left to Helm.

use serde_json::{Map, Value, json};

pub const ANYTHING: &str = "x-kubernetes-preserve-unknown-fields";

/// References may repeat a part without end, and a CRD must fit in etcd. Beyond these, anything is taken.
const MOST_DEPTH: usize = 16;
const MOST_FIELDS: usize = 4000;

const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

pub fn structural(root: &Value) -> Value {
    let mut spec = Converter { root, fields: 0 }.convert(root, 0);
    if spec["type"] != "object" {
        spec = json!({"type": "object", ANYTHING: true});
    }
    spec
}

struct Converter<'a> {
    root: &'a Value,
    fields: usize,
}

impl<'a> Converter<'a> {
    fn convert(&mut self, schema: &'a Value, depth: usize) -> Value {
        self.fields += 1;
        let anything = json!({ANYTHING: true, "nullable": true});
        if depth > MOST_DEPTH || self.fields > MOST_FIELDS {
            return anything;
        }
        if let Some(pointer) = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#')) {
            return self.root.pointer(pointer).map_or(anything, |target| self.convert(target, depth + 1));
        }
        let mut converted = match only_type(schema) {
            Some("object") => self.object(schema, depth),
            Some("array") => json!({"type": "array", "items": self.convert(&schema["items"], depth + 1)}),
            Some(scalar @ ("string" | "integer" | "number" | "boolean")) => {
                let mut converted = json!({"type": scalar});
                if schema["enum"].as_array().is_some_and(|choices| !choices.is_empty()) {
                    converted["enum"] = schema["enum"].clone();
                }
                converted
            }
            _ => anything,
        };
        for bound in BOUNDS.into_iter().filter(|bound| schema[bound].is_i64()) {
            converted[bound] = schema[bound].clone();
        }
        if schema["description"].is_string() {
            converted["description"] = schema["description"].clone();
        }
        if depth > 0 {
            converted["nullable"] = true.into();
        }
        converted
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> Value {
        let declared = schema["properties"].as_object().into_iter().flatten();
        let fields: Map<_, _> = declared.map(|(name, field)| (name.clone(), self.convert(field, depth + 1))).collect();
        if fields.is_empty() {
            return json!({"type": "object", ANYTHING: true});
        }
        json!({"type": "object", "properties": fields, ANYTHING: true})
    }
}

fn only_type(schema: &Value) -> Option<&str> {
    match &schema["type"] {
        Value::Array(types) => match types.iter().filter(|name| *name != "null").collect::<Vec<_>>()[..] {
            [only] => only.as_str(),
            _ => None,
        },
        Value::Null if schema["properties"].is_object() => Some("object"),
        single => single.as_str(),
    }
}
