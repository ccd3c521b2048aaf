//! Whether the API server would store an object. Each fault has two wordings: the server's, for a refused write, and
//! one with a remedy, for an object that a person wrote.

mod built_in;
mod constraints;
mod findings;
mod formats;
mod metadata;
mod rules;

use findings::Findings;
pub use findings::Invalid;
use serde_json::Value;
use wasmop_model::{Kind, json, schema};

use super::kinds::Definition;

/// Makes a new custom object what would be stored. Gives warnings of what was dropped, or could not be checked.
pub fn admit(object: &mut Value, crd: &Value) -> Result<Vec<String>, Invalid> {
    let kind = Kind::of(object);
    let mut findings = Findings::default();
    if schema::version(crd, kind.version())["served"] != true {
        let served = json::items(&crd["spec"]["versions"]).iter().filter(|version| version["served"] == true);
        let served: Vec<_> = served.map(|version| json::text(&version["name"])).collect();
        findings.fault("apiVersion", format!("the CRD does not serve {}; use {}", kind.version(), served.join(" or ")));
        return findings.into_result();
    }
    let root = schema::of_object(crd, kind.version());
    for field in schema::prune(object, &root) {
        findings
            .warnings
            .push(format!("{field} is not in the CRD's schema and is dropped; correct its name, or remove it"));
    }
    schema::add_defaults(object, &root);
    metadata::check_name(object, &mut findings);
    check_custom(object, &Value::Null, crd, &mut findings);
    findings.into_result()
}

/// The error is the server's list of faults. `old` is null for a new object, and a fault that it had already stands.
pub fn validate(object: &Value, old: &Value, definition: &Definition, is_status: bool) -> Result<(), String> {
    let check = |object: &Value, old: &Value| {
        let mut findings = Findings { is_status, ..Findings::default() };
        metadata::check_name(object, &mut findings);
        match &definition.crd {
            Some(crd) => check_custom(object, old, crd, &mut findings),
            None => metadata::check_resource(object, "", &mut findings),
        }
        metadata::check_finalizers(object, old, definition.is_built_in(), &mut findings);
        if definition.is_built_in() {
            built_in::check(object, old, &mut findings);
        }
        findings
    };
    let mut findings = check(object, old);
    if !findings.faults.is_empty() && !old.is_null() {
        let before = check(old, &Value::Null);
        findings.faults.retain(|fault| !before.faults.contains(fault));
    }
    findings.as_the_server_says()
}

fn check_custom(object: &Value, old: &Value, crd: &Value, findings: &mut Findings) {
    let kind = Kind::of(object);
    let root = schema::of_object(crd, kind.version());
    constraints::check(object, &root, "", findings);
    check_scale(object, &schema::version(crd, kind.version())["subresources"]["scale"], findings);
    // A rule may take for granted the types and sizes that the schema gives.
    if findings.faults.iter().any(|fault| fault.blocks_rules()) {
        findings.has_skipped_rules = rules::are_in(&root);
    } else {
        rules::check(object, old, &root, findings);
    }
}

fn check_scale(object: &Value, scale: &Value, findings: &mut Findings) {
    for path in ["specReplicasPath", "statusReplicasPath"].into_iter().filter_map(|key| scale[key].as_str()) {
        let replicas = object.pointer(&path.replace('.', "/")).and_then(Value::as_i64);
        if replicas.is_some_and(|replicas| !(0..=i32::MAX.into()).contains(&replicas)) {
            findings
                .fault(path.trim_start_matches('.'), format!("must be from 0 to {}, as it counts replicas", i32::MAX));
        }
    }
}
