use serde_json::{Value, json};

use super::world::{NOTHING, World, assert_has, automated, map, marked, object, with};

pub fn settings(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "argocd"}, "data": data})
}

fn healing(data: Value, objects: &[Value]) -> World {
    let mut world = World::new(automated(json!({"selfHeal": true, "prune": true})), objects);
    world.strangers.push(settings("argocd-cm", data));
    world.settle();
    world
}

#[test]
fn differences_are_ignored_as_argocd_cm_says_at_the_time() {
    let rule = "jsonPointers: [/data/key]";
    for data in [
        json!({"resource.customizations.ignoreDifferences.ConfigMap": rule}),
        json!({"resource.customizations.ignoreDifferences.all": "jqPathExpressions: [.data]"}),
        json!({"resource.customizations": format!("ConfigMap:\n  ignoreDifferences: '{rule}'")}),
    ] {
        let mut world = healing(data, &[map("a", "1")]);
        assert_eq!(world.edit("a", json!({"data": {"key": "20"}})).pass_time(600).settle(), NOTHING);
        world.strangers = vec![settings("argocd-cm", json!({"resource.customizations.ignoreDifferences.Pod": rule}))];
        assert_eq!(world.settle(), ["apply a"]);
    }
}

#[test]
fn the_rules_of_an_aggregated_role_can_be_ignored() {
    let role = |name, more| {
        let base = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "rules": [{"verbs": ["list"]}]});
        with(with(object("ClusterRole", name, json!({})), base), more)
    };
    let roles = [role("sum", json!({"aggregationRule": {"clusterRoleSelectors": []}})), role("plain", json!({}))];
    let mut world = healing(json!({"resource.compareoptions": "ignoreAggregatedRoles: true"}), &roles);
    let rules = json!({"rules": [{"verbs": ["get"]}]});
    assert_eq!(world.edit("sum", rules.clone()).edit("plain", rules).pass_time(600).settle(), ["apply plain"]);
}

#[test]
fn tracking_follows_argocd_cm_unless_the_config_sets_it() {
    let data = json!({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "a.io/app"});
    assert_eq!(healing(data.clone(), &[map("a", "1")]).live("a")["metadata"]["labels"], json!({"a.io/app": "shop"}));
    let mut world = World::new(automated(json!({})), &[map("a", "1")]);
    world.strangers.push(settings("argocd-cm", data));
    world.config = json!({"instanceLabelKey": "own"});
    world.settle();
    assert_eq!(world.live("a")["metadata"]["labels"], json!({"own": "shop"}));
}

#[test]
fn an_excluded_kind_is_neither_applied_nor_pruned_nor_deleted() {
    for data in [
        json!({"resource.exclusions": "[{apiGroups: [''], kinds: [Secret], clusters: ['https://kubernetes.*']}]"}),
        json!({"resource.inclusions": "[{kinds: [ConfigMap]}]"}),
    ] {
        let secret = |name| object("Secret", name, json!({}));
        let elsewhere = json!({"resource.inclusions": "[{kinds: [Pod], clusters: [https://other]}]"});
        let mut world = healing(elsewhere, &[secret("old")]);
        world.strangers = vec![settings("argocd-cm", data)];
        assert_eq!(world.commit(&[map("a", "1"), secret("new")]).settle(), ["apply a"]);
        assert_has(world.condition("ExcludedResourceWarning"), &["Secret web/new"]);
        assert_eq!(world.delete(&["resources-finalizer.argocd.argoproj.io"]), ["delete a"]);
    }
}

#[test]
fn a_setting_that_is_wrong_or_not_supported_is_named() {
    for (key, value, condition) in [
        ("globalProjects", "[{name: all}]", "InvalidSpecError"),
        ("application.sync.impersonation.enabled", "true", "InvalidSpecError"),
        ("cluster.inClusterEnabled", "false", "InvalidSpecError"),
        ("application.resourceTrackingMethod", "labels", "InvalidSpecError"),
        ("timeout.reconciliation", "soon", "UnsupportedSettingWarning"),
        ("resource.exclusions", "kinds: 1", "InvalidSpecError"),
        ("resource.customizations.ignoreDifferences.all", "jsonPointers: [spec]", "InvalidSpecError"),
        ("resource.compareoptions", "ignoreResourceStatusField: none", "UnsupportedSettingWarning"),
    ] {
        let world = healing(json!({key: value}), &[map("a", "1")]);
        assert_has(world.condition(condition), &["argocd-cm", key]);
        assert_eq!(world.objects.is_empty(), condition == "InvalidSpecError", "{key}");
    }
    let harmless = json!({"url": "https://a", "timeout.reconciliation": "1m30s", "kustomize.buildOptions": "--x"});
    assert_eq!(healing(harmless, &[map("a", "1")]).state()[0], "Synced");
}

#[test]
fn the_poll_interval_may_be_in_days() {
    let world = healing(json!({"timeout.reconciliation": "1d"}), &[map("a", "1")]);
    assert_eq!((world.state()[0], world.condition("UnsupportedSettingWarning")), ("Synced", ""));
}

#[test]
fn an_object_of_another_installation_is_not_pruned() {
    let mark = "argocd.argoproj.io/installation-id";
    let of = |id, name| marked("shop", with(map(name, "1"), json!({"metadata": {"annotations": {mark: id}}})));
    let mut world = World::new(automated(json!({"prune": true})), &[map("a", "1")]);
    world.strangers =
        vec![settings("argocd-cm", json!({"installationID": "one"})), of("one", "old"), of("two", "theirs")];
    let listed =
        ["old", "theirs"].map(|name| json!({"version": "v1", "kind": "ConfigMap", "namespace": "web", "name": name}));
    world.patch(json!({"status": {"resources": listed}}));
    let log = world.settle();
    assert!(log.contains(&"delete old".into()) && !log.iter().any(|line| line.contains("theirs")), "{log:?}");
    assert_eq!(world.live("a")["metadata"]["annotations"][mark], "one");
}

#[test]
fn namespaces_come_from_the_command_parameters() {
    for (listed, is_served) in [("a, team-*", true), ("/^team-.$/", true), ("other", false)] {
        let mut world = World::new(automated(json!({})), &[map("a", "1")]);
        world.strangers.push(settings("argocd-cmd-params-cm", json!({"application.namespaces": listed})));
        world.patch(json!({"metadata": {"namespace": "team-a"}})).settle();
        assert_eq!(world.objects.len(), usize::from(is_served), "{listed}");
    }
}

#[test]
fn argo_cds_stopped_controller_stays_stopped() {
    let name = "argocd-application-controller";
    let controller =
        |replicas: u8| with(object("Deployment", name, json!({})), json!({"spec": {"replicas": replicas}}));
    for (control_plane, live, expected) in
        [("web", Some(0), 0), ("web", None, 0), ("web", Some(2), 1), ("a", Some(0), 1)]
    {
        let mut world = World::new(automated(json!({"selfHeal": true})), &[controller(1)]);
        world.config = json!({"controlPlaneNamespace": control_plane});
        world.strangers.extend(live.map(|replicas| marked("shop", controller(replicas))));
        world.patch(json!({"metadata": {"namespace": control_plane}})).settle();
        world.sync(json!({}));
        assert_eq!(world.live(name)["spec"]["replicas"], expected, "{control_plane} {live:?}");
        assert_eq!(world.condition("StoppedControllerWarning").contains(name), expected == 0);
    }
}

#[test]
fn orphans_are_counted_where_the_project_asks_for_a_warning() {
    let placed =
        |kind, name| with(object(kind, name, json!({})), json!({"metadata": {"namespace": "web", "uid": name}}));
    let owned = |name, owner| with(placed("Pod", name), json!({"metadata": {"ownerReferences": [{"uid": owner}]}}));
    for (monitor, expected) in [
        (json!({"warn": false}), ""),
        (json!({}), ""),
        (json!({"warn": true}), "Application has 4 orphaned resources"),
        (json!({"warn": true, "ignore": [{"kind": "Secret", "name": "st*"}]}), "Application has 2 orphaned resources"),
    ] {
        let everywhere = json!([{"server": "*", "namespace": "*"}]);
        let spec = json!({"sourceRepos": ["*"], "destinations": everywhere, "orphanedResources": monitor});
        let metadata = json!({"name": "default", "namespace": "argocd"});
        let mut world = World::new(automated(json!({})), &[map("a", "1")]);
        world.strangers = vec![
            json!({"apiVersion": crate::API_VERSION, "kind": "AppProject", "metadata": metadata, "spec": spec}),
            with(world.app.clone(), json!({"metadata": {"name": "other"}})),
            placed("Secret", "stray"),
            owned("of-stray", "stray"),
            placed("Service", "plain"),
            marked("gone", placed("Service", "left")),
            marked("other", placed("Service", "theirs")),
            owned("of-theirs", "theirs"),
            placed("ConfigMap", "kube-root-ca.crt"),
        ];
        assert_eq!(world.settle(), ["apply a"]);
        assert_eq!(world.condition("OrphanedResourceWarning"), expected);
    }
}

#[test]
fn a_git_lfs_pointer_is_an_error_and_prunes_nothing() {
    let mut world = World::settled(automated(json!({"prune": true})), &[map("a", "1"), map("b", "1")]);
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";
    assert_eq!(world.write(&[("app/1.yaml", pointer)]).settle(), NOTHING);
    assert_has(world.condition("ComparisonError"), &["app/1.yaml", "Git LFS"]);
}
