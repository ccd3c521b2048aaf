//! A Pod that cannot run, or a parent that is Degraded, makes everything above it Degraded.

use wasmop_model::interface::HealthState::{Degraded, Progressing};
use wasmop_model::message::shortened;

use crate::summary::{MESSAGE_BYTES, Summary, is_custom};

impl Summary {
    /// Its kind and name, and what is wrong with it.
    pub(crate) fn as_cause(&self) -> String {
        let why = if self.message.is_empty() { "it is Degraded" } else { &self.message };
        format!("{} {}: {why}", self.kind, self.name)
    }

    pub(crate) fn has_own_tree(&self) -> bool {
        !self.reconcilers.is_empty() && is_custom(self.id.split('/').next().unwrap_or_default())
    }

    /// For a parent. What it says itself is kept, after the cause.
    pub(crate) fn fail_by(&mut self, cause: &str) {
        self.degrade();
        if self.message.is_empty() {
            self.message = shortened(cause, MESSAGE_BYTES);
        } else if !self.message.contains(cause) {
            self.message = format!("{}; {}", shortened(cause, MESSAGE_BYTES), self.message);
        }
    }

    fn degrade(&mut self) {
        if self.health.unwrap_or(Progressing).severity() < Degraded.severity() {
            self.health = Some(Degraded);
        }
    }
}

/// One object of a tree.
pub(crate) struct Row<'a> {
    pub summary: &'a mut Summary,
    pub depth: usize,
    pub is_stuck_pod: bool,
}

/// Takes the objects of a tree, each before what it owns.
pub(crate) fn pass_up<'a>(rows: impl DoubleEndedIterator<Item = Row<'a>>) {
    // By depth, the cause that waits for the next owner.
    let mut causes: Vec<Option<String>> = Vec::new();
    for Row { summary, depth, is_stuck_pod } in rows.rev() {
        causes.resize(depth + 2, None);
        let mut cause = causes[depth + 1].take();
        match &cause {
            Some(cause) if depth == 0 || summary.has_own_tree() => summary.fail_by(cause),
            Some(_) => {
                summary.degrade();
                if summary.message.is_empty() {
                    summary.message = "a Pod below it is failing".into();
                }
            }
            None => {}
        }
        if is_stuck_pod || summary.has_own_tree() && summary.health == Some(Degraded) {
            cause = Some(summary.as_cause());
        }
        // The least, so that the overview names the same one.
        causes[depth] = causes[depth].take().into_iter().chain(cause).min();
    }
}
