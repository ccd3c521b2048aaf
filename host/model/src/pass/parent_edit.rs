//! A change to the parent: what it should become, and the writes that get it there.

use serde_json::{Value, json};

use super::finalizers::{self, Release};
use super::parent::Parent;
use super::policy::Policy;
use super::witness::Witness;
use crate::children::Cascade;
use crate::children::record::Created;
use crate::{ObjectId, Write, json, marks, schema};

#[derive(Debug)]
pub struct ParentEdit {
    pub draft: Value,
    /// It is made first, and noted on the draft unless the server refuses it.
    pub new_witness: Option<Witness>,
    /// It is deleted afterwards.
    pub spent_witness: Option<ObjectId>,
    /// The plugin's patch, and the paths that it should change.
    pub patch: Option<(Value, Vec<String>)>,
    /// Whether the server would store the nulls in the draft's status.
    keeps_nulls: bool,
}

/// What came of an edit.
#[derive(Debug, Default)]
pub struct Edited {
    pub is_witness_refused: bool,
    /// The plugin's patch, and whether the server stored any of it.
    pub patch: Option<(Value, bool)>,
}

impl ParentEdit {
    /// One that changes nothing yet.
    pub fn of(parent: &Parent) -> Self {
        Self { draft: parent.value.clone(), new_witness: None, spent_witness: None, patch: None, keeps_nulls: false }
    }

    pub fn releasing(release: &Release, parent: &Parent, policy: Policy, cascade: Option<Cascade>) -> Self {
        let mut edit = Self::of(parent);
        for name in &release.finalizers {
            marks::set_finalizer(&mut edit.draft, name, false);
        }
        if release.forgets_created {
            Created::default().write(&mut edit.draft, policy.reconciler);
        }
        edit.dismiss_witness(parent, policy, cascade);
        edit
    }

    pub fn merge_plugins_patch(&mut self, patch: Value, reconciler: &str) {
        // A patch lists the finalizers as they were before the host set its own.
        let cleanup = marks::cleanup_finalizer(reconciler);
        let is_held = marks::has_finalizer(&self.draft, &cleanup);
        let before = self.draft.clone();
        json_patch::merge(&mut self.draft, &patch);
        let paths = json::changed_paths(&before, &self.draft);
        marks::set_finalizer(&mut self.draft, &cleanup, is_held);
        self.patch = (!paths.is_empty()).then_some((patch, paths));
    }

    /// Sets a status as the server will store it, so that it is not written again and again.
    pub fn set_status(&mut self, status: Value, policy: Policy) {
        let mut holder = Value::from_iter([("status", status)]);
        if let Some(root) = policy.schema {
            schema::conform(&mut holder, root);
        }
        self.draft["status"] = holder["status"].take();
        self.keeps_nulls = policy.schema.is_some();
    }

    /// If the draft has no finalizer of ours left, the witness goes too, unless the garbage collector will take it.
    pub fn dismiss_witness(&mut self, parent: &Parent, policy: Policy, cascade: Option<Cascade>) {
        let Some(witness) = Witness::noted_on(parent, policy.reconciler) else { return };
        if !finalizers::any_is_ours(&self.draft, policy) {
            marks::set_annotation(&mut self.draft, &marks::witness_annotation(policy.reconciler), None);
            self.spent_witness = (!parent.object.deleting || cascade == Some(Cascade::Orphan)).then_some(witness);
        }
    }

    /// The status, then the rest, each only if it differs. The sender makes each conditional on the parent's version,
    /// so no other writer's change is lost, and a deleted parent is not brought back.
    pub fn writes(&mut self, parent: &Parent) -> Vec<Write> {
        let mut writes = Vec::new();
        if self.draft == parent.value {
            return writes;
        }
        // The server stores no empty map or list in metadata.
        json::object_at(&mut self.draft, &["metadata"]).retain(|field, value| {
            json::fields(value).next().is_some()
                || !json::items(value).is_empty()
                || !parent.value["metadata"][field].is_null()
        });
        let mut patch = json::merge_patch(&parent.value, &self.draft).unwrap_or_default();
        if self.needs_whole_status(parent) {
            json::remove(&mut patch, "/status");
            writes.push(Write::ReplaceStatus { status: self.draft["status"].clone(), version: Value::Null });
        } else if parent.resource.has_status
            && let Some(status) = json::remove(&mut patch, "/status")
        {
            writes.push(Write::MergeStatus(json!({"status": status})));
        }
        if json::fields(&patch).next().is_some() {
            writes.push(Write::Merge(patch));
        }
        writes
    }

    /// A merge patch drops every null field, even inside a list.
    fn needs_whole_status(&self, parent: &Parent) -> bool {
        let (stored, draft) = (&parent.value["status"], &self.draft["status"]);
        if !self.keeps_nulls || !draft.is_object() {
            return false;
        }
        let nulls = json::null_fields(draft);
        nulls != json::null_fields(stored) || !nulls.is_empty() && !json::same(stored, draft)
    }
}
