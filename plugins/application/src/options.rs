//! Sync options: `Name=value` entries of an operation, and of an object's annotation.

use serde_json::Value;
use wasmop_sdk::{ApplyAs, Propagation};

use crate::api::unsupported;
use crate::resource::Resource;

const ANNOTATION: &str = "argocd.argoproj.io/sync-options";
const SWITCH: &[&str] = &["true", "false"];
const KNOWN: &[(&str, &[&str])] = &[
    ("ApplyOutOfSyncOnly", SWITCH),
    ("ClientSideApplyMigration", SWITCH),
    ("CreateNamespace", SWITCH),
    ("Delete", &["true", "false", "confirm"]),
    ("FailOnSharedResource", SWITCH),
    ("Force", SWITCH),
    ("Prune", &["true", "false", "confirm"]),
    ("PruneLast", SWITCH),
    ("PrunePropagationPolicy", &["foreground", "background", "orphan"]),
    ("Replace", SWITCH),
    ("RespectIgnoreDifferences", SWITCH),
    ("ServerSideApply", SWITCH),
    ("SkipDryRunOnMissingResource", SWITCH),
    ("Validate", SWITCH),
];

#[derive(Clone, Copy)]
pub struct SyncOptions<'a> {
    app: &'a [String],
    object: &'a Value,
}

impl<'a> SyncOptions<'a> {
    pub fn new(app: &'a [String]) -> Self {
        Self { app, object: &Value::Null }
    }

    /// The object's own options come first.
    pub fn of(self, object: &'a Value) -> Self {
        Self { object, ..self }
    }

    pub fn is(self, name: &str, value: &str) -> bool {
        self.entries().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')) == Some(value)
    }

    pub fn on(self, name: &str) -> bool {
        self.is(name, "true")
    }

    /// How an object is compared, and unless it is replaced, how it is written.
    pub fn apply_as(self) -> ApplyAs {
        if self.on("ServerSideApply") { ApplyAs::ServerSide } else { ApplyAs::ClientSide }
    }

    pub fn propagation(self) -> Propagation {
        let others = [("background", Propagation::Background), ("orphan", Propagation::Orphan)];
        let chosen = others.into_iter().find(|(name, _)| self.is("PrunePropagationPolicy", name));
        chosen.map_or(Propagation::Foreground, |(_, propagation)| propagation)
    }

    /// The entries that mean nothing to Argo CD either.
    pub fn unknown(self) -> impl Iterator<Item = &'a str> {
        self.entries().filter(|entry| {
            let (name, value) = entry.split_once('=').unwrap_or_default();
            !KNOWN.iter().any(|(known, values)| *known == name && values.contains(&value))
        })
    }

    pub fn check(self) -> Result<(), String> {
        // The host always takes over the fields of an object that it adopts.
        if self.is("ClientSideApplyMigration", "false") {
            return Err(unsupported("the sync option ClientSideApplyMigration=false"));
        }
        Ok(())
    }

    fn entries(self) -> impl Iterator<Item = &'a str> {
        self.object.listed(ANNOTATION).chain(self.app.iter().map(|entry| entry.trim()))
    }
}
