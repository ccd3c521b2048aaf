//! JSON Schema as Kubernetes takes it: no references, and a type at every level.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

const ANYTHING: &str = "x-kubernetes-preserve-unknown-fields";

pub(crate) fn structural<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    convert(generator.into_root_schema_for::<T>().to_value())
}

fn convert(schema: Value) -> Value {
    let Value::Object(mut schema) = schema else { return json!({ANYTHING: true}) };
    flatten_choices(&mut schema);
    for unsupported in [
        "$schema",
        "$ref",
        "definitions",
        "title",
        "uniqueItems",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "propertyNames",
        "patternProperties",
    ] {
        schema.remove(unsupported);
    }
    // Kubernetes drops a null that is not declared, which is what an Option wants.
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        match types.as_slice() {
            [only] => schema["type"] = only.clone(),
            _ => drop(schema.remove("type")),
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if schema.get("type").is_some_and(|name| name == "null") {
        schema.remove("type");
    }
    if schema.get("type").is_some_and(|name| name == "integer")
        && schema.get("format").is_some_and(|format| format != "int32")
    {
        schema.insert("format".into(), json!("int64"));
    }
    convert_members(&mut schema);
    if !schema.contains_key("type") && !schema.contains_key("x-kubernetes-int-or-string") {
        schema.insert(ANYTHING.into(), json!(true));
    }
    Value::Object(schema)
}

fn convert_members(schema: &mut Map<String, Value>) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(|property| *property = convert(property.take()));
    }
    if schema.get("type").is_some_and(|name| name == "array") {
        let items = schema.remove("items").unwrap_or_default();
        schema.insert("items".into(), convert(items));
    }
    match schema.remove("additionalProperties") {
        None | Some(Value::Bool(false)) => None,
        Some(values @ Value::Object(_)) if !schema.contains_key("properties") => {
            schema.insert("additionalProperties".into(), convert(values))
        }
        Some(_) => schema.insert(ANYTHING.into(), json!(true)),
    };
}

/// Kubernetes cannot declare fields inside a choice. The plugin still checks what this lets through.
fn flatten_choices(schema: &mut Map<String, Value>) {
    let choices = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema.remove(key));
    let choices: Vec<Value> = choices
        .flat_map(|list| serde_json::from_value::<Vec<Value>>(list).unwrap_or_default())
        .filter(|choice| choice["type"] != "null")
        .map(convert)
        .collect();
    match choices.as_slice() {
        [] => {}
        [Value::Object(only)] => *schema = only.clone().into_iter().chain(std::mem::take(schema)).collect(),
        all if all.iter().all(|choice| choice["type"] == "string" && choice["enum"].is_array()) => {
            let names = all.iter().filter_map(|choice| choice["enum"].as_array()).flatten();
            schema.insert("enum".into(), names.cloned().collect());
            schema.insert("type".into(), json!("string"));
        }
        _ => drop(schema.insert(ANYTHING.into(), json!(true))),
    }
}

#[cfg(test)]
#[allow(dead_code)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(JsonSchema)]
    enum Tier {
        /// Cheap.
        Small,
        /// Fast.
        Large,
    }

    #[derive(JsonSchema)]
    enum Backend {
        Disk { path: String },
        Bucket(String),
    }

    #[derive(JsonSchema)]
    struct Spec {
        size: u32,
        tier: Option<Tier>,
        backend: Backend,
        labels: BTreeMap<String, String>,
        extra: Value,
        nested: Vec<Spec>,
    }

    #[test]
    fn rust_types_become_a_structural_schema() {
        let schema = structural::<Spec>();
        let fields = &schema["properties"];
        assert_eq!(fields["size"], json!({"type": "integer", "format": "int64", "minimum": 0}));
        assert_eq!(fields["tier"], json!({"type": "string", "enum": ["Small", "Large"]}));
        assert_eq!(fields["backend"], json!({ANYTHING: true}));
        assert_eq!(fields["labels"], json!({"type": "object", "additionalProperties": {"type": "string"}}));
        assert_eq!(fields["extra"], json!({ANYTHING: true}));
        assert!(!schema.to_string().contains("$ref"));
    }
}
