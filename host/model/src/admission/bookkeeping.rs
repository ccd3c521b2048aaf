//! The updates that no plugin sees: those of finalizers, owners, status and wasmop's own marks.
//!
//! The rule is here twice. The API server applies the CEL, so that it holds while the host is down.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::json;

/// The keys of the labels and annotations that the host writes or obeys.
const MARKS: &str = "^((record|created|witness|patch|preview)[.])?wasmop[.]dev/";
const NOT_CONTENT: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

pub fn is_all_that_changes(old: &Value, new: &Value) -> bool {
    static IS_MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(MARKS).expect("the pattern above is valid"));
    let agree = |old: &Value, new: &Value, is_ignored: &dyn Fn(&str) -> bool| {
        json::fields(old).chain(json::fields(new)).all(|(key, _)| old.get(key) == new.get(key) || is_ignored(key))
    };
    let (before, after) = (&old["metadata"], &new["metadata"]);
    let ends_deletion = before["deletionTimestamp"].is_string()
        && !json::items(&before["finalizers"]).is_empty()
        && json::items(&after["finalizers"]).is_empty();
    ends_deletion
        || agree(old, new, &|key| NOT_CONTENT.contains(&key))
            && ["labels", "annotations"]
                .iter()
                .all(|map| agree(&before[map], &after[map], &|key| IS_MARK.is_match(key)))
}

/// True of every other request.
pub fn cel_for_the_rest() -> String {
    let agree = |old: &str, new: &str, ignored: &str| {
        format!(
            "{new}.all(k, k in {old} && {old}[k] == {new}[k] || {ignored}) && {old}.all(k, k in {new} || {ignored})"
        )
    };
    let field = |object: &str, name: &str, empty: &str| {
        format!("(has({object}.metadata.{name}) ? {object}.metadata.{name} : {empty})")
    };
    let content = agree("oldObject", "object", &format!("k in {}", json!(NOT_CONTENT)));
    let [labels, annotations] = ["labels", "annotations"].map(|map| {
        agree(&field("oldObject", map, "{}"), &field("object", map, "{}"), &format!("k.matches('{MARKS}')"))
    });
    let [before, after] = ["oldObject", "object"].map(|object| field(object, "finalizers", "[]"));
    let ends_deletion =
        format!("has(oldObject.metadata.deletionTimestamp) && size({before}) > 0 && size({after}) == 0");
    format!("request.operation != 'UPDATE' || !({ends_deletion} || {content} && {labels} && {annotations})")
}
