//! What a conversion loses, and how the host keeps it on the object until that is converted back.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{json, marks};

const VERSION: u32 = 1;
/// The fields by which Kubernetes' own lists tell their items apart.
const ITEM_KEYS: [&str; 2] = ["name", "type"];

/// The annotation `wasmop.dev/conversion`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Notes {
    v: u32,
    /// By the version whose values they are.
    kept: BTreeMap<String, Note>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    /// The version that could not hold them.
    lacking: String,
    fields: Vec<Loss>,
}

/// A value that the plugin's functions do not bring back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    path: Vec<Step>,
    /// Null if there was none.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    value: Value,
    /// A hash of what they give in its place, if anything. Once they give something else, its source has been edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    instead: Option<String>,
}

/// An item is never found by its index, which an edit may give to another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
enum Step {
    Field(String),
    Named {
        key: String,
        is: String,
    },
    /// The nth of the items with this hash.
    Alike {
        hash: String,
        nth: usize,
    },
}

/// A lost value, with the JSON pointer of its place in one object.
pub struct Restoration {
    pointer: String,
    value: Value,
}

impl Notes {
    /// Takes them off an object. Anybody may have edited them, so what cannot be read counts as none.
    pub fn take(object: &mut Value) -> Self {
        let text = json::remove(object, &json::child_pointer("/metadata/annotations", marks::CONVERSION));
        if text.is_some() && json::fields(&object["metadata"]["annotations"]).next().is_none() {
            json::remove(object, "/metadata/annotations");
        }
        let notes = text.and_then(|text| serde_json::from_str::<Self>(json::text(&text)).ok());
        notes.filter(|notes| notes.v == VERSION).unwrap_or(Self { v: VERSION, kept: BTreeMap::new() })
    }

    pub fn put_on(&self, object: &mut Value) {
        if !self.kept.is_empty() {
            marks::set_annotation(object, marks::CONVERSION, serde_json::to_string(self).ok());
        }
    }

    pub fn remove(&mut self, version: &str) -> Vec<Loss> {
        self.kept.remove(version).map(|note| note.fields).unwrap_or_default()
    }

    pub fn set(&mut self, version: &str, lacking: &str, fields: Vec<Loss>) {
        self.kept.remove(version);
        if !fields.is_empty() {
            self.kept.insert(version.into(), Note { lacking: lacking.into(), fields });
        }
    }

    /// A version from which the object came to this one with a loss.
    pub fn origin(&self, version: &str) -> Option<String> {
        self.kept.iter().find(|(_, note)| note.lacking == version).map(|(origin, _)| origin.clone())
    }
}

impl Loss {
    /// What `returned`, which has been through another version, lacks of `original`.
    pub fn between(original: &Value, returned: &Value) -> Vec<Self> {
        let mut losses = Vec::new();
        collect(original, returned, &[], &mut losses);
        losses
    }

    /// Those of the losses whose place in `converted` still holds what it held when they were noted.
    pub fn locate(losses: Vec<Self>, converted: &Value) -> Vec<Restoration> {
        let mut lists = HashMap::new();
        let mut found = Vec::new();
        for Self { path, value, instead } in losses {
            let Some(pointer) = pointer_of(&path, converted, &mut lists) else { continue };
            let now = converted.pointer(&pointer).unwrap_or(&Value::Null);
            if hash(now) == instead {
                found.push(Restoration { pointer, value });
            } else if instead.is_none() && now.is_object() {
                // A whole group of fields was lost, and an edit has since set another of them.
                for (key, field) in json::fields(&value).filter(|(key, _)| now[key].is_null()) {
                    found.push(Restoration { pointer: json::child_pointer(&pointer, key), value: field.clone() });
                }
            }
        }
        found
    }
}

impl Restoration {
    pub fn apply(&self, content: &mut Value) {
        let Some((parent, key)) = self.pointer.rsplit_once('/') else { return };
        match content.pointer_mut(parent) {
            Some(Value::Object(fields)) if self.value.is_null() => {
                fields.remove(&json::unescape(key));
            }
            Some(Value::Object(fields)) => {
                fields.insert(json::unescape(key), self.value.clone());
            }
            Some(Value::Array(items)) => {
                if let Some(item) = key.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                    *item = self.value.clone();
                }
            }
            _ => {}
        }
    }
}

fn collect(original: &Value, returned: &Value, path: &[Step], losses: &mut Vec<Loss>) {
    let below = |step| [path, &[step]].concat();
    let whole = || Loss { path: path.into(), value: original.clone(), instead: hash(returned) };
    match (original, returned) {
        _ if json::same(original, returned) => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
                collect(&original[key], &returned[key], &below(Step::Field(key.clone())), losses);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            let (our_steps, their_steps) = (steps(ours), steps(theirs));
            let are_named =
                [&our_steps, &their_steps].iter().all(|all| matches!(all.first(), Some(Step::Named { .. })));
            if are_named {
                let by_step: HashMap<_, _> = their_steps.iter().zip(theirs).collect();
                for (step, item) in our_steps.iter().zip(ours) {
                    if let Some(namesake) = by_step.get(step) {
                        collect(item, namesake, &below(step.clone()), losses);
                    }
                }
                if our_steps != their_steps {
                    losses.push(whole());
                }
            } else if ours.len() == theirs.len() {
                for ((item, counterpart), step) in ours.iter().zip(theirs).zip(their_steps) {
                    collect(item, counterpart, &below(step), losses);
                }
            } else {
                losses.push(whole());
            }
        }
        _ => losses.push(whole()),
    }
}

/// How each item of a list is found again.
fn steps(items: &[Value]) -> Vec<Step> {
    for key in ITEM_KEYS {
        let names: HashSet<_> = items.iter().filter_map(|item| item[key].as_str()).collect();
        if names.len() == items.len() {
            return items
                .iter()
                .map(|item| Step::Named { key: key.into(), is: json::text(&item[key]).into() })
                .collect();
        }
    }
    by_content(items)
}

fn by_content(items: &[Value]) -> Vec<Step> {
    let mut seen = HashMap::<String, usize>::new();
    let step = |item| {
        let hash = hash(item).unwrap_or_default();
        let nth = *seen.entry(hash.clone()).and_modify(|count| *count += 1).or_default();
        Step::Alike { hash, nth }
    };
    items.iter().map(step).collect()
}

/// Every step that leads to an item, whatever has been added to the list since.
fn index(items: &[Value]) -> HashMap<Step, usize> {
    let mut index: HashMap<_, _> = by_content(items).into_iter().zip(0..).collect();
    for (place, item) in items.iter().enumerate() {
        for key in ITEM_KEYS {
            if let Some(name) = item[key].as_str() {
                index.entry(Step::Named { key: key.into(), is: name.into() }).or_insert(place);
            }
        }
    }
    index
}

/// `lists` has the index of each list that has been searched, by its pointer.
fn pointer_of(path: &[Step], root: &Value, lists: &mut HashMap<String, HashMap<Step, usize>>) -> Option<String> {
    let (mut pointer, mut value) = (String::new(), root);
    for step in path {
        (pointer, value) = match (step, value) {
            (Step::Field(key), Value::Object(_)) => (json::child_pointer(&pointer, key), &value[key]),
            (_, Value::Array(items)) => {
                let place = *lists.entry(pointer.clone()).or_insert_with(|| index(items)).get(step)?;
                (format!("{pointer}/{place}"), items.get(place)?)
            }
            _ => return None,
        };
    }
    Some(pointer)
}

fn hash(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| json::short_hash(&json::to_text(value)))
}
