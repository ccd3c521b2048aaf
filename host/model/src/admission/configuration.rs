//! The `webhooks` of a Reconciler's configurations. What must hold while the host is down is said here, for the API
//! server to apply.

use serde_json::{Value, json};

use super::scope::{Place, Scope};
use super::{Phase, bookkeeping};
use crate::interface::options::Admission;
use crate::json;

const NAME: &str = "(request.operation == 'DELETE' ? oldObject : object).metadata.name";

/// Where the host runs.
pub struct Installation<'a> {
    pub namespace: &'a str,
    /// Of its certificate's Secret, if it runs outside the cluster and shares `default` with everybody. Only its own
    /// objects are then exempt, and not the whole namespace.
    pub guest_secret: Option<&'a str>,
}

/// `namespace` is the host's.
pub fn configuration_name(namespace: &str, reconciler: &str) -> String {
    format!("wasmop.{namespace}.{reconciler}")
}

/// One for each kind. Every default is spelled out, so that what is stored compares equal.
pub fn webhooks(
    phase: Phase,
    reconciler: &str,
    declared: &Admission,
    scopes: &[Scope],
    client_config: &Value,
    host: &Installation,
) -> Vec<Value> {
    let operations = phase.operations(declared);
    let webhook = |scope: &Scope| {
        let (kind, plural, is_served) = (&scope.resource.kind, &scope.resource.plural, scope.target.is_some());
        let prefix = if is_served { ["", ""] } else { [plural, kind.group()] };
        let name = prefix.into_iter().chain([phase.name(), reconciler, "wasmop.dev"]).filter(|part| !part.is_empty());
        let mut webhook = json!({
            "name": name.collect::<Vec<_>>().join("."),
            "clientConfig": client_config,
            "admissionReviewVersions": ["v1"],
            "rules": [{
                "apiGroups": [kind.group()],
                "apiVersions": [kind.version()],
                "resources": [plural],
                "operations": operations,
                "scope": "*",
            }],
            "matchPolicy": "Equivalent",
            "namespaceSelector": namespace_selector(scope, host),
            "objectSelector": scope.selector(),
            "matchConditions": conditions(scope, host),
            "failurePolicy": if is_served { "Fail" } else { "Ignore" },
            "timeoutSeconds": if is_served { 10 } else { 5 },
            "sideEffects": "None",
        });
        if phase == Phase::Mutate {
            webhook["reinvocationPolicy"] = json!("Never");
        }
        webhook
    };
    scopes.iter().filter(|_| !operations.is_empty()).map(webhook).collect()
}

/// Neither wasmop nor Kubernetes needs an object of a served custom kind to start.
fn could_block_recovery(scope: &Scope) -> bool {
    let group = scope.resource.kind.group();
    scope.target.is_none() || !group.contains('.') || group.ends_with(".k8s.io")
}

fn namespace_selector(scope: &Scope, host: &Installation) -> Value {
    if !could_block_recovery(scope) {
        return json!({});
    }
    let own = host.guest_secret.is_none().then_some(host.namespace);
    let exempt: Vec<_> = own.into_iter().chain(["kube-system"]).collect();
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": exempt}]})
}

fn conditions(scope: &Scope, host: &Installation) -> Vec<Value> {
    let own_objects =
        host.guest_secret.filter(|_| scope.resource.namespaced && could_block_recovery(scope)).map(|secret| {
            let (namespace, names) = (json!(host.namespace), globs([secret, "wasmop-report-*"]));
            format!("request.namespace != {namespace} || !has({NAME}) || !{NAME}.matches({names})")
        });
    let places: Option<Vec<_>> = scope.places.iter().map(|place| is_in(place, scope)).collect();
    let all = [
        ("not-bookkeeping", Some(bookkeeping::cel_for_the_rest())),
        ("not-the-hosts", own_objects),
        ("in-scope", places.map(|places| places.join(" || "))),
        ("annotated", is_annotated(scope)),
    ];
    all.into_iter().filter_map(|(name, expression)| Some(json!({"name": name, "expression": expression?}))).collect()
}

/// None if every object is.
fn is_in(Place { namespaces, names }: &Place, scope: &Scope) -> Option<String> {
    let mut terms = Vec::new();
    if !namespaces.is_empty() {
        let pattern = globs(namespaces.iter().map(String::as_str));
        terms.push(match scope.resource.namespaced {
            true => format!("request.namespace.matches({pattern})"),
            false => format!("has({NAME}) && {NAME}.matches({pattern})"),
        });
    }
    if !names.is_empty() {
        terms.push(format!("has({NAME}) && {NAME} in {}", json!(names)));
    }
    (!terms.is_empty()).then(|| terms.join(" && "))
}

/// For `for.annotations`, which a label selector cannot express.
fn is_annotated(scope: &Scope) -> Option<String> {
    let target = json!(scope.target);
    let terms = json::fields(&target["annotations"]).map(|(key, glob)| {
        let (key, pattern) = (json!(key), globs([json::text(glob)]));
        format!("{key} in o.metadata.annotations && o.metadata.annotations[{key}].matches({pattern})")
    });
    let terms = terms.reduce(|all, term| format!("{all} && {term}"))?;
    Some(format!("[object, oldObject].exists(o, o != null && has(o.metadata.annotations) && {terms})"))
}

/// A CEL string with the regular expression that matches what any of them does.
fn globs<'a>(globs: impl IntoIterator<Item = &'a str>) -> Value {
    let translated = |letter: char| match letter {
        '*' => ".*".into(),
        '?' => ".".into(),
        _ => regex::escape(&letter.to_string()),
    };
    let choices: Vec<String> = globs.into_iter().map(|glob| glob.chars().map(translated).collect()).collect();
    json!(format!("(?s)^({})$", choices.join("|")))
}
