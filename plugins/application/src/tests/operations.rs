use std::time::Duration;

use serde_json::{Value, json};
use wasmop_sdk::{HealthState, Propagation};

use super::world::{NOTHING, URL, World, assert_has, automated, map, marked, object, with};
use crate::api::Retry;

fn in_wave(kind: &str, name: &str, wave: i32) -> Value {
    object(kind, name, json!({"sync-wave": wave.to_string()}))
}

fn with_option(name: &str, option: &str) -> Value {
    object("ConfigMap", name, json!({"sync-options": option}))
}

fn synced(objects: &[Value]) -> World {
    let mut world = World::new(json!({}), objects);
    world.sync(json!({}));
    world
}

#[test]
fn a_manual_sync_prunes_only_when_asked() {
    let mut world = synced(&[map("a", "1"), map("b", "1")]);
    assert_eq!(world.commit(&[map("a", "2")]).sync(json!({})), ["apply a"]);
    assert_eq!(world.text("/operationState/syncResult/resources/0/status"), "PruneSkipped");
    assert_eq!(world.state(), ["OutOfSync", "Healthy", "Succeeded"]);
    assert_eq!(world.act("sync", json!({"prune": true})), ["delete b"]);
}

#[test]
fn dry_and_partial_syncs_leave_no_history() {
    let mut world = World::new(json!({}), &[map("a", "1"), map("b", "1")]);
    assert_eq!(world.act("sync", json!({"dryRun": true})), NOTHING);
    assert_eq!(world.text("/operationState/syncResult/resources/1/message"), "applied (dry run)");
    assert_eq!(world.sync(json!({"resources": [{"kind": "ConfigMap", "name": "b"}]})), ["apply b"]);
    assert_eq!((world.state()[2], world.history().len()), ("Succeeded", 0));
}

#[test]
fn an_operation_may_bring_a_revision_or_manifests() {
    let mut world = World::new(json!({}), &[map("a", "old")]);
    world.commit(&[map("a", "new")]).act("sync", json!({"revision": "c0ffee1"}));
    assert_eq!((&world.live("a")["data"]["key"], world.state()[0]), (&json!("old"), "OutOfSync"));
    assert_eq!(world.sync(json!({"manifests": [map("local", "1").to_string()]})), ["apply local"]);
}

#[test]
fn a_null_in_an_operations_values_is_recorded_as_text_which_a_merge_patch_keeps() {
    let mut world = World::new(json!({}), &[]);
    let source = json!({"repoURL": URL, "helm": {"valuesObject": {"gone": null}}});
    world.app["operation"] = json!({"sync": {"source": source}});
    world.settle();
    assert_eq!(world.text("/operationState/operation/sync/source/helm/values"), r#"{"gone":null}"#);
}

#[test]
fn a_rollback_applies_an_entry_of_the_history_without_hooks() {
    let hook = object("ConfigMap", "hook", json!({"hook": "PreSync"}));
    let mut world = synced(&[map("a", "1"), hook]);
    world.commit(&[map("a", "2"), map("b", "1")]).sync(json!({}));
    assert_eq!(world.act("rollback", json!({"id": 0, "prune": true})), ["delete b", "apply a"]);
    assert_eq!((world.state()[0], world.history()), ("OutOfSync", vec!["c0ffee1", "c0ffee2", "c0ffee1"]));
    assert_eq!(world.act("rollback", json!({})), ["apply a", "apply b"]);
    world.act("rollback", json!({"id": 9}));
    assert_has(&world.refusal.unwrap(), &["no entry 9", "[0, 1, 2, 3]"]);
}

#[test]
fn under_automation_a_rollback_or_another_revision_is_refused_with_the_remedy() {
    let mut world = World::settled(automated(json!({})), &[map("a", "1")]);
    world.commit(&[map("a", "2")]).settle();
    for (action, arguments) in [("rollback", json!({"id": 0})), ("sync", json!({"revision": "c0ffee1"}))] {
        assert_eq!(world.act(action, arguments), NOTHING);
        assert_has(world.refusal.as_ref().unwrap(), &["automated.enabled to false"]);
    }
}

#[test]
fn the_history_keeps_to_its_limit() {
    let mut world = World::settled(with(automated(json!({})), json!({"revisionHistoryLimit": 2})), &[map("a", "1")]);
    world.commit(&[map("a", "2")]).settle();
    world.commit(&[map("a", "3")]).settle();
    assert_eq!((world.history(), &world.app["status"]["history"][1]["id"]), (vec!["c0ffee2", "c0ffee3"], &json!(2)));
}

#[test]
fn waves_wait_for_health_and_kinds_go_in_order() {
    let objects =
        [in_wave("Deployment", "last", 5), in_wave("Deployment", "db", -1), in_wave("Secret", "z", -1), map("a", "1")];
    let mut world = World::new(json!({}), &objects);
    assert_eq!(world.sync(json!({})), ["apply z", "apply db"]);
    world.act("sync", json!({}));
    assert_has(world.refusal.as_ref().unwrap(), &["in progress"]);
    assert_eq!(world.set_health("db", HealthState::Healthy).settle(), ["apply a", "apply last"]);
    assert_eq!(world.state(), ["Synced", "Progressing", "Succeeded"]);
}

#[test]
fn a_degraded_wave_fails_the_sync() {
    let mut world = synced(&[in_wave("Deployment", "db", -1), map("a", "1")]);
    assert_eq!(world.set_health("db", HealthState::Degraded).settle(), NOTHING);
    assert_eq!((world.state()[2], world.text("/operationState/message")), ("Failed", "Deployment web/db: the cause"));
}

#[test]
fn prunes_go_through_their_waves_in_reverse_and_wait() {
    let mut world = synced(&[in_wave("ConfigMap", "low", 0), in_wave("ConfigMap", "high", 1)]);
    world.edit("high", json!({"metadata": {"finalizers": ["slow"]}}));
    assert_eq!(world.commit(&[]).sync(json!({"prune": true})), ["delete high"]);
    world.objects.remove("high");
    assert_eq!((world.settle(), world.state()[2]), (vec!["delete low".into()], "Succeeded"));
}

#[test]
fn prune_last_waits_until_the_rest_is_healthy() {
    let mut world = synced(&[map("old", "1")]);
    let request = json!({"prune": true, "syncOptions": ["PruneLast=true", "PrunePropagationPolicy=orphan"]});
    assert_eq!(world.commit(&[in_wave("Deployment", "new", 3)]).sync(request), ["apply new"]);
    world.set_health("new", HealthState::Healthy).call();
    assert_eq!(world.last_pass[0].0.options.propagation, Some(Propagation::Orphan));
    assert_eq!(world.settle(), ["delete old"]);
}

#[test]
fn pruning_can_be_forbidden_or_need_a_fresh_approval() {
    let mut world = synced(&[with_option("kept", "Prune=false"), with_option("asked", "Prune=confirm")]);
    let approval = |time| json!({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": time}}});
    assert_eq!(world.patch(approval("2020-01-01T00:00:00Z")).commit(&[]).sync(json!({"prune": true})), NOTHING);
    assert_has(world.text("/operationState/message"), &["ConfigMap web/asked", "deletion-approved"]);
    assert_eq!(world.app["status"]["resources"][0]["requiresDeletionConfirmation"], true);
    assert_eq!(world.patch(approval("2023-11-14T22:13:21Z")).settle(), ["delete asked"]);
    assert_eq!(world.state(), ["OutOfSync", "Healthy", "Succeeded"]);
}

#[test]
fn an_extraneous_object_can_be_left_out_of_the_sync_status() {
    let mut world = synced(&[object("ConfigMap", "a", json!({"compare-options": "IgnoreExtraneous"}))]);
    world.commit(&[]).settle();
    assert_eq!((world.state()[0], world.text("/resources/0/status")), ("Synced", "OutOfSync"));
}

#[test]
fn force_with_replace_makes_the_object_anew_unless_only_differences_are_applied() {
    let mut world = synced(&[with_option("a", "Force=true,Replace=true"), with_option("b", "Replace=true")]);
    assert!(world.applied["a"].options.recreate && !world.applied["b"].options.recreate);
    assert_eq!(world.sync(json!({})), ["delete a", "apply a"]);
    assert_eq!(world.sync(json!({"syncOptions": ["ApplyOutOfSyncOnly=true"]})), NOTHING);
}

#[test]
fn the_namespace_is_created_first_and_then_let_go() {
    let spec = json!({"syncPolicy": {"automated": {"prune": true}, "syncOptions": ["CreateNamespace=true"]}});
    let mut world = World::new(spec, &[object("ConfigMap", "hook", json!({"hook": "PreSync"})), map("a", "1")]);
    world.namespaces.clear();
    assert_eq!(world.settle(), ["apply web", "apply hook", "apply a", "release web"]);
    assert_eq!(world.commit(&[map("a", "2")]).settle(), ["apply a"]);
}

#[test]
fn a_change_of_managed_namespace_metadata_is_synced() {
    let labels = |team| json!({"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": team}}}});
    let spec = json!({"syncPolicy": {"automated": {}, "syncOptions": ["CreateNamespace=true"]}});
    let mut world = World::settled(with(spec, labels("a")), &[map("a", "1")]);
    assert_eq!(world.patch(json!({"spec": labels("b")})).settle(), ["apply web"]);
    assert_eq!((&world.live("web")["metadata"]["labels"]["team"], world.state()[0]), (&json!("b"), "Synced"));
}

#[test]
fn an_object_of_another_application_gives_a_warning_and_can_fail_the_sync() {
    let mut world = World::new(json!({}), &[map("a", "1"), map("b", "1")]);
    world.strangers.push(marked("other", map("b", "1")));
    assert_eq!(world.sync(json!({"syncOptions": ["FailOnSharedResource=true"]})), NOTHING);
    assert_has(world.condition("SharedResourceWarning"), &["ConfigMap web/b", "other"]);
    assert_eq!(world.state()[2], "Failed");
    assert_eq!(world.sync(json!({})), ["apply a", "apply b"]);
}

#[test]
fn an_operation_is_ended_by_terminating_it_or_removing_it() {
    for stop in [json!({"status": {"operationState": {"phase": "Terminating"}}}), json!({"operation": null})] {
        let mut world = synced(&[object("Job", "hook", json!({"hook": "PreSync"})), map("a", "1")]);
        assert_eq!(world.patch(stop).settle(), ["delete hook"]);
        assert_eq!((world.state()[2], world.app.get("operation")), ("Failed", None));
    }
}

#[test]
fn an_operation_that_replaces_a_running_one_is_carried_out() {
    let mut world = synced(&[object("Job", "hook", json!({"hook": "PreSync"})), map("a", "1")]);
    assert_eq!(world.sync(json!({"syncStrategy": {"apply": {}}})), ["delete hook", "apply a"]);
}

#[test]
fn a_manual_retry_follows_new_commits_only_with_refresh() {
    for (refresh, expected) in [(false, "old"), (true, "new")] {
        let mut world = World::new(json!({}), &[map("a", "old")]);
        world.refused.push("a");
        world.patch(json!({"operation": {"sync": {}, "retry": {"limit": 1, "refresh": refresh}}})).settle();
        world.refused.clear();
        world.commit(&[map("a", "new")]).settle();
        world.pass_time(5).settle();
        assert_eq!((&world.live("a")["data"]["key"], world.state()[2]), (&json!(expected), "Succeeded"));
    }
}

#[test]
fn backoff_grows_by_its_factor_up_to_its_cap_and_never_overflows() {
    let retry = json!({"limit": -1, "backoff": {"duration": "3", "factor": 10, "maxDuration": "1h30m"}});
    let retry: Retry = serde_json::from_value(retry).unwrap();
    assert_eq!([0, 1, 3, 4, u32::MAX].map(|retries| retry.delay(retries).as_secs()), [3, 30, 3000, 5400, 5400]);
    assert!(retry.allows(u32::MAX));
}

#[test]
fn a_restart_of_the_host_at_any_point_repeats_nothing() {
    let hook = |name, phase| object("ConfigMap", name, json!({"hook": phase}));
    let objects = [hook("pre", "PreSync"), map("a", "1"), in_wave("ConfigMap", "b", 1), hook("post", "PostSync")];
    for calls in 0..6 {
        let mut world = World::new(automated(json!({})), &objects);
        for _ in 0..calls {
            world.call();
        }
        world.last_pass.clear();
        assert_eq!(world.settle(), ["apply pre", "apply a", "apply b", "apply post"], "after {calls} calls");
        assert_eq!(world.history().len(), 1);
    }
}

#[test]
fn an_outage_during_a_sync_only_delays_it() {
    let mut world = synced(&[object("Job", "hook", json!({"hook": "PreSync"})), map("a", "1")]);
    let commits = std::mem::take(&mut world.commits);
    assert_eq!(world.end("hook", "Complete").settle(), NOTHING);
    assert_eq!((world.state()[2], world.requeue), ("Running", Some(Duration::from_secs(2))));
    world.commits = commits;
    assert_eq!(world.settle(), ["apply a"]);
}
