use wasmop_sdk::prelude::*;
use wasmop_sdk::testing::Call;
use wasmop_sdk::{Operation, Review, Rule, Verdict, Version, Webhook};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Spec {
    size: u32,
    tier: Option<String>,
    note: Option<String>,
    extra: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct OldSpec {
    replicas: u32,
    extra: Option<Value>,
}

fn reconcile(_: &Parent<Spec>, _: &Context) -> Result<Response> {
    Ok(Response::new())
}

fn default_tier(review: &mut Review<Parent<Spec>>, _: &Context) -> Result<Verdict> {
    review.object.spec.tier.get_or_insert("small".into());
    Ok(Verdict::allow())
}

fn never_shrink(review: &Review<Parent<Spec>>, _: &Context) -> Result<Verdict> {
    if review.old.as_ref().is_some_and(|old| old.spec.size > review.object.spec.size) {
        return Ok(Verdict::refuse("too small").warn(format!("{} {}", review.user.username, review.dry_run)));
    }
    Ok(Verdict::allow())
}

#[derive(Serialize, Deserialize)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Serialize, Deserialize)]
struct Container {
    name: String,
    image: Option<String>,
}

fn inject(review: &mut Review<Parent<PodSpec>>, _: &Context) -> Result<Verdict> {
    let containers = &mut review.object.spec.containers;
    containers.retain(|container| container.name != "debug");
    containers[0].image = Some("mirror/app".into());
    containers.insert(0, Container { name: "proxy".into(), image: None });
    Ok(Verdict::allow())
}

fn plain() -> Plugin {
    Plugin::new("example.com/v1", "Pool", reconcile)
}

fn plugin() -> Plugin {
    let up = |old: OldSpec| Ok(Spec { size: old.replicas, tier: None, note: None, extra: old.extra });
    let down = |spec: Spec| Ok(OldSpec { replicas: spec.size, extra: spec.extra });
    let keep = |_: &Review, _: &Context| Ok(Verdict::refuse("it stays"));
    plain()
        .runs_tool("helm")
        .mutate(default_tier)
        .validate(never_shrink)
        .webhook(Webhook::validate(keep).operations(&[Operation::Delete]))
        .webhook(Webhook::mutate(inject).kind("v1", "Pod"))
        .admits(Rule::new("", "pods"))
        .version(Version::new("v1alpha1", up, down).deprecated("use v1"))
}

fn pool(version: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("other.io/{version}"), "kind": "Pool", "metadata": {"name": "a"}, "spec": spec})
}

#[test]
fn a_plugin_without_webhooks_declares_none() {
    let description = plain().describe(None, &json!({})).unwrap();
    assert_eq!(description.options, json!({"for": {"apiVersion": "example.com/v1", "kind": "Pool"}}));
    assert_eq!(description.permissions, json!({"manage": [], "read": []}));
}

#[test]
fn webhooks_and_versions_are_declared_for_the_kind_being_served() {
    let description = plugin().describe(Some(("other.io/v2", "Pool")), &json!({})).unwrap();
    let kinds = json!([{"apiVersion": "other.io/v2", "kind": "Pool"}, {"apiVersion": "v1", "kind": "Pod"}]);
    assert_eq!(
        description.options["admission"],
        json!({"mutate": true, "validate": true, "kinds": kinds, "operations": ["CREATE", "UPDATE", "DELETE"]})
    );
    assert_eq!([&description.options["converts"], &description.options["tools"]], [&json!(true), &json!(["helm"])]);
    let [own, old] = [0, 1].map(|index| &description.crds[0]["spec"]["versions"][index]);
    assert_eq!([&own["name"], &own["storage"], &old["storage"]], [&json!("v2"), &json!(true), &json!(false)]);
    assert_eq!(old["schema"]["openAPIV3Schema"]["properties"]["spec"]["required"], json!(["replicas"]));
    let error = plugin().describe(Some(("other.io/v1alpha1", "Pool")), &json!({})).unwrap_err();
    assert!(error.message.contains("v1alpha1 is declared twice"), "{error}");
}

#[test]
fn defaulting_keeps_unknown_fields_and_adds_no_nulls() {
    let verdict = Call::new(plugin(), pool("v1", json!({"size": 1, "unknown": {"a": null}}))).mutate().unwrap();
    assert_eq!(verdict.object, Some(pool("v1", json!({"size": 1, "tier": "small", "unknown": {"a": null}}))));
    assert_eq!(Call::new(plugin(), pool("v1", json!({"size": 1, "tier": "big"}))).mutate().unwrap().object, None);
}

#[test]
fn items_keep_their_unknown_fields_when_others_come_and_go() {
    let pod =
        |containers| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {"containers": containers}});
    let given = pod(json!([{"name": "debug", "tty": true}, {"name": "app", "image": "app", "args": ["a"]}]));
    let wanted = pod(json!([{"name": "proxy"}, {"name": "app", "image": "mirror/app", "args": ["a"]}]));
    assert_eq!(Call::new(plugin(), given).mutate().unwrap().object, Some(wanted));
}

#[test]
fn validation_sees_the_request_and_only_its_own_operations() {
    let call = |size: Value| Call::new(plugin(), pool("v1", json!({"size": size})));
    let shrunk = call(json!(1)).updating(pool("v1", json!({"size": 2}))).user("ada", &[]).dry_run().validate();
    assert_eq!(shrunk.unwrap(), Verdict::refuse("too small").warn("ada true"));
    assert_eq!(call(json!(1)).updating(pool("v1", json!({"size": "two"}))).validate().unwrap(), Verdict::allow());
    assert_eq!(call(json!("one")).deleting().validate().unwrap(), Verdict::refuse("it stays"));
    assert!(call(json!("one")).validate().unwrap().refusal.unwrap().starts_with("spec.size: invalid type"));
}

#[test]
fn conversion_goes_both_ways_and_takes_parts_of_objects() {
    let convert = |object, version| Call::new(plugin(), object).convert(&format!("other.io/{version}")).unwrap();
    let old = pool("v1alpha1", json!({"replicas": 2, "extra": {"a": null}}));
    assert_eq!(convert(old.clone(), "v1"), pool("v1", json!({"size": 2, "extra": {"a": null}})));
    assert_eq!(convert(convert(old.clone(), "v1"), "v1alpha1"), old);
    assert_eq!(convert(pool("v1alpha1", json!({})), "v1"), pool("v1", json!({"size": 0})));
}
