//! Where an Application is in the life of an operation, told from `operation` and the status.

use serde_json::Value;

use super::last_sync;
use crate::api::{self, Operation, OperationState, Phase, Status};

pub enum Stage {
    Idle,
    Requested(Result<Operation, String>),
    Attempting(OperationState),
    Backoff(OperationState),
    /// Its phase was set to Terminating, or `operation` was removed or replaced.
    Aborted {
        state: OperationState,
        replaced: bool,
    },
}

impl Stage {
    pub fn of(parent: &Value, status: &Status) -> Self {
        let requested = parent.get("operation").filter(|operation| !operation.is_null());
        let requested = requested.map(|operation| api::parse("operation", operation).map(Operation::normalized));
        let Some(state) = status.operation_state.clone().filter(|state| !state.is_over()) else {
            return requested.map_or(Self::Idle, Self::Requested);
        };
        match requested {
            Some(Ok(operation)) if comparable(&operation) == comparable(&state.operation) => {
                match (state.phase, state.finished_at) {
                    (Phase::Terminating, _) => Self::Aborted { state, replaced: false },
                    (_, Some(_)) => Self::Backoff(state),
                    (_, None) => Self::Attempting(state),
                }
            }
            other => Self::Aborted { state, replaced: other.is_some() },
        }
    }
}

fn comparable(operation: &Operation) -> Operation {
    let mut operation = operation.clone().normalized();
    last_sync::remove_note(&mut operation);
    operation
}
