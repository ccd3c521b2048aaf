//! Counting changes that differ only by their parents' names.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use wasmop_model::ObjectId;

use super::change::{Change, Field, Named};

const VARIABLES: [&str; 3] = ["$(name)", "$(namespace)", "$(uid)"];
/// How many of the largest groups a stray change is tried against.
const LARGEST: usize = 16;

#[derive(Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub change: Change,
    pub count: usize,
    pub parents: Vec<String>,
}

#[derive(Default)]
pub struct Grouping(HashMap<Change, Vec<Member>>);

struct Member {
    parent: Arc<Identity>,
    change: Change,
}

struct Identity {
    short: String,
    /// Of `VARIABLES`.
    values: [String; 3],
}

impl Identity {
    /// Puts variables in place of whole words.
    fn generalize(&self, text: &str) -> String {
        let (mut general, mut rest, mut in_word) = (String::new(), text, false);
        while let Some(letter) = rest.chars().next() {
            let after = |value: &String| {
                rest.strip_prefix(value.as_str()).filter(|after| !after.starts_with(char::is_alphanumeric))
            };
            let found = self.values.iter().zip(VARIABLES).filter(|(value, _)| !in_word && !value.is_empty());
            match found
                .filter_map(|(value, variable)| Some((after(value)?, variable)))
                .min_by_key(|(after, _)| after.len())
            {
                Some((after, variable)) => {
                    general.push_str(variable);
                    rest = after;
                }
                None => {
                    general.push(letter);
                    rest = &rest[letter.len_utf8()..];
                    in_word = letter.is_alphanumeric();
                }
            }
        }
        general
    }

    fn fill_in(&self, text: &str) -> String {
        VARIABLES.iter().zip(&self.values).fold(text.into(), |text, (variable, value)| text.replace(variable, value))
    }
}

fn reworded(change: &Change, reword: &dyn Fn(&str) -> String) -> Change {
    fn value(old: &Value, reword: &dyn Fn(&str) -> String) -> Value {
        match old {
            Value::String(text) => reword(text).into(),
            Value::Array(items) => items.iter().map(|item| value(item, reword)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| (reword(key), value(field, reword))).collect(),
            other => other.clone(),
        }
    }
    let field = |old: &Field| Field {
        path: reword(&old.path),
        before: value(&old.before, reword),
        after: value(&old.after, reword),
    };
    let old = &change.object;
    Change {
        action: change.action,
        object: Named { namespace: reword(&old.namespace), name: reword(&old.name), ..old.clone() },
        message: reword(&change.message),
        fields: change.fields.iter().map(field).collect(),
        manifest: value(&change.manifest, reword),
        removes: change.removes,
    }
}

impl Member {
    fn fits(&self, pattern: &Change) -> bool {
        (pattern.action, &pattern.object.kind) == (self.change.action, &self.change.object.kind)
            && reworded(pattern, &|text| self.parent.fill_in(text)) == self.change
    }
}

impl Grouping {
    pub fn add(&mut self, parent: ObjectId, uid: &str, changes: Vec<Change>) {
        let parent = Arc::new(Identity { short: parent.short(), values: [parent.name, parent.namespace, uid.into()] });
        for change in changes {
            let pattern = reworded(&change, &|text| parent.generalize(text));
            self.0.entry(pattern).or_default().push(Member { parent: parent.clone(), change });
        }
    }

    /// The worst first, and then the most frequent.
    pub fn finish(self) -> Vec<Group> {
        let mut found: Vec<_> = self.0.into_iter().collect();
        // First the patterns that are least likely to have a wrong variable.
        found.sort_by_cached_key(|(pattern, members)| {
            let text = serde_json::json!(pattern).to_string();
            let is_ambiguous = members.iter().all(|member| member.parent.values[0] == member.parent.values[1]);
            (is_ambiguous, std::cmp::Reverse(members.len()), text.matches("$(").count(), text)
        });
        // A parent may be named like a constant, or like its namespace, and so have a pattern of its own.
        let mut merged: Vec<(Change, Vec<Member>)> = Vec::new();
        for (pattern, members) in found {
            let alike = merged.iter_mut().filter(|(known, _)| known.object.kind == pattern.object.kind);
            match alike.take(LARGEST).find(|(known, _)| members.iter().all(|member| member.fits(known))) {
                Some((_, known)) => known.extend(members),
                None => merged.push((pattern, members)),
            }
        }
        let mut groups: Vec<_> = merged.into_iter().map(|(pattern, members)| Group::new(pattern, &members)).collect();
        groups.sort_by_cached_key(|group| {
            (group.change.harm(), std::cmp::Reverse(group.count), group.change.object.clone(), group.parents.clone())
        });
        groups
    }
}

impl Group {
    fn new(pattern: Change, members: &[Member]) -> Self {
        let mut parents: Vec<_> = members.iter().map(|member| member.parent.short.clone()).collect();
        parents.sort();
        // A variable with one value throughout is shown as that value.
        let shared = |index: usize| {
            let first = &members.first()?.parent.values[index];
            members.iter().all(|member| member.parent.values[index] == *first).then(|| first.clone())
        };
        let values = [0, 1, 2].map(|index| shared(index).unwrap_or(VARIABLES[index].into()));
        let identity = Identity { short: String::new(), values };
        let change = match members {
            [only] => only.change.clone(),
            _ => reworded(&pattern, &|text| identity.fill_in(text)),
        };
        Self { change, count: members.len(), parents }
    }
}

#[cfg(test)]
mod tests {
    use wasmop_model::Kind;

    use super::*;
    use crate::preview::change::Action;

    /// Each parent is `namespace/name`, with the message of its change.
    fn grouped(parents: &[(&str, &str)]) -> Vec<(usize, String)> {
        let mut grouping = Grouping::default();
        for (parent, message) in parents {
            let (namespace, name) = parent.split_once('/').unwrap();
            let id = Kind::new("v1", "A").object(namespace, name);
            grouping.add(id.clone(), "uid", vec![Change::new(Action::Fail, &id, (*message).into())]);
        }
        grouping.finish().into_iter().map(|group| (group.count, group.change.message)).collect()
    }

    #[test]
    fn changes_that_differ_only_by_the_parent_are_one() {
        let parents = [("x/a", "a-db.x.svc has a1"), ("y/b", "b-db.y.svc has a1"), ("y/c", "c-db.y.svc has a2")];
        assert_eq!(
            grouped(&parents),
            [(2, "$(name)-db.$(namespace).svc has a1".into()), (1, "c-db.y.svc has a2".into())]
        );
    }

    #[test]
    fn a_parent_named_like_a_constant_or_its_namespace_joins_the_rest() {
        let parents = [("x/a", "web a x"), ("x/web", "web web x"), ("x/x", "web x x")];
        assert_eq!(grouped(&parents), [(3, "web $(name) x".into())]);
    }
}
