//! The conformance plugin, as `../README.md` specifies it.

mod hello;
mod probes;
mod webhooks;

use wasmop_sdk::prelude::*;
use wasmop_sdk::{DeclaredAction, DeclaredArgument, Event};

type Hello = Parent<Spec, Status>;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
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
    scale: Option<hello::Scale>,
    #[serde(skip_serializing_if = "Option::is_none")]
    big: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    image: Option<String>,
    adopt: bool,
    webhooks: bool,
}

fn reconcile(hello: &Hello, context: &Context) -> Result<Response<Status>> {
    if let Some(probe) = &hello.spec.probe {
        return probes::run(probe, hello, context);
    }
    let response = hello::serve(hello, context)?;
    Ok(match context.action().and_then(|action| action.arguments["who"].as_str()) {
        None => response,
        Some("nobody") => response.refuse_action("nobody is not here"),
        Some(who) => response.event(Event::normal("Greeted", format!("Hello, {who}"))),
    })
}

fn finalize(hello: &Hello, _: &Context) -> Result<Finalization<Status>> {
    Ok(match hello.annotation("hold") {
        Some(why) => Finalization::pending(Response::new().event(Event::normal("Held", why))),
        None => Finalization::done(),
    })
}

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

wasmop_sdk::plugin!(
    webhooks::add(Plugin::new("mygroup.example.com/v1", "Hello", reconcile))
        .crd(|crd| crd.scale(".spec.size", ".status.replicas", ".status.selector"))
        .crd(|crd| crd.column("Size", "integer", ".spec.size").column("Ready", "integer", ".status.readyReplicas"))
        .config::<Config>()
        .finalize(finalize)
        .action(DeclaredAction::new("greet", "Say hello").argument(DeclaredArgument::string("who", "").required()))
        .manages("apps", "deployments")
        .manages("", "services")
        .manages("", "configmaps")
        .reads("apps", "deployments")
);
