//! The previews on a parent are large, and no part of what it says. A cache keeps only these notes of them, so no
//! plugin, recording or overview has them.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value;

use crate::json;
use crate::marks::PREVIEW_PREFIX;

#[derive(Clone, Debug, PartialEq)]
pub struct PreviewNote {
    pub reconciler: Box<str>,
    pub hash: u64,
    pub bytes: usize,
}

impl PreviewNote {
    pub fn new(reconciler: &str, text: &str) -> Self {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
        Self { reconciler: reconciler.into(), hash, bytes: text.len() }
    }
}

fn notes(object: &Value) -> impl Iterator<Item = PreviewNote> {
    json::fields(&object["metadata"]["annotations"])
        .filter_map(|(key, text)| Some(PreviewNote::new(key.strip_prefix(PREVIEW_PREFIX)?, json::text(text))))
}

/// Takes them off.
pub(super) fn take(object: &mut Value) -> Box<[PreviewNote]> {
    let notes: Box<[_]> = notes(object).collect();
    if !notes.is_empty() {
        let annotations = json::object_at(object, &["metadata", "annotations"]);
        annotations.retain(|key, _| !key.starts_with(PREVIEW_PREFIX));
        if annotations.is_empty() {
            json::remove(object, "/metadata/annotations");
        }
    }
    notes
}

/// For an object that may have come from the server and not from a cache.
pub(super) fn without(object: &Value) -> Cow<'_, Value> {
    let mut object = Cow::Borrowed(object);
    if notes(&object).next().is_some() {
        take(object.to_mut());
    }
    object
}
