//! The module `k8s_status`.

use serde_json::{Value, json};

use super::definitions::{identify, query};
use crate::arguments::Arguments;
use crate::cluster::{Cluster, Query, StatusEdit, Stop};
use crate::objects::{Id, fields, items, text};

pub fn k8s_status(cluster: &mut Cluster, arguments: &Arguments) -> Result<Value, Stop> {
    let Query { api_version, kind, namespace, name, .. } = query(arguments)?;
    let (mut named, parent) = (Id { api_version, kind, namespace, name }, Id::of(&cluster.journal.parent));
    // A Reconciler may serve the kind under another API group than the role has written.
    if (&named.kind, &named.name) == (&parent.kind, &parent.name) {
        named.api_version = parent.api_version;
    }
    let id = identify(cluster, &named.manifest())?;
    let mut status = Some(arguments.map("status")?).filter(Value::is_object).unwrap_or_else(|| json!({}));
    let conditions = arguments.json("conditions")?;
    if !items(&conditions).is_empty() {
        if !status["conditions"].is_null() {
            return Err("give conditions in `status` or in `conditions`, not in both".to_owned().into());
        }
        status["conditions"] = items(&conditions).iter().map(condition).collect::<Result<_, _>>()?;
    }
    let result = cluster.edit_status(&id, StatusEdit { status, replaces: arguments.flag("replace", false)? })?;
    if result["result"] == json!({}) {
        return Err(format!("there is no {id}").into());
    }
    Ok(result)
}

fn condition(given: &Value) -> Result<Value, String> {
    let set = fields(given).filter(|(_, value)| !value.is_null());
    let mut condition: Value = set.map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Some(is_true) = condition["status"].as_bool() {
        condition["status"] = if is_true { "True" } else { "False" }.into();
    }
    let is_valid =
        !text(&condition["type"]).is_empty() && matches!(text(&condition["status"]), "True" | "False" | "Unknown");
    is_valid
        .then_some(condition)
        .ok_or_else(|| "a condition needs a type, and a status of True, False or Unknown".into())
}
