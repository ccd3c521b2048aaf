//! The Application resource as Argo CD defines it. Everything written fits Argo CD's own CRD,
//! which would prune any other field.

mod operation;
mod operation_state;
mod retry;
mod source;
mod spec;
mod status;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use operation::{Info, Initiator, Operation, Selection, Strategy, StrategyOptions, SyncRequest};
pub use operation_state::{OperationState, Phase, SyncPhase, SyncResult, TaskResult, TaskStatus};
pub use retry::Retry;
pub use source::{Directory, Source, SourceType, Target};
pub use spec::{Automated, Destination, IgnoreRule, NamespaceMetadata, Spec};
pub use status::{AppHealth, ComparedTo, Condition, ConditionType, Deployment, HealthStatus, ResourceStatus};
pub use status::{Status, Summary, SyncState, SyncStatus};

/// Fields that no type here declares. They are kept so that they can be refused by name.
pub type Unknown = Map<String, Value>;

/// Reads a user's value, naming the field that is wrong.
pub fn parse<T: DeserializeOwned>(root: &str, value: &Value) -> Result<T, String> {
    let mut value = value.clone();
    drop_nulls(&mut value);
    argo_settings::typed(root, value)
}

/// A null means absent, except to Helm, where it removes a default.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.iter_mut().filter(|(name, _)| *name != "valuesObject").for_each(|(_, field)| drop_nulls(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Whether a value asks for nothing, like the `jsonnet: {}` that Argo CD's UI leaves behind.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

fn refuse_unknown(root: &str, unknown: &Unknown) -> Result<(), String> {
    match unknown.iter().find(|(_, value)| !is_blank(value)) {
        Some((name, _)) => Err(unsupported(&format!("{root}.{name}"))),
        None => Ok(()),
    }
}

pub fn unsupported(field: &str) -> String {
    format!("{field} is not supported, so nothing is synced; remove it")
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
