//! The `metadata` of an object, or of one that is embedded in it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use wasmop_model::names::{is_label, is_label_key, is_label_value, is_subdomain};
use wasmop_model::{Kind, json, marks};

use super::findings::{Fault, Findings, field_path};

const ANNOTATION_BYTES: usize = 256 << 10;
const WORD: &str = "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

// The API server's own words, with their double spaces.
const SUBDOMAIN: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or \
    '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
const DNS_LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and \
    must start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";
const SERVICE_NAME: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an \
    alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for \
    validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or \
    '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex \
    used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";
const KEY: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
    alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
    '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";

fn too_long(limit: usize) -> String {
    format!("must be no more than {limit} characters")
}

pub fn check_name(object: &Value, findings: &mut Findings) {
    let (kind, name) = (Kind::of(object), json::text(&object["metadata"]["name"]));
    let is_service = kind == Kind::new("v1", "Service");
    let complaint = match (kind.group(), kind.kind.as_str()) {
        // Any name that fits in a URL will do for these.
        ("rbac.authorization.k8s.io" | "certificates.k8s.io" | "apiregistration.k8s.io", _)
        | ("policy", "PodDisruptionBudget")
        | ("networking.k8s.io", "IPAddress")
        | ("", "Event") => return,
        ("", "Namespace" | "Service") | ("apps", "StatefulSet") => match is_label(name) {
            _ if name.len() > 63 => too_long(63),
            true if !is_service || name.starts_with(char::is_alphabetic) => return,
            _ if is_service => SERVICE_NAME.into(),
            _ if is_subdomain(name) => "must not contain dots".into(),
            _ => DNS_LABEL.into(),
        },
        _ if name.len() > 253 => too_long(253),
        _ if !is_subdomain(name) => SUBDOMAIN.into(),
        ("batch", "CronJob") if name.len() > 52 => too_long(52),
        _ => return,
    };
    let remedy = "must be at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
    findings.refuse("metadata.name", remedy, format!("Invalid value: {name:?}: {complaint}"));
}

pub fn check_resource(object: &Value, path: &str, findings: &mut Findings) {
    for field in ["apiVersion", "kind"].into_iter().filter(|field| json::text(&object[field]).is_empty()) {
        findings.refuse(
            &field_path(path, field),
            "is required, as this is a Kubernetes object; add it",
            "Required value",
        );
    }
    let Some(metadata) = object.get("metadata").filter(|metadata| !metadata.is_null()) else { return };
    let path = field_path(path, "metadata");
    let faults = findings.faults.len();
    for part in ["labels", "annotations"] {
        check_entries(&metadata[part], &format!("{path}.{part}"), part == "labels", findings);
    }
    let annotations = json::fields(&metadata["annotations"]);
    if annotations.map(|(key, value)| key.len() + json::text(value).len()).sum::<usize>() > ANNOTATION_BYTES {
        let complaint = format!("Too long: may not be more than {ANNOTATION_BYTES} bytes");
        findings.refuse(&format!("{path}.annotations"), "must come to at most 256Ki", complaint);
    }
    if metadata["namespace"].as_str().is_some_and(|namespace| !is_label(namespace)) {
        findings.fault(&format!("{path}.namespace"), "must be at most 63 lower-case letters, digits and `-`");
    }
    for name in json::items(&metadata["finalizers"]).iter().map(json::text).filter(|name| !is_label_key(name)) {
        let remedy = format!("each must be {WORD}, after an optional DNS name and `/`");
        findings.refuse(&format!("{path}.finalizers"), remedy, format!("Invalid value: {name:?}: {}", about_key(name)));
    }
    if json::items(&metadata["ownerReferences"]).iter().filter(|owner| owner["controller"] == true).count() > 1 {
        findings.fault(&format!("{path}.ownerReferences"), "Only one reference can have Controller set to true");
    }
    if findings.faults.len() == faults
        && let Err(cause) = json::typed::<ObjectMeta>(&path, metadata)
    {
        findings.faults.push(Fault { remedy: cause.clone(), complaint: cause });
    }
}

/// Of labels or annotations.
pub fn check_entries(entries: &Value, path: &str, are_labels: bool, findings: &mut Findings) {
    for (key, value) in json::fields(entries) {
        let mut refuse = |remedy: &str, text: &str, complaint: &str| {
            let (remedy, complaint) =
                (format!("{path}.{key}: {remedy}"), format!("{path}: Invalid value: {text:?}: {complaint}"));
            findings.faults.push(Fault { remedy, complaint });
        };
        let checked = if are_labels { key.clone() } else { key.to_lowercase() };
        if !is_label_key(&checked) {
            refuse(&format!("the key must be {WORD}, after an optional DNS name and `/`"), key, &about_key(&checked));
        }
        match value.as_str() {
            None => refuse("must be a string; quote it", key, "must be a string"),
            Some(text) if are_labels && !is_label_value(text) => {
                let complaint = if text.len() > 63 { too_long(63) } else { LABEL_VALUE.into() };
                refuse(&format!("must be {WORD}"), text, &complaint);
            }
            Some(_) => {}
        }
    }
}

pub fn check_finalizers(object: &Value, old: &Value, is_built_in: bool, findings: &mut Findings) {
    let names = || json::items(&object["metadata"]["finalizers"]).iter().map(json::text);
    let added: Vec<_> =
        names().filter(|name| !marks::has_finalizer(old, name)).map(|name| format!("{name:?}")).collect();
    if old["metadata"]["deletionTimestamp"].is_string() && !added.is_empty() {
        let cause = "Forbidden: no new finalizers can be added if the object is being deleted";
        findings
            .complain("metadata.finalizers", format!("{cause}, found new finalizers []string{{{}}}", added.join(", ")));
    }
    for (index, name) in names().enumerate().filter(|_| is_built_in) {
        if !name.contains('/') && !matches!(name, "kubernetes" | "orphan" | "foregroundDeletion") {
            let cause = "name is neither a standard finalizer name nor is it fully qualified";
            findings.complain(&format!("metadata.finalizers[{index}]"), format!("Invalid value: {name:?}: {cause}"));
        }
    }
}

/// What the server says of a key that is not valid.
fn about_key(key: &str) -> String {
    match key.split('/').collect::<Vec<_>>()[..] {
        [prefix, _] if !is_subdomain(prefix) => format!("prefix part {SUBDOMAIN}"),
        [name] | [_, name] if name.len() > 63 => format!("name part {}", too_long(63)),
        [_] | [_, _] => format!("name part {KEY}"),
        _ => {
            format!("a qualified name {KEY} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')")
        }
    }
}
