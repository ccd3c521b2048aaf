use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{NamespaceMetadata, Target, Unknown, is_default, refuse_unknown};
use crate::resource::Key;

/// The top-level `operation`: a request for one sync.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Operation {
    #[serde(skip_serializing_if = "is_default")]
    pub sync: Option<SyncRequest>,
    pub initiated_by: Initiator,
    pub retry: Retry,
    #[serde(skip_serializing_if = "is_default")]
    pub info: Vec<Info>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncRequest {
    /// Overrides of the spec's sources and revisions.
    #[serde(flatten)]
    pub target: Target,
    #[serde(skip_serializing_if = "is_default")]
    pub prune: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_options: Vec<String>,
    /// If there are any, only these are synced.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<Selection>,
    /// If there are any, they stand in for what the sources give.
    #[serde(skip_serializing_if = "is_default")]
    pub manifests: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_strategy: Strategy,
    #[serde(skip_serializing_if = "is_default")]
    pub auto_heal_attempts_count: u32,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Strategy {
    #[serde(skip_serializing_if = "is_default")]
    pub hook: Option<StrategyOptions>,
    /// Runs no hooks.
    #[serde(skip_serializing_if = "is_default")]
    pub apply: Option<StrategyOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StrategyOptions {
    #[serde(skip_serializing_if = "is_default")]
    pub force: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Initiator {
    #[serde(skip_serializing_if = "is_default")]
    pub username: String,
    #[serde(skip_serializing_if = "is_default")]
    pub automated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// Negative for no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub backoff: Backoff,
    #[serde(skip_serializing_if = "is_default")]
    pub refresh: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Backoff {
    #[serde(skip_serializing_if = "is_default")]
    duration: String,
    #[serde(skip_serializing_if = "is_default")]
    factor: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    max_duration: String,
}

/// All that is known of an operation between calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationState {
    pub operation: Operation,
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    pub started_at: Timestamp,
    /// While the phase is `Running`, when the last attempt failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_count: u32,
    /// None until the revisions are resolved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sync_result: Option<SyncResult>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Running,
    Terminating,
    Succeeded,
    Failed,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncResult {
    #[serde(flatten)]
    pub target: Target,
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<TaskResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub managed_namespace_metadata: Option<NamespaceMetadata>,
}

/// How far one object has got. It is written before the object is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TaskResult {
    #[serde(flatten)]
    pub key: Key,
    pub version: String,
    /// None until the write is known to have happened.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<TaskStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub hook_type: Option<SyncPhase>,
    /// The task's phase, whether or not it is a hook.
    #[serde(rename = "hookPhase")]
    pub phase: Phase,
    pub sync_phase: SyncPhase,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskStatus {
    Synced,
    SyncFailed,
    Pruned,
    PruneSkipped,
}

/// In the order in which they run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SyncPhase {
    PreDelete,
    PreSync,
    #[default]
    Sync,
    PostSync,
    PostDelete,
    SyncFail,
}

impl Operation {
    /// In the form that comes back unchanged from the status.
    pub fn normalized(mut self) -> Self {
        if let Some(SyncRequest { target, .. }) = &mut self.sync {
            for source in target.source.iter_mut().chain(&mut target.sources) {
                *source = std::mem::take(source).normalized();
            }
        }
        self
    }

    pub fn check(&self) -> Result<&SyncRequest, String> {
        refuse_unknown("operation", &self.unknown)?;
        self.retry.check("operation.retry")?;
        let sync = self.sync.as_ref().ok_or("operation.sync is required; `sync: {}` is enough")?;
        refuse_unknown("operation.sync", &sync.unknown)?;
        Ok(sync)
    }
}

impl SyncRequest {
    pub fn is_partial(&self) -> bool {
        !self.resources.is_empty()
    }

    pub fn selects(&self, key: &Key) -> bool {
        !self.is_partial()
            || self.resources.iter().any(|chosen| {
                (&chosen.group, &chosen.kind, &chosen.name) == (&key.group, &key.kind, &key.name)
                    && (chosen.namespace.is_empty() || chosen.namespace == key.namespace)
            })
    }

    pub fn forces(&self) -> bool {
        [&self.sync_strategy.hook, &self.sync_strategy.apply].into_iter().flatten().any(|options| options.force)
    }
}

impl From<&Key> for Selection {
    fn from(key: &Key) -> Self {
        let Key { group, kind, namespace, name } = key.clone();
        Self { group, kind, name, namespace }
    }
}

impl Retry {
    pub fn allows(&self, retries_so_far: u32) -> bool {
        self.limit < 0 || i64::from(retries_so_far) < self.limit
    }

    /// How long to wait after this many earlier retries.
    pub fn delay(&self, retries_so_far: u32) -> SignedDuration {
        let Backoff { duration, factor, max_duration } = &self.backoff;
        let first = parse_duration(duration).unwrap_or(SignedDuration::from_secs(5));
        let longest = parse_duration(max_duration).unwrap_or(SignedDuration::from_mins(3));
        let growth = factor.unwrap_or(2).saturating_pow(retries_so_far);
        first.saturating_mul(growth.try_into().unwrap_or(i32::MAX)).min(longest)
    }

    pub fn check(&self, field: &str) -> Result<(), String> {
        let durations = [("duration", &self.backoff.duration), ("maxDuration", &self.backoff.max_duration)];
        match durations.iter().find(|(_, text)| !text.is_empty() && parse_duration(text).is_none()) {
            Some((name, text)) => Err(format!("{field}.backoff.{name}: {text:?} is not a duration such as 5s or 2m")),
            None => Ok(()),
        }
    }
}

fn parse_duration(text: &str) -> Option<SignedDuration> {
    let duration = text.parse().map(SignedDuration::from_secs).ok().or_else(|| text.parse().ok());
    duration.filter(|duration| !duration.is_negative())
}

impl OperationState {
    pub fn begin(operation: Operation, now: Timestamp) -> Self {
        let (phase, message) = (Phase::Running, String::new());
        Self { operation, phase, message, started_at: now, finished_at: None, retry_count: 0, sync_result: None }
    }

    pub fn is_over(&self) -> bool {
        !matches!(self.phase, Phase::Running | Phase::Terminating)
    }

    pub fn results(&self) -> &[TaskResult] {
        self.sync_result.as_ref().map_or(&[], |result| &result.resources)
    }

    /// When the next attempt is due, if one is being waited for.
    pub fn retry_at(&self) -> Option<Timestamp> {
        let failed_at = self.finished_at.filter(|_| !self.is_over())?;
        let delay = self.operation.retry.delay(self.retry_count.saturating_sub(1));
        Some(failed_at.checked_add(delay).unwrap_or(Timestamp::MAX))
    }
}
