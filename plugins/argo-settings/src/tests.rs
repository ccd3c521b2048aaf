mod argocd_cm;
mod clusters;
mod glob;
mod project;
mod repositories;

use serde_json::{Value, json};
use wasmop_sdk::k8s_openapi::ByteString;
use wasmop_sdk::testing::Call;
use wasmop_sdk::{Context, Parent, Plugin, Response};

use crate::Settings;

fn secret(secret_type: &str, name: &str, data: &[(&str, &str)]) -> Value {
    let data: Value = data.iter().map(|(key, value)| (*key, json!(ByteString(value.as_bytes().into())))).collect();
    json!({
        "apiVersion": "v1", "kind": "Secret", "data": data,
        "metadata": {"name": name, "namespace": "argocd", "labels": {"argocd.argoproj.io/secret-type": secret_type}},
    })
}

/// Runs `check` on the settings of a namespace that holds these objects.
fn with_settings(objects: &[Value], check: fn(&Settings)) {
    thread_local!(static CHECK: std::cell::Cell<fn(&Settings)> = std::cell::Cell::new(|_| ()));
    fn reconcile(_: &Parent, context: &Context) -> wasmop_sdk::Result<Response> {
        CHECK.get()(&Settings::new(context, "argocd"));
        Ok(Response::new())
    }
    CHECK.set(check);
    let call =
        Call::new(Plugin::for_existing("v1", "ConfigMap", reconcile), json!({"metadata": {"namespace": "team"}}));
    objects.iter().fold(call, Call::readable).reconcile().unwrap();
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, wasmop_sdk::Error>, text: &str) {
    let message = result.unwrap_err().message;
    assert!(message.contains(text), "{message}");
}
