use serde_json::{Value, json};

use super::world::{World, reference, secret};

fn pod(spec: Value) -> Value {
    json!({"workspaceTemplate": {"spec": {"podTemplate": {"spec": spec}}}})
}

fn init(change: Value) -> Value {
    let mut container = json!({"name": "a", "image": "a"});
    super::world::merge(&mut container, &change);
    pod(json!({"initContainers": [container]}))
}

#[test]
fn a_wrong_or_unsupported_spec_stalls_names_the_field_and_starts_nothing() {
    let literal = |value: &str| json!({"type": "Literal", "literal": {"value": value}});
    let elsewhere = json!({"type": "Secret", "secret": {"namespace": "other", "name": "s", "key": "k"}});
    for (spec, words) in [
        (json!({"commit": "abcdef0"}), "spec.branch and spec.commit are both set"),
        (json!({"branch": null}), "both missing"),
        (json!({"branch": null, "commit": "--upload-pack=x"}), "spec.commit must be"),
        (json!({"projectRepo": null}), "spec.projectRepo is missing"),
        (json!({"repoDir": "a/../.."}), "spec.repoDir"),
        (json!({"stack": "dev; reboot"}), "spec.stack must be"),
        (json!({"refresh": "yes"}), "spec.refresh: invalid type"),
        (json!({"config": {"a=b": "c"}}), "\"a=b\""),
        (json!({"config": {"a": "x".repeat(200_000)}}), "spec.config.a is over 120 KiB"),
        (json!({"updateTemplate": {"spec": {"parallel": 1}}}), "spec.updateTemplate is not supported"),
        (json!({"projectRepo": null, "branch": null, "fluxSource": {"dir": "a"}}), "sourceRef needs apiVersion"),
        (json!({"projectRepo": null, "branch": null, "fluxSource": {"dir": ".."}}), "spec.fluxSource.dir holds"),
        (json!({"configRef": {"a": {"name": "c"}}}), "spec.configRef.a: missing field `key`"),
        (json!({"workspaceTemplate": {"spec": {"local": {"dir": "/app"}}}}), "local is set beside"),
        (json!({"workspaceTemplate": {"spec": {"local": {"dir": "app"}}}}), "must be an absolute path"),
        (json!({"destroyOnFinalise": true}), "spec.destroyOnFinalise is not supported"),
        (json!({"envRefs": {"A": {"type": "FS", "filesystem": {"path": "/x"}}}}), "spec.envRefs.A has the type \"FS\""),
        (json!({"envRefs": {"A": elsewhere}}), "in the namespace other"),
        (json!({"envRefs": {"WASMOP_SECRET_0": literal("a")}}), "reserved prefix"),
        (json!({"envRefs": {"A": reference("gone", "k")}}), "the variable A: the Secret gone does not exist"),
        (json!({"secretsRef": {"a": reference("s", "other")}}), "spec.secretsRef: the Secret s has no key other"),
        (json!({"envs": ["gone"]}), "the ConfigMap gone does not exist"),
        (json!({"gitAuthSecret": "s"}), "needs the key sshPrivateKey"),
        (json!({"gitAuth": {"accessToken": literal("a")}}), "spec.gitAuth.accessToken cannot be a Literal"),
        (json!({"gitAuth": {"githubApp": {"appID": literal("1")}}}), "spec.gitAuth.githubApp: missing field"),
        (
            json!({"gitAuth": {"basicAuth": {"userName": reference("s", "k"), "password": reference("t", "k")}}}),
            "second Secret",
        ),
        (json!({"prerequisites": [{"name": "web"}]}), "another Stack"),
        (json!({"prerequisites": [{"name": "a", "requirement": {"succeededWithinDuration": "soon"}}]}), "\"soon\""),
        (json!({"workspaceTemplate": {"spec": {"securityProfile": "baseline"}}}), "securityProfile baseline"),
        (json!({"workspaceTemplate": {"spec": {"stacks": [1]}}}), "spec.workspaceTemplate.spec.stacks is not"),
        (pod(json!({"securityContext": {"runAsUser": 0}})), "spec.securityContext.runAsUser cannot be 0"),
        (init(json!({"image": null})), "initContainers[0] needs an image"),
        (init(json!({"securityContext": {"privileged": true}})), "initContainers[0].securityContext.privileged"),
        (init(json!({"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}})), "securityContext.capabilities"),
        (init(json!({"ports": [{"hostPort": 80}]})), "hostPort is not"),
        (init(json!({"name": "fetch", "command": ["sh"]})), "initContainers[0].command is not"),
        (init(json!({"envFrom": [{"secretRef": {"name": "gone"}}]})), "the Secret gone does not exist"),
        (pod(json!({"hostNetwork": true})), "podTemplate.spec.hostNetwork is not"),
        (pod(json!({"volumes": [{"name": "a", "hostPath": {"path": "/"}}]})), "volumes[0].hostPath is not"),
        (pod(json!({"volumes": [{"name": "a", "secret": {"secretName": "gone"}}]})), "the volume a: the Secret gone"),
        (pod(json!({"containers": [{"name": "sidecar"}]})), "containers[0], a container not named pulumi,"),
        (pod(json!({"containers": [{"name": "pulumi", "command": ["sh"]}]})), "containers[0].command is not"),
    ] {
        let mut world = World::new(spec);
        world.others.push(secret("s", json!({"k": ""})));
        assert_eq!(world.settle().reason(), "SpecInvalid", "{words}");
        assert!(world.message().contains(words), "{words} is not in: {}", world.message());
        assert!(world.made.is_empty() && world.reasons().contains(&"StackConfigInvalid"));
    }
}

#[test]
fn fields_that_change_nothing_are_accepted() {
    let mut spec = pod(json!({"hostNetwork": false}));
    spec["workspaceTemplate"]["spec"]["securityProfile"] = json!("restricted");
    let harmless =
        json!({"preview": false, "environment": [], "retryOnUpdateConflict": true, "workspaceReclaimPolicy": "Delete"});
    super::world::merge(&mut spec, &harmless);
    assert_eq!(World::new(spec).settle().reason(), "StackProcessing");
}

#[test]
fn a_missing_branch_commit_or_project_stalls_and_is_looked_for_again() {
    for (spec, words) in [
        (json!({"branch": "nope"}), "refs/heads/nope"),
        (json!({"branch": null, "commit": "f".repeat(40)}), "ffff"),
        (json!({"repoDir": "/app/"}), "no Pulumi.yaml in /app"),
    ] {
        let mut world = World::new(spec);
        assert_eq!(world.settle().reason(), "SourceUnavailable");
        assert!(world.message().contains(words), "{}", world.message());
        assert_eq!((world.made.len(), world.requeue), (0, Some(30)));
    }
}

#[test]
fn a_project_file_that_cannot_be_read_is_left_to_pulumi() {
    let mut world = World::new(json!({}));
    world.files = vec![("Pulumi.yaml", "name: [")];
    assert_eq!(world.settle().made.len(), 1);
}

#[test]
fn a_wrong_config_is_refused_when_the_plugin_loads() {
    for (config, words) in [(json!({"deadlineSeconds": 0}), "config.deadlineSeconds"), (json!({"imag": "a"}), "imag")] {
        assert!(crate::plugin().describe(None, &config).unwrap_err().message.contains(words));
    }
}
