//! Marking what is only as it was last seen, or as a host last left it.

use wasmop_model::ObjectId;

use crate::reader::Reason;
use crate::served::{Served, idle};
use crate::summary::Summary;
use crate::{Gap, Reader};

impl Reader {
    pub(crate) fn is_cut_off(&self) -> bool {
        self.gaps.iter().any(|gap| matches!(gap.reason, Reason::Disconnected | Reason::Unauthenticated))
    }

    /// `server` is empty for the parents' cluster.
    pub(crate) fn mark_if_stale(&self, summary: &mut Summary, server: &str) {
        summary.stale |= self.stale_kinds.iter().any(|(stale, kind)| stale == server && *kind == summary.kind);
    }

    pub(crate) fn note_if_unserved(&mut self, parent: &ObjectId, serving: &[&Served]) {
        if let Some(served) = idle(serving, parent) {
            let cause = format!("its Reconciler {} is {}: {}", served.name, served.reason, served.remarks.join("; "));
            let gap = Gap::unavailable(format!("the current state of {parent}"), cause.trim_end_matches([':', ' ']));
            self.note(Gap { reason: Reason::Unserved, ..gap });
        }
    }
}
