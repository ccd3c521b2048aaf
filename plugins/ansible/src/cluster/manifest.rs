//! From a task's definition to the object that the host is given.
//!
//! Ansible patches: what a definition leaves out stays. The host applies: what a manifest leaves out goes. So a manifest
//! is the definition on top of all that was applied before.

use serde_json::{Value, json};
use wasmop_sdk::{ApplyAs, Fate, Object, Subresource};

use super::status::{StatusEdit, edited_status};
use crate::merge::{Merger, owned_part, removed_by};
use crate::objects::{Id, LAST_APPLIED, fields, group_of, is_built_in, is_mark, items, text};

pub const RECONCILER: &str = "wasmop.dev/reconciler";
/// Says that a role has taken the owner references off, so that the object outlives its parent.
const UNOWNED: &str = "ansible.wasmop.io/outlives-parent";

/// How a definition is written to an object that exists.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Method {
    StrategicMerge,
    Merge,
    Apply,
    Replace,
    Status { replaces: bool },
}

/// A definition, and the object that it is for.
pub struct Change<'a> {
    pub id: &'a Id,
    pub method: Method,
    /// Null if there is none.
    pub live: &'a Value,
    patch: Value,
}

impl<'a> Change<'a> {
    pub fn new(id: &'a Id, definition: &Value, method: Method, live: &'a Value, parent: &Value) -> Self {
        let mut change = Self { id, method, live, patch: authored(definition, id) };
        if let Method::Status { replaces } = method {
            let edit = StatusEdit { status: definition["status"].clone(), replaces };
            let status = edited_status(live, std::slice::from_ref(&edit));
            change.patch = id.manifest();
            change.patch["status"] = fields(&edit.status).map(|(key, _)| (key.clone(), status[key].clone())).collect();
            return change;
        }
        // The owner reference to the parent is the host's to write.
        if let Some(owners) = change.patch["metadata"].as_object_mut().and_then(|all| all.remove("ownerReferences")) {
            let others = items(&owners).iter().filter(|owner| owner["uid"] != parent["metadata"]["uid"]);
            let others: Vec<_> = others.cloned().collect();
            let is_marked = live["metadata"]["labels"][RECONCILER].is_string();
            if !others.is_empty() {
                change.patch["metadata"]["ownerReferences"] = others.into();
            } else if items(&owners).is_empty() && (live.is_null() || is_marked || was_made_for(live, parent)) {
                change.patch["metadata"]["annotations"][UNOWNED] = "true".into();
            }
        }
        if method == Method::Apply {
            change.patch = change.applied();
        }
        change
    }

    /// The annotation is kept as Ansible keeps it, so that it knows nothing of other tasks' patches.
    fn applied(&self) -> Value {
        let last = text(&self.live["metadata"]["annotations"][LAST_APPLIED]);
        let mut last: Value = serde_json::from_str(last).ok().filter(Value::is_object).unwrap_or_default();
        let mut noted = self.patch.clone();
        if self.id.kind == "Secret" {
            for secret in [&mut last, &mut noted].into_iter().filter(|secret| secret.is_object()) {
                let keys = fields(&secret["data"]).chain(fields(&secret["stringData"]));
                secret["data"] = keys.map(|(key, _)| (key.clone(), "")).collect();
                *secret = Merger::PLAIN.merged(secret, &json!({"stringData": null}));
            }
        }
        let mut patch = self.merger().with_removals(&self.patch, &authored(&last, self.id), "");
        if last != noted {
            patch["metadata"]["annotations"][LAST_APPLIED] = noted.to_string().into();
        }
        patch
    }

    fn merger(&self) -> Merger<'a> {
        match self.method {
            Method::StrategicMerge | Method::Apply => Merger::strategic(&self.id.api_version, &self.id.kind),
            _ => Merger::PLAIN,
        }
    }

    /// What the object will be, but for the server's defaults.
    pub fn predicted(&self) -> Value {
        let mut predicted = self.merger().merged(self.live, &self.patch);
        for part in ["labels", "annotations"] {
            if predicted["metadata"][part] == json!({}) && self.live["metadata"][part].is_null() {
                predicted = Merger::PLAIN.merged(&predicted, &json!({"metadata": {part: null}}));
            }
        }
        predicted
    }

    /// Whether it does something that the host's comparison does not report.
    pub fn has_hidden_effect(&self) -> bool {
        self.patch["metadata"]["annotations"][LAST_APPLIED].is_string() || !self.removals().is_empty()
    }

    /// What is to go whoever set it. Other fields of a built-in kind would come back as defaults, on every run.
    fn removals(&self) -> Vec<String> {
        let is_allowed = |pointer: &String| match pointer.rsplit('/').collect::<Vec<_>>()[..] {
            [key, "labels" | "annotations" | "data" | "binaryData" | "nodeSelector", ..] => {
                !is_mark(&key.replace("~1", "/"))
            }
            _ => !is_built_in(&self.id.api_version) && !pointer.starts_with("/metadata"),
        };
        removed_by(&self.patch, self.live, "").into_iter().filter(is_allowed).collect()
    }

    /// `earlier` is what has been applied to the object so far.
    pub fn for_child(&self, earlier: &Value, parent: &Value) -> Object {
        let is_replaced = self.method == Method::Replace && !self.live.is_null();
        let mut earlier = if is_replaced { Value::Null } else { authored(earlier, self.id) };
        if let Some(owners) = earlier.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut) {
            owners.retain(|owner| owner["uid"] != parent["metadata"]["uid"]);
        }
        let mut object = Object::apply(self.merger().merged(&earlier, &self.patch));
        object.options.remove = self.removals();
        if is_replaced {
            object = object.apply_as(ApplyAs::Replace);
        }
        // operator-sdk deletes only what the garbage collector does, and other parents may share the rest.
        let home = text(&parent["metadata"]["namespace"]);
        let is_out_of_reach = !home.is_empty() && self.id.namespace != home;
        if is_out_of_reach || object.manifest["metadata"]["annotations"][UNOWNED].is_string() {
            object = object.when_parent_deleted(Fate::Leave);
        }
        object
    }

    /// `earlier` is what has been patched into the object so far.
    pub fn for_stranger(&self, earlier: &Value) -> Result<Object, String> {
        let object = Object::patch(self.merger().merged(earlier, &self.patch));
        if matches!(self.method, Method::Status { .. }) {
            return Ok(object.subresource(Subresource::Status));
        }
        let lost =
            |field| items(&self.predicted()["metadata"][field]).len() < items(&self.live["metadata"][field]).len();
        if self.method != Method::Apply
            && (!self.removals().is_empty() || lost("finalizers") || self.patch.to_string().contains("\"$patch\""))
        {
            return Err(format!("{} is not this parent's, so a role may set its fields but not remove any", self.id));
        }
        Ok(object.when_dropped(Fate::Leave).when_parent_deleted(Fate::Leave))
    }

    /// A JSON merge patch that leaves the host's finalizers.
    pub fn for_parent(&self) -> Value {
        let predicted = self.predicted();
        let mut patch = difference(self.live, &predicted, &self.patch);
        if patch["metadata"].get("finalizers").is_some() {
            let hosts = items(&self.live["metadata"]["finalizers"]).iter().filter(|name| is_mark(text(name)));
            let roles = items(&predicted["metadata"]["finalizers"]).iter().filter(|name| !is_mark(text(name)));
            patch["metadata"]["finalizers"] = roles.chain(hosts).cloned().collect();
        }
        patch
    }
}

/// The fields of a patch that have an effect, with their new values.
fn difference(before: &Value, after: &Value, patch: &Value) -> Value {
    let changed = fields(patch).filter(|(name, _)| before[name] != after[name]);
    let change = |(name, patch): (&String, &Value)| match patch {
        Value::Object(_) => (name.clone(), difference(&before[name], &after[name], patch)),
        _ => (name.clone(), after[name].clone()),
    };
    changed.map(change).collect()
}

/// An object without what the server and the host add.
fn authored(object: &Value, id: &Id) -> Value {
    let mut authored = id.manifest();
    for (name, value) in fields(object).filter(|(name, _)| authored.get(name).is_none()).collect::<Vec<_>>() {
        // Roles repeat the name beside `metadata`. A patch passes over that, but an apply would refuse it.
        if !matches!(name.as_str(), "status" | "name" | "namespace") {
            authored[name] = value.clone();
        }
    }
    for (name, value) in fields(&object["metadata"]) {
        match name.as_str() {
            "labels" | "annotations" if value.is_object() => {
                let own = fields(value).filter(|(key, _)| !is_mark(key));
                authored["metadata"][name] = own.map(|(key, value)| (key.clone(), value.clone())).collect();
            }
            "finalizers" | "ownerReferences" => authored["metadata"][name] = value.clone(),
            _ => {}
        }
    }
    authored
}

/// What wasmop has applied to an object that has its `managedFields`, under the managers that `is_ours` accepts.
pub fn applied_part(object: &Value, is_ours: impl Fn(&Value) -> bool) -> Option<Value> {
    let mut entries = items(&object["metadata"]["managedFields"]).iter();
    let entry = entries.find(|entry| entry["operation"] == "Apply" && is_ours(entry))?;
    (entry["apiVersion"] == object["apiVersion"]).then(|| owned_part(object, &entry["fieldsV1"]))
}

/// Whether operator-sdk's operator made the object for this parent.
pub fn was_made_for(object: &Value, parent: &Value) -> bool {
    let (metadata, parent_id) = (&object["metadata"], Id::of(parent));
    let kind = format!("{}.{}", parent_id.kind, group_of(&parent_id.api_version));
    let annotation = |name: &str| text(&metadata["annotations"][format!("operator-sdk/{name}")]);
    let owners = items(&metadata["ownerReferences"]);
    let is_parent = |owner: &Value| owner["uid"] == parent["metadata"]["uid"];
    let is_annotated = annotation("primary-resource") == format!("{}/{}", parent_id.namespace, parent_id.name)
        && annotation("primary-resource-type") == kind.trim_end_matches('.');
    (is_annotated || owners.iter().any(is_parent))
        && owners.iter().all(|owner| is_parent(owner) || owner["controller"] != true)
}
