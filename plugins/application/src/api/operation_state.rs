//! `status.operationState`: how far an operation has got.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{NamespaceMetadata, Operation, Target, is_default};
use crate::resource::Key;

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

impl OperationState {
    pub fn begin(operation: Operation, now: Timestamp) -> Self {
        let (phase, message) = (Phase::Running, String::new());
        Self { operation, phase, message, started_at: now, finished_at: None, retry_count: 0, sync_result: None }
    }

    pub fn is_over(&self) -> bool {
        !matches!(self.phase, Phase::Running | Phase::Terminating)
    }

    pub fn is_dry_run(&self) -> bool {
        self.operation.sync.as_ref().is_some_and(|sync| sync.dry_run)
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
