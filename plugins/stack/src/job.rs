//! The Job of a run.

mod configuration;
mod inputs;
pub mod needs;

use serde_json::{Map, Value, json};

use crate::record::{RUN, Run};
use crate::source::Source;
use crate::source::submodules::Submodules;
use crate::spec::{CONTAINER, Container, FETCH, Metadata, Spec, security};
use crate::stack::Stack;
use crate::trouble::Trouble;
use inputs::{Inputs, verbatim};

/// How long Pulumi has to finish its current steps when it is told to stop.
pub const GRACE_SECONDS: u32 = 600;
const SCRIPT: &str = include_str!("job/run.sh");
/// Where init containers leave variables for Pulumi.
const ENV_FILE: &str = "/share/.env";

pub struct Manifests {
    pub job: Value,
    /// Secret configuration that is written in the spec, so that the Job can refer to it.
    pub secret: Option<Value>,
    pub submodules: Submodules,
}

/// Fails if the Pod would wait for a Secret or ConfigMap that is missing.
pub fn manifests(stack: &Stack, spec: &Spec, source: &Source, run: &Run) -> Result<Manifests, Trouble> {
    let template = &spec.workspace_template;
    let mut init_containers: Vec<_> = template.init_containers().map(init_container).collect();
    let submodules = match source {
        Source::Git(repository) => repository.submodules(stack, &run.goal.commit)?,
        _ => Submodules::default(),
    };
    // Init containers expect to find the source. Without them, one container does everything.
    let is_fetched_first = (!init_containers.is_empty() || template.fetch_container().is_some())
        && (spec.names_source() || template.local_folder().is_some());
    if is_fetched_first {
        let mut inputs = Inputs::to_fetch(stack, spec, source, run)?;
        inputs.submodules(&submodules)?;
        let given: Vec<_> = template.containers().chain(template.fetch_container()).collect();
        init_containers.insert(0, script_container(stack, FETCH, &inputs, &given));
    }
    let mut inputs = Inputs::to_run(stack, spec, source, run, is_fetched_first)?;
    if !is_fetched_first {
        inputs.submodules(&submodules)?;
    }
    if !init_containers.is_empty() {
        inputs.env.push(env_file());
    }
    let container = script_container(stack, CONTAINER, &inputs, &template.containers().collect::<Vec<_>>());
    let accounts = [template.service_account_name(), &spec.service_account_name, &stack.config.service_account_name];
    let mut pod = json!({
        "restartPolicy": "Never",
        "serviceAccountName": accounts.into_iter().find(|name| !name.is_empty()),
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "enableServiceLinks": false,
        "securityContext": security::of_pod(stack.config.assigned_user_ids, template.pod_security_context()),
        "containers": [container],
        "volumes": last_of_each("name", [json!({"name": "share", "emptyDir": {}})].into_iter().chain(template.volumes())),
    });
    if !init_containers.is_empty() {
        pod["initContainers"] = json!(init_containers);
    }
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
    Ok(Manifests { job, secret, submodules })
}

/// Of the `given` containers, later ones win.
fn script_container(stack: &Stack, name: &str, inputs: &Inputs, given: &[&Container]) -> Value {
    let share = json!({"name": "share", "mountPath": "/share"});
    let mounts = given.iter().flat_map(|container| container.volume_mounts.clone());
    let container = json!({
        "name": name,
        "image": stack.config.image,
        // With -p, bash runs nothing that it finds in the environment.
        "command": ["bash", "-p", "-c", verbatim(SCRIPT), "run"],
        "args": inputs.arguments,
        "env": last_of_each("name", inputs.env.clone()),
        "envFrom": inputs.env_from,
        "workingDir": "/share",
        "volumeMounts": last_of_each("mountPath", [share].into_iter().chain(mounts)),
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        "securityContext": security::of_container(given.iter().map(|container| &container.security_context)),
    });
    overlaid(container, given.iter().flat_map(|container| container.fields()))
}

fn init_container(given: &Container) -> Value {
    let container = json!({
        "name": given.name,
        "env": last_of_each("name", [env_file()].into_iter().chain(given.env.clone())),
        "envFrom": given.env_from,
        "volumeMounts": given.volume_mounts,
        "securityContext": security::of_container([&given.security_context].into_iter()),
    });
    overlaid(container, given.fields())
}

fn env_file() -> Value {
    json!({"name": "PULUMI_ENV", "value": ENV_FILE})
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
