//! A parent as a Helm release, and what the cluster has of it.

use std::collections::BTreeMap;

use helm_tool::Reference;
use serde_json::Value;
use wasmop_sdk::{Child, Context, Discovery, Effect, Failure, Outcome, Result, Tree};
use watches::yaml::items;

use crate::key::{Key, annotation, text};
use crate::project::{Config, Project};
use crate::record::Record;

/// operator-sdk's, and its older one.
pub const FINALIZERS: [&str; 2] = ["helm.sdk.operatorframework.io/uninstall-release", "uninstall-helm-release"];
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

pub struct Release<'a> {
    pub context: &'a Context,
    pub parent: &'a Value,
    pub project: Project,
    pub name: &'a str,
    pub namespace: String,
    pub children: BTreeMap<Key, &'a Child>,
    pub discovery: Discovery,
    /// As the parent has it.
    pub stored: Option<Record>,
}

impl<'a> Release<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        let (parent, files, config) = (context.parent_json(), Tree::packed(), context.config::<Config>()?);
        let project = watches::load(&files)
            .and_then(|all| watches::serving(&all, text(parent, "/apiVersion"), text(parent, "/kind")))
            .and_then(|watch| Project::new(&files, watch, &config))
            .map_err(Failure::permanent)?;
        let namespace = parent["metadata"]["namespace"].as_str().unwrap_or(config.namespace());
        Ok(Self {
            context,
            parent,
            project,
            name: text(parent, "/metadata/name"),
            namespace: namespace.into(),
            children: context.children().iter().map(|child| (Key::of(&child.object), child)).collect(),
            discovery: context.cluster().discover_partial()?,
            stored: Record::stored(parent)?,
        })
    }

    pub fn uid(&self) -> &str {
        text(self.parent, "/metadata/uid")
    }

    /// One of operator-sdk's annotations of the parent.
    pub fn setting(&self, name: &str) -> &str {
        annotation(self.parent, &format!("helm.sdk.operatorframework.io/{name}"))
    }

    /// Such an annotation, as Go reads a boolean.
    pub fn is_set(&self, name: &str) -> bool {
        matches!(self.setting(name), "1" | "t" | "T" | "true" | "True" | "TRUE")
    }

    /// None if the cluster does not serve the kind.
    pub fn is_namespaced(&self, key: &Key) -> Option<bool> {
        let mut named = self.discovery.kinds.iter().filter(|served| served.kind == key.kind);
        named.find(|served| Key::new(&served.api_version, "", "", "").group == key.group).map(|kind| kind.namespaced)
    }

    /// Where a manifest of this name goes.
    pub fn place(&self, mut key: Key) -> Key {
        if self.is_namespaced(&key) == Some(false) {
            key.namespace.clear();
        } else if key.namespace.is_empty() {
            key.namespace.clone_from(&self.namespace);
        }
        key
    }

    pub fn key_of(&self, reference: &Reference) -> Key {
        self.place(Key::new(&reference.api_version, &reference.kind, &reference.namespace, &reference.name))
    }

    pub fn is_owner_of(&self, object: &Value) -> bool {
        items(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == self.uid())
    }

    /// Whether it is a child, or Helm or operator-sdk has marked it as part of this release.
    pub fn has(&self, object: &Value) -> bool {
        let parent = Key::of(self.parent);
        let primary = |part: &str| annotation(object, &format!("operator-sdk/primary-resource{part}"));
        self.children.get(&Key::of(object)).is_some_and(|child| !child.adopting)
            || self.is_owner_of(object)
            || annotation(object, RELEASE_NAME) == self.name && annotation(object, RELEASE_NAMESPACE) == self.namespace
            || primary("") == format!("{}/{}", parent.namespace, parent.name)
                && primary("-type") == format!("{}.{}", parent.kind, parent.group)
    }

    /// What the last pass did about an object.
    pub fn outcome(&self, key: &Key) -> Option<&Outcome> {
        self.context.last_pass()?.iter().find(|outcome| {
            let namespace = outcome.namespace.as_deref().unwrap_or_default();
            outcome.name == key.name && Key::new(&outcome.api_version, &outcome.kind, namespace, &outcome.name) == *key
        })
    }

    pub fn refusal(&self, key: &Key) -> Option<&str> {
        self.outcome(key).filter(|outcome| outcome.effect == Effect::Refused).map(|outcome| &*outcome.message)
    }
}
