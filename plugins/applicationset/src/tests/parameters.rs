use super::*;

fn under(parameters: Value, set: &Value) -> Call {
    let metadata = json!({"name": "argocd-cmd-params-cm", "namespace": "argocd"});
    call(set).readable(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": parameters}))
}

#[test]
fn the_controllers_policy_holds_unless_sets_may_override_it() {
    for (policy, may_override, own, prunes) in [
        ("create-only", "", Value::Null, false),
        ("create-only", "", json!("sync"), false),
        ("create-only", "true", json!("sync"), true),
        ("create-only", "true", Value::Null, false),
        ("", "", json!("create-update"), false),
        ("", "", Value::Null, true),
    ] {
        let parameters = json!({
            "applicationsetcontroller.policy": policy,
            "applicationsetcontroller.enable.policy.override": may_override,
        });
        let set = set(list(&["a"]), json!({"syncPolicy": {"applicationsSync": own}}));
        assert_eq!(under(parameters, &set).reconcile().unwrap().prune, prunes, "{policy} {may_override} {own}");
    }
}

#[test]
fn a_wrong_policy_and_a_dry_run_stop_the_set() {
    for (key, value) in [("applicationsetcontroller.policy", "create"), ("applicationsetcontroller.dryrun", "true")] {
        assert_fails(under(json!({key: value}), &set(list(&["a"]), json!({}))), key);
    }
}

#[test]
fn namespaces_are_served_unless_the_config_has_its_own() {
    let mut set = set(list(&[]), json!({}));
    set["metadata"]["namespace"] = json!("team-a");
    let served = || under(json!({"applicationsetcontroller.namespaces": "x,team-*"}), &set);
    served().reconcile().unwrap();
    assert_fails(served().config(json!({"namespaces": ["argocd"]})), "served only in");
}
