//! The lines that say, in `observe` mode, what becoming active would do.

use std::fmt::Display;

use serde_json::Value;

use crate::{Object, ObjectId, json, marks};

const SHOWN: usize = 50;
const PATHS_NAMED: usize = 3;
const OMITTED: &str = "… and ";
/// What marks a line's harm, from the worst to the least.
const HARMS: [&str; 7] = [": delete ", ": recreate ", "(removes ", ": unknown", "(changes ", ": update ", ": release "];

/// Null stands for no object.
pub fn line(parent: &ObjectId, verb: &str, object: &dyn Display, before: &Value, after: &Value) -> String {
    let [before, after] = [before, after].map(without_marks);
    let paths = if before.is_null() || after.is_null() { Vec::new() } else { changed_fields(verb, &before, &after) };
    let (removed, changed): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_removal(&before, &after, path));
    let part = |word: &str, paths: Vec<String>| {
        let more = if paths.len() > PATHS_NAMED { ", …" } else { "" };
        (!paths.is_empty()).then(|| format!("{word} {}{more}", paths[..paths.len().min(PATHS_NAMED)].join(", ")))
    };
    // That an update changes something goes without saying.
    let changed = if verb == "update" && removed.is_empty() { Vec::new() } else { changed };
    let parts: Vec<_> = [part("removes", removed), part("changes", changed)].into_iter().flatten().collect();
    let detail = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join("; ")) };
    format!("{parent}: {verb} {object}{detail}")
}

/// Only a patch writes another object's status.
pub fn changed_fields(verb: &str, before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Object::changes(before, after);
    if matches!(verb, "patch" | "withdraw" | "hand-over") && paths.is_empty() {
        paths.extend(
            json::changed_paths(&before["status"], &after["status"]).iter().map(|path| format!("/status{path}")),
        );
    }
    paths
}

/// Whether a field goes, or a list gets shorter.
pub fn is_removal(before: &Value, after: &Value, path: &str) -> bool {
    let [old, new] = [before, after].map(|object| object.pointer(path).unwrap_or(&Value::Null));
    new.is_null() || json::items(new).len() < json::items(old).len()
}

pub fn without_marks(object: &Value) -> Value {
    let mut object = object.clone();
    marks::set_annotation(&mut object, marks::LAST_APPLIED, None);
    marks::strip(&mut object);
    json::remove(&mut object, "/metadata/ownerReferences");
    if object["metadata"].as_object().is_some_and(serde_json::Map::is_empty) {
        json::remove(&mut object, "/metadata");
    }
    object
}

/// The most harmful lines, and how many others there are.
pub fn worst<'a>(lines: impl Iterator<Item = &'a String>) -> (Vec<String>, u32) {
    let mut lines: Vec<_> = lines.filter(|line| !line.starts_with(OMITTED)).collect();
    lines.sort_by_cached_key(|line| (HARMS.iter().position(|harm| line.contains(harm)).unwrap_or(HARMS.len()), *line));
    let omitted = lines.len().saturating_sub(SHOWN).try_into().unwrap_or(u32::MAX);
    (lines.into_iter().take(SHOWN).cloned().collect(), omitted)
}

/// The last line of a list that leaves some out.
pub fn omission(omitted: u32, reconciler: &str) -> String {
    format!("{OMITTED}{omitted} more, none more harmful than the last; `wasmop diff {reconciler}` shows them all")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Kind;

    fn adoption(after: Value) -> String {
        line(&Kind::new("v1", "A").object("", "p"), "adopt", &"B b", &json!({"list": [1, 2], "n": 1}), &after)
    }

    #[test]
    fn a_line_names_what_goes_and_what_changes_but_not_our_marks() {
        let marked = json!({"list": [1, 2], "n": 1, "metadata": {"labels": {marks::BUCKET_LABEL: "1"}}});
        assert_eq!(adoption(marked), "A p: adopt B b");
        assert_eq!(adoption(json!({"list": [1], "n": 2})), "A p: adopt B b (removes /list; changes /n)");
    }

    #[test]
    fn harmful_lines_come_first_and_the_rest_are_counted() {
        let mut lines: Vec<_> = (0..60).map(|index| format!("A a: create B {index}")).collect();
        lines.extend([adoption(json!({"n": 1})), "A z: delete B b".into(), omission(3, "r")]);
        let (shown, omitted) = worst(lines.iter());
        assert_eq!((&shown[..2], omitted), (&[lines[61].clone(), lines[60].clone()][..], 12));
    }
}
