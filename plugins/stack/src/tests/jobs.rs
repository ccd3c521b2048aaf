use serde_json::{Value, json};

use super::world::{World, reference, secret};
use crate::stack::{items, text};

fn variable<'a>(world: &'a World, name: &str) -> &'a Value {
    let all: Vec<_> = items(&world.container()["env"]).iter().filter(|each| each["name"] == name).collect();
    assert_eq!(all.len(), 1, "{name}");
    all[0].get("value").unwrap_or(&all[0]["valueFrom"]["secretKeyRef"])
}

#[test]
fn the_spec_becomes_arguments_and_never_changes_the_script() {
    let mut world = World::new(json!({
        "secretsProvider": "--help",
        "refresh": true,
        "targets": ["urn:a$b"],
        "targetDependents": true,
        "useLocalStackOnly": true,
        "config": {"text": "$(TOKEN) $$ $x", "size": 3, "tags": ["a"]},
    }));
    let arguments = world.settle().arguments();
    for expected in [
        "secrets-provider=--help",
        "option=--refresh",
        "option=--target-dependents",
        "target=urn:a$b",
        "config=text=$$(TOKEN) $$$ $x",
        "config=size=3",
        r#"config-json={"tags":{"objectValue":["a"],"value":"[\"a\"]"}}"#,
    ] {
        assert!(arguments.contains(&expected), "{expected} is not in {arguments:?}");
    }
    assert!(!arguments.contains(&"create=true"));
    assert_eq!(world.container()["command"], World::deployed(json!({})).container()["command"]);
}

#[test]
fn secret_values_are_only_referred_to_and_those_in_the_spec_last_as_long_as_the_run() {
    let mut world = World::new(json!({
        "accessTokenSecret": "s",
        "envSecrets": ["s"],
        "secrets": {"a": "hunter2", "b": "replaced"},
        "secretsRef": {"b": reference("s", "k"), "c": {"type": "Literal", "literal": {"value": "hunter3"}}},
    }));
    world.others.push(secret("s", json!({"k": "aHVudGVyNA==", "accessToken": ""})));
    let name = world.settle().job()["metadata"]["name"].clone();
    assert!(["hunter", "aHVu", "replaced"].iter().all(|value| !world.job().to_string().contains(value)));
    assert!(world.arguments().ends_with(&["secret=a", "secret=b", "secret=c"]));
    assert_eq!(variable(&world, "WASMOP_SECRET_0"), &json!({"name": name, "key": "WASMOP_SECRET_0"}));
    assert_eq!(variable(&world, "WASMOP_SECRET_1"), &json!({"name": "s", "key": "k"}));
    assert_eq!(variable(&world, "PULUMI_ACCESS_TOKEN"), &json!({"name": "s", "key": "accessToken"}));
    assert_eq!(world.container()["envFrom"], json!([{"secretRef": {"name": "s"}}]));
    assert_eq!(world.children[0]["stringData"], json!({"WASMOP_SECRET_0": "hunter2", "WASMOP_SECRET_2": "hunter3"}));
    assert!(world.succeed().children.iter().all(|child| child["kind"] == "Job"));
}

#[test]
fn the_older_git_secret_wins_and_its_keys_are_tried_in_order() {
    for (keys, variables) in [
        (
            json!({"sshPrivateKey": "", "password": "", "accessToken": ""}),
            [("KEY", "sshPrivateKey"), ("PASSWORD", "password")],
        ),
        (json!({"accessToken": "", "username": "", "password": ""}), [("PASSWORD", "accessToken"); 2]),
        (json!({"username": "", "password": ""}), [("USERNAME", "username"), ("PASSWORD", "password")]),
    ] {
        let mut world = World::new(json!({"gitAuthSecret": "s", "gitAuth": {"accessToken": reference("gone", "k")}}));
        world.others.push(secret("s", keys));
        for (name, key) in variables {
            assert_eq!(variable(world.settle(), &format!("WASMOP_GIT_{name}"))["key"], key);
        }
    }
}

#[test]
fn the_workspace_template_is_laid_over_the_pod() {
    let mount = json!({"name": "state", "mountPath": "/state"});
    let container =
        json!({"name": "pulumi", "volumeMounts": [mount], "resources": {}, "env": [{"name": "B", "value": "pod"}]});
    let volumes =
        json!([{"name": "share", "emptyDir": {"sizeLimit": "1Gi"}}, {"name": "state", "persistentVolumeClaim": {}}]);
    let mut world = World::new(json!({
        "serviceAccountName": "mine",
        "envRefs": {"A": {"type": "Literal", "literal": {"value": "stack"}}},
        "workspaceTemplate": {"metadata": {"labels": {"team": "a"}}, "spec": {
            "image": "ours:1",
            "env": [{"name": "A", "value": "workspace"}, {"name": "B", "value": "workspace"}],
            "resources": {"limits": {"memory": "1Gi"}},
            "podTemplate": {"spec": {"containers": [container], "volumes": volumes, "nodeSelector": {"a": "b"}}},
        }},
    }));
    let pod = &world.settle().job()["spec"]["template"]["spec"];
    assert_eq!([&pod["serviceAccountName"], &pod["nodeSelector"]["a"]], ["mine", "b"]);
    assert_eq!(pod["volumes"], volumes);
    assert_eq!(
        [&world.container()["image"], variable(&world, "A"), variable(&world, "B")],
        ["ours:1", "workspace", "pod"]
    );
    assert_eq!(world.container()["resources"], json!({"limits": {"memory": "1Gi"}}));
    assert_eq!(world.container()["volumeMounts"][1], mount);
    assert_eq!(world.job()["metadata"]["labels"]["team"], "a");
}

#[test]
fn long_names_that_differ_only_at_the_end_give_different_and_valid_job_names() {
    let [first, second] = ["a", "b"].map(|end| {
        let mut world = World::named(&format!("{}{end}", "ab.".repeat(80)), json!({}));
        text(&world.settle().job()["metadata"]["name"]).to_owned()
    });
    assert!(first != second && first.len() <= 56 && !first.contains('.'));
}

#[test]
fn pod_fields_that_a_template_left_empty_keep_the_account_and_the_grace_period() {
    let mut world = World::new(json!({"serviceAccountName": "deployer"}));
    world.stack["spec"]["workspaceTemplate"]["spec"]["podTemplate"]["spec"] =
        json!({"serviceAccountName": "", "terminationGracePeriodSeconds": null, "automountServiceAccountToken": false});
    let pod = &world.settle().job()["spec"]["template"]["spec"];
    assert_eq!(pod["serviceAccountName"], "deployer");
    assert_eq!(pod["terminationGracePeriodSeconds"], 600);
    assert_eq!(pod["automountServiceAccountToken"], false);
}
