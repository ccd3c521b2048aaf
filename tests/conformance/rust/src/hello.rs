//! What the plugin does with no probe.

use std::collections::BTreeMap;

use wasmop_sdk::prelude::*;

use crate::probes::named;
use crate::{Config, Hello, Status};

const DEFAULT_IMAGE: &str = "registry.k8s.io/e2e-test-images/agnhost:2.53";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scale {
    replicas: i32,
    ready_replicas: i32,
    selector: String,
}

pub fn serve(hello: &Hello, context: &Context) -> Result<Response<Status>> {
    let (name, config) = (hello.name(), context.config::<Config>()?);
    let live: Option<Value> = match context.child_of_kind("apps/v1", "Deployment", name)? {
        None if config.adopt => context.cluster().get_kind("apps/v1", "Deployment", name)?,
        child => child,
    };
    let live = live.unwrap_or_default();
    let labels = BTreeMap::deserialize(&live["spec"]["selector"]["matchLabels"])
        .unwrap_or_else(|_| [("app.kubernetes.io/name", "echoservice"), ("app.kubernetes.io/instance", name)].into());

    let mut container = json!({"name": "echoservice", "image": DEFAULT_IMAGE});
    match hello.spec.image.clone().or(config.image) {
        Some(image) => container["image"] = json!(image),
        None => container["args"] = json!(["netexec", "--http-port=8395"]),
    }
    let mut service = named("v1", "Service", name);
    service["spec"] = json!({"type": "NodePort", "selector": labels, "ports": [{"protocol": "TCP", "port": 8375, "targetPort": 8395}]});
    if let Some(node_port) = hello.spec.node_port {
        service["spec"]["ports"][0]["nodePort"] = json!(node_port);
    }
    let mut deployment = named("apps/v1", "Deployment", name);
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    deployment["spec"] = json!({"replicas": hello.spec.size, "selector": {"matchLabels": labels}, "template": pod});

    let count = |field| i32::deserialize(&live["status"][field]).unwrap_or(0);
    let terms: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let scale =
        Scale { replicas: count("replicas"), ready_replicas: count("readyReplicas"), selector: terms.join(",") };
    Ok(Response::new()
        .with(Object::apply(service).adopt(config.adopt))
        .with(Object::apply(deployment).adopt(config.adopt))
        .status(Status { scale: Some(scale), big: None }))
}
