use wasmop_sdk::{Discovery, ServedKind};

use super::*;

fn generator() -> Value {
    let selector = json!({"matchLabels": {"for": "shop"}});
    json!({"clusterDecisionResource": {"configMapRef": "ocm", "labelSelector": selector, "values": {"a": "{{b}}"}}})
}

/// The clusters east and west, and a selected decision for each status.
fn world(call: Call, statuses: &[Value]) -> Call {
    let data =
        json!({"apiVersion": "ocm.test/v1", "kind": "decisions", "statusListKey": "chosen", "matchKey": "cluster"});
    let (api_version, kind, plural) = ("ocm.test/v1".into(), "Decision".into(), "decisions".into());
    let kinds = vec![ServedKind { api_version, kind, plural, namespaced: true }];
    let cluster = |name| secret("cluster", name, json!({}), &[("name", name), ("server", &format!("https://{name}"))]);
    let decision = |name: String, label: &str, status: &Value| {
        let metadata = json!({"name": name, "namespace": "argocd", "labels": {"for": label}});
        json!({"apiVersion": "ocm.test/v1", "kind": "Decision", "metadata": metadata, "status": status})
    };
    let selected = statuses.iter().zip(1..).map(|(status, number)| decision(format!("d{number}"), "shop", status));
    let others =
        [config_map("ocm", data), cluster("east"), cluster("west"), decision("x".into(), "other", &Value::Null)];
    selected.chain(others).fold(call.discovery(Discovery { version: String::new(), kinds }), Call::readable)
}

#[test]
fn each_known_cluster_of_each_selected_decision_is_a_set() {
    let statuses = [
        json!({"chosen": [{"cluster": "east", "score": 7}, {"cluster": "unknown"}]}),
        json!({"chosen": [{"cluster": "west", "score": "high"}]}),
    ];
    let shown = rendered(generator(), "{{server}} {{score}} {{values.a}}", |call| world(call, &statuses));
    assert_eq!(shown, ["https://east 7 {{b}}", "https://west high {{b}}"]);
}

#[test]
fn a_decision_that_is_missing_or_incomplete_fails_the_set() {
    let good = json!({"chosen": [{"cluster": "east"}]});
    let table = [
        (vec![], "no decisions match"),
        (vec![good.clone(), Value::Null], "decisions/d2 has no list status.chosen yet"),
        (vec![good.clone(), json!({"chosen": "east"})], "no list status.chosen"),
        (vec![good, json!({"chosen": [{"name": "west"}]})], "an item without cluster"),
    ];
    for (statuses, text) in table {
        assert_fails(world(call(&set(generator(), json!({}))), &statuses), text);
    }
}

#[test]
fn a_decision_for_no_cluster_holds_the_deletions() {
    let call = call(&set(generator(), json!({}))).child(child("east", json!({})));
    assert_eq!(modes(&world(call, &[json!({"chosen": []})]).reconcile().unwrap()), [("east", Mode::Keep)]);
}
