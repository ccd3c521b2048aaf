//! What `describe` refuses and asks for.

use wasmop_sdk::{Description, StatusWriter};

use super::*;

fn describe(files: &[(&str, &str)]) -> Result<Description, String> {
    project(files);
    plugin().describe(None, &json!({})).map_err(|failure| failure.message)
}

/// Each resource of a grant, with its further namespaces.
fn granted(description: &Description, grant: &str) -> Vec<String> {
    let mut resources = Vec::new();
    for rule in items(&description.permissions[grant]) {
        let namespaces: String = items(&rule["namespaces"]).iter().map(|name| format!(" {}", text(name))).collect();
        resources.extend(items(&rule["resources"]).iter().map(|resource| format!("{}{namespaces}", text(resource))));
    }
    resources.sort();
    resources
}

#[test]
fn all_that_a_watch_can_reach_and_that_cannot_work_is_refused_at_once() {
    let watches = format!("{WATCHES}\n- {{group: example.com, version: v1, kind: Other, playbook: other.yml}}");
    let tasks = "\
- ansible.builtin.shell: ls
- block:
    - {debug: , async: 5}
  rescue:
    - k8s: {kubeconfig: x, template: t.j2}
- include_tasks: 'step-{{ step }}.yml'
- {debug: {msg: \"{{ lookup('template', 't.j2') }}\"}, with_lines: ls}
- {include_tasks: '{{ item }}.yml', loop: [fine]}
";
    let message = describe(&[
        ("watches.yaml", &watches),
        (TASKS, tasks),
        ("roles/thing/tasks/step-1.yml", "\n- command: ls"),
        ("roles/thing/tasks/fine.yml", "- debug:"),
        ("roles/thing/tasks/unused.yml", "- shell: ls"),
        ("roles/unused/tasks/main.yml", "- shell: ls"),
        ("roles/thing/defaults/main.yml", "a: 1\nb: '{{ a | no_such_filter }}'"),
        ("roles/thing/templates/t.j2", "a\n{{ lookup('pipe', 'ls') }}"),
        ("other.yml", "- hosts: web\n  vars_prompt: []"),
    ]);
    let mut places: Vec<_> = message
        .as_ref()
        .unwrap_err()
        .lines()
        .map(|line| line.split(": ").next().unwrap().replace("roles/thing/", ""))
        .collect();
    places.sort();
    let expected = "defaults/main.yml:2 other.yml:1 other.yml:2 tasks/main.yml:1 tasks/main.yml:3 tasks/main.yml:5 tasks/main.yml:7 \
        tasks/step-1.yml:2 templates/t.j2:2";
    assert_eq!(places.join(" "), expected, "{message:?}");
}

#[test]
fn the_grants_are_for_the_kinds_and_namespaces_that_are_named() {
    let tasks = "
- k8s: {definition: {apiVersion: v1, kind: Service, metadata: {namespace: '{{ home }}'}}}
- k8s: {definition: \"{{ lookup('template', item + '.j2') | from_yaml }}\"}
  loop: [scaler]
- k8s: {kind: Secret, name: a, namespace: shared, state: patched}
- k8s_info: {kind: Pod}
- k8s_info: {kind: Deployment, name: a, namespace: '{{ from_spec }}'}
- k8s_status: {api_version: example.com/v1, kind: Thing}
";
    let scaler = "{% if a %}\r\napiVersion: autoscaling/{{ v }}\r\nkind: HorizontalPodAutoscaler\r\nspec:\r\n  ref:\r\n    apiVersion: apps/v1\r\n    kind: StatefulSet\r\n{% endif %}";
    let description = describe(&[
        (TASKS, tasks),
        ("roles/thing/defaults/main.yml", "home: '{{ ansible_operator_meta.namespace }}'"),
        ("roles/thing/templates/scaler.j2", scaler),
        ("roles/thing/templates/unused.j2", "apiVersion: v1\nkind: Node"),
        ("config/rbac/role.yaml", "rules: [{apiGroups: [batch], resources: [jobs], verbs: [create]}]"),
    ]);
    let description = description.unwrap();
    assert_eq!(granted(&description, "manage"), ["horizontalpodautoscalers", "services"]);
    assert_eq!(granted(&description, "patch"), ["horizontalpodautoscalers", "secrets shared", "services"]);
    assert_eq!(
        granted(&description, "read"),
        ["deployments *", "horizontalpodautoscalers", "pods *", "secrets shared", "services"]
    );
    assert!(description.warnings.is_empty());
}

#[test]
fn a_kind_that_only_a_run_shows_takes_its_grants_from_the_rbac_role() {
    let role = ("config/rbac/role.yaml", "rules: [{apiGroups: [batch], resources: [jobs], verbs: [create]}]");
    let description = describe(&[(TASKS, "- k8s: {definition: '{{ from_spec }}'}"), role]).unwrap();
    assert_eq!(granted(&description, "manage"), ["jobs"]);
    assert!(description.warnings[0].starts_with(&format!("{TASKS}:1: ")));
}

#[test]
fn a_role_that_writes_its_own_ready_has_the_status_to_itself() {
    let tasks = (TASKS, "- k8s_status: {conditions: [{type: Ready, status: 'True'}]}");
    let unmanaged = WATCHES.replace('}', ", manageStatus: false, maxRunnerArtifacts: 1}");
    assert_eq!(describe(&[tasks]).unwrap().status_writer, StatusWriter::Host);
    let description = describe(&[tasks, ("watches.yaml", &unmanaged)]).unwrap();
    assert_eq!(description.status_writer, StatusWriter::Plugin);
    assert!(description.warnings[0].contains("maxRunnerArtifacts"));
}

#[test]
fn a_role_is_found_in_another_folder_of_roles_if_there_is_only_one() {
    let [one, other] =
        ["ansible/roles/thing/tasks/main.yml", "old/roles/thing/tasks/main.yml"].map(|path| (path, "- debug:"));
    assert!(describe(&[one]).is_ok());
    assert!(describe(&[one, other]).unwrap_err().contains("the project has no role thing"));
}
