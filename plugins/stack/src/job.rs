//! The Job of a run.

mod inputs;
pub mod needs;

use serde_json::{Map, Value, json};

use crate::record::{RUN, Run};
use crate::source::{Project, Repository};
use crate::spec::{CONTAINER, Metadata, Spec};
use crate::stack::Stack;
use crate::trouble::Trouble;
use inputs::{Inputs, verbatim};

/// How long Pulumi has to finish its current steps when it is told to stop.
pub const GRACE_SECONDS: u32 = 600;
const SCRIPT: &str = include_str!("job/run.sh");
const USER: u32 = 1000;

/// Where Pulumi runs.
pub enum Folder {
    Checkout(Box<Repository>),
    /// With only a Pulumi.yaml, which is enough to destroy.
    Stub(Project),
}

pub struct Manifests {
    pub job: Value,
    /// Secret configuration that is written in the spec, so that the Job can refer to it.
    pub secret: Option<Value>,
}

/// Fails if the Pod would wait for a Secret or ConfigMap that is missing.
pub fn manifests(stack: &Stack, spec: &Spec, folder: &Folder, run: &Run) -> Result<Manifests, Trouble> {
    let (inputs, template) = (Inputs::of(stack, spec, folder, run)?, &spec.workspace_template);
    let share = json!({"name": "share", "mountPath": "/share"});
    let container = json!({
        "name": CONTAINER,
        "image": stack.config.image,
        // With -p, bash runs nothing that it finds in the environment.
        "command": ["bash", "-p", "-c", verbatim(SCRIPT), "run"],
        "args": inputs.arguments,
        "env": last_of_each("name", inputs.env),
        "envFrom": inputs.env_from,
        "workingDir": "/share",
        "volumeMounts": last_of_each("mountPath", [share].into_iter().chain(template.volume_mounts())),
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
        },
    });
    let accounts = [template.service_account_name(), &spec.service_account_name, &stack.config.service_account_name];
    let pod = json!({
        "restartPolicy": "Never",
        "serviceAccountName": accounts.into_iter().find(|name| !name.is_empty()),
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [overlaid(container, template.container_fields())],
        "volumes": last_of_each("name", [json!({"name": "share", "emptyDir": {}})].into_iter().chain(template.volumes())),
    });
    let pod = overlaid(pod, template.pod_fields());
    needs::require_all(stack, &pod, &run.name)?;

    let mut noted = run.clone();
    (noted.target, noted.secrets) = Default::default();
    let mut job_metadata = metadata(stack, &template.metadata);
    job_metadata["name"] = json!(run.name);
    job_metadata["annotations"][RUN] = json!(json!(noted).to_string());
    let mut pod_metadata = metadata(stack, template.pod_metadata());
    pod_metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] = json!("false");
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": job_metadata,
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": stack.config.deadline_seconds,
            "template": {"metadata": pod_metadata, "spec": pod},
        },
    });
    let secret = (!inputs.inline_secrets.is_empty()).then(|| {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": run.name}, "stringData": inputs.inline_secrets})
    });
    Ok(Manifests { job, secret })
}

fn metadata(stack: &Stack, given: &Metadata) -> Value {
    let instance = format!("{:.63}", stack.name());
    let mut labels = json!({"app.kubernetes.io/name": "pulumi"});
    labels["stack.wasmop.dev/name"] = json!(instance.trim_end_matches(['-', '.']));
    let own = given.labels.iter().map(|(key, value)| (key.clone(), json!(value)));
    json!({"labels": overlaid(labels, own), "annotations": given.annotations})
}

fn overlaid(base: Value, fields: impl Iterator<Item = (String, Value)>) -> Value {
    let base = if let Value::Object(base) = base { base } else { Map::new() };
    Value::Object(base.into_iter().chain(fields).collect())
}

/// Of items with the same `key`, the last takes the place of the first.
fn last_of_each(key: &str, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut merged: Vec<Value> = Vec::new();
    for item in items {
        match merged.iter_mut().find(|earlier| earlier[key] == item[key]) {
            Some(earlier) => *earlier = item,
            None => merged.push(item),
        }
    }
    merged
}
