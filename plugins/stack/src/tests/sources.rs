use serde_json::{Value, json};

use super::world::{World, merge};

const FLUX: &str = "source.toolkit.fluxcd.io/v1";

fn without_git(spec: Value) -> World {
    let mut world = World::new(json!({"projectRepo": null, "branch": null, "destroyOnFinalize": true}));
    merge(&mut world.stack["spec"], &spec);
    world
}

fn with_program(program: Value) -> World {
    let mut world = without_git(json!({"programRef": {"name": "shop"}}));
    let metadata = json!({"name": "shop", "generation": 1});
    world
        .others
        .push(json!({"apiVersion": "pulumi.com/v1", "kind": "Program", "metadata": metadata, "program": program}));
    world
}

fn with_artifact(change: Value) -> World {
    let reference = json!({"apiVersion": FLUX, "kind": "GitRepository", "name": "infra"});
    let mut world = without_git(json!({"fluxSource": {"sourceRef": reference, "dir": "/shop/"}}));
    let digest = format!("sha256:{:064}", 1);
    let artifact = json!({"url": "http://flux.test/1.tar.gz", "revision": "main@sha1:1", "digest": digest});
    let mut status = json!({"artifact": artifact, "conditions": [{"type": "Ready", "message": "cloning"}]});
    merge(&mut status["artifact"], &change);
    world
        .others
        .push(json!({"apiVersion": FLUX, "kind": "GitRepository", "metadata": {"name": "infra"}, "status": status}));
    world
}

fn succeed_as(world: &mut World, project: &str) {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let log = format!("[wasmop/1] outputs {{}}\n[wasmop/1] project {}\n", BASE64_STANDARD.encode(project));
    world.end("Complete", "", &log).settle();
}

fn program_file(world: &World) -> Value {
    let pieces: String = world.arguments().iter().filter_map(|argument| argument.strip_prefix("program=")).collect();
    serde_json::from_str(&pieces).unwrap()
}

#[test]
fn a_program_runs_again_when_it_is_edited_or_replaced_and_is_not_needed_to_destroy() {
    let long = "é".repeat(100_000);
    let mut world = with_program(json!({"outputs": {"a": long}}));
    assert_eq!(program_file(world.settle()), json!({"name": "shop", "runtime": "yaml", "outputs": {"a": long}}));

    merge(&mut world.others[0], &json!({"metadata": {"generation": 2}, "program": {"outputs": {"a": 2}}}));
    assert_eq!(world.settle().made.len(), 1, "an edit waits for the run");
    assert_eq!(world.succeed().last_update()["lastSuccessfulCommit"], "1");
    assert_eq!(program_file(&world)["outputs"]["a"], 2);
    assert_eq!(world.succeed().wait(9999).made.len(), 2);

    world.others[0]["program"]["outputs"]["a"] = json!(3);
    assert_eq!(program_file(world.settle())["outputs"]["a"], 3, "made anew with the same generation");
    world.succeed().others.clear();
    assert_eq!(world.settle().reason(), "SourceUnavailable");
    assert!(world.delete().arguments().contains(&r#"project={"name":"shop","runtime":"yaml"}"#));
    assert!(world.succeed().released);
}

#[test]
fn a_program_or_an_artifact_that_the_original_deployed_does_not_run_again() {
    for (mut world, revision) in [(with_program(json!({})), "1"), (with_artifact(json!({})), "main@sha1:1")] {
        let last = json!({"state": "succeeded", "type": "up", "generation": 1, "lastSuccessfulCommit": revision});
        world.stack["status"] = json!({"lastUpdate": last, "projectInfo": {"name": "shop", "runtime": "yaml"}});
        assert_eq!((world.settle().made.len(), world.reason()), (0, "ProcessingCompleted"));
        world.others.clear();
        assert!(world.delete().succeed().released);
    }
}

#[test]
fn a_source_that_cannot_be_used_stalls_and_says_why() {
    let mut uninstalled = with_artifact(json!({}));
    uninstalled.others.clear();
    for (mut world, words) in [
        (with_program(Value::Null), "has no field `program`"),
        (with_program(json!({"resource": {}})), "program.resource, which is not supported"),
        (with_program(json!({"outputs": {"a": "x".repeat(600_000)}})), "over 512 KiB"),
        (uninstalled, "the GitRepository infra does not exist"),
        (with_artifact(json!({"url": null})), "has no artifact yet: cloning"),
        (with_artifact(json!({"url": "file:///a"})), "not HTTP"),
        (with_artifact(json!({"revision": null})), "revision is empty"),
        (with_artifact(json!({"digest": null})), "no SHA digest"),
        (with_artifact(json!({"digest": format!("blake3:{:064}", 1)})), "no SHA digest"),
    ] {
        assert_eq!((world.settle().made.len(), world.reason()), (0, "SourceUnavailable"));
        assert!(world.message().contains(words), "{words} is not in: {}", world.message());
    }
}

#[test]
fn an_artifact_of_an_older_flux_is_checked_against_its_checksum() {
    let mut world = with_artifact(json!({"digest": null, "checksum": format!("{:064}", 7)}));
    assert!(world.settle().arguments().contains(&format!("digest=sha256:{:064}", 7).as_str()));
}

#[test]
fn the_project_of_an_artifact_is_learnt_from_the_log_and_only_that_is_destroyed() {
    let mut world = with_artifact(json!({}));
    assert!(world.settle().arguments().contains(&"folder=shop"));
    succeed_as(&mut world, "name: old\nruntime: yaml\n");
    world.others[0]["status"]["artifact"]["revision"] = json!("main@sha1:2");
    succeed_as(world.settle(), "name: shop\nruntime: {name: go}\nbackend: {url: 's3://state'}\n");
    assert_eq!(world.last_update()["lastSuccessfulCommit"], "main@sha1:2");
    assert_eq!(world.stack["status"]["projectInfo"], json!({"name": "shop", "runtime": "go"}));

    let mut with_program = world.clone();
    with_program.stack["spec"]["runProgram"] = json!(true);
    assert!(with_program.delete().arguments().ends_with(&["deployed-project=shop", "deployed-backend=s3://state"]));
    world.others.clear();
    let stub = r#"project={"backend":{"url":"s3://state"},"name":"shop","runtime":"go"}"#;
    assert!(world.delete().arguments().contains(&stub), "{:?}", world.arguments());
}

#[test]
fn a_local_source_has_no_commit_and_a_later_failure_does_not_change_what_it_deployed() {
    let mut world = without_git(json!({"workspaceTemplate": {"spec": {"local": {"dir": "/app"}}}}));
    assert!(world.settle().arguments().contains(&"local=/app"));
    succeed_as(&mut world, "name: shop\n");
    assert_eq!((world.wait(9999).made.len(), world.reason()), (1, "ProcessingCompleted"));

    world.edit(json!({"stack": "other"})).fail("up", "error: no");
    assert!(world.delete().message().contains("it deployed the stack dev (project shop"), "{}", world.message());
    let arguments = world.edit(json!({"stack": "dev"})).arguments();
    assert!(arguments.contains(&r#"project={"name":"shop"}"#) && !arguments.contains(&"local=/app"));
}

#[test]
fn a_spec_with_no_source_needs_a_pod_that_brings_one() {
    let mut world = without_git(json!({}));
    assert!(world.settle().message().contains("has no source"));
    let pod = json!({"initContainers": [{"name": "copy", "image": "app"}]});
    world.edit(json!({"workspaceTemplate": {"spec": {"podTemplate": {"spec": pod}}}}));
    assert!(world.arguments().contains(&"local=workspace"));
    assert_eq!(world.job()["spec"]["template"]["spec"]["initContainers"][0]["name"], "copy");
}

#[test]
fn the_record_notes_the_submodules_of_an_update_but_not_of_a_preview() {
    let noted = |world: &World| crate::record::Record::of(&world.stack).unwrap().submodules;
    let mut world = World::new(json!({"preview": true}));
    world
        .files
        .extend([(".gitmodules", "[submodule \"a\"]\npath = lib\n[submodule \"b\"]\npath = gone"), ("lib/a", "")]);
    assert_eq!(noted(world.settle().succeed()), None);
    assert_eq!(noted(world.edit(json!({"preview": null}))), Some([("lib".into(), true)].into()));
    assert!(world.arguments().contains(&"submodule=lib"));
}
