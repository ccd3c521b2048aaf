//! The Secrets and ConfigMaps that a Pod needs.
//!
//! Reading one has the host watch it, and keep a Secret's values out of the status and Events.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmop_sdk::ErrorKind;

use crate::stack::{Stack, items, text};
use crate::trouble::Trouble;

struct Need<'a> {
    user: String,
    kind: &'static str,
    name: &'a str,
    key: Option<&'a str>,
    optional: bool,
}

pub fn has_key(object: &Value, key: &str) -> bool {
    ["data", "stringData", "binaryData"].iter().any(|field| object[field].get(key).is_some())
}

pub fn require(stack: &Stack, user: &str, kind: &str, name: &str, key: Option<&str>) -> Result<Value, Trouble> {
    let found = stack.context.cluster().get_kind::<Value>("v1", kind, name);
    let problem = match (found, key) {
        (Err(error), _) if error.kind == ErrorKind::Invalid => error.message,
        (Err(error), _) => return Err(error.into()),
        (Ok(None), _) => format!("the {kind} {name} does not exist; create it in the Stack's namespace"),
        (Ok(Some(object)), Some(key)) if !has_key(&object, key) => {
            format!("the {kind} {name} has no key {key}; add it")
        }
        (Ok(Some(object)), _) => return Ok(object),
    };
    Err(Trouble::Spec(format!("{user}: {problem}")))
}

/// All but the run's own Secret, which is yet to be made.
pub fn require_all(stack: &Stack, pod: &Value, own_secret: &str) -> Result<(), Trouble> {
    let mut needed = of(pod).into_iter().filter(|need| !need.optional && need.name != own_secret);
    needed.try_for_each(|need| require(stack, &need.user, need.kind, need.name, need.key).map(drop))
}

/// The `resourceVersion` of each Secret that a Job uses and that exists.
pub fn secret_versions(stack: &Stack, job: &Value) -> Result<BTreeMap<String, String>, Trouble> {
    let mut versions = BTreeMap::new();
    for need in of(&job["spec"]["template"]["spec"]).into_iter().filter(|need| need.kind == "Secret") {
        let secret = stack.context.cluster().get_kind::<Value>("v1", need.kind, need.name)?.unwrap_or_default();
        versions
            .extend(secret["metadata"]["resourceVersion"].as_str().map(|version| (need.name.into(), version.into())));
    }
    Ok(versions)
}

/// Before anything that the Pod printed is repeated. Names a Secret that may have lost a value which
/// the Pod had, since the host cannot mask that.
pub fn read_secrets(
    stack: &Stack,
    pod: &Value,
    versions: &BTreeMap<String, String>,
) -> Result<Option<String>, Trouble> {
    let mut lost = None;
    for need in of(pod).into_iter().filter(|need| need.kind == "Secret") {
        let secret = stack.context.cluster().get_kind::<Value>("v1", need.kind, need.name)?;
        let version = secret.as_ref().map_or("", |secret| text(&secret["metadata"]["resourceVersion"]));
        let has_changed = versions.get(need.name).is_some_and(|then| then != version);
        if has_changed
            || !need.optional && !secret.is_some_and(|secret| need.key.is_none_or(|key| has_key(&secret, key)))
        {
            lost = Some(need.name.to_owned());
        }
    }
    Ok(lost)
}

fn of(pod: &Value) -> Vec<Need<'_>> {
    let mut holders = Vec::new();
    for container in items(&pod["containers"]).iter().chain(items(&pod["initContainers"])) {
        for variable in items(&container["env"]) {
            let user = match text(&variable["name"]) {
                name if name.starts_with("WASMOP_SECRET_") => "spec.secretsRef".into(),
                name => format!("the variable {name}"),
            };
            holders.push((user, &variable["valueFrom"], ["secretKeyRef", "configMapKeyRef"]));
        }
        for from in items(&container["envFrom"]) {
            holders.push(("the environment".into(), from, ["secretRef", "configMapRef"]));
        }
    }
    for volume in items(&pod["volumes"]) {
        let user = format!("the volume {}", text(&volume["name"]));
        let sources = items(&volume["projected"]["sources"]).iter().chain([volume]);
        holders.extend(sources.map(|source| (user.clone(), source, ["secret", "configMap"])));
    }
    let mut needs = Vec::new();
    for (user, holder, fields) in holders {
        for (kind, reference) in ["Secret", "ConfigMap"].into_iter().zip(fields.map(|field| &holder[field])) {
            let name = reference["name"].as_str().or(reference["secretName"].as_str());
            let (key, optional) = (reference["key"].as_str(), reference["optional"] == true);
            needs.extend(name.map(|name| Need { user: user.clone(), kind, name, key, optional }));
        }
    }
    needs
}
