//! The module `k8s_scale`.

use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::cluster::{Cluster, Method, Query, Stop};
use crate::objects::Id;

pub fn k8s_scale(cluster: &mut Cluster, arguments: &Arguments, definitions: &[Value]) -> Result<Value, Stop> {
    let replicas = arguments.count("replicas")?.ok_or_else(|| "the argument replicas is missing".to_owned())?;
    let named = Id::of(definitions.first().unwrap_or(&Value::Null));
    let query = Query { labels: arguments.joined("label_selectors")?, ..Query::from(&named) };
    if query.name.is_empty() && query.labels.is_empty() {
        return Err("give a name or label_selectors".to_owned().into());
    }
    let found = cluster.read(&query)?.unwrap_or_default();
    if found.is_empty() && !named.name.is_empty() {
        return Err(format!("there is no {named}").into());
    }
    let mut results = Vec::new();
    for object in &found {
        results.push(scale(cluster, arguments, object, replicas)?);
    }
    let changed = results.iter().any(|result| result["changed"] == true);
    Ok(if results.len() == 1 { results.remove(0) } else { json!({"changed": changed, "results": results}) })
}

fn scale(cluster: &mut Cluster, arguments: &Arguments, object: &Value, replicas: u32) -> Result<Value, Stop> {
    let id = Id::of(object);
    let field = if id.kind == "Job" { "parallelism" } else { "replicas" };
    let version = arguments.text("resource_version")?;
    let is_other_count = arguments.count("current_replicas")?.is_some_and(|count| object["spec"][field] != count);
    if is_other_count || !version.is_empty() && object["metadata"]["resourceVersion"] != version {
        return Ok(json!({"changed": false, "result": {}}));
    }
    let mut result = cluster.write(&id, &json!({"spec": {field: replicas}}), Method::Merge, false)?;
    if result["changed"] == true && arguments.flag("wait", true)? && id.kind != "Job" {
        let is_scaled = |object: &Value| {
            let counts = ["replicas", "readyReplicas"].map(|name| object["status"][name].as_u64().unwrap_or_default());
            counts == [u64::from(replicas); 2]
        };
        let timeout = arguments.seconds("wait_timeout", 20)?;
        let (mut found, is_done) = cluster.wait_for(&Query::from(&id), timeout, |found| found.iter().any(is_scaled))?;
        if !is_done {
            return Err(format!("Timed out waiting on the scaling of {id}").into());
        }
        result["result"] = found.pop().unwrap_or_default();
    }
    Ok(result)
}
