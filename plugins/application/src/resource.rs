//! What Argo CD reads from any Kubernetes object: its identity, wave, hook types and options.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::SyncPhase;

/// Names an object in every version of its kind. A cluster-scoped one has an empty namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Ordinary,
    /// It runs in these phases. With none, as for `Skip` and Helm's tests, it never does.
    Hook(Vec<SyncPhase>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookDeletion {
    BeforeCreation,
    OnSuccess,
    OnFailure,
}

/// Reads a manifest or a live object. What is absent reads as empty.
pub trait Resource {
    /// The pointer's keys hold no `/` or `~`.
    fn text(&self, pointer: &str) -> &str;
    fn annotation(&self, name: &str) -> &str;

    fn key(&self) -> Key {
        Key {
            group: group_of(self.text("/apiVersion")).into(),
            kind: self.text("/kind").into(),
            namespace: self.text("/metadata/namespace").into(),
            name: self.text("/metadata/name").into(),
        }
    }

    fn version(&self) -> &str {
        self.text("/apiVersion").rsplit('/').next().unwrap_or_default()
    }

    /// Just enough of it to delete or release it.
    fn reference(&self) -> Value {
        let Key { kind, namespace, name, .. } = self.key();
        let mut reference = json!({"apiVersion": self.text("/apiVersion"), "kind": kind, "metadata": {"name": name}});
        if !namespace.is_empty() {
            reference["metadata"]["namespace"] = namespace.into();
        }
        reference
    }

    fn is_being_deleted(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }

    fn listed(&self, annotation: &str) -> impl Iterator<Item = &str> {
        self.annotation(annotation).split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    fn wave(&self) -> i32 {
        let annotations = ["argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"];
        annotations.iter().find_map(|name| self.annotation(name).trim().parse().ok()).unwrap_or(0)
    }

    fn has_compare_option(&self, option: &str) -> bool {
        self.listed("argocd.argoproj.io/compare-options").any(|given| given == option)
    }

    fn role(&self) -> Role {
        let mut names: Vec<_> = self.listed("argocd.argoproj.io/hook").collect();
        if names.is_empty() {
            names = self.listed("helm.sh/hook").filter(|name| *name != "crd-install").collect();
        }
        if names.is_empty() {
            return Role::Ordinary;
        }
        let mut phases: Vec<_> = names.into_iter().filter_map(hook_phase).collect();
        phases.sort();
        phases.dedup();
        Role::Hook(phases)
    }

    fn is_hook(&self) -> bool {
        self.role() != Role::Ordinary
    }

    fn deletion_policies(&self) -> Vec<HookDeletion> {
        let names =
            self.listed("argocd.argoproj.io/hook-delete-policy").chain(self.listed("helm.sh/hook-delete-policy"));
        names.filter_map(hook_deletion).collect()
    }
}

impl Resource for Value {
    fn text(&self, pointer: &str) -> &str {
        // `Value::pointer` allocates twice for each key, and a call reads hundreds of these.
        let found = pointer.split('/').skip(1).try_fold(self, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        });
        found.and_then(Value::as_str).unwrap_or_default()
    }

    fn annotation(&self, name: &str) -> &str {
        self["metadata"]["annotations"][name].as_str().unwrap_or_default()
    }
}

fn hook_phase(name: &str) -> Option<SyncPhase> {
    match name {
        "PreSync" | "pre-install" | "pre-upgrade" => Some(SyncPhase::PreSync),
        "Sync" => Some(SyncPhase::Sync),
        "PostSync" | "post-install" | "post-upgrade" => Some(SyncPhase::PostSync),
        "SyncFail" => Some(SyncPhase::SyncFail),
        "PreDelete" | "pre-delete" => Some(SyncPhase::PreDelete),
        "PostDelete" | "post-delete" => Some(SyncPhase::PostDelete),
        _ => None,
    }
}

fn hook_deletion(name: &str) -> Option<HookDeletion> {
    match name {
        "BeforeHookCreation" | "before-hook-creation" => Some(HookDeletion::BeforeCreation),
        "HookSucceeded" | "hook-succeeded" => Some(HookDeletion::OnSuccess),
        "HookFailed" | "hook-failed" => Some(HookDeletion::OnFailure),
        _ => None,
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The images of a Pod, or of the Pods that an object makes.
pub fn images(object: &Value) -> impl Iterator<Item = &str> {
    let pods = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let pods = pods.into_iter().filter_map(|pointer| object.pointer(pointer));
    let containers = pods.flat_map(|pod| items(&pod["initContainers"]).chain(items(&pod["containers"])));
    containers.filter_map(|container| container["image"].as_str())
}

impl Key {
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(formatter, "{} {}", self.kind, self.name),
            namespace => write!(formatter, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
