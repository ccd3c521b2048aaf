//! Keeps an Application within what etcd stores. A status that is refused would leave its operation running for good.

use serde::Serialize;
use serde_json::Value;

use crate::api::{OperationState, Phase, ResourceStatus, Status, SyncStatus, TaskResult};

const ETCD_LIMIT: usize = 1536 << 10;
/// For `managedFields`, which the plugin does not see, and for the messages of a failure.
const MARGIN: usize = 128 << 10;
/// The room changes by such steps, or each small change of the metadata would change the status too.
const STEP: usize = 16 << 10;
const MESSAGES_KEPT: usize = 10;

/// How many bytes the status may take. An operation that is not over is in the Application twice.
fn room(parent: &Value, state: Option<&OperationState>) -> usize {
    let fields = parent.as_object().into_iter().flatten();
    let rest: usize =
        fields.filter(|(name, _)| !matches!(name.as_str(), "status" | "operation")).map(|(_, value)| size(value)).sum();
    let operation = state.filter(|state| !state.is_over()).map_or(0, |state| size(&state.operation));
    (ETCD_LIMIT - MARGIN).saturating_sub((rest + operation).next_multiple_of(STEP))
}

/// Whether the progress of a sync can be stored. `records` are its tasks' as they will end, and `state` has none yet.
pub fn check(parent: &Value, state: &OperationState, mut records: Vec<TaskResult>) -> Result<(), String> {
    drop_details(&mut records);
    let (needed, room) = (size(&records) + size(state), room(parent, Some(state)));
    if needed <= room {
        return Ok(());
    }
    Err(format!(
        "the progress of a sync of {} objects takes {} KiB of status, and etcd has room for {} KiB; split the \
         Application, or sync it in parts with operation.sync.resources",
        records.len(),
        needed >> 10,
        room >> 10
    ))
}

/// Leaves out what is needed least until the status fits. Gives a warning if it no longer lists every object.
pub fn shorten(parent: &Value, status: &mut Status) -> Option<String> {
    let room = room(parent, status.operation_state.as_ref());
    let excess = |status: &Status| size(status).saturating_sub(room);
    if excess(status) == 0 {
        return None;
    }
    if let Some(result) = status.operation_state.as_mut().and_then(|state| state.sync_result.as_mut()) {
        drop_details(&mut result.resources);
    }
    // The records of an attempt that is still going are all that is known of its progress.
    if excess(status) > 0
        && let Some(state) = status.operation_state.as_mut().filter(|state| state.finished_at.is_some())
        && let Some(result) = &mut state.sync_result
    {
        let with_cause = |record: &TaskResult| record.phase == Phase::Failed && !record.message.is_empty();
        result.resources.retain(|record| record.hook_type.is_some() || with_cause(record));
    }
    if excess(status) > 0 {
        for resource in &mut status.resources {
            resource.health = None;
        }
    }
    let (listed, too_much) = (status.resources.len(), excess(status));
    drop_resources(&mut status.resources, too_much);
    while status.history.len() > 1 && excess(status) > 0 {
        status.history.remove(0);
    }
    (status.resources.len() < listed).then(|| {
        format!("status.resources leaves out some of the {listed} objects, as etcd has no room for them; split the Application")
    })
}

fn drop_details(records: &mut [TaskResult]) {
    let mut failures = 0;
    for record in records {
        record.images.clear();
        failures += usize::from(record.phase == Phase::Failed);
        if record.phase != Phase::Failed || failures > MESSAGES_KEPT {
            record.message.clear();
        }
    }
}

/// Those that are in sync go first. Namespaces stay, since deleting one depends on its being listed.
fn drop_resources(resources: &mut Vec<ResourceStatus>, mut excess: usize) {
    let turn = |resource: &ResourceStatus| match resource.status {
        _ if resource.requires_pruning => 2,
        Some(SyncStatus::Synced) => 0,
        _ => 1,
    };
    for now in 0..=2 {
        resources.retain(|resource| {
            let goes = excess > 0 && turn(resource) == now && !resource.key().is_namespace();
            if goes {
                excess = excess.saturating_sub(size(resource) + 1);
            }
            !goes
        });
    }
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
