//! One write: its conditions, the object that it asks for, and whether that is stored. Refusals are worded as the API
//! server words them, since they reach a parent's status.

use serde_json::{Value, json};
use wasmop_model::children::{encode_string_data, field_set};
use wasmop_model::write::at_version_of;
use wasmop_model::{Kind, Via, Write, json, manifests, schema};

use super::kinds::Definition;
use super::managed_fields::{self, Writer};
use super::storage::{Storage, is_deleting};
use super::{admission, decoding, deletion, typing};
use crate::cluster::{Address, Request};
use crate::error::ApiError;

/// The parts of `metadata` that no write sets.
const SERVERS_OWN: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"];

/// Gives the object as it is now, unless it was deleted at once.
pub fn write(storage: &mut Storage, request: Request) -> Result<Option<Value>, ApiError> {
    let Request { address, write, dry_run, .. } = request;
    let live = match write {
        Write::Apply(manifest) | Write::Create(manifest) if manifest["metadata"].get("uid").is_none() => {
            storage.get(address)
        }
        _ => storage.get_even_if_mirrored(address),
    };
    let answer = match (write, live) {
        (Write::Delete { .. }, None) => None,
        (Write::Delete { uid, version, propagation }, Some(live)) => {
            check_preconditions(address, &live, uid, version)?;
            if dry_run { None } else { deletion::delete(storage, &live, *propagation) }
        }
        (_, Some(live)) if dry_run && write.is_of_scale() => {
            let mut scale = next_state(storage, request, &live)?;
            let count =
                field_set::value_at(&scale, &path_of_count(&storage.definition(&address.resource.kind))?).cloned();
            scale["spec"] = json!({"replicas": count});
            Some(scale)
        }
        (_, live) => {
            let live = live.unwrap_or_default();
            let object = next_state(storage, request, &live)?;
            Some(if dry_run || object == live { object } else { storage.commit(object) })
        }
    };
    if !dry_run {
        deletion::collect_garbage(storage);
    }
    Ok(answer)
}

/// `live` is null if there is no object yet.
fn next_state(storage: &Storage, request: Request, live: &Value) -> Result<Value, ApiError> {
    let Request { address, manager, write, .. } = request;
    let definition = storage.definition(&address.resource.kind);
    let (schema, has_status) = (definition.schema(), definition.resource.has_status);
    let (manager, via) = match write {
        Write::Patch(patch) => (patch.manager.as_str(), patch.via),
        Write::MergeStatus(_) | Write::ReplaceStatus { .. } if has_status => (manager, Via::Status),
        _ => (manager, Via::Object),
    };
    let (is_status, api_version) = (via == Via::Status, &address.resource.kind.api_version);
    let writer = Writer { manager, api_version, subresource: via.subresource(), schema: &schema };
    let old = if matches!(write, Write::Create(_)) { &Value::Null } else { live };

    let mut object = requested(request, old, writer, &definition)?;
    manifests::make_whole_numbers_integers(&mut object);
    check_conditions(request, &object, old)?;
    let applied_fields = matches!(write, Write::Patch(_)).then(|| object["metadata"]["managedFields"].clone());
    object = keep_what_is_not_written(object, old, address, is_status, has_status);
    if let Some(entries) = applied_fields {
        object["metadata"]["managedFields"] = entries;
    }
    conform(&mut object, &definition, &schema, old)?;
    if !write.is_apply() {
        managed_fields::note_update(old, &mut object, writer);
    }
    admission::validate(&object, old, &definition, is_status).map_err(|faults| invalid(address, &faults))?;
    if old.is_null() {
        check_name_is_free(storage, address, live)?;
        storage.add_bookkeeping(&mut object, has_generation(&definition, &schema));
    } else if let Some(generation) = old["metadata"]["generation"].as_i64()
        && is_new_generation(old, &object, has_status)
    {
        object["metadata"]["generation"] = generation.saturating_add(1).into();
    }
    Ok(object)
}

fn requested(request: Request, live: &Value, writer: Writer, definition: &Definition) -> Result<Value, ApiError> {
    let mut object = match request.write {
        Write::Apply(manifest) => {
            check_types(request.address, manifest, writer, definition)?;
            let mut manifest = manifest.clone();
            if definition.resource.has_status {
                json::remove(&mut manifest, "/status");
            }
            return Ok(managed_fields::apply(live, &manifest, writer));
        }
        Write::Create(object) => object.clone(),
        _ if live.is_null() => {
            return Err(ApiError::answered(404, format!("{} not found", described(request.address))));
        }
        Write::Patch(patch) if patch.via == Via::Scale => {
            let (path, mut object) = (path_of_count(definition)?, at_version_of(&patch.manifest, live.clone()));
            if let Some(count) = patch.manifest.pointer("/spec/replicas") {
                field_set::put(&mut object, &path, count.clone());
            }
            object["metadata"]["managedFields"] =
                managed_fields::with_an_owner(live, writer)["metadata"]["managedFields"].take();
            object
        }
        Write::Patch(patch) => {
            check_types(request.address, &patch.manifest, writer, definition)?;
            return Ok(managed_fields::apply(&managed_fields::with_an_owner(live, writer), &patch.manifest, writer));
        }
        write => write.applied_to(live),
    };
    if let Write::ReplaceStatus { version, .. } = request.write {
        json::object_at(&mut object, &["metadata"]).insert("resourceVersion".into(), version.clone());
    }
    Ok(object)
}

fn check_types(address: Address, manifest: &Value, writer: Writer, definition: &Definition) -> Result<(), ApiError> {
    let Address { resource, namespace, name } = address;
    let kind = &resource.kind;
    let kind = format!("{}/{}, Kind={}", kind.group(), kind.version(), kind.kind);
    // It is named as the manifest has it.
    let namespace = if manifest["metadata"]["namespace"].is_null() { "" } else { namespace };
    let what = format!("{namespace}/{name}; {kind}");
    if let Err(cause) = typing::check(manifest, writer.schema) {
        return Err(ApiError::answered(500, format!("failed to create typed patch object ({what}): {cause}")));
    }
    if definition.is_built_in()
        && let Some(cause) = decoding::fault(manifest, writer.schema)
    {
        let cause = format!("unable to convert unstructured object to {kind}: {cause}");
        return Err(ApiError::answered(
            500,
            format!("failed to convert new object ({what}) to proper version: {cause}"),
        ));
    }
    Ok(())
}

/// Where a kind keeps the count that its Scale shows.
fn path_of_count(definition: &Definition) -> Result<field_set::Path, ApiError> {
    let kind = &definition.resource.kind;
    let is_workload =
        matches!(kind.kind.as_str(), "Deployment" | "ReplicaSet" | "StatefulSet" | "ReplicationController");
    let path = match &definition.crd {
        Some(crd) => schema::version(crd, kind.version())["subresources"]["scale"]["specReplicasPath"].as_str(),
        None => (is_workload || !definition.is_built_in()).then_some(".spec.replicas"),
    };
    let path = path.ok_or_else(|| ApiError::answered(404, "the server could not find the requested resource"))?;
    Ok(path.split('.').skip(1).map(|field| format!("f:{field}")).collect())
}

fn check_conditions(request: Request, object: &Value, live: &Value) -> Result<(), ApiError> {
    let address = request.address;
    let differing = |field| object["metadata"][field].as_str().filter(|asked| live["metadata"][field] != *asked);
    // No real object has the version 1, so the host creates with it. Here a case's objects may have it.
    let is_creation = matches!(request.write, Write::Apply(manifest)
        if manifest["metadata"]["resourceVersion"] == "1" && manifest["metadata"].get("uid").is_none());
    match (live.is_null(), differing("uid")) {
        (true, Some(uid)) if matches!(request.write, Write::Apply(_)) => {
            let cause =
                format!("uid mismatch: the provided object specified uid {uid}, and no existing object was found");
            Err(conflict(&described(address), &cause))
        }
        (true, _) => Ok(()),
        _ if is_creation || differing("resourceVersion").is_some() => Err(conflict(
            &described(address),
            "the object has been modified; please apply your changes to the latest version and try again",
        )),
        (_, Some(uid)) => Err(invalid(address, &format!("metadata.uid: Invalid value: {uid:?}: field is immutable"))),
        _ => Ok(()),
    }
}

fn check_preconditions(address: Address, live: &Value, uid: &Value, version: &Value) -> Result<(), ApiError> {
    let conditions = [
        ("UID", uid, "uid", "deleted and then recreated"),
        ("ResourceVersion", version, "resourceVersion", "modified"),
    ];
    for (name, asked, field, fate) in conditions {
        let stored = json::text(&live["metadata"][field]);
        if let Some(asked) = asked.as_str().filter(|asked| *asked != stored) {
            let cause = format!(
                "the {name} in the precondition ({asked}) does not match the {name} in record ({stored}). \
                 The object might have been {fate}"
            );
            return Err(conflict(&qualified(&address.resource.kind.kind, address), &cause));
        }
    }
    Ok(())
}

/// Any namespace that has a valid name counts as there.
fn check_name_is_free(storage: &Storage, address: Address, live: &Value) -> Result<(), ApiError> {
    if !live.is_null() {
        return Err(ApiError::answered(409, format!("{} already exists", described(address))));
    }
    let namespaces = storage.definition(&Kind::new("v1", "Namespace")).resource;
    if storage.get(Address::new(&namespaces, "", address.namespace)).is_some_and(|namespace| is_deleting(&namespace)) {
        let cause =
            format!("unable to create new content in namespace {} because it is being terminated", address.namespace);
        return Err(ApiError::answered(403, format!("{} is forbidden: {cause}", described(address))));
    }
    Ok(())
}

/// A write of the status changes nothing else, and no other write changes the status.
fn keep_what_is_not_written(
    mut object: Value,
    live: &Value,
    address: Address,
    is_status: bool,
    has_status: bool,
) -> Value {
    let copy = |from: &Value, into: &mut serde_json::Map<String, Value>, field: &str| match from.get(field) {
        Some(value) => into.insert(field.into(), value.clone()),
        None => into.remove(field),
    };
    if is_status {
        let mut kept = live.clone();
        copy(&object, json::object_at(&mut kept, &[]), "status");
        return kept;
    }
    if has_status {
        copy(live, json::object_at(&mut object, &[]), "status");
    }
    let metadata = json::object_at(&mut object, &["metadata"]);
    for field in SERVERS_OWN {
        copy(&live["metadata"], metadata, field);
    }
    metadata.extend([("name".into(), json!(address.name)), ("namespace".into(), json!(address.namespace))]);
    metadata.retain(|field, value| field != "namespace" || value != "");
    object
}

/// Drops what the server would not store, and adds a CRD's defaults.
fn conform(object: &mut Value, definition: &Definition, schema: &Value, live: &Value) -> Result<(), ApiError> {
    let namespace = json::text(&object["metadata"]["namespace"]);
    if live.is_null() && !namespace.is_empty() && !wasmop_model::names::is_label(namespace) {
        return Err(ApiError::answered(404, format!("namespaces {namespace:?} not found")));
    }
    if definition.resource.kind.is_secret() {
        encode_string_data(object).map_err(|cause| ApiError::answered(400, cause))?;
    }
    let (typed, stored, typed_schema) = match &definition.crd {
        _ if definition.is_built_in() => (object, live, schema),
        crd => {
            if let Some(crd) = crd {
                schema::conform(object, &schema::of_object(crd, definition.resource.kind.version()));
            }
            (&mut object["metadata"], &live["metadata"], &schema["properties"]["metadata"])
        }
    };
    typing::drop_unstored(typed, typed_schema);
    if let Some(cause) = decoding::fault(typed, typed_schema)
        && decoding::fault(stored, typed_schema).is_none()
    {
        return Err(ApiError::answered(if live.is_null() { 400 } else { 422 }, cause));
    }
    match typing::check(typed, typed_schema) {
        Err(cause) if typing::check(stored, typed_schema).is_ok() => {
            Err(ApiError::answered(422, format!("the patched object is invalid: {cause}")))
        }
        _ => Ok(()),
    }
}

fn has_generation(definition: &Definition, schema: &Value) -> bool {
    let kind = &definition.resource.kind;
    match kind.group() {
        _ if !definition.is_built_in() => true,
        "" => matches!(kind.kind.as_str(), "Pod" | "PodTemplate" | "ReplicationController"),
        _ => schema["properties"]["spec"].is_object(),
    }
}

fn is_new_generation(old: &Value, new: &Value, has_status: bool) -> bool {
    let counts = |field: &&String| *field != "metadata" && !(has_status && *field == "status");
    let mut fields = json::fields(old).chain(json::fields(new)).map(|(field, _)| field).filter(counts);
    // A Deployment hands its annotations on to its ReplicaSets.
    let is_deployment = Kind::of(new) == Kind::new("apps/v1", "Deployment");
    fields.any(|field| old[field] != new[field])
        || is_deployment && old["metadata"]["annotations"] != new["metadata"]["annotations"]
}

fn qualified(noun: &str, address: Address) -> String {
    let group = address.resource.kind.group();
    format!("{noun}{}{group} {:?}", if group.is_empty() { "" } else { "." }, address.name)
}

fn described(address: Address) -> String {
    qualified(&address.resource.plural, address)
}

fn conflict(object: &str, cause: &str) -> ApiError {
    ApiError::answered(409, format!("Operation cannot be fulfilled on {object}: {cause}"))
}

fn invalid(address: Address, faults: &str) -> ApiError {
    ApiError::answered(422, format!("{} is invalid: {faults}", qualified(&address.resource.kind.kind, address)))
}
