//! Where health comes from, and what it holds up. The tests of the `lua` tool run real scripts.

use std::rc::Rc;

use serde_json::{Value, json};

use super::world::{NOTHING, URL, World, assert_has, map, object, with};

fn custom(api_version: &str, kind: &str, annotations: Value) -> Value {
    with(object(kind, "custom", annotations), json!({"apiVersion": api_version}))
}

fn condition(name: &str, status: &str) -> Value {
    json!({"status": {"conditions": [{"type": name, "status": status, "message": "the cause"}]}})
}

fn argocd_cm(data: Value) -> Value {
    with(object("ConfigMap", "argocd-cm", json!({})), json!({"metadata": {"namespace": "argocd"}, "data": data}))
}

/// With a stand-in for the tool, to which a script is the status that it returns, or `@` for the object's `data.key`.
fn scripted(data: Value, objects: &[Value]) -> World {
    let mut world = World::new(json!({}), objects);
    world.strangers.push(argocd_cm(data));
    let run = |_: &[wasmop_sdk::Mount], arguments: &Value| {
        let script =
            if arguments["script"] == "@" { &arguments["object"]["data"]["key"] } else { &arguments["script"] };
        let answer = match script.as_str().unwrap() {
            "broken" => return Err(wasmop_sdk::ToolError::Failed("line 1: it broke".into())),
            "nil" => json!({}),
            "clock" if arguments["now"].is_null() => json!({"needsNow": true}),
            "clock" => json!({"status": if arguments["now"] == 1_700_000_000 { "Healthy" } else { "Degraded" }}),
            "libraries" => json!({"status": if arguments["openLibs"] == true { "Healthy" } else { "Degraded" }}),
            status => json!({"status": status, "message": "so it says"}),
        };
        Ok(answer.to_string().into_bytes())
    };
    world.tool = Some(("lua", Rc::new(run)));
    world
}

#[test]
fn a_workflow_hook_is_waited_for_and_its_failure_fails_the_sync() {
    let hook = custom("argoproj.io/v1alpha1", "Workflow", json!({"hook": "PreSync"}));
    let mut world = World::new(json!({}), &[hook, map("a", "1")]);
    assert_eq!(world.sync(json!({})), ["apply custom"]);
    assert_eq!(world.edit("custom", json!({"status": {"phase": "Running"}})).settle(), NOTHING);
    assert_eq!(world.edit("custom", json!({"status": {"phase": "Failed", "message": "step 2"}})).settle(), NOTHING);
    assert_eq!(world.state(), ["OutOfSync", "Missing", "Failed"]);
    assert_has(world.text("/operationState/message"), &["step 2"]);
}

#[test]
fn a_failed_custom_object_is_degraded_and_nothing_runs_after_it() {
    let failures = [
        ("argoproj.io/v1alpha1", "Rollout", json!({"status": {"phase": "Degraded", "abort": true}})),
        ("external-secrets.io/v1", "ExternalSecret", condition("Ready", "False")),
        ("bitnami.com/v1alpha1", "SealedSecret", condition("Synced", "False")),
    ];
    for (api_version, kind, failure) in failures {
        let later =
            [object("ConfigMap", "a", json!({"sync-wave": "1"})), object("Job", "post", json!({"hook": "PostSync"}))];
        let mut world = World::new(json!({}), &[&[custom(api_version, kind, json!({}))], &later[..]].concat());
        assert_eq!((world.sync(json!({})), world.state()[1]), (vec!["apply custom".into()], "Progressing"));
        assert_eq!(world.edit("custom", failure).settle(), NOTHING);
        assert_eq!(world.state(), ["OutOfSync", "Degraded", "Failed"]);
    }
}

#[test]
fn a_script_decides_waves_hooks_and_the_status() {
    let data = json!({"resource.customizations.health.ConfigMap": "@"});
    let hook = with(map("pre", "Progressing"), object("ConfigMap", "pre", json!({"hook": "PreSync"})));
    let mut world = scripted(data, &[hook, map("a", "Suspended"), object("Secret", "b", json!({"sync-wave": "1"}))]);
    assert_eq!(world.sync(json!({})), ["apply pre"]);
    assert_eq!(world.edit("pre", json!({"data": {"key": "Healthy"}})).settle(), ["apply a"]);
    assert_eq!(world.state(), ["OutOfSync", "Suspended", "Running"]);
    assert_eq!(world.edit("a", json!({"data": {"key": "nil"}})).settle(), ["apply b"]);
}

#[test]
fn a_broken_script_makes_its_object_unknown_and_fails_a_hook() {
    let mut world =
        scripted(json!({"resource.customizations.health.ConfigMap": "@"}), &[map("a", "broken"), map("b", "Healthy")]);
    world.config = json!({"resourceHealth": true});
    world.sync(json!({}));
    assert_eq!(world.state(), ["Synced", "Unknown", "Succeeded"]);
    assert_has(world.text("/health/message"), &["ConfigMap web/a", "argocd-cm", "line 1: it broke"]);
    assert_eq!(world.text("/resources/1/health/status"), "Healthy");

    let mut world = scripted(
        json!({"resource.customizations.health.batch_Job": "broken"}),
        &[object("Job", "j", json!({"hook": "Sync"}))],
    );
    world.sync(json!({}));
    assert_eq!(world.state()[2], "Failed");
}

#[test]
fn the_most_specific_script_is_used() {
    let older =
        "'*.io/*': {health.lua: Suspended}\n'argoproj.io/R*': {health.lua: libraries, health.lua.useOpenLibs: true}";
    let exact = "resource.customizations.health.argoproj.io_Rollout";
    let folder = [("scripts/_.io/_/health.lua", "Missing"), ("scripts/argoproj.io/Rollout/health.lua", "libraries")];
    let cases = [
        (json!({"resource.customizations": older, exact: "Missing"}), &folder[..], "Missing"),
        (json!({"resource.customizations": older}), &folder[..1], "Healthy"),
        (json!({exact: "libraries"}), &folder[..], "Degraded"),
        (
            json!({exact: "libraries", "resource.customizations.useOpenLibs.argoproj.io_Rollout": "true"}),
            &folder[..],
            "Healthy",
        ),
        (json!({}), &folder[..], "Healthy"),
        (json!({}), &folder[..1], "Missing"),
        (json!({}), &[("scripts/argoproj.io/Rollout/actions/discovery.lua", "Degraded")], "Progressing"),
    ];
    for (data, files, expected) in cases {
        let mut world = scripted(data.clone(), &[custom("argoproj.io/v1alpha1", "Rollout", json!({}))]);
        world.config = json!({"healthScripts": {"repoURL": URL, "path": "scripts"}});
        world.write(files).sync(json!({}));
        assert_eq!(world.state()[1], expected, "{data} {files:?}");
    }
}

#[test]
fn scripts_that_cannot_be_read_hold_up_waves_and_hooks() {
    let mut world = scripted(json!({}), &[object("Secret", "pre", json!({"hook": "PreSync"})), map("a", "1")]);
    world.config = json!({"healthScripts": {"repoURL": URL, "path": "misspelt"}});
    assert_eq!((world.sync(json!({})), world.state()[2]), (vec!["apply pre".into()], "Running"));
    assert_has(world.condition("HealthScriptWarning"), &["config.healthScripts", "misspelt"]);
}

#[test]
fn the_lack_of_the_tool_is_reported_only_where_a_script_applies() {
    let mut world = scripted(json!({"resource.customizations.health.Secret": "Degraded"}), &[map("a", "1")]);
    world.tool = None;
    world.sync(json!({}));
    assert_eq!(world.condition("HealthScriptWarning"), "");
    world.commit(&[object("Secret", "b", json!({}))]).sync(json!({"prune": true}));
    assert_eq!(world.state(), ["Synced", "Healthy", "Succeeded"]);
    assert_has(world.condition("HealthScriptWarning"), &["for Secret", "the tool lua"]);
    world.commit(&[object("Secret", "c", json!({"hook": "PreSync"}))]).sync(json!({}));
    assert_eq!(world.state()[2], "Failed");
}

#[test]
fn a_script_that_reads_the_clock_is_run_again() {
    let mut world = scripted(json!({"resource.customizations.health.ConfigMap": "clock"}), &[map("a", "1")]);
    world.sync(json!({}));
    assert_eq!((world.state()[1], world.requeue.is_some()), ("Healthy", true));
    world.pass_time(180).settle();
    assert_eq!(world.state()[1], "Degraded");
}

#[test]
fn an_application_counts_only_by_a_script_and_not_while_it_is_missing() {
    let child = [custom("argoproj.io/v1alpha1", "Application", json!({}))];
    for (script, expected) in
        [("", "Healthy"), ("Degraded", "Degraded"), ("Missing", "Healthy"), ("Unknown", "Healthy")]
    {
        let mut world = scripted(json!({"resource.customizations.health.argoproj.io_Application": script}), &child);
        world.sync(json!({}));
        assert_eq!(world.state()[1], expected, "{script}");
    }
}
