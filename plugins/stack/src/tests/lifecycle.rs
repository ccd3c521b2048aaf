use serde_json::json;

use super::world::{World, merge};
use crate::record::RECORD;
use crate::stack::REQUEST;

#[test]
fn a_new_stack_runs_once_and_shows_the_result() {
    let mut world = World::new(json!({}));
    let commit = world.commits[0].clone();
    assert_eq!(world.settle().reason(), "StackProcessing");
    assert_eq!(world.stack["status"]["currentUpdate"]["name"], world.job()["metadata"]["name"]);

    assert_eq!(world.succeed().wait(86_400).reason(), "ProcessingCompleted");
    let (status, last) = (&world.stack["status"], world.last_update());
    assert_eq!(
        [&last["state"], &last["lastAttemptedCommit"], &last["lastSuccessfulCommit"]],
        ["succeeded", &commit, &commit]
    );
    assert_eq!(status["outputs"], json!({"port": 80}));
    assert_eq!(status["projectInfo"], json!({"name": "shop", "runtime": "yaml"}));
    assert_eq!(status.get("currentUpdate"), None);
    assert_eq!(world.reasons(), ["StackUpdateDetected", "StackCreated"]);
    assert_eq!((world.made.len(), world.requeue), (1, None));
}

#[test]
fn a_commit_an_edit_the_annotation_and_the_action_each_start_one_run() {
    let causes: [fn(&mut World); 4] = [
        |world| drop(world.push()),
        |world| _ = world.edit(json!({"refresh": true})),
        |world| world.stack["metadata"]["annotations"][REQUEST] = json!("now"),
        |world| assert_eq!(world.act("run", json!({})), None),
    ];
    let mut world = World::deployed(json!({}));
    for (index, cause) in causes.into_iter().enumerate() {
        cause(&mut world);
        assert_eq!(world.settle().succeed().reason(), "ProcessingCompleted");
        assert_eq!(world.made.len(), index + 2);
    }
    assert_eq!(world.stack["status"]["observedReconcileRequest"], "test");
    let names = |jobs: &[serde_json::Value]| jobs.iter().map(|job| job["metadata"]["name"].clone()).collect::<Vec<_>>();
    assert_eq!(names(&world.children), names(&world.made[2..]), "the last three stay");
}

#[test]
fn newer_commits_and_a_broken_spec_wait_for_the_run_and_only_the_newest_follows() {
    let mut world = World::new(json!({}));
    world.settle().push();
    let newest = world.push();
    assert_eq!(world.edit(json!({"unheardOf": true})).reason(), "StackProcessing");
    assert_eq!(world.succeed().reason(), "SpecInvalid");
    assert_eq!(world.last_update()["lastSuccessfulCommit"], world.commits[0]);
    world.edit(json!({"unheardOf": null}));
    assert_eq!(world.made.len(), 2);
    assert!(world.arguments().contains(&format!("commit={newest}").as_str()));
}

#[test]
fn a_resync_is_timed_from_the_last_run_and_never_under_a_minute() {
    let mut world = World::deployed(json!({"continueResyncOnCommitMatch": true, "resyncFrequencySeconds": 5}));
    assert_eq!(world.requeue, Some(60));
    assert_eq!(world.wait(59).made.len(), 1);
    assert_eq!(world.wait(1).made.len(), 2);
    assert_eq!(world.succeed().reasons(), ["StackUpdateDetected", "StackCreated", "StackCreated"]);
}

#[test]
fn failures_back_off_and_then_stall_until_the_spec_changes() {
    let mut world = World::deployed(json!({}));
    world.push();
    for wait in [30, 90] {
        assert_eq!(world.fail("up", "error: no").reason(), "RetryingAfterFailure");
        let made = world.made.len();
        assert_eq!((world.requeue, world.wait(wait - 1).made.len()), (Some(wait), made));
        assert_eq!(world.wait(1).made.len(), made + 1);
    }
    assert_eq!(world.fail("up", "error: no").wait(1_000_000).reason(), "UpdateFailed");
    assert!(world.message().ends_with("pulumi up failed\nerror: no"), "{}", world.message());
    assert_eq!(world.last_update()["lastSuccessfulCommit"], world.commits[0]);
    assert_eq!(world.stack["status"]["outputs"], json!({"port": 80}));

    world.edit(json!({"retryMaxBackoffDurationSeconds": 7})).fail("up", "error: no");
    assert_eq!((&world.last_update()["failures"], world.requeue), (&json!(1), Some(7)));
}

#[test]
fn a_fix_runs_at_once_during_a_backoff_and_after_giving_up() {
    let mut world = World::new(json!({}));
    world.settle();
    for reason in ["RetryingAfterFailure", "RetryingAfterFailure", "UpdateFailed"] {
        assert_eq!(world.fail("up", "error: no").reason(), reason);
        world.push();
        assert_eq!(world.reason(), "StackProcessing");
    }
    assert_eq!(world.succeed().last_update()["failures"], 0);
}

#[test]
fn a_cancelled_run_ends_when_its_pod_has_and_is_not_repeated() {
    let mut world = World::new(json!({"continueResyncOnCommitMatch": true}));
    assert!(world.settle().act("run", json!({"unlock": true})).unwrap().contains("wait for it"));
    assert_eq!(world.act("cancel", json!({})), None);
    assert_eq!((world.children.len(), world.message()), (0, "the Pod pod is stopping"));
    world.pods.clear();
    assert_eq!(world.wait(0).wait(100_000).reason(), "UpdateFailed");
    assert!(world.message().contains("was cancelled"));
    assert_eq!(world.act("cancel", json!({})).unwrap(), "no run is in progress");

    world.act("run", json!({"unlock": true}));
    assert!(world.arguments().contains(&"unlock=true"));
    assert!(!world.fail("up", "error: no").wait(30).arguments().contains(&"unlock=true"));
}

#[test]
fn a_deleted_job_is_a_failure_once_its_pod_has_stopped() {
    let mut world = World::new(json!({}));
    world.settle().children.clear();
    world.push();
    assert_eq!(world.made.len(), 1);
    world.pods.clear();
    world.settle();
    assert_eq!((&world.last_update()["state"], world.made.len()), (&json!("failed"), 2));
}

#[test]
fn a_run_that_was_noted_before_a_crash_gets_its_job_for_the_same_commit() {
    let mut world = World::new(json!({}));
    let job = world.settle().job().clone();
    (world.children, world.pods, world.made) = Default::default();
    world.push();
    assert_eq!(world.made, [job]);
}

#[test]
fn a_run_survives_the_loss_of_the_record() {
    let mut world = World::deployed(json!({}));
    world.push();
    merge(&mut world.stack, &json!({"metadata": {"annotations": null}}));
    assert_eq!(world.settle().reason(), "StackProcessing");
    assert_eq!((world.succeed().made.len(), world.reason()), (2, "ProcessingCompleted"));
}

#[test]
fn the_jobs_that_an_earlier_stack_of_the_same_name_left_count_for_nothing() {
    let mut world = World::new(json!({"config": {"size": 2}}));
    world.stack["metadata"]["uid"] = json!("another");
    world.children = World::deployed(json!({})).children;
    assert_eq!((world.settle().made.len(), world.reasons()), (1, vec!["StackUpdateDetected"]));
}

#[test]
fn a_copied_record_is_ignored_and_one_of_a_later_version_is_refused() {
    let mut copy = World::named("copy", json!({}));
    copy.stack["metadata"]["annotations"] = World::deployed(json!({})).stack["metadata"]["annotations"].take();
    assert_eq!(copy.settle().made.len(), 1);

    copy.stack["metadata"]["annotations"][RECORD] = json!(r#"{"v": 2}"#);
    assert!(copy.call().reconcile().unwrap_err().message.contains("upgrade the plugin"));
}
