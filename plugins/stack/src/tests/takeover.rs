use serde_json::{Value, json};

use super::world::World;
use crate::stack::REQUEST;

/// At generation 4, with a request that the original has seen.
fn left_by_the_original(last_update: Value) -> World {
    let mut world = World::new(json!({"destroyOnFinalize": true}));
    let mut last = json!({
        "state": "succeeded",
        "lastAttemptedCommit": world.commits[0],
        "lastSuccessfulCommit": world.commits[0],
        "permalink": "https://app.pulumi.test/1",
        "lastResyncTime": "2024-01-01T00:00:00Z",
    });
    super::world::merge(&mut last, &last_update);
    world.stack["metadata"]["generation"] = json!(4);
    world.stack["metadata"]["annotations"][REQUEST] = json!("seen");
    world.stack["status"] = json!({
        "observedGeneration": 4,
        "observedReconcileRequest": "seen",
        "lastUpdate": last,
        "outputs": {"url": "a"},
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2024-01-01T00:00:00Z"}],
    });
    world
}

#[test]
fn a_current_stack_of_either_version_keeps_its_status_and_does_not_run() {
    let second = json!({"name": "web-abc", "type": "up", "generation": 4, "reconcileRequest": "seen", "failures": 0});
    for last_update in [json!({}), json!({"generation": 4}), second] {
        let mut world = left_by_the_original(last_update);
        let before = world.stack["status"].clone();
        assert_eq!(world.settle().reason(), "ProcessingCompleted");
        for kept in ["/lastUpdate", "/outputs", "/conditions/0/lastTransitionTime"] {
            assert_eq!(world.stack["status"].pointer(kept), before.pointer(kept));
        }
        assert!(world.made.is_empty() && world.events.is_empty());

        world.commits.clear();
        assert!(world.delete().arguments()[2].starts_with("project="));
    }
}

#[test]
fn what_the_original_had_yet_to_do_is_done() {
    for last_update in [
        json!({"lastSuccessfulCommit": "older", "lastAttemptedCommit": "older"}),
        json!({"generation": 3}),
        json!({"generation": 4, "reconcileRequest": "earlier"}),
        json!({"state": "failed"}),
        json!({"type": "preview"}),
    ] {
        assert_eq!(left_by_the_original(last_update.clone()).settle().made.len(), 1, "{last_update}");
    }
    let given_up = json!({"state": "failed", "failures": 3, "message": "it broke"});
    assert_eq!(left_by_the_original(given_up).settle().message(), "it broke");
}

#[test]
fn everything_works_under_a_crd_that_drops_most_of_the_status() {
    let mut world = left_by_the_original(json!({}));
    world.old_crd = true;
    world.push();
    world.fail("up", "error: no").wait(30).fail("up", "error: no").wait(90).fail("up", "error: still no");
    assert_eq!((world.wait(9999).made.len(), world.reason()), (3, "UpdateFailed"));
    assert!(world.message().ends_with("error: still no"));
    assert_eq!(world.edit(json!({"refresh": true})).succeed().reason(), "ProcessingCompleted");
    assert!(world.delete().succeed().released);
    assert_eq!(world.made.len(), 5);
}
