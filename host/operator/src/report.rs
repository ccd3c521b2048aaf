//! Saying how a Reconciler is: in the log, the metrics and its status.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use wasmop_engine::metrics;
use wasmop_model::interface::Event;
use wasmop_model::reconciler::ShardStatus;
use wasmop_model::{json, marks, reconciler};

use crate::ledger::{Ledger, MANAGER};
use crate::situation::{CRD_COMPLETE, Situation};
use crate::source::Entry;
use crate::{Host, shards};

/// Holds a deleted Reconciler until the host has taken its finalizers off the parents.
const FINALIZER: &str = "wasmop.dev/release-parents";

pub struct Reporter {
    name: String,
    pub ledger: Ledger,
    /// What was last logged: reason, message, digest and the warnings.
    logged: [String; 4],
    logged_entry: Option<Entry>,
    /// A finalizer that the host may not add must not keep the status from being written.
    finalizer_refused_at: Option<Instant>,
}

impl Reporter {
    pub fn new(name: &str, ledger: Ledger) -> Self {
        Self { name: name.into(), ledger, logged: Default::default(), logged_entry: None, finalizer_refused_at: None }
    }

    pub async fn report(&mut self, now: Situation<'_>) {
        let (stored, mut own) = (&now.stored, now.own_status());
        let standing = now.serving.map(|serving| serving.controller.standing());
        metrics::set_standing(&self.name, own.ready, standing.unwrap_or_default());
        let is_news = self.note(&own, &now);
        let mut wanted = stored.clone();
        if self.ledger.is_a_report() {
            wanted = self.outline(&now).unwrap_or(wanted);
        } else {
            now.add_counts(&mut own);
            let was_reported =
                json::items(&stored["status"]["conditions"]).iter().any(|old| old["message"] == *own.message);
            if !own.ready && is_news && !was_reported && !stored.is_null() {
                let event = Event { warning: true, reason: own.reason.clone(), message: own.message.clone() };
                // The condition and the log say the same, so a lost Event is not worth more.
                now.host.runtime.connection.send_event(stored, MANAGER, &event).await.ok();
            }
            let may_hold =
                !now.entry.deleting && self.finalizer_refused_at.is_none_or(|at| at.elapsed() > Duration::from_mins(1));
            if may_hold && now.serving.is_some_and(|serving| serving.controller.holds_finalizers()) {
                marks::set_finalizer(&mut wanted, FINALIZER, true);
            }
        }
        wanted["status"] = now.status(own.clone());
        if self.ledger.is_a_report() {
            // A file's config may hold what its author would not put in the cluster.
            json::remove(&mut wanted, "/status/lastGood/config");
        }
        let saved = self.ledger.save(stored, &wanted).await;
        if is_news {
            self.log(&own);
        }
        match saved {
            Ok(()) => {}
            Err(error)
                if error.code() == 403 && wanted["metadata"]["finalizers"] != stored["metadata"]["finalizers"] =>
            {
                tracing::warn!(reconciler = self.name, %error, "its finalizer cannot be added");
                self.finalizer_refused_at = Some(Instant::now());
            }
            Err(error) => {
                tracing::warn!(reconciler = self.name, %error, "its status cannot be written");
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        }
    }

    /// What viewers need of a Reconciler from a file.
    fn outline(&self, now: &Situation) -> Option<Value> {
        let in_force = now.serving.map(|serving| &serving.plugins.stable.spec);
        let spec = in_force.or(now.entry.reconciler.spec.as_ref().ok())?;
        Some(json!({
            "apiVersion": reconciler::API_VERSION,
            "kind": reconciler::KIND,
            "metadata": {"name": self.name},
            "spec": {"for": spec.target, "permissions": spec.permissions, "mode": spec.mode},
        }))
    }

    /// Logs new warnings. True if the rest is news.
    fn note(&mut self, own: &ShardStatus, now: &Situation) -> bool {
        let warnings = now.warnings();
        let digest = own.digest.clone().unwrap_or_default();
        let state =
            [own.reason.clone(), own.message.clone(), digest, warnings.iter().map(|warning| &*warning.2).collect()];
        for (name, _, cause) in warnings.iter().filter(|(.., cause)| !self.logged[3].contains(cause)) {
            let what = if *name == CRD_COMPLETE { "the CRD is incomplete" } else { "rights are missing" };
            tracing::warn!(reconciler = self.name, cause, "{what}");
        }
        let is_news = state[..3] != self.logged[..3] || self.logged_entry.as_ref() != Some(now.entry);
        (self.logged, self.logged_entry) = (state, Some(now.entry.clone()));
        is_news
    }

    fn log(&self, ShardStatus { ready, reason, message, digest, .. }: &ShardStatus) {
        let reconciler = &self.name;
        match ready {
            true => {
                let detail = Some(message).filter(|message| !message.is_empty());
                tracing::info!(reconciler, digest, reason, detail, "reconciler ready")
            }
            false => tracing::error!(reconciler, reason, cause = message, "reconciler not ready"),
        }
    }

    /// Lets a deleted Reconciler go, once every shard has let go of its parents.
    pub async fn release(&mut self, host: &Host) {
        if self.ledger.is_a_report() {
            if let Err(error) = self.ledger.discard_report().await {
                tracing::warn!(reconciler = self.name, %error, "its report cannot be deleted");
            }
            return;
        }
        let is_held = |stored: &Value| {
            stored["metadata"]["deletionTimestamp"].is_string() && marks::has_finalizer(stored, FINALIZER)
        };
        while let Some(stored) = self.ledger.read().await.ok().filter(is_held) {
            let (mut wanted, mut others) = (stored.clone(), self.ledger.checkpoint_in(&stored).shards);
            shards::withdraw(&mut others, host.runtime.shard);
            match others.is_empty() {
                true => marks::set_finalizer(&mut wanted, FINALIZER, false),
                false => wanted["status"]["shards"] = json!(others),
            }
            self.ledger.save(&stored, &wanted).await.ok();
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}
