//! The fake answers the shared table of reads as the host does.

use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_sdk::testing::Call;
use wasmop_sdk::{
    Child, Cluster, Context, Error, ErrorKind, Health, HealthState, HttpRequest, HttpResponse, Object, Parent, Plugin,
    PodLogOptions, Response, Result, Source,
};

const URL: &str = "https://example.com/a.git";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn lower_case(name: impl std::fmt::Debug) -> String {
    format!("{name:?}").rsplit(':').next().unwrap().to_lowercase()
}

fn ask(row: &Value, context: &Context) -> Result<Value, Error> {
    let options = &row["options"];
    let cluster = Option::<Cluster>::deserialize(&options["cluster"]).unwrap();
    let mut reader = context.cluster().on(cluster.as_ref());
    if let Some(namespace) = row["namespace"].as_str() {
        reader = reader.namespace(namespace);
    }
    if options["managedFields"] == true {
        reader = reader.with_managed_fields();
    }
    let api_version = row["apiVersion"].as_str().unwrap_or("v1");
    let kind = row["kind"].as_str().unwrap_or("Service");
    let tree = context.open(&Source::git(URL), "c0ffee")?;
    Ok(match text(&row["ask"]) {
        "get" => {
            let found = reader.get_kind::<Value>(api_version, kind, text(&row["name"]))?.unwrap_or_default();
            json!(found.pointer(text(&row["pointer"])))
        }
        "list" => {
            let found = reader.list_kind::<Value>(api_version, kind, text(&row["selector"]))?;
            found.iter().map(|object| object["metadata"]["name"].clone()).collect()
        }
        "compare" => {
            let mut object = Object::apply(&row["manifest"]);
            object.options = Option::deserialize(options).unwrap().unwrap_or_default();
            let found = context.compare(&object)?;
            if row["health"] == true {
                json!(found.health.map(|health| lower_case(health.state)))
            } else {
                json!({"exists": found.exists, "changed": found.changed})
            }
        }
        "podLog" => {
            let mut part = PodLogOptions::default();
            part.tail_lines = Option::deserialize(&options["tailLines"]).unwrap();
            reader.pod_log(text(&row["pod"]), &part)?.into()
        }
        "entries" => {
            let entries = tree.entries(text(&row["path"]), row["recursive"] == true)?;
            entries.iter().map(|entry| json!({"path": entry.path, "kind": lower_case(entry.kind)})).collect()
        }
        "file" => String::from_utf8(tree.read(text(&row["path"]))?).unwrap().into(),
        "tool" => json!(context.run_tool(text(&row["name"]), &[tree.at(text(&row["mount"]))], json!({}))?.ok()),
        "http" => {
            let response = context.http(&HttpRequest::new("GET", text(&row["url"])))?;
            json!(response.headers.iter().find(|(name, _)| row["header"] == *name).map(|(_, value)| value))
        }
        other => panic!("there is no read called {other}"),
    })
}

fn answer(_: &Parent, context: &Context) -> Result<Response> {
    let answer = match ask(&context.config()?, context) {
        Ok(answer) => answer,
        Err(Error { kind: ErrorKind::NotFound, .. }) => json!({"error": "not-found"}),
        Err(error) => json!({"error": lower_case(error.kind)}),
    };
    Ok(Response::new().status(json!({"answer": answer})))
}

fn pairs(map: &Value) -> Vec<(&str, &str)> {
    map.as_object().unwrap().iter().map(|(key, value)| (key.as_str(), text(value))).collect()
}

fn call(table: &Value, row: &Value) -> Call {
    let mut parent = table["parent"].clone();
    if row["clusterScopedParent"] == true {
        parent["metadata"].as_object_mut().unwrap().remove("namespace");
    }
    let mut response = HttpResponse::new(200, "");
    response.headers =
        pairs(&table["responseHeaders"]).iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let mut call = Call::new(Plugin::for_existing("example.com/v1", "Thing", answer), parent)
        .config(row.clone())
        .source(URL, "main", "c0ffee", &pairs(&table["files"]))
        .tool("kustomize", |_, _| Ok(Vec::new()))
        .http(move |_| response.clone());
    for (pod, log) in pairs(&table["podLogs"]) {
        call = call.pod_log(pod, log);
    }
    for given in table["children"].as_array().unwrap() {
        let health = given.get("health").map(|_| Health::new(HealthState::Healthy, ""));
        let mut child = Child::new(given["object"].clone(), health);
        child.cluster = Option::deserialize(&given["cluster"]).unwrap();
        call = call.child(child);
    }
    table["readable"].as_array().unwrap().iter().fold(call, Call::readable)
}

#[test]
fn every_read_gets_the_hosts_answer() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/conformance/reads.json");
    let table: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let mut wrong = Vec::new();
    for row in table["reads"].as_array().unwrap() {
        let status = call(&table, row).reconcile().unwrap().status.unwrap();
        if status["answer"] != row["answer"] {
            wrong.push(format!("{row} got {}", status["answer"]));
        }
    }
    assert!(wrong.is_empty(), "{} answers are wrong:\n{}", wrong.len(), wrong.join("\n"));
}
