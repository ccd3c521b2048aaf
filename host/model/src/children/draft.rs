//! An object that a plugin returned, checked for its shape.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{ChildKey, Family, patch, ready_when};
use crate::interface::options::ObjectOptions;
use crate::interface::{Mode, options};
use crate::names::is_valid_name;
use crate::{Kind, interface, json, marks};

/// The parts of `metadata` that a plugin decides.
const AUTHORED: [&str; 6] = ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("{0}")]
    TooLarge(json::ParseError),
    #[error("{0}")]
    Invalid(String),
}

/// A well-formed object whose place is not known yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub kind: Kind,
    pub mode: Mode,
    pub options: ObjectOptions,
    pub manifest: Value,
    /// The keys of a Secret's `data` that the plugin gave under `stringData`.
    pub string_data: Vec<String>,
}

impl Draft {
    pub fn parse(object: &interface::Object) -> Result<Self, DraftError> {
        let mut manifest = json::parse(&object.manifest).map_err(|error| match error {
            json::ParseError::TooDeep | json::ParseError::TooDense => DraftError::TooLarge(error),
            json::ParseError::Malformed(_) => DraftError::Invalid(error.to_string()),
        })?;
        let kind = Kind::of(&manifest);
        let label = format!("{:.80} {:.253}", kind.kind, json::text(&manifest["metadata"]["name"]));
        let invalid =
            |cause: String| DraftError::Invalid(format!("{}: {cause}", label.trim()).trim_start_matches(": ").into());
        check_shape(&manifest).map_err(invalid)?;
        let options: ObjectOptions = options::parse(&object.options).map_err(invalid)?;
        for (option, pointers) in [("keepLive", &options.keep_live), ("remove", &options.remove)] {
            let checked = pointers.iter().try_for_each(|pointer| check_pointer(pointer));
            checked.map_err(|cause| invalid(format!("options.{option}: {cause}")))?;
        }
        patch::check_options(object.mode, &options).map_err(invalid)?;
        if let Some(expression) = &options.ready_when {
            ready_when::check(expression).map_err(|cause| invalid(format!("options.readyWhen: {cause}")))?;
        }

        if !options.patch {
            json::remove(&mut manifest, "/status");
        }
        json::object_at(&mut manifest, &["metadata"])
            .retain(|field, value| AUTHORED.contains(&field.as_str()) && !value.is_null());
        // Copying an object copies its marks. They say nothing true of the copy.
        marks::strip(&mut manifest);
        let mut string_data = Vec::new();
        if kind.is_secret() {
            string_data.extend(json::fields(&manifest["stringData"]).map(|(key, _)| key.clone()));
            encode_string_data(&mut manifest).map_err(invalid)?;
        }
        Ok(Self { kind, mode: object.mode, options, manifest, string_data })
    }

    pub fn name(&self) -> &str {
        json::text(&self.manifest["metadata"]["name"])
    }

    /// Names it as something to wait for, when its kind is not served.
    pub fn awaited(&self, key: &ChildKey) -> String {
        format!("{key}, as the cluster does not serve {}", self.kind)
    }

    /// The namespace that it names, or else the parent's.
    pub fn namespace<'a>(&'a self, family: &'a Family) -> Option<&'a str> {
        self.manifest["metadata"]["namespace"]
            .as_str()
            .filter(|namespace| !namespace.is_empty())
            .or(family.parent.own_namespace())
    }
}

fn check_shape(manifest: &Value) -> Result<(), String> {
    let metadata = &manifest["metadata"];
    let required =
        [("apiVersion", &manifest["apiVersion"]), ("kind", &manifest["kind"]), ("metadata.name", &metadata["name"])];
    if let Some((field, _)) = required.iter().find(|(_, value)| json::text(value).is_empty()) {
        return Err(format!("it has no {field}; every object needs apiVersion, kind and metadata.name"));
    }
    for field in ["name", "namespace"] {
        let value = &metadata[field];
        if !value.is_null() && value != "" && !is_valid_name(json::text(value)) {
            return Err(format!(
                "metadata.{field} is {value:.80}, which no object can be called",
                value = value.to_string()
            ));
        }
    }
    let misshapen = |fields: [&'static str; 2], fits: fn(&Value) -> bool| {
        fields.into_iter().find(|field| !metadata[field].is_null() && !fits(&metadata[field]))
    };
    match (
        misshapen(["labels", "annotations"], Value::is_object),
        misshapen(["finalizers", "ownerReferences"], Value::is_array),
    ) {
        (Some(field), _) => Err(format!("metadata.{field} must be a map")),
        (_, Some(field)) => Err(format!("metadata.{field} must be a list")),
        _ => Ok(()),
    }
}

/// A pointer may not reach the object's identity or our marks, or anything that contains them.
fn check_pointer(pointer: &str) -> Result<(), String> {
    let segments: Vec<_> = pointer.split('/').map(json::unescape).collect();
    let allowed = match segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["", "metadata", "labels" | "annotations" | "finalizers", key] => !marks::is_reserved(key),
        ["", top, ..] => !matches!(top, "apiVersion" | "kind" | "metadata"),
        _ => false,
    };
    allowed.then_some(()).ok_or_else(|| {
        format!("`{pointer:.200}` must be a JSON pointer to a field outside metadata, or to one label, annotation or finalizer")
    })
}

/// The server keeps no `stringData`, so drift in it could not be seen. Wrong values are refused
/// here by their key, since the server would quote them.
pub fn encode_string_data(secret: &mut Value) -> Result<(), String> {
    if let Some(field) =
        ["data", "stringData"].iter().find(|field| !secret[field].is_null() && !secret[field].is_object())
    {
        return Err(format!("{field} must be a map of keys to strings"));
    }
    let is_base64 = |text: &str| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok();
    if let Some((key, _)) =
        json::fields(&secret["data"]).find(|(_, value)| !value.is_null() && !value.as_str().is_some_and(is_base64))
    {
        return Err(format!("data.{key} must be a base64 string; put plain text under stringData"));
    }
    for (key, value) in json::fields(&json::remove(secret, "/stringData").unwrap_or_default()) {
        let text = value.as_str().or(value.is_null().then_some(""));
        let text = text.ok_or_else(|| format!("stringData.{key} must be a string; quote it"))?;
        json::object_at(secret, &["data"]).insert(key.clone(), BASE64_STANDARD.encode(text).into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_malformed_secret_is_refused_without_its_values() {
        for mut secret in [
            json!({"stringData": "p:987654321"}),
            json!({"data": {"p": 987654321}}),
            json!({"data": {"p": "987654321!"}}),
        ] {
            assert!(!encode_string_data(&mut secret).unwrap_err().contains("987654321"));
        }
        assert_eq!(encode_string_data(&mut json!({"data": {"wrapped": "aHVudGVy\nMg==\n"}})), Ok(()));
    }
}
