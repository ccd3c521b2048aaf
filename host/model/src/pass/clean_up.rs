//! When a parent goes, stops matching, or loses its Reconciler. The plugin is not called for any of this.

use super::finalizers::{self, Release};
use super::history::History;
use super::parent::Parent;
use super::plan::Inputs;
use super::policy::Policy;
use super::report::Report;
use super::snapshot::Snapshot;
use super::task::Task;
use super::verdict::{Reason, State, Verdict};
use crate::children::record::Record;
use crate::children::{self, Cascade, Circumstances, Evidence, Pruning, Step};
use crate::interface::{Event, StatusWriter};
use crate::{json, marks};

/// What becomes of the children before the host's finalizer comes off the parent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CleanUp {
    /// Highest wave first.
    Delete,
    /// They are handed back to the garbage collector.
    Leave,
    /// They get their owner references back although the parent is being deleted, so that they go when it does.
    LeaveToCollector,
}

impl CleanUp {
    /// Whether the host holds the parent, or has patched it.
    pub fn is_due(parent: &Parent, policy: Policy) -> bool {
        let manager = marks::patch_manager(policy.reconciler, &parent.id, None);
        parent.has_finalizer(&marks::cleanup_finalizer(policy.reconciler))
            || parent.object.patchers.contains(&manager.into())
    }

    /// Whether the parent must stay held for as long as some place cannot be seen.
    pub fn must_see_all(task: Task, parent: &Parent, policy: Policy) -> bool {
        let has_patches = || Record::read(&parent.value, policy.reconciler).is_ok_and(|record| record.has_patches());
        Self::prunes(task, policy) || task == Task::Deselect && has_patches()
    }

    /// Whether the plugin is to finalize first.
    pub fn awaits_plugin(parent: &Parent, policy: Policy) -> bool {
        !finalizers::of_plugin(parent, policy).is_empty()
    }

    /// A parent that is no longer served is not deleted, unless the Reconciler says so.
    fn prunes(task: Task, policy: Policy) -> bool {
        task == Task::Finalize || task == Task::Deselect && policy.spec.target.prune_unselected
    }

    /// `cascade` is that of the parent's deletion, if it is being deleted.
    pub fn choose(task: Task, inputs: Inputs, cascade: Option<Cascade>) -> Result<Self, Verdict> {
        let Inputs { parent, snapshot, policy } = inputs;
        if task == Task::Finalize && policy.plugin.is_none() {
            check_no_plugin_is_needed(parent, policy)?;
        }
        if Self::must_see_all(task, parent, policy) && cascade != Some(Cascade::Orphan) {
            match &snapshot.unobserved {
                Some(cause) => return Err(cause.clone()),
                None if Self::prunes(task, policy) => return Ok(Self::Delete),
                None => {}
            }
        }
        // Foreground deletion would take them before the plugin has finalized.
        let is_too_early = parent.has_finalizer("foregroundDeletion") && Self::awaits_plugin(parent, policy);
        Ok(if cascade == Some(Cascade::Delete) && !is_too_early { Self::LeaveToCollector } else { Self::Leave })
    }

    pub fn steps<'s>(
        self,
        task: Task,
        inputs: Inputs,
        snapshot: &'s Snapshot,
        history: &History,
    ) -> (Vec<Step<'s>>, Evidence) {
        let evidence = inputs.evidence_without_call(history);
        // The patches of a removed Reconciler stay, as its children do.
        let withdraws = task != Task::Retire || self == Self::LeaveToCollector;
        let circumstances = Circumstances {
            withdrawal: if withdraws { Pruning::ParentDeleted } else { Pruning::None },
            refused: &history.refused,
            pruning: if self == Self::Delete { Pruning::ParentDeleted } else { Pruning::None },
            created: &inputs.created().unwrap_or_default(),
            past: &history.past,
            evidence: &evidence,
            unserved: &[],
            preview: inputs.policy.preview,
        };
        (children::plan(&[], &snapshot.family, &circumstances), evidence)
    }

    pub fn release(parent: &Parent, policy: Policy) -> Release {
        Release {
            finalizers: vec![marks::cleanup_finalizer(policy.reconciler)],
            forgets_created: policy.spec.target.prune_unselected && !parent.object.deleting,
        }
    }

    /// A plugin's finalizer stands for something outside the cluster, so it stays until a user decides.
    pub fn warn_of_finalizers(report: &mut Report, task: Task, parent: &Parent, policy: Policy) {
        let (name, finalizers) = (policy.reconciler, finalizers::of_plugin(parent, policy).join(", "));
        let (reason, cause, remedy) = match task {
            _ if finalizers.is_empty() => return,
            Task::Retire => (Reason::ReconcilerRemoved, "was removed", "restore the Reconciler"),
            _ => (Reason::NotSelected, "no longer selects this object", "have it selected again"),
        };
        let message = format!(
            "the Reconciler {name} {cause}, so nothing will finalize this object; {remedy}, \
             or remove the finalizer {finalizers} by hand to skip the plugin's clean-up"
        );
        report.events.push(Event { warning: true, reason: reason.name().into(), message: message.clone() });
        // Another Reconciler may have taken the status over.
        let written = parent.object.patched_fields(&policy.manager());
        let is_our_status = written.iter().any(|fields| fields["f:status"].get("f:conditions").is_some());
        if is_our_status && policy.status_writer() == StatusWriter::Host {
            report.farewell = Some(Verdict::new(State::NotReady, reason, message));
        }
    }
}

/// With no plugin to ask, any other finalizer could be its own, and it may still need the children.
fn check_no_plugin_is_needed(parent: &Parent, policy: Policy) -> Result<(), Verdict> {
    let mut names = json::items(&parent.value["metadata"]["finalizers"]).iter().map(json::text);
    let is_foreign = |name: &&str| {
        !name.starts_with(&marks::cleanup_finalizer("")) && !matches!(*name, "orphan" | "foregroundDeletion")
    };
    let Some(other) = names.find(is_foreign) else { return Ok(()) };
    let cause = format!(
        "the finalizer {other} may need the plugin, which cannot be loaded; see the Reconciler {}",
        policy.reconciler
    );
    Err(Verdict::new(State::Stalled, Reason::PluginUnavailable, cause))
}
