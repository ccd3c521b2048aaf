//! The log of writes, each with what caused it, and the list of those that a dry run withheld.

use std::fmt::Display;

use serde_json::Value;
use wasmop_model::ObjectId;
use wasmop_model::children::ChildKey;
use wasmop_model::pass::{Triggers, Verb, pending};

use crate::setup::Setup;

const PATHS_LOGGED: usize = 20;

/// A write that was not made. Null stands for no object.
pub struct Withheld {
    pub verb: Verb,
    pub key: ChildKey,
    pub before: Value,
    pub after: Value,
    /// Why the API server could not be asked about it.
    pub unchecked: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Journal<'a> {
    pub setup: &'a Setup,
    pub parent: &'a ObjectId,
    pub triggers: Triggers,
}

impl Journal<'_> {
    pub fn wrote(self, verb: &str, object: &dyn Display, paths: &[String]) {
        self.log("write", verb, object, paths);
    }

    pub fn would_write(self, write: &Withheld) {
        let is_whole = write.before.is_null() || write.after.is_null();
        let paths =
            if is_whole { Vec::new() } else { pending::changed_fields(write.verb.name(), &write.before, &write.after) };
        self.log("would write", write.verb.name(), &write.key, &paths);
    }

    fn log(self, message: &str, verb: &str, object: &dyn Display, paths: &[String]) {
        let more = if paths.len() > PATHS_LOGGED { ",…" } else { "" };
        let paths = format!("{}{more}", paths[..paths.len().min(PATHS_LOGGED)].join(","));
        let (reconciler, digest, parent) = (&self.setup.name, self.setup.digest(), self.parent.short());
        tracing::info!(reconciler, parent, trigger = %self.triggers, digest, verb, object = object.to_string(), paths, "{message}");
    }
}
