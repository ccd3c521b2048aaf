//! The module `k8s`.

use serde_json::{Value, json};
use wasmop_sdk::Propagation;

use super::definitions::{content_hash, encode_string_data, hide_fields, identify};
use super::readiness::is_ready;
use crate::arguments::Arguments;
use crate::cluster::{Cluster, Method, Query, Stop};
use crate::objects::{Id, home_of, text};
use crate::selectors::has_labels;

pub fn k8s(cluster: &mut Cluster, arguments: &Arguments, definitions: Vec<Value>) -> Result<Value, Stop> {
    let mut results = Vec::new();
    for mut definition in definitions {
        let outcome =
            name(cluster, arguments, &mut definition).and_then(|()| match arguments.text("state")?.as_str() {
                "" | "present" => write(cluster, arguments, definition, true),
                "patched" => write(cluster, arguments, definition, false),
                "absent" => delete(cluster, arguments, &definition),
                _ => Err("state must be present, patched or absent".to_owned().into()),
            });
        results.push(match outcome {
            Err(Stop::Failed(message)) if arguments.flag("continue_on_error", false)? => {
                json!({"changed": false, "result": {}, "error": {"msg": message}})
            }
            outcome => outcome?,
        });
    }
    Ok(combined(results))
}

fn combined(mut results: Vec<Value>) -> Value {
    if results.len() == 1 {
        return results.remove(0);
    }
    json!({"changed": results.iter().any(|result| result["changed"] == true), "result": {"results": results}})
}

fn name(cluster: &mut Cluster, arguments: &Arguments, definition: &mut Value) -> Result<(), Stop> {
    let mut name = text(&definition["metadata"]["name"]).to_owned();
    if let Some(prefix) = definition["metadata"]["generateName"].as_str().filter(|_| name.is_empty()) {
        name = format!("{prefix:.58}{:05x}", cluster.journal.random() >> 44);
    } else if arguments.flag("append_hash", false)? && matches!(text(&definition["kind"]), "ConfigMap" | "Secret") {
        name = format!("{name}-{}", content_hash(definition));
    }
    definition["metadata"]["name"] = name.into();
    Ok(())
}

fn write(cluster: &mut Cluster, arguments: &Arguments, mut definition: Value, may_create: bool) -> Result<Value, Stop> {
    if !has_labels(&definition, &arguments.joined("label_selectors")?) {
        return Ok(json!({"changed": false, "result": {}, "msg": "filtered by label_selectors"}));
    }
    let id = identify(cluster, &definition)?;
    if id.kind == "Secret" {
        encode_string_data(&mut definition)?;
    }
    let method = match arguments.joined("merge_type")?.split(',').next().unwrap_or_default() {
        _ if arguments.flag("apply", false)? => Method::Apply,
        _ if arguments.flag("force", false)? => Method::Replace,
        "" | "strategic-merge" => Method::StrategicMerge,
        "merge" => Method::Merge,
        _ => return Err("merge_type must be merge or strategic-merge".to_owned().into()),
    };
    let mut result = cluster.write(&id, &definition, method, may_create)?;
    if method == Method::Apply {
        result["method"] = "apply".into();
    }
    if arguments.flag("wait", false)? && (may_create || result["result"] != json!({})) {
        let (condition, timeout) = (arguments.map("wait_condition")?, arguments.seconds("wait_timeout", 120)?);
        let is_done = |found: &[Value]| found.iter().any(|object| is_ready(object, &condition));
        let (mut found, is_done) = cluster.wait_for(&Query::from(&id), timeout, is_done)?;
        if !is_done {
            return Err(format!("Timed out waiting on {id}").into());
        }
        result["result"] = found.pop().unwrap_or_default();
    }
    hide_fields(&mut result["result"], arguments)?;
    Ok(result)
}

fn delete(cluster: &mut Cluster, arguments: &Arguments, definition: &Value) -> Result<Value, Stop> {
    let (named, labels) = (Id::of(definition), arguments.joined("label_selectors")?);
    let ids = if named.name.is_empty() && (!labels.is_empty() || arguments.flag("delete_all", false)?) {
        // A forgotten namespace must not mean all of them.
        let home = home_of(&cluster.journal.parent).to_owned();
        let namespace = if named.namespace.is_empty() { home } else { named.namespace.clone() };
        let query = Query { labels, namespace, ..Query::from(&named) };
        cluster.read(&query)?.unwrap_or_default().iter().map(Id::of).collect()
    } else if named.name.is_empty() {
        Vec::new()
    } else {
        // There is nothing of a kind that is not served.
        Vec::from_iter(cluster.identify(definition)?)
    };
    let options = arguments.map("delete_options")?;
    if !options["preconditions"].is_null() {
        return Err("delete_options.preconditions is not supported; use `when`".to_owned().into());
    }
    let propagation = match text(&options["propagationPolicy"]) {
        "Foreground" => Some(Propagation::Foreground),
        "Orphan" => Some(Propagation::Orphan),
        _ => None,
    };
    let mut results = Vec::new();
    for id in &ids {
        results.push(cluster.delete(id, propagation)?);
    }
    // With `--cascade=orphan` the host lets the children stay.
    if arguments.flag("wait", false)? && !cluster.context.orphaning() {
        for (id, result) in ids.iter().zip(&results) {
            let uid = &result["result"]["details"]["uid"];
            let is_gone = |found: &[Value]| found.iter().all(|object| object["metadata"]["uid"] != *uid);
            if !uid.is_null() && !cluster.wait_for(&id.into(), arguments.seconds("wait_timeout", 120)?, is_gone)?.1 {
                return Err(format!("Timed out waiting on the deletion of {id}").into());
            }
        }
    }
    Ok(combined(results))
}
