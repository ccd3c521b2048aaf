//! The status that operator-sdk's Helm operator writes, with the record and the chart's own fields.

use serde_json::{Map, Value, json};
use wasmop_sdk::{Failure, Result};
use watches::Conditions;

use crate::key::text;
use crate::record::{Phase, Record};
use crate::release::Release;
use crate::render::Rendered;

const RESERVED: [&str; 4] = ["conditions", "deployedRelease", "observedGeneration", "release"];
const LONGEST_NOTES: usize = 8192;

pub struct Status {
    fields: Map<String, Value>,
    conditions: Conditions,
    /// Whether another call is needed to finish writing it.
    pub is_unsettled: bool,
}

impl Status {
    /// As the parent has it.
    pub fn of(release: &Release) -> Self {
        let fields = release.parent["status"].as_object().cloned().unwrap_or_default();
        let mut conditions = Conditions::of(release.parent, release.context.now());
        conditions.set("Initialized", true, "", "");
        Self { fields, conditions, is_unsettled: false }
    }

    pub fn set_record(&mut self, record: &Record) {
        self.fields.insert("release".into(), json!(record));
    }

    /// The fields of the template `wasmop.status`, in place of its earlier ones.
    pub fn set_charts_fields(&mut self, rendered: &Rendered) -> Result<()> {
        if let Some(name) = RESERVED.iter().find(|name| rendered.status.contains_key(**name)) {
            return Err(Failure::permanent(format!("the template \"wasmop.status\" sets {name}; use another name")));
        }
        self.fields.retain(|name, _| RESERVED.contains(&name.as_str()));
        self.fields.extend(rendered.status.clone().into_iter().filter(|(_, value)| !value.is_null()));
        Ok(())
    }

    pub fn set_deployed(&mut self, release: &Release, rendered: &Rendered, record: &Record) {
        // Notes may hold the time, so they are written once for each revision.
        let is_news = release
            .stored
            .as_ref()
            .is_none_or(|stored| stored.phase != Phase::Deployed || stored.revision != record.revision);
        let earlier =
            self.conditions.get("Deployed").filter(|_| !is_news).map(|earlier| text(earlier, "/message").to_owned());
        let notes = earlier.unwrap_or_else(|| rendered.notes.chars().take(LONGEST_NOTES).collect());
        let reason = if record.is_upgrade() { "UpgradeSuccessful" } else { "InstallSuccessful" };
        // With the generation, `kubectl wait` does not take it for the outcome of a later spec.
        self.conditions.set("Deployed", true, reason, &notes)["observedGeneration"] =
            release.parent["metadata"]["generation"].as_i64().unwrap_or(1).into();
        self.fields.insert("deployedRelease".into(), json!({"name": release.name, "manifest": names(rendered)}));
    }

    pub fn set_uninstalled(&mut self) {
        self.conditions.set("Deployed", false, "UninstallSuccessful", "");
        self.fields.remove("deployedRelease");
    }

    /// Sets `ReleaseFailed` or `Irreconcilable` by the reason, and withdraws what does not hold.
    pub fn set_failure(&mut self, failure: Option<(&str, &str)>) {
        for name in ["ReleaseFailed", "Irreconcilable"] {
            match failure.filter(|(reason, _)| (*reason == "ReconcileError") == (name == "Irreconcilable")) {
                Some((reason, message)) => {
                    self.conditions.set(name, true, reason, message);
                }
                // The host takes off only a condition that it remembers the plugin giving, so it is given once more.
                None if self.conditions.get(name).is_some_and(|condition| condition["status"] == "True") => {
                    self.conditions.set(name, false, "", "");
                    self.is_unsettled = true;
                }
                None => self.conditions.remove(name),
            }
        }
    }

    pub fn into_value(mut self) -> Value {
        self.fields.insert("conditions".into(), self.conditions.to_value());
        self.fields.into()
    }
}

/// The reason for a failure in the record's phase.
pub fn reason(record: &Record) -> &'static str {
    match record.phase {
        Phase::Deployed => "ReconcileError",
        phase if phase > Phase::Deployed => "UninstallError",
        _ if record.is_upgrade() => "UpgradeError",
        _ => "InstallError",
    }
}

/// Shows a failure in the conditions too.
pub fn failed(release: &Release, reason: &str, mut failure: Failure) -> Failure {
    let mut status = Status::of(release);
    status.set_failure(Some((reason, &failure.message)));
    // That is how operator-sdk reports an upgrade that it cannot render.
    if reason == "UpgradeError" {
        status.conditions.set("Irreconcilable", true, "ReconcileError", &failure.message);
    }
    failure.reason.get_or_insert_with(|| reason.into());
    failure.status(status.into_value())
}

/// Manifests that only name the objects, since any of them may hold a password.
fn names(rendered: &Rendered) -> String {
    let mut names = String::new();
    for manifest in &rendered.objects {
        let (key, api_version) = (&manifest.key, text(&manifest.body, "/apiVersion"));
        names += &format!("---\n# Source: {}\napiVersion: {api_version}\nkind: {}\n", manifest.source, key.kind);
        names += &format!("metadata:\n  name: {:?}\n", key.name);
        if !key.namespace.is_empty() {
            names += &format!("  namespace: {:?}\n", key.namespace);
        }
    }
    names
}
