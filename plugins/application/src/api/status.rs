//! The `status`, which the plugin writes whole.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use wasmop_sdk::{Health, HealthState};

use super::{Destination, IgnoreRule, Initiator, OperationState, Source, SourceType, Target, is_default};
use crate::resource::Key;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub sync: SyncState,
    pub health: AppHealth,
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<ResourceStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub operation_state: Option<OperationState>,
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<Deployment>,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub reconciled_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub source_type: Option<SourceType>,
    #[serde(skip_serializing_if = "is_default")]
    pub source_types: Vec<SourceType>,
    pub summary: Summary,
    #[serde(skip_serializing_if = "is_default")]
    pub controller_namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_health_source: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncState {
    pub status: SyncStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    #[serde(skip_serializing_if = "is_default")]
    pub revisions: Vec<String>,
    pub compared_to: ComparedTo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum SyncStatus {
    Synced,
    OutOfSync,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ComparedTo {
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<Source>,
    pub destination: Destination,
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_differences: Vec<IgnoreRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AppHealth {
    pub status: HealthStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub last_transition_time: Option<Timestamp>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HealthStatus {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ResourceStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    pub name: String,
    /// None for a hook.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<SyncStatus>,
    #[serde(skip_serializing_if = "is_default")]
    pub health: Option<AppHealth>,
    #[serde(skip_serializing_if = "is_default")]
    pub hook: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_pruning: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_wave: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_deletion_confirmation: bool,
}

/// An entry of `status.history`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub id: i64,
    #[serde(flatten)]
    pub target: Target,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deploy_started_at: Option<Timestamp>,
    pub deployed_at: Timestamp,
    #[serde(default)]
    pub initiated_by: Initiator,
}

/// It has no `status`: one that is present is true.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: ConditionType,
    pub message: String,
    pub last_transition_time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConditionType {
    InvalidSpecError,
    ComparisonError,
    SyncError,
    DeletionError,
    SharedResourceWarning,
    RepeatedResourceWarning,
    ExcludedResourceWarning,
    OrphanedResourceWarning,
    StoppedControllerWarning,
    UnsupportedSettingWarning,
    KustomizationWarning,
    UnreadableFileWarning,
    UnknownSyncOptionWarning,
    HeldDeletionWarning,
    LookupWarning,
    HealthScriptWarning,
    StatusShortenedWarning,
    SyncWindowWarning,
    NotificationWarning,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<String>,
    #[serde(rename = "externalURLs", skip_serializing_if = "is_default")]
    pub external_urls: Vec<String>,
}

impl Status {
    /// For the host's counts of ready and failed parents, which must not miss an error.
    pub fn verdict(&self) -> Health {
        use ConditionType::{ComparisonError, DeletionError, InvalidSpecError, SyncError};
        let errors = [InvalidSpecError, ComparisonError, SyncError, DeletionError];
        if let Some(error) = self.conditions.iter().find(|condition| errors.contains(&condition.kind)) {
            return Health::new(HealthState::Degraded, &error.message);
        }
        Health::new(self.health.status.into(), &self.health.message)
    }

    /// Argo CD or a user may have written it, so a part that does not fit costs only that part.
    pub fn read(status: &Value) -> Self {
        Self {
            sync: part(&status["sync"]),
            health: part(&status["health"]),
            resources: items(&status["resources"]),
            operation_state: part(&status["operationState"]),
            history: items(&status["history"]),
            conditions: items(&status["conditions"]),
            reconciled_at: part(&status["reconciledAt"]),
            source_type: part(&status["sourceType"]),
            source_types: items(&status["sourceTypes"]),
            summary: part(&status["summary"]),
            controller_namespace: part(&status["controllerNamespace"]),
            resource_health_source: part(&status["resourceHealthSource"]),
        }
    }
}

fn part<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

fn items<T: DeserializeOwned>(list: &Value) -> Vec<T> {
    list.as_array().into_iter().flatten().filter_map(|item| T::deserialize(item).ok()).collect()
}

impl ResourceStatus {
    pub fn key(&self) -> Key {
        let Self { group, kind, namespace, name, .. } = self.clone();
        Key { group, kind, namespace, name }
    }
}

impl From<HealthStatus> for HealthState {
    fn from(status: HealthStatus) -> Self {
        match status {
            HealthStatus::Healthy => Self::Healthy,
            HealthStatus::Suspended => Self::Suspended,
            HealthStatus::Progressing => Self::Progressing,
            HealthStatus::Missing => Self::Missing,
            HealthStatus::Degraded => Self::Degraded,
            HealthStatus::Unknown => Self::Unknown,
        }
    }
}

impl From<HealthState> for HealthStatus {
    fn from(state: HealthState) -> Self {
        match state {
            HealthState::Healthy => Self::Healthy,
            HealthState::Suspended => Self::Suspended,
            HealthState::Progressing => Self::Progressing,
            HealthState::Missing => Self::Missing,
            HealthState::Degraded => Self::Degraded,
            HealthState::Unknown => Self::Unknown,
        }
    }
}
