//! kubectl's note of the manifest that it last applied. Kept up, it lets kubectl and wasmop take turns at one object.

use serde_json::Value;

use super::encode_string_data;
use crate::marks::LAST_APPLIED;
use crate::{Kind, json, marks};

/// All annotations of an object share 256 KiB. The rest is left for those that others add later.
const ANNOTATION_BYTES: usize = 240 << 10;

/// Null if there is none that can be read.
pub fn read(live: &Value) -> Value {
    let Ok(mut last @ Value::Object(_)) = json::parse(json::text(&live["metadata"]["annotations"][LAST_APPLIED]))
    else {
        return Value::Null;
    };
    if Kind::of(live).is_secret() && encode_string_data(&mut last).is_err() {
        return Value::Null;
    }
    // It may be of an object that was exported whole.
    json::remove(&mut last, "/status");
    let is_authored = |field: &str| matches!(field, "labels" | "annotations" | "finalizers" | "ownerReferences");
    json::object_at(&mut last, &["metadata"]).retain(|field, _| is_authored(field));
    marks::strip(&mut last);
    last
}

/// The note for a manifest, unless the object has no room for it. `live` is null if there is none yet.
pub fn note(manifest: &Value, live: &Value) -> Option<String> {
    let mut last = manifest.clone();
    marks::set_annotation(&mut last, LAST_APPLIED, None);
    marks::strip(&mut last);
    // Only the keys are ever read, to tell which have been dropped.
    if Kind::of(manifest).is_secret() {
        for pointer in ["/data", "/metadata/annotations"] {
            for (_, value) in last.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flatten() {
                *value = "".into();
            }
        }
    }
    let note = json::to_text(&last) + "\n";
    let ours = &manifest["metadata"]["annotations"];
    let theirs = json::fields(&live["metadata"]["annotations"]).filter(|(key, _)| ours.get(key).is_none());
    let others = json::fields(ours).chain(theirs).filter(|(key, _)| *key != LAST_APPLIED);
    let taken: usize = others.map(|(key, value)| key.len() + json::text(value).len()).sum();
    (taken + note.len() <= ANNOTATION_BYTES).then_some(note)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secrets_note_has_its_keys_and_no_value() {
        let metadata = json!({"name": "a", "annotations": {"digest": "abc123", marks::APPLIED: "1"}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"p": "aHVzaA=="}});
        let noted = json::parse(&note(&secret, &Value::Null).unwrap()).unwrap();
        assert_eq!([&noted["data"], &noted["metadata"]["annotations"]], [&json!({"p": ""}), &json!({"digest": ""})]);
    }

    #[test]
    fn there_is_no_note_where_annotations_have_no_room() {
        let half = "x".repeat(130 << 10);
        let manifest = json!({"data": {"a": half}});
        assert!(note(&manifest, &json!({"metadata": {"annotations": {LAST_APPLIED: half}}})).is_some());
        assert!(note(&manifest, &json!({"metadata": {"annotations": {"theirs": half}}})).is_none());
    }
}
