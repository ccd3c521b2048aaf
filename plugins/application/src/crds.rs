//! The CRDs of Application and AppProject, for a cluster that does not have Argo CD's.
//!
//! They keep unknown fields. A pruned field would be ignored in silence; a kept one is refused by name.

use serde_json::{Value, json};

pub fn all() -> Vec<Value> {
    let column = |name: &str, path: &str, priority: u8| json!({"name": name, "type": "string", "jsonPath": path, "priority": priority});
    let columns = json!([
        column("Sync Status", ".status.sync.status", 0),
        column("Health Status", ".status.health.status", 0),
        column("Revision", ".status.sync.revision", 10),
        column("Project", ".spec.project", 10),
    ]);
    let project =
        json!({"spec": open("Which sources, destinations and kinds are permitted."), "status": open("Unused.")});
    vec![
        definition("Application", ["app", "apps"], application(), columns),
        definition("AppProject", ["appproj", "appprojs"], project, json!([])),
    ]
}

fn application() -> Value {
    let list = |description: &str, item: Value| json!({"description": description, "type": "array", "items": item});
    let mut source = open("Where the manifests come from, with options under directory, kustomize or helm.");
    source["required"] = json!(["repoURL"]);
    source["properties"] = json!({
        "repoURL": text("A git, Helm or OCI repository."),
        "path": text("The folder in the repository."),
        "targetRevision": text("A branch, tag, commit or semver range; for a chart, a version or range."),
        "chart": text("The chart's name, in a Helm repository."),
        "ref": text("Lets other sources name this one's files as $REF/PATH in helm.valueFiles."),
    });
    let mut destination = open("Where the objects go. Give server or name.");
    destination["properties"] = json!({
        "server": text("An API server's URL. https://kubernetes.default.svc is this cluster."),
        "name": text("The name in a cluster Secret. in-cluster is this cluster."),
        "namespace": text("For objects that name none."),
    });
    let mut spec = open("What to deploy, where and when.");
    spec["required"] = json!(["destination", "project"]);
    spec["properties"] = json!({
        "project": text("The AppProject that restricts it. Empty means default."),
        "source": source,
        "sources": list("Several sources, in place of source.", source.clone()),
        "destination": destination,
        "syncPolicy": open("automated, syncOptions, retry and managedNamespaceMetadata."),
        "ignoreDifferences": list("Fields that do not make it OutOfSync.", open("Objects, and fields of theirs.")),
        "revisionHistoryLimit": {"description": "How long status.history is: 10 by default.", "type": "integer"},
    });
    json!({
        "spec": spec,
        "operation": open("Asks for one sync, and is removed when that is over. `sync: {}` is enough."),
        "status": open("Sync status, health, the last operation and the history."),
    })
}

/// As in Argo CD, there is no status subresource.
fn definition(kind: &str, short_names: [&str; 2], properties: Value, columns: Value) -> Value {
    let singular = kind.to_lowercase();
    let plural = format!("{singular}s");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.argoproj.io")},
        "spec": {
            "group": "argoproj.io",
            "names": {"kind": kind, "plural": plural, "singular": singular, "shortNames": short_names},
            "scope": "Namespaced",
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": properties}},
            }],
        },
    })
}

fn open(description: &str) -> Value {
    json!({"description": description, "type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn text(description: &str) -> Value {
    json!({"description": description, "type": "string"})
}
