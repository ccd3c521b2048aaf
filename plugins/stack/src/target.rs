//! The stack and backend that a Job acts on.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::project::Project;
use crate::record::Run;
use crate::stack::{Stack, items, text};
use crate::trouble::Trouble;

const VARIABLE: &str = "PULUMI_BACKEND_URL";
/// On the Stack. Its value is the name of the stack that may be destroyed in any case.
const CONFIRMATION: &str = "stack.wasmop.dev/destroy";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    stack: String,
    project: String,
    /// Its URL without a login, or the Secret that holds that. Empty for Pulumi Cloud.
    backend: String,
    /// For a URL in a Secret, what tells it from another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checksum: Option<String>,
    /// For a `file://` backend, the volume that it is on, if that outlasts the Pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    volume: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    is_folder: bool,
}

/// What this Stack has deployed to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deployed {
    /// It ran under the original operator or a plugin that did not note it, or a run ended and nobody saw how far it got.
    #[default]
    Unknown,
    Nothing,
    To(Target),
}

/// Where the backend's URL comes from.
struct Setting {
    url: String,
    secret: Option<Holder>,
}

struct Holder {
    name: String,
    uid: String,
}

impl Target {
    pub fn of(stack: &Stack, job: &Value) -> Result<Self, Trouble> {
        Self::of_project(stack, job, Run::of(job).and_then(|run| run.project))
    }

    pub fn of_project(stack: &Stack, job: &Value, project: Option<Project>) -> Result<Self, Trouble> {
        let pod = &job["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        let name = items(&container["args"]).iter().find_map(|argument| text(argument).strip_prefix("stack="));
        let in_project =
            project.as_ref().and_then(|project| project.backend.as_ref()).map(|backend| backend.url.clone());
        // As for Pulumi, the environment comes before Pulumi.yaml.
        let in_environment = setting(stack, container)?.filter(|setting| !setting.url.is_empty());
        let Setting { url, secret } =
            in_environment.unwrap_or(Setting { url: in_project.unwrap_or_default(), secret: None });
        let folder = url.strip_prefix("file://").map(|rest| rest.split('?').next().unwrap_or_default());
        Ok(Self {
            stack: name.unwrap_or_default().into(),
            project: project.map(|project| project.name).unwrap_or_default(),
            checksum: secret.as_ref().map(|secret| checksum(&url, secret)),
            backend: secret.map_or_else(|| without_login(&url), |secret| format!("that of the Secret {}", secret.name)),
            volume: folder.and_then(|folder| lasting_volume(pod, folder)),
            is_folder: folder.is_some(),
        })
    }

    pub fn check_state_lasts(&self) -> Result<(), Trouble> {
        if !self.is_folder || self.volume.is_some() {
            return Ok(());
        }
        Err(Trouble::Spec(format!(
            "the backend ({}) is a folder of the Pod, so the state would go with it; set spec.backend to an absolute \
             path, and mount a writable PersistentVolumeClaim there with spec.workspaceTemplate, without subPathExpr",
            self.backend
        )))
    }

    pub fn check_destroyable(&self, stack: &Stack, deployed: &Deployed) -> Result<(), Trouble> {
        let problem = match deployed {
            _ if stack.object["metadata"]["annotations"][CONFIRMATION] == self.stack => return Ok(()),
            Deployed::To(target) if target == self => return Ok(()),
            Deployed::To(target) if Self { checksum: self.checksum.clone(), ..target.clone() } == *self => format!(
                "since it deployed {target}, that Secret has got another {VARIABLE} or has been made anew. If the URL \
                 is another, change it back"
            ),
            Deployed::To(target) => format!("it deployed {target}, but its spec names {self}. Change the spec back"),
            _ => format!("its spec names {self}, which it is not known to have deployed"),
        };
        Err(Trouble::Spec(format!(
            "nothing is destroyed: {problem}. To leave the resources, set spec.destroyOnFinalize to false. To destroy \
             what the spec names, run: kubectl annotate --overwrite -n {} stack/{} {CONFIRMATION}={}",
            stack.namespace(),
            stack.name(),
            self.stack
        )))
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let backend = if self.backend.is_empty() { "Pulumi Cloud" } else { &self.backend };
        let volume = self.volume.as_ref().map(|volume| format!(", on {volume}")).unwrap_or_default();
        write!(formatter, "the stack {} (project {}, backend {backend}{volume})", self.stack, self.project)
    }
}

/// As the kubelet has it: `env` comes before `envFrom`, and a later source before an earlier one.
fn setting(stack: &Stack, container: &Value) -> Result<Option<Setting>, Trouble> {
    if let Some(variable) = items(&container["env"]).iter().find(|variable| variable["name"] == VARIABLE) {
        let from = &variable["valueFrom"];
        let literal = Setting { url: text(&variable["value"]).into(), secret: None };
        let sources = [&from["secretKeyRef"], &from["configMapKeyRef"]];
        let key = sources.iter().find_map(|source| source["key"].as_str()).unwrap_or_default();
        return Ok(read(stack, sources, key)?.or(Some(literal)));
    }
    for from in items(&container["envFrom"]).iter().rev() {
        if let Some(key) = VARIABLE.strip_prefix(text(&from["prefix"]))
            && let Some(found) = read(stack, [&from["secretRef"], &from["configMapRef"]], key)?
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn read(stack: &Stack, [secret, config_map]: [&Value; 2], key: &str) -> Result<Option<Setting>, Trouble> {
    let (kind, source) = if secret.is_null() { ("ConfigMap", config_map) } else { ("Secret", secret) };
    let Some(name) = source["name"].as_str() else { return Ok(None) };
    let object = stack.context.cluster().get_kind::<Value>("v1", kind, name)?.unwrap_or_default();
    let Some(value) = object["data"][key].as_str() else { return Ok(None) };
    if secret.is_null() {
        return Ok(Some(Setting { url: value.into(), secret: None }));
    }
    let url = String::from_utf8_lossy(&BASE64_STANDARD.decode(value).unwrap_or_default()).into();
    let secret = Holder { name: name.into(), uid: text(&object["metadata"]["uid"]).into() };
    Ok(Some(Setting { url, secret: Some(secret) }))
}

/// It is keyed with the Secret's UID, which the Stack does not show, so no guess at the URL can be checked against it.
fn checksum(url: &str, secret: &Holder) -> String {
    format!("{:.32x}", Sha256::digest(format!("{} {}", secret.uid, without_login(url))))
}

fn without_login(url: &str) -> String {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let place = if scheme == "file" { rest } else { rest.rsplit('@').next().unwrap_or_default() };
    let address = [scheme, place.trim_end_matches('/')].join(if scheme.is_empty() { "" } else { "://" });
    // Only these tell one store from another. The rest are options, or credentials.
    let places = query.split('&').filter(|pair| pair.starts_with("endpoint=") || pair.starts_with("storage_account="));
    [&*address].into_iter().chain(places).collect::<Vec<_>>().join(" ")
}

/// Names the volume that holds a backend's files, unless they go with the Pod.
fn lasting_volume(pod: &Value, folder: &str) -> Option<String> {
    let state = segments(&format!("{}/.pulumi", folder.strip_prefix('/')?));
    let place = |mount: &Value| segments(text(&mount["mountPath"]));
    let mounts = items(&pod["containers"][0]["volumeMounts"]).iter();
    let mount = mounts.filter(|mount| state.starts_with(&place(mount))).max_by_key(|mount| place(mount).len())?;
    let volume = items(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"])?;
    // An inline CSI volume has the lifetime of its Pod, unless its driver happens to do otherwise.
    let claim = &volume["persistentVolumeClaim"];
    let name = claim["claimName"].as_str()?;
    // An expression may name another folder in each Pod.
    if mount["readOnly"] == true || claim["readOnly"] == true || !text(&mount["subPathExpr"]).is_empty() {
        return None;
    }
    let inside = state.iter().skip(place(mount).len()).cloned();
    let path: Vec<_> = [name.to_owned()].into_iter().chain(segments(text(&mount["subPath"]))).chain(inside).collect();
    Some(path.join("/"))
}

fn segments(path: &str) -> Vec<String> {
    let mut segments = Vec::new();
    for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        if segment == ".." {
            segments.pop();
        } else {
            segments.push(segment.into());
        }
    }
    segments
}
