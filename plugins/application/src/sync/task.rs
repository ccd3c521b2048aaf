//! One thing that an operation does to one object.

use std::collections::BTreeSet;

use argo_settings::names::DELETION_APPROVED;
use jiff::Timestamp;
use wasmop_sdk::{Mode, Object, Propagation};

use crate::api::{Phase, SyncPhase, TaskResult, TaskStatus};
use crate::app::App;
use crate::live::{Live, Lookup};
use crate::resource::{Key, Resource, images};

const KIND_ORDER: [&str; 30] = [
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

pub struct Task<'a> {
    pub work: Work,
    pub key: Key,
    /// What the host is given.
    pub object: Object,
    pub live: Lookup<'a>,
    pub phase: SyncPhase,
    pub wave: i64,
    /// Whether an existing object is deleted first.
    pub afresh: bool,
    /// What another Application must do first.
    pub awaits: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Apply {
        unchanged: bool,
    },
    Hook,
    /// A Namespace that another Application looks after. It is there, which is all that this one needs.
    Share,
    Prune {
        approved: bool,
    },
    /// It would be pruned, but for this reason.
    Spare(&'static str),
}

impl<'a> Task<'a> {
    pub fn new(work: Work, object: Object, live: Lookup<'a>, phase: SyncPhase) -> Self {
        let (key, wave) = (object.manifest.key(), object.manifest.wave().into());
        Self { work, key, object, live, phase, wave, afresh: false, awaits: None }
    }

    pub fn removal(app: &App, work: Work, live: Live<'a>, propagation: Propagation) -> Self {
        let object = app.object(Mode::Delete, live.object.reference()).propagation(propagation);
        Self { wave: live.object.wave().into(), ..Self::new(work, object, Lookup::Found(live), SyncPhase::Sync) }
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.work, Work::Prune { .. } | Work::Spare(_))
    }

    pub fn result(&self, status: Option<TaskStatus>, phase: Phase, message: &str) -> TaskResult {
        TaskResult {
            key: self.key.clone(),
            version: self.object.manifest.version().into(),
            status,
            message: crate::reply::shortened(message),
            hook_type: (self.work == Work::Hook).then_some(self.phase),
            phase,
            sync_phase: self.phase,
            images: images(&self.object.manifest).map(Into::into).collect(),
        }
    }

    pub fn failure(&self, why: &str) -> TaskResult {
        // The host's messages name the object, as the record does.
        let why = why.strip_prefix(&format!("{}: ", self.key)).unwrap_or(why);
        self.result(Some(TaskStatus::SyncFailed), Phase::Failed, why)
    }

    /// What a dry run reports.
    pub fn rehearsal(&self) -> TaskResult {
        let (status, message) = match self.work {
            Work::Apply { unchanged: true } | Work::Share => (TaskStatus::Synced, "unchanged"),
            Work::Apply { .. } | Work::Hook => (TaskStatus::Synced, "applied"),
            Work::Prune { .. } => (TaskStatus::Pruned, "pruned"),
            Work::Spare(why) => (TaskStatus::PruneSkipped, why),
        };
        self.result(Some(status), Phase::Succeeded, &format!("{message} (dry run)"))
    }
}

/// By phase, wave, kind and name. In a wave, prunes come first, to free names and ports.
pub fn sort(tasks: &mut [Task]) {
    tasks.sort_by_cached_key(|task| {
        let rank = KIND_ORDER.iter().position(|kind| *kind == task.key.kind).unwrap_or(KIND_ORDER.len());
        (task.phase, task.wave, !task.is_removal(), rank, task.key.name.clone())
    });
}

/// Whether the user has approved deletions at or after this time.
pub fn is_approved(app: &App, since: Timestamp) -> bool {
    app.object.annotation(DELETION_APPROVED).parse::<Timestamp>().is_ok_and(|approved| approved >= since)
}

/// Makes the deletion of a Namespace wait for the approval that an object in it waits for.
pub fn share_approvals(tasks: &mut [Task]) {
    let waiting = tasks.iter().filter(|task| task.work == Work::Prune { approved: false });
    let waiting: BTreeSet<_> = waiting.map(|task| task.key.namespace.clone()).collect();
    for task in tasks.iter_mut().filter(|task| task.key.is_namespace() && waiting.contains(&task.key.name)) {
        if let Work::Prune { approved } = &mut task.work {
            *approved = false;
        }
    }
}
