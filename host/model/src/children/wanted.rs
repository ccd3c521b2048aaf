//! An object that a plugin returned, placed and marked.

mod client_side;

use std::sync::Arc;

use serde_json::Value;

use super::{Child, ChildKey, Draft, Family, field_set, health, last_applied, managed_fields, patch};
use crate::interface::options::{ApplyAs, Fate, ObjectOptions};
use crate::interface::{Health, Mode};
use crate::marks::{Mark, Stamp};
use crate::{Resource, Update, Via, json, marks};

#[derive(Clone, Debug)]
pub struct Wanted {
    pub key: ChildKey,
    pub resource: Arc<Resource>,
    pub mode: Mode,
    pub options: ObjectOptions,
    /// With our marks, but not the links to the parent.
    pub manifest: Value,
    /// The keys of a Secret's `data` that the plugin gave under `stringData`.
    pub string_data: Vec<String>,
    pub mark: Mark,
    /// Of what is applied, less what `keepLive` and `fingerprint` set aside.
    pub hash: String,
}

impl Wanted {
    pub fn new(draft: Draft, resource: Arc<Resource>, server: &str, family: &Family) -> Result<Self, String> {
        let no_namespace =
            || format!("{} {} needs a metadata.namespace, since its parent has none", draft.kind.kind, draft.name());
        let namespace = if resource.namespaced { draft.namespace(family).ok_or_else(no_namespace)? } else { "" };
        let key = ChildKey::new(server, draft.kind.object(namespace, draft.name()));
        if let Some(via) = Via::of(&draft.options) {
            return Self::of_patch(draft, resource, key.patched(via), family);
        }
        if family.is_parent(&key) {
            return Err(format!(
                "{key} is the parent itself; change it with a parent patch, or with the option `patch`"
            ));
        }

        // What was made once, such as a password, cannot be made again.
        let precious = draft.kind.holds_data() || draft.kind.is_secret() && draft.mode == Mode::Create;
        let is_left = |fate: Option<Fate>| fate.map_or(precious, |fate| fate == Fate::Leave);
        let mut mark = Mark::new(&family.parent, &key.id);
        mark.origin = family.origin_on(server);
        mark.wave = draft.options.wave;
        mark.propagation = draft.options.propagation;
        mark.ready_when.clone_from(&draft.options.ready_when);
        mark.left_when_dropped = is_left(draft.options.when_dropped);
        mark.left_when_parent_deleted = is_left(draft.options.when_parent_deleted);
        let may_own = !family.deleting || family.children.get(&key).is_some_and(|child| child.mark.owned);
        mark.owned = may_own && family.can_own(&key) && !mark.left_when_parent_deleted;

        let Draft { mode, options, manifest, string_data, .. } = draft;
        let mut wanted = Self { key, resource, mode, options, manifest, string_data, mark, hash: String::new() };
        wanted.add_marks(family);
        Ok(wanted)
    }

    /// Its manifest gets no marks.
    fn of_patch(draft: Draft, resource: Arc<Resource>, key: ChildKey, family: &Family) -> Result<Self, String> {
        let Draft { mode, options, mut manifest, string_data, kind } = draft;
        if family.is_parent(&key) && kind != family.parent_kind {
            return Err(format!("{key} is the parent itself; patch it as {}", family.parent_kind));
        }
        if let (Some(via), Mode::Apply) = (key.patch, mode) {
            patch::trim(&mut manifest, via, &resource).map_err(|cause| format!("{key}: {cause}"))?;
        }
        match key.id.namespace.as_str() {
            "" => json::remove(&mut manifest, "/metadata/namespace"),
            namespace => json::object_at(&mut manifest, &["metadata"]).insert("namespace".into(), namespace.into()),
        };
        let is_left = |fate| key.patch == Some(Via::Object) && fate == Some(Fate::Leave);
        let mut mark = Mark::default();
        mark.left_when_dropped = is_left(options.when_dropped);
        mark.left_when_parent_deleted = is_left(options.when_parent_deleted);
        let hash = json::short_hash(&format!("{manifest}{}{}", mark.left_when_dropped, mark.left_when_parent_deleted));
        Ok(Self { key, resource, mode, options, manifest, string_data, mark, hash })
    }

    fn add_marks(&mut self, family: &Family) {
        let metadata = json::object_at(&mut self.manifest, &["metadata"]);
        match self.key.id.namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".into(), namespace.into()),
        };
        family.set_owner(&mut self.manifest, self.mark.owned);
        let labels = json::object_at(&mut self.manifest, &["metadata", "labels"]);
        labels.insert(marks::RECONCILER_LABEL.into(), family.reconciler.clone().into());
        labels.insert(
            marks::BUCKET_LABEL.into(),
            marks::bucket(&family.parent.namespace, &family.parent.name).to_string().into(),
        );
        marks::set_finalizer(&mut self.manifest, marks::HOLD_FINALIZER, self.options.hold);
        marks::set_annotation(&mut self.manifest, marks::CHILD, serde_json::to_string(&self.mark).ok());

        self.hash = json::short_hash(&match &self.options.fingerprint {
            Some(fingerprint) => {
                let metadata = &self.manifest["metadata"];
                format!(
                    "{fingerprint}{}{}{}",
                    metadata["annotations"][marks::CHILD],
                    metadata["ownerReferences"],
                    self.options.hold
                )
            }
            None => json::to_text(&self.compared()),
        });
        marks::set_annotation(&mut self.manifest, marks::APPLIED, Some(self.hash.clone()));
        family.set_owner(&mut self.manifest, false);
    }

    fn stamp(&self, family: &Family) -> Stamp {
        let fingerprint = self.options.fingerprint.as_deref().map(json::short_hash);
        let last_applied = self.options.apply_as != ApplyAs::ServerSide;
        Stamp::new(&family.uid, &family.revision, fingerprint).keeping_last_applied(last_applied)
    }

    /// The manifest with null in place of the values that stay live.
    pub fn compared(&self) -> std::borrow::Cow<'_, Value> {
        let mut manifest = std::borrow::Cow::Borrowed(&self.manifest);
        for pointer in &self.options.keep_live {
            if let Some(value) = manifest.to_mut().pointer_mut(pointer) {
                *value = Value::Null;
            }
        }
        manifest
    }

    /// What to apply to create it. The version makes the apply fail if the name is taken.
    pub fn for_create(&self, family: &Family) -> Value {
        let mut manifest = self.manifest.clone();
        family.link(&mut manifest, &self.mark, &Value::Null, &self.stamp(family));
        self.note_last_applied(&mut manifest, &Value::Null);
        json::object_at(&mut manifest, &["metadata"]).insert("resourceVersion".into(), "1".into());
        manifest
    }

    /// What to apply to this object. The UID makes the apply fail if it is gone or replaced.
    pub fn for_update(&self, live: &Value, family: &Family) -> Value {
        let (mut manifest, stamp) = (self.manifest.clone(), self.stamp(family));
        // Where only an option has changed, the fingerprint still stands for the live content.
        let is_same_content = Stamp::of(live).is_some_and(|old| old.fingerprint == stamp.fingerprint);
        if stamp.fingerprint.is_some()
            && is_same_content
            && live["metadata"]["annotations"][marks::APPLIED] != *self.hash
        {
            take_live_values(&mut manifest, live);
        }
        family.link(&mut manifest, &self.mark, live, &stamp);
        self.keep_live_values(&mut manifest, live);
        self.note_last_applied(&mut manifest, live);
        json::object_at(&mut manifest, &["metadata"]).insert("uid".into(), live["metadata"]["uid"].clone());
        manifest
    }

    fn keep_live_values(&self, manifest: &mut Value, live: &Value) {
        for pointer in &self.options.keep_live {
            let Some((parent, key)) = pointer.rsplit_once('/') else { continue };
            match (live.pointer(pointer), manifest.pointer_mut(parent)) {
                (Some(value), Some(Value::Object(fields))) => {
                    fields.insert(json::unescape(key), value.clone());
                }
                (Some(value), _) => {
                    if let Some(item) = manifest.pointer_mut(pointer) {
                        *item = value.clone();
                    }
                }
                (None, _) => {
                    json::remove(manifest, pointer);
                }
            }
        }
    }

    fn note_last_applied(&self, manifest: &mut Value, live: &Value) {
        if self.options.apply_as != ApplyAs::ServerSide {
            marks::set_annotation(
                manifest,
                marks::LAST_APPLIED,
                last_applied::note(&self.manifest, &self.string_data, live),
            );
        }
    }

    /// The update of an object whose fields we may or may not have applied before. It has its `managedFields`.
    pub fn update_of(&self, live: &Value, family: &Family) -> Update {
        self.with_patches(self.apply_to(live, family), managed_fields::applied_fields(live, &family.manager()))
    }

    pub(super) fn apply_to(&self, live: &Value, family: &Family) -> Update {
        let trimmed = self.with_removals(live);
        let patch = trimmed.as_ref().and_then(|trimmed| json::merge_patch(live, trimmed));
        Update {
            live: live.clone(),
            manifest: self.for_update(trimmed.as_ref().unwrap_or(live), family),
            removal: patch.map(|patch| (self.options.remove.clone(), patch)),
            ..Update::default()
        }
    }

    pub fn update_of_child(&self, child: &Child, family: &Family) -> Update {
        let update = self.apply_to(&child.value, family);
        let applied = child.object.applied_fields(&family.manager()).unwrap_or_default();
        let keeps_replicas =
            applied["f:spec"].get("f:replicas").is_some() && update.manifest["spec"]["replicas"].is_null();
        self.with_patches(Update { keeps_replicas, ..update }, &applied)
    }

    /// The live object with our marks and links as they should be, and all else as it is.
    pub fn remarked(&self, live: &Value, family: &Family) -> Value {
        let mut object = self.with_marks(live);
        family.link(&mut object, &self.mark, live, &Stamp::new(&family.uid, &family.revision, None));
        object
    }

    pub fn has_its_marks(&self, live: &Value) -> bool {
        json::same(&self.with_marks(live), live)
    }

    fn with_marks(&self, live: &Value) -> Value {
        let mut object = live.clone();
        for part in ["labels", "annotations"] {
            let ours = json::fields(&self.manifest["metadata"][part])
                .filter(|(key, _)| marks::is_reserved(key) && *key != marks::APPLIED);
            json::object_at(&mut object, &["metadata", part])
                .extend(ours.map(|(key, value)| (key.clone(), value.clone())));
        }
        marks::set_finalizer(&mut object, marks::HOLD_FINALIZER, self.options.hold);
        object
    }

    /// The live object less the fields of the `remove` option, if it has any of them.
    pub fn with_removals(&self, live: &Value) -> Option<Value> {
        self.options.remove.iter().find(|pointer| live.pointer(pointer).is_some())?;
        let mut object = live.clone();
        for pointer in &self.options.remove {
            json::remove(&mut object, pointer);
        }
        marks::set_finalizer(&mut object, marks::HOLD_FINALIZER, marks::has_finalizer(live, marks::HOLD_FINALIZER));
        Some(object)
    }

    /// Whether applying it would take away a field that we applied before.
    pub fn drops_fields(&self, child: &Child, family: &Family) -> bool {
        let mut applied = child.object.applied_fields(&family.manager()).unwrap_or_default();
        if self.options.apply_as != ApplyAs::ServerSide {
            return field_set::loses(&child.value, &self.result_for(child, &applied), None);
        }
        json::remove(&mut applied, "/f:metadata/f:ownerReferences");
        field_set::exceeds(&applied, &self.for_update(&child.value, family))
    }

    pub fn drops_secret_keys(&self, child: &Child) -> bool {
        let reconciler = json::text(&self.manifest["metadata"]["labels"][marks::RECONCILER_LABEL]);
        if !self.resource.kind.is_secret() {
            return false;
        }
        let applied = child.object.applied_fields(&marks::field_manager(reconciler)).unwrap_or_default();
        if self.options.apply_as != ApplyAs::ServerSide {
            return field_set::loses(&child.value["data"], &self.result_for(child, &applied)["data"], None);
        }
        let is_dropped = |key: &str| self.manifest["data"].get(key).is_none();
        json::fields(&applied["f:data"]).filter_map(|(key, _)| key.strip_prefix("f:")).any(is_dropped)
    }

    /// Whether applying it is the adoption of an object that we have never applied.
    pub fn takes_fields_of(&self, live: &Value) -> bool {
        let is_applied = Mark::of(live).is_some_and(|mark| mark.parent == self.mark.parent)
            && live["metadata"]["annotations"][marks::APPLIED].is_string()
            && live["metadata"]["labels"][marks::RECONCILER_LABEL]
                == self.manifest["metadata"]["labels"][marks::RECONCILER_LABEL];
        self.options.adopt && !is_applied
    }

    pub fn makes_a_child(&self) -> bool {
        !self.options.patch && matches!(self.mode, Mode::Apply | Mode::Create)
    }

    /// Whether the plugin wants it to be there.
    pub fn stays(&self) -> bool {
        !matches!(self.mode, Mode::Delete | Mode::Release)
    }

    pub fn sets_fields(&self) -> bool {
        self.options.patch && self.mode == Mode::Apply
    }

    /// Whether this patch lacks a field that it set before, and that would go.
    pub fn withdraws_fields(&self, target: &Child, family: &Family) -> bool {
        let Some(via) = self.key.patch.filter(|_| self.sets_fields() && !self.mark.left_when_dropped) else {
            return false;
        };
        let fields = target.object.patch_fields(&family.patch_manager(&self.key.server), via).unwrap_or_default();
        !patch::dropped_paths(&fields, via, &self.manifest).is_empty()
    }

    /// A patch's target is not ours to judge, unless the plugin says how.
    pub fn health_of_target(&self, target: &Value) -> Option<Health> {
        self.options.ready_when.as_ref().map(|expression| health::by_expression(target, expression))
    }
}

/// Puts the live object's values in place of a manifest's own, other than our marks.
fn take_live_values(manifest: &mut Value, live: &Value) {
    match (manifest, live) {
        (_, Value::Null) => {}
        (Value::Object(fields), _) => {
            for (name, field) in
                fields.iter_mut().filter(|(name, _)| !marks::is_reserved(name) && *name != "finalizers")
            {
                take_live_values(field, &live[name]);
            }
        }
        (Value::Array(items), Value::Array(stored)) => {
            for (item, stored) in items.iter_mut().zip(stored).filter(|(item, stored)| item["name"] == stored["name"]) {
                take_live_values(item, stored);
            }
        }
        (value, live) => *value = live.clone(),
    }
}
