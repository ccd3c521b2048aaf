//! What a CRD's schema does to a value, and how two schemas differ.

mod shape;

use serde_json::Value;
pub use shape::{add_defaults, prune};

use crate::json;

fn keeps_unknown_fields(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

pub fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties").filter(|values| values.is_object()))
}

/// The schema of one version of a CRD.
pub fn of_version<'a>(crd: &'a Value, version: &str) -> &'a Value {
    &self::version(crd, version)["schema"]["openAPIV3Schema"]
}

/// The same, with `apiVersion`, `kind` and `metadata` treated as every object's are.
pub fn of_object(crd: &Value, version: &str) -> Value {
    let mut root = of_version(crd, version).clone();
    json::object_at(&mut root, &[]).insert("x-kubernetes-embedded-resource".into(), true.into());
    root
}

/// One entry of a CRD's `versions`, or null.
pub fn version<'a>(crd: &'a Value, name: &str) -> &'a Value {
    json::items(&crd["spec"]["versions"]).iter().find(|version| version["name"] == name).unwrap_or(&Value::Null)
}

/// Prunes and defaults a value as the API server will, so that we can tell that it is stored already.
pub fn conform(value: &mut Value, schema: &Value) {
    prune(value, schema);
    add_defaults(value, schema);
}

/// The paths of the fields that `from` can hold and `into` cannot.
pub fn lost_fields(from: &Value, into: &Value, path: &str) -> Vec<String> {
    let widened = from["type"] == "integer" && into["type"] == "number";
    if from["type"].is_string() && into["type"].is_string() && from["type"] != into["type"] && !widened {
        return vec![format!("{path} as {}", json::text(&from["type"]))];
    }
    let mut lost = Vec::new();
    if keeps_unknown_fields(from) && !keeps_unknown_fields(into) {
        lost.push(format!("{path}.*"));
    }
    let is_resource = |schema: &Value| schema["x-kubernetes-embedded-resource"] == true;
    if !path.is_empty() && is_resource(from) && !is_resource(into) && !keeps_unknown_fields(into) {
        lost.push(format!("{path}.metadata"));
    }
    let named = json::fields(&from["properties"]).map(|(name, field)| (name.as_str(), field));
    let others = from.get("additionalProperties").filter(|values| values.is_object()).map(|values| ("*", values));
    for (name, field) in named.chain(others) {
        match field_schema(into, name) {
            _ if path.is_empty() && matches!(name, "apiVersion" | "kind" | "metadata") => {}
            Some(kept) => lost.extend(lost_fields(field, kept, &format!("{path}.{name}"))),
            None if keeps_unknown_fields(into) => {}
            None => lost.push(format!("{path}.{name}")),
        }
    }
    if let (Some(items), Some(kept)) = (from.get("items"), into.get("items")) {
        lost.extend(lost_fields(items, kept, &format!("{path}[]")));
    }
    lost
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(properties: Value) -> Value {
        json!({"type": "object", "properties": properties})
    }

    #[test]
    fn undeclared_fields_go_and_defaults_come() {
        let schema = object(
            json!({"list": {"type": "array", "items": object(json!({"a": {"type": "integer", "default": 1}}))}}),
        );
        let mut value = json!({"list": [{"b": 2}], "other": true});
        conform(&mut value, &schema);
        assert_eq!(value, json!({"list": [{"a": 1}]}));
    }

    #[test]
    fn what_the_api_server_keeps_is_kept() {
        let open_list =
            json!({"type": "array", "items": {"type": "object"}, "x-kubernetes-preserve-unknown-fields": true});
        let nullable = json!({"type": "string", "nullable": true, "default": "x"});
        for (schema, value) in [
            (open_list, json!([{"id": "i-123", "none": null}])),
            (json!({"type": "array", "items": object(json!({"a": nullable}))}), json!([{"a": null}])),
            (json!({"type": "object", "additionalProperties": nullable}), json!({"a": null})),
            (json!({"x-kubernetes-embedded-resource": true}), json!({"kind": "A", "metadata": {"name": "a"}})),
        ] {
            let mut stored = value.clone();
            conform(&mut stored, &schema);
            assert_eq!(stored, value);
        }
    }

    #[test]
    fn dropped_and_retyped_fields_are_lost_and_new_ones_are_not() {
        let old = object(json!({"spec": object(json!({"a": {"type": "string"}, "b": {"type": "string"}}))}));
        let new = object(json!({"spec": object(json!({"b": {"type": "integer"}, "c": {"type": "string"}}))}));
        assert_eq!(lost_fields(&old, &new, ""), [".spec.a", ".spec.b as string"]);
        assert!(
            lost_fields(&old, &json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}), "").is_empty()
        );
    }
}
