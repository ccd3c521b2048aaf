use serde_json::{Value, json};
use wasmop_sdk::HealthState;

use super::world::{NOTHING, URL, World, assert_has, automated, map, object};
use crate::resource::{Resource, items};

fn asking(name: &str, option: &str, wave: &str) -> Value {
    object("ConfigMap", name, json!({"sync-options": option, "sync-wave": wave}))
}

fn synced(spec: Value, objects: &[Value]) -> World {
    let mut world = World::new(spec, objects);
    world.sync(json!({}));
    world
}

fn awaiting(world: &World) -> Vec<&str> {
    let results = items(&world.app["status"]["operationState"]["syncResult"]["resources"]);
    results.filter(|result| result.text("/message").contains("approval")).map(|result| result.text("/name")).collect()
}

#[test]
fn chosen_objects_are_synced_and_a_name_that_fits_none_is_refused() {
    let mut world = World::settled(json!({}), &[map("a", "1"), map("b", "1"), map("c", "1")]);
    for (resources, cause) in [("configmap/x", "not in status.resources"), ("a", "KIND/NAME"), (" ", "no object")] {
        assert_eq!(world.act("sync", json!({"resources": resources})), NOTHING);
        assert_has(world.refusal.as_ref().unwrap(), &["resources", cause]);
    }
    assert_eq!(world.act("sync", json!({"resources": "configmap/a, ConfigMap./web/c"})), ["apply a", "apply c"]);
}

#[test]
fn a_confirmed_sync_applies_its_revision_and_deletes_only_what_it_named() {
    let mut world = synced(json!({}), &[map("a", "1"), map("b", "1"), map("c", "1"), map("d", "1")]);
    world.commit(&[map("a", "2"), map("d", "1")]).settle();
    world.commit(&[map("a", "3")]).settle();
    let confirmed = json!({"revision": "c0ffee2", "prune": true, "deletions": "ConfigMap./web/b"});
    assert_eq!(world.act("sync", confirmed), ["delete b", "apply a"]);
    assert_eq!(world.live("a")["data"]["key"], "2");
    assert_eq!(world.act("sync", json!({"prune": true, "deletions": ""})), ["apply a"]);
}

#[test]
fn each_of_several_sources_takes_its_own_revision() {
    let sources = json!([{"repoURL": URL, "path": "app"}, {"repoURL": URL, "path": "more"}]);
    let mut world = World::new(json!({"source": null, "sources": sources}), &[map("a", "1")]);
    world.write(&[("more/b.yaml", &map("b", "1").to_string())]).write(&[("app/0.yaml", &map("a", "2").to_string())]);
    world.act("sync", json!({"revision": "c0ffee2"}));
    assert_has(world.refusal.as_ref().unwrap(), &["each of the 2 sources"]);
    assert_eq!(world.act("sync", json!({"revision": "c0ffee1, c0ffee3"})), ["apply a", "apply b"]);
    assert_eq!(world.live("a")["data"]["key"], "1");
}

#[test]
fn the_compared_revision_may_be_synced_under_automation_but_not_for_another_spec() {
    let mut world = World::settled(automated(json!({})), &[map("a", "1")]);
    world.act("sync", json!({"revision": "c0ffee1"}));
    assert_eq!((&world.refusal, world.history().len()), (&None, 2));
    world
        .patch(json!({"spec": {"destination": {"namespace": "other"}}}))
        .act("sync", json!({"revision": "c0ffee1", "deletions": ""}));
    assert_has(world.refusal.as_ref().unwrap(), &["spec has changed"]);
}

#[test]
fn terminate_stops_a_running_hook_and_the_failure_stands_until_a_sync_succeeds() {
    let mut world = World::new(json!({}), &[object("Job", "pre", json!({"hook": "PreSync"})), map("a", "1")]);
    world.act("terminate", json!({}));
    assert_has(world.refusal.as_ref().unwrap(), &["no operation"]);
    world.act("sync", json!({}));
    assert_eq!((world.act("terminate", json!({})), world.state()[2]), (vec!["delete pre".into()], "Failed"));
    assert_has(world.condition("SyncError"), &["terminated by"]);
    assert_eq!(world.verdict, Some(HealthState::Degraded));
    world.act("sync", json!({}));
    world.end("pre", "Complete").settle();
    assert_eq!((world.state()[2], world.condition("SyncError")), ("Succeeded", ""));
}

#[test]
fn a_failed_hook_is_an_error_though_all_is_in_sync_until_the_sources_move_on() {
    let mut world = synced(json!({}), &[object("Job", "post", json!({"hook": "PostSync"})), map("a", "1")]);
    world.end("post", "Failed").settle();
    assert_eq!(world.state()[0], "Synced");
    assert_has(world.condition("SyncError"), &["it ended"]);
    world.commit(&[map("a", "1")]).settle();
    assert_eq!(world.condition("SyncError"), "");
}

#[test]
fn an_approval_covers_all_that_was_listed_and_no_later_operation() {
    let objects =
        [asking("a", "Prune=confirm", "0"), asking("b", "Prune=confirm", "1"), asking("c", "Prune=confirm", "0")];
    let mut world = synced(json!({}), &objects);
    world.act("approve", json!({}));
    assert_has(world.refusal.as_ref().unwrap(), &["no deletion"]);
    assert_eq!(world.commit(&objects[2..]).act("sync", json!({"prune": true})), NOTHING);
    assert_eq!(awaiting(&world), ["b", "a"]);
    assert_eq!(world.pass_time(5).act("approve", json!({})), ["delete b", "delete a"]);
    assert_eq!(world.commit(&[]).act("sync", json!({"prune": true})), NOTHING);
    world.act("terminate", json!({}));
    assert_eq!(awaiting(&world), NOTHING);
}

#[test]
fn the_deletion_of_an_application_can_be_approved() {
    let mut world = synced(json!({}), &[asking("a", "Delete=confirm", "0")]);
    assert_eq!(world.delete(&["resources-finalizer.argocd.argoproj.io"]), NOTHING);
    assert_eq!(awaiting(&world), ["a"]);
    assert_eq!((world.act("approve", json!({})), world.finalized), (vec!["delete a".into()], true));
}
