//! The `metadata` of an object, or of one that is embedded in it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use wasmop_model::json;

use super::formats::{is_long_name, is_short_name};
use super::{Findings, field_path};

const ANNOTATION_BYTES: usize = 256 << 10;
const WORD: &str = "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

/// What holds only for the object's own name.
pub fn check_root(metadata: &Value, findings: &mut Findings) {
    if !is_long_name(json::text(&metadata["name"])) {
        findings.fault(
            "metadata.name",
            "must be at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
        );
    }
}

pub fn check_resource(object: &Value, path: &str, findings: &mut Findings) {
    for field in ["apiVersion", "kind"].into_iter().filter(|field| json::text(&object[field]).is_empty()) {
        findings.fault(&field_path(path, field), "is required, as this is a Kubernetes object; add it");
    }
    let Some(metadata) = object.get("metadata").filter(|metadata| !metadata.is_null()) else { return };
    let path = field_path(path, "metadata");
    let faults = findings.faults.len();
    for part in ["labels", "annotations"] {
        for (key, value) in json::fields(&metadata[part]) {
            let place = format!("{path}.{part}.{key}");
            let is_label = part == "labels";
            if !is_key(&if is_label { key.clone() } else { key.to_lowercase() }) {
                findings.fault(&place, format!("the key must be {WORD}, after an optional DNS name and `/`"));
            }
            match value.as_str() {
                None => findings.fault(&place, "must be a string; quote it"),
                Some(text) if is_label && !text.is_empty() && !is_word(text) => {
                    findings.fault(&place, format!("must be {WORD}"));
                }
                Some(_) => {}
            }
        }
    }
    let annotations = json::fields(&metadata["annotations"]);
    if annotations.map(|(key, value)| key.len() + json::text(value).len()).sum::<usize>() > ANNOTATION_BYTES {
        findings.fault(&format!("{path}.annotations"), "must come to at most 256Ki");
    }
    if metadata["namespace"].as_str().is_some_and(|namespace| !is_short_name(namespace)) {
        findings.fault(&format!("{path}.namespace"), "must be at most 63 lower-case letters, digits and `-`");
    }
    if json::items(&metadata["finalizers"]).iter().any(|name| !is_key(json::text(name))) {
        findings
            .fault(&format!("{path}.finalizers"), format!("each must be {WORD}, after an optional DNS name and `/`"));
    }
    if findings.faults.len() == faults {
        findings.faults.extend(json::typed::<ObjectMeta>(&path, metadata).err());
    }
}

fn is_word(text: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|letter| plain(letter) || "-_.".contains(letter))
}

fn is_key(key: &str) -> bool {
    key.split_once('/').map_or_else(|| is_word(key), |(prefix, name)| is_long_name(prefix) && is_word(name))
}
