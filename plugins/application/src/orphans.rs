//! A project's `orphanedResources`: what is in the destination namespace and belongs to no Application.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_sdk::{Error, ErrorKind, ServedKind};

use crate::app::App;
use crate::resource::{Key, Resource, group_of, items};
use crate::survey::Survey;

#[derive(Deserialize)]
struct Listed {
    metadata: Value,
    #[serde(default)]
    spec: Value,
}

/// The text of the `OrphanedResourceWarning`, if there is to be one.
pub fn warning(app: &App, survey: &Survey) -> Option<String> {
    let project = app.project().ok().filter(|project| project.warns_of_orphans())?;
    let objects = match list(app) {
        Ok(objects) => objects,
        Err(error) => return Some(format!("orphaned resources cannot be counted: {}", error.message)),
    };
    let rendered: BTreeSet<_> = survey.items.iter().map(|item| &item.manifest.key).collect();
    let is_claimed =
        |object| app.tracking.is_ours(object) || app.tracking.rival(object).is_some_and(|other| !app.is_gone(other));
    let mut unclaimed: Vec<_> = objects.iter().filter(|object| !is_claimed(object)).collect();
    let mut generation = unclaimed.clone();
    generation.retain(|object| {
        let key = object.key();
        owners(object).next().is_none()
            && !rendered.contains(&key)
            && !is_made_by_kubernetes(object, &objects)
            && !project.ignores_orphan(&key.group, &key.kind, &key.name)
    });
    // As in Argo CD, what an orphan owns counts too.
    let mut count = 0;
    while !generation.is_empty() {
        count += generation.len();
        let uids: BTreeSet<_> = generation.iter().map(|object| object.text("/metadata/uid")).collect();
        (generation, unclaimed) =
            unclaimed.into_iter().partition(|object| owners(object).any(|uid| uids.contains(uid)));
    }
    (count > 0).then(|| format!("Application has {count} orphaned resources"))
}

fn list(app: &App) -> Result<Vec<Value>, Error> {
    let namespace = &app.spec.destination.namespace;
    let (mut objects, mut seen) = (Vec::new(), BTreeSet::new());
    if namespace.is_empty() {
        return Ok(objects);
    }
    for ServedKind { api_version, kind, namespaced, .. } in app.destination().discover_partial()?.kinds {
        let group = group_of(&api_version).into();
        let key = Key { group, kind: kind.clone(), namespace: namespace.clone(), name: String::new() };
        // Endpoints belong to their Service, with no owner reference to say so.
        let is_passed_over = key.is("", "Endpoints") || app.excludes(&key) || app.forbids(&key).is_some();
        if !namespaced || is_passed_over || !seen.insert(key) {
            continue;
        }
        let listed = match app.destination().namespace(namespace).list_kind::<Listed>(&api_version, &kind, "") {
            // The kind cannot be watched, as with reviews, or has just gone.
            Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound) => continue,
            listed => listed?,
        };
        for Listed { metadata, spec } in listed {
            let claims = &spec["volumeClaimTemplates"];
            objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "claims": claims}));
        }
    }
    Ok(objects)
}

fn owners(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["ownerReferences"]).map(|owner| owner.text("/uid"))
}

fn is_made_by_kubernetes(object: &Value, all: &[Value]) -> bool {
    let Key { group, kind, namespace, name } = object.key();
    let makes_claim = |set: &Value| {
        let stem = name.rsplit_once('-').map_or("", |(stem, _)| stem);
        let named = |claim: &Value| format!("{}-{}", claim.text("/metadata/name"), set.text("/metadata/name"));
        items(&set["claims"]).any(|claim| named(claim) == stem)
    };
    group.is_empty()
        && match &*kind {
            "ServiceAccount" => name == "default",
            "ConfigMap" => name == "kube-root-ca.crt",
            "Service" => namespace == "default" && name == "kubernetes",
            "Secret" => !object.annotation("kubernetes.io/service-account.uid").is_empty(),
            "PersistentVolumeClaim" => all.iter().any(makes_claim),
            _ => false,
        }
}
