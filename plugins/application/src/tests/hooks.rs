use serde_json::{Value, json};
use wasmop_sdk::HealthState;

use super::world::{NOTHING, World, assert_has, map, object, with};

fn job(name: &str, phase: &str, policy: &str) -> Value {
    object("Job", name, json!({"hook": phase, "hook-delete-policy": policy}))
}

#[test]
fn phases_run_in_order_and_hooks_count_for_neither_status() {
    let objects = [job("post", "PostSync", ""), object("Deployment", "web", json!({})), job("pre", "PreSync", "")];
    let mut world = World::new(json!({}), &objects);
    assert_eq!(world.sync(json!({})), ["apply pre"]);
    assert_eq!(world.end("pre", "Complete").settle(), ["apply web"]);
    assert_eq!(world.set_health("web", HealthState::Healthy).settle(), ["apply post"]);
    assert_eq!(world.state(), ["Synced", "Healthy", "Running"]);
    world.end("post", "Failed").set_health("post", HealthState::Degraded).settle();
    assert_eq!(world.state(), ["Synced", "Healthy", "Failed"]);
    let result = &world.app["status"]["operationState"]["syncResult"]["resources"][2];
    assert_eq!([&result["hookType"], &result["hookPhase"], &result["message"]], ["PostSync", "Failed", "it ended"]);
}

#[test]
fn by_default_a_hook_is_deleted_before_it_is_made_again() {
    let mut world = World::new(json!({}), &[job("both", "PreSync, PostSync", "")]);
    assert_eq!(world.sync(json!({})), ["apply both"]);
    assert_eq!(world.end("both", "Complete").settle(), ["delete both", "apply both"]);
    assert_eq!((world.end("both", "Complete").settle(), world.state()[2]), (vec![], "Succeeded"));
    assert_eq!(world.sync(json!({"prune": true})), ["delete both", "apply both"]);
}

#[test]
fn a_failure_runs_sync_fail_hooks_and_delete_policies_wait_for_the_end() {
    let objects = [
        job("good", "PreSync", "HookSucceeded"),
        job("bad", "Sync", "HookFailed"),
        job("kept", "Sync", "HookFailed"),
        job("never", "PostSync", ""),
        job("alarm", "SyncFail", ""),
    ];
    let mut world = World::new(json!({}), &objects);
    world.sync(json!({}));
    assert_eq!(world.end("good", "Complete").settle(), ["apply bad", "apply kept"]);
    assert_eq!(world.end("bad", "Failed").settle(), NOTHING);
    assert_eq!(world.end("kept", "Complete").settle(), ["apply alarm"]);
    assert_eq!(world.end("alarm", "Complete").settle(), ["delete bad", "delete good"]);
    assert_eq!((world.state()[2], world.history().len()), ("Failed", 0));
}

#[test]
fn a_hook_that_deletes_itself_is_held_and_its_result_read() {
    let hook = with(job("quick", "PreSync", ""), json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    let mut world = World::new(json!({}), &[hook, map("a", "1")]);
    world.sync(json!({}));
    assert!(world.applied["quick"].options.hold);
    world.end("quick", "Complete").set_health("quick", HealthState::Progressing);
    world.edit("quick", json!({"metadata": {"deletionTimestamp": "2023-11-14T22:13:20Z"}})).call();
    world.objects.remove("quick");
    assert_eq!((world.settle(), world.state()[2]), (vec!["apply a".into()], "Succeeded"));
}

#[test]
fn a_hook_that_is_deleted_while_it_runs_fails_the_sync() {
    let mut world = World::new(json!({}), &[job("pre", "PreSync", ""), map("a", "1")]);
    world.sync(json!({}));
    world.objects.clear();
    assert_eq!(world.settle(), NOTHING);
    assert_has(world.text("/operationState/message"), &["Job web/pre", "deleted"]);
}

#[test]
fn a_generated_name_holds_the_revision_phase_and_start() {
    let hook = with(job("", "PreSync", ""), json!({"metadata": {"name": null, "generateName": "migrate-"}}));
    assert_eq!(World::new(json!({}), &[hook]).sync(json!({})), ["apply migrate-c0ffee1-presync-1700000000"]);
}

#[test]
fn helm_hooks_map_to_phases_and_tests_and_skipped_objects_never_run() {
    let helm = |name, hook, weight| {
        let policy = "hook-succeeded";
        object(
            "ConfigMap",
            name,
            json!({"helm.sh/hook": hook, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy}),
        )
    };
    let objects = [
        helm("after", "post-install,post-upgrade", "0"),
        helm("a-second", "pre-upgrade", "1"),
        helm("z-first", "pre-install", "-1"),
        helm("ordinary", "crd-install", "0"),
        helm("test", "test", "0"),
        object("ConfigMap", "skipped", json!({"hook": "Skip", "helm.sh/hook": "pre-install"})),
    ];
    let mut world = World::new(json!({}), &objects);
    let log = world.sync(json!({}));
    assert_eq!(log[..4], ["apply z-first", "apply a-second", "apply ordinary", "apply after"]);
    assert_eq!((world.objects.keys().collect::<Vec<_>>(), world.state()[0]), (vec![&"ordinary".into()], "Synced"));
}
