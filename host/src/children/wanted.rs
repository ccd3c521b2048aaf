//! An object that a plugin returned: first checked, then placed and marked.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Child, ChildKey, Family, field_set};
use crate::cluster::marks::{self, Mark, Stamp};
use crate::cluster::{Address, Kind, Resource};
use crate::interface::options::{self, Fate, ObjectOptions};
use crate::interface::{self, Mode};
use crate::json;

/// The parts of `metadata` that a plugin decides.
const AUTHORED: [&str; 6] = ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("{0}")]
    TooLarge(json::ParseError),
    #[error("{0}")]
    Invalid(String),
}

/// A well-formed object whose place is not known yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub kind: Kind,
    pub mode: Mode,
    pub options: ObjectOptions,
    pub manifest: Value,
}

#[derive(Clone, Debug)]
pub struct Wanted {
    pub key: ChildKey,
    pub resource: Arc<Resource>,
    pub mode: Mode,
    pub options: ObjectOptions,
    /// With our marks, but not the links to the parent.
    pub manifest: Value,
    pub mark: Mark,
    /// Of what is applied, less what `keepLive` and `fingerprint` set aside.
    pub hash: String,
}

impl Draft {
    pub fn parse(object: &interface::Object) -> Result<Self, DraftError> {
        let mut manifest = json::parse(&object.manifest).map_err(|error| match error {
            json::ParseError::TooDeep | json::ParseError::TooDense => DraftError::TooLarge(error),
            json::ParseError::Malformed(_) => DraftError::Invalid(error.to_string()),
        })?;
        let kind = Kind::of(&manifest);
        let label = format!("{:.80} {:.253}", kind.kind, json::text(&manifest["metadata"]["name"]));
        let invalid =
            |cause: String| DraftError::Invalid(format!("{}: {cause}", label.trim()).trim_start_matches(": ").into());
        check_shape(&manifest).map_err(invalid)?;
        let options: ObjectOptions = options::parse(&object.options).map_err(invalid)?;
        for (option, pointers) in [("keepLive", &options.keep_live), ("remove", &options.remove)] {
            let checked = pointers.iter().try_for_each(|pointer| check_pointer(pointer));
            checked.map_err(|cause| invalid(format!("options.{option}: {cause}")))?;
        }

        json::remove(&mut manifest, "/status");
        json::object_at(&mut manifest, &["metadata"])
            .retain(|field, value| AUTHORED.contains(&field.as_str()) && !value.is_null());
        // Copying an object copies its marks. They say nothing true of the copy.
        marks::strip(&mut manifest);
        if kind.is_secret() {
            encode_string_data(&mut manifest).map_err(invalid)?;
        }
        Ok(Self { kind, mode: object.mode, options, manifest })
    }

    pub fn name(&self) -> &str {
        json::text(&self.manifest["metadata"]["name"])
    }

    /// Names it as something to wait for, when its kind is not served.
    pub fn awaited(&self, key: &ChildKey) -> String {
        format!("{key}, as the cluster does not serve {}", self.kind)
    }

    /// The namespace that it names, or else the parent's.
    pub fn namespace<'a>(&'a self, family: &'a Family) -> Option<&'a str> {
        self.manifest["metadata"]["namespace"]
            .as_str()
            .filter(|namespace| !namespace.is_empty())
            .or(family.parent.own_namespace())
    }
}

fn check_shape(manifest: &Value) -> Result<(), String> {
    let metadata = &manifest["metadata"];
    let required =
        [("apiVersion", &manifest["apiVersion"]), ("kind", &manifest["kind"]), ("metadata.name", &metadata["name"])];
    if let Some((field, _)) = required.iter().find(|(_, value)| json::text(value).is_empty()) {
        return Err(format!("it has no {field}; every object needs apiVersion, kind and metadata.name"));
    }
    for field in ["name", "namespace"] {
        let value = &metadata[field];
        if !value.is_null() && value != "" && !Address::is_valid_name(json::text(value)) {
            return Err(format!(
                "metadata.{field} is {value:.80}, which no object can be called",
                value = value.to_string()
            ));
        }
    }
    let misshapen = |fields: [&'static str; 2], fits: fn(&Value) -> bool| {
        fields.into_iter().find(|field| !metadata[field].is_null() && !fits(&metadata[field]))
    };
    match (
        misshapen(["labels", "annotations"], Value::is_object),
        misshapen(["finalizers", "ownerReferences"], Value::is_array),
    ) {
        (Some(field), _) => Err(format!("metadata.{field} must be a map")),
        (_, Some(field)) => Err(format!("metadata.{field} must be a list")),
        _ => Ok(()),
    }
}

/// A pointer may not reach the object's identity or our marks, or anything that contains them.
fn check_pointer(pointer: &str) -> Result<(), String> {
    let segments: Vec<_> = pointer.split('/').map(json::unescape).collect();
    let allowed = match segments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["", "metadata", "labels" | "annotations" | "finalizers", key] => !marks::is_reserved(key),
        ["", top, ..] => !matches!(top, "apiVersion" | "kind" | "metadata"),
        _ => false,
    };
    allowed.then_some(()).ok_or_else(|| {
        format!("`{pointer:.200}` must be a JSON pointer to a field outside metadata, or to one label, annotation or finalizer")
    })
}

/// The server keeps no `stringData`, so drift in it could not be seen. Wrong values are refused
/// here by their key, since the server would quote them.
pub fn encode_string_data(secret: &mut Value) -> Result<(), String> {
    if let Some(field) =
        ["data", "stringData"].iter().find(|field| !secret[field].is_null() && !secret[field].is_object())
    {
        return Err(format!("{field} must be a map of keys to strings"));
    }
    let is_base64 = |text: &str| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok();
    if let Some((key, _)) =
        json::fields(&secret["data"]).find(|(_, value)| !value.is_null() && !value.as_str().is_some_and(is_base64))
    {
        return Err(format!("data.{key} must be a base64 string; put plain text under stringData"));
    }
    for (key, value) in json::fields(&json::remove(secret, "/stringData").unwrap_or_default()) {
        let text = value.as_str().or(value.is_null().then_some(""));
        let text = text.ok_or_else(|| format!("stringData.{key} must be a string; quote it"))?;
        json::object_at(secret, &["data"]).insert(key.clone(), BASE64_STANDARD.encode(text).into());
    }
    Ok(())
}

impl Wanted {
    pub fn new(draft: Draft, resource: Arc<Resource>, server: &str, family: &Family) -> Result<Self, String> {
        let no_namespace =
            || format!("{} {} needs a metadata.namespace, since its parent has none", draft.kind.kind, draft.name());
        let namespace = if resource.namespaced { draft.namespace(family).ok_or_else(no_namespace)? } else { "" };
        let key = ChildKey { server: server.into(), id: draft.kind.object(namespace, draft.name()) };
        if key.server.is_empty() && key.id == family.parent {
            return Err(format!("{key} is the parent itself; change it with a parent patch"));
        }

        // What was made once, such as a password, cannot be made again.
        let precious = draft.kind.holds_data() || draft.kind.is_secret() && draft.mode == Mode::Create;
        let is_left = |fate: Option<Fate>| fate.map_or(precious, |fate| fate == Fate::Leave);
        let mut mark = Mark::new(&family.parent, &key.id);
        mark.origin = family.origin_on(server);
        mark.wave = draft.options.wave;
        mark.propagation = draft.options.propagation;
        mark.left_when_dropped = is_left(draft.options.when_dropped);
        mark.left_when_parent_deleted = is_left(draft.options.when_parent_deleted);
        let may_own = !family.deleting || family.children.get(&key).is_some_and(|child| child.mark.owned);
        mark.owned = may_own && family.can_own(&key) && !mark.left_when_parent_deleted;

        let Draft { mode, options, manifest, .. } = draft;
        let mut wanted = Self { key, resource, mode, options, manifest, mark, hash: String::new() };
        wanted.add_marks(family);
        Ok(wanted)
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
        Stamp::new(&family.uid, &family.revision, self.options.fingerprint.as_deref().map(json::short_hash))
    }

    /// The manifest with null in place of the values that stay live.
    pub fn compared(&self) -> std::borrow::Cow<'_, Value> {
        let mut manifest = std::borrow::Cow::Borrowed(&self.manifest);
        for pointer in &self.options.keep_live {
            manifest.to_mut().pointer_mut(pointer).map(Value::take);
        }
        manifest
    }

    /// What to apply to create it. The version makes the apply fail if the name is taken.
    pub fn for_create(&self, family: &Family) -> Value {
        let mut manifest = self.manifest.clone();
        family.link(&mut manifest, &self.mark, &Value::Null, &self.stamp(family));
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
        for pointer in &self.options.keep_live {
            let Some((parent, key)) = pointer.rsplit_once('/') else { continue };
            match (live.pointer(pointer), manifest.pointer_mut(parent)) {
                (Some(value), Some(Value::Object(fields))) => drop(fields.insert(json::unescape(key), value.clone())),
                (Some(value), _) => manifest.pointer_mut(pointer).into_iter().for_each(|item| *item = value.clone()),
                (None, _) => drop(json::remove(&mut manifest, pointer)),
            }
        }
        json::object_at(&mut manifest, &["metadata"]).insert("uid".into(), live["metadata"]["uid"].clone());
        manifest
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
        self.options.remove.iter().for_each(|pointer| drop(json::remove(&mut object, pointer)));
        marks::set_finalizer(&mut object, marks::HOLD_FINALIZER, marks::has_finalizer(live, marks::HOLD_FINALIZER));
        Some(object)
    }

    /// Whether applying it would take away a field that we applied before.
    pub fn drops_fields(&self, child: &Child, family: &Family) -> bool {
        let mut applied = child.object.applied_fields(&family.manager()).unwrap_or_default();
        json::remove(&mut applied, "/f:metadata/f:ownerReferences");
        field_set::exceeds(&applied, &self.for_update(&child.value, family))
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
        matches!(self.mode, Mode::Apply | Mode::Create)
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_malformed_secret_is_refused_without_its_values() {
        for mut secret in [
            json!({"stringData": "p:987654321"}),
            json!({"data": {"p": 987654321}}),
            json!({"data": {"p": "987654321!"}}),
        ] {
            assert!(!encode_string_data(&mut secret).unwrap_err().contains("987654321"));
        }
        assert_eq!(encode_string_data(&mut json!({"data": {"wrapped": "aHVudGVy\nMg==\n"}})), Ok(()));
    }
}
