//! What the modules make of objects.

use super::*;

const DATA: &str = "- k8s: {kind: ConfigMap, name: map, definition: {data: '{{ data }}'}, OPTION}";

#[test]
fn a_field_that_is_no_longer_given_stays_unless_the_task_applies_or_forces() {
    for (option, expected) in [
        ("state: present", json!({"a": "1", "b": "2", "theirs": "3"})),
        ("apply: true", json!({"b": "2", "theirs": "3"})),
        ("force: true", json!({"b": "2"})),
    ] {
        let mut operator = role(&DATA.replace("OPTION", option)).spec(json!({"data": {"a": "1"}})).settled();
        operator.get("map")["data"]["theirs"] = "3".into();
        operator.edit(json!({"data": {"b": "2"}})).settle();
        assert_eq!(operator.get("map")["data"], expected, "{option}");
        assert!(operator.restart().settle().is_empty(), "{option}");
    }
}

#[test]
fn an_applied_secrets_annotation_has_no_values() {
    let mut operator =
        role("- k8s: {kind: Secret, name: s, apply: true, definition: {stringData: {key: hunter2}}}").settled();
    let metadata = operator.get("s")["metadata"].to_string();
    assert!(metadata.contains("key") && !metadata.contains("hunter2") && !metadata.contains("aHVudGVyMg"));
}

#[test]
fn what_the_old_operator_made_is_adopted_whole_and_what_is_anothers_is_patched() {
    let tasks = "- {k8s: {kind: ConfigMap, name: '{{ item }}', definition: {data: {a: '1'}}}, loop: [owned, noted, theirs, same]}";
    let [mut owned, mut noted, theirs] = ["owned", "noted", "theirs"].map(|name| config_map(name, json!({"old": "1"})));
    owned["metadata"]["ownerReferences"] = json!([{"uid": "parent"}]);
    noted["metadata"]["annotations"] =
        json!({"operator-sdk/primary-resource": "n/a", "operator-sdk/primary-resource-type": "Thing.example.com"});
    let mut operator = role(tasks).given(owned).given(noted).given(theirs).given(config_map("same", json!({"a": "1"})));
    assert_eq!(operator.settle(), ["adopt owned", "adopt noted", "patch theirs"]);
    assert!(operator.objects[..3].iter().all(|(object, _)| object["data"] == json!({"a": "1", "old": "1"})));
}

#[test]
fn patched_creates_nothing_and_absent_deletes_by_name_or_label() {
    let tasks = "
- k8s: {kind: ConfigMap, name: missing, state: patched, definition: {data: {a: b}}}
- k8s: {kind: ConfigMap, name: missing, state: absent, wait: true}
- k8s: {kind: ConfigMap, state: absent}
- k8s: {kind: ConfigMap, label_selectors: [old], state: absent, wait: true}
";
    let [mut old, mut elsewhere, kept] = ["old", "elsewhere", "kept"].map(|name| config_map(name, json!({})));
    old["metadata"]["labels"] = json!({"old": "1"});
    elsewhere["metadata"] = json!({"name": "elsewhere", "namespace": "other", "labels": {"old": "1"}});
    assert_eq!(role(tasks).given(old).given(elsewhere).given(kept).settle(), ["delete old"]);
}

#[test]
fn a_definition_may_be_text_a_list_a_file_or_a_template() {
    let tasks = "
- k8s: {resource_definition: \"{{ lookup('template', 'two.j2') }}\"}
- k8s: {definition: {kind: ConfigMapList, apiVersion: v1, items: [{metadata: {name: listed}}]}}
- k8s: {inline: [{kind: configmaps, metadata: {name: plural}}]}
- k8s: src=plain.yml name=from-file
- k8s: {template: [{path: own.j2, variable_start_string: '[[', variable_end_string: ']]'}]}
- k8s: {kind: Deployment, name: found-in-apps}
";
    let files = [
        (TASKS, tasks),
        (
            "roles/thing/templates/two.j2",
            "{% for n in 'xy' %}\n---\nkind: Pod\nmetadata: {name: '{{ n }}'}\n{% endfor %}\n---\n",
        ),
        ("roles/thing/templates/own.j2", "{kind: Pod, metadata: {name: 'own-[[ 1 + 1 ]]'}}"),
        ("roles/thing/files/plain.yml", "kind: ConfigMap\ndata: {a: '{{ stays }}'}"),
    ];
    let mut operator = project(&files);
    let created =
        ["x", "y", "listed", "plural", "from-file", "own-2", "found-in-apps"].map(|name| format!("create {name}"));
    assert_eq!(operator.settle(), created);
    assert_eq!(operator.get("from-file")["data"]["a"], "{{ stays }}");
    assert_eq!(operator.get("found-in-apps")["apiVersion"], "apps/v1");
}

#[test]
fn append_hash_gives_ansibles_suffix() {
    let mut operator = role("- k8s: {append_hash: true, kind: ConfigMap, name: a, definition: {data: {b: é}}}");
    assert_eq!(operator.settle(), ["create a-5dg7bbhh8d"]);
}

#[test]
fn what_the_collector_would_not_delete_outlives_the_parent() {
    let tasks = "
- k8s: {kind: ConfigMap, name: own}
- k8s: {kind: ConfigMap, name: elsewhere, namespace: other}
- k8s: {kind: Secret, name: unowned, definition: {metadata: {ownerReferences: null}}}
";
    let objects = role(tasks).call().reconcile().unwrap().objects;
    assert_eq!(
        objects.iter().map(|object| object.options.when_parent_deleted.is_some()).collect::<Vec<_>>(),
        [false, true, true]
    );
}

#[test]
fn a_role_edits_its_parent_and_reads_the_edit() {
    let tasks = "
- module_defaults: {group/k8s: {api_version: example.com/v1, kind: Thing, name: a, namespace: n}}
  block:
    - k8s: {definition: {name: a, metadata: {labels: {seen: 'yes'}, finalizers: []}}}
    - k8s_status: {status: {phase: One}, conditions: [{type: Own, status: true}]}
    - {k8s_info: , register: me}
    - k8s_status: {status: {saw: '{{ me.resources[0].metadata.labels.seen }} {{ me.resources[0].status.phase }}'}}
";
    let mut operator = role(tasks);
    operator.parent["metadata"]["finalizers"] = json!(["old", "cleanup.wasmop.dev/r"]);
    assert_eq!(operator.settle(), ["patch the parent"]);
    assert_eq!(operator.parent["metadata"]["finalizers"], json!(["cleanup.wasmop.dev/r"]));
    assert_eq!(operator.parent.get("name"), None);
    assert_eq!(operator.status()["saw"], "yes One");
    assert_eq!(operator.condition("Own")["status"], "True");
}

#[test]
fn scaling_changes_only_the_count_and_waits_for_it() {
    let theirs = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "n"}, "spec": {"replicas": 1}});
    let mut operator =
        role("- k8s_scale: {kind: Deployment, name: web, replicas: '2'}\n- k8s_event: {reason: Scaled, message: m}")
            .given(theirs);
    assert_eq!(operator.settle(), ["patch web"]);
    assert!(operator.events.is_empty());
    operator.get("web")["status"] = json!({"replicas": 2, "readyReplicas": 2});
    assert_eq!(operator.settled().events[0], "Scaled");
}

#[test]
fn a_field_that_the_kind_does_not_have_is_left_out_and_not_sent_again() {
    let mut operator = role("- k8s: {kind: Pod, name: pod, definition: {spec: {containers: [{name: a.b, typo: 1}]}}}");
    assert_eq!(operator.settle(), ["create pod"]);
    assert_eq!(operator.get("pod")["spec"], json!({"containers": [{"name": "a.b"}]}));
    operator.restart().pass();
    assert!(operator.outcomes.iter().all(|(_, effect)| *effect == Effect::Unchanged));
}

#[test]
fn the_status_of_another_object_is_patched() {
    let tasks = "
- {k8s_status: {kind: ConfigMap, name: theirs, status: {a: b}}, register: edit}
- {k8s: {kind: Pod, name: after}, when: edit.changed}
";
    assert_eq!(role(tasks).given(config_map("theirs", json!({}))).settle(), ["patch theirs", "create after"]);
}

#[test]
fn only_the_annotations_that_the_host_writes_are_left_out() {
    let annotations = json!({"wasmop.dev/paused": "true", "reloader.wasmop.dev/auto": "true"});
    let mut given = annotations.clone();
    given["record.wasmop.dev/thing"] = "copied".into();
    let task = "- k8s: {kind: ConfigMap, name: map, definition: {metadata: {annotations: '{{ given }}'}}}";
    let mut operator = role(&task.replace("'{{ given }}'", &given.to_string())).settled();
    assert_eq!(operator.get("map")["metadata"]["annotations"], annotations);
}
