//! What a plugin sees of its children.

use wasmop_sdk::Child;
use wasmop_sdk::prelude::*;
use wasmop_sdk::testing::Call;

#[derive(Deserialize)]
struct Measured {
    size: u32,
}

fn size_of_b(_: &Parent, context: &Context) -> Result<Response> {
    let found: Option<Measured> = context.child_of_kind("v1", "Box", "b")?;
    Ok(Response::new().status(json!({"size": found.map(|found| found.size), "why": context.unobserved()})))
}

fn count(_: &Parent, context: &Context) -> Result<Response> {
    Ok(Response::new().status(json!(context.children().len())))
}

fn call(reconcile: fn(&Parent, &Context) -> Result<Response>) -> Call {
    Call::new(Plugin::for_existing("v1", "Shelf", reconcile), json!({"metadata": {"name": "a"}}))
}

fn child(kind: &str, name: &str, size: Value) -> Child {
    Child::new(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "size": size}), None)
}

#[test]
fn a_child_is_found_by_kind_and_name() {
    let others = || call(size_of_b).child(child("Bag", "b", json!(1))).child(child("Box", "a", json!(2)));
    let found = others().child(child("Box", "b", json!(3))).reconcile().unwrap();
    assert_eq!(found.status, Some(json!({"size": 3, "why": null})));

    let absent = others().unobserved("the cluster is down").reconcile().unwrap();
    assert_eq!(absent.status, Some(json!({"size": null, "why": "the cluster is down"})));
}

#[test]
fn a_child_that_does_not_fit_names_its_field() {
    let failure = call(size_of_b).child(child("Box", "b", json!("big"))).reconcile().unwrap_err();
    assert!(failure.message.starts_with("Box.size: invalid type"), "{failure}");
}

#[test]
fn a_child_too_deep_to_read_fails_the_call_that_looked_at_it() {
    let deep = || child("Box", "a", (0..200).fold(json!(0), |inner, _| Value::Array(vec![inner])));
    let failure = call(count).child(deep()).reconcile().unwrap_err();
    assert!(failure.message.starts_with("a child cannot be read"), "{failure}");
    assert!(call(size_of_b).child(deep()).reconcile().is_ok());
}

#[test]
fn waiting_gives_its_reason_and_keeps_them_all() {
    let response: Response = Response::waiting("no key yet");
    assert_eq!(response.health, Some(Health::new(wasmop_sdk::HealthState::Progressing, "no key yet")));
    assert!(response.objects.is_empty() && !response.prune);
}
