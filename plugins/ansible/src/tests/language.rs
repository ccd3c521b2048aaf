//! Variables, keywords and includes.

use super::*;

/// Puts the variable `out` into the status.
const SHOW: &str = "\n- k8s_status: {api_version: example.com/v1, kind: Thing, name: a, status: {out: '{{ out }}'}}\n";
const PLAYBOOK: &str = "- {group: example.com, version: v1, kind: Thing, playbook: /opt/ansible/playbooks/main.yml, vars: {watch: '{{ 1 + 1 }}'}}";

fn out(tasks: &str, files: &[(&str, &str)]) -> Value {
    project(&[&[(TASKS, &*format!("{tasks}{SHOW}"))], files].concat()).settled().status()["out"].clone()
}

#[test]
fn each_source_of_variables_hides_those_before_it() {
    let sources =
        ["dependency", "defaults", "play", "file", "role", "block", "task", "included", "fact", "parameter", "spec"];
    // Each source defines its own name, and those of all later ones.
    let from = |source: &str| -> Value {
        sources.iter().skip_while(|name| **name != source).map(|name| (*name, source)).collect()
    };
    let [dependency, defaults, play, file, role, block, task, included, fact, mut parameters, spec] = sources.map(from);
    parameters["role"] = "thing".into();
    let shown: Vec<_> = sources.iter().chain(&["watch"]).map(|name| format!("{{{{ {name} }}}}")).collect();
    let tasks = json!([
        {"include_vars": "more.yml"},
        {"set_fact": fact},
        {"vars": block, "block": [{"vars": task, "set_fact": {"out": shown}}]},
        {"k8s_status": {"api_version": "example.com/v1", "kind": "Thing", "name": "a", "status": {"out": "{{ out }}"}}},
    ]);
    let playbook = json!([{"hosts": "localhost", "vars": play, "vars_files": ["file.yml"], "roles": [parameters]}]);
    let [dependency, defaults, file, role, included, tasks, playbook] =
        [dependency, defaults, file, role, included, tasks, playbook].map(|value| value.to_string());
    let operator = project(&[
        ("watches.yaml", PLAYBOOK),
        ("playbooks/main.yml", &playbook),
        ("playbooks/file.yml", &file),
        ("roles/base/defaults/main.yaml", &dependency),
        ("roles/thing/meta/main.yml", "dependencies: [base]"),
        ("roles/thing/defaults/main/one.yml", &defaults),
        ("roles/thing/vars/main.yml", &role),
        ("roles/thing/vars/more.yml", &included),
        (TASKS, &tasks),
    ]);
    let operator = operator.spec(Merger::PLAIN.merged(&spec, &json!({"watch": 0}))).settled();
    assert_eq!(operator.status()["out"], sources.iter().map(|name| json!(name)).chain([json!(2)]).collect::<Value>());
}

#[test]
fn the_parent_is_given_as_data_under_the_operators_names() {
    let tasks = "
- set_fact: {copy: '{{ max_size.inner_key }}'}
- {set_fact: {looped: '{{ item }}'}, loop: ['{{ copy }}']}
- debug: {var: '{{ copy }}'}
- set_fact:
    out: ['{{ looped }}', '{{ _example_com_thing_spec.maxSize.innerKey }}', '{{ _example_com_thing.kind }} {{ meta.name }} {{ ansible_operator_meta.namespace }}']";
    let operator = role(&format!("{tasks}{SHOW}")).spec(json!({"maxSize": {"innerKey": "{{ 6 * 7 }}"}})).settled();
    assert_eq!(operator.status()["out"], json!(["{{ 6 * 7 }}", "{{ 6 * 7 }}", "Thing a n"]));
}

#[test]
fn loops_conditions_and_results() {
    for (tasks, expected) in [
        (
            "- {set_fact: {out: '{{ out | default([]) + [i ~ n] }}'}, with_items: [[a], b], loop_control: {loop_var: i, index_var: n}}",
            json!(["a0", "b1"]),
        ),
        (
            "- {set_fact: 'out={{ item.key }}{{ ansible_loop.length }}', with_dict: {a: 1}, loop_control: {extended: true}}",
            json!("a1"),
        ),
        ("- {set_fact: {'{{ item }}': 'yes'}, loop: [out]}", json!(true)),
        (
            "- {debug: , loop: '{{ none_such }}', when: none_such is defined, register: r}\n- set_fact: out={{ r is skipped }}",
            json!(true),
        ),
        (
            "- {fail: , loop: [1, 2], when: item == 2, register: r, ignore_errors: true}\n- set_fact: out={{ r.results | select('failed') | map(attribute='item') }}",
            json!([2]),
        ),
        (
            "- {fail: , failed_when: false, changed_when: r.msg, register: r}\n- set_fact: out={{ [r.failed, r.changed] }}",
            json!([false, true]),
        ),
        ("- {when: out is undefined, block: [{set_fact: out=first}, {set_fact: out=second}]}", json!("first")),
        ("- {set_fact: out=kept}\n- {set_fact: out=lost, tags: never}", json!("kept")),
        ("- {action: set_fact, args: {out: 1}}", json!(1)),
        (
            "- block: [{name: t, assert: {that: [true, 1 > 2], fail_msg: m}}, {set_fact: out=reached}]\n  \
               rescue: [{set_fact: 'out={{ ansible_failed_task.name ~ ansible_failed_result.msg }}'}]\n  \
               always: [{set_fact: 'out={{ out }}!'}]",
            json!("tm!"),
        ),
        (
            "- {k8s_cluster_info: , register: r}\n- set_fact: out={{ r.apis['apps/v1'].Deployment.name }}",
            json!("deployments"),
        ),
    ] {
        assert_eq!(out(tasks, &[]), expected, "{tasks}");
    }
}

#[test]
fn an_includes_condition_is_tested_once_and_an_imports_for_each_task() {
    let files = [(
        "roles/thing/tasks/two.yml",
        "- set_fact: out=first\n- set_fact: out=second{{ item | default('') }}{{ v | default('') }}",
    )];
    assert_eq!(out("- {include_tasks: two.yml, when: out is undefined}", &files), "second");
    assert_eq!(out("- {import_tasks: two.yml, when: out is undefined}", &files), "first");
    assert_eq!(
        out("- set_fact: v=fact\n- {include_tasks: {file: two.yml}, loop: [1, 2], vars: {v: own}}", &files),
        "second2own"
    );
}

#[test]
fn a_shared_dependency_runs_once_and_an_included_roles_variables_are_its_own() {
    let files = [
        ("roles/thing/meta/main.yml", "dependencies: [counter, {role: middle}, {role: counter, step: 10}]"),
        ("roles/middle/meta/main.yml", "dependencies: [counter]"),
        ("roles/counter/tasks/main.yml", "- set_fact: {out: '{{ out | default(0) | int + step | default(1) }}'}"),
        ("roles/other/defaults/main.yml", "own: 100"),
        ("roles/other/tasks/add.yml", "- set_fact: {out: '{{ out | int + own }}'}\n- meta: end_role\n- fail:"),
    ];
    assert_eq!(out("- include_role: {name: other, tasks_from: add}\n- assert: {that: own is undefined}", &files), 111);
}

#[test]
fn a_playbooks_parts_run_in_order() {
    let note = |name: &str| format!("{{k8s: {{kind: Pod, name: {name}}}, notify: h}}");
    let [pre, main, post, never] = ["pre", "main", "post", "never"].map(note);
    let playbook = format!(
        "- import_playbook: first.yml\n- {{hosts: all, post_tasks: [{post}], tasks: [{main}], roles: [thing], pre_tasks: [{pre}], \
         handlers: [{{name: h, k8s: {{kind: Pod, name: handler}}}}]}}"
    );
    let first = format!("- {{hosts: localhost, tasks: [{{meta: end_play}}, {never}]}}");
    let files = [
        ("watches.yaml", PLAYBOOK),
        ("playbooks/main.yml", &playbook),
        ("playbooks/first.yml", &first),
        (TASKS, "- k8s: kind=Pod name=role"),
    ];
    assert_eq!(
        project(&files).settle(),
        ["pre", "handler", "role", "main", "post"].map(|name| format!("create {name}"))
    );
}

#[test]
fn a_failure_names_its_task_and_hides_what_no_log_covers() {
    for (tasks, expected) in [
        ("- debug:\n- name: Use {{ secret }}\n  debug: msg={{ missing }}", ":2: task \"Use {{ secret }}\": msg: "),
        (
            "- {no_log: '{{ true }}', block: [{fail: 'msg={{ secret }}'}]}",
            ":1: task \"fail\": it failed, and no_log hides why",
        ),
        ("- {fail: , loop: ['{{ secret }}']}", ":1: task \"fail\": item 1: Failed as requested from task"),
        (
            "- {debug: , changed_when: true, notify: nobody}",
            ":1: task \"debug\": notify: there is no handler \"nobody\"",
        ),
        ("- {shell: ls, ignore_errors: true}", ":1: the module shell needs a machine"),
        (
            "- include_tasks: main.yml",
            ":1: task \"include_tasks\": roles/thing/tasks/main.yml: includes and roles are nested",
        ),
        ("- k8s: {definition: [1]}", ":1: task \"k8s\": a definition and its metadata must each be a map"),
    ] {
        let message = role(tasks).spec(json!({"secret": "hunter2"})).settled().message;
        assert!(message.starts_with(&format!("{TASKS}{expected}")) && !message.contains("hunter2"), "{message}");
    }
}
