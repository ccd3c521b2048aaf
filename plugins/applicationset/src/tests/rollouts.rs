use super::*;

/// A set whose Applications are in the step of their first letter, a or b, and their live forms.
struct Rolling {
    set: Value,
    live: Vec<Value>,
}

impl Rolling {
    /// All are synced and healthy at the revision 1.
    fn new(names: &[&str], max_update: Value) -> Self {
        let of = |letter| names.iter().filter(|name| name.starts_with(letter)).collect::<Vec<_>>();
        let step = |letter| json!({"matchExpressions": [{"key": "name", "operator": "In", "values": of(letter)}], "maxUpdate": max_update});
        let spec = json!({"source": {"repoURL": "r", "directory": {"recurse": false}}, "syncPolicy": {"automated": {"prune": true}}});
        let more = json!({
            "strategy": {"type": "RollingSync", "rollingSync": {"steps": [step('a'), step('b')]}},
            "template": {"metadata": {"labels": {"name": "{{name}}"}}, "spec": spec},
        });
        let mut rolling = Self { set: set(list(names), more), live: Vec::new() };
        rolling.live = rolling.call().objects.into_iter().map(|object| object.manifest).collect();
        let compared = json!({"source": {"repoURL": "r"}, "destination": {"name": "in-cluster"}});
        rolling.change("", json!({"status": {"sync": {"comparedTo": compared}, "health": {"status": "Healthy"}}}));
        rolling.sees("", "1", "Synced");
        assert!(rolling.syncs().is_empty());
        rolling
    }

    /// Of the Applications whose names start with this.
    fn change(&mut self, prefix: &str, patch: Value) {
        for live in self.live.iter_mut().filter(|live| live["metadata"]["name"].as_str().unwrap().starts_with(prefix)) {
            json_patch::merge(live, &patch);
        }
    }

    fn sees(&mut self, prefix: &str, revision: &str, status: &str) {
        self.change(prefix, json!({"status": {"sync": {"status": status, "revision": revision}}}));
    }

    fn call(&mut self) -> Response {
        let children = self.live.iter().map(|live| Child::new(live.clone(), None));
        let response = children.fold(call(&self.set), Call::child).reconcile().unwrap();
        self.set["status"] = response.status.clone().unwrap();
        response
    }

    /// The Applications that the next call asks to sync.
    fn syncs(&mut self) -> Vec<String> {
        let manifests = self.call().objects.into_iter().map(|object| object.manifest);
        let asked = manifests.filter(|manifest| manifest["operation"].is_object());
        asked.map(|manifest| manifest["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    fn stages(&self) -> Vec<&str> {
        self.set["status"]["applicationStatus"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["status"].as_str().unwrap())
            .collect()
    }
}

#[test]
fn max_update_is_a_count_or_a_share_rounded_down_to_at_least_one() {
    let table = [(json!(null), 3), (json!(0), 0), (json!(2), 2), (json!("0%"), 0), (json!("1%"), 1), (json!("99%"), 2)];
    for (max_update, count) in table {
        let mut rolling = Rolling::new(&["a1", "a2", "a3", "b", "c"], max_update);
        rolling.sees("", "2", "OutOfSync");
        assert_eq!(rolling.syncs(), ["a1", "a2", "a3"][..count]);
        assert_eq!(rolling.syncs().len(), count);
    }
}

#[test]
fn a_sync_is_asked_for_once_and_must_succeed() {
    let mut rolling = Rolling::new(&["a", "b"], Value::Null);
    rolling.sees("", "2", "OutOfSync");
    let operation = rolling.call().objects[0].manifest["operation"].take();
    assert_eq!(
        (&operation["sync"], &operation["retry"]),
        (&json!({"prune": true, "revision": "2"}), &json!({"limit": 5}))
    );

    rolling.change("a", json!({"operation": operation}));
    rolling.sees("a", "2", "Synced");
    assert!(rolling.call().objects[0].options.keep_live.contains(&"/operation".into()));
    assert_eq!(rolling.stages(), ["Progressing", "Waiting"]);
    rolling.change(
        "a",
        json!({"operation": null, "status": {"operationState": {"operation": operation, "phase": "Failed"}}}),
    );
    assert!(rolling.syncs().is_empty());
    assert_eq!(rolling.set["status"]["health"]["status"], "Progressing");
    rolling.change("a", json!({"status": {"operationState": {"phase": "Succeeded"}}}));
    assert_eq!(rolling.syncs(), ["b"]);
}

#[test]
fn a_later_step_that_sees_a_commit_first_waits() {
    let mut rolling = Rolling::new(&["a", "b"], Value::Null);
    rolling.sees("b", "2", "OutOfSync");
    assert!(rolling.syncs().is_empty());
    rolling.sees("a", "2", "Synced");
    assert_eq!(rolling.syncs(), ["b"]);
}

#[test]
fn one_that_sees_a_newer_commit_first_does_not_pass_its_turn_on() {
    let mut rolling = Rolling::new(&["a", "b1", "b2"], json!(1));
    rolling.sees("a", "2", "Synced");
    rolling.sees("b", "2", "OutOfSync");
    assert_eq!(rolling.syncs(), ["b1"]);
    rolling.sees("b1", "3", "OutOfSync");
    assert_eq!(rolling.syncs(), [""; 0]);
    rolling.sees("a", "3", "Synced");
    rolling.sees("b2", "3", "OutOfSync");
    assert_eq!(rolling.syncs(), ["b1"]);
}

#[test]
fn a_status_from_before_a_change_of_spec_does_not_count() {
    let mut rolling = Rolling::new(&["a", "b"], Value::Null);
    let source = json!({"source": {"helm": {"valuesObject": {"on": false, "gone": null}}}});
    json_patch::merge(&mut rolling.set["spec"]["template"]["spec"], &source);
    assert!(rolling.syncs().is_empty());
    assert_eq!(rolling.stages(), ["Waiting", "Waiting"]);

    rolling.change("", json!({"spec": source}));
    let compared = json!({"source": {"helm": {"values": r#"{"gone":null,"on":false}"#}}});
    let noticed = json!({"status": {"sync": {"status": "OutOfSync", "comparedTo": compared}}});
    rolling.change("b", noticed.clone());
    assert!(rolling.syncs().is_empty());
    rolling.change("a", noticed);
    assert_eq!(rolling.syncs(), ["a"]);
}

#[test]
fn a_running_sync_gives_way_only_if_it_is_the_sets_own_and_runs_no_hook() {
    let hook = json!([{"hookType": "PreSync", "hookPhase": "Running"}]);
    let ours = "applicationset-controller";
    for (user, results, count) in [(ours, json!([]), 1), (ours, hook, 0), ("ada", json!([]), 0)] {
        let mut rolling = Rolling::new(&["a1", "a2"], json!(1));
        let state = json!({"operationState": {"syncResult": {"resources": results}}});
        rolling.change("a2", json!({"operation": {"initiatedBy": {"username": user}}, "status": state}));
        rolling.sees("", "2", "OutOfSync");
        assert_eq!(rolling.syncs(), ["a2"][..count]);
    }
}

#[test]
fn an_application_that_is_missing_holds_up_the_later_steps() {
    let mut rolling = Rolling::new(&["a", "b"], Value::Null);
    rolling.live.remove(0);
    rolling.sees("b", "2", "OutOfSync");
    assert!(rolling.syncs().is_empty());
}

#[test]
fn progress_outlasts_a_failure_and_goes_with_the_strategy() {
    let mut rolling = Rolling::new(&["a"], Value::Null);
    let status = rolling.set["status"].clone();
    assert_eq!(condition(&status, "InvalidRolloutConfig")["message"], "Step 2 selects no Application");
    for (max_update, text) in [(json!("half"), "steps[0].maxUpdate: give a count"), (json!(-1), "give a count")] {
        rolling.set["spec"]["strategy"]["rollingSync"]["steps"][0]["maxUpdate"] = max_update;
        assert_eq!(
            assert_fails(call(&rolling.set), text).status.unwrap()["applicationStatus"],
            status["applicationStatus"]
        );
    }
    rolling.set["spec"]["strategy"] = Value::Null;
    assert_eq!(rolling.call().objects[0].manifest["spec"]["syncPolicy"], json!({"automated": {"prune": true}}));
    let status = &rolling.set["status"];
    assert_eq!((&status["applicationStatus"], status["conditions"].as_array().unwrap().len()), (&Value::Null, 3));
}

#[test]
fn the_controllers_flag_turns_the_strategy_off() {
    let flags =
        config_map("argocd-cmd-params-cm", json!({"applicationsetcontroller.enable.progressive.syncs": "false"}));
    let response = call(&Rolling::new(&["a"], Value::Null).set).readable(flags).reconcile().unwrap();
    assert_eq!(response.objects[0].manifest["spec"]["syncPolicy"], json!({"automated": {"prune": true}}));
}

#[test]
fn reverse_deletion_takes_the_steps_backwards_and_then_what_is_in_none() {
    let mut rolling = Rolling::new(&["a", "b", "c"], Value::Null);
    rolling.set["spec"]["strategy"]["deletionOrder"] = json!("Reverse");
    assert_eq!(rolling.call().parent_patch, Some(json!({"metadata": {"finalizers": [RESOURCES_FINALIZER]}})));
    for name in ["b", "a", "c"] {
        let children = rolling.live.iter().map(|live| Child::new(live.clone(), None));
        let step = children.fold(call(&rolling.set), Call::child).finalize().unwrap();
        assert_eq!((step.done, modes(&step.response)), (false, vec![(name, Mode::Delete)]));
        rolling.live.retain(|live| live["metadata"]["name"] != name);
    }
    assert!(call(&rolling.set).finalize().unwrap().done);
}

#[test]
fn health_is_not_believed_just_after_a_sync() {
    let mut rolling = Rolling::new(&["a", "b"], Value::Null);
    let ended = |time| json!({"status": {"operationState": {"phase": "Succeeded", "finishedAt": time}}});
    rolling.sees("a", "2", "Synced");
    rolling.sees("b", "2", "OutOfSync");
    rolling.change("a", ended("1969-12-31T23:59:59Z"));
    assert!(rolling.call().requeue_after.is_some() && rolling.syncs().is_empty());
    rolling.change("a", ended("1969-12-31T23:59:58Z"));
    assert_eq!(rolling.syncs(), ["b"]);
}

#[test]
fn a_rollout_that_argo_cd_began_goes_on_and_repeats_no_sync() {
    let running = json!({"initiatedBy": {"username": "applicationset-controller", "automated": true}, "sync": {}});
    let mut rolling = Rolling::new(&["a1", "a2", "a3", "b"], Value::Null);
    let stored =
        [("a1", "Healthy"), ("a2", "Pending"), ("a3", "Progressing"), ("b", "Waiting")].map(|(name, stage)| {
            json!({
                "application": name, "status": stage, "step": "1", "targetRevisions": ["2"],
                "message": "In Argo CD's words", "lastTransitionTime": "1969-01-01T00:00:00Z",
            })
        });
    rolling.set["status"]["applicationStatus"] = json!(stored);
    rolling.sees("", "2", "OutOfSync");
    rolling.sees("a2", "2", "Synced");
    rolling.change("a2", json!({"status": {"operationState": {"operation": running, "phase": "Succeeded"}}}));
    rolling.change("a3", json!({"operation": running}));
    rolling.change(
        "",
        json!({"metadata": {"namespace": "argocd", "ownerReferences": [{"uid": "set-uid", "controller": true}]}}),
    );

    // They are not yet children, and the sync that runs is left alone.
    let response = rolling.live.iter().fold(call(&rolling.set), Call::readable).reconcile().unwrap();
    assert!(response.objects.iter().all(|object| object.manifest["operation"].is_null()));
    assert!(response.objects[2].options.keep_live.contains(&"/operation".into()));
    rolling.set["status"] = response.status.unwrap();
    assert_eq!(rolling.stages(), ["Healthy", "Healthy", "Progressing", "Waiting"]);

    rolling.change("a3", json!({"operation": null}));
    rolling.sees("a3", "2", "Synced");
    assert_eq!(rolling.syncs(), ["b"]);
}

#[test]
fn dropped_applications_are_deleted_in_reverse_too() {
    let mut rolling = Rolling::new(&["a", "b", "c"], Value::Null);
    rolling.set["spec"]["strategy"]["deletionOrder"] = json!("Reverse");
    rolling.set["spec"]["generators"] = json!([list(&[])]);
    assert_eq!(modes(&rolling.call()), [("a", Mode::Keep), ("c", Mode::Keep)]);
    rolling.change("b", json!({"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}}));
    assert_eq!(modes(&rolling.call()), [("a", Mode::Keep), ("c", Mode::Keep)]);
    rolling.live.remove(1);
    assert_eq!(modes(&rolling.call()), [("c", Mode::Keep)]);
    rolling.live.remove(0);
    assert_eq!(modes(&rolling.call()), [("c", Mode::Delete)]);
}
