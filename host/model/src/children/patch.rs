//! Fields that a parent sets on an object that is someone else's, its *target*. A target gets no mark: the entry of
//! the parent's own field manager in its `managedFields` says which fields are the parent's.

use serde_json::Value;

use super::displaced;
use super::field_set::{self, Path, is_hollow, owns_object};
use crate::interface::Mode;
use crate::interface::options::{ApplyAs, Fate, ObjectOptions, Propagation};
use crate::{Object, Resource, Via, json};

/// Refuses the options and modes that only a child can have.
pub(super) fn check_options(mode: Mode, options: &ObjectOptions) -> Result<(), String> {
    if !options.patch {
        return match options.subresource {
            Some(_) => Err("options.subresource needs options.patch".into()),
            None => Ok(()),
        };
    }
    if !matches!(mode, Mode::Apply | Mode::Keep) {
        return Err(
            "a patch creates and deletes nothing, so its mode is `apply` or `keep`; leave it out to withdraw it".into(),
        );
    }
    let leaves_status = |fate| Via::of(options) == Some(Via::Status) && fate == Some(Fate::Leave);
    let unfit = [
        ("adopt", options.adopt),
        ("replaces", !options.replaces.is_empty()),
        ("recreate", options.recreate),
        ("hold", options.hold),
        ("keepLive", !options.keep_live.is_empty()),
        ("remove", !options.remove.is_empty()),
        ("fingerprint", options.fingerprint.is_some()),
        ("propagation", options.propagation != Propagation::default()),
        ("applyAs", options.apply_as != ApplyAs::default()),
        ("whenDropped", leaves_status(options.when_dropped)),
        ("whenParentDeleted", leaves_status(options.when_parent_deleted)),
    ];
    match unfit.into_iter().find(|(_, is_set)| *is_set) {
        Some((option, _)) => Err(format!("options.{option} does not go with this patch; leave it out")),
        None => Ok(()),
    }
}

/// Leaves in a manifest only the fields that it sets. Refuses those that the server would pass over in silence.
pub(super) fn trim(manifest: &mut Value, via: Via, resource: &Resource) -> Result<(), String> {
    // Typed manifests have nulls and empty maps for what they do not set.
    for pointer in json::null_fields(manifest).iter().rev() {
        json::remove(manifest, pointer);
    }
    for path in [&["metadata"][..], &[]] {
        json::object_at(manifest, path).retain(|_, value| value.is_string() || !is_hollow(value));
    }
    if manifest["metadata"].get("ownerReferences").is_some() {
        return Err("a patch may not set metadata.ownerReferences, since the object would go with its owner".into());
    }
    let mut rest = manifest.clone();
    for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
        json::remove(&mut rest, pointer);
    }
    let has_status = json::remove(&mut rest, "/status").is_some();
    let replicas = if via == Via::Scale { json::remove(&mut rest, "/spec/replicas") } else { None };
    let has_more = !is_hollow(&rest);
    let fault = match via {
        Via::Object if has_status && resource.has_status => {
            "return `status` in a patch of its own, with `subresource: status`"
        }
        Via::Status if !resource.has_status => "its kind has no status subresource; leave options.subresource out",
        Via::Status if has_more => "only `status` can be set this way; return the rest in a patch of its own",
        Via::Scale if has_more || has_status => {
            "only spec.replicas can be set this way; return the rest in a patch of its own"
        }
        Via::Scale if replicas.is_none_or(|count| count.as_u64().is_none()) => {
            "spec.replicas must be a whole number, 0 or more"
        }
        _ => return Ok(()),
    };
    Err(fault.into())
}

/// Changes whenever a field that a patch sets may have.
pub fn state(target: &Object, via: Via) -> u64 {
    // Where a kind has no status subresource, a patch of the object may set its status.
    if via == Via::Scale { target.content } else { target.version }
}

/// The paths in an entry of ours, less that of our own note.
pub fn owned_paths(fields: &Value) -> Vec<Path> {
    field_set::paths(fields).into_iter().filter(|path| !displaced::is_note(path)).collect()
}

/// Those that a manifest no longer has.
pub fn dropped_paths(fields: &Value, via: Via, manifest: &Value) -> Vec<Path> {
    let is_dropped = |path: &Path| via != Via::Scale && field_set::value_at(manifest, path).is_none();
    owned_paths(fields).into_iter().filter(is_dropped).collect()
}

/// Those of the dropped paths that hold somebody else's field, which an apply would remove with them. A list's item
/// counts with all that is in it, since half a container is worse than a whole one.
pub fn inhabited_paths(dropped: &[Path], theirs: &[&Value]) -> Vec<Path> {
    let is_inhabited = |path: &&Path| {
        let inside: Vec<_> = theirs.iter().filter_map(|fields| field_set::at(fields, path)).collect();
        !inside.is_empty() && !inside.into_iter().any(field_set::has_itself)
    };
    let holders: Vec<_> = dropped.iter().filter(is_inhabited).collect();
    let is_item = |path: &Path| path.last().is_some_and(|entry| entry.starts_with("k:"));
    let stays =
        |path: &&Path| holders.iter().any(|holder| path == holder || is_item(holder) && path.starts_with(holder));
    dropped.iter().filter(stays).cloned().collect()
}

/// Whether we own just the manifest's fields, with just its values. Where the server rewrites a value, only a dry run
/// can tell.
pub(super) fn is_applied(fields: &Value, via: Via, manifest: &Value, live: &Value) -> bool {
    let paths = owned_paths(fields);
    if via == Via::Scale {
        // A custom kind may keep the count in any field.
        return paths.iter().any(|path| field_set::value_at(live, path) == Some(&manifest["spec"]["replicas"]));
    }
    let agrees = |path: &Path| match field_set::value_at(manifest, path) {
        Some(_) if field_set::has_members(fields, path) => true,
        Some(wanted) => field_set::value_at(live, path).is_some_and(|stored| json::same(wanted, stored)),
        None => false,
    };
    owns_object(fields, manifest) && paths.iter().all(agrees)
}

/// Whether a manifest only adds keys to maps that are known to be merged key by key, so that it can take nothing from anyone.
pub fn only_adds_keys(manifest: &Value, live: &Value) -> bool {
    let are_new = |wanted: &Value, stored: &Value| json::fields(wanted).all(|(key, _)| stored.get(key).is_none());
    json::fields(manifest).all(|(field, value)| match field.as_str() {
        "apiVersion" | "kind" => true,
        "data" => manifest["apiVersion"] == "v1" && are_new(value, &live["data"]),
        "metadata" => json::fields(value).all(|(field, value)| match field.as_str() {
            "name" | "namespace" => true,
            "labels" | "annotations" => are_new(value, &live["metadata"][field]),
            _ => false,
        }),
        _ => false,
    })
}
