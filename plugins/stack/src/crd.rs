//! The CRDs, for a cluster that does not have the original's.
//!
//! They keep unknown fields. A pruned field would be ignored in silence; a kept one is refused by name.

use serde_json::{Map, Value, json};

use crate::source::program::SECTIONS;

/// Name, type and description.
const SPEC: [(&str, &str, &str); 35] = [
    ("stack", "string", "STACK, ORG/STACK or ORG/PROJECT/STACK. It is created if it is absent."),
    ("backend", "string", "Where the state is kept, such as s3://bucket. Pulumi Cloud by default."),
    ("useLocalStackOnly", "boolean", "Fail if the stack is absent, instead of creating it."),
    ("secretsProvider", "string", "How a new stack encrypts its secrets, such as passphrase or awskms://KEY."),
    ("projectRepo", "string", "The URL of the git repository."),
    ("repoDir", "string", "The folder that holds Pulumi.yaml."),
    ("branch", "string", "A branch, tag or full ref to follow. Give this or commit."),
    ("commit", "string", "A commit to stay on. Give this or branch."),
    ("shallow", "boolean", "Check the commit out without its history."),
    ("gitAuth", "object", "sshAuth, accessToken, githubApp or basicAuth, as references into one Secret."),
    ("gitAuthSecret", "string", "A Secret with sshPrivateKey, or accessToken, or username and password."),
    ("fluxSource", "object", "In place of git, the artifact of a Flux source: sourceRef, and the dir of Pulumi.yaml."),
    ("programRef", "object", "In place of git, the name of a Program of this namespace."),
    ("envRefs", "object", "Environment variables, each a reference of type Secret or Literal."),
    ("envs", "array", "ConfigMaps whose keys become environment variables."),
    ("envSecrets", "array", "Secrets whose keys become environment variables."),
    ("accessTokenSecret", "string", "A Secret whose key accessToken becomes PULUMI_ACCESS_TOKEN."),
    ("config", "object", "Configuration, laid over Pulumi.STACK.yaml."),
    ("configRef", "object", "Configuration from ConfigMaps: each has a name and a key, and json to parse the value."),
    ("environment", "array", "Pulumi ESC environments that the stack imports."),
    ("secrets", "object", "Secret configuration in plain text. Prefer secretsRef."),
    ("secretsRef", "object", "Secret configuration, each a reference of type Secret or Literal."),
    ("preview", "boolean", "Only preview each update, and never deploy or destroy."),
    ("refresh", "boolean", "Refresh the state before each update."),
    ("expectNoRefreshChanges", "boolean", "Fail if that refresh finds changes."),
    ("targets", "array", "Update only the resources with these URNs."),
    ("targetDependents", "boolean", "Also update what depends on the targets."),
    ("destroyOnFinalize", "boolean", "Destroy the resources when this Stack is deleted."),
    ("runProgram", "boolean", "Check out and run the program to destroy."),
    ("resyncFrequencySeconds", "integer", "How often the branch is polled: 60 by default."),
    ("continueResyncOnCommitMatch", "boolean", "Run again that often, even if nothing has changed."),
    ("retryMaxBackoffDurationSeconds", "integer", "The longest wait after a failure: a day by default."),
    ("prerequisites", "array", "Stacks of this namespace that must have succeeded first."),
    ("serviceAccountName", "string", "The identity of the run's Pod. The Reconciler names the default."),
    ("workspaceTemplate", "object", "The image, environment, volumes, resources and placement of the run's Pod."),
];

pub fn stack(group: &str, version: &str) -> Value {
    let mut spec = field("object", "What to deploy, from where and how often.");
    spec["required"] = json!(["stack"]);
    spec["properties"] =
        SPEC.iter().map(|(name, kind, text)| ((*name).into(), field(kind, text))).collect::<Map<_, _>>().into();
    spec["properties"]["prerequisites"]["items"] = field("object", "name, and requirement.succeededWithinDuration.");
    let status = field("object", "The current and the last update, the outputs and the conditions.");

    let column = |name: &str, kind: &str, path: &str, priority: u8| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority});
    let condition = |name: &str, part: &str| {
        column(name, "string", &format!(r#".status.conditions[?(@.type=="{name}")].{part}"#), 0)
    };
    let columns = [
        column("Last Update", "string", ".status.lastUpdate.state", 0),
        column("Age", "date", ".status.lastUpdate.lastResyncTime", 0),
        condition("Ready", "status"),
        condition("Reconciling", "reason"),
        condition("Stalled", "reason"),
        column("Permalink", "string", ".status.lastUpdate.permalink", 0),
        column("Stack", "string", ".spec.stack", 10),
        column("Last Commit", "string", ".status.lastUpdate.lastAttemptedCommit", 10),
    ];
    let schema = json!({"type": "object", "required": ["spec"], "properties": {"spec": spec, "status": status}});
    let mut crd = definition(group, version, "Stack", &schema);
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!(columns);
    crd
}

pub fn program(group: &str, version: &str) -> Value {
    let mut program = field("object", "A Pulumi YAML program, whose project has this object's name.");
    program["properties"] =
        SECTIONS.iter().map(|(name, text)| ((*name).into(), field("object", text))).collect::<Map<_, _>>().into();
    definition(group, version, "Program", &json!({"type": "object", "properties": {"program": program}}))
}

fn definition(group: &str, version: &str, kind: &str, schema: &Value) -> Value {
    let singular = kind.to_lowercase();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{singular}s.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": format!("{singular}s"), "singular": singular},
            "scope": "Namespaced",
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

fn field(kind: &str, description: &str) -> Value {
    let mut schema = json!({"type": kind, "description": description});
    match kind {
        "object" => schema["x-kubernetes-preserve-unknown-fields"] = json!(true),
        "array" => schema["items"] = json!({"type": "string"}),
        _ => {}
    }
    schema
}
