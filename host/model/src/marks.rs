//! The labels, annotations and finalizers that wasmop writes. They are stored in users' clusters,
//! so none may change its meaning.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::interface::options::Propagation;
use crate::json::is_default;
use crate::{ObjectId, json};

pub const RECONCILER_LABEL: &str = "wasmop.dev/reconciler";
pub const BUCKET_LABEL: &str = "wasmop.dev/bucket";
pub const CHILD: &str = "wasmop.dev/child";
pub const APPLIED: &str = "wasmop.dev/applied";
pub const STAMP: &str = "wasmop.dev/stamp";
pub const HOLD_FINALIZER: &str = "wasmop.dev/hold";
pub const PAUSED: &str = "wasmop.dev/paused";
pub const APPROVE_DELETIONS: &str = "wasmop.dev/approve-deletions";
pub const ACTION: &str = "wasmop.dev/action";
pub const ACTION_RESULT: &str = "wasmop.dev/action-result";
pub const CONVERSION: &str = "wasmop.dev/conversion";
/// Not ours alone: see `children::last_applied`.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const MANAGER_PREFIX: &str = "wasmop/";
pub const PATCH_NOTE_PREFIX: &str = "patch.wasmop.dev/";
pub const PREVIEW_PREFIX: &str = "preview.wasmop.dev/";
const MANAGER_BYTES: usize = 128;
pub const BUCKETS: u8 = 64;
const MARK_VERSION: u32 = 1;

/// The `wasmop.dev/child` annotation. It holds all that clean-up needs to know of a child.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mark {
    v: u32,
    pub parent: String,
    /// The child's own path, so that a copy of the annotation makes no child.
    #[serde(rename = "self")]
    pub itself: String,
    /// On another cluster, tells the parent from its namesakes elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub wave: i32,
    /// Whether an owner reference could reach it, and it goes with its parent.
    #[serde(skip_serializing_if = "is_default")]
    pub owned: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub left_when_dropped: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub left_when_parent_deleted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub propagation: Propagation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_when: Option<String>,
}

/// The `wasmop.dev/stamp` annotation: who last wrote a child. It is no part of the applied hash, so
/// it is never a reason to apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    v: u32,
    /// The parent's, which tells it from an earlier one of its name.
    pub uid: String,
    /// The start of the revision of the plugin that returned it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub by: String,
    /// A hash of its `fingerprint` option.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Whether that write kept kubectl's last-applied annotation up to date.
    #[serde(rename = "lastApplied", skip_serializing_if = "is_default")]
    pub last_applied: bool,
}

impl Stamp {
    pub fn new(uid: &str, by: &str, fingerprint: Option<String>) -> Self {
        Self { v: MARK_VERSION, uid: uid.into(), by: by.into(), fingerprint, last_applied: false }
    }

    pub fn keeping_last_applied(self, last_applied: bool) -> Self {
        Self { last_applied, ..self }
    }

    pub fn of(object: &Value) -> Option<Self> {
        serde_json::from_str(object["metadata"]["annotations"][STAMP].as_str()?).ok()
    }
}

impl Mark {
    pub fn new(parent: &ObjectId, child: &ObjectId) -> Self {
        Self { v: MARK_VERSION, parent: parent.path(), itself: child.path(), ..Self::default() }
    }

    /// The object's mark, unless it is a copy of another's.
    pub fn of(object: &Value) -> Option<Self> {
        let mark: Self = serde_json::from_str(object["metadata"]["annotations"][CHILD].as_str()?).ok()?;
        (mark.itself == ObjectId::of(object).path()).then_some(mark)
    }

    /// A later release's mark says whose the object is, and no more than that.
    pub fn is_understood(&self) -> bool {
        self.v == MARK_VERSION
    }
}

pub fn field_manager(reconciler: &str) -> String {
    format!("{MANAGER_PREFIX}{reconciler}")
}

/// The field manager of one parent's patches. `origin` is that of `Mark`.
pub fn patch_manager(reconciler: &str, parent: &ObjectId, origin: Option<&str>) -> String {
    let origin = origin.map(|origin| format!("@{}", &json::short_hash(origin)[..8])).unwrap_or_default();
    let whole = format!("{MANAGER_PREFIX}{reconciler}/{}{origin}", parent.short());
    if whole.len() <= MANAGER_BYTES {
        return whole;
    }
    let hash = json::short_hash(&whole);
    format!("{}/{hash}", &whole[..whole.floor_char_boundary(MANAGER_BYTES - hash.len() - 1)])
}

pub fn is_patch_manager(manager: &str) -> bool {
    manager.strip_prefix(MANAGER_PREFIX).is_some_and(|rest| rest.contains('/'))
}

/// Who is behind one of wasmop's field managers.
pub fn describe_manager(manager: &str) -> String {
    let name = manager.strip_prefix(MANAGER_PREFIX).unwrap_or(manager);
    match name.split_once('/') {
        Some((reconciler, parent)) => format!("the parent {parent} of the Reconciler {reconciler}"),
        None => format!("its own parent, under the Reconciler {name},"),
    }
}

/// Holds a parent while the host cleans up.
pub fn cleanup_finalizer(reconciler: &str) -> String {
    format!("cleanup.wasmop.dev/{reconciler}")
}

/// Holds a parent while its plugin finalizes.
pub fn plugin_finalizer(reconciler: &str) -> String {
    format!("finalize.wasmop.dev/{reconciler}")
}

pub fn record_annotation(reconciler: &str) -> String {
    format!("record.wasmop.dev/{reconciler}")
}

pub fn created_annotation(reconciler: &str) -> String {
    format!("created.wasmop.dev/{reconciler}")
}

pub fn witness_annotation(reconciler: &str) -> String {
    format!("witness.wasmop.dev/{reconciler}")
}

pub fn preview_annotation(reconciler: &str) -> String {
    format!("{PREVIEW_PREFIX}{reconciler}")
}

/// Of a parent. It is what shards divide, and by which each selects its children.
pub fn bucket(namespace: &str, name: &str) -> u8 {
    u8::from_str_radix(&json::short_hash(&format!("{namespace}/{name}"))[..2], 16).unwrap_or(0) % BUCKETS
}

/// Whether only the host may write this label, annotation or finalizer.
pub fn is_reserved(key: &str) -> bool {
    [RECONCILER_LABEL, BUCKET_LABEL, CHILD, APPLIED, STAMP, HOLD_FINALIZER, ACTION_RESULT, APPROVE_DELETIONS]
        .contains(&key)
        || key.starts_with(PATCH_NOTE_PREFIX)
        || key.starts_with(PREVIEW_PREFIX)
        || key == CONVERSION
        || [cleanup_finalizer, plugin_finalizer, record_annotation, created_annotation, witness_annotation]
            .iter()
            .any(|name| key.starts_with(&name("")))
}

/// Takes every reserved label, annotation and finalizer off an object.
pub fn strip(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|field, value| match (field.as_str(), value) {
        ("labels" | "annotations", Value::Object(entries)) => {
            entries.retain(|key, _| !is_reserved(key));
            !entries.is_empty()
        }
        ("finalizers", Value::Array(names)) => {
            names.retain(|name| !is_reserved(json::text(name)));
            !names.is_empty()
        }
        _ => true,
    });
}

pub fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    json::items(&object["metadata"]["finalizers"]).iter().any(|name| name == finalizer)
}

pub fn set_finalizer(object: &mut Value, finalizer: &str, present: bool) {
    if has_finalizer(object, finalizer) != present {
        let others = json::items(&object["metadata"]["finalizers"]).iter().filter(|name| *name != finalizer);
        let names = others.cloned().chain(present.then(|| finalizer.into())).collect();
        json::object_at(object, &["metadata"]).insert("finalizers".into(), names);
    }
}

pub fn set_annotation(object: &mut Value, key: &str, value: Option<String>) {
    match value {
        Some(value) => json::object_at(object, &["metadata", "annotations"]).insert(key.into(), value.into()),
        None => json::remove(object, &json::child_pointer("/metadata/annotations", key)),
    };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VERSION_1: &str = r#"{"v":1,"parent":"a.test/A/ns/p","self":"apps/Deployment/ns/web","wave":2,"owned":true}"#;

    fn marked(kind: &str) -> Value {
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"namespace": "ns", "name": "web", "annotations": {CHILD: VERSION_1}}})
    }

    #[test]
    fn a_stored_mark_reads_and_writes_the_same() {
        let mark = Mark::of(&marked("Deployment")).unwrap();
        assert_eq!(serde_json::to_string(&mark).unwrap(), VERSION_1);
    }

    #[test]
    fn each_parent_has_a_patch_manager_that_the_server_takes() {
        let manager = |name: &str| patch_manager("r", &crate::Kind::new("v1", "A").object("ns", name), None);
        assert_eq!(manager("p"), "wasmop/r/ns/p");
        let [one, other] = ["a", "b"].map(|end| manager(&("é".repeat(100) + end)));
        assert!(one != other && one.len() <= MANAGER_BYTES && is_patch_manager(&one));
    }

    #[test]
    fn a_copied_mark_is_no_mark() {
        assert_eq!(Mark::of(&marked("ReplicaSet")), None);
    }
}
