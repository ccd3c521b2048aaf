use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::world::{World, merge, reference, secret};
use crate::record::RECORD;

fn mounted(path: &str, volume: Value) -> Value {
    let mut volumes = json!([volume]);
    volumes[0]["name"] = json!("state");
    let container = json!({"name": "pulumi", "volumeMounts": [{"name": "state", "mountPath": path}]});
    json!({"spec": {"podTemplate": {"spec": {"containers": [container], "volumes": volumes}}}})
}

fn claim(name: &str) -> Value {
    json!({"persistentVolumeClaim": {"claimName": name}})
}

fn edit_and_delete(world: &mut World, spec: Value) {
    let generation = crate::stack::generation(&world.stack) + 1;
    merge(&mut world.stack, &json!({"metadata": {"generation": generation}, "spec": spec}));
    world.delete();
}

/// Leaves the record as the first release wrote it.
fn forget_the_target(world: &mut World) {
    let annotation = &mut world.stack["metadata"]["annotations"][RECORD];
    let mut record: Value = serde_json::from_str(annotation.as_str().unwrap()).unwrap();
    record.as_object_mut().unwrap().remove("deployed").unwrap();
    *annotation = json!(record.to_string());
}

#[test]
fn only_a_folder_on_a_writable_claim_may_hold_the_state() {
    let read_only = json!({"persistentVolumeClaim": {"claimName": "a", "readOnly": true}});
    for (backend, path, volume, runs) in [
        ("file:///state", "/state", claim("a"), true),
        ("file:///state/a?no_tmp_dir=true", "/state/", claim("a"), true),
        ("file:///state", "/state/.pulumi", claim("a"), true),
        ("file:///state", "/state", json!({"csi": {"driver": "a"}}), false),
        ("s3://state", "/state", json!({"emptyDir": {}}), true),
        ("file:///state", "/state", json!({"emptyDir": {}}), false),
        ("file:///state", "/state", json!({"ephemeral": {}}), false),
        ("file:///state", "/state", read_only, false),
        ("file:///state2", "/state", claim("a"), false),
        ("file:///state/../tmp", "/state", claim("a"), false),
        ("file://state", "/state", claim("a"), false),
        ("file://~", "/state", claim("a"), false),
    ] {
        let mut world = World::new(json!({"backend": backend, "workspaceTemplate": mounted(path, volume)}));
        assert_eq!(world.settle().made.len(), usize::from(runs), "{backend} {path}");
        assert!(runs || world.message().contains("PersistentVolumeClaim"));
    }
}

#[test]
fn a_folder_of_the_pod_is_refused_wherever_it_is_named() {
    let variable = |source: Value| json!({"envRefs": {"PULUMI_BACKEND_URL": source}});
    for spec in [
        json!({"repoDir": "own"}),
        variable(json!({"type": "Literal", "literal": {"value": "file:///state"}})),
        variable(reference("a", "PULUMI_BACKEND_URL")),
        json!({"envSecrets": ["a"]}),
        json!({"envs": ["a"]}),
    ] {
        let mut world = World::new(spec);
        world.files.push(("own/Pulumi.yaml", "name: shop\nbackend: {url: 'file://.'}"));
        let mut settings = secret("a", json!({"PULUMI_BACKEND_URL": "file:///state"}));
        settings["kind"] = json!("ConfigMap");
        world.others = vec![settings, secret("a", json!({"PULUMI_BACKEND_URL": "ZmlsZTovLy9zdGF0ZQ=="}))];
        assert_eq!(world.settle().reason(), "SpecInvalid");
        assert!(world.made.is_empty() && world.message().contains("folder of the Pod"));
    }
}

#[test]
fn destroy_stalls_for_any_other_stack_backend_or_project_until_it_is_confirmed() {
    let spec =
        json!({"destroyOnFinalize": true, "backend": "file:///a", "workspaceTemplate": mounted("/a", claim("a"))});
    for change in [
        json!({"stack": "prod"}),
        json!({"backend": "postgres://me:hunter2@db/state?password=hunter2"}),
        json!({"backend": null}),
        json!({"workspaceTemplate": mounted("/a", claim("b"))}),
        json!({"runProgram": true, "repoDir": "other"}),
    ] {
        let mut world = World::deployed(spec.clone());
        world.files.push(("other/Pulumi.yaml", "name: other"));
        edit_and_delete(&mut world, change);
        assert_eq!((world.reason(), world.made.len()), ("SpecInvalid", 1));
        assert!(!world.message().contains("hunter2"));
        let (key, value) = world.message().rsplit(' ').next().unwrap().split_once('=').unwrap();
        let confirmation = json!({"metadata": {"annotations": {key: value}}});
        merge(&mut world.stack, &confirmation);
        assert_eq!(world.settle().arguments()[0], "operation=destroy");
    }
}

#[test]
fn a_run_that_failed_on_another_stack_does_not_make_that_the_deployed_one() {
    let mut world = World::deployed(json!({"destroyOnFinalize": true}));
    world.edit(json!({"stack": "prod"}));
    assert_eq!(world.clone().succeed().delete().arguments()[..2], ["operation=destroy", "stack=prod"]);
    assert_eq!(world.fail("up", "error: no").delete().reason(), "SpecInvalid");
}

#[test]
fn an_older_record_gets_its_target_from_a_job_or_from_an_unchanged_spec() {
    let mut world = World::deployed(json!({"destroyOnFinalize": true}));
    forget_the_target(&mut world);
    let mut without_jobs = World { children: Vec::new(), ..world.clone() };
    assert_eq!(without_jobs.clone().delete().arguments()[0], "operation=destroy");
    let mut noted = without_jobs.clone();
    noted.settle();
    for (world, saying) in [
        (&mut world, "deployed the stack dev"),
        (&mut noted, "deployed the stack dev"),
        (&mut without_jobs, "not known"),
    ] {
        edit_and_delete(world, json!({"stack": "prod"}));
        assert!(world.made.len() == 1 && world.message().contains(saying), "{}", world.message());
    }
}

#[test]
fn an_orphaning_deletion_destroys_nothing() {
    let mut world = World::deployed(json!({"destroyOnFinalize": true}));
    world.stack["metadata"]["deletionTimestamp"] = json!(world.time());
    let step = world.call().orphaning().finalize().unwrap();
    assert!(step.done && step.response.objects.is_empty());
}

#[test]
fn an_error_is_not_quoted_if_a_secret_changed_during_the_run() {
    for (version, is_quoted) in [("1", true), ("2", false)] {
        let mut world = World::new(json!({"envSecrets": ["a"]}));
        world.others = vec![secret("a", json!({}))];
        world.others[0]["metadata"]["resourceVersion"] = json!("1");
        world.settle().others[0]["metadata"]["resourceVersion"] = json!(version);
        assert_eq!(world.fail("up", "error: hunter2 is wrong").message().contains("hunter2"), is_quoted);
    }
}

#[test]
fn a_folder_that_may_be_another_in_each_pod_is_refused() {
    for (field, path, runs) in [("subPath", "web", true), ("subPathExpr", "$(POD)", false)] {
        let mut template = mounted("/state", claim("a"));
        template["spec"]["podTemplate"]["spec"]["containers"][0]["volumeMounts"][0][field] = json!(path);
        let mut world = World::new(json!({"backend": "file:///state", "workspaceTemplate": template}));
        assert_eq!(world.settle().made.len(), usize::from(runs));
        assert!(runs || world.message().contains("subPathExpr"));
    }
}

#[test]
fn a_first_run_that_is_cut_short_is_destroyed_only_if_it_was_seen_to_update() {
    let endings: [fn(&mut World, &str); 5] = [
        |world, _| drop(world.act("cancel", json!({}))),
        |world, log| _ = world.end("Failed", "DeadlineExceeded", log).settle(),
        |world, log| _ = world.end("Failed", "BackoffLimitExceeded", log).settle(),
        |world, _| world.children.clear(),
        |world, _| {
            world.pods[0]["metadata"]["deletionTimestamp"] = json!(world.time());
            world.settle().end("Failed", "DeadlineExceeded", "");
        },
    ];
    for (index, end) in endings.into_iter().enumerate() {
        for (log, destroys) in [("", false), ("[wasmop/1] step checkout\n", false), ("[wasmop/1] step up\n", true)] {
            let mut world = World::new(json!({"destroyOnFinalize": true}));
            world.settle().log = Some(log.into());
            end(&mut world, log);
            world.settle().pods.clear();
            assert_eq!(world.settle().delete().made.len(), 1 + usize::from(destroys), "{index} {log}");
            // The host's word for a Job that is lost is the same as for one that it could not make.
            let is_lost = world.refusal.is_some();
            assert!(destroys || is_lost || !world.released && world.message().contains("not known to have deployed"));
        }
    }
}

#[test]
fn a_refresh_that_failed_has_deployed_nothing() {
    let mut world = World::new(json!({"destroyOnFinalize": true}));
    assert!(world.settle().fail("refresh", "error: no changes were expected").delete().released);
}

#[test]
fn destroy_stalls_if_the_url_in_a_secret_names_another_backend() {
    let holding = |url: &str, uid: &str| {
        let mut secret = secret("a", json!({"PULUMI_BACKEND_URL": BASE64_STANDARD.encode(url)}));
        secret["metadata"]["uid"] = json!(uid);
        vec![secret]
    };
    let deployed = |uid| {
        let mut world = World::new(json!({"destroyOnFinalize": true, "envSecrets": ["a"]}));
        world.others = holding("postgres://me:one@db/first", uid);
        world.settle().succeed();
        world
    };
    for (url, destroys) in [("postgres://me:two@db/first", true), ("postgres://me:one@db/second", false)] {
        let mut world = World { others: holding(url, "uid-1"), ..deployed("uid-1") };
        assert_eq!(world.delete().made.len(), 1 + usize::from(destroys));
        assert!(destroys || world.message().contains("another PULUMI_BACKEND_URL"));
        assert!(["db/", "uid-1"].iter().all(|part| !world.stack.to_string().contains(part)));
    }
    assert_ne!(deployed("uid-1").stack["metadata"], deployed("uid-2").stack["metadata"]);
}
