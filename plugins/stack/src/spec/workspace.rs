//! `workspaceTemplate`: what of a run's Pod a Stack may choose. None of it can make the Pod fail
//! the `restricted` Pod Security level.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::Others;
use super::security::SecurityContext;
use crate::trouble::Trouble;

pub const CONTAINER: &str = "pulumi";
/// The init container that puts the source in `/share/workspace`.
pub const FETCH: &str = "fetch";
/// An init container of the original, which has no counterpart here.
const BOOTSTRAP: &str = "bootstrap";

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
const INIT_CONTAINER_FIELDS: [&str; 12] = [
    "image",
    "imagePullPolicy",
    "resources",
    "command",
    "args",
    "workingDir",
    "ports",
    "restartPolicy",
    "startupProbe",
    "readinessProbe",
    "livenessProbe",
    "lifecycle",
];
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
    #[serde(deserialize_with = "or_default")]
    local: Local,
    pod_template: PodTemplate,
    #[serde(flatten)]
    container: Container,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Local {
    dir: String,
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
#[serde(rename_all = "camelCase", default)]
struct Pod {
    // Go writes null here.
    containers: Option<Vec<Container>>,
    #[serde(deserialize_with = "or_default")]
    init_containers: Vec<Container>,
    #[serde(deserialize_with = "or_default")]
    security_context: SecurityContext,
    volumes: Vec<Map<String, Value>>,
    #[serde(flatten)]
    other: Others,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Container {
    pub name: String,
    pub env: Vec<Value>,
    pub env_from: Vec<Value>,
    pub volume_mounts: Vec<Value>,
    #[serde(deserialize_with = "or_default")]
    pub security_context: SecurityContext,
    #[serde(flatten)]
    other: Others,
}

/// A Helm template leaves a null where it had nothing to write.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Template {
    pub(super) fn check(&self) -> Result<(), Trouble> {
        let (workspace, pod) = (&self.spec, &self.spec.pod_template);
        self.other.refuse("spec.workspaceTemplate", &[])?;
        workspace.container.check(PATH, &CONTAINER_FIELDS)?;
        pod.other.refuse(&format!("{PATH}.podTemplate"), &[])?;
        pod.spec.other.refuse(&format!("{PATH}.podTemplate.spec"), &POD_FIELDS)?;
        pod.spec.security_context.check(&format!("{PATH}.podTemplate.spec"))?;
        if self.local_folder().is_some_and(|folder| !folder.starts_with('/')) {
            return Err(Trouble::Spec(format!("{PATH}.local.dir must be an absolute path")));
        }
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
            container.check(&format!("{PATH}.{field}"), &CONTAINER_FIELDS)?;
        }
        for (index, container) in pod.spec.init_containers.iter().enumerate() {
            let path = format!("{PATH}.podTemplate.spec.initContainers[{index}]");
            match container.name.as_str() {
                FETCH | BOOTSTRAP => container.check(&path, &CONTAINER_FIELDS)?,
                name if name.is_empty() || name == CONTAINER || container.fields().all(|(key, _)| key != "image") => {
                    return Err(Trouble::Spec(format!("{path} needs an image, and a name other than {CONTAINER}")));
                }
                _ => container.check(&path, &INIT_CONTAINER_FIELDS)?,
            }
        }
        for (index, volume) in pod.spec.volumes.iter().enumerate() {
            if let Some(kind) = volume.keys().find(|key| !VOLUME_FIELDS.contains(&key.as_str())) {
                return unsupported(format!("podTemplate.spec.volumes[{index}].{kind}"));
            }
        }
        Ok(())
    }

    /// Later ones win.
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        [&self.spec.container].into_iter().chain(self.spec.pod_template.spec.containers.iter().flatten())
    }

    /// Those that the Stack adds.
    pub fn init_containers(&self) -> impl Iterator<Item = &Container> {
        let all = self.spec.pod_template.spec.init_containers.iter();
        all.filter(|container| ![FETCH, BOOTSTRAP].contains(&container.name.as_str()))
    }

    /// What the Stack changes in the init container [`FETCH`].
    pub fn fetch_container(&self) -> Option<&Container> {
        self.spec.pod_template.spec.init_containers.iter().find(|container| container.name == FETCH)
    }

    pub fn local_folder(&self) -> Option<&str> {
        Some(self.spec.local.dir.as_str()).filter(|folder| !folder.is_empty())
    }

    pub fn may_supply_workspace(&self) -> bool {
        let mut mounts = self.containers().flat_map(|container| &container.volume_mounts);
        self.init_containers().next().is_some() || mounts.any(|mount| mount["mountPath"] == "/share/workspace")
    }

    pub fn pod_security_context(&self) -> &SecurityContext {
        &self.spec.pod_template.spec.security_context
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

    pub fn volumes(&self) -> impl Iterator<Item = Value> {
        self.spec.pod_template.spec.volumes.iter().cloned().map(Value::Object)
    }
}

impl Container {
    fn check(&self, path: &str, accepted: &[&str]) -> Result<(), Trouble> {
        self.other.refuse(path, accepted)?;
        self.security_context.check(path)?;
        let mut ports = self.other.only(&["ports"]).flat_map(|(_, ports)| crate::stack::items(&ports).to_vec());
        if ports.any(|port| port["hostPort"].as_u64() > Some(0)) {
            return Err(Trouble::unsupported(&format!("{path}.ports.hostPort")));
        }
        Ok(())
    }

    /// Those that are copied as they are.
    pub fn fields(&self) -> impl Iterator<Item = (String, Value)> {
        self.other.only(&INIT_CONTAINER_FIELDS).filter(|(_, value)| !super::is_unset(value))
    }
}
