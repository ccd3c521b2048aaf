//! Hello: a web server behind a NodePort Service.

use wasmop_sdk::prelude::*;
use workload::{Deployment, Scale};

const DEFAULT_IMAGE: &str = "registry.k8s.io/e2e-test-images/agnhost:2.53";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// How many Pods to run.
    #[schemars(range(max = i32::MAX))]
    size: u32,
    /// An image that answers on port 8395.
    image: Option<String>,
    /// Left to the cluster if not given.
    node_port: Option<std::num::NonZeroU16>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    image: Option<String>,
    /// Take over the children of the original operator.
    adopt: bool,
}

fn reconcile(hello: &Parent<Spec, Scale>, context: &Context) -> Result<Response<Scale>> {
    let (name, config) = (hello.name(), context.config::<Config>()?);
    let live = Deployment::observe(context, name, config.adopt)?;
    let labels = live.pod_labels("echoservice", name);
    let container = match hello.spec.image.as_ref().or(config.image.as_ref()) {
        Some(image) => json!({"name": "echoservice", "image": image}),
        None => json!({"name": "echoservice", "image": DEFAULT_IMAGE, "args": ["netexec", "--http-port=8395"]}),
    };
    let mut port = json!({"protocol": "TCP", "port": 8375, "targetPort": 8395});
    if let Some(node_port) = hello.spec.node_port {
        port["nodePort"] = json!(node_port);
    }
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"type": "NodePort", "selector": labels, "ports": [port]},
    });
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": hello.spec.size,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    Ok(Response::new()
        .with(Object::apply(service).adopt(config.adopt))
        .with(Object::apply(deployment).adopt(config.adopt))
        .status(live.scale(&labels)))
}

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

wasmop_sdk::plugin!(
    Plugin::new("mygroup.example.com/v1", "Hello", reconcile)
        .crd(Scale::declare)
        .config::<Config>()
        .manages("apps", "deployments")
        .manages("", "services")
        .reads("apps", "deployments")
);
