//! Telling how a parent was deleted. The garbage collector takes its `orphan` finalizer off within
//! moments, and leaves no trace but the owner references that it removed. So a parent that wasmop
//! holds gets one dependent for that alone: a ControllerRevision, the witness.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parent::Parent;
use crate::children::{Cascade, Family};
use crate::names::is_valid_name;
use crate::{Kind, ObjectId, Resource, json, marks};

const PREFIX: &str = "wasmop-witness-";

/// The annotation on a parent that says that it has a witness.
#[derive(Serialize, Deserialize)]
struct Note {
    v: u32,
    /// The parent's. A restored one needs a new witness.
    uid: String,
    namespace: String,
}

/// One that is yet to be made.
#[derive(Debug)]
pub struct Witness {
    pub id: ObjectId,
    pub manifest: Value,
    /// The key and text of the annotation that notes it on the parent.
    pub note: (String, String),
}

impl Witness {
    pub fn resource() -> Resource {
        Resource::guess(&Kind::new("apps/v1", "ControllerRevision"))
    }

    pub fn is_one(id: &ObjectId) -> bool {
        id.kind == Self::resource().kind.kind && id.name.starts_with(PREFIX)
    }

    fn id(namespace: &str, reconciler: &str, uid: &str) -> ObjectId {
        let name = format!("{PREFIX}{}", json::short_hash(&format!("{reconciler}/{uid}")));
        Self::resource().kind.object(namespace, &name)
    }

    /// `spare_namespace` is for a parent that has none.
    pub fn new(family: &Family, spare_namespace: &str) -> Self {
        let namespace = if family.parent.namespace.is_empty() { spare_namespace } else { &family.parent.namespace };
        let id = Self::id(namespace, &family.reconciler, &family.uid);
        let mut owner = family.owner_reference();
        json::object_at(&mut owner, &[]).retain(|_, value| value.is_string());
        let manifest = json!({
            "apiVersion": "apps/v1",
            "kind": "ControllerRevision",
            "metadata": {"name": id.name, "labels": {"wasmop.dev/witness": family.reconciler}, "ownerReferences": [owner]},
            "revision": 1,
            "data": {"v": 1},
        });
        let note = json!(Note { v: 1, uid: family.uid.clone(), namespace: namespace.into() }).to_string();
        Self { id, manifest, note: (marks::witness_annotation(&family.reconciler), note) }
    }

    /// The witness that a parent says that it has.
    pub fn noted_on(parent: &Parent, reconciler: &str) -> Option<ObjectId> {
        let note: Note = serde_json::from_str(parent.annotation(&marks::witness_annotation(reconciler))?).ok()?;
        let is_sound = *note.uid == *parent.object.uid && is_valid_name(&note.namespace);
        is_sound.then(|| Self::id(&note.namespace, reconciler, &note.uid))
    }

    /// How the parent was deleted. Foreground deletion, or that of its namespace, may have taken the witness.
    pub fn cascade(witness: Option<&Value>, family: &Family) -> Cascade {
        if witness.is_some_and(|witness| !family.owns(witness)) { Cascade::Orphan } else { Cascade::Delete }
    }

    /// For when there is no witness to ask. `missed_deletion` is whether it began before this process watched.
    pub fn guess_cascade(family: &Family, missed_deletion: bool) -> Cascade {
        let ours = || family.children.values().filter(|child| !child.inherited);
        // Before stamps, every child that could have an owner reference had one.
        if ours().any(|child| child.stamp.is_none() && child.mark.owned && !family.owns(&child.value)) {
            Cascade::Orphan
        } else if !missed_deletion || ours().any(|child| family.owns(&child.value)) {
            Cascade::Delete
        } else {
            Cascade::Unknown
        }
    }
}
