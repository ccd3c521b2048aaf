//! The tool is stood in for here. tests/e2e/helm_operator has the real one.

use serde_json::{Value, json};
use wasmop_sdk::testing::{Call, pack};
use wasmop_sdk::{Child, Description, Effect, HealthState, Mode, Object, Response, Result};

use crate::plugin;
use crate::record::{Phase, Record};

const WATCHES: &str = "- {group: example.com, version: v1, kind: Cache, chart: chart}";

fn describe(files: &[(&str, &str)]) -> Result<Description> {
    pack(&[&[("watches.yaml", WATCHES), ("chart/Chart.yaml", "name: cache")], files].concat());
    plugin().describe(None, &json!({}))
}

fn grants(template: &str) -> Value {
    let role = r#"rules: [{apiGroups: [other.io], resources: [things], verbs: [create]}]"#;
    describe(&[("chart/templates/a.yaml", template), ("config/rbac/role.yaml", role)]).unwrap().permissions
}

#[test]
fn a_chart_asks_for_the_kinds_of_all_its_branches_and_no_more() {
    let ingress = "{{ if .Values.new }}\r\napiVersion: {{ include \"version\" . }}\r\n{{ end }}\r\nkind: \"Ingress\" # A comment\r\n";
    assert_eq!(grants(ingress)["manage"], json!([{"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"]}]));
    let test = "apiVersion: v1\nkind: Pod\nmetadata:\n  annotations:\n    \"helm.sh/hook\": test-success";
    assert_eq!(grants(test)["manage"], json!([]));
    let unclear = "{{ range .Values.extra }}{{ toYaml . }}{{ end }}";
    assert_eq!(grants(unclear)["manage"], json!([{"apiGroups": ["other.io"], "resources": ["things"]}]));
    let lookup = "{{ $a := lookup \"apps/v1\" \"Deployment\" \"kube-system\" \"dns\" }}\napiVersion: v1\nkind: Service";
    assert_eq!(
        grants(lookup)["read"][1],
        json!({"apiGroups": ["apps"], "resources": ["deployments"], "namespaces": ["kube-system"]})
    );
}

#[test]
fn other_namespaces_are_asked_for_only_where_the_chart_cannot_do_without() {
    for (lines, expected) in [
        ("  namespace: monitoring", json!(["monitoring"])),
        ("  namespace: {{ .Values.target }}", json!(["*"])),
        ("  namespace: {{ .Values.target | default .Release.Namespace }}", Value::Null),
        ("  {{- if .Values.target }}\n  namespace: {{ .Values.target }}\n  {{- end }}", Value::Null),
        ("  name: a\ndata:\n  namespace: other", Value::Null),
    ] {
        let rules = grants(&format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n{lines}\n"));
        assert_eq!(rules["manage"][0]["namespaces"], expected, "{lines}");
    }
}

#[test]
fn a_cluster_scoped_parent_asks_only_for_the_namespace_of_its_releases() {
    let crd = "{kind: CustomResourceDefinition, metadata: {name: caches.example.com}, spec: {group: example.com, \
        scope: Cluster, names: {kind: Cache, plural: caches}, versions: [{name: v1}]}}";
    let permissions = describe(&[("config/crd/cache.yaml", crd)]).unwrap().permissions;
    assert_eq!(permissions["read"], json!([{"apiGroups": [""], "resources": ["secrets"], "namespaces": ["default"]}]));
}

#[test]
fn a_project_that_cannot_work_is_refused_with_its_file() {
    let needs = |repository| format!("{{name: cache, dependencies: [{{name: base, repository: '{repository}'}}]}}");
    let (remote, local) = (needs("https://example.com"), needs("file://../base"));
    for (file, text, expected) in [
        ("watches.yaml", "- {version: v1, kind: A}", "A: it has no chart"),
        ("watches.yaml", "- {version: v1, kind: A, chart: none}", "the project has no none/Chart.yaml"),
        (
            "watches.yaml",
            "- {version: v1, kind: A, chart: chart, overrideValues: {a: {b: c}}}",
            "overrideValues.a must be text",
        ),
        ("chart/Chart.yaml", &remote, "chart/Chart.yaml: the dependency base is not in chart/charts"),
        ("chart/charts/base.tgz", "no archive", "chart/charts/base.tgz cannot be read"),
        ("chart/values.schema.json", "{", "chart/values.schema.json: EOF"),
    ] {
        let message = describe(&[(file, text)]).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
    assert!(describe(&[("chart/Chart.yaml", &local), ("base/Chart.yaml", "name: base")]).is_ok());
}

#[test]
fn new_inputs_make_a_revision_only_of_other_objects_after_an_installation() {
    use Phase::*;
    for (before, objects, after) in [
        ((1, PreHooks), "new", (1, PreHooks)),
        ((1, PostHooks), "new", (1, Applying)),
        ((1, Deployed), "same", (1, Deployed)),
        ((1, Deployed), "new", (2, PreHooks)),
        ((2, PreHooks), "same", (2, Deployed)),
        ((2, PostHooks), "same", (3, PreHooks)),
        ((2, PreDeleteHooks), "new", (2, PreDeleteHooks)),
    ] {
        let mut record =
            Record { objects: "same".into(), failure: Some("why".into()), ..Record::new(before.0, before.1) };
        record.change("inputs", objects);
        assert_eq!(((record.revision, record.phase), record.failure), (after, None), "{before:?} {objects}");
    }
}

/// A parent whose status and children follow the plugin's answers.
struct World {
    parent: Value,
    rendered: Vec<Value>,
    children: Vec<Value>,
}

impl World {
    fn new(rendered: Vec<Value>) -> Self {
        describe(&[]).unwrap();
        let metadata = json!({"name": "a", "namespace": "n", "uid": "U"});
        let parent = json!({"apiVersion": "example.com/v1", "kind": "Cache", "metadata": metadata});
        Self { parent, rendered, children: Vec::new() }
    }

    fn call(&self) -> Call {
        let output = json!({"objects": self.rendered, "inputs": self.parent["spec"].to_string()}).to_string();
        let mut call = Call::new(plugin(), &self.parent).tool("helm", move |_, _| Ok(output.clone().into()));
        for child in &self.children {
            call = call.child(Child::new(child.clone(), None)).outcome(&Object::apply(child), Effect::Unchanged, "");
        }
        call
    }

    /// Gives the last response.
    fn settle(&mut self) -> Response {
        loop {
            let (response, before) = (self.call().reconcile().unwrap(), (self.parent.clone(), self.children.clone()));
            self.parent["status"] = response.status.clone().unwrap();
            for object in response.objects.iter().filter(|object| object.mode != Mode::Keep) {
                self.children.retain(|child| child["metadata"]["name"] != object.manifest["metadata"]["name"]);
                self.children.extend((object.mode == Mode::Apply).then(|| object.manifest.clone()));
            }
            if before == (self.parent.clone(), self.children.clone()) {
                return response;
            }
        }
    }

    fn names(&self) -> Vec<&str> {
        self.children.iter().filter_map(|child| child["metadata"]["name"].as_str()).collect()
    }
}

fn pod(name: &str, annotations: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": annotations}})
}

#[test]
fn a_failed_hook_is_deleted_by_its_policy_and_does_not_run_again() {
    let hook = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded, hook-failed"});
    let mut world = World::new(vec![pod("app", json!({})), pod("hook", hook)]);
    world.settle();
    assert_eq!(world.names(), ["hook"]);
    world.children[0]["status"]["phase"] = "Failed".into();
    assert_eq!(world.settle().health.unwrap().state, HealthState::Degraded);
    assert!(world.names().is_empty());
    assert_eq!(world.parent["status"]["conditions"][1]["reason"], "InstallError");
}

#[test]
fn a_hook_with_a_random_name_runs_once_and_a_change_waits_for_it() {
    let hook = |name| pod(name, json!({"helm.sh/hook": "pre-install"}));
    let mut world = World::new(vec![hook("hook-x")]);
    world.settle();
    world.children[0]["status"]["phase"] = "Running".into();
    (world.rendered, world.parent["spec"]) = (vec![hook("hook-y")], json!({"size": 2}));
    world.settle();
    assert_eq!(world.names(), ["hook-x"]);
}

#[test]
fn a_period_does_not_keep_the_children_of_a_chart_that_renders_nothing() {
    let mut world = World::new(vec![pod("app", json!({}))]);
    world.parent["metadata"]["annotations"] = json!({"helm.sdk.operatorframework.io/reconcile-period": "1m"});
    assert_eq!(world.settle().requeue_after.unwrap().as_secs(), 60);
    (world.rendered, world.parent["spec"]) = (Vec::new(), json!({"enabled": false}));
    let response = world.settle();
    assert!(response.prune && response.requeue_after.is_none() && response.health.is_none());
}

#[test]
fn children_with_no_record_run_no_install_hook() {
    let mut world = World::new(vec![pod("app", json!({}))]);
    world.settle();
    world.rendered.push(pod("hook", json!({"helm.sh/hook": "pre-install,post-install"})));
    world.parent["status"] = Value::Null;
    world.settle();
    assert_eq!(world.names(), ["app"]);
}

#[test]
fn delete_hooks_do_not_hold_up_the_deletion_of_their_namespace() {
    let mut world = World::new(vec![pod("hook", json!({"helm.sh/hook": "pre-delete"}))]);
    assert!(world.settle().parent_patch.is_some());
    let first = world.call().finalize().unwrap();
    let why = "unable to create new content in namespace n because it is being terminated";
    let second = world.call().outcome(&first.response.objects[0], Effect::Refused, why).finalize().unwrap();
    world.parent["status"] = second.response.status.unwrap();
    assert!(!first.done && world.call().finalize().unwrap().done);
}

#[test]
fn a_bad_annotation_or_record_names_itself() {
    let mut world = World::new(vec![pod(
        "app",
        json!({"helm.wasmop.dev/wave": "first", "helm.wasmop.dev/source": "c/templates/a.yaml"}),
    )]);
    assert!(
        world
            .call()
            .reconcile()
            .unwrap_err()
            .message
            .starts_with("c/templates/a.yaml: Pod n/app: helm.wasmop.dev/wave")
    );
    world.parent["status"] = json!({"release": {"version": 2}});
    assert!(world.call().reconcile().unwrap_err().message.starts_with("status.release is damaged"));
}
