//! Saying how a Reconciler is: in the log, the metrics and its status.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use wasmop_engine::metrics::{self, ParentStats};
use wasmop_model::interface::Event;
use wasmop_model::reconciler::ShardStatus;
use wasmop_model::{json, marks, reconciler};

use crate::source::Entry;
use crate::status::{Observed, Warning};
use crate::status_store::{FINALIZER, MANAGER, StatusStore};

const WRITE_RETRY: Duration = Duration::from_secs(5);
const FINALIZER_RETRY: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct StatusReporter {
    logged: Option<Logged>,
    logged_warnings: Vec<Warning>,
    /// A finalizer that the host may not add must not keep the status from being written.
    retry_finalizer_at: Option<Instant>,
}

#[derive(PartialEq)]
struct Logged {
    entry: Entry,
    reason: String,
    message: String,
    digest: Option<String>,
}

impl StatusReporter {
    pub async fn report(&mut self, now: &Observed<'_>, store: &mut StatusStore) {
        let (name, stored, mut own) = (&now.entry.reconciler.name, &now.stored, now.own_status());
        let stats = now.serving.map(|serving| serving.controller.stats());
        metrics::set_reconciler(name, own.ready, stats.unwrap_or_else(|| Box::new(ParentStats::default)));
        self.log_warnings(name, now.warnings());
        let is_news = self.is_news(&own, now.entry);

        let mut wanted = stored.clone();
        if store.is_a_report() {
            wanted = outline(now).unwrap_or(wanted);
            wanted["status"] = now.status(own.clone());
            // A file's config may hold what its author would not put in the cluster.
            json::remove(&mut wanted, "/status/lastGood/config");
        } else {
            now.add_counts(&mut own);
            if is_news && !own.ready {
                send_event(now, &own).await;
            }
            let may_hold = !now.entry.deleting && self.retry_finalizer_at.is_none_or(|at| at <= Instant::now());
            if may_hold
                && now.serving.is_some_and(|serving| {
                    serving.controller.holds_finalizers() || serving.plugins.converting().is_some()
                })
            {
                marks::set_finalizer(&mut wanted, FINALIZER, true);
            }
            wanted["status"] = now.status(own.clone());
        }
        let saved = store.save(stored, &wanted).await;
        if is_news {
            log(name, &own);
        }
        let Err(error) = saved else { return };
        if error.code() == 403 && wanted["metadata"]["finalizers"] != stored["metadata"]["finalizers"] {
            tracing::warn!(reconciler = name, %error, "its finalizer cannot be added");
            self.retry_finalizer_at = Some(Instant::now() + FINALIZER_RETRY);
        } else {
            tracing::warn!(reconciler = name, %error, "its status cannot be written");
            tokio::time::sleep(WRITE_RETRY).await;
        }
    }

    /// When there is something to try again.
    pub fn deadline(&self) -> Option<Instant> {
        self.retry_finalizer_at
    }

    fn log_warnings(&mut self, reconciler: &str, warnings: Vec<Warning>) {
        for warning in warnings.iter().filter(|warning| !self.logged_warnings.contains(warning)) {
            tracing::warn!(reconciler, cause = warning.message, "{}", warning.summary);
        }
        self.logged_warnings = warnings;
    }

    fn is_news(&mut self, own: &ShardStatus, entry: &Entry) -> bool {
        let ShardStatus { reason, message, digest, .. } = own.clone();
        self.logged.replace(Logged { entry: entry.clone(), reason, message, digest }) != self.logged
    }
}

/// What viewers need of a Reconciler from a file.
fn outline(now: &Observed) -> Option<Value> {
    let in_force = now.serving.map(|serving| &serving.plugins.stable.spec);
    let spec = in_force.or(now.entry.reconciler.spec.as_ref().ok())?;
    Some(json!({
        "apiVersion": reconciler::API_VERSION,
        "kind": reconciler::KIND,
        "metadata": {"name": now.entry.reconciler.name},
        "spec": {"for": spec.target, "permissions": spec.permissions, "mode": spec.mode},
    }))
}

async fn send_event(now: &Observed<'_>, own: &ShardStatus) {
    let was_reported =
        json::items(&now.stored["status"]["conditions"]).iter().any(|old| old["message"] == *own.message);
    if !was_reported && !now.stored.is_null() {
        let event = Event { warning: true, reason: own.reason.clone(), message: own.message.clone() };
        // The condition and the log say the same, so a lost Event is not worth more.
        now.host.runtime.connection.send_event(&now.stored, MANAGER, &event).await.ok();
    }
}

fn log(reconciler: &str, ShardStatus { ready, reason, message, digest, .. }: &ShardStatus) {
    if *ready {
        let detail = Some(message).filter(|message| !message.is_empty());
        tracing::info!(reconciler, digest, reason, detail, "reconciler ready");
    } else {
        tracing::error!(reconciler, reason, cause = message, "reconciler not ready");
    }
}
