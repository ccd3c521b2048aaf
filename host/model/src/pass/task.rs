//! What a pass is to do with its parent.

use super::parent::Parent;
use super::policy::Policy;
use crate::reconciler::ReconcilerMode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Reconcile,
    /// The parent is being deleted.
    Finalize,
    /// The parent no longer matches `spec.for`.
    Deselect,
    /// The Reconciler has been removed.
    Retire,
    Paused,
    /// Paused and no longer selected, so no watch would tell us when it is resumed.
    PausedUnwatched,
    Suspended,
}

impl Task {
    pub fn of(parent: &Parent, policy: Policy, is_retired: bool) -> Self {
        let target = &policy.spec.target;
        match (target.selects(&parent.value), parent.is_paused()) {
            _ if is_retired => Self::Retire,
            _ if policy.spec.mode == ReconcilerMode::Suspended => Self::Suspended,
            (false, true) if target.prune_unselected => Self::PausedUnwatched,
            (false, _) => Self::Deselect,
            (true, true) => Self::Paused,
            (true, false) => Self::serving(parent),
        }
    }

    /// For a parent that is served whatever the Reconciler's mode and selector say.
    pub fn serving(parent: &Parent) -> Self {
        if parent.object.deleting { Self::Finalize } else { Self::Reconcile }
    }

    /// Whether the parent's status is this Reconciler's to write.
    pub fn owns_status(self) -> bool {
        matches!(self, Self::Reconcile | Self::Finalize | Self::Paused)
    }
}
