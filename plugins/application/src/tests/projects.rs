use serde_json::{Value, json};

use super::settings::settings;
use super::world::{NOTHING, URL, World, assert_has, automated, map, object, with};

pub fn in_project(restriction: Value, objects: &[Value]) -> World {
    let spec =
        with(json!({"sourceRepos": [URL], "destinations": [{"name": "in-cluster", "namespace": "web"}]}), restriction);
    let metadata = json!({"name": "team", "namespace": "argocd"});
    let mut world = World::new(with(automated(json!({})), json!({"project": "team"})), objects);
    world
        .strangers
        .push(json!({"apiVersion": crate::API_VERSION, "kind": "AppProject", "metadata": metadata, "spec": spec}));
    world
}

#[test]
fn a_project_restricts_repositories_and_destinations() {
    assert_eq!(in_project(json!({}), &[map("a", "1")]).settle(), ["apply a"]);
    for (restriction, field) in [
        (json!({"sourceRepos": ["https://git.example.com/other*"]}), "sourceRepos"),
        (json!({"destinations": [{"server": "*", "namespace": "!web"}]}), "destinations"),
        (json!({"syncWindows": [{"kind": "deny"}]}), "syncWindows"),
    ] {
        let mut world = in_project(restriction, &[map("a", "1")]);
        assert_eq!(world.settle(), NOTHING);
        assert_has(world.condition("InvalidSpecError"), &[field]);
    }
}

#[test]
fn one_forbidden_object_stops_the_whole_sync() {
    for (forbidden, field) in [
        (object("Namespace", "x", json!({})), "clusterResourceWhitelist"),
        (object("Secret", "x", json!({})), "namespaceResourceBlacklist"),
        (object("Secret", "x", json!({"hook": "PostSync"})), "namespaceResourceBlacklist"),
        (with(map("x", "1"), json!({"metadata": {"namespace": "other"}})), "destinations"),
    ] {
        let restriction = json!({"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]});
        let mut world = in_project(restriction, &[map("a", "1"), forbidden]);
        assert_eq!(world.settle(), NOTHING);
        assert_has(world.condition("SyncError"), &[field]);
    }
}

#[test]
fn an_operation_cannot_bring_a_repository_that_the_project_forbids() {
    let mut world = in_project(json!({}), &[]);
    world.sync(json!({"source": {"repoURL": "https://git.example.com/other.git"}}));
    assert_has(world.text("/operationState/message"), &["sourceRepos"]);
}

#[test]
fn an_application_in_another_namespace_needs_the_config_and_its_project() {
    let mut world = in_project(json!({}), &[map("a", "1")]);
    assert_eq!(world.patch(json!({"metadata": {"namespace": "dev"}})).act("sync", json!({})), NOTHING);
    assert_has(world.condition("InvalidSpecError"), &["namespace dev are not served", "config.namespaces"]);
    assert_eq!(world.refusal.as_deref(), Some(world.condition("InvalidSpecError")));
    world.config = json!({"namespaces": ["argocd", "dev"]});
    assert_eq!(world.settle(), NOTHING);
    assert_has(world.condition("InvalidSpecError"), &["sourceNamespaces"]);
    world.strangers[0]["spec"]["sourceNamespaces"] = json!(["dev"]);
    assert_eq!(world.settle(), ["apply a"]);
}

#[test]
fn what_a_project_forbids_during_a_sync_is_not_written() {
    let later = object("Secret", "later", json!({"sync-wave": "1"}));
    let mut world = in_project(json!({}), &[object("Deployment", "db", json!({})), later]);
    assert_eq!(world.settle(), ["apply db"]);
    world.strangers[0]["spec"]["namespaceResourceBlacklist"] = json!([{"group": "", "kind": "Secret"}]);
    assert_eq!(world.set_health("db", wasmop_sdk::HealthState::Healthy).settle(), NOTHING);
    assert_has(world.condition("SyncError"), &["namespaceResourceBlacklist"]);
}

#[test]
fn a_global_project_adds_its_rules_to_the_projects_that_it_selects() {
    let (namespace, secret) = (object("Namespace", "x", json!({})), object("Secret", "x", json!({})));
    let rules = json!({
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace"}],
        "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}],
    });
    for (tier, global, manifest, refusal) in [
        ("prod", rules.clone(), &namespace, None),
        ("prod", rules.clone(), &secret, Some(("SyncError", "namespaceResourceBlacklist"))),
        ("dev", rules.clone(), &namespace, Some(("SyncError", "clusterResourceWhitelist"))),
        ("dev", Value::Null, &secret, None),
        ("prod", Value::Null, &secret, Some(("InvalidSpecError", "no AppProject \"all\""))),
        ("prod", json!({"syncWindows": [{"kind": "deny"}]}), &secret, Some(("InvalidSpecError", "syncWindows"))),
    ] {
        let mut world = in_project(json!({}), std::slice::from_ref(manifest));
        world.strangers[0]["metadata"]["labels"] = json!({"tier": tier});
        if !global.is_null() {
            let metadata = json!({"name": "all", "namespace": "argocd"});
            world.strangers.push(
                json!({"apiVersion": crate::API_VERSION, "kind": "AppProject", "metadata": metadata, "spec": global}),
            );
        }
        let entries = "[{projectName: all, labelSelector: {matchLabels: {tier: prod}}}]";
        world.strangers.push(settings("argocd-cm", json!({"globalProjects": entries})));
        assert_eq!(world.settle().is_empty(), refusal.is_some(), "{tier} {manifest}");
        if let Some((condition, text)) = refusal {
            assert_has(world.condition(condition), &[text]);
        }
    }
}

#[test]
fn a_subscription_to_notifications_gives_a_warning_and_stops_nothing() {
    let mut world = in_project(json!({}), &[map("a", "1")]);
    let key = "notifications.argoproj.io/subscribe.on-sync-failed.slack";
    world.patch(json!({"metadata": {"annotations": {key: "hunter2"}}}));
    assert_eq!((world.settle(), world.verdict), (vec!["apply a".into()], Some(wasmop_sdk::HealthState::Healthy)));
    assert_has(world.condition("NotificationWarning"), &["the Application", key, "sends no notifications"]);
    assert!(!world.app["status"].to_string().contains("hunter2"));

    world.strangers[0]["metadata"]["annotations"] = json!({"notifications.argoproj.io/subscriptions": "[]"});
    world.patch(json!({"metadata": {"annotations": {key: null}}})).settle();
    assert_has(world.condition("NotificationWarning"), &["its project team"]);
}
