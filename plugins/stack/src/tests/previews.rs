use serde_json::json;

use super::world::World;

const LOG: &str = "Previewing update (dev):\nResources:\n    + 2 to create\n    1 unchanged\n\n";

fn previewed() -> World {
    let mut world = World::new(json!({"preview": true, "destroyOnFinalize": true}));
    world.settle().end("Complete", "", LOG).settle();
    world
}

#[test]
fn a_preview_says_what_would_change_and_leaves_nothing_to_destroy() {
    let mut world = previewed();
    assert_eq!((world.arguments()[0], world.reason()), ("operation=preview", "ProcessingCompleted"));
    assert_eq!([&world.last_update()["type"], &world.last_update()["state"]], ["preview", "succeeded"]);
    assert!(world.last_update()["message"].as_str().unwrap().ends_with(": 2 to create, 1 unchanged"));
    assert_eq!(world.reasons(), ["StackUpdateDetected", "StackPreviewed"]);

    assert!(world.act("run", json!({"unlock": true})).is_some_and(|refusal| refusal.contains("preview")));
    world.stack["spec"]["preview"] = json!(false);
    assert!(world.delete().released);
    assert_eq!(world.made.len(), 1);
}

#[test]
fn what_a_first_update_left_after_a_preview_is_destroyed() {
    let mut world = previewed();
    assert_eq!(world.edit(json!({"preview": null})).arguments()[0], "operation=up");
    assert_eq!(world.fail("up", "error: halfway").delete().arguments()[0], "operation=destroy");
}

#[test]
fn a_preview_of_another_stack_changes_neither_the_outputs_nor_what_is_destroyed() {
    let mut world = World::deployed(json!({"destroyOnFinalize": true}));
    world.edit(json!({"preview": true, "stack": "production"})).end("Complete", "", LOG).settle();
    assert_eq!(world.stack["status"]["outputs"], json!({"port": 80}));
    world.stack["spec"]["preview"] = json!(false);
    assert!(world.delete().message().contains("it deployed the stack dev"), "{}", world.message());
}

#[test]
fn a_failing_preview_is_tried_three_times() {
    let mut world = World::new(json!({"preview": true}));
    assert_eq!(world.settle().fail("preview", "error: no").reason(), "PreviewFailed");
    world.wait(30).fail("preview", "error: no").wait(90).fail("preview", "error: no");
    assert_eq!((world.wait(9999).made.len(), world.reason()), (3, "UpdateFailed"));
}
