//! The three-way merge of `kubectl apply`: the manifest's fields are set, those that only the last manifest had are
//! removed, and the rest stay. Where that would give an invalid object, what is in the manifest's way goes too.

mod built_in;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::{Kind, json};

/// The maps and lists in which others keep things. kubectl removes one whole once a manifest has no entry left in it.
/// Each has its path, and whether it is a list.
const SHARED: [(&[&str], bool); 6] = [
    (&["metadata", "labels"], false),
    (&["metadata", "annotations"], false),
    (&["metadata", "finalizers"], true),
    (&["metadata", "ownerReferences"], true),
    (&["data"], false),
    (&["binaryData"], false),
];

/// What a list's item is known by: its key, and how many before it have the same.
type ItemId = (String, usize);

/// `last` is null if it is not known.
pub fn three_way(last: &Value, manifest: &Value, live: &Value) -> Value {
    merge(last, manifest, live, true)
}

/// Sets the manifest's fields, and removes only what cannot stand beside them.
pub fn two_way(manifest: &Value, live: &Value) -> Value {
    merge(manifest, manifest, live, false)
}

/// Whether it is known how the lists of the manifest's kind are merged, and which fields exclude each other.
pub fn knows_kind_of(manifest: &Value) -> bool {
    built_in::includes(&Kind::of(manifest))
}

fn merge(last: &Value, manifest: &Value, live: &Value, retains_keys: bool) -> Value {
    let kind = Kind::of(manifest);
    let merger = Merger { is_built_in: built_in::includes(&kind), knows_last: !last.is_null(), retains_keys, kind };
    let mut merged = merger.map(Sides { last, wanted: &padded(manifest), live }, "");
    for (path, _) in SHARED {
        let pointer = format!("/{}", path.join("/"));
        let is_padding = |value: &Value| *value == json!({}) || *value == json!([]);
        if manifest.pointer(&pointer).is_none() && merged.pointer(&pointer).is_some_and(is_padding) {
            json::remove(&mut merged, &pointer);
        }
    }
    merged
}

/// The manifest with each of the shared maps and lists, so that they lose only its own entries.
pub fn padded(manifest: &Value) -> Value {
    let (mut padded, is_core) = (manifest.clone(), Kind::of(manifest).group().is_empty());
    for (path, is_list) in SHARED {
        if let Some((field, above)) = path.split_last()
            && (is_core || !above.is_empty())
        {
            let value = json::object_at(&mut padded, above).entry(*field).or_insert(Value::Null);
            if value.is_null() {
                *value = if is_list { json!([]) } else { json!({}) };
            }
        }
    }
    padded
}

struct Merger {
    kind: Kind,
    is_built_in: bool,
    knows_last: bool,
    /// Whether to follow `patchStrategy: retainKeys`, as kubectl does and a server-side apply does not.
    retains_keys: bool,
}

/// One place in the three objects. Each is null where it is absent.
#[derive(Clone, Copy)]
struct Sides<'a> {
    last: &'a Value,
    wanted: &'a Value,
    live: &'a Value,
}

impl Merger {
    fn map(&self, sides: Sides, field: &str) -> Value {
        let Sides { last, wanted, live } = sides;
        let mut merged = live.as_object().cloned().unwrap_or_default();
        merged.retain(|name, _| wanted.get(name).is_some() || last.get(name).is_none());
        for (name, value) in json::fields(wanted) {
            if !value.is_null() {
                let inner = Sides { last: &last[name], wanted: value, live: &live[name] };
                merged.insert(name.clone(), self.value(inner, field, name));
            } else if self.removes_null(last.get(name)) {
                merged.remove(name);
            }
        }
        if self.is_built_in {
            built_in::settle_union(&self.kind, field, wanted, &mut merged);
            if self.retains_keys {
                built_in::retain_keys(field, wanted, &mut merged);
            }
        }
        merged.into()
    }

    /// A null counts only when it is new. Charts leave them all over, as in `annotations:`. Otherwise whatever others
    /// put there would be drift, and its repair would restart Pods.
    fn removes_null(&self, last: Option<&Value>) -> bool {
        self.knows_last && last != Some(&Value::Null)
    }

    fn value(&self, sides: Sides, above: &str, field: &str) -> Value {
        let is_known = self.is_built_in || above == "metadata";
        match sides.wanted {
            Value::Object(_) if !(is_known && built_in::is_replaced(&self.kind, field)) => self.map(sides, field),
            Value::Array(_) if is_known && let Some(key) = built_in::merge_key(&self.kind, above, field) => {
                self.list(sides, field, key)
            }
            whole => whole.clone(),
        }
    }

    fn list(&self, sides: Sides, field: &str, key: &str) -> Value {
        let lists = [sides.last, sides.wanted, sides.live].map(json::items);
        // One port may be there for TCP and for UDP.
        let repeats_a_key = |items: &[Value]| identify(items, key, false).iter().any(|((_, earlier), _)| *earlier > 0);
        let by_protocol = lists.into_iter().any(repeats_a_key);
        let [last, wanted, live] = lists.map(|items| identify(items, key, by_protocol));
        let last: HashMap<_, _> = last.into_iter().collect();
        let places: HashMap<_, _> = live.iter().enumerate().map(|(place, (id, item))| (id, (place, *item))).collect();
        let wanted_ids: HashSet<_> = wanted.iter().map(|(id, _)| id).collect();
        let mut ours = Vec::new();
        for (id, item) in &wanted {
            let stored = places.get(id).map_or(&Value::Null, |(_, stored)| *stored);
            let inner = Sides { last: last.get(id).unwrap_or(&&Value::Null), wanted: item, live: stored };
            ours.push(if item.is_object() { self.map(inner, field) } else { (*item).clone() });
        }
        let stays = |(id, item): &(ItemId, &Value)| {
            !wanted_ids.contains(id)
                && !last.contains_key(id)
                && !ours.iter().any(|ours| built_in::clash(key, ours, item, live.len() == 1))
        };

        // The manifest's items come in its order, and the others stay ahead of those that they were ahead of.
        let mut theirs = live.iter().enumerate().filter(|(_, item)| stays(item)).peekable();
        let mut merged = Vec::new();
        // New items come first, except that kubectl gives one the last place for each item that it removes.
        let mut vacated = live.iter().filter(|(id, _)| last.contains_key(id) && !wanted_ids.contains(id)).count();
        for ((id, _), item) in wanted.iter().zip(&ours) {
            let place = match places.get(id) {
                Some((place, _)) => *place,
                None if vacated > 0 => {
                    vacated -= 1;
                    live.len()
                }
                None => 0,
            };
            while let Some((_, (_, earlier))) = theirs.next_if(|(their_place, _)| *their_place < place) {
                merged.push((*earlier).clone());
            }
            merged.push(item.clone());
        }
        merged.extend(theirs.map(|(_, (_, item))| (*item).clone()));
        merged.into()
    }
}

fn identify<'a>(items: &'a [Value], key: &str, by_protocol: bool) -> Vec<(ItemId, &'a Value)> {
    let mut counts = HashMap::<_, usize>::new();
    let mut identified = Vec::new();
    for item in items {
        let protocol = if by_protocol { item["protocol"].as_str().unwrap_or("TCP") } else { "" };
        let name = format!("{}{protocol}", if key.is_empty() { item } else { &item[key] });
        let count = counts.entry(name.clone()).or_default();
        identified.push(((name, *count), item));
        *count += 1;
    }
    identified
}

#[cfg(test)]
mod tests;
