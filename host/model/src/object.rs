//! An object as the cache holds it: JSON text, and the few facts that are needed without parsing.

mod packed;
mod previews;
mod received;

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use packed::Packed;
pub use packed::Packer;
pub use previews::PreviewNote;
pub use received::Received;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::marks::{LAST_APPLIED, MANAGER_PREFIX, Mark, is_patch_manager};
use crate::{Kind, Via, json};

#[derive(Debug)]
pub struct Object {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub uid: Box<str>,
    /// Zero where a server's versions are not numbers.
    pub version: u64,
    pub deleting: bool,
    /// Changes with everything but the status and the server's bookkeeping.
    pub content: u64,
    /// The path of the parent that its mark names.
    pub parent: Option<Arc<str>>,
    /// The field managers of the parents that patch it.
    pub patchers: Box<[Arc<str>]>,
    /// Of the previews that it has as a parent, which are not in its JSON.
    pub previews: Box<[PreviewNote]>,
    /// Its JSON, and then a list of wasmop's entries in its `managedFields`.
    text: Packed,
    json_length: usize,
}

#[derive(Deserialize, Serialize)]
struct FieldsEntry<'a> {
    #[serde(default, borrow)]
    manager: Cow<'a, str>,
    #[serde(default, borrow)]
    operation: Cow<'a, str>,
    #[serde(default, borrow, skip_serializing_if = "str::is_empty")]
    subresource: Cow<'a, str>,
    #[serde(borrow, rename = "fieldsV1")]
    fields: Option<&'a RawValue>,
}

fn entries(managed_fields: &str) -> Vec<FieldsEntry<'_>> {
    serde_json::from_str(managed_fields).unwrap_or_default()
}

/// Makes a value what plugins see, and gives its text.
fn normalize(kind: &Kind, value: &mut Value, keep_managed_fields: bool) -> String {
    // The items of a list of a built-in kind do not say what they are.
    let top = json::object_at(value, &[]);
    top.insert("apiVersion".into(), kind.api_version.clone().into());
    top.insert("kind".into(), kind.kind.clone().into());
    if !keep_managed_fields {
        json::object_at(value, &["metadata"]).remove("managedFields");
    }
    json::to_text(value)
}

impl Object {
    pub fn new(kind: &Kind, value: Value, keep_managed_fields: bool) -> Self {
        Self::of_value(kind, value, keep_managed_fields, &Packer::default())
    }

    pub fn of_value(kind: &Kind, mut value: Value, keep_managed_fields: bool, packer: &Packer) -> Self {
        let managed_fields = json::to_text(&value["metadata"]["managedFields"]);
        let previews = previews::take(&mut value);
        let json = normalize(kind, &mut value, keep_managed_fields);
        Self { previews, ..Self::assemble(&value, json, &managed_fields, packer) }
    }

    /// Gives its `value()` too, which had to be built anyway.
    pub fn read(kind: &Kind, received: &Received, keep_managed_fields: bool, packer: &Packer) -> (Self, Value) {
        let text = if keep_managed_fields { received.text.to_string() } else { received.lean() };
        match serde_json::from_str(&text) {
            Ok(mut value) => {
                let previews = previews::take(&mut value);
                let json = normalize(kind, &mut value, keep_managed_fields);
                (Self { previews, ..Self::assemble(&value, json, received.managed_fields(), packer) }, value)
            }
            // One object that is too deep for a tree must not break the watch of all the others.
            Err(_) => {
                let mut value = json::shallow(&text).unwrap_or_default();
                normalize(kind, &mut value, keep_managed_fields);
                let normal = serde_json::json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": value["metadata"]});
                let partial = Self::assemble(&value, json::overlay(&text, &normal), received.managed_fields(), packer);
                (Self { content: partial.version, ..partial }, value)
            }
        }
    }

    fn assemble(value: &Value, json: String, managed_fields: &str, packer: &Packer) -> Self {
        let mut ours = entries(managed_fields);
        ours.retain(|entry| entry.manager.starts_with(MANAGER_PREFIX));
        let metadata = &value["metadata"];
        Self {
            namespace: json::text(&metadata["namespace"]).into(),
            name: json::text(&metadata["name"]).into(),
            uid: json::text(&metadata["uid"]).into(),
            version: json::text(&metadata["resourceVersion"]).parse().unwrap_or(0),
            deleting: metadata["deletionTimestamp"].is_string(),
            parent: Mark::of(value).map(|mark| mark.parent.into()),
            patchers: ours
                .iter()
                .filter(|entry| is_patch_manager(&entry.manager))
                .map(|entry| Arc::from(&*entry.manager))
                .collect(),
            content: Self::content_of(value),
            previews: Box::default(),
            json_length: json.len(),
            text: packer.pack(&(json + &serde_json::to_string(&ours).unwrap_or_default())),
        }
    }

    /// As plugins see it.
    pub fn json(&self) -> String {
        let mut text = self.text.text().into_owned();
        text.truncate(self.json_length);
        text
    }

    pub fn value(&self) -> Value {
        let json = &self.text.text()[..self.json_length];
        serde_json::from_str(json).or_else(|_| json::shallow(json)).unwrap_or_default()
    }

    /// The fields that this manager's last apply still owns.
    pub fn applied_fields(&self, manager: &str) -> Option<Value> {
        self.fields(manager, true).into_iter().next()
    }

    /// The fields that this manager's patches own, in each of its entries.
    pub fn patched_fields(&self, manager: &str) -> Vec<Value> {
        self.fields(manager, false)
    }

    /// The fields that a parent's patch owns.
    pub fn patch_fields(&self, manager: &str, via: Via) -> Option<Value> {
        self.patchers.iter().find(|patcher| ***patcher == *manager)?;
        let text = self.text.text();
        let ours = entries(&text[self.json_length..]);
        let entry = ours.iter().find(|entry| entry.manager == manager && entry.subresource == via.subresource())?;
        serde_json::from_str(entry.fields?.get()).ok()
    }

    /// See `content`.
    pub fn content_of(value: &Value) -> u64 {
        let (mut hasher, value) = (DefaultHasher::new(), &*previews::without(value));
        let content = json::fields(value).filter(|(key, _)| !matches!(key.as_str(), "status" | "metadata"));
        let metadata = json::fields(&value["metadata"]).filter(|(key, _)| !BOOKKEEPING.contains(&key.as_str()));
        content.chain(metadata).for_each(|field| field.hash(&mut hasher));
        hasher.finish()
    }

    /// Whether a later state of it differs in nothing but a preview, which is news only to a viewer.
    pub fn differs_only_in_previews(&self, later: &Self) -> bool {
        self.previews != later.previews
            && self.content == later.content
            && self.value()["status"] == later.value()["status"]
    }

    fn fields(&self, manager: &str, applied: bool) -> Vec<Value> {
        let text = self.text.text();
        let mut ours = entries(&text[self.json_length..]);
        ours.retain(|entry| entry.manager == manager && (entry.operation == "Apply") == applied);
        ours.iter().filter_map(|entry| serde_json::from_str(entry.fields?.get()).ok()).collect()
    }

    /// The JSON pointers at which two states of an object differ, status and bookkeeping aside.
    pub fn changes(before: &Value, after: &Value) -> Vec<String> {
        let mut paths = json::changed_paths(&previews::without(before), &previews::without(after));
        let note = json::child_pointer("/metadata/annotations", LAST_APPLIED);
        paths.retain(|path| {
            let mut segments = path.split('/').skip(1);
            match (segments.next(), segments.next()) {
                _ if *path == note => false,
                (Some("metadata"), Some(field)) => !BOOKKEEPING.contains(&field),
                (top, _) => top != Some("status"),
            }
        });
        paths
    }
}

/// Without a status subresource, `generation` moves with the status too.
const BOOKKEEPING: [&str; 3] = ["resourceVersion", "generation", "managedFields"];

#[cfg(test)]
mod tests {
    use super::*;

    const SENT: &str = r#"{"spec":{"z":"a\u0026b","a":1},"metadata":{"name":"a","resourceVersion":"7","managedFields":[
        {"manager":"other","operation":"Apply","fieldsV1":{"f:spec":{"f:a":{}}}},
        {"manager":"wasmop/x","operation":"Apply","fieldsV1":{"f:spec":{"f:z":{}}}}],"uid":"1"}}"#;

    fn read(text: &str, keep_managed_fields: bool) -> (Object, Value) {
        Object::read(
            &Kind::new("v1", "A"),
            &Received::new(text.into()).unwrap(),
            keep_managed_fields,
            &Packer::default(),
        )
    }

    #[test]
    fn text_and_tree_give_the_same_object() {
        for keep in [false, true] {
            let (of_text, value) = read(SENT, keep);
            let of_tree = Object::new(&Kind::new("v1", "A"), serde_json::from_str(SENT).unwrap(), keep);
            assert_eq!(format!("{of_text:?}"), format!("{of_tree:?}"));
            assert_eq!(value, of_text.value());
            assert_eq!(of_text.json().contains("managedFields"), keep);
            assert_eq!(of_text.applied_fields("wasmop/x").unwrap().to_string(), r#"{"f:spec":{"f:z":{}}}"#);
        }
    }

    #[test]
    fn a_preview_is_no_part_of_an_object() {
        let sent = SENT.replace(r#""uid""#, r#""annotations":{"preview.wasmop.dev/x":"1:a"},"uid""#);
        let ((plain, value), (previewed, _)) = (read(SENT, false), read(&sent, false));
        assert_eq!((previewed.json(), &*previewed.previews), (plain.json(), &[PreviewNote::new("x", "1:a")][..]));
        assert!(plain.differs_only_in_previews(&previewed));
        let mut from_the_server = value.clone();
        from_the_server["metadata"]["annotations"]["preview.wasmop.dev/x"] = "1:a".into();
        assert!(Object::changes(&value, &from_the_server).is_empty());
        assert_eq!(Object::content_of(&from_the_server), plain.content);
    }

    #[test]
    fn an_object_too_deep_for_a_tree_keeps_its_name_and_its_text() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let sent =
            SENT.replace(r#""a":1"#, &format!(r#""a":{deep}"#)).replace(r#""f:a":{}"#, &format!(r#""f:a":{deep}"#));
        for keep in [false, true] {
            let (object, _) = read(&sent, keep);
            assert!(object.json().contains(&deep));
            assert_eq!(object.json().contains("managedFields"), keep);
            let value = object.value();
            assert_eq!([&value["kind"], &value["metadata"]["uid"], &value["spec"]["z"]], ["A", "1", "a&b"]);
            assert_eq!(&*object.name, "a");
        }
    }
}
