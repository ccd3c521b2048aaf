//! The log of writes, each with what caused it. In `observe` mode, of what would be written.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::queue::Triggers;
use super::rehearsal::Foresight;
use super::{Setup, pending};
use wasmop_model::children::ChildKey;
use wasmop_model::Object;
use wasmop_model::ObjectId;
use wasmop_model::marks;
use wasmop_model::message::shortened;

const PATHS_LOGGED: usize = 20;
const CAUSE_BYTES: usize = 300;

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
    }

    /// Notes a write that is withheld. Null stands for no object.
    pub fn foresee(&mut self, verb: &str, key: &ChildKey, before: &Value, after: &Value) {
        if let Some(foresight) = &self.foresight {
            return foresight.note(verb, key, before, after);
        }
        let is_whole = before.is_null() || after.is_null();
        self.wrote(verb, key, &if is_whole { Vec::new() } else { Object::changes(before, after) });
        self.pending.push(pending::line(&self.parent, verb, key, before, after));
    }

    /// Notes a withheld change of the parent. A plugin goes on from its own changes, so a preview ends there.
    pub fn foresee_parent(&mut self, before: &Value, after: &Value) {
        let key = ChildKey { server: String::new(), id: self.parent.clone() };
        if let Some(foresight) = &self.foresight {
            foresight.note("patch", &key, before, after);
        } else if !Object::changes(&pending::without_marks(before), &pending::without_marks(after)).is_empty() {
            let line = pending::line(&self.parent, "patch", &key, before, after);
            self.pending.push(format!("{line}; what the plugin does after that is not shown"));
        }
    }

    /// Says why a preview of the parent is not whole.
    pub fn note_unknown(&mut self, cause: &str) {
        self.pending.push(format!("{}: unknown, as {}", self.parent, shortened(cause, CAUSE_BYTES)));
    }
}
