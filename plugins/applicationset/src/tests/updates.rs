use super::*;

fn update(more: Value, live: Value) -> Object {
    call(&set(list(&["a"]), more)).child(child("a", live)).reconcile().unwrap().objects.remove(0)
}

#[test]
fn each_policy_creates_and_only_some_update_or_delete() {
    let table = [
        ("sync", Mode::Apply, true),
        ("create-only", Mode::Keep, false),
        ("create-update", Mode::Apply, false),
        ("create-delete", Mode::Keep, true),
    ];
    for (policy, mode, prune) in table {
        let set = set(list(&["new", "old"]), json!({"syncPolicy": {"applicationsSync": policy}}));
        let response = call(&set).child(child("old", json!({}))).reconcile().unwrap();
        assert_eq!((modes(&response), response.prune), (vec![("new", Mode::Apply), ("old", mode)], prune), "{policy}");
    }
}

#[test]
fn an_application_that_is_being_deleted_is_left_to_go() {
    assert_eq!(update(json!({}), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})).mode, Mode::Keep);
}

#[test]
fn what_others_added_is_removed_except_requests_marks_and_preserved_fields() {
    let live = json!({
        "metadata": {
            "labels": {"by/hand": "x", "team": "red", "wasmop.dev/reconciler": "r"},
            "annotations": {"note": "x", "argocd.argoproj.io/refresh": "hard", "record.wasmop.dev/application": "{}"},
            "finalizers": ["a.io/b", "cleanup.wasmop.dev/application", "post-delete-finalizer.argocd.argoproj.io/cleanup", RESOURCES_FINALIZER],
        },
        "spec": {"syncPolicy": {"automated": {}}, "destination": {"namespace": "x"}},
        "operation": {"sync": {}},
    });
    let more =
        json!({"preservedFields": {"labels": ["team", "absent"]}, "syncPolicy": {"preserveResourcesOnDeletion": true}});
    let options = update(more, live).options;
    let removed = [
        "/spec/destination/namespace",
        "/spec/syncPolicy",
        "/metadata/labels/by~1hand",
        "/metadata/annotations/note",
        "/metadata/finalizers/3",
    ];
    assert_eq!(options.remove, removed);
    assert_eq!(options.keep_live, ["/metadata/annotations/argocd.argoproj.io~1refresh", "/metadata/labels/team"]);
}

#[test]
fn nothing_is_removed_until_the_new_spec_is_in_place() {
    let more = json!({"template": {"spec": {"sources": [{"path": "new"}]}}});
    assert!(update(more.clone(), json!({"spec": {"source": {"path": "old"}}})).options.remove.is_empty());
    let both = json!({"spec": {"source": {"path": "old"}, "sources": [{"path": "new"}]}});
    assert_eq!(update(more, both).options.remove, ["/spec/source"]);
}

#[test]
fn ignored_differences_keep_their_live_values_and_their_neighbours_do_not() {
    let rules = json!([
        {"jsonPointers": ["/spec/syncPolicy/automated"]},
        {"name": "a", "jqPathExpressions": [".spec.sources[] | select(.repoURL == \"b\").targetRevision"]},
        {"name": "other", "jsonPointers": ["/spec/info"]},
    ]);
    let more = json!({"ignoreApplicationDifferences": rules, "template": {"spec": {"sources": [{"repoURL": "a"}, {"repoURL": "b"}]}}});
    let sources = json!([{"repoURL": "a"}, {"repoURL": "b", "targetRevision": "fix"}]);
    let live = json!({"spec": {"sources": sources, "info": [], "syncPolicy": {"automated": {}, "retry": {}}}});
    let options = update(more, live).options;
    assert_eq!(options.keep_live, ["/spec/sources/1/targetRevision", "/spec/syncPolicy/automated"]);
    assert_eq!(options.remove, ["/spec/info", "/spec/syncPolicy/retry"]);
}

#[test]
fn a_bad_ignore_rule_is_named() {
    let failing = |rule| call(&set(list(&["a"]), json!({"ignoreApplicationDifferences": [rule]})));
    assert_fails(
        failing(json!({"jsonPointers": ["spec"]})),
        "ignoreApplicationDifferences[0].jsonPointers: \"spec\" must begin",
    );
    assert_fails(
        failing(json!({"jqPathExpressions": [".spec["]})),
        "ignoreApplicationDifferences[0].jqPathExpressions",
    );
}

#[test]
fn an_ignored_item_of_a_list_is_as_it_is_live_wherever_it_stands() {
    let info = |names: &[&str]| json!({"spec": {"info": names}});
    let rules = json!([{"jqPathExpressions": [".spec.info[] | select(startswith(\"tag\"))"]}]);
    let table: [[&[&str]; 3]; 3] = [
        // template, live, applied
        [&["new"], &["old", "tag=2"], &["new", "tag=2"]],
        [&["a", "tag=1"], &["tag=2", "a"], &["tag=2", "a"]],
        [&["tag=1", "a"], &["a"], &["a"]],
    ];
    for [template, live, applied] in table {
        let object = update(json!({"ignoreApplicationDifferences": rules, "template": info(template)}), info(live));
        assert_eq!((&object.manifest["spec"]["info"], object.options.keep_live), (&json!(applied), vec![]));
    }
}
