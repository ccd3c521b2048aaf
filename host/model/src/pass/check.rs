//! Holding a plugin's result to its grants. All of it is checked before any of it is written.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::answer::Answer;
use super::finalizers;
use super::parent::Parent;
use super::policy::Policy;
use super::verdict::Verdict;
use crate::children::{ChildKey, Draft, Family, Wanted};
use crate::interface::{Mode, StatusWriter};
use crate::reconciler::{Access, Permissions};
use crate::{Resource, Via, json, marks, message};

/// An object of a result, with what its cluster says of its kind.
pub struct Located {
    pub draft: Draft,
    pub server: String,
    /// None if the kind is not served.
    pub resource: Option<Arc<Resource>>,
}

/// The objects of a result that has passed the check.
#[derive(Clone, Default)]
pub struct Desired {
    pub wanted: Vec<Wanted>,
    /// Objects of kinds that their cluster does not serve yet.
    pub unserved: Vec<(ChildKey, Draft)>,
}

pub fn objects(objects: Vec<Located>, family: &Family, grants: &Permissions) -> Result<Desired, Verdict> {
    let (mut desired, mut keys) = (Desired::default(), BTreeSet::new());
    for Located { draft, server, resource } in objects {
        let Some(resource) = resource else {
            unserved(&draft, family, grants)?;
            // There is nothing of such a kind to keep, delete or release.
            if matches!(draft.mode, Mode::Apply | Mode::Create) {
                let id = draft.kind.object(draft.namespace(family).unwrap_or_default(), draft.name());
                desired.unserved.push((ChildKey { server, id, patch: Via::of(&draft.options) }, draft));
            }
            continue;
        };
        let wanted = Wanted::new(draft, resource, &server, family).map_err(Verdict::invalid)?;
        may_manage(&wanted, family, grants).map_err(Verdict::forbidden)?;
        if !wanted.resource.watchable {
            return Err(Verdict::invalid(format!(
                "{} cannot be watched, so it cannot be a child or be patched",
                wanted.resource.kind
            )));
        }
        if !keys.insert(wanted.key.clone()) {
            return Err(Verdict::invalid(format!("the plugin returned {} twice", wanted.key)));
        }
        desired.wanted.push(wanted);
    }
    Ok(desired)
}

pub fn may_manage(wanted: &Wanted, family: &Family, grants: &Permissions) -> Result<(), String> {
    let id = &wanted.key.id;
    let access = Access::new(&family.parent, &wanted.resource, &id.namespace, Some(&id.name));
    match wanted.key.patch {
        Some(via) => grants.check_patch_via(access, via),
        None => grants.check_manage(access),
    }
}

/// The full check follows when the kind is served, and its plural and scope are known.
fn unserved(draft: &Draft, family: &Family, grants: &Permissions) -> Result<(), Verdict> {
    let (kind, is_patch) = (&draft.kind, draft.options.patch);
    let is_granted =
        if is_patch { grants.may_patch_group(kind.group()) } else { grants.may_manage_group(kind.group()) };
    if is_granted {
        return Ok(());
    }
    let guess = Resource::guess(kind);
    let access = Access::new(&family.parent, &guess, family.parent.own_namespace().unwrap_or_default(), None);
    let checked = if is_patch { grants.check_patch(access) } else { grants.check_manage(access) };
    checked.map_err(|cause| {
        Verdict::forbidden(if kind.group().contains('.') {
            format!("the cluster does not serve {kind}, and {cause}")
        } else {
            // No CRD can add it, so a grant would not help.
            message::not_served(kind, "the kind or the apiVersion")
        })
    })
}

pub fn parent_changes(answer: &Answer, parent: &Parent, policy: Policy) -> Result<(), Verdict> {
    let edits = answer.patch.is_some() || answer.status.is_some() && policy.status_writer() == StatusWriter::Plugin;
    // A custom kind is the plugin's to edit. A built-in one, such as a Namespace with its security labels, is not.
    if edits && policy.schema.is_none() {
        policy.spec.permissions.check_manage(parent.access()).map_err(Verdict::forbidden)?;
    }
    let Some(patch) = &answer.patch else { return Ok(()) };
    parent_patch(&parent.value, patch, &finalizers::removable(parent, policy)).map_err(Verdict::invalid)
}

/// Refuses a merge patch that reaches what is not the plugin's.
pub fn parent_patch(parent: &Value, patch: &Value, removable_finalizers: &[String]) -> Result<(), String> {
    let metadata = &patch["metadata"];
    if patch.get("metadata").is_some_and(|metadata| !metadata.is_object()) {
        return Err("the parent patch's metadata must be a JSON object".into());
    }
    let top = ["apiVersion", "kind", "status"].into_iter().find(|field| patch.get(field).is_some());
    let inner = json::fields(metadata).find(|(field, value)| match field.as_str() {
        "labels" | "annotations" => !value.is_object(),
        field => field != "finalizers",
    });
    if let Some(field) = top.map(str::to_owned).or(inner.map(|(field, _)| format!("metadata.{field}"))) {
        return Err(format!(
            "the parent patch sets {field}; it may set labels and annotations by key, finalizers, and fields such as spec"
        ));
    }
    let keys =
        json::fields(&metadata["labels"]).chain(json::fields(&metadata["annotations"])).map(|(key, _)| key.as_str());
    let finalizers =
        [parent, patch].into_iter().flat_map(|object| json::items(&object["metadata"]["finalizers"])).map(json::text);
    let is_changed = |name: &&str| {
        metadata.get("finalizers").is_some() && marks::has_finalizer(parent, name) != marks::has_finalizer(patch, name)
    };
    let reserved = keys.chain(finalizers.filter(is_changed)).find(|key| marks::is_reserved(key));
    if let Some(key) = reserved {
        return Err(format!("the parent patch changes {key}, which only wasmop may write"));
    }
    let mut removed = json::items(&parent["metadata"]["finalizers"]).iter().map(json::text).filter(is_changed);
    match removed.find(|name| !removable_finalizers.iter().any(|own| own == name)) {
        Some(name) => Err(format!(
            "the parent patch removes the finalizer {name}; keep it in metadata.finalizers, or declare it in the plugin's userFinalizers"
        )),
        None => Ok(()),
    }
}
