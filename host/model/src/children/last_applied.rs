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

/// Whether the note has any of these keys under `data` itself.
pub fn has_under_data(live: &Value, keys: &[String]) -> bool {
    let note = json::parse(json::text(&live["metadata"]["annotations"][LAST_APPLIED]));
    note.is_ok_and(|last| keys.iter().any(|key| last["data"].get(key).is_some()))
}

/// The note for a manifest, unless the object has no room for it. `live` is null if there is none yet.
pub fn note(manifest: &Value, string_data: &[String], live: &Value) -> Option<String> {
    let mut last = manifest.clone();
    marks::set_annotation(&mut last, LAST_APPLIED, None);
    marks::strip(&mut last);
    // Only the keys are ever read, to tell which have been dropped.
    if Kind::of(manifest).is_secret() {
        for pointer in ["/data", "/metadata/annotations"] {
            for (_, value) in last.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flatten() {
                // A null must read as one, or it would be new each time.
                if !value.is_null() {
                    *value = "".into();
                }
            }
        }
        // kubectl removes `data` whole, with the keys of others, if the note has it and its manifest does not.
        for key in string_data {
            json::remove(&mut last, &json::child_pointer("/data", key));
            json::object_at(&mut last, &["stringData"]).insert(key.clone(), "".into());
        }
        if !string_data.is_empty() && json::fields(&last["data"]).next().is_none() {
            json::remove(&mut last, "/data");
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
        let noted = json::parse(&note(&secret, &[], &Value::Null).unwrap()).unwrap();
        assert_eq!([&noted["data"], &noted["metadata"]["annotations"]], [&json!({"p": ""}), &json!({"digest": ""})]);
    }

    #[test]
    fn a_secrets_note_has_each_key_where_the_manifest_had_it_and_keeps_a_null() {
        let secret = |fields: Value| {
            let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {}});
            json::object_at(&mut secret, &[]).extend(json::fields(&fields).map(|(a, b)| (a.clone(), b.clone())));
            secret
        };
        for (data, noted, read_back) in [
            (json!({"a": "MQ=="}), json!({"stringData": {"a": ""}}), json!({"a": ""})),
            (
                json!({"a": "MQ==", "b": "MQ==", "c": null}),
                json!({"stringData": {"a": ""}, "data": {"b": "", "c": null}}),
                json!({"a": "", "b": "", "c": null}),
            ),
        ] {
            let note = note(&secret(json!({"data": data})), &["a".into()], &Value::Null).unwrap();
            assert_eq!(json::parse(&note).unwrap(), secret(noted));
            assert_eq!(read(&secret(json!({"metadata": {"annotations": {LAST_APPLIED: note}}})))["data"], read_back);
        }
    }

    #[test]
    fn there_is_no_note_where_annotations_have_no_room() {
        let half = "x".repeat(130 << 10);
        let manifest = json!({"data": {"a": half}});
        assert!(note(&manifest, &[], &json!({"metadata": {"annotations": {LAST_APPLIED: half}}})).is_some());
        assert!(note(&manifest, &[], &json!({"metadata": {"annotations": {"theirs": half}}})).is_none());
    }
}
