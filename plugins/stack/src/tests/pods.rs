use serde_json::{Value, json};

use super::world::{World, reference, secret};
use crate::stack::{items, text};

fn with_pod(pod: Value) -> World {
    World::new(json!({"workspaceTemplate": {"spec": {"podTemplate": {"spec": pod}}}}))
}

fn pod(world: &World) -> &Value {
    &world.job()["spec"]["template"]["spec"]
}

#[test]
fn init_containers_come_after_the_fetch_which_alone_has_the_git_login() {
    let mut world = with_pod(json!({"initContainers": [
        {"name": "login", "image": "vault", "command": ["login"], "securityContext": {"readOnlyRootFilesystem": true}},
        {"name": "bootstrap", "resources": {"limits": {"cpu": 1}}},
        {"name": "fetch", "image": "with-ssh"},
    ]}));
    world.stack["spec"]["gitAuth"] = json!({"accessToken": reference("git", "token")});
    world.others.push(secret("git", json!({"token": ""})));
    let [fetch, login] = items(&pod(world.settle())["initContainers"]).to_vec().try_into().unwrap();
    assert_eq!([&fetch["name"], &fetch["image"], &fetch["args"][0]], ["fetch", "with-ssh", "operation=fetch"]);
    assert!(
        fetch.to_string().contains(r#""name":"git""#) && !world.container().to_string().contains(r#""name":"git""#)
    );
    assert_eq!(login["env"], json!([{"name": "PULUMI_ENV", "value": "/share/.env"}]));
    assert_eq!(login["securityContext"]["capabilities"]["drop"], json!(["ALL"]));
    assert_eq!(login["securityContext"]["readOnlyRootFilesystem"], true);
    assert!(world.arguments().contains(&"local=workspace"));
}

#[test]
fn an_init_container_that_cannot_start_or_fails_is_named_and_leaves_nothing_to_destroy() {
    let containers =
        json!([{"name": "proxy", "image": "a", "restartPolicy": "Always"}, {"name": "login", "image": "b"}]);
    let mut world = with_pod(json!({"initContainers": containers}));
    world.stack["spec"]["destroyOnFinalize"] = json!(true);
    world.settle().pods[0]["spec"]["initContainers"] = containers;
    let waiting = json!({"waiting": {"reason": "ErrImagePull", "message": "no image b"}});
    world.pods[0]["status"]["initContainerStatuses"] = json!([{"name": "login", "state": waiting}]);
    assert!(world.settle().message().contains("ErrImagePull: no image b"));

    let ended = |name: &str| json!({"name": name, "state": {"terminated": {"exitCode": 143, "reason": "Error"}}});
    world.pods[0]["status"]["initContainerStatuses"] = json!([ended("proxy"), ended("login")]);
    world.end("Failed", "BackoffLimitExceeded", "denied\n").settle();
    assert!(world.message().ends_with("the init container login failed\ndenied"), "{}", world.message());
    assert!(world.delete().released);
}

#[test]
fn the_user_is_1000_unless_the_stack_or_the_cluster_chooses() {
    let ids = |world: &mut World| {
        ["runAsUser", "runAsGroup", "fsGroup"].map(|id| pod(world.settle())["securityContext"][id].as_u64())
    };
    assert_eq!(ids(&mut World::new(json!({}))), [Some(1000); 3]);
    let mut chosen = with_pod(json!({"securityContext": {"runAsUser": 7}}));
    assert_eq!(ids(&mut chosen), [Some(7), Some(1000), Some(1000)]);
    let mut assigned = World::new(json!({}));
    assigned.config = json!({"assignedUserIds": true});
    assert_eq!(ids(&mut assigned), [None; 3]);
    assert_eq!(pod(&assigned)["securityContext"]["runAsNonRoot"], true);
}

#[test]
fn fields_that_a_template_left_empty_say_nothing() {
    let mut world = World::new(json!({}));
    let containers = json!([{"name": "pulumi", "securityContext": null}]);
    let empty = json!({"initContainers": null, "securityContext": null, "containers": containers});
    world.stack["spec"]["workspaceTemplate"]["spec"] = json!({"local": null, "podTemplate": {"spec": empty}});
    world.stack["spec"]["programRef"] = json!({});
    assert_eq!(pod(world.settle()), pod(&World::deployed(json!({}))));
}

#[test]
fn the_default_image_has_the_cli_that_the_tests_run() {
    let world = World::deployed(json!({}));
    let version = text(&world.container()["image"]).trim_start_matches("pulumi/pulumi:").trim_end_matches("-nonroot");
    assert!(include_str!("../../../../tests/pulumi/go.mod").contains(&format!("pulumi/pkg/v3 v{version} ")));
}

#[test]
fn another_default_image_or_user_starts_no_run_and_leaves_a_job_alone() {
    let mut world = World::new(json!({}));
    let jobs = world.settle().children.clone();
    world.config = json!({"image": "pulumi:later", "assignedUserIds": true});
    assert_eq!(world.settle().children, jobs);
    world.succeed().config = json!({});
    assert_eq!((world.wait(9999).made.len(), world.reason()), (1, "ProcessingCompleted"));
}

#[test]
fn a_cli_that_is_too_old_stalls_at_once_until_the_spec_changes() {
    let mut world = World::new(json!({}));
    world.settle().fail("version", "the image has Pulumi 3.1.0").wait(9999);
    assert_eq!((world.made.len(), world.reason()), (1, "PulumiVersionTooLow"));
    assert!(world.message().ends_with("the image has Pulumi 3.1.0"));
    assert_eq!(world.edit(json!({"refresh": true})).succeed().reason(), "ProcessingCompleted");
}

#[test]
fn config_maps_win_over_config_and_environments_also_reach_a_destroy() {
    let mut world = World::new(json!({
        "destroyOnFinalize": true,
        "environment": ["aws/dev", "base"],
        "config": {"text": ["replaced"], "tags": "replaced"},
        "configRef": {"text": {"name": "c", "key": "list"}, "tags": {"name": "c", "key": "list", "json": true}},
    }));
    assert!(world.settle().message().contains("spec.configRef.tags: the ConfigMap c does not exist"));
    world
        .others
        .push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"list": "["}}));
    assert!(world.settle().message().contains("the key list of the ConfigMap c is not JSON"));
    world.others[0]["data"]["list"] = json!("\u{feff}[1]\r\n");
    assert!(world.settle().arguments().ends_with(&[
        "environment=aws/dev",
        "environment=base",
        "config=text=\u{feff}[1]\r\n",
        r#"config-json={"tags":{"objectValue":[1],"value":"[1]"}}"#,
    ]));
    world.succeed().others.clear();
    assert_eq!(world.settle().reason(), "ProcessingCompleted");
    assert!(world.delete().arguments().ends_with(&["environment=aws/dev", "environment=base"]));
}
