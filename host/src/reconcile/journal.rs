//! The log of writes, each with what caused it. In `observe` mode, of what would be written.

use std::fmt::Display;
use std::sync::Arc;

use super::Setup;
use super::queue::Triggers;
use super::rehearsal::Foresight;
use crate::cluster::{ObjectId, marks};

const PATHS_LOGGED: usize = 20;

pub struct Journal {
    pub manager: String,
    pub observing: bool,
    pub pending: Vec<String>,
    /// In a rehearsal, takes the place of the log.
    pub foresight: Option<Arc<Foresight>>,
    reconciler: String,
    parent: ObjectId,
    digest: String,
    triggers: Triggers,
}

impl Journal {
    pub fn new(setup: &Setup, parent: &ObjectId, triggers: Triggers, observing: bool) -> Self {
        let (reconciler, digest) = (setup.name.clone(), setup.digest().into());
        Self {
            manager: marks::field_manager(&setup.name),
            observing,
            pending: Vec::new(),
            foresight: None,
            reconciler,
            parent: parent.clone(),
            digest,
            triggers,
        }
    }

    pub fn wrote(&mut self, verb: &str, object: &dyn Display, paths: &[String]) {
        if self.foresight.is_some() {
            return;
        }
        let more = if paths.len() > PATHS_LOGGED { ",…" } else { "" };
        let paths = format!("{}{more}", paths[..paths.len().min(PATHS_LOGGED)].join(","));
        let Self { reconciler, parent, digest, triggers, .. } = &*self;
        let message = if self.observing { "would write" } else { "write" };
        tracing::info!(reconciler, parent = parent.short(), trigger = %triggers, digest, verb, object = object.to_string(), paths, "{message}");
        if self.observing {
            self.pending.push(format!("{parent}: {verb} {object}"));
        }
    }
}
