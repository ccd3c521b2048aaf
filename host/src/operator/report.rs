//! Saying how a Reconciler is: in the log, and for one in the cluster in its status.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::activation::{Active, Problem};
use super::source::Entry;
use crate::cluster::{Address, ApiError, Patch, Watch, marks};
use crate::interface::Event;
use crate::json;
use crate::mapping::{PluginSummary, ReconcilerMode, Status};
use crate::reconcile::{Controller, status};

/// Holds a deleted Reconciler until the host has taken its finalizers off the parents.
const FINALIZER: &str = "wasmop.dev/release-parents";
const MANAGER: &str = "wasmop";
const MESSAGE_CHARACTERS: usize = 4000;

pub struct Reporter {
    name: String,
    /// None if Reconcilers come from files.
    reconcilers: Option<Arc<Watch>>,
    /// What was last logged: reason, message, digest and what the CRD lacks.
    logged: [String; 4],
    logged_entry: Option<Entry>,
}

impl Reporter {
    pub fn new(name: &str, reconcilers: Option<Arc<Watch>>) -> Self {
        Self { name: name.into(), reconcilers, logged: Default::default(), logged_entry: None }
    }

    /// `problem` is why the spec is not served as it stands, and `failure` what is wrong with what is served.
    pub async fn report(
        &mut self,
        entry: &Entry,
        serving: Option<&(Controller, Active)>,
        problem: Option<Problem>,
        failure: Option<Problem>,
    ) {
        let (controller, active) = (serving.map(|(controller, _)| controller), serving.map(|(_, active)| active));
        let plugin = active.and_then(|active| active.setup.plugin.as_ref());
        let digest = plugin.map(|plugin| plugin.loaded.digest.clone());
        let ready = problem.is_none() && failure.is_none();
        let (reason, message) = match (problem, failure, active.map(|active| active.setup.spec.mode)) {
            (Some(Problem { reason, cause }), ..) if plugin.is_some() => {
                (reason, format!("{cause:.MESSAGE_CHARACTERS$}; the last good plugin keeps running"))
            }
            (Some(Problem { reason, cause }), ..) | (_, Some(Problem { reason, cause }), _) => {
                (reason, format!("{cause:.MESSAGE_CHARACTERS$}"))
            }
            (.., Some(ReconcilerMode::Observe)) => ("Observing", String::new()),
            (.., Some(ReconcilerMode::Suspended)) => ("Suspended", String::new()),
            _ => ("Serving", String::new()),
        };
        let lacks = active.filter(|active| !active.lacks.is_empty()).map(|active| {
            format!("wasmop leaves the CRD as it is, and it lacks {:.MESSAGE_CHARACTERS$}; `wasmop inspect --crds` prints the plugin's", active.lacks.join(", "))
        });
        let is_news = self.log(
            ready,
            [reason.into(), message.clone(), digest.clone().unwrap_or_default(), lacks.clone().unwrap_or_default()],
            entry,
        );

        let Some(stored) = self.stored() else { return };
        let was_reported = json::items(&stored["status"]["conditions"]).iter().any(|old| old["message"] == *message);
        if let (Some(watch), true) = (&self.reconcilers, !ready && is_news && !was_reported) {
            let event = Event { warning: true, reason: reason.into(), message: message.clone() };
            // The condition and the log say the same, so a lost Event is not worth more.
            watch.connection().send_event(&stored, MANAGER, &event).await.ok();
        }
        let mut conditions = vec![status::condition("Ready", ready, reason, &message, entry.generation)];
        conditions
            .extend(lacks.map(|lacks| status::condition("CrdComplete", false, "ForeignCrd", &lacks, entry.generation)));
        let summary = controller.map(Controller::summary);
        let (parents, pending) = summary.clone().flatten().unzip();
        let mut wanted = stored.clone();
        wanted["status"] = json!(Status {
            observed_generation: entry.generation,
            plugin: plugin.map(|plugin| PluginSummary {
                name: plugin.name.clone(),
                version: plugin.version.clone(),
                options: plugin.options.clone()
            }),
            conditions: Some(status::merge_conditions(&stored["status"]["conditions"], conditions, &["CrdComplete"])),
            pending: pending.filter(|pending| !pending.is_empty()),
            digest,
            parents,
        });
        // Until every parent has been counted, the counts from before a restart are the better ones.
        if summary == Some(None) {
            ["parents", "pending"].iter().for_each(|field| wanted["status"][field] = stored["status"][field].clone());
        }
        if controller.is_some_and(Controller::holds_finalizers) && !entry.deleting {
            marks::set_finalizer(&mut wanted, FINALIZER, true);
        }
        if let Err(error) =
            self.save(&stored, &wanted).await.or_else(|error| if error.code() == 409 { Ok(()) } else { Err(error) })
        {
            tracing::warn!(reconciler = self.name, %error, "its status cannot be written");
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }

    /// True if it was news.
    fn log(&mut self, ready: bool, state: [String; 4], entry: &Entry) -> bool {
        let [reason, cause, digest, lacks] = &state;
        let reconciler = &self.name;
        let is_news = state[..3] != self.logged[..3] || self.logged_entry.as_ref() != Some(entry);
        match (is_news, ready) {
            (true, true) => tracing::info!(reconciler, digest, reason, "reconciler ready"),
            (true, false) => tracing::error!(reconciler, reason, cause, "reconciler not ready"),
            (false, _) => {}
        }
        if !lacks.is_empty() && *lacks != self.logged[3] {
            tracing::warn!(reconciler, cause = lacks, "the CRD is incomplete");
        }
        (self.logged, self.logged_entry) = (state, Some(entry.clone()));
        is_news
    }

    /// Lets a deleted Reconciler go.
    pub async fn release(&self) {
        while let Some(stored) = self.stored().filter(|stored| {
            stored["metadata"]["deletionTimestamp"].is_string() && marks::has_finalizer(stored, FINALIZER)
        }) {
            let mut wanted = stored.clone();
            marks::set_finalizer(&mut wanted, FINALIZER, false);
            if self.save(&stored, &wanted).await.is_ok() {
                return;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn stored(&self) -> Option<Value> {
        Some(self.reconcilers.as_ref()?.get("", &self.name)?.value())
    }

    /// One write at a time, the finalizer before the status.
    async fn save(&self, stored: &Value, wanted: &Value) -> Result<(), ApiError> {
        let (Some(watch), Some(mut patch)) = (&self.reconcilers, json::merge_patch(stored, wanted)) else {
            return Ok(());
        };
        let how = if patch.get("metadata").is_some() { Patch::Merge } else { Patch::Status };
        json::object_at(&mut patch, &["metadata"])
            .insert("resourceVersion".into(), stored["metadata"]["resourceVersion"].clone());
        watch.overlay(
            watch.connection().patch(Address::new(watch.resource(), "", &self.name), how, MANAGER, &patch).await?,
        );
        Ok(())
    }
}
