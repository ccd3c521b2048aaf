//! Saying how a Reconciler is: in the log, the metrics and its status.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Host;
use super::activation::Problem;
use super::ledger::{Ledger, MANAGER};
use super::rights::Suspicion;
use super::runner::Serving;
use super::source::Entry;
use super::{rollout, shards};
use crate::cluster::marks;
use crate::interface::{Event, StatusWriter};
use crate::mapping::{self, Finding, HeldDeletions, Phase, PluginSummary, ReconcilerMode, Record, ShardStatus, Status};
use crate::reconcile::status::{self, DELETION_HELD};
use crate::reconcile::{Tally, pending};
use crate::{json, metrics};

/// Holds a deleted Reconciler until the host has taken its finalizers off the parents.
const FINALIZER: &str = "wasmop.dev/release-parents";
const MESSAGE_CHARACTERS: usize = 4000;
const CRD_COMPLETE: &str = "CrdComplete";
const RIGHTS_COMPLETE: &str = "RightsComplete";

pub struct Reporter {
    name: String,
    pub ledger: Ledger,
    /// What was last logged: reason, message, digest and the warnings.
    logged: [String; 4],
    logged_entry: Option<Entry>,
    /// A finalizer that the host may not add must not keep the status from being written.
    finalizer_refused_at: Option<Instant>,
}

/// One moment of a Reconciler, as this process sees it.
pub struct Situation<'a> {
    pub host: &'a Host,
    pub entry: &'a Entry,
    pub stored: Value,
    pub record: Record,
    pub serving: Option<&'a Serving>,
    /// Why the spec is not served as it stands.
    pub problem: Option<Problem>,
    /// What is wrong with what is served.
    pub failure: Option<Problem>,
    pub finding: Option<Finding>,
    /// The RBAC rules to add.
    pub missing_rights: Option<String>,
}

impl Situation<'_> {
    pub fn suspicion(&self) -> Suspicion {
        let status = &self.stored["status"];
        let is_new = self.entry.generation.is_some_and(|generation| status["observedGeneration"] != generation);
        let has_failed = self.serving.is_some_and(|serving| serving.controller.standing().failed > 0);
        if is_new || json::items(&status["conditions"]).iter().any(|old| old["type"] == RIGHTS_COMPLETE) {
            Suspicion::Unchecked
        } else if has_failed || self.problem.is_some() || self.failure.is_some() {
            Suspicion::Trouble
        } else {
            Suspicion::None
        }
    }

    fn own_status(&self) -> ShardStatus {
        let setup = self.serving.map(|serving| &serving.lineup.stable.setup);
        let digest = setup.and_then(|setup| Some(setup.plugin.as_ref()?.loaded.digest.clone()));
        let rollout = self.serving.and_then(|serving| serving.lineup.rollout(&self.record));
        let (accepted, approval) = self.serving.map(|serving| serving.controller.accept()).unzip();
        let held = self.serving.and_then(|serving| serving.controller.tally()?.held);
        let awaited = held.as_ref().map(|held| held.awaiting_approval).filter(|children| *children > 0);
        let (ready, reason, message) = match (&self.problem, &self.failure, rollout) {
            (Some(Problem { reason, cause }), ..) if digest.is_some() => {
                (false, *reason, format!("{cause:.MESSAGE_CHARACTERS$}; the last good plugin keeps running"))
            }
            (Some(Problem { reason, cause }), ..) | (_, Some(Problem { reason, cause }), _) => {
                (false, *reason, format!("{cause:.MESSAGE_CHARACTERS$}"))
            }
            (.., Some(rollout)) => match rollout.phase {
                Phase::Progressing | Phase::Complete => (true, "RollingOut", rollout.message.clone()),
                Phase::AwaitingApproval => {
                    (false, "AwaitingApproval", self.asking_approval(&rollout.message, &rollout.digest))
                }
                Phase::Halted => (false, "RolloutHalted", rollout.message.clone()),
                Phase::RolledBack => (false, "RolledBack", rollout.message.clone()),
            },
            _ => match setup.map(|setup| setup.spec.mode) {
                _ if self.serving.is_some_and(|serving| serving.lineup.candidate.is_some()) => {
                    (true, "RollingOut", String::new())
                }
                Some(ReconcilerMode::Active) if let Some((children, approval)) = awaited.zip(approval) => {
                    let cause = format!("the new plugin or config would delete {children} children");
                    (false, "AwaitingApproval", self.asking_approval(&cause, &approval))
                }
                Some(ReconcilerMode::Observe) => (true, "Observing", String::new()),
                Some(ReconcilerMode::Suspended) => (true, "Suspended", String::new()),
                _ => (true, "Serving", String::new()),
            },
        };
        ShardStatus {
            observed_generation: self.entry.generation,
            rollout: self.finding.clone(),
            reason: reason.into(),
            ready,
            message,
            digest,
            accepted: accepted.or_else(|| Some(self.record.accepted_by(self.host.role.shard))),
            ..ShardStatus::default()
        }
    }

    fn asking_approval(&self, cause: &str, digest: &str) -> String {
        let (name, patch) = (&self.entry.reconciler.name, json!({"spec": {"rollout": {"approved": digest}}}));
        let remedy = match self.entry.generation {
            Some(_) => format!("run `kubectl patch reconciler/{name} --type=merge -p '{patch}'`"),
            None => format!("set spec.rollout.approved to {digest} in its file"),
        };
        format!("{cause}; to go ahead, {remedy}. `wasmop diff {name}` lists the deletions")
    }

    /// The conditions beside `Ready`, each there only while it is false: type, reason and message.
    fn warnings(&self) -> Vec<(&'static str, &'static str, String)> {
        let newest = self.serving.map(|serving| serving.lineup.candidate.as_ref().unwrap_or(&serving.lineup.stable));
        let lacks = newest.map(|active| active.lacks.join(", ")).filter(|lacks| !lacks.is_empty()).map(|lacks| {
            let remedy = "`wasmop inspect --crds` prints the plugin's";
            (
                CRD_COMPLETE,
                "ForeignCrd",
                format!("wasmop leaves the CRD as it is, and it lacks {lacks:.MESSAGE_CHARACTERS$}; {remedy}"),
            )
        });
        let rights = self
            .missing_rights
            .as_ref()
            .map(|rules| (RIGHTS_COMPLETE, "MissingRights", format!("{rules:.MESSAGE_CHARACTERS$}")));
        lacks.into_iter().chain(rights).collect()
    }

    fn plugin_summary(&self) -> Option<PluginSummary> {
        self.serving?.lineup.stable.setup.plugin.as_ref().map(|plugin| PluginSummary {
            name: plugin.name.clone(),
            version: plugin.version.clone(),
            writes_status: plugin.status_writer != StatusWriter::Nobody,
            options: plugin.options.clone(),
        })
    }

    /// The whole status, with this shard's part put in. The first shard alone speaks for the plugin and the rollout.
    fn status(&self, own: ShardStatus) -> Value {
        let (shard, stored) = (self.host.role.shard, &self.stored["status"]);
        let mut record = self.record.clone();
        shards::withdraw(&mut record.shards, shard);
        record.shards.insert(shard.to_string(), own.clone());
        let whole = shards::sum(&record.shards);
        let condition = |name, holds, reason: &str, message: &str| {
            status::condition(name, holds, reason, message, whole.observed_generation)
        };
        let mut conditions = vec![condition("Ready", whole.ready, &whole.reason, &whole.message)];
        if let Some(HeldDeletions { children, reason, first, .. }) = &whole.held {
            let message = format!("{children} children are not deleted, as their parents say; for example {first}");
            conditions.push(condition(DELETION_HELD, true, reason, &message));
        }
        let mut withdrawn = &[DELETION_HELD][..];
        if shard.is_first() {
            conditions
                .extend(self.warnings().iter().map(|(name, reason, message)| condition(name, false, reason, message)));
            withdrawn = &[DELETION_HELD, CRD_COMPLETE, RIGHTS_COMPLETE];
            self.serving.inspect(|serving| rollout::decide(&mut record, serving, shard));
        }
        record.accepted = own.accepted.filter(|_| shard.is_whole());
        if shard.is_whole() {
            record.shards.clear();
        }
        let omission = whole.pending_omitted.map(|omitted| pending::omission(omitted, &self.entry.reconciler.name));
        let mut status = json!(Status {
            observed_generation: whole.observed_generation,
            digest: own.digest,
            plugin: self.plugin_summary(),
            parents: whole.parents,
            pending: whole.pending.clone().map(|lines| lines.into_iter().chain(omission).collect()),
            pending_omitted: whole.pending_omitted,
            conditions: Some(status::merge_conditions(&stored["conditions"], conditions, withdrawn)),
            record,
        });
        if !shard.is_first() {
            ["digest", "plugin", "lastGood", "rollout"].iter().for_each(|field| status[field] = stored[field].clone());
        }
        status
    }

    /// Until every parent has been counted, the counts from before a restart are the better ones.
    fn add_counts(&self, own: &mut ShardStatus) {
        let Some(serving) = self.serving else { return };
        let (shard, stored) = (self.host.role.shard, &self.stored["status"]);
        let earlier = if shard.is_whole() { stored } else { &stored["shards"][shard.to_string()] };
        let Some(Tally { counts, pending: (pending, omitted), held, .. }) = serving.controller.tally() else {
            own.parents = json::typed("", &earlier["parents"]).ok();
            own.pending = json::typed("", &earlier["pending"]).ok();
            own.pending_omitted = json::typed("", &earlier["pendingOmitted"]).ok();
            return;
        };
        (own.parents, own.held) = (Some(counts), held);
        (own.pending, own.pending_omitted) = (Some(pending), Some(omitted).filter(|omitted| *omitted > 0));
        own.pending.take_if(|pending| pending.is_empty());
    }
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
                now.host.connection.send_event(stored, MANAGER, &event).await.ok();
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
        let in_force = now.serving.map(|serving| &serving.lineup.stable.setup.spec);
        let spec = in_force.or(now.entry.reconciler.spec.as_ref().ok())?;
        Some(json!({
            "apiVersion": mapping::API_VERSION,
            "kind": mapping::KIND,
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
            let (mut wanted, mut others) = (stored.clone(), self.ledger.record_in(&stored).shards);
            shards::withdraw(&mut others, host.role.shard);
            match others.is_empty() {
                true => marks::set_finalizer(&mut wanted, FINALIZER, false),
                false => wanted["status"]["shards"] = json!(others),
            }
            self.ledger.save(&stored, &wanted).await.ok();
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}
