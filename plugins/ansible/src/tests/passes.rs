//! Tasks that depend on what earlier ones did.

use super::*;

const WAITS: &str = "
- k8s: {kind: ConfigMap, name: settings, definition: {data: {a: '{{ a | default(1) }}'}}}
  register: settings
- k8s: {kind: Pod, name: pod, wait: true, wait_timeout: 30}
- k8s: {kind: ConfigMap, name: 'saw-{{ settings.result.data.a }}'}
  when: settings.changed
";

fn make_ready(operator: &mut Operator) -> &mut Operator {
    operator.get("pod")["status"] = json!({"containerStatuses": [{"ready": true}]});
    operator
}

#[test]
fn a_password_that_is_generated_once_is_the_same_everywhere_and_stays() {
    let mut operator = role(
        "
- k8s_info: {kind: Secret, name: db, namespace: n}
  register: found
- when: not found.resources
  block:
    - set_fact: {password: \"{{ lookup('password', '/dev/null') }}\"}
    - k8s: {kind: Secret, name: db, definition: {stringData: {password: '{{ password }}'}}}
    - k8s: {kind: Pod, name: pod, wait: true}
    - k8s: {kind: ConfigMap, name: from-fact, definition: {data: {password: '{{ password | b64encode }}'}}}
- k8s: {kind: Secret, name: db, definition: {metadata: {labels: {size: '{{ size | default(1) }}'}}}}
- k8s:
    kind: ConfigMap
    name: read-back
    definition: {data: \"{{ lookup('k8s', kind='Secret', namespace='n', resource_name='db').data }}\"}
",
    );
    assert_eq!(operator.settle(), ["create db", "create pod"]);
    assert_eq!(make_ready(&mut operator).settle(), ["create from-fact", "update db", "create read-back"]);
    assert_eq!(operator.restart().edit(json!({"size": 2})).settle(), ["update db"]);
    let data = operator.get("db")["data"].clone();
    assert!(text(&data["password"]).len() > 20);
    assert_eq!(
        [operator.get("from-fact")["data"].clone(), operator.get("read-back")["data"].clone()],
        [data.clone(), data.clone()]
    );

    operator.objects.retain(|(object, _)| object["kind"] != "Secret");
    operator.settle();
    assert_ne!(operator.get("db")["data"], data);
}

#[test]
fn changed_outlasts_a_wait_an_edit_and_a_timeout_and_is_acted_on_once() {
    let mut operator = role(WAITS).settled();
    assert_eq!(operator.message, format!("{TASKS}:4: task \"k8s\" waits for Pod pod"));
    assert!(operator.edit(json!({"other": 1})).settle().is_empty());
    operator.after(31).settle();
    assert_eq!(operator.message, format!("{TASKS}:4: task \"k8s\": Timed out waiting on Pod n/pod"));
    assert_eq!(make_ready(&mut operator).settle(), ["create saw-1"]);

    operator.objects.pop();
    assert!(operator.settle().is_empty());
}

#[test]
fn an_edit_does_not_wait_for_a_run_that_waits() {
    assert_eq!(role(WAITS).settled().edit(json!({"a": 2})).settle(), ["update settings"]);
}

#[test]
fn nothing_is_written_after_a_write_that_fails() {
    let tasks = "
- k8s: {kind: ConfigMap, name: first}
- name: Back up
  k8s: {kind: ConfigMap, name: invalid}
- k8s: {kind: ConfigMap, name: original, state: absent}
- k8s_status: {api_version: example.com/v1, kind: Thing, name: a, status: {phase: Done}}
";
    let mut operator = role(tasks).given(config_map("original", json!({})));
    assert_eq!(operator.settle(), ["create first"]);
    assert_eq!(operator.condition("Failure")["message"], format!("{TASKS}:3: task \"Back up\": the server says no"));
    assert_eq!(operator.parent["status"].get("phase"), None);

    let ignoring = tasks.replace("name: Back up", "ignore_errors: true");
    assert_eq!(role(&ignoring).given(config_map("original", json!({}))).settle(), ["create first", "delete original"]);
}

#[test]
fn one_pass_returns_every_write_whose_result_is_not_needed() {
    let mut operator =
        role("- {k8s: {kind: ConfigMap, name: '{{ item }}'}, loop: [c, b]}\n- k8s: {kind: Pod, name: a}");
    operator.pass();
    assert_eq!(operator.writes, ["create c", "create b", "create a"]);
}

#[test]
fn a_role_that_writes_on_every_run_comes_to_rest_until_there_is_news() {
    let mut operator =
        role("- k8s: {kind: ConfigMap, name: salt, definition: {data: {salt: 'x{{ 999999999 | random }}'}}}");
    operator.parent["metadata"]["annotations"] = json!({"ansible.sdk.operatorframework.io/reconcile-period": "1m"});
    assert_eq!(operator.settle(), ["create salt"]);
    assert!(operator.after(59).settle().is_empty());
    assert!(operator.requeue < Some(Duration::from_secs(1)));
    assert_eq!(operator.after(1).settle(), ["update salt"]);
    operator.objects.clear();
    assert_eq!(operator.settle(), ["create salt"]);
}

#[test]
fn tasks_that_undo_each_other_write_nothing_when_idle() {
    let mut operator = role(
        "
- k8s: {kind: ConfigMap, name: parts, definition: {data: {a: '1', b: old}}}
- k8s: {kind: ConfigMap, name: scratch}
- k8s_info: {kind: ConfigMap, name: scratch}
  register: scratch
- k8s: {kind: ConfigMap, name: parts, definition: {data: {b: 'saw {{ scratch.resources | length }}'}}}
- k8s: {kind: ConfigMap, name: scratch, state: absent}
",
    );
    assert_eq!(operator.settle(), ["create parts", "create scratch", "update parts", "delete scratch"]);
    assert_eq!(operator.get("parts")["data"], json!({"a": "1", "b": "saw 1"}));
    let status = operator.status().clone();
    assert!(operator.restart().after(60).settle().is_empty());
    assert_eq!(*operator.status(), status);
}

#[test]
fn until_ends_when_what_it_reads_changes_or_its_time_is_up() {
    let tasks = "
- k8s_info: {kind: ConfigMap, name: awaited}
  register: found
  until: found.resources
  retries: 4
  delay: 10
- k8s: {kind: ConfigMap, name: 'after-{{ found.attempts }}'}
";
    let mut operator = role(tasks).settled();
    assert_eq!(operator.requeue, Some(Duration::from_secs(10)));
    operator.after(25);
    assert_eq!(operator.given(config_map("awaited", json!({}))).settle(), ["create after-3"]);

    let mut operator = role(tasks).settled();
    operator.after(40).settle();
    assert!(operator.message.ends_with("until: the condition does not hold after 4 retries"), "{}", operator.message);
}

#[test]
fn handlers_run_once_in_their_own_order_and_only_for_a_change() {
    let tasks = "
- {k8s: {kind: ConfigMap, name: one, definition: {data: {a: '{{ a }}'}}}, notify: [second, topic]}
- {k8s: {kind: ConfigMap, name: two}, notify: 'thing : second'}
";
    let handlers = "
- {listen: topic, k8s: {kind: ConfigMap, name: 'first-{{ a }}'}}
- {name: second, k8s: {kind: ConfigMap, name: 'second-{{ a }}-{{ b | default(0) }}'}}
- {name: unnotified, fail: }
";
    let mut operator = project(&[(TASKS, tasks), ("roles/thing/handlers/main.yml", handlers)]).spec(json!({"a": 1}));
    assert_eq!(operator.settle(), ["create one", "create two", "create first-1", "create second-1-0"]);
    assert!(operator.edit(json!({"a": 1, "b": 1})).settle().is_empty());
}

#[test]
fn a_failed_run_is_retried_ever_more_slowly() {
    let mut operator = role("- k8s: {kind: ConfigMap, generate_name: try-}\n- fail: msg=no").settled();
    let tries: Vec<_> = (0..8).map(|_| operator.after(1).settle().len()).collect();
    assert_eq!(tries, [1, 1, 0, 1, 0, 0, 0, 1]);
}

#[test]
fn the_finalizer_runs_with_its_vars_and_is_done_when_its_writes_are() {
    let watches = "- {group: example.com, version: v1, kind: Thing, role: thing, finalizer: {name: a.b/c, vars: {state: absent}}}";
    let tasks = "- k8s: {kind: Namespace, name: tenant, state: \"{{ state | default('present') }}\"}";
    let mut operator = project(&[("watches.yaml", watches), (TASKS, tasks)]).settled();
    operator.parent["metadata"]["deletionTimestamp"] = "now".into();
    operator.pass();
    assert!(operator.objects.is_empty() && !operator.is_done);
    assert!(operator.settled().is_done);
}

#[test]
fn requeue_after_ends_the_run() {
    let tasks = "- {requeue_after: {time: 1m}, when: early}\n- k8s: {kind: Pod, name: pod}\n- requeue_after: time=5m";
    let mut operator = role(tasks).spec(json!({"early": true}));
    assert!(operator.settle().is_empty() && operator.message.ends_with("has asked for a later run"));
    assert_eq!(operator.requeue, Some(Duration::from_mins(1)));
    assert_eq!(operator.edit(json!({"early": false})).settle(), ["create pod"]);
    assert_eq!(operator.condition("Successful")["status"], "True");
    assert!(operator.requeue > Some(Duration::from_mins(4)));
}

#[test]
fn a_preview_has_the_writes_that_follow_a_wait() {
    let response = role(WAITS).call().previewing().reconcile().unwrap();
    let names: Vec<_> = response.objects.iter().map(|object| Id::of(&object.manifest).name).collect();
    assert_eq!(names, ["settings", "pod", "saw-1"]);
}

#[test]
fn a_pause_holds_up_later_tasks_and_forced_handlers_run_after_a_failure() {
    let play = "
- hosts: localhost
  force_handlers: true
  tasks:
    - {k8s: {kind: ConfigMap, name: first}, notify: tell}
    - pause: {seconds: 30}
    - fail: {msg: broken}
  handlers:
    - {name: tell, k8s: {kind: ConfigMap, name: told}}
";
    let watches = WATCHES.replace("role: thing", "playbook: play.yml");
    let mut operator = project(&[("watches.yaml", &watches), ("play.yml", play)]);
    assert_eq!(operator.settle(), ["create first"]);
    assert!(operator.after(29).settle().is_empty());
    assert_eq!(operator.after(1).settle(), ["create told"]);
    assert!(operator.message.ends_with("broken"), "{}", operator.message);
}
