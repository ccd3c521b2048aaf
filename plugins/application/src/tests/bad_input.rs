use std::time::Duration;

use serde_json::{Value, json};
use wasmop_sdk::HealthState;

use super::world::{NOTHING, World, assert_has, automated, map};

/// Synced, and ready to prune.
fn world() -> World {
    World::settled(automated(json!({"prune": true, "allowEmpty": true})), &[map("a", "1"), map("b", "1")])
}

#[test]
fn a_wrong_or_unsupported_field_is_named_and_stops_the_sync() {
    let source = |source: Value| json!({"source": source});
    for (spec, expected) in [
        (source(json!({"plugin": {"name": "x"}})), "spec.source.plugin is not supported"),
        (source(json!({"directory": {"jsonnet": {"lib": ["x"]}}})), "spec.source.directory.jsonnet.lib: unknown field"),
        (source(json!({"kustomize": {"version": "v4"}})), "spec.source.kustomize.version is not supported"),
        (source(json!({"kustomize": {"path": "/x"}})), "kustomize.path is not supported"),
        (source(json!({"helm": {"version": "v2"}})), "spec.source.helm.version is not supported"),
        (source(json!({"helm": {"skipCrds": true}, "directory": {"recurse": true}})), "both Directory and Helm"),
        (source(json!({"chart": "x", "ref": "y"})), "both ref and chart"),
        (source(json!({"path": "../x"})), "spec.source.path must be relative"),
        (source(json!({"targetRevision": 1.0})), "spec.source.targetRevision: invalid type"),
        (source(json!({"directory": {"include": "{a"}})), "directory.include"),
        (source(Value::Null), "spec.source or spec.sources is required"),
        (json!({"sourceHydrator": {"drySource": {"path": "x"}}}), "spec.sourceHydrator is not supported"),
        (json!({"syncPolicy": {"automated": {"selfheal": true}}}), "spec.syncPolicy.automated.selfheal: unknown field"),
        (json!({"syncPolicy": {"retry": {"backoff": {"duration": "soon"}}}}), "retry.backoff.duration"),
        (json!({"syncPolicy": {"syncOptions": ["ClientSideApplyMigration=false"]}}), "ClientSideApplyMigration"),
        (json!({"destination": {"name": "in-cluster"}}), "not both"),
        (json!({"destination": {"namespace": null}}), "set spec.destination.namespace"),
        (json!({"project": "absent"}), "no AppProject \"absent\""),
    ] {
        let mut world = world();
        assert_eq!(world.commit(&[map("a", "2")]).patch(json!({"spec": spec})).settle(), NOTHING);
        assert_has(world.condition("InvalidSpecError"), &[expected]);
        assert_eq!(
            (world.sync(json!({"prune": true})), world.state()[0], world.state()[2]),
            (vec![], "Unknown", "Error")
        );
    }
}

#[test]
fn a_wrong_file_is_named_and_nothing_is_pruned() {
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n";
    for (path, text, expected) in [
        ("app/1.yaml", format!("{manifest}data:\n  password: hunter2: x\n"), "line 6"),
        ("app/1.yaml", format!("{manifest}---\n- [\n"), "line"),
        ("app/1.yaml", manifest.replace("name: b", "generateName: b"), "no metadata.name"),
        ("app/1.yaml", manifest.replace("apiVersion: v1\n", ""), "no apiVersion"),
        ("app/1.yaml", format!("{manifest}  labels: {{version: 2}}"), "labels.version must be a string"),
        ("app/1.yaml", format!("{manifest}  annotations: [a]"), "annotations must be a map"),
        ("app/1.yaml", format!("{manifest}---\ntext"), "document 2"),
        ("app/1.yaml", format!("{manifest}data: {}", "[".repeat(100_000)), ""),
        ("app/x.json", format!("{}\n{}", map("c", "1"), map("d", "1")), "line 2"),
        ("app/x.jsonnet", "{}".into(), "jsonnet"),
        ("app/.argocd-source.yaml", "plugin: {name: x}".into(), "source.plugin is not supported"),
    ] {
        let mut world = world();
        assert_eq!(world.write(&[(path, &text)]).settle(), NOTHING);
        assert_has(world.condition("ComparisonError"), &[path, expected]);
        assert!(!world.app.to_string().contains("hunter2"));
        assert_eq!((world.state()[0], world.text("/resources/1/status")), ("Unknown", "Unknown"));
    }
}

#[test]
fn an_unreadable_file_that_looks_like_no_manifest_only_suspends_pruning() {
    let mut world = world();
    let log = world.write(&[("app/0.yaml", &map("a", "2").to_string()), ("app/1.yaml", "a: b\nc: [\n")]).settle();
    assert_eq!(log, ["apply a"]);
    assert_has(world.condition("UnreadableFileWarning"), &["app/1.yaml", "line"]);
}

#[test]
fn an_unknown_revision_or_path_is_looked_for_again_less_and_less_often() {
    for (source, expected) in [(json!({"targetRevision": "nope"}), "nope"), (json!({"path": "gone"}), "path \"gone\"")]
    {
        let mut world = world();
        assert_eq!(world.patch(json!({"spec": {"source": source}})).settle(), NOTHING);
        assert_has(world.condition("ComparisonError"), &[expected]);
        for (passed, delay) in [(0, 2), (20, 20), (3600, 180)] {
            assert!(!world.pass_time(passed).call());
            assert_eq!(world.requeue, Some(Duration::from_secs(delay)));
        }
    }
}

#[test]
fn a_wrong_operation_ends_with_an_error_that_names_the_field() {
    for (operation, expected) in [
        (json!({}), "operation.sync is required"),
        (json!({"sync": {"prune": "yes"}}), "operation.sync.prune"),
        (json!({"sync": {"turbo": true}}), "operation.sync.turbo is not supported"),
        (json!({"sync": {"revision": "nope"}}), "nope"),
    ] {
        let mut world = world();
        world.patch(json!({"operation": operation})).settle();
        assert_has(world.text("/operationState/message"), &[expected]);
        assert_eq!((world.state()[2], world.app.get("operation")), ("Error", None));
    }
}

#[test]
fn the_host_is_told_of_an_error_even_while_the_objects_are_healthy() {
    let mut world = world();
    assert_eq!(world.verdict, Some(HealthState::Healthy));
    world.patch(json!({"spec": {"source": {"path": "gone"}}})).settle();
    assert_eq!((world.state()[1], world.verdict), ("Healthy", Some(HealthState::Degraded)));
}

#[test]
fn a_status_of_any_shape_is_replaced() {
    for status in
        [json!("text"), json!({"history": 1, "sync": [], "operationState": {"phase": 2}, "resources": [3, {}]})]
    {
        let mut world = world();
        assert_eq!((world.patch(json!({"status": status})).settle(), world.state()[0]), (vec![], "Synced"));
    }
}

#[test]
fn a_wrong_config_is_refused_when_the_plugin_loads() {
    for config in [json!({"namespace": ["a"]}), json!({"namespaces": ["[a"]})] {
        assert_has(&crate::plugin().describe(None, &config).unwrap_err().message, &["config.namespace"]);
    }
}

#[test]
fn a_destination_namespace_that_does_not_exist_prunes_nothing() {
    let mut world = world();
    assert_eq!(world.patch(json!({"spec": {"destination": {"namespace": "typo"}}})).settle(), NOTHING);
    assert_has(world.condition("SyncError"), &["ConfigMap typo/a", "CreateNamespace=true"]);
}

#[test]
fn a_manifest_that_has_lost_its_kind_is_not_pruned() {
    let mut world = world();
    let text = "apiVersion: v1\nKind: ConfigMap\nmetadata: {name: b}";
    assert_eq!(world.write(&[("app/1.yaml", text)]).settle(), NOTHING);
    assert_has(world.condition("UnreadableFileWarning"), &["app/1.yaml", "no kind"]);
}
