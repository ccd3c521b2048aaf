//! Two states of an object as a unified diff of their YAML, without bookkeeping or any Secret's value.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::masking::{MASK, Redactor};
use crate::{Kind, json, manifests, marks};

pub const MAX_BYTES: usize = 512 << 10;
const PATIENCE: Duration = Duration::from_secs(1);
const CHANGED: &str = "[secret, changed]";
/// The parts of `metadata` that are not the server's or the host's.
const AUTHORED: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];
/// Where a Secret's values may be. Its annotations often hold a copy or a digest of them.
const SECRET_MAPS: [&str; 3] = ["/data", "/stringData", "/metadata/annotations"];

/// Null stands for no object. None if nothing differs, and empty if only what is masked does.
pub fn between(before: &Value, after: &Value, with_status: bool, redactor: &Redactor) -> Option<String> {
    let [before, after] = [before, after].map(|object| authored(object, with_status));
    if json::same(&before, &after) {
        return None;
    }
    let [mut old, mut new] = [&before, &after].map(|object| redactor.value(object));
    if Kind::of(&before).is_secret() || Kind::of(&after).is_secret() {
        hide(&mut old, &before, &Value::Null);
        hide(&mut new, &after, &before);
    }
    Some(hunks(&yaml(&old), &yaml(&new)))
}

fn authored(object: &Value, with_status: bool) -> Value {
    if object.is_null() {
        return Value::Null;
    }
    let mut object = object.clone();
    if !with_status {
        json::remove(&mut object, "/status");
    }
    marks::set_annotation(&mut object, marks::LAST_APPLIED, None);
    marks::strip(&mut object);
    json::object_at(&mut object, &["metadata"]).retain(|field, _| AUTHORED.contains(&field.as_str()));
    object
}

/// Leaves of a Secret's values only whether each differs from what `earlier` has under its key.
fn hide(shown: &mut Value, secret: &Value, earlier: &Value) {
    for pointer in SECRET_MAPS {
        let (Some(shown), Some(values)) = (shown.pointer_mut(pointer), secret.pointer(pointer)) else { continue };
        let mask = |(key, value): (&String, &Value)| {
            let was = earlier.pointer(&json::child_pointer(pointer, key));
            (key.clone(), if was.is_some_and(|was| was != value) { CHANGED } else { MASK })
        };
        *shown = json::fields(values).map(mask).collect();
    }
}

fn yaml(object: &Value) -> String {
    match object {
        Value::Null => String::new(),
        object => manifests::to_yaml(object).unwrap_or_else(|_| format!("{object:#}\n")),
    }
}

/// Each heading ends in the field that the hunk's first change is in.
fn hunks(old: &str, new: &str) -> String {
    let (diff, mut text) = (TextDiff::configure().timeout(PATIENCE).diff_lines(old, new), String::new());
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    for hunk in diff.unified_diff().iter_hunks() {
        let first = hunk.iter_changes().find(|change| change.tag() != ChangeTag::Equal);
        let field = match first.map(|change| (change.old_index(), change.new_index())) {
            Some((Some(at), _)) => enclosing_field(&old, at),
            Some((_, Some(at))) => enclosing_field(&new, at),
            _ => String::new(),
        };
        text += format!("{} {field}", hunk.header()).trim_end();
        text.push('\n');
        for change in hunk.iter_changes() {
            text += &format!("{}{}\n", change.tag(), change.value().trim_end_matches('\n'));
        }
    }
    text
}

/// The keys above a line of YAML, joined by dots.
fn enclosing_field(lines: &[&str], at: usize) -> String {
    let content = |line: &str| line.trim_start_matches([' ', '-']).to_owned();
    let depth = |line: &str| line.len() - content(line).len();
    let (mut keys, mut outer) = (Vec::new(), lines.get(at).map_or(0, |line| depth(line)));
    for line in lines.iter().take(at).rev().filter(|line| !line.trim().is_empty()) {
        if depth(line) < outer {
            outer = depth(line);
            keys.extend(content(line).split_once(':').map(|(key, _)| key.to_owned()));
        }
    }
    keys.reverse();
    keys.join(".")
}
