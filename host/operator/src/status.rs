//! What a Reconciler's status is to say.

use serde_json::{Value, json};
use wasmop_engine::Tally;
use wasmop_model::conditions::DELETION_HELD;
use wasmop_model::interface::StatusWriter;
use wasmop_model::pass::pending;
use wasmop_model::reconciler::{
    AnalysisResult, Checkpoint, FailedParent, Failures, HeldDeletions, Phase, PluginSummary, ReconcilerMode,
    ShardStatus, Status,
};
use wasmop_model::{conditions, json};

use crate::conversion::Migration;
use crate::host::Host;
use crate::plugins::Serving;
use crate::problem::Problem;
use crate::source::Entry;
use crate::{rollout, shards};

const MESSAGE_CHARACTERS: usize = 4000;
const PARENTS_RECONCILED: &str = "ParentsReconciled";
const CRD_COMPLETE: &str = "CrdComplete";
const STORAGE_MIGRATED: &str = "StorageMigrated";
pub const RIGHTS_COMPLETE: &str = "RightsComplete";

/// One moment of a Reconciler, as this process sees it.
pub struct Observed<'a> {
    pub host: &'a Host,
    pub entry: &'a Entry,
    pub stored: Value,
    pub checkpoint: &'a Checkpoint,
    pub serving: Option<&'a Serving>,
    /// Why the spec is not served as it stands.
    pub problem: Option<Problem>,
    /// What is wrong with what is served.
    pub failure: Option<Problem>,
    /// Of the rollout's step.
    pub result: Option<AnalysisResult>,
    /// The RBAC rules to add.
    pub missing_rights: Option<String>,
    pub migration: Option<Migration>,
    /// Whether the host keeps its Lease.
    pub is_leased: bool,
}

/// A condition beside `Ready`, which is there only while it is false.
#[derive(PartialEq)]
pub struct Warning {
    condition: &'static str,
    reason: &'static str,
    /// For the log.
    pub summary: &'static str,
    pub message: String,
}

impl Observed<'_> {
    pub fn own_status(&self) -> ShardStatus {
        let setup = self.serving.map(|serving| &serving.plugins.stable);
        let digest = setup.and_then(|setup| Some(setup.plugin.as_ref()?.loaded.digest.clone()));
        let rollout = self.serving.and_then(|serving| serving.plugins.rollout(self.checkpoint));
        let (accepted, approval) = self.serving.map(|serving| serving.controller.accept()).unzip();
        let held = self.serving.and_then(|serving| serving.controller.tally()?.held);
        let awaited = held.as_ref().map(|held| held.awaiting_approval).filter(|children| *children > 0);
        let cause = |problem: &Problem| format!("{:.MESSAGE_CHARACTERS$}", problem.to_string());
        let (ready, reason, message) = match (&self.problem, &self.failure, rollout) {
            (Some(problem), ..) if digest.is_some() => {
                (false, problem.reason(), format!("{}; the last good plugin keeps running", cause(problem)))
            }
            (Some(problem), ..) | (_, Some(problem), _) => (false, problem.reason(), cause(problem)),
            (.., Some(rollout)) => match rollout.phase {
                Phase::Progressing | Phase::Complete => (true, "RollingOut", rollout.message.clone()),
                Phase::AwaitingApproval => {
                    (false, "AwaitingApproval", self.asking_approval(&rollout.message, &rollout.digest))
                }
                Phase::Halted => (false, "RolloutHalted", rollout.message.clone()),
                Phase::RolledBack => (false, "RolledBack", rollout.message.clone()),
            },
            _ => match setup.map(|setup| setup.spec.mode) {
                _ if self.serving.is_some_and(|serving| serving.plugins.candidate.is_some()) => {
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
            rollout: self.result.clone(),
            reason: reason.into(),
            ready,
            message,
            digest,
            failures: self.failures(),
            accepted: accepted.or_else(|| Some(self.checkpoint.accepted_by(self.host.runtime.shard))),
            ..ShardStatus::default()
        }
    }

    /// Until every parent has had a pass, those from before a restart stand.
    fn failures(&self) -> Option<Failures> {
        let mut failures: Failures = match self.serving?.controller.tally() {
            Some(tally) => tally.failures?,
            None => json::typed("", &self.earlier()["failures"]).ok()?,
        };
        // The entries of all the shards are in one object.
        failures.others.truncate(Failures::OTHERS / self.host.runtime.shard.siblings().count());
        Some(failures)
    }

    /// What this shard last stored.
    fn earlier(&self) -> &Value {
        let (shard, stored) = (self.host.runtime.shard, &self.stored["status"]);
        if shard.is_whole() { stored } else { &stored["shards"][shard.to_string()] }
    }

    fn asking_approval(&self, cause: &str, digest: &str) -> String {
        let (name, patch) = (&self.entry.reconciler.name, json!({"spec": {"rollout": {"approved": digest}}}));
        let remedy = match self.entry.generation {
            Some(_) => format!("run `kubectl patch reconciler/{name} --type=merge -p '{patch}'`"),
            None => format!("set spec.rollout.approved to {digest} in its file"),
        };
        format!("{cause}; to go ahead, {remedy}. `wasmop diff {name}` lists the deletions")
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let newest = self.serving.and_then(|serving| serving.plugins.setups().last()?.plugin.as_ref());
        if let Some(plugin) = newest.filter(|plugin| !plugin.crd_lacks.is_empty()) {
            let (lacks, remedy) = (plugin.crd_lacks.join(", "), "`wasmop inspect --crds` prints the plugin's");
            let message =
                format!("wasmop leaves the CRD as it is, and it lacks {lacks:.MESSAGE_CHARACTERS$}; {remedy}");
            warnings.push(Warning {
                condition: CRD_COMPLETE,
                reason: "ForeignCrd",
                summary: "the CRD is incomplete",
                message,
            });
        }
        if let Some(rules) = &self.missing_rights {
            let message = format!("{rules:.MESSAGE_CHARACTERS$}");
            warnings.push(Warning {
                condition: RIGHTS_COMPLETE,
                reason: "MissingRights",
                summary: "rights are missing",
                message,
            });
        }
        if let Some(Migration { version, failure }) = &self.migration {
            let (reason, detail) = match failure {
                Some(cause) => ("MigrationFailed", format!("{cause:.MESSAGE_CHARACTERS$}")),
                None => ("Migrating", "they are being written again".into()),
            };
            warnings.push(Warning {
                condition: STORAGE_MIGRATED,
                reason,
                summary: "stored objects await migration",
                message: format!("some objects may not be stored as {version} yet; {detail}"),
            });
        }
        warnings
    }

    fn plugin_summary(&self) -> Option<PluginSummary> {
        self.serving?.plugins.stable.plugin.as_ref().map(|plugin| PluginSummary {
            name: plugin.name.clone(),
            version: plugin.version.clone(),
            writes_status: plugin.status_writer != StatusWriter::Nobody,
            options: plugin.options.clone(),
        })
    }

    /// The whole status, with this shard's part put in. The first shard alone speaks for the plugin and the rollout.
    pub fn status(&self, own: ShardStatus) -> Value {
        let (shard, stored) = (self.host.runtime.shard, &self.stored["status"]);
        let mut checkpoint = self.checkpoint.clone();
        shards::withdraw(&mut checkpoint.shards, shard);
        checkpoint.shards.insert(shard.to_string(), own.clone());
        let whole = shards::sum(&checkpoint.shards);
        let condition = |name, holds, reason: &str, message: &str| {
            conditions::condition(name, holds, reason, message, whole.observed_generation)
        };
        let mut conditions = vec![condition("Ready", whole.ready, &whole.reason, &whole.message)];
        if let Some(HeldDeletions { children, reason, first, .. }) = &whole.held {
            let message = format!("{children} children are not deleted, as their parents say; for example {first}");
            conditions.push(condition(DELETION_HELD, true, reason, &message));
        }
        if let Some(Failures { count, first, .. }) = &whole.failures
            && let Some(FailedParent { namespace, name, reason, message }) = first.first()
        {
            let (total, parent) =
                (if *count == 1 { "parent fails" } else { "parents fail" }, format!("{namespace}/{name}"));
            let message = format!("{count} {total}; for example {}: {message}", parent.trim_start_matches('/'));
            conditions.push(condition(PARENTS_RECONCILED, false, reason, &message));
        }
        let mut withdrawn = &[DELETION_HELD, PARENTS_RECONCILED][..];
        if shard.is_first() {
            for warning in self.warnings() {
                conditions.push(condition(warning.condition, false, warning.reason, &warning.message));
            }
            withdrawn = &[DELETION_HELD, PARENTS_RECONCILED, CRD_COMPLETE, RIGHTS_COMPLETE, STORAGE_MIGRATED];
            if let Some(serving) = self.serving {
                rollout::decide(&mut checkpoint, serving, shard);
            }
        }
        checkpoint.accepted = own.accepted.filter(|_| shard.is_whole());
        if shard.is_whole() {
            checkpoint.shards.clear();
        }
        let omission = whole.pending_omitted.map(|omitted| pending::omission(omitted, &self.entry.reconciler.name));
        let mut status = json!(Status {
            observed_generation: whole.observed_generation,
            digest: own.digest,
            plugin: self.plugin_summary(),
            leased: self.is_leased.then_some(true),
            parents: whole.parents,
            failures: whole.failures.clone(),
            pending: whole.pending.clone().map(|lines| lines.into_iter().chain(omission).collect()),
            pending_omitted: whole.pending_omitted,
            conditions: Some(conditions::merge_conditions(&stored["conditions"], conditions, withdrawn)),
            checkpoint,
        });
        if !shard.is_first() {
            for field in ["digest", "plugin", "leased", "lastGood", "rollout"] {
                status[field] = stored[field].clone();
            }
        }
        status
    }

    /// Until every parent has been counted, the counts from before a restart are the better ones.
    pub fn add_counts(&self, own: &mut ShardStatus) {
        let Some(serving) = self.serving else { return };
        let earlier = self.earlier();
        let Some(Tally { counts, pending: (pending, omitted), held, .. }) = serving.controller.tally() else {
            own.parents = json::typed("", &earlier["parents"]).ok();
            own.pending = json::typed("", &earlier["pending"]).ok();
            own.pending_omitted = json::typed("", &earlier["pendingOmitted"]).ok();
            return;
        };
        own.parents = Some(counts);
        own.held = held;
        own.pending = Some(pending).filter(|pending| !pending.is_empty());
        own.pending_omitted = Some(omitted).filter(|omitted| *omitted > 0);
    }
}
