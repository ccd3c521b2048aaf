//! The annotation in which a patch notes the values that it has displaced, so that withdrawing it puts them back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field_set::Path;
use crate::json::{self, is_default};
use crate::marks::{self, PATCH_NOTE_PREFIX};

const VERSION: u32 = 1;

/// A target has one only if it has something to say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Note {
    v: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub left_when_dropped: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub left_when_parent_deleted: bool,
    /// Some field had the patch's value already, so a later change of it may be its owner's.
    #[serde(skip_serializing_if = "is_default")]
    pub shares: bool,
    /// Null stands for a field that was there already, and that the patch did not change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<(Path, Value)>,
}

fn annotation(manager: &str) -> String {
    format!("{PATCH_NOTE_PREFIX}{}", &json::short_hash(manager)[..12])
}

pub fn is_note(path: &Path) -> bool {
    matches!(&path[..], [_, _, key] if key.get(2..).is_some_and(|key| key.starts_with(PATCH_NOTE_PREFIX)))
}

impl Note {
    /// Of the parent with this field manager. If it cannot be read, nothing shows which fields may go, so all stay.
    pub fn of(target: &Value, manager: &str) -> Option<Self> {
        let text = target["metadata"]["annotations"][annotation(manager)].as_str()?;
        Some(Self::parse(text).unwrap_or_else(|| Self::leaving(true, true)))
    }

    /// Of every parent that patches it.
    pub fn all_of(target: &Value) -> impl Iterator<Item = Self> {
        let notes =
            json::fields(&target["metadata"]["annotations"]).filter(|(key, _)| key.starts_with(PATCH_NOTE_PREFIX));
        notes.filter_map(|(_, text)| Self::parse(json::text(text)))
    }

    pub fn leaving(when_dropped: bool, when_parent_deleted: bool) -> Self {
        Self {
            v: VERSION,
            left_when_dropped: when_dropped,
            left_when_parent_deleted: when_parent_deleted,
            shares: false,
            before: Vec::new(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|note: &Self| note.v == VERSION)
    }

    pub fn value_before(&self, path: &Path) -> Option<&Value> {
        self.before.iter().find(|(noted, _)| noted == path).map(|(_, value)| value)
    }

    /// None if it has nothing to say.
    pub fn text(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| *self != Self::leaving(false, false))
    }

    pub fn write(&self, manifest: &mut Value, manager: &str) {
        marks::set_annotation(manifest, &annotation(manager), self.text());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn target(note: &str) -> Value {
        json!({"metadata": {"annotations": {annotation("wasmop/r/ns/p"): note}}})
    }

    #[test]
    fn a_stored_note_reads_and_writes_the_same() {
        let stored = target(r#"{"v":1,"leftWhenDropped":true,"before":[[["f:data","f:a"],"old"]]}"#);
        let mut written = json!({});
        Note::of(&stored, "wasmop/r/ns/p").unwrap().write(&mut written, "wasmop/r/ns/p");
        assert_eq!(written, stored);
    }

    #[test]
    fn a_damaged_or_later_note_leaves_every_field() {
        for text in ["{", r#"{"v":2}"#] {
            assert_eq!(Note::of(&target(text), "wasmop/r/ns/p"), Some(Note::leaving(true, true)));
        }
    }
}
