use serde_json::json;

use super::world::{World, reference, secret};

#[test]
fn without_anything_to_destroy_a_stack_goes_at_once_whatever_its_spec() {
    assert!(World::deployed(json!({})).edit(json!({"stack": 5})).delete().released);
    assert!(
        World::deployed(json!({"destroyOnFinalize": true})).edit(json!({"preview": true})).succeed().delete().released
    );
    let mut never_run = World::new(json!({"destroyOnFinalize": true, "branch": "nope"}));
    assert!(never_run.settle().delete().released && never_run.made.is_empty());
}

#[test]
fn destroy_needs_no_repository_git_secret_configuration_or_prerequisite() {
    let spec = json!({"destroyOnFinalize": true, "gitAuthSecret": "git", "secretsRef": {"a": reference("git", "accessToken")}});
    let mut world = World::new(spec);
    world.others.push(secret("git", json!({"accessToken": ""})));
    world.files =
        vec![("Pulumi.yml", "\u{feff}# Ours\r\nname: shop\r\nruntime: {name: go}\r\nbackend: {url: 's3://state'}\r\n")];
    world.settle().succeed();

    (world.commits, world.others) = Default::default();
    world.stack["spec"]["prerequisites"] = json!([{"name": "gone"}]);
    assert!(!world.delete().released);
    let project = r#"project={"backend":{"url":"s3://state"},"name":"shop","runtime":"go"}"#;
    assert_eq!(world.arguments(), ["operation=destroy", "stack=dev", project]);
    assert!(world.succeed().released);
}

#[test]
fn only_a_successful_destroy_releases_the_stack() {
    let mut world = World::deployed(json!({"destroyOnFinalize": true}));
    world.delete();
    for _ in 0..30 {
        assert_eq!(world.fail("select", "error: no stack named 'dev' found").reason(), "RetryingAfterFailure");
        assert!(!world.released);
        world.wait(86_400);
    }
    assert_eq!(world.children.len(), 4);
    world.act("cancel", json!({}));
    world.pods.clear();
    assert!(!world.settle().released);
    assert!(world.clone().edit(json!({"destroyOnFinalize": false})).released);
    world.act("run", json!({}));
    assert!(world.succeed().released);
}

#[test]
fn deletion_waits_for_the_update_whether_or_not_it_destroys() {
    for destroys in [false, true] {
        let mut world = World::new(json!({"destroyOnFinalize": destroys}));
        assert!(!world.settle().delete().released);
        assert_eq!((world.succeed().released, world.made.len()), (!destroys, 1 + usize::from(destroys)));
    }
}

#[test]
fn a_stack_that_no_update_created_needs_no_destroying() {
    let mut world = World::new(json!({"destroyOnFinalize": true}));
    assert!(world.clone().settle().fail("install", "npm error").delete().released);
    world.settle().end("Failed", "DeadlineExceeded", "[wasmop/1] step up\n").settle();
    world.delete().fail("select", "error: no stack named 'dev' found");
    assert!(world.released && world.reasons().contains(&"StackNotFound"));
}

#[test]
fn destroy_is_for_the_project_that_was_last_deployed() {
    let mut world = World::deployed(json!({"destroyOnFinalize": true}));
    world.files = vec![("Pulumi.yaml", "name: typo\nruntime: yaml\n")];
    world.push();
    assert!(world.fail("up", "error: no").delete().arguments()[2].contains("shop"));
}

#[test]
fn run_program_checks_out_and_configures_to_destroy() {
    let mut world =
        World::deployed(json!({"destroyOnFinalize": true, "runProgram": true, "config": {"a": "b"}, "targets": ["x"]}));
    let commit = format!("commit={}", world.commits[0]);
    let arguments = world.delete().arguments();
    assert!(["option=--run-program=true", &commit, "config=a=b"].iter().all(|each| arguments.contains(each)));
    assert!(!arguments.contains(&"target=x"));
}

#[test]
fn without_a_success_destroy_is_for_the_project_whose_update_got_under_way() {
    let mut world = World::new(json!({"destroyOnFinalize": true}));
    for (file, step) in [("name: typo", "install"), ("name: shop", "up"), ("name: other", "checkout")] {
        world.files = vec![("Pulumi.yaml", file)];
        world.push();
        world.fail(step, "error: no");
    }
    assert_eq!(world.delete().arguments()[2], r#"project={"name":"shop"}"#);
}
