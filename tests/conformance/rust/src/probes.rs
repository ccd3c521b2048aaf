use std::time::{Duration, SystemTime};

use wasmop_sdk::prelude::*;
use wasmop_sdk::{
    Cluster, Error, Event, Fate, HealthState, HttpRequest, Level, Mount, PodLogOptions, Propagation, SecretName,
    SecretValue, Source, Subresource, ToolError, Tree,
};

use crate::{Hello, Status};

pub fn run(probe: &str, hello: &Hello, context: &Context) -> Result<Response<Status>> {
    let (name, spec) = (hello.name(), &hello.spec);
    let (text, url) = (spec.text.as_deref().unwrap_or_default(), spec.url.as_deref().unwrap_or_default());
    let report = |report: Value| Object::apply(with_data(name, json!({"report": report.to_string()})));
    let response = Response::new();
    Ok(match probe {
        "echo" => {
            context.log(Level::Info, text, &[("probe", "echo")]);
            let big = spec.big.map(|big| big + 1);
            response.status(Status { scale: None, big }).with(report(json!({
                "text": text,
                "paddingBytes": spec.padding.as_ref().map_or(0, String::len),
                "big": big,
                "untypedBig": context.parent_json()["spec"]["big"],
            })))
        }
        "chance" => {
            let now = context.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
            let random: String = context.random_bytes(16).iter().map(|byte| format!("{byte:02x}")).collect();
            response.with(report(json!({"now": now, "random": random})).fingerprint("chance"))
        }
        "reads" => response.with(report(reads(context))),
        "sources" => response.with(report(sources(context, url)?)),
        "http" => {
            let answer =
                context.http(&HttpRequest::new("POST", url).header("x-probe", "yes").body(text)).map(|answer| {
                    let header = answer.headers.iter().find(|(name, _)| name == "x-answer").map(|(_, value)| value);
                    json!({"status": answer.status, "header": header, "body": String::from_utf8_lossy(&answer.body)})
                });
            response.with(report(json!({"http": attempt(answer)})))
        }
        "modes" => modes(name, text, spec.url.is_some()).into_iter().fold(response, Response::with),
        "response" => response
            .apply(config_map(name))
            .health(Health::new(HealthState::Degraded, text))
            .event(Event::normal("Probed", text))
            .event(Event::warning("Warned", text))
            .requeue_after(Duration::from_secs(3600))
            .parent_patch(json!({"metadata": {"labels": {"probed": "yes"}}}))
            .without_pruning(),
        "request" => {
            let name = format!("{name}-child");
            let child = context.children().iter().find(|child| child.object["metadata"]["name"] == name).map(|child| {
                let health = child.health.as_ref().map(|health| wit_name(health.state));
                json!({"name": name, "wave": child.wave, "health": health})
            });
            let outcome = context.last_pass().into_iter().flatten().find(|outcome| outcome.name == name);
            let seen = json!({"child": child, "lastPass": outcome.map(|outcome| wit_name(outcome.effect))});
            response.with(Object::apply(config_map(&name)).wave(-1)).with(report(seen))
        }
        "others" => {
            let mut web = named("apps/v1", "Deployment", "web");
            web["spec"] = json!({"replicas": spec.size});
            let optional = attempt(context.cluster().get_if_granted::<Value>("v1", "Secret", "denied"));
            let packed = attempt(Tree::packed().read("tool").map(|tool| json!(String::from_utf8_lossy(&tool))));
            response
                .with(report(json!({"optional": optional, "packed": packed})).ready_when("has(self.data.report)"))
                .with(Object::patch(web).subresource(Subresource::Scale).optional(true))
        }
        "memo" => {
            let Some(memo) = context.memo() else {
                let mut failure = Failure::transient("there is no memo");
                failure.memo = Some(text.into());
                return Err(failure);
            };
            let mut response = response.with(report(json!({"memo": memo})));
            (response.memo, response.sequential) = (Some(memo.into()), true);
            response
        }
        "permanent" => {
            let failure = Failure::permanent(text).reason("Probed").event(Event::warning("Warned", text));
            return Err(failure.status(Status { scale: None, big: spec.big }));
        }
        "transient" => return Err(Failure::transient(text)),
        "panic" => panic!("{text}"), // the panic probe
        _ => return Err(Failure::permanent(format!("there is no probe {probe}"))),
    })
}

fn reads(context: &Context) -> Value {
    let (here, remote) = (context.cluster(), remote());
    let data = |found: Option<Value>| found.map(|mut found| found["data"].take());
    let names = |all: Vec<Value>| all.iter().map(|one| one["metadata"]["name"].clone()).collect::<Vec<_>>();
    let mut part = PodLogOptions::default();
    (part.container, part.tail_lines) = (Some("main".into()), Some(1));
    let discovery = here.discover().map(|found| {
        let served = found.kinds.iter().find(|served| served.api_version == "apps/v1" && served.kind == "Deployment");
        json!({"version": found.version, "plural": served.map(|served| &served.plural)})
    });
    let comparison = context.compare(&Object::apply(with_data("wanted", json!({"text": "changed"}))));
    json!({
        "get": attempt(here.get_kind("v1", "ConfigMap", "wanted").map(data)),
        "absent": attempt(here.get_kind("v1", "ConfigMap", "absent").map(data)),
        "denied": attempt(here.get_kind("v1", "Secret", "denied").map(data)),
        "list": attempt(here.list_kind("v1", "ConfigMap", "probe=yes").map(names)),
        "remote": attempt(here.on(&remote).namespace("default").get_kind("v1", "ConfigMap", "wanted").map(data)),
        "discover": attempt(discovery),
        "compare": attempt(comparison.map(|found| json!({"exists": found.exists, "changed": found.changed}))),
        "podLog": attempt(here.pod_log("pod", &part)),
    })
}

fn sources(context: &Context, url: &str) -> Result<Value> {
    let mut source = Source::git(url);
    source.options.poll_seconds = Some(0);
    let resolved = context.resolve(&source, "main")?;
    let tree = context.open(&source, &resolved)?;
    let entries = tree.entries("", true);
    let entries =
        entries.map(|all| all.into_iter().map(|entry| [entry.path, wit_name(entry.kind)]).collect::<Vec<_>>());
    let read = |path| attempt(tree.read(path).map(|bytes| json!(String::from_utf8_lossy(&bytes))));
    let file = Mount::File { path: "/source/work/kustomization.yaml".into(), content: "resources: [../base]\n".into() };
    let mounts = [tree.at("/source"), file];
    let build = |path| {
        attempt(context.run_tool("kustomize", &mounts, json!({"path": path})).map(|answer| match answer {
            Ok(output) => json!({"output": String::from_utf8_lossy(&output)}),
            Err(ToolError::Failed(message)) => json!({"failed": message}),
            Err(ToolError::Needs(sources)) => json!({"needs": sources}),
        }))
    };
    Ok(json!({
        "resolved": resolved,
        "entries": attempt(entries),
        "read": read("base/greeting.txt"),
        "missing": read("absent.txt"),
        "tool": build("/source/work"),
        "toolFailed": build("/absent"),
    }))
}

fn modes(name: &str, text: &str, also_remote: bool) -> Vec<Object> {
    let bare = |suffix| config_map(&format!("{name}-{suffix}"));
    let full = |suffix| with_data(&format!("{name}-{suffix}"), json!({"text": text}));
    let mut objects = vec![
        Object::apply(full("apply"))
            .wave(1)
            .adopt(true)
            .recreate(true)
            .hold(true)
            .when_dropped(Fate::Leave)
            .when_parent_deleted(Fate::Delete)
            .keep_live("/data/kept")
            .remove("/data/removed")
            .propagation(Propagation::Foreground),
        Object::create(full("create")),
        Object::keep(bare("keep")),
        Object::delete(bare("delete")),
        Object::release(bare("release")),
    ];
    if also_remote {
        let mut manifest = full("remote");
        manifest["metadata"]["namespace"] = json!("default");
        objects.push(Object::apply(manifest).cluster(remote()));
    }
    objects
}

fn remote() -> Cluster {
    let mut cluster = Cluster::new(SecretName { namespace: None, name: "remote".into() });
    cluster.kubeconfig = Some(SecretValue::key("kubeconfig"));
    cluster
}

fn attempt(result: Result<impl Serialize, Error>) -> Value {
    result.map_or_else(|error| json!({"error": wit_name(error.kind)}), |value| json!(value))
}

/// `ErrorKind::NotFound` is `not-found`.
fn wit_name(case: impl std::fmt::Debug) -> String {
    let debug = format!("{case:?}");
    let letters = debug.rsplit(':').next().unwrap_or_default().chars();
    let dashed =
        letters.flat_map(|letter| letter.is_uppercase().then_some('-').into_iter().chain(letter.to_lowercase()));
    dashed.skip(1).collect()
}

pub fn named(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn config_map(name: &str) -> Value {
    named("v1", "ConfigMap", name)
}

fn with_data(name: &str, data: Value) -> Value {
    let mut manifest = config_map(name);
    manifest["data"] = data;
    manifest
}
