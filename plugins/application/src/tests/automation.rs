use std::time::Duration;

use serde_json::json;
use wasmop_sdk::HealthState;

use super::world::{NOTHING, World, assert_has, automated, map, marked, object, with};

#[test]
fn an_ordinary_sync_takes_three_writes_and_an_idle_call_none() {
    let mut world = World::new(automated(json!({})), &[object("Deployment", "web", json!({})), map("a", "1")]);
    assert_eq!(world.settle(), ["apply a", "apply web"]);
    assert_eq!(world.state(), ["Synced", "Progressing", "Succeeded"]);
    world.set_health("web", HealthState::Healthy).settle();
    assert_eq!((world.state(), world.app_writes), (["Synced", "Healthy", "Succeeded"], 3));
    assert_eq!((world.history(), world.app.get("operation")), (vec!["c0ffee1"], None));
    assert!(!world.pass_time(3600).call());
    assert_eq!(world.requeue, None);
}

#[test]
fn a_new_commit_is_applied_and_prunes() {
    let mut world = World::settled(automated(json!({"prune": true})), &[map("a", "1"), map("b", "1")]);
    assert_eq!(world.commit(&[map("a", "2")]).settle(), ["delete b", "apply a"]);
    assert_eq!((world.state(), world.history()), (["Synced", "Healthy", "Succeeded"], vec!["c0ffee1", "c0ffee2"]));
}

#[test]
fn without_prune_a_removed_file_stays_out_of_sync_and_starts_no_operation() {
    let mut world = World::settled(automated(json!({"selfHeal": true})), &[map("a", "1"), map("b", "1")]);
    let operation = world.app["status"]["operationState"].clone();
    assert_eq!(world.commit(&[map("a", "1")]).pass_time(600).settle(), NOTHING);
    assert_eq!((world.state()[0], &world.app["status"]["operationState"]), ("OutOfSync", &operation));
    assert_eq!(world.app["status"]["resources"][1]["requiresPruning"], true);
    assert_eq!(world.patch(json!({"spec": automated(json!({"prune": true}))})).settle(), ["delete b"]);
}

#[test]
fn drift_is_healed_only_with_self_heal_and_without_hooks_or_history() {
    let hook = object("ConfigMap", "hook", json!({"hook": "PreSync"}));
    let mut world = World::settled(automated(json!({})), &[map("a", "1"), hook]);
    assert_eq!(world.edit("a", json!({"data": {"key": "by hand"}})).settle(), NOTHING);
    assert_eq!(world.state()[0], "OutOfSync");
    assert_eq!(world.patch(json!({"spec": automated(json!({"selfHeal": true}))})).settle(), ["apply a"]);
    assert_eq!((world.state()[0], world.history().len()), ("Synced", 1));
}

#[test]
fn repeated_heals_wait_longer_each_time_until_a_quiet_spell() {
    let mut world = World::settled(automated(json!({"selfHeal": true})), &[map("a", "1")]);
    let drift = |world: &mut World| world.edit("a", json!({"data": {"key": "by hand"}})).settle();
    assert_eq!(drift(&mut world), ["apply a"]);
    for delay in [2, 6, 18, 54, 162, 300, 300] {
        assert_eq!(drift(&mut world), NOTHING);
        assert_eq!(world.requeue, Some(Duration::from_secs(delay)));
        assert_eq!(world.pass_time(delay).settle(), ["apply a"]);
    }
    assert_eq!(drift(world.pass_time(330)), ["apply a"]);
    drift(&mut world);
    assert_eq!(world.requeue, Some(Duration::from_secs(2)));
}

#[test]
fn an_emptied_folder_is_not_pruned_even_if_an_object_has_a_copied_mark() {
    let mut world = World::settled(automated(json!({"prune": true})), &[map("a", "1")]);
    world.strangers.push(with(world.live("a").clone(), json!({"metadata": {"name": "copy"}})));
    let listed = json!([{"version": "v1", "kind": "ConfigMap", "namespace": "web", "name": "copy"}]);
    assert_eq!(world.patch(json!({"status": {"resources": listed}})).commit(&[]).settle(), NOTHING);
    assert_has(world.condition("SyncError"), &["allowEmpty"]);
    assert_eq!(world.patch(json!({"spec": automated(json!({"allowEmpty": true}))})).settle(), ["delete a"]);
    assert_eq!((world.state()[0], world.condition("SyncError")), ("Synced", ""));
}

#[test]
fn a_failed_sync_is_retried_with_backoff_and_then_left_alone() {
    let mut world = World::new(automated(json!({"selfHeal": true})), &[map("a", "1")]);
    world.refused.push("a");
    for delay in [5, 10, 20, 40, 80] {
        world.settle();
        assert_eq!((world.state()[2], world.requeue), ("Running", Some(Duration::from_secs(delay))));
        assert_has(world.condition("SyncError"), &["ConfigMap web/a: it is refused", "Retrying"]);
        world.pass_time(delay);
    }
    world.settle();
    assert_has(world.condition("SyncError"), &["Failed sync attempt to c0ffee1", "retried 5 times"]);
    world.refused.clear();
    assert_eq!((world.pass_time(3600).settle(), world.state()[2]), (vec![], "Failed"));
    assert_eq!(world.commit(&[map("a", "1")]).settle(), ["apply a"]);
}

#[test]
fn the_fix_for_a_commit_that_is_being_retried_runs_at_once() {
    let mut world = World::new(automated(json!({})), &[map("a", "1")]);
    world.refused.push("a");
    world.settle();
    world.refused.clear();
    assert_eq!(world.commit(&[map("a", "2")]).settle(), ["apply a"]);
    assert_eq!((world.state()[2], world.history(), world.condition("SyncError")), ("Succeeded", vec!["c0ffee2"], ""));
}

#[test]
fn a_new_commit_replaces_a_sync_that_waits_for_health_but_not_one_that_runs_a_hook() {
    let later = object("ConfigMap", "later", json!({"sync-wave": "1"}));
    let mut world = World::settled(automated(json!({})), &[object("Deployment", "stuck", json!({})), later.clone()]);
    assert_eq!(world.text("/operationState/message"), "waiting for healthy state of Deployment web/stuck");
    assert_eq!(world.commit(&[later]).settle(), ["apply later"]);

    let migration = object("Job", "migrate", json!({"hook": "PreSync"}));
    let mut world = World::settled(automated(json!({})), &[migration, map("a", "1")]);
    assert_eq!(world.commit(&[map("a", "2")]).settle(), NOTHING);
    assert_eq!(world.end("migrate", "Complete").settle(), ["apply a", "apply a"]);
    assert_eq!(world.history(), ["c0ffee1", "c0ffee2"]);
}

#[test]
fn a_new_destination_namespace_is_synced_at_the_same_revision() {
    let mut world = World::settled(automated(json!({})), &[map("a", "1")]);
    world.objects.clear();
    assert_eq!(world.patch(json!({"spec": {"destination": {"namespace": "other"}}})).settle(), ["apply a"]);
    assert_eq!(world.live("a")["metadata"]["namespace"], "other");
}

#[test]
fn objects_from_argo_cd_are_adopted_unchanged_and_its_leftovers_pruned() {
    let mut world = World::new(json!({}), &[map("a", "1")]);
    world.strangers = vec![marked("shop", map("a", "1")), marked("shop", map("old", "1"))];
    let listed = json!([{"version": "v1", "kind": "ConfigMap", "namespace": "web", "name": "old"}]);
    let history = json!([{"id": 7, "revision": "abc", "deployedAt": "2023-01-01T00:00:00Z"}]);
    assert_eq!(world.patch(json!({"status": {"resources": listed, "history": history}})).settle(), ["apply a"]);
    assert_eq!((world.live("a"), world.state()), (&marked("shop", map("a", "1")), ["OutOfSync", "Healthy", ""]));
    assert_eq!(world.sync(json!({"prune": true})), ["delete old"]);
    assert_eq!(world.app["status"]["history"][1]["id"], 8);
}

#[test]
fn an_object_with_an_owner_is_never_pruned() {
    let mut world = World::settled(automated(json!({"prune": true})), &[map("a", "1"), map("b", "1")]);
    world.edit("b", json!({"metadata": {"ownerReferences": [{"name": "someone"}]}}));
    assert_eq!((world.commit(&[map("a", "1")]).settle(), world.state()[0]), (vec![], "Synced"));
}

#[test]
fn the_refresh_annotation_is_removed_and_moves_reconciled_at() {
    let mut world = World::settled(json!({}), &[]);
    world.pass_time(60).patch(json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}})).settle();
    assert_eq!(
        (&world.app["metadata"]["annotations"], world.text("/reconciledAt")),
        (&json!({}), "2023-11-14T22:14:20Z")
    );
}

#[test]
fn health_is_the_worst_of_the_objects_that_count() {
    let ignored = object("Deployment", "ignored", json!({"ignore-healthcheck": "true"}));
    let objects = [object("Deployment", "a", json!({})), object("Deployment", "b", json!({})), ignored];
    let mut world = World::settled(automated(json!({})), &objects);
    world.set_health("a", HealthState::Suspended).set_health("b", HealthState::Healthy);
    world.set_health("ignored", HealthState::Degraded).settle();
    assert_eq!((world.state()[1], world.text("/resources/0/health/status")), ("Suspended", ""));
    world.config = json!({"resourceHealth": true});
    world.set_health("b", HealthState::Degraded).settle();
    assert_eq!((world.state()[1], world.text("/health/message")), ("Degraded", "Deployment web/b: the cause"));
    assert_eq!(world.text("/resources/0/health/status"), "Suspended");
}

#[test]
fn a_dry_partial_or_wrong_operation_does_not_set_off_an_automated_sync() {
    let partial = json!({"resources": [{"kind": "ConfigMap", "name": "b"}]});
    for request in [json!({"dryRun": true}), partial, json!({"revision": "nope"}), json!({"prune": "yes"})] {
        let mut world = World::settled(automated(json!({})), &[map("a", "1"), map("b", "1")]);
        assert_eq!(world.edit("a", json!({"data": {"key": "hotfix"}})).sync(request), NOTHING);
        assert_eq!(world.commit(&[map("a", "2"), map("b", "1")]).settle(), ["apply a"]);
    }
}

#[test]
fn a_namespace_that_is_in_use_is_neither_pruned_nor_deleted_once_it_leaves_the_sources() {
    let objects = [map("a", "1"), object("Namespace", "web", json!({}))];
    let mut world = World::settled(automated(json!({"prune": true})), &objects);
    assert_eq!((world.commit(&objects[..1]).settle(), world.state()[0]), (vec![], "Synced"));
    assert_eq!(world.delete(&["resources-finalizer.argocd.argoproj.io"]), ["delete a"]);
}
