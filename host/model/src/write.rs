//! A change to one object, as data. Each kind of write is conditional on the object being as it was seen.

use serde_json::{Value, json};

use crate::interface::options::{ObjectOptions, Propagation, Subresource};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// A server-side apply, forced. A `resourceVersion` or `uid` in the manifest is its condition.
    Apply(Value),
    Update(Box<Update>),
    Patch(Box<Patch>),
    /// A POST. It leaves an entry in `managedFields` that later applies conflict with, which a child must not keep.
    Create(Value),
    /// A JSON merge patch.
    Merge(Value),
    /// A JSON merge patch of the status subresource.
    MergeStatus(Value),
    /// Sets the whole status, with its nulls, which a merge patch would drop.
    ReplaceStatus {
        status: Value,
        version: Value,
    },
    Delete {
        uid: Value,
        version: Value,
        propagation: Propagation,
    },
}

/// A server-side apply to an object that exists, with the steps that must go before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    pub live: Value,
    pub manifest: Value,
    /// For an adoption: `managedFields` with the replaced tool's fields made ours.
    pub managed_fields: Option<Vec<Value>>,
    /// The JSON pointers of the `remove` option, and the merge patch that takes them off.
    pub removal: Option<(Vec<String>, Value)>,
    /// We alone own `spec.replicas` and no longer set it, so an apply would scale the workload to one.
    pub keeps_replicas: bool,
    /// Merge patches, of which the first that the server takes says what the object must become. It is sent in place
    /// of the apply and its steps if they would give something else.
    pub patches: Vec<Value>,
}

/// A forced server-side apply to an object that is someone else's. Its manifest has the object's UID and version.
/// A Scale gets a merge patch instead, as that of a custom kind takes no apply. A dry run of that answers with the Scale.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    /// In place of the Reconciler's.
    pub manager: String,
    pub via: Via,
    /// Of the object's own kind, also for a Scale.
    pub manifest: Value,
}

/// What a patch is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Via {
    Object,
    Status,
    Scale,
}

impl Via {
    pub const ALL: [Self; 3] = [Self::Object, Self::Status, Self::Scale];

    /// None for a child.
    pub fn of(options: &ObjectOptions) -> Option<Self> {
        options.patch.then_some(match options.subresource {
            None => Self::Object,
            Some(Subresource::Status) => Self::Status,
            Some(Subresource::Scale) => Self::Scale,
        })
    }

    pub fn subresource(self) -> &'static str {
        match self {
            Self::Object => "",
            Self::Status => "status",
            Self::Scale => "scale",
        }
    }
}

impl Write {
    /// The merge patch that turns one state of an object into another, unless the object has changed meanwhile.
    pub fn merge(live: &Value, wanted: &Value) -> Self {
        Self::Merge(at_version_of(live, json::merge_patch(live, wanted).unwrap_or_default()))
    }

    pub fn delete(seen: &Value, propagation: Propagation) -> Self {
        let metadata = &seen["metadata"];
        Self::Delete { uid: metadata["uid"].clone(), version: metadata["resourceVersion"].clone(), propagation }
    }

    /// Whether it ends in a server-side apply.
    pub fn is_apply(&self) -> bool {
        match self {
            Self::Patch(patch) => patch.via != Via::Scale,
            other => matches!(other, Self::Apply(_) | Self::Update(_)),
        }
    }

    pub fn is_of_scale(&self) -> bool {
        matches!(self, Self::Patch(patch) if patch.via == Via::Scale)
    }

    /// Makes a patch conditional on the object being as it was seen.
    pub fn at_version_of(self, seen: &Value) -> Self {
        match self {
            Self::Merge(patch) => Self::Merge(at_version_of(seen, patch)),
            Self::MergeStatus(patch) => Self::MergeStatus(at_version_of(seen, patch)),
            Self::Patch(mut patch) => {
                patch.manifest = at_version_of(seen, patch.manifest);
                Self::Patch(patch)
            }
            Self::ReplaceStatus { status, .. } => {
                Self::ReplaceStatus { status, version: seen["metadata"]["resourceVersion"].clone() }
            }
            other => other,
        }
    }

    /// What it would make of an object if the server added nothing. Null stands for no object.
    pub fn applied_to(&self, before: &Value) -> Value {
        let merged = |patch: &Value| {
            let mut after = before.clone();
            json_patch::merge(&mut after, patch);
            after
        };
        match self {
            Self::Apply(manifest) | Self::Create(manifest) => {
                let mut manifest = manifest.clone();
                json::remove(&mut manifest, "/metadata/resourceVersion");
                manifest
            }
            Self::Update(update) => merged(update.patches.first().unwrap_or(&update.manifest)),
            Self::Patch(patch) => merged(&patch.manifest),
            Self::Merge(patch) | Self::MergeStatus(patch) => merged(patch),
            Self::ReplaceStatus { status, .. } => {
                let mut after = merged(&json!({}));
                json::object_at(&mut after, &[]).insert("status".into(), status.clone());
                after
            }
            Self::Delete { .. } => Value::Null,
        }
    }
}

impl From<Update> for Write {
    fn from(update: Update) -> Self {
        Self::Update(Box::new(update))
    }
}

/// Makes a patch or manifest fail if the object is no longer as it was seen.
pub fn at_version_of(seen: &Value, mut body: Value) -> Value {
    json::object_at(&mut body, &["metadata"])
        .insert("resourceVersion".into(), seen["metadata"]["resourceVersion"].clone());
    body
}
