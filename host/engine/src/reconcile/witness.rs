//! Telling how a parent was deleted. The garbage collector takes its `orphan` finalizer off within
//! moments, and leaves no trace but the owner references that it removed. So a parent that wasmop
//! holds gets one dependent for that alone: a ControllerRevision, the witness.

use wasmop_model::names::is_valid_name;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::pass::Pass;
use super::queue::Trigger;
use super::verdict::Stop;
use wasmop_model::children::Cascade;
use wasmop_model::children::Family;
use wasmop_cluster::Address;
use wasmop_cluster::ApiError;
use wasmop_model::Kind;
use wasmop_cluster::Patch;
use wasmop_model::Resource;
use wasmop_model::marks;
use wasmop_model::interface::options::Propagation;
use wasmop_model::json;

/// The annotation on a parent that says that it has a witness.
#[derive(Serialize, Deserialize)]
struct Note {
    v: u32,
    /// The parent's. A restored one needs a new witness.
    uid: String,
    namespace: String,
}

fn resource() -> Resource {
    Resource::guess(&Kind::new("apps/v1", "ControllerRevision"))
}

impl Pass<'_> {
    fn witness_name(&self) -> String {
        format!("wasmop-witness-{}", json::short_hash(&format!("{}/{}", self.setup.name, self.parent.object.uid)))
    }

    fn witness_namespace(&self) -> Option<String> {
        let text =
            self.parent.stored["metadata"]["annotations"][marks::witness_annotation(&self.setup.name)].as_str()?;
        let note: Note = serde_json::from_str(text).ok()?;
        (*note.uid == *self.parent.object.uid && is_valid_name(&note.namespace)).then_some(note.namespace)
    }

    /// Somebody may have deleted it, so it is looked up after a start and at each resync.
    async fn has_a_witness(&self) -> Result<bool, ApiError> {
        let Some(namespace) = self.witness_namespace() else { return Ok(false) };
        if self.memory.last_pass.is_some() && !self.triggers.has(Trigger::Resync) {
            return Ok(true);
        }
        match self.parent.watch.connection().get(Address::new(&resource(), &namespace, &self.witness_name())).await {
            Err(error) if error.code() == 403 => Ok(true),
            found => Ok(found?.is_some()),
        }
    }

    /// Makes the witness if the draft has a finalizer that we answer for, and notes it there.
    pub async fn call_witness(&mut self, family: &Family) -> Result<(), Stop> {
        let is_needed = self.answers_for_a_finalizer(&self.parent.draft) && !self.parent.object.deleting;
        if !is_needed || self.journal.observing || self.memory.witness_refused || self.has_a_witness().await? {
            return Ok(());
        }
        let (connection, name) = (self.parent.watch.connection(), self.witness_name());
        let namespace =
            if family.parent.namespace.is_empty() { connection.own_namespace() } else { &family.parent.namespace };
        let mut owner = family.owner_reference();
        json::object_at(&mut owner, &[]).retain(|_, value| value.is_string());
        let witness = json!({
            "apiVersion": "apps/v1",
            "kind": "ControllerRevision",
            "metadata": {"name": name, "labels": {"wasmop.dev/witness": self.setup.name}, "ownerReferences": [owner]},
            "revision": 1,
            "data": {"v": 1},
        });
        match connection.patch(Address::new(&resource(), namespace, &name), Patch::Apply, "wasmop", &witness).await {
            Ok(_) => {
                let note = json!(Note { v: 1, uid: family.uid.clone(), namespace: namespace.into() }).to_string();
                self.journal.wrote("create", &resource().kind.object(namespace, &name), &[]);
                marks::set_annotation(&mut self.parent.draft, &marks::witness_annotation(&self.setup.name), Some(note));
            }
            // A deletion that this process misses then waits for approval.
            Err(error) if matches!(error.code(), 400 | 403 | 404 | 422) => self.memory.witness_refused = true,
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Deletes the witness once no finalizer of ours is left, unless the garbage collector will.
    async fn dismiss_witness(&mut self, namespace: Option<String>) {
        let is_left_to_us = !self.parent.object.deleting || self.memory.cascade == Some(Cascade::Orphan);
        let Some(namespace) = namespace.filter(|_| is_left_to_us && !self.journal.observing) else { return };
        let (resource, name) = (resource(), self.witness_name());
        let (connection, address) = (self.parent.watch.connection(), Address::new(&resource, &namespace, &name));
        match connection.delete(address, &json!({}), Propagation::Background).await {
            Ok(_) => self.journal.wrote("delete", &resource.kind.object(&namespace, &name), &[]),
            Err(error) => tracing::warn!(reconciler = self.setup.name, %error, "a witness cannot be deleted"),
        }
    }

    /// Saves the draft. If that takes our last finalizer off, the witness goes too.
    pub async fn save_finalizers(&mut self) -> Result<(), Stop> {
        let witness = self.witness_namespace().filter(|_| !self.answers_for_a_finalizer(&self.parent.draft));
        if witness.is_some() {
            marks::set_annotation(&mut self.parent.draft, &marks::witness_annotation(&self.setup.name), None);
        }
        self.parent.save(&mut self.journal).await?;
        self.dismiss_witness(witness).await;
        Ok(())
    }

    /// Of a parent that is being deleted.
    pub async fn cascade(&mut self, family: &Family) -> Result<Cascade, Stop> {
        let cascade = match self.memory.cascade {
            Some(known @ (Cascade::Delete | Cascade::Orphan)) => known,
            _ => self.ask_witness(family).await?.unwrap_or_else(|| self.guess_cascade(family)),
        };
        Ok(*self.memory.cascade.insert(cascade))
    }

    async fn ask_witness(&self, family: &Family) -> Result<Option<Cascade>, ApiError> {
        let Some(namespace) = self.witness_namespace() else { return Ok(None) };
        match self.parent.watch.connection().get(Address::new(&resource(), &namespace, &self.witness_name())).await {
            Ok(Some(witness)) if !family.owns(&witness) => Ok(Some(Cascade::Orphan)),
            // Foreground deletion, or that of its namespace, may have taken it.
            Ok(_) => Ok(Some(Cascade::Delete)),
            Err(error) if error.code() == 403 => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn guess_cascade(&self, family: &Family) -> Cascade {
        let ours = || family.children.values().filter(|child| !child.inherited);
        // Before stamps, every child that could have an owner reference had one.
        if ours().any(|child| child.stamp.is_none() && child.mark.owned && !family.owns(&child.value)) {
            Cascade::Orphan
        } else if !self.memory.missed_deletion || ours().any(|child| family.owns(&child.value)) {
            Cascade::Delete
        } else {
            Cascade::Unknown
        }
    }
}
