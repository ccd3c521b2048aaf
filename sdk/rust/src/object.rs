use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Cluster, Mode};

/// An object that the parent should have, and how the host is to treat it.
///
/// A manifest is anything that serializes to a Kubernetes object: a k8s-openapi type, or JSON.
/// With no namespace it goes to the parent's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// The Kubernetes object.
    pub manifest: Value,
    /// What to do with it.
    pub mode: Mode,
    /// The finer points.
    pub options: ObjectOptions,
}

/// The options of an [`Object`], which its methods of the same names explain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ObjectOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    #[serde(skip_serializing_if = "is_default")]
    pub wave: i32,
    #[serde(skip_serializing_if = "is_default")]
    pub adopt: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_controller: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub recreate: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hold: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_dropped: Option<Fate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_parent_deleted: Option<Fate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep_live: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub propagation: Option<Propagation>,
    #[serde(skip_serializing_if = "is_default")]
    pub apply_as: ApplyAs,
    #[serde(skip_serializing_if = "is_default")]
    pub patch: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<Subresource>,
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_when: Option<String>,
}

/// What a patch is sent through, in place of the object itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Subresource {
    /// The manifest sets fields of `status`.
    Status,
    /// The manifest sets `spec.replicas`.
    Scale,
}

/// Which kubectl command's result an update gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ApplyAs {
    /// `kubectl apply --server-side`: a dropped field stays if somebody else has set it too.
    #[default]
    ServerSide,
    /// `kubectl apply`: a dropped field goes, whoever has set it.
    ClientSide,
    /// `kubectl replace`: every field that the manifest lacks goes.
    Replace,
}

/// What becomes of a child. Namespaces, CRDs, claims, volumes, their snapshots and Secrets in
/// `create` mode are left unless told otherwise; the rest are deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Fate {
    /// The host deletes it.
    Delete,
    /// It stays, and a parent of the same name can take it again.
    Leave,
}

/// What becomes of a deleted child's own dependents, as in `kubectl delete --cascade`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Object {
    /// An object in any mode.
    pub fn new(mode: Mode, manifest: impl Serialize) -> Self {
        Self { manifest: json!(manifest), mode, options: ObjectOptions::default() }
    }

    /// Created, updated and repaired.
    pub fn apply(manifest: impl Serialize) -> Self {
        Self::new(Mode::Apply, manifest)
    }

    /// Created once and never updated. If it is lost, that is reported.
    pub fn create(manifest: impl Serialize) -> Self {
        Self::new(Mode::Create, manifest)
    }

    /// Some fields of an object that someone else owns, under a `patch` grant. The object is never created or deleted,
    /// and the fields are withdrawn when they are no longer returned.
    pub fn patch(manifest: impl Serialize) -> Self {
        let mut object = Self::apply(manifest);
        object.options.patch = true;
        object
    }

    /// An existing child, left as it is. The manifest need only name it.
    pub fn keep(manifest: impl Serialize) -> Self {
        Self::new(Mode::Keep, manifest)
    }

    /// A child to delete. The manifest need only name it.
    pub fn delete(manifest: impl Serialize) -> Self {
        Self::new(Mode::Delete, manifest)
    }

    /// A child to let go of, intact. The manifest need only name it.
    pub fn release(manifest: impl Serialize) -> Self {
        Self::new(Mode::Release, manifest)
    }

    /// Puts it on another cluster.
    pub fn cluster(mut self, cluster: Cluster) -> Self {
        self.options.cluster = Some(cluster);
        self
    }

    /// Changes wait until all lower waves are applied and healthy. Deletion goes in reverse.
    pub fn wave(mut self, wave: i32) -> Self {
        self.options.wave = wave;
        self
    }

    /// Whether to take over an object of this name that is nobody's child.
    pub fn adopt(mut self, adopt: bool) -> Self {
        self.options.adopt = adopt;
        self
    }

    /// Names a field manager of the tool that adoption replaces. Its fields go unless the manifest has them.
    pub fn replaces(mut self, manager: impl Into<String>) -> Self {
        self.options.replaces.push(manager.into());
        self
    }

    /// With `delete` and `adopt`: whether to delete it even if it has a controller, as a Deployment's Pod does.
    pub fn ignore_controller(mut self, ignore: bool) -> Self {
        self.options.ignore_controller = ignore;
        self
    }

    /// Whether to delete it and make it again when an immutable field changes.
    pub fn recreate(mut self, recreate: bool) -> Self {
        self.options.recreate = recreate;
        self
    }

    /// Whether to hold it with a finalizer, so that one call sees it being deleted before it goes.
    pub fn hold(mut self, hold: bool) -> Self {
        self.options.hold = hold;
        self
    }

    /// What becomes of it when it is no longer returned.
    pub fn when_dropped(mut self, fate: Fate) -> Self {
        self.options.when_dropped = Some(fate);
        self
    }

    /// What becomes of it when the parent is deleted.
    pub fn when_parent_deleted(mut self, fate: Fate) -> Self {
        self.options.when_parent_deleted = Some(fate);
        self
    }

    /// Once the object exists, the live value at this JSON pointer stays.
    pub fn keep_live(mut self, pointer: impl Into<String>) -> Self {
        self.options.keep_live.push(pointer.into());
        self
    }

    /// Takes the field at this JSON pointer off the live object, whoever set it.
    pub fn remove(mut self, pointer: impl Into<String>) -> Self {
        self.options.remove.push(pointer.into());
        self
    }

    /// Compares this in place of the content, for manifests that differ on every call.
    pub fn fingerprint(mut self, fingerprint: impl Into<String>) -> Self {
        self.options.fingerprint = Some(fingerprint.into());
        self
    }

    /// How it is updated. The default is as by a server-side apply.
    pub fn apply_as(mut self, apply_as: ApplyAs) -> Self {
        self.options.apply_as = apply_as;
        self
    }

    /// Sends a patch through a subresource.
    pub fn subresource(mut self, subresource: Subresource) -> Self {
        self.options.subresource = Some(subresource);
        self
    }

    /// Whether later waves and pruning go ahead if it is refused. The refusal is still reported.
    pub fn optional(mut self, optional: bool) -> Self {
        self.options.optional = optional;
        self
    }

    /// It is healthy when this CEL expression is true of the live object, `self`.
    pub fn ready_when(mut self, expression: impl Into<String>) -> Self {
        self.options.ready_when = Some(expression.into());
        self
    }

    /// How it is deleted. The default is in the background.
    pub fn propagation(mut self, propagation: Propagation) -> Self {
        self.options.propagation = Some(propagation);
        self
    }
}
