use std::time::{Duration, SystemTime};

use wasmop_sdk::Effect;

use super::*;

fn with_status(mut set: Value, status: &Value) -> Value {
    set["status"] = status.clone();
    set
}

fn error_of(response: &Response) -> Value {
    condition(response.status.as_ref().unwrap(), "ErrorOccurred")
}

#[test]
fn the_status_lists_the_applications_and_an_idle_call_repeats_it() {
    let set =
        with_status(set(list(&["a"]), json!({})), &json!({"conditions": [{"type": "Audited", "status": "True"}]}));
    let live = || child("a", json!({"status": {"sync": {"status": "Synced"}, "health": {"status": "Degraded"}}}));
    let status = call(&set).child(live()).reconcile().unwrap().status.unwrap();
    let resource = json!({
        "group": "argoproj.io", "version": "v1alpha1", "kind": "Application", "namespace": "argocd", "name": "a",
        "status": "Synced", "health": {"status": "Degraded"},
    });
    assert_eq!((&status["resources"], &status["resourcesCount"]), (&json!([resource]), &json!(1)));
    let truths = ["ErrorOccurred", "ParametersGenerated", "ResourcesUpToDate", "Audited"]
        .map(|name| condition(&status, name)["status"].take());
    assert_eq!(
        (truths, &status["health"]["status"]),
        (["False", "True", "True", "True"].map(Value::from), &json!("Healthy"))
    );

    let later = call(&with_status(set, &status)).now(SystemTime::UNIX_EPOCH + Duration::from_secs(60));
    assert_eq!(later.child(live()).reconcile().unwrap().status, Some(status));
}

#[test]
fn a_set_is_not_up_to_date_while_applications_are_missing_or_surplus() {
    let status =
        call(&set(list(&["new"]), json!({}))).child(child("old", json!({}))).reconcile().unwrap().status.unwrap();
    assert_eq!(condition(&status, "ResourcesUpToDate")["status"], "False");
    assert_eq!(
        status["health"],
        json!({"status": "Progressing", "message": "Applications still to be created or deleted: 2"})
    );
}

#[test]
fn a_duplicate_or_invalid_name_is_reported_and_nothing_is_deleted() {
    let table = [
        (["a", "a"], "duplicate name: 2 Applications are named a"),
        (["a", "B"], "\"B\" cannot name an Application"),
        (["a", ""], "\"\" cannot name an Application"),
        (["a", "{{typo}}"], "uses a parameter that its generator does not give"),
    ];
    for (names, text) in table {
        let response = call(&set(list(&names), json!({}))).child(child("b", json!({}))).reconcile().unwrap();
        assert_eq!((modes(&response), response.prune), (vec![("a", Mode::Apply)], false));
        assert_eq!(error_of(&response)["reason"], "ApplicationValidationError");
        assert!(error_of(&response)["message"].as_str().unwrap().contains(text), "{}", error_of(&response));
    }
    let existing = call(&set(list(&["a", "a"]), json!({}))).child(child("a", json!({}))).reconcile().unwrap();
    assert_eq!(modes(&existing), [("a", Mode::Keep)]);
}

#[test]
fn an_unknown_project_or_cluster_skips_only_its_application() {
    let rows = [("a", "red", "in-cluster"), ("b", "", "gone"), ("c", "default", "in-cluster")];
    let elements = rows.map(|(name, project, cluster)| json!({"name": name, "project": project, "cluster": cluster}));
    let more = json!({"template": {"spec": {"project": "{{project}}", "destination": {"name": "{{cluster}}"}}}});
    let response =
        call(&set(json!({"list": {"elements": elements}}), more)).child(child("b", json!({}))).reconcile().unwrap();
    assert_eq!((modes(&response), response.prune), (vec![("b", Mode::Keep), ("c", Mode::Apply)], true));
    let message = "Application a: project: there is no AppProject \"red\" in argocd; create it (and 1 more)";
    assert_eq!(error_of(&response)["message"], message);
    assert_eq!(response.health, Some(Health::new(wasmop_sdk::HealthState::Degraded, message)));
}

#[test]
fn a_refusal_is_reported_and_outlasts_a_restart_until_it_is_checked() {
    let set = set(list(&["a"]), json!({}));
    let object = Object::apply(application("a", json!({})));
    let refused = call(&set).outcome(&object, Effect::Refused, "it is another's").reconcile().unwrap();
    assert_eq!(error_of(&refused)["reason"], "CreateApplicationError");
    assert_eq!(error_of(&refused)["message"], "Application a: it is another's");

    let set = with_status(set, refused.status.as_ref().unwrap());
    let restarted = call(&set).reconcile().unwrap();
    assert!(restarted.status == refused.status && restarted.requeue_after.is_some());
    let mended = call(&set).child(child("a", json!({}))).outcome(&object, Effect::Applied, "").reconcile().unwrap();
    assert_eq!((&error_of(&mended)["status"], mended.requeue_after), (&json!("False"), None));
}

#[test]
fn applications_that_argo_cd_made_are_taken_over_and_remembered_through_a_failure() {
    let resources = ["dropped", "foreign", "gone", "kept"].map(|name| json!({"name": name}));
    let broken = with_status(set(json!({"plugin": {}}), json!({})), &json!({"resources": resources}));
    let status = assert_fails(call(&broken), "plugin").status.unwrap();

    let owned = |name, uid| {
        application(
            name,
            json!({"metadata": {"ownerReferences": [{"uid": uid, "controller": true}]}, "spec": {"info": "live"}}),
        )
    };
    for (policy, kept_info) in [("sync", Value::Null), ("create-only", json!("live"))] {
        let set = with_status(set(list(&["kept"]), json!({"syncPolicy": {"applicationsSync": policy}})), &status);
        let world = [owned("dropped", "set-uid"), owned("kept", "set-uid"), owned("foreign", "other-uid")];
        let response = world.iter().fold(call(&set), Call::readable).reconcile().unwrap();
        assert_eq!(modes(&response), [("dropped", Mode::Apply), ("kept", Mode::Apply)]);
        assert!(response.objects.iter().all(|object| object.options.adopt));
        assert_eq!([0, 1].map(|index| &response.objects[index].manifest["spec"]["info"]), [&json!("live"), &kept_info]);
        assert_eq!(response.status.unwrap()["resourcesCount"], 2);
    }
}

#[test]
fn only_the_configured_namespaces_are_served() {
    let mut set = set(list(&["a"]), json!({}));
    set["metadata"]["namespace"] = json!("team-a");
    assert_fails(call(&set), "served only in the namespaces [argocd], and this one is in team-a");
    assert!(call(&set).config(json!({"namespaces": ["team-*"]})).reconcile().is_ok());
    assert!(call(&set).config(json!({"controlPlaneNamespace": "team-a"})).reconcile().is_ok());
    for config in [json!({"namespace": "a"}), json!({"namespaces": ["[a"]})] {
        assert!(plugin().describe(None, &config).unwrap_err().message.starts_with("config.namespace"));
    }
}

#[test]
fn a_field_that_is_wrong_or_not_supported_is_named() {
    let failing = |more| call(&set(list(&["a"]), more));
    assert_fails(
        failing(json!({"strategy": {"type": "RollingSync"}})),
        "spec.strategy.rollingSync.steps: RollingSync needs at least one step",
    );
    assert_fails(
        failing(json!({"syncPolicy": {"applicationsSync": "all"}})),
        "spec.syncPolicy.applicationsSync: unknown variant",
    );
    assert_fails(failing(json!({"template": null})), "missing field `template`");
    assert!(failing(json!({"strategy": {"type": "AllAtOnce"}, "applyNestedSelectors": true})).reconcile().is_ok());
}

#[test]
fn a_deleted_set_releases_its_applications_only_in_the_background_and_if_it_may_not_delete() {
    let finalize = |policy: Value, finalizer| {
        let mut set = set(list(&["a"]), json!({"syncPolicy": {"applicationsSync": policy}}));
        set["metadata"]["finalizers"] = json!([finalizer]);
        let step = call(&set).child(child("a", json!({}))).finalize().unwrap();
        (step.done, modes(&step.response) == [("a", Mode::Release)])
    };
    assert_eq!(finalize(json!("create-update"), RESOURCES_FINALIZER), (false, true));
    assert_eq!(finalize(json!("create-only"), "foregroundDeletion"), (true, false));
    assert_eq!(finalize(json!("create-delete"), RESOURCES_FINALIZER), (true, false));
    assert_eq!(finalize(Value::Null, RESOURCES_FINALIZER), (true, false));
}

#[test]
fn a_deleted_set_also_lets_go_of_applications_that_it_never_took_over() {
    let set = set(json!({"plugin": {}}), json!({"syncPolicy": {"applicationsSync": "create-only"}}));
    let set = with_status(set, &json!({"resources": [{"name": "a"}]}));
    let owned = json!({"metadata": {"ownerReferences": [{"uid": "set-uid", "controller": true}]}});
    let step = call(&set).readable(application("a", owned)).finalize().unwrap();
    assert!(!step.done && step.response.objects[0].options.adopt);
    assert!(call(&set).readable(application("a", json!({}))).finalize().unwrap().done);
}

#[test]
fn an_application_that_is_dropped_as_resources_become_preserved_first_loses_its_finalizer() {
    let preserving = json!({"syncPolicy": {"preserveResourcesOnDeletion": true}});
    let mut set = set(list(&[]), preserving);
    let objects = |set: &Value, more| call(set).child(child("old", more)).reconcile().unwrap().objects;
    let [update] = &objects(&set, json!({}))[..] else { panic!("it would be deleted with its finalizer") };
    assert_eq!(update.options.remove, ["/metadata/finalizers/0"]);
    assert_eq!(update.manifest["metadata"], json!({"name": "old"}));
    assert_eq!(update.manifest["spec"], template()["spec"]);
    assert_eq!(objects(&set, json!({"metadata": {"finalizers": null}}))[0].mode, Mode::Delete);

    set["spec"]["template"]["metadata"]["finalizers"] = json!([RESOURCES_FINALIZER]);
    assert_eq!(objects(&set, json!({}))[0].mode, Mode::Delete);
}
