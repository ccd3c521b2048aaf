//! Turns a templated definition into an object for the API server.
//!
//! ansible-core before 2.19 makes text of `"{{ port + 1 }}"`, and later versions make a number. Roles rely on
//! both, so numbers are kept until here, and become text in the fields that Kubernetes declares as text.
//! That must not change what was written, as it would for `1.10` or `0755`.

use minijinja::Value;
use serde_json::Value as Json;

use crate::error::{Error, Result, fail};
use crate::json::{key_text, to_json};
use crate::python::literal::Literal;
use crate::python::print::to_text;
use crate::python::types::{Python, entries};
use crate::yaml::Node;

/// Converts one object, or a list of objects.
pub fn to_manifest(definition: &Value) -> Result<Json> {
    let mut json = to_json(definition)?;
    mend_object(definition, &mut json)?;
    Ok(json)
}

fn mend_object(value: &Value, json: &mut Json) -> Result<()> {
    if let Json::Array(objects) = json {
        return value.items()?.iter().zip(objects).try_for_each(|(value, json)| mend_object(value, json));
    }
    if json["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
        && let Some(items) = json.get_mut("items")
    {
        return mend_object(&value.get_attr("items")?, items);
    }
    let built_in = is_built_in(json["apiVersion"].as_str().unwrap_or_default());
    let kind = json["kind"].as_str().unwrap_or_default().to_owned();
    mend(value, json, &mut Vec::new(), &|path| is_text(&kind, built_in, path))
}

fn is_built_in(api_version: &str) -> bool {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    !group.contains('.') || group.ends_with(".openshift.io") || group == "networking.k8s.io"
}

/// Refuses the first of these numbers that stands where an object, anywhere in the node, takes only text.
pub(crate) fn refuse_as_text(numbers: &[Node], node: &Node, object: Option<&Node>, path: &[&str]) -> Result<()> {
    let (object, path) = if node.get("kind").is_some() { (Some(node), &[][..]) } else { (object, path) };
    let field = |name| object.and_then(|object| object.get(name)?.as_str()).unwrap_or_default();
    if object.is_some() && numbers.contains(node) && is_text(field("kind"), is_built_in(field("apiVersion")), path) {
        let message = format!("{} must be text, but YAML reads it as a number; put it in quotes", path.join("."));
        return Err(Error::new(message).at(node.line));
    }
    for item in node.as_list().unwrap_or_default() {
        refuse_as_text(numbers, item, object, &[path, &["*"]].concat())?;
    }
    for (key, value) in node.as_map().unwrap_or_default() {
        refuse_as_text(numbers, value, object, &[path, &[key.as_str().unwrap_or_default()]].concat())?;
    }
    Ok(())
}

/// `path` has `*` for an item of a list.
fn is_text(kind: &str, built_in: bool, path: &[&str]) -> bool {
    match path {
        ["metadata", "name" | "namespace"] | ["metadata", "labels" | "annotations", _] => true,
        ["data" | "stringData", _] => matches!(kind, "ConfigMap" | "Secret"),
        ["spec", "selector", _] if kind == "Service" => true,
        // A custom resource may declare anything, but its pod templates are Kubernetes' own.
        [.., "metadata", "labels" | "annotations", _] | [.., "matchLabels" | "nodeSelector", _] => true,
        [.., "containers" | "initContainers", "*", "env", "*", "value"] => true,
        [.., "command" | "args" | "values", "*"] | [.., "tolerations" | "httpHeaders" | "sysctls", "*", "value"] => {
            built_in
        }
        _ => false,
    }
}

fn mend(value: &Value, json: &mut Json, path: &mut Vec<String>, is_text: &dyn Fn(&[&str]) -> bool) -> Result<()> {
    let converted = value.downcast_object_ref::<Literal>().is_some();
    if (converted || value.is_number()) && is_text(&path.iter().map(String::as_str).collect::<Vec<_>>()) {
        if value.is_number() && !value.is_integer() {
            let field = path.join(".");
            fail!(
                "{field} must be text, and a number such as 1.10 would become 1.1; quote it where it is set, or add `| string`"
            );
        }
        *json = Json::String(to_text(value)?);
        return Ok(());
    }
    match json {
        Json::Array(items) => {
            path.push("*".to_owned());
            value.items()?.iter().zip(items).try_for_each(|(value, json)| mend(value, json, path, is_text))?;
            path.pop();
        }
        Json::Object(fields) => {
            for (key, value) in entries(value) {
                let key = key_text(&key)?;
                if let Some(json) = fields.get_mut(&key) {
                    path.push(key);
                    mend(&value, json, path, is_text)?;
                    path.pop();
                }
            }
        }
        _ => {}
    }
    Ok(())
}
