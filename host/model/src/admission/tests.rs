use serde_json::{Value, json};

use super::*;
use crate::reconciler::Spec;

fn object(changes: Value) -> Value {
    let metadata = json!({"name": "a", "namespace": "team-a", "finalizers": ["a.test/one", "cleanup.wasmop.dev/a"]});
    let mut object = json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": metadata, "spec": {"size": 1}});
    json_patch::merge(&mut object, &changes);
    object
}

fn request(old: Value, new: Value) -> Request {
    let kind = Kind::of(if new.is_null() { &old } else { &new });
    Request::new(Resource::guess(&kind), old, new, json!({}))
}

fn spec(changes: Value) -> Spec {
    let mut spec = json!({"for": {"apiVersion": "a.test/v1", "kind": "A"}, "plugin": {"source": "a.wasm"}});
    json_patch::merge(&mut spec, &changes);
    serde_json::from_value(spec).unwrap()
}

fn decide(phase: Phase, returned: Value) -> Result<Decision, String> {
    let verdict = Verdict { object: Some(returned.to_string()), refusal: None, warnings: vec![], options: "".into() };
    Decision::of(verdict, phase, &request(Value::Null, object(json!({}))), Secrets::default())
}

#[test]
fn only_a_change_of_content_labels_or_annotations_reaches_a_plugin() {
    let is_bookkeeping = |change| request(object(json!({})), object(change)).is_bookkeeping();
    let annotated = |key: &str| json!({"metadata": {"annotations": {key: "x"}}});
    let notes = [marks::record_annotation, marks::created_annotation, marks::witness_annotation].map(|key| key("a"));
    for key in notes.iter().map(String::as_str).chain([marks::ACTION, marks::ACTION_RESULT, marks::PAUSED]) {
        assert!(is_bookkeeping(annotated(key)), "{key}");
    }
    assert!(is_bookkeeping(json!({"status": {"a": 1}, "metadata": {"finalizers": null, "ownerReferences": [{}]}})));
    for change in [
        json!({"spec": null}),
        json!({"data": {}}),
        json!({"spec": {"size": 2}, "metadata": {"finalizers": null}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        annotated("reloader.wasmop.dev/auto"),
    ] {
        assert!(!is_bookkeeping(change.clone()), "{change}");
    }
}

#[test]
fn a_change_rides_along_only_with_the_last_finalizer_of_a_deleted_object() {
    let deleting = |finalizers: Value, size: u8| {
        object(json!({"metadata": {"deletionTimestamp": "now", "finalizers": finalizers}, "spec": {"size": size}}))
    };
    assert!(request(deleting(json!(["a", "b"]), 1), deleting(json!([]), 2)).is_bookkeeping());
    assert!(!request(deleting(json!(["a", "b"]), 1), deleting(json!(["a"]), 2)).is_bookkeeping());
}

#[test]
fn a_plugin_may_change_neither_which_object_it_is_nor_the_hosts_marks() {
    assert!(decide(Phase::Mutate, object(json!({}))).unwrap().object.is_none());
    assert!(decide(Phase::Mutate, object(json!({"spec": {"size": 2}}))).unwrap().object.is_some());
    for (returned, cause) in [
        (json!([]), "apiVersion"),
        (object(json!({"metadata": {"namespace": "other"}})), "metadata.namespace"),
        (object(json!({"metadata": {"finalizers": ["a.test/one"]}})), "wasmop's own"),
        (object(json!({"metadata": {"annotations": {marks::APPROVE_DELETIONS: "x"}}})), "wasmop's own"),
    ] {
        assert!(decide(Phase::Mutate, returned).is_err_and(|error| error.contains(cause)), "{cause}");
    }
    assert!(decide(Phase::Validate, object(json!({}))).is_err());
}

#[test]
fn the_served_kind_is_covered_where_the_reconciler_selects_it_before_or_after() {
    let spec = spec(json!({"for": {"namespaces": ["team-*"], "selector": {"matchLabels": {"on": "yes"}}}}));
    let covers = |old, new| {
        let request = request(old, new);
        Scope::of(&request.resource, &spec).unwrap().covers(&request)
    };
    let labelled = |namespace| object(json!({"metadata": {"namespace": namespace, "labels": {"on": "yes"}}}));
    assert!(covers(Value::Null, labelled("team-a")) && covers(labelled("team-a"), object(json!({}))));
    assert!(!covers(Value::Null, labelled("other")) && !covers(Value::Null, object(json!({}))));
}

#[test]
fn another_kind_needs_the_grant_that_the_refusal_names_and_a_vital_one_is_never_granted() {
    for kind in ["ConfigMap", "Namespace"] {
        let resource = Resource::guess(&Kind::new("v1", kind));
        let refusal = Scope::of(&resource, &spec(json!({}))).unwrap_err();
        let line: Value = serde_saphyr::from_str(refusal.split_once("permissions.admit: ").unwrap().1).unwrap();
        assert!(Scope::of(&resource, &spec(json!({"permissions": {"admit": [line]}}))).is_ok());
    }
    let all =
        spec(json!({"permissions": {"admit": [{"apiGroups": ["*"], "resources": ["*"], "clusterScoped": true}]}}));
    for (api_version, kind) in
        [("coordination.k8s.io/v1", "Lease"), ("wasmop.dev/v1alpha1", "Reconciler"), ("v1", "Node")]
    {
        assert!(Scope::of(&Resource::guess(&Kind::new(api_version, kind)), &all).unwrap_err().contains("recover"));
    }
}

#[test]
fn a_rule_holds_in_its_own_namespaces_or_else_in_the_reconcilers() {
    let covers = |rule: Value, namespace: &str| {
        let mut whole = json!({"apiGroups": [""], "resources": ["configmaps"]});
        json_patch::merge(&mut whole, &rule);
        let spec = spec(json!({"for": {"namespaces": ["home"]}, "permissions": {"admit": [whole]}}));
        let map = object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace}}));
        let request = request(map, Value::Null);
        Scope::of(&request.resource, &spec).unwrap().covers(&request)
    };
    assert!(covers(json!({}), "home") && !covers(json!({}), "away"));
    assert!(covers(json!({"namespaces": ["a*"]}), "away") && !covers(json!({"namespaces": ["a*"]}), "home"));
    assert!(covers(json!({"resourceNames": ["a"]}), "home") && !covers(json!({"resourceNames": ["b"]}), "home"));
}
