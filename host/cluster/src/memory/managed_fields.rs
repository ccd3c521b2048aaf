//! Server-side apply, and who owns which field. Every apply is forced, so there are no conflicts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use wasmop_model::children::field_set::{self, Path};
use wasmop_model::json;
use wasmop_model::schema::field_schema;

use super::typing::keys_of;

/// Nobody owns these parts of `metadata`.
const UNOWNED: [&str; 9] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    pub subresource: &'a str,
    pub schema: &'a Value,
}

/// A field or list item that can be owned.
struct Member<'a> {
    /// None if its own members are owned one by one.
    whole: Option<&'a Value>,
    /// Whether applying it claims it, and not only what is in it.
    is_claimed: bool,
}

/// `live` is null if there is no object yet.
pub fn apply(live: &Value, manifest: &Value, writer: Writer) -> Value {
    let (ours, others): (Vec<_>, Vec<_>) = entries(live).iter().partition(|entry| writer.made(entry, "Apply"));
    let mut object = merge(live, manifest, writer.schema);
    if let Some(ours) = ours.first() {
        let others: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).collect();
        field_set::prune(&mut object, &ours["fieldsV1"], manifest, &others);
    }
    let claimed = members(manifest, writer.schema).into_iter().filter(|(_, member)| member.is_claimed);
    let claimed = claimed.map(|(path, _)| path).collect();
    let (changed, removed) = compare(live, &object, writer.schema);
    let entries = reassign(entries(live), &(&changed | &removed), writer, "Apply", |_| claimed);
    set_entries(&mut object, entries);
    object
}

/// After any other write, its manager owns what it changed. The write may have set `managedFields` itself.
pub fn note_update(live: &Value, object: &mut Value, writer: Writer) {
    let (changed, removed) = compare(live, object, writer.schema);
    let given = if entries(object).is_empty() { entries(live) } else { entries(object) };
    let entries = reassign(given, &(&changed | &removed), writer, "Update", |kept| &kept | &changed);
    set_entries(object, entries);
}

/// An object that has no `managedFields` gets one entry for all that it has, as it does before a server's first apply.
pub fn with_an_owner(live: &Value, writer: Writer) -> Value {
    let mut object = live.clone();
    if entries(live).is_empty() {
        note_update(&Value::Null, &mut object, Writer { manager: "before-first-apply", subresource: "", ..writer });
    }
    object
}

impl Writer<'_> {
    fn made(self, entry: &Value, operation: &str) -> bool {
        entry["manager"] == self.manager
            && entry["operation"] == operation
            && json::text(&entry["subresource"]) == self.subresource
    }
}

fn entries(object: &Value) -> &[Value] {
    json::items(&object["metadata"]["managedFields"])
}

fn set_entries(object: &mut Value, entries: Vec<Value>) {
    json::remove(object, "/metadata/managedFields");
    if !entries.is_empty() {
        json::object_at(object, &["metadata"]).insert("managedFields".into(), entries.into());
    }
}

/// Takes fields from every manager. `owned` then turns what the writer has left into what it has now.
fn reassign(
    entries: &[Value],
    taken: &BTreeSet<Path>,
    writer: Writer,
    operation: &str,
    owned: impl FnOnce(BTreeSet<Path>) -> BTreeSet<Path>,
) -> Vec<Value> {
    let (ours, others): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| writer.made(entry, operation));
    let left = |entry: &Value| &field_set::paths(&entry["fieldsV1"]) - taken;
    let mut own_entry = json!({"manager": writer.manager, "operation": operation, "apiVersion": writer.api_version, "fieldsType": "FieldsV1"});
    if !writer.subresource.is_empty() {
        own_entry["subresource"] = writer.subresource.into();
    }
    let own = (own_entry, owned(ours.into_iter().flat_map(left).collect()));
    let mut reassigned = Vec::new();
    for (mut entry, paths) in others.into_iter().map(|entry| (entry.clone(), left(entry))).chain([own]) {
        if !paths.is_empty() {
            json::object_at(&mut entry, &[]).insert("fieldsV1".into(), field_set::from_paths(&paths));
            reassigned.push(entry);
        }
    }
    reassigned
        .sort_by_key(|entry| ["operation", "manager", "subresource"].map(|key| json::text(&entry[key]).to_owned()));
    reassigned
}

/// What is new or has another value, and what has gone.
fn compare(before: &Value, after: &Value, schema: &Value) -> (BTreeSet<Path>, BTreeSet<Path>) {
    let (before, after) = (members(before, schema), members(after, schema));
    let changed = after.iter().filter(|(path, new)| before.get(*path).is_none_or(|old| old.whole != new.whole));
    let removed = before.keys().filter(|path| !after.contains_key(*path));
    (changed.map(|(path, _)| path.clone()).collect(), removed.cloned().collect())
}

fn is_granular(value: &Value, schema: &Value) -> bool {
    match value {
        Value::Object(_) => schema["x-kubernetes-map-type"] != "atomic",
        Value::Array(_) => matches!(json::text(&schema["x-kubernetes-list-type"]), "map" | "set"),
        _ => false,
    }
}

fn item_entry(item: &Value, list: &Value) -> String {
    keys_of(item, list).map_or_else(|| format!("v:{item}"), |keys| format!("k:{}", Value::Object(keys)))
}

fn members<'a>(object: &'a Value, schema: &Value) -> BTreeMap<Path, Member<'a>> {
    fn walk<'a>(value: &'a Value, schema: &Value, path: &[String], found: &mut BTreeMap<Path, Member<'a>>) {
        let fields = json::fields(value).map(|(name, field)| {
            let is_declared = schema["properties"].get(name).is_some();
            (format!("f:{name}"), field, field_schema(schema, name).unwrap_or(&Value::Null), is_declared)
        });
        let items = json::items(value).iter().map(|item| (item_entry(item, schema), item, &schema["items"], false));
        for (entry, value, schema, is_declared) in fields.chain(items) {
            let is_unowned = match path {
                [] => entry == "f:apiVersion" || entry == "f:kind",
                [only] => only == "f:metadata" && UNOWNED.contains(&&entry[2..]),
                _ => false,
            };
            if is_unowned {
                continue;
            }
            let (path, is_whole) = ([path, &[entry]].concat(), !is_granular(value, schema));
            if !is_whole {
                walk(value, schema, &path, found);
            }
            let is_claimed = is_whole || !is_declared || *value == json!({});
            found.insert(path, Member { whole: is_whole.then_some(value), is_claimed });
        }
    }
    let mut found = BTreeMap::new();
    walk(object, schema, &[], &mut found);
    found.remove(&vec!["f:metadata".to_owned()]);
    found
}

fn merge(live: &Value, applied: &Value, schema: &Value) -> Value {
    match (live, applied) {
        (_, Value::Null) if is_granular(live, schema) => live.clone(),
        _ if !is_granular(applied, schema) => applied.clone(),
        (Value::Object(stored), Value::Object(fields)) => {
            let mut merged = stored.clone();
            for (name, field) in fields {
                merged.insert(
                    name.clone(),
                    merge(&live[name], field, field_schema(schema, name).unwrap_or(&Value::Null)),
                );
            }
            merged.into()
        }
        (Value::Array(stored), Value::Array(items)) => merge_items(stored, items, schema).into(),
        _ => applied.clone(),
    }
}

/// The applied items come in their own order, and the others keep their places among them.
fn merge_items(stored: &[Value], applied: &[Value], schema: &Value) -> Vec<Value> {
    let by_entry: BTreeMap<_, _> = stored.iter().map(|item| (item_entry(item, schema), item)).collect();
    let applied_entries: BTreeSet<_> = applied.iter().map(|item| item_entry(item, schema)).collect();
    let (mut rest, mut merged) = (applied.iter(), Vec::new());
    for old in stored {
        if !applied_entries.contains(&item_entry(old, schema)) {
            merged.push(old.clone());
            continue;
        }
        for item in rest.by_ref() {
            let same = by_entry.get(&item_entry(item, schema));
            merged.push(merge(same.unwrap_or(&&Value::Null), item, &schema["items"]));
            if same.is_some() {
                break;
            }
        }
    }
    merged.extend(rest.cloned());
    merged
}
