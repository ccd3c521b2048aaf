//! `workspaceTemplate`: what of a run's Pod a Stack may choose. None of it can make the Pod fail
//! the `restricted` Pod Security level.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Others;
use crate::trouble::Trouble;

pub const CONTAINER: &str = "pulumi";

const PATH: &str = "spec.workspaceTemplate.spec";
/// Copied as they are.
const POD_FIELDS: [&str; 13] = [
    "affinity",
    "automountServiceAccountToken",
    "dnsConfig",
    "dnsPolicy",
    "hostAliases",
    "imagePullSecrets",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "tolerations",
    "topologySpreadConstraints",
];
const CONTAINER_FIELDS: [&str; 3] = ["image", "imagePullPolicy", "resources"];
const VOLUME_FIELDS: [&str; 9] = [
    "name",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Metadata,
    spec: Workspace,
    #[serde(flatten)]
    other: Others,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Workspace {
    security_profile: String,
    service_account_name: String,
    pod_template: PodTemplate,
    #[serde(flatten)]
    container: Container,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    metadata: Metadata,
    spec: Pod,
    #[serde(flatten)]
    other: Others,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    // Go writes null here.
    containers: Option<Vec<Container>>,
    volumes: Vec<Map<String, Value>>,
    #[serde(flatten)]
    other: Others,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Container {
    name: String,
    env: Vec<Value>,
    env_from: Vec<Value>,
    volume_mounts: Vec<Value>,
    #[serde(flatten)]
    other: Others,
}

impl Template {
    pub(super) fn check(&self) -> Result<(), Trouble> {
        let (workspace, pod) = (&self.spec, &self.spec.pod_template);
        self.other.refuse("spec.workspaceTemplate", &[])?;
        workspace.container.other.refuse(PATH, &CONTAINER_FIELDS)?;
        pod.other.refuse(&format!("{PATH}.podTemplate"), &[])?;
        pod.spec.other.refuse(&format!("{PATH}.podTemplate.spec"), &POD_FIELDS)?;
        let unsupported = |field: String| Err(Trouble::unsupported(&format!("{PATH}.{field}")));
        if !["", "restricted"].contains(&workspace.security_profile.as_str()) {
            return unsupported(format!("securityProfile {}", workspace.security_profile));
        }
        if let Some(key) = pod.metadata.annotations.keys().find(|key| key.starts_with(APP_ARMOR)) {
            return unsupported(format!("podTemplate.metadata.annotations.{key}"));
        }
        for (index, container) in pod.spec.containers.iter().flatten().enumerate() {
            let field = format!("podTemplate.spec.containers[{index}]");
            if container.name != CONTAINER {
                return unsupported(format!("{field}, a container not named {CONTAINER},"));
            }
            container.other.refuse(&format!("{PATH}.{field}"), &CONTAINER_FIELDS)?;
        }
        for (index, volume) in pod.spec.volumes.iter().enumerate() {
            if let Some(kind) = volume.keys().find(|key| !VOLUME_FIELDS.contains(&key.as_str())) {
                return unsupported(format!("podTemplate.spec.volumes[{index}].{kind}"));
            }
        }
        Ok(())
    }

    /// Later ones win.
    fn containers(&self) -> impl Iterator<Item = &Container> {
        [&self.spec.container].into_iter().chain(self.spec.pod_template.spec.containers.iter().flatten())
    }

    pub fn service_account_name(&self) -> &str {
        &self.spec.service_account_name
    }

    pub fn pod_metadata(&self) -> &Metadata {
        &self.spec.pod_template.metadata
    }

    pub fn pod_fields(&self) -> impl Iterator<Item = (String, Value)> {
        // Here `false` says something.
        self.spec
            .pod_template
            .spec
            .other
            .only(&POD_FIELDS)
            .filter(|(_, value)| value == false || !super::is_unset(value))
    }

    pub fn container_fields(&self) -> impl Iterator<Item = (String, Value)> {
        let fields = self.containers().flat_map(|container| container.other.only(&CONTAINER_FIELDS));
        fields.filter(|(_, value)| !super::is_unset(value))
    }

    pub fn volumes(&self) -> impl Iterator<Item = Value> {
        self.spec.pod_template.spec.volumes.iter().cloned().map(Value::Object)
    }

    pub fn volume_mounts(&self) -> impl Iterator<Item = Value> {
        self.containers().flat_map(|container| container.volume_mounts.clone())
    }

    pub fn env(&self) -> impl Iterator<Item = Value> {
        self.containers().flat_map(|container| container.env.clone())
    }

    pub fn env_from(&self) -> impl Iterator<Item = Value> {
        self.containers().flat_map(|container| container.env_from.clone())
    }
}
