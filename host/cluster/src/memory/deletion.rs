//! Deleting an object, and what the garbage collector and the controllers of namespaces and CRDs then do.

use serde_json::{Value, json};
use wasmop_model::interface::options::Propagation;
use wasmop_model::{Kind, ObjectId, json, marks};

use super::kinds;
use super::storage::{Storage, is_deleting};

const ORPHAN: &str = "orphan";
const FOREGROUND: &str = "foregroundDeletion";

/// Gives the object if it lingers. Its dependents are left to [`collect_garbage`].
pub fn delete(storage: &mut Storage, live: &Value, propagation: Propagation) -> Option<Value> {
    let mut object = live.clone();
    for (finalizer, asked_by) in [(ORPHAN, Propagation::Orphan), (FOREGROUND, Propagation::Foreground)] {
        marks::set_finalizer(&mut object, finalizer, propagation == asked_by);
    }
    if !has_finalizers(&object) && contents(storage, &object).is_empty() {
        storage.remove(&ObjectId::of(live));
        return None;
    }
    if !is_deleting(&object) {
        let metadata = json::object_at(&mut object, &["metadata"]);
        metadata.insert("deletionTimestamp".into(), storage.timestamp());
        metadata.insert("deletionGracePeriodSeconds".into(), 0.into());
        if let Some(generation) = metadata.get("generation").and_then(Value::as_i64) {
            metadata.insert("generation".into(), generation.saturating_add(1).into());
        }
    }
    Some(if object == *live { object } else { storage.commit(object) })
}

pub fn collect_garbage(storage: &mut Storage) {
    while let Some(chores) = next_chores(storage) {
        for chore in chores {
            match chore {
                Chore::Store(object) => {
                    storage.commit(object);
                }
                Chore::Delete(object, propagation) => {
                    delete(storage, &object, propagation);
                }
                Chore::Remove(id) => storage.remove(&id),
            }
        }
    }
}

fn next_chores(storage: &Storage) -> Option<Vec<Chore>> {
    let has_lost_an_owner = |object: &Value| owners(object).any(|owner| is_gone(storage, owner));
    let mut suspects = storage.own_objects().filter(|object| is_deleting(object) || has_lost_an_owner(object));
    suspects.find_map(|object| chores(storage, object))
}

enum Chore {
    Store(Value),
    Delete(Value, Propagation),
    Remove(ObjectId),
}

/// What is next to be done about an object that is being deleted, or has lost an owner.
fn chores(storage: &Storage, object: &Value) -> Option<Vec<Chore>> {
    if !is_deleting(object) {
        return Some(vec![leave(object, |owner| is_gone(storage, owner), Propagation::Background)]);
    }
    let is_this = |owner: &Value| owner["uid"] == object["metadata"]["uid"];
    let dependents = || storage.own_objects().filter(|other| owners(other).any(is_this));
    let is_blocked =
        || dependents().flat_map(owners).any(|owner| is_this(owner) && owner["blockOwnerDeletion"] == true);
    let without = |finalizer| {
        let mut object = object.clone();
        marks::set_finalizer(&mut object, finalizer, false);
        Chore::Store(object)
    };
    let contents = contents(storage, object);
    let mut chores = Vec::new();
    if marks::has_finalizer(object, ORPHAN) {
        let others = dependents().filter(|dependent| *dependent != object);
        chores.extend(others.map(|dependent| Chore::Store(without_owners(dependent, is_this))));
        chores.push(without(ORPHAN));
    } else if marks::has_finalizer(object, FOREGROUND) {
        let living = dependents().filter(|dependent| !is_deleting(dependent));
        chores.extend(living.map(|dependent| leave(dependent, is_this, Propagation::Foreground)));
        if chores.is_empty() && !is_blocked() {
            chores.push(without(FOREGROUND));
        }
    } else if contents.is_empty() && !has_finalizers(object) {
        chores.push(Chore::Remove(ObjectId::of(object)));
    } else {
        let living = contents.into_iter().filter(|inner| !is_deleting(inner));
        chores.extend(living.map(|inner| Chore::Delete(inner.clone(), Propagation::Background)));
    }
    Some(chores).filter(|chores| !chores.is_empty())
}

/// A dependent goes with the last of its owners.
fn leave(dependent: &Value, is_leaving: impl Fn(&Value) -> bool, propagation: Propagation) -> Chore {
    match owners(dependent).all(&is_leaving) {
        true => Chore::Delete(dependent.clone(), propagation),
        false => Chore::Store(without_owners(dependent, is_leaving)),
    }
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    json::items(&object["metadata"]["ownerReferences"]).iter()
}

fn is_gone(storage: &Storage, owner: &Value) -> bool {
    storage.deleted.contains(json::text(&owner["uid"]))
}

fn without_owners(object: &Value, is_leaving: impl Fn(&Value) -> bool) -> Value {
    let staying: Vec<_> = owners(object).filter(|owner| !is_leaving(owner)).collect();
    let mut object = object.clone();
    json::remove(&mut object, "/metadata/ownerReferences");
    if !staying.is_empty() {
        json::object_at(&mut object, &["metadata"]).insert("ownerReferences".into(), json!(staying));
    }
    object
}

fn has_finalizers(object: &Value) -> bool {
    !json::items(&object["metadata"]["finalizers"]).is_empty()
}

/// What is in a Namespace, or is of a CRD's kind.
fn contents<'a>(storage: &'a Storage, holder: &Value) -> Vec<&'a Value> {
    let kind = Kind::of(holder);
    let is_inside = |object: &&Value| {
        let id = ObjectId::of(object);
        if kind.is_crd() {
            kinds::defines(holder, &id.group, &id.kind)
        } else {
            holder["metadata"]["name"] == id.namespace
        }
    };
    if kind.is_namespace() || kind.is_crd() { storage.own_objects().filter(is_inside).collect() } else { Vec::new() }
}
