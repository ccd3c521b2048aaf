//! The modules that only read.

use serde_json::{Value, json};
use wasmop_sdk::PodLogOptions;

use super::definitions::{hide_fields, query};
use super::readiness::is_ready;
use crate::arguments::Arguments;
use crate::cluster::{Cluster, Query, Stop};
use crate::objects::{Id, fields, text};

pub fn k8s_info(cluster: &mut Cluster, arguments: &Arguments) -> Result<Value, Stop> {
    let query = query(arguments)?;
    let Some(mut found) = cluster.read(&query)? else {
        let message = format!("the cluster does not serve {} {}", query.api_version, query.kind);
        return Ok(json!({"resources": [], "api_found": false, "msg": message}));
    };
    if arguments.flag("wait", false)? {
        let condition = arguments.map("wait_condition")?;
        let are_ready = |found: &[Value]| !found.is_empty() && found.iter().all(|object| is_ready(object, &condition));
        let is_done;
        (found, is_done) = cluster.wait_for(&query, arguments.seconds("wait_timeout", 120)?, are_ready)?;
        // Ansible does not fail for what never appears.
        if !is_done && !found.is_empty() {
            return Err(format!("Timed out waiting on {} {}{}", query.kind, query.name, query.labels).into());
        }
    }
    for object in &mut found {
        hide_fields(object, arguments)?;
    }
    Ok(json!({"resources": found, "api_found": true}))
}

pub fn k8s_cluster_info(cluster: &mut Cluster, version: Value) -> Result<Value, Stop> {
    let mut apis = json!({});
    for served in cluster.discovery()?.kinds.iter().filter(|served| !served.kind.is_empty()) {
        apis[&served.api_version][&served.kind] = json!({"name": served.plural, "namespaced": served.namespaced});
    }
    Ok(json!({"apis": apis, "version": {"server": version}}))
}

pub fn k8s_log(cluster: &mut Cluster, mut arguments: Arguments) -> Result<Value, Stop> {
    arguments.0.entry("kind".into()).or_insert("Pod".into());
    let mut query = query(&arguments)?;
    if !query.kind.eq_ignore_ascii_case("Pod") {
        let owner = cluster.read(&query)?.unwrap_or_default().pop().unwrap_or_default();
        let labels =
            fields(&owner["spec"]["selector"]["matchLabels"]).map(|(key, value)| format!("{key}={}", text(value)));
        let labels = Some(labels.collect::<Vec<_>>().join(",")).filter(|labels| !labels.is_empty());
        let labels = labels.ok_or_else(|| format!("there is no {} {} that selects Pods", query.kind, query.name))?;
        query = Query {
            api_version: "v1".into(),
            kind: "Pod".into(),
            labels,
            namespace: query.namespace,
            ..Query::default()
        };
    }
    let pods = cluster.read(&query)?.unwrap_or_default();
    let pod = pods.first().ok_or_else(|| format!("there is no Pod {}{}", query.name, query.labels))?;
    let mut part = PodLogOptions::default();
    part.container = Some(arguments.text("container")?).filter(|name| !name.is_empty());
    part.tail_lines = arguments.count("tail_lines")?;
    let log = cluster.pod_log(&Id::of(pod), &part)?;
    Ok(json!({"log": log, "log_lines": text(&log).split('\n').collect::<Value>()}))
}
