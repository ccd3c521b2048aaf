//! The conformance plugin, as `../README.md` specifies it.

mod probes;

use wasmop_sdk::prelude::*;
use wasmop_sdk::workload::{Scale, live_deployment, pod_labels};
use wasmop_sdk::{ActionArgument, DeclaredAction, Event};

const DEFAULT_IMAGE: &str = "registry.k8s.io/e2e-test-images/agnhost:2.53";

type Hello = Parent<Spec, Status>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[schemars(range(max = i32::MAX))]
    size: u32,
    image: Option<String>,
    node_port: Option<std::num::NonZeroU16>,
    probe: Option<String>,
    text: Option<String>,
    padding: Option<String>,
    url: Option<String>,
    big: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Status {
    #[serde(flatten)]
    scale: Option<Scale>,
    #[serde(skip_serializing_if = "Option::is_none")]
    big: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    image: Option<String>,
    adopt: bool,
}

fn reconcile(hello: &Hello, context: &Context) -> Result<Response<Status>> {
    if let Some(probe) = &hello.spec.probe {
        return probes::run(probe, hello, context);
    }
    let response = serve(hello, context)?;
    Ok(match context.action().and_then(|action| action.arguments["who"].as_str()) {
        None => response,
        Some("nobody") => response.refuse_action("nobody is not here"),
        Some(who) => response.event(Event::normal("Greeted", format!("Hello, {who}"))),
    })
}

fn serve(hello: &Hello, context: &Context) -> Result<Response<Status>> {
    let (name, config) = (hello.name(), context.config::<Config>()?);
    let live = live_deployment(context, name, config.adopt)?;
    let labels = pod_labels("echoservice", name, live.as_ref());
    let mut container = json!({"name": "echoservice", "image": DEFAULT_IMAGE});
    match hello.spec.image.clone().or(config.image) {
        Some(image) => container["image"] = json!(image),
        None => container["args"] = json!(["netexec", "--http-port=8395"]),
    }
    let mut service = probes::named("v1", "Service", name);
    service["spec"] = json!({"type": "NodePort", "selector": labels, "ports": [{"protocol": "TCP", "port": 8375, "targetPort": 8395}]});
    if let Some(node_port) = hello.spec.node_port {
        service["spec"]["ports"][0]["nodePort"] = json!(node_port);
    }
    let mut deployment = probes::named("apps/v1", "Deployment", name);
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    deployment["spec"] = json!({"replicas": hello.spec.size, "selector": {"matchLabels": labels}, "template": pod});
    let response = Response::new().status(Status { scale: Some(Scale::of(live.as_ref(), &labels)), big: None });
    Ok([service, deployment]
        .map(|child| Object::apply(child).adopt(config.adopt))
        .into_iter()
        .fold(response, Response::with))
}

fn finalize(hello: &Hello, _: &Context) -> Result<Finalization<Status>> {
    Ok(match hello.annotation("hold") {
        Some(why) => Finalization::pending(Response::new().event(Event::normal("Held", why))),
        None => Finalization::done(),
    })
}

wasmop_sdk::plugin!(
    Plugin::new("mygroup.example.com/v1", "Hello", reconcile)
        .crd(Scale::declare)
        .config::<Config>()
        .finalize(finalize)
        .action(DeclaredAction::new("greet", "Say hello").argument(ActionArgument::string("who", "").required()))
        .manages("apps", "deployments")
        .manages("", "services")
        .manages("", "configmaps")
        .reads("apps", "deployments")
);
