//! Whose fields an adoption takes over: those of the tool that it replaces, and nobody else's.

use serde_json::{Value, json};

use super::managed_fields::{applied_fields, entries, is_apply_of};
use super::{Family, Wanted, field_set, last_applied};
use crate::{Update, json, marks};

/// Owns the fields of a child that was released, and claims nothing.
const RELEASED: &str = "wasmop-released";
const CONTAINERS: [&str; 4] = ["f:spec", "f:template", "f:spec", "f:containers"];

/// `managedFields` with the replaced tool's fields made ours, so that those we do not want go with
/// the next apply. None if there are no such fields.
pub fn taken_over(live: &Value, wanted: &Wanted, family: &Family) -> Option<Vec<Value>> {
    let manager = family.manager();
    let mut entries = entries(live).to_vec();
    if entries.iter().any(|entry| is_apply_of(entry, &manager)) {
        return None;
    }
    let mut ours = Value::Null;
    for entry in &mut entries {
        let is_other_version = !ours.is_null() && ours["apiVersion"] != entry["apiVersion"];
        if entry.get("subresource").is_some() || entry["manager"] == *manager || is_other_version {
            continue;
        }
        let taken = match is_replaced(entry, wanted, family) {
            true => take_all(entry, live, wanted),
            false => take_renamed_containers(entry, live, wanted),
        };
        if json::fields(&taken).next().is_some() {
            let head = json!({"manager": manager, "operation": "Apply", "fieldsType": "FieldsV1"});
            json_patch::merge(&mut ours, &head);
            json_patch::merge(&mut ours, &json!({"apiVersion": entry["apiVersion"], "fieldsV1": taken}));
        }
    }
    entries.retain(|entry| json::fields(&entry["fieldsV1"]).next().is_some());
    entries.push(Some(ours).filter(Value::is_object)?);
    Some(entries)
}

/// The update that adopts an object. `live` must have its `managedFields`.
pub fn update(live: &Value, wanted: &Wanted, family: &Family) -> Update {
    let update = Update { managed_fields: taken_over(live, wanted, family), ..wanted.apply_to(live, family) };
    wanted.with_patches(update, applied_fields(live, &family.manager()))
}

/// The plugin names the tool, or it is an operator of this very parent, or wasmop itself.
fn is_replaced(entry: &Value, wanted: &Wanted, family: &Family) -> bool {
    let manager = json::text(&entry["manager"]);
    let mut owners = json::fields(&entry["fieldsV1"]["f:metadata"]["f:ownerReferences"]);
    wanted.options.replaces.iter().any(|named| named == manager)
        || manager.starts_with(marks::MANAGER_PREFIX) && !marks::is_patch_manager(manager)
        || manager == RELEASED
        || owners.any(|(owner, _)| owner.contains(&family.uid))
}

fn take_all(entry: &mut Value, live: &Value, wanted: &Wanted) -> Value {
    let (mut taken, mut kept) = (entry["fieldsV1"].take(), json!({}));
    let was_wasmop = json::text(&entry["manager"]).starts_with(marks::MANAGER_PREFIX);
    field_set::transfer(&mut taken, &mut kept, &[], |field| {
        field == "f:status" || field == "f:metadata" && !was_wasmop
    });
    let declared = last_applied::read(live);
    // Labels and annotations are the tool's own bookkeeping, unless a manifest had them.
    if wanted.options.replaces.iter().any(|named| entry["manager"] == **named) {
        for part in ["labels", "annotations"] {
            let is_declared = |key: &str| {
                entry["operation"] == "Apply" || field_set::member(key, &declared["metadata"][part]).is_some()
            };
            field_set::transfer(&mut kept, &mut taken, &["f:metadata", &format!("f:{part}")], is_declared);
        }
    }
    // Dropping it would scale the workload to one.
    field_set::transfer(&mut taken, &mut kept, &["f:spec"], |field| field == "f:replicas");
    if wanted.resource.kind.is_secret() && entry["operation"] != "Apply" {
        // A tool may add keys that it never declared, and a lost key cannot be made again.
        let lists = [&declared["data"], &wanted.manifest["data"]];
        let is_undeclared = |key: &str| lists.iter().all(|keys| field_set::member(key, keys).is_none());
        field_set::transfer(&mut taken, &mut kept, &["f:data"], is_undeclared);
    }
    entry["fieldsV1"] = kept;
    taken
}

/// A manifest with none of a workload's containers replaces them; otherwise each would run twice.
fn take_renamed_containers(entry: &mut Value, live: &Value, wanted: &Wanted) -> Value {
    let [old, new] =
        [live, &wanted.manifest].map(|object| json::items(&object["spec"]["template"]["spec"]["containers"]));
    let is_renamed = !new.is_empty() && new.iter().all(|new| old.iter().all(|old| old["name"] != new["name"]));
    let mut taken = json!({});
    if is_renamed && wanted.options.replaces.is_empty() {
        field_set::transfer(&mut entry["fieldsV1"], &mut taken, &CONTAINERS, |_| true);
    }
    taken
}

/// `managedFields` with what we applied put under a name that claims nothing.
pub fn given_up(live: &Value, manager: &str) -> Vec<Value> {
    let mut entries = entries(live).to_vec();
    for entry in entries.iter_mut().filter(|entry| is_apply_of(entry, manager)) {
        entry["manager"] = RELEASED.into();
        entry["operation"] = "Update".into();
    }
    entries
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Resource;
    use crate::children::Draft;
    use crate::children::managed_fields::prune;
    use crate::interface::{Mode, Object};

    /// The keys that are left of `ours` and `theirs` once a manifest with only `ours` has adopted them.
    fn left(kind: &str, mut entry: Value, replaces: &[&str], last_applied: &str) -> Vec<String> {
        let parent =
            json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"namespace": "n", "name": "p", "uid": "U1"}});
        let manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "data": {"ours": "AAAA"}});
        let options = json!({"adopt": true, "replaces": replaces}).to_string();
        let draft = Draft::parse(&Object { manifest: manifest.to_string(), mode: Mode::Apply, options }).unwrap();
        let (resource, family) = (Arc::new(Resource::guess(&draft.kind)), Family::new("r", &parent));
        let wanted = Wanted::new(draft, resource, "", &family).unwrap();
        json_patch::merge(&mut entry, &json!({"fieldsV1": {"f:data": {"f:ours": {}, "f:theirs": {}}}}));
        let metadata = json!({"managedFields": [entry], "annotations": {marks::LAST_APPLIED: last_applied}});
        let mut live =
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"ours": "AAAA", "theirs": "BBBB"}});
        if let Some(entries) = taken_over(&live, &wanted, &family) {
            prune(&mut live, &entries, &wanted.manifest);
        }
        json::fields(&live["data"]).map(|(key, _)| key.clone()).collect()
    }

    fn update_by(manager: &str) -> Value {
        json!({"manager": manager, "operation": "Update"})
    }

    #[test]
    fn only_the_replaced_tools_fields_go() {
        assert_eq!(left("ConfigMap", update_by("installer"), &[], ""), ["ours", "theirs"]);
        assert_eq!(left("ConfigMap", update_by("installer"), &["tool"], ""), ["ours", "theirs"]);
        assert_eq!(left("ConfigMap", update_by("tool"), &["tool"], ""), ["ours"]);
        assert_eq!(left("ConfigMap", update_by("wasmop-released"), &[], ""), ["ours"]);
    }

    #[test]
    fn whoever_made_it_a_child_of_this_parent_is_its_previous_operator() {
        let owned_by = |uid: &str| {
            let owners = json!({format!(r#"k:{{"uid":"{uid}"}}"#): {}});
            json!({"manager": "x", "operation": "Update", "fieldsV1": {"f:metadata": {"f:ownerReferences": owners}}})
        };
        assert_eq!(left("ConfigMap", owned_by("U1"), &[], ""), ["ours"]);
        assert_eq!(left("ConfigMap", owned_by("U2"), &[], ""), ["ours", "theirs"]);
    }

    #[test]
    fn a_secret_loses_only_keys_that_the_replaced_tool_declared() {
        assert_eq!(left("Secret", update_by("tool"), &["tool"], r#"{"data":{"ours":""}}"#), ["ours", "theirs"]);
        assert_eq!(left("Secret", update_by("tool"), &["tool"], r#"{"stringData":{"theirs":""}}"#), ["ours"]);
        assert_eq!(left("Secret", json!({"manager": "tool", "operation": "Apply"}), &["tool"], ""), ["ours"]);
    }
}
