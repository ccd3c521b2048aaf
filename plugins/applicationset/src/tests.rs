mod decisions;
mod generators;
mod git;
mod holds;
mod lifecycle;
mod parameters;
mod rollouts;
mod services;
mod templates;
mod updates;

use wasmop_sdk::k8s_openapi::ByteString;
use wasmop_sdk::testing::Call;
use wasmop_sdk::{Child, Mode};

use super::*;

fn template() -> Value {
    json!({"metadata": {"name": "{{name}}"}, "spec": {"project": "default", "destination": {"name": "in-cluster"}}})
}

/// A list generator with one element for each name.
fn list(names: &[&str]) -> Value {
    json!({"list": {"elements": names.iter().map(|name| json!({"name": name})).collect::<Value>()}})
}

/// A set with one generator and `template()`, and `more` merged into its spec.
fn set(generator: Value, more: Value) -> Value {
    let mut spec = json!({"generators": [generator], "template": template()});
    json_patch::merge(&mut spec, &more);
    json!({"metadata": {"name": "shop", "namespace": "argocd", "uid": "set-uid"}, "spec": spec})
}

fn call(set: &Value) -> Call {
    Call::new(plugin(), set)
}

/// The Application that `template()` gives, with `more` merged in.
fn application(name: &str, more: Value) -> Value {
    let mut application = existing::named(name);
    application["metadata"]["namespace"] = json!("argocd");
    application["metadata"]["finalizers"] = json!([RESOURCES_FINALIZER]);
    application["spec"] = template()["spec"].take();
    json_patch::merge(&mut application, &more);
    application
}

fn child(name: &str, more: Value) -> Child {
    Child::new(application(name, more), None)
}

fn secret(secret_type: &str, name: &str, mut labels: Value, data: &[(&str, &str)]) -> Value {
    let data: Value = data.iter().map(|(key, value)| (*key, json!(ByteString(value.as_bytes().into())))).collect();
    labels["argocd.argoproj.io/secret-type"] = json!(secret_type);
    json!({
        "apiVersion": "v1", "kind": "Secret", "data": data,
        "metadata": {"name": name, "namespace": "argocd", "labels": labels},
    })
}

fn modes(response: &Response) -> Vec<(&str, Mode)> {
    response.objects.iter().map(|object| (object.manifest["metadata"]["name"].as_str().unwrap(), object.mode)).collect()
}

fn condition(status: &Value, name: &str) -> Value {
    status["conditions"].as_array().unwrap().iter().find(|condition| condition["type"] == name).unwrap().clone()
}

/// What `text` renders to in each Application of a plain set, whose elements need a `name`.
fn rendered(generator: Value, text: &str, world: impl Fn(Call) -> Call) -> Vec<String> {
    let set = set(generator, json!({"template": {"spec": {"info": text}}}));
    let objects = world(call(&set)).reconcile().unwrap().objects;
    objects.iter().map(|object| object.manifest["spec"]["info"].as_str().unwrap().to_owned()).collect()
}

/// The arguments with which a Go set's main template reaches the tool. The real tool runs in tests/e2e.
fn go_arguments(generator: Value, world: impl Fn(Call) -> Call) -> Value {
    let call = call(&set(generator, json!({"goTemplate": true})))
        .tool("gotemplate", |_, arguments| Err(wasmop_sdk::ToolError::Failed(arguments.to_string())));
    let message = world(call).reconcile().unwrap_err().message;
    serde_json::from_str(&message[message.find('{').unwrap()..]).unwrap()
}

fn go_parameters(generator: Value, world: impl Fn(Call) -> Call) -> Value {
    go_arguments(generator, world)["jobs"][0]["parameters"].take()
}

/// The call fails, which changes nothing, and the condition has this text.
#[track_caller]
fn assert_fails(call: Call, text: &str) -> Failure {
    let failure = call.reconcile().unwrap_err();
    let error = condition(failure.status.as_ref().unwrap(), "ErrorOccurred");
    assert_eq!((&error["status"], error["reason"].as_str()), (&json!("True"), failure.reason.as_deref()));
    assert!(error["message"].as_str().unwrap().contains(text), "{error}");
    failure
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "argocd"}, "data": data})
}
