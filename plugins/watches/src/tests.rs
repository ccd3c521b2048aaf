use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::*;

const CACHE: &str = "- {group: example.com, version: v1, kind: Cache, chart: cache}\n";

fn first(text: &str) -> Result<Watch, String> {
    Ok(load(&vec![("watches.yaml", text)])?.remove(0))
}

#[test]
fn common_keys_are_typed_and_those_that_nobody_takes_are_named() {
    let text = "\u{feff}---\r\n# A comment\r\n- group: example.com\r\n  version: v1\r\n  kind: Cache\r\n  \
        reconcilePeriod: 1h30m\r\n  selector: {matchLabels: {a: b}, matchExpressions: []}\r\n  chart: c\r\n  other: 1\r\n---\r\n";
    let mut watch = first(text).unwrap();
    assert_eq!(watch.reconcile_period, Some(Duration::from_secs(5400)));
    assert_eq!(watch.selector, Some(json!({"matchLabels": {"a": "b"}})));
    assert_eq!(watch.take("chart"), Ok(Some("c".to_owned())));
    assert_eq!(watch.warnings(), ["watches.yaml: Cache: other has no meaning in wasmop, and is ignored"]);
    assert_eq!(first("- {version: v1, kind: Secret, reconcilePeriod: 0}").unwrap().reconcile_period, None);
}

#[test]
fn a_bad_entry_is_refused_with_its_key() {
    for (text, expected) in [
        ("", "lists no kind"),
        ("kind: Cache", "must be a list"),
        ("- [", "line 1"),
        ("- 3", "entry 1 needs a version and a kind"),
        ("- {version: v1, kind: Cache.}", "entry 1: the kind \"Cache.\" may have only"),
        ("- {version: v1, kind: A, reconcilePeriod: 5}", "A: reconcilePeriod: \"5\" is not a duration"),
        ("- {version: v1, kind: A, reconcilePeriod: -5s}", "is not a duration"),
        ("- {version: v1, kind: A, selector: {app: a}}", "selector.app is unknown"),
        ("- {version: v1, kind: A}\n- {version: v1, kind: A}", "listed twice"),
    ] {
        let error = first(text).unwrap_err();
        assert!(error.starts_with("watches.yaml") && error.contains(expected), "{error}");
    }
}

#[test]
fn a_path_in_the_image_is_found_in_the_project() {
    let files = vec![("helm-charts/cache/Chart.yaml", ""), ("playbook.yml", "")];
    for written in ["/opt/helm/helm-charts/cache", "./helm-charts/cache/", "${HOME}/helm-charts/cache"] {
        assert_eq!(locate(&files, written).as_deref(), Some("helm-charts/cache"));
    }
    assert_eq!(locate(&files, "/opt/ansible/playbook.yml").as_deref(), Some("playbook.yml"));
    assert_eq!(
        ["other/playbook.yml", "../playbook.yml", "/opt/none"].map(|path| locate(&files, path)),
        [None, None, None]
    );
}

#[test]
fn variables_come_from_the_config_and_then_the_projects_deployment() {
    let manager = "spec: {template: {spec: {containers: [{env: [{name: A, value: a}, {name: B, value: b}]}]}}}";
    let variables = environment(&vec![("config/manager/manager.yaml", manager)], &[("B".into(), "c".into())].into());
    assert_eq!(expand("$A/${B}x$NONE 5$", &variables), ("a/cx 5$".into(), vec!["NONE".into()]));
}

fn schema_of(files: &[(&str, &str)]) -> Value {
    let crd = crd(&files.to_vec(), &first(CACHE).unwrap(), Some("values.schema.json")).unwrap().unwrap();
    assert_eq!(crd["spec"]["versions"][0]["subresources"], json!({"status": {}}));
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"].clone()
}

#[test]
fn the_crd_is_the_projects_own_else_follows_the_schema_else_takes_anything() {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    assert_eq!(schema_of(&[])["spec"], anything);
    assert_eq!(schema_of(&[])["status"]["x-kubernetes-preserve-unknown-fields"], true);

    let values = r##"{"required": ["size"], "definitions": {"size": {"type": ["integer", "null"], "minimum": 1, "default": 2}},
        "properties": {"size": {"$ref": "#/definitions/size"}, "a": {"$ref": "#"}, "b": {"$ref": "#"}}}"##;
    let spec = &schema_of(&[("values.schema.json", values)])["spec"];
    assert!(!spec.to_string().contains("$ref") && spec.get("required").is_none());
    let values = values.replace(r##""#""##, r#""other.json""#);
    let spec = &schema_of(&[("values.schema.json", &values)])["spec"];
    assert_eq!(spec["properties"]["size"], json!({"type": "integer", "minimum": 1, "nullable": true}));

    let old = "{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, spec: {group: example.com, \
        version: v1, names: {kind: Cache, plural: caches}, \
        validation: {openAPIV3Schema: {properties: {spec: {properties: {own: {type: string}}}}}}}}";
    let files = [("values.schema.json", &*values), ("deploy/crds/crd.yaml", old), ("deploy/crds/sample.yaml", "[")];
    assert_eq!(schema_of(&files)["spec"]["properties"]["own"]["type"], "string");
    for foreign in ["- {version: v1, kind: Secret}", "- {group: route.openshift.io, version: v1, kind: Route}"] {
        assert_eq!(crd(&files.to_vec(), &first(foreign).unwrap(), None), Ok(None));
    }
}

#[test]
fn grants_cover_the_kinds_found_and_the_role_less_the_managers_own() {
    let role = r#"rules:
      - {apiGroups: [""], resources: [namespaces], verbs: [get]}
      - {apiGroups: [""], resources: [events, pods/exec, services], verbs: [create]}
      - {apiGroups: [example.com], resources: [caches, caches/status], verbs: ["*"]}
      - {apiGroups: [db.io], resources: [redis], verbs: [list]}"#;
    let mut grants = Grants::new(&vec![("config/rbac/role.yaml", role)], &first(CACHE).unwrap()).unwrap();
    grants.manage("rbac.authorization.k8s.io/v1", "ClusterRole", Namespaces::Own);
    grants.manage("v1", "Endpoints", Namespaces::Own);
    grants.read("db.io/v1", "Redis", Namespaces::Named("data"));
    grants.add_role();
    let expected = json!({
        "manage": [
            {"apiGroups": [""], "resources": ["endpoints", "services"]},
            {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"], "clusterScoped": true},
        ],
        "read": [{"apiGroups": ["db.io"], "resources": ["redis"], "namespaces": ["data"]}],
    });
    assert_eq!(grants.permissions(), expected);
}

#[test]
fn a_condition_keeps_its_time_until_its_status_changes() {
    let earlier = json!([{"type": "Ready"}, {"type": "Deployed", "status": "True", "lastTransitionTime": "then"}]);
    let mut conditions = Conditions::of(&json!({"status": {"conditions": earlier}}), SystemTime::UNIX_EPOCH);
    assert_eq!(conditions.set("Deployed", true, "Other", "")["lastTransitionTime"], "then");
    assert_eq!(conditions.set("Deployed", false, "", "")["lastTransitionTime"], "1970-01-01T00:00:00Z");
    assert_eq!(conditions.to_value().as_array().unwrap().len(), 1);
}
