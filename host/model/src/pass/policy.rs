//! What a pass knows of its Reconciler.

use std::sync::Arc;

use serde_json::Value;

use super::triggers::Triggers;
use crate::interface::StatusWriter;
use crate::reconciler::Spec;
use crate::{Declaration, marks};

/// How much of a revision goes into a stamp.
const STAMPED: std::ops::Range<usize> = 7..19;

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub reconciler: &'a str,
    pub spec: &'a Spec,
    /// None if no plugin has ever loaded. Clean-up needs none.
    pub plugin: Option<&'a Declaration>,
    /// The schema of the parents' kind, if it is a custom one.
    pub schema: Option<&'a Value>,
    pub clearance: &'a Clearance,
    pub triggers: Triggers,
    /// The cluster is a dry run. No later pass sees what this one writes, so it plans all that would be done.
    pub preview: bool,
}

/// What a pass may delete as far as its plugin's revision goes.
#[derive(Clone, Default)]
pub struct Clearance {
    pub revision: Arc<str>,
    pub tools: Arc<str>,
    pub needs_review: bool,
    /// Some plugin has served the Reconciler before.
    pub has_a_past: bool,
    /// The plugin is a rollout's candidate.
    pub on_trial: bool,
}

impl Policy<'_> {
    pub fn status_writer(&self) -> StatusWriter {
        self.plugin.map_or(StatusWriter::Nobody, |plugin| plugin.status_writer)
    }

    pub fn manager(&self) -> String {
        marks::field_manager(self.reconciler)
    }
}

impl Clearance {
    pub fn stamp(&self) -> String {
        self.revision.get(STAMPED).unwrap_or_default().into()
    }
}
