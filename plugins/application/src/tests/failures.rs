//! A failure, or a dry run, is never taken for a success.

use serde_json::{Value, json};

use super::world::{NOTHING, World, assert_has, automated, map, object, with};
use crate::resource::items;

fn generated(annotations: Value) -> Value {
    with(object("Job", "", annotations), json!({"metadata": {"name": null, "generateName": "migrate-"}}))
}

/// An automated Application whose PreSync hook has failed, with no retry left.
fn exhausted() -> World {
    let spec = json!({"syncPolicy": {"automated": {"selfHeal": true}, "retry": {"limit": 0}}});
    let mut world = World::settled(spec, &[object("Job", "pre", json!({"hook": "PreSync"})), map("a", "1")]);
    world.end("pre", "Failed").settle();
    assert_has(world.condition("SyncError"), &["it ended"]);
    world
}

#[test]
fn hooks_that_would_get_one_name_fail_the_sync_until_a_commit_mends_them() {
    for second_wave in ["0", "1"] {
        let hooks =
            [generated(json!({"hook": "PreSync"})), generated(json!({"hook": "PreSync", "sync-wave": second_wave}))];
        let mut world = World::new(automated(json!({})), &[hooks[0].clone(), hooks[1].clone(), map("a", "1")]);
        assert_eq!(world.settle(), NOTHING);
        assert_has(world.condition("SyncError"), &["generateName", "migrate-"]);
        assert_eq!(world.commit(&[map("a", "1")]).settle(), ["apply a"]);
    }
}

#[test]
fn a_refusal_fails_a_manual_sync_with_a_condition() {
    let mut world = World::new(json!({}), &[map("a", "1")]);
    world.refused.push("a");
    world.sync(json!({}));
    assert_has(world.condition("SyncError"), &["ConfigMap web/a", "it is refused"]);
    world.refused.clear();
    world.sync(json!({}));
    assert_eq!((world.state(), world.condition("SyncError")), (["Synced", "Healthy", "Succeeded"], ""));
}

#[test]
fn a_refused_hook_is_recognised_though_its_name_has_moved_on_with_the_clock() {
    let mut world = World::new(json!({}), &[generated(json!({"hook": "PreSync"}))]);
    world.refused.push("migrate-c0ffee1-presync-1700000000");
    let unwritten = world.patch(json!({"operation": {"sync": {}}})).app.clone();
    world.call();
    // The host stores nothing of a result that it refuses whole.
    world.app = unwritten;
    assert_eq!((world.pass_time(1).settle(), world.state()[2]), (vec![], "Failed"));
}

#[test]
fn a_later_wave_that_is_refused_whole_fails_the_sync() {
    let mut world = World::new(json!({}), &[map("a", "1"), object("Job", "post", json!({"hook": "PostSync"}))]);
    world.refused.push("post");
    world.patch(json!({"operation": {"sync": {}}})).call();
    let stored = world.app.clone();
    world.call();
    world.app = stored;
    world.call();
    assert_eq!(world.state()[2], "Failed");
    assert_has(world.condition("SyncError"), &["Job web/post"]);
}

#[test]
fn a_running_hook_that_is_no_longer_rendered_is_still_waited_for() {
    let mut world = World::new(json!({}), &[object("Job", "pre", json!({"hook": "PreSync"})), map("a", "1")]);
    assert_eq!(world.sync(json!({})), ["apply pre"]);
    // As when a chart's `lookup` gets another answer.
    world.commits[0].remove("app/0.yaml");
    assert_eq!((world.settle(), world.state()[2]), (vec![], "Running"));
    world.objects.remove("pre");
    assert_eq!((world.settle(), world.state()[2]), (vec![], "Failed"));
}

#[test]
fn a_dry_run_or_a_mistake_does_not_restart_a_sync_whose_retries_are_used_up() {
    let mut world = exhausted();
    let misspelt = json!({"resources": [{"kind": "ConfigMap", "name": "b"}]});
    for request in [json!({"dryRun": true}), json!({"dryRun": true}), misspelt, json!({"nonsense": true})] {
        assert_eq!(world.sync(request), NOTHING);
        assert_has(world.condition("SyncError"), &["it ended"]);
    }
    let writes = world.app_writes;
    assert_eq!((world.pass_time(600).settle(), world.app_writes), (vec![], writes));
    assert_eq!(world.commit(&[map("a", "2")]).settle(), ["apply a"]);
}

#[test]
fn a_dry_run_does_not_start_a_sync_of_drift_where_no_history_is_kept() {
    let mut world = World::settled(with(automated(json!({})), json!({"revisionHistoryLimit": 0})), &[map("a", "1")]);
    world.edit("a", json!({"data": {"key": "2"}})).settle();
    assert_eq!(world.act("sync", json!({"dryRun": true})), NOTHING);
}

#[test]
fn a_dry_run_is_called_one_and_leaves_a_failure_and_its_hook() {
    let hook = object("Job", "pre", json!({"hook": "PreSync", "hook-delete-policy": "HookSucceeded"}));
    let mut world = World::new(json!({}), &[hook, map("a", "1")]);
    world.sync(json!({}));
    world.end("pre", "Failed").settle();
    let events = world.patch(json!({"operation": {"sync": {"dryRun": true}}})).prepare().reconcile().unwrap().events;
    assert!(events.iter().all(|event| event.message.to_lowercase().contains("dry run")), "{events:?}");
    assert_eq!(world.settle(), NOTHING);
    assert_has(world.text("/operationState/message"), &["dry run", "nothing was changed"]);
    assert_has(world.condition("SyncError"), &["it ended"]);
}

#[test]
fn a_dry_run_does_not_count_as_having_written_the_metadata_of_the_namespace() {
    let policy = json!({"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": {"labels": {"a": "1"}}});
    let mut world = World::new(json!({"syncPolicy": policy}), &[map("a", "1")]);
    world.sync(json!({"syncOptions": ["CreateNamespace=true"]}));
    world.patch(json!({"spec": {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"a": "2"}}}}}));
    assert_eq!((world.act("sync", json!({"dryRun": true})), world.state()[0]), (vec![], "OutOfSync"));
}

#[test]
fn a_sync_of_a_resource_that_is_not_there_is_an_error_and_is_not_retried() {
    let mut world = World::new(json!({}), &[map("a", "1")]);
    let resources = json!([{"kind": "ConfigMap", "name": "a"}, {"kind": "Configmap", "name": "b"}]);
    let operation = json!({"sync": {"resources": resources, "prune": true}, "retry": {"limit": 3}});
    assert_eq!((world.patch(json!({"operation": operation})).settle(), world.state()[2]), (vec![], "Error"));
    assert_has(world.text("/operationState/message"), &["operation.sync.resources[1]", "Configmap"]);
}

/// One file, as a fake repository with thousands is slow.
fn crowded(count: usize, name_length: usize) -> World {
    let objects: Vec<_> = (0..count).map(|index| map(&format!("{index:a>name_length$}"), "1")).collect();
    World::new(automated(json!({})), &[json!({"apiVersion": "v1", "kind": "List", "items": objects})])
}

fn settle_within_etcds_limit(world: &mut World) {
    while world.call() {
        assert!(world.app.to_string().len() < 1536 << 10);
    }
}

#[test]
fn a_status_that_etcd_would_refuse_is_shortened() {
    let mut world = crowded(500, 47);
    world.patch(json!({"spec": {"info": [{"name": "ballast", "value": "x".repeat(1270 << 10)}]}}));
    world.config = json!({"resourceHealth": true});
    settle_within_etcds_limit(&mut world);
    assert_eq!((world.state(), world.objects.len()), (["Synced", "Healthy", "Succeeded"], 500));
    assert_eq!(items(&world.app["status"]["resources"]).count(), 500);
    assert!(world.app.to_string().len() < 1408 << 10);
}

#[test]
fn a_sync_whose_progress_cannot_be_stored_is_refused_first() {
    let mut world = crowded(7000, 240);
    settle_within_etcds_limit(&mut world);
    assert_eq!(world.log, NOTHING);
    assert_has(world.condition("SyncError"), &["7000 objects", "split"]);
    assert_has(world.condition("StatusShortenedWarning"), &["status.resources"]);
}
