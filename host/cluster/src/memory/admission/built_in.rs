//! The few rules of built-in kinds that are checked beyond their schemas: those that plugins break most.

use serde_json::Value;
use wasmop_model::{Kind, json};

use super::findings::Findings;
use super::metadata;

const DATA_KEY: &str = "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. \
                        'key.name',  or 'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')";

/// `old` is null for a new object.
pub fn check(object: &Value, old: &Value, findings: &mut Findings) {
    let kind = Kind::of(object);
    match (kind.group(), kind.kind.as_str()) {
        ("", "ConfigMap" | "Secret") => check_data(object, old, findings),
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet" | "StatefulSet") => check_selector(object, old, findings),
        _ => {}
    }
}

fn check_data(object: &Value, old: &Value, findings: &mut Findings) {
    for field in ["immutable", "data", "binaryData"] {
        if old["immutable"] == true && old[field] != object[field] {
            findings.complain(field, "Forbidden: field is immutable when `immutable` is set");
        }
    }
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
    for field in ["data", "binaryData"] {
        for (key, _) in json::fields(&object[field]).filter(|(key, _)| key.is_empty() || !key.chars().all(is_plain)) {
            findings.complain(&format!("{field}[{key}]"), format!("Invalid value: {key:?}: {DATA_KEY}"));
        }
    }
}

fn check_selector(object: &Value, old: &Value, findings: &mut Findings) {
    let (selector, labels) = (&object["spec"]["selector"], &object["spec"]["template"]["metadata"]["labels"]);
    if json::fields(&selector["matchLabels"]).any(|(key, value)| labels[key] != *value) {
        let complaint = format!("Invalid value: {labels}: `selector` does not match template `labels`");
        findings.complain("spec.template.metadata.labels", complaint);
    }
    metadata::check_entries(labels, "spec.template.labels", true, findings);
    if old["spec"]["selector"].is_object() && old["spec"]["selector"] != *selector {
        findings.complain("spec.selector", format!("Invalid value: {selector}: field is immutable"));
    }
}
