//! What the built-in kinds say of their lists and unions, in `patchMergeKey`, `patchStrategy` and their validation.
//! A place is told by the name of its field, and that of the field above.

use serde_json::{Map, Value, json};

use crate::{Kind, json};

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
const HANDLERS: &[&str] = &["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
const VALUE_SOURCES: &[&str] = &["configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"];

/// The lists of any other kind are replaced whole.
pub fn includes(kind: &Kind) -> bool {
    let group = kind.group();
    let is_named = |name| group.strip_suffix(".k8s.io") == Some(name);
    !group.contains('.')
        || ["admissionregistration", "apiextensions", "networking", "rbac.authorization", "scheduling", "storage"]
            .into_iter()
            .any(is_named)
}

/// The field by which the items of a list are told apart, if the list is merged. It is empty for a list of strings.
pub fn merge_key(kind: &Kind, above: &str, field: &str) -> Option<&'static str> {
    let (in_container, in_spec) = (CONTAINERS.contains(&above), above == "spec");
    match field {
        "finalizers" if above == "metadata" => Some(""),
        "ownerReferences" if above == "metadata" => Some("uid"),
        "env" if in_container => Some("name"),
        "ports" if in_container => Some("containerPort"),
        "volumeMounts" if in_container => Some("mountPath"),
        "volumeDevices" if in_container => Some("devicePath"),
        "ports" if in_spec && kind.kind == "Service" => Some("port"),
        "hostAliases" if in_spec => Some("ip"),
        "topologySpreadConstraints" if in_spec => Some("topologyKey"),
        "volumes" | "imagePullSecrets" | "schedulingGates" | "resourceClaims" | "variables" if in_spec => Some("name"),
        "secrets" | "webhooks" if above.is_empty() => Some("name"),
        "matchConditions" => Some("name"),
        _ => (in_spec && CONTAINERS.contains(&field)).then_some("name"),
    }
}

/// Whether a map is replaced whole.
pub fn is_replaced(kind: &Kind, field: &str) -> bool {
    field == "selector" && kind.kind == "PodDisruptionBudget"
}

fn is_given(wanted: &Value, name: &str) -> bool {
    !wanted[name].is_null() && wanted[name] != ""
}

/// Takes out of a merged map what cannot stand beside the fields of the manifest's.
pub fn settle_union(kind: &Kind, field: &str, wanted: &Value, merged: &mut Map<String, Value>) {
    let members = match field {
        "env" => &["value", "valueFrom"],
        "valueFrom" => VALUE_SOURCES,
        "livenessProbe" | "readinessProbe" | "startupProbe" | "postStart" | "preStop" => HANDLERS,
        "updateStrategy" if kind.kind == "StatefulSet" && wanted["type"] == "OnDelete" => &["type", "rollingUpdate"],
        "strategy" if merged.get("type").is_some_and(|name| name == "Recreate") => &["type", "rollingUpdate"],
        // Every field but the name is a source.
        "volumes" | "resourceClaims" => {
            if json::fields(wanted).any(|(name, _)| name != "name" && is_given(wanted, name)) {
                merged.retain(|name, _| is_given(wanted, name));
            }
            return;
        }
        _ => return,
    };
    if members.iter().any(|name| is_given(wanted, name)) {
        merged.retain(|name, _| is_given(wanted, name) || !members.contains(&name.as_str()));
    }
}

/// In these maps kubectl keeps only the manifest's fields, even where the others would be valid.
pub fn retain_keys(field: &str, wanted: &Value, merged: &mut Map<String, Value>) {
    if matches!(field, "strategy" | "volumes" | "resourceClaims")
        && json::fields(wanted).any(|(name, _)| is_given(wanted, name))
    {
        // The server would put these back, and their going would look like a change.
        let defaults = json!({"maxSurge": "25%", "maxUnavailable": "25%"});
        let is_default = |name: &str, value: &Value| {
            wanted["type"] != "Recreate" && (name == "rollingUpdate" && *value == defaults || value == "RollingUpdate")
        };
        merged.retain(|name, value| is_given(wanted, name) || is_default(name, value));
    }
}

/// Whether their item is one of ours under another key, and the server would refuse a list that has both.
/// `ours` is merged already, and `is_alone` says that the live list has no other item.
pub fn clash(key: &str, ours: &Value, theirs: &Value, is_alone: bool) -> bool {
    let (our_name, their_name) = (json::text(&ours["name"]), json::text(&theirs["name"]));
    match key {
        // Of several ports of a Service, each needs a name.
        "port" => our_name == their_name || is_alone && (our_name.is_empty() || their_name.is_empty()),
        "containerPort" => our_name == their_name && !our_name.is_empty(),
        _ => false,
    }
}
