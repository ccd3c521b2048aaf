//! A plugin written with k8s-openapi's types, tested natively.

use wasmop_sdk::Child;
use wasmop_sdk::k8s_openapi::api::core::v1::ConfigMap;
use wasmop_sdk::k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use wasmop_sdk::prelude::*;
use wasmop_sdk::testing::Call;

#[derive(Deserialize, JsonSchema)]
struct Spec {
    /// The ConfigMap to copy.
    original: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Status {
    copied: bool,
}

fn reconcile(copy: &Parent<Spec, Status>, context: &Context) -> Result<Response<Status>> {
    let original: ConfigMap = context.cluster().get(&copy.spec.original)?.ok_or(Failure::permanent("no original"))?;
    let metadata = ObjectMeta { name: Some(copy.name().into()), ..ObjectMeta::default() };
    let copied = context.child::<ConfigMap>(copy.name())?.is_some_and(|child| child.data == original.data);
    Ok(Response::new().apply(ConfigMap { metadata, ..original }).status(Status { copied }))
}

fn plugin() -> Plugin {
    Plugin::new("example.com/v1", "Copy", reconcile)
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "value"}})
}

fn call() -> Call {
    Call::new(plugin(), json!({"metadata": {"name": "b"}, "spec": {"original": "a"}}))
}

#[test]
fn typed_objects_are_read_returned_and_observed() {
    assert_eq!(call().reconcile().unwrap_err().message, "no original");

    let first = call().readable(config_map("a")).reconcile().unwrap();
    assert_eq!(first.objects[0].manifest, config_map("b"));
    assert_eq!(first.status, Some(json!({"copied": false})));

    let second = call().readable(config_map("a")).child(Child::new(config_map("b"), None)).reconcile().unwrap();
    assert_eq!(second.status, Some(json!({"copied": true})));
}

#[test]
fn the_crd_comes_from_the_types_and_their_comments() {
    let crd = plugin().describe(None, &json!({})).unwrap().crds.remove(0);
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    assert_eq!(crd["metadata"]["name"], "copies.example.com");
    assert_eq!(spec["required"], json!(["original"]));
    assert_eq!(spec["properties"]["original"], json!({"type": "string", "description": "The ConfigMap to copy."}));
}
