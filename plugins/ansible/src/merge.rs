//! What the patches of the `k8s` module make of an object.

use serde_json::{Map, Value, json};

use crate::objects::{fields, is_built_in, items, text};

/// A strategic merge patch for a built-in kind, and a JSON merge patch for any other.
#[derive(Clone, Copy)]
pub struct Merger<'a> {
    /// None for a JSON merge patch, which replaces every list.
    kind: Option<&'a str>,
}

impl<'a> Merger<'a> {
    pub const PLAIN: Self = Self { kind: None };

    pub fn strategic(api_version: &str, kind: &'a str) -> Self {
        Self { kind: is_built_in(api_version).then_some(kind) }
    }

    /// The field by which the items of a list are matched.
    fn key_of(self, list: &str) -> Option<&'static str> {
        Some(match (list, self.kind?) {
            ("containers" | "initContainers" | "env" | "volumes" | "webhooks" | "resourceClaims", _) => "name",
            ("secrets", "ServiceAccount") => "name",
            ("imagePullSecrets", kind) if kind != "ServiceAccount" => "name",
            ("ports", "Service") => "port",
            ("ports", _) => "containerPort",
            ("volumeMounts", _) => "mountPath",
            ("volumeDevices", _) => "devicePath",
            ("hostAliases", _) => "ip",
            ("ownerReferences", _) => "uid",
            _ => return None,
        })
    }

    pub fn merged(self, target: &Value, patch: &Value) -> Value {
        let mut merged = target.clone();
        self.merge(&mut merged, patch, "");
        merged
    }

    fn merge(self, target: &mut Value, patch: &Value, field: &str) {
        match (patch, &mut *target) {
            (Value::Object(changes), _) => {
                let mut map = match target.take() {
                    Value::Object(map) if patch["$patch"] != "replace" => map,
                    _ => Map::new(),
                };
                for (name, change) in changes.iter().filter(|(name, _)| *name != "$patch") {
                    if change.is_null() || change["$patch"] == "delete" {
                        map.remove(name);
                    } else {
                        self.merge(map.entry(name).or_insert(Value::Null), change, name);
                    }
                }
                *target = map.into();
            }
            (Value::Array(names), Value::Array(present)) if field == "finalizers" && self.kind.is_some() => {
                let added: Vec<_> = names.iter().filter(|name| !present.contains(name)).cloned().collect();
                present.extend(added);
            }
            (Value::Array(changes), _) => {
                *target = match self.key_of(field).filter(|key| changes.iter().all(|item| !item[key].is_null())) {
                    Some(key) => self.merge_items(items(target).to_vec(), changes, key).into(),
                    None => patch.clone(),
                }
            }
            _ => *target = patch.clone(),
        }
    }

    /// The patch's items keep their order, which matters for `env`.
    fn merge_items(self, mut list: Vec<Value>, changes: &[Value], key: &str) -> Vec<Value> {
        let protocol = |item: &Value| item["protocol"].as_str().unwrap_or("TCP").to_owned();
        let mut next = 0;
        for change in changes {
            let is_it = |item: &Value| item[key] == change[key] && protocol(item) == protocol(change);
            let found = list[next..].iter().position(is_it).map(|index| index + next);
            let mut item = Value::Null;
            if let Some(index) = found.or_else(|| list.iter().position(is_it)) {
                item = list.remove(index);
                next = if index < next { next - 1 } else { index };
            }
            if change["$patch"] != "delete" {
                self.merge(&mut item, change, "");
                list.insert(next, item);
                next += 1;
            }
        }
        list
    }

    /// The patch of `apply: true`: the definition, and the removal of what only the last one had.
    pub fn with_removals(self, definition: &Value, last: &Value, field: &str) -> Value {
        match (definition, last, self.key_of(field)) {
            (Value::Object(now), Value::Object(before), _) => {
                let mut patch = now.clone();
                for (name, old) in before {
                    let change = match now.get(name) {
                        Some(new) => self.with_removals(new, old, name),
                        // Others' entries stay.
                        None if matches!(name.as_str(), "labels" | "annotations" | "data") => {
                            self.with_removals(&json!({}), old, name)
                        }
                        None => Value::Null,
                    };
                    patch.insert(name.clone(), change);
                }
                patch.into()
            }
            (Value::Array(now), Value::Array(before), Some(key))
                if now.iter().chain(before).all(|item| !item[key].is_null()) =>
            {
                let earlier = |item: &Value| before.iter().find(|old| old[key] == item[key]).unwrap_or(&Value::Null);
                let dropped = before.iter().filter(|old| now.iter().all(|item| item[key] != old[key]));
                let dropped =
                    dropped.map(|old| json!({key: old[key], "protocol": old["protocol"], "$patch": "delete"}));
                dropped.chain(now.iter().map(|item| self.with_removals(item, earlier(item), ""))).collect()
            }
            _ => definition.clone(),
        }
    }
}

/// JSON pointers to the fields of `live`, outside lists, that the patch sets to null.
pub fn removed_by(patch: &Value, live: &Value, pointer: &str) -> Vec<String> {
    let mut pointers = Vec::new();
    for (name, change) in fields(patch).filter(|(name, _)| !live[name].is_null()) {
        let below = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        if change.is_null() {
            pointers.push(below);
        } else {
            pointers.extend(removed_by(change, &live[name], &below));
        }
    }
    pointers
}

/// The part of a value that a set of `managedFields` covers.
pub fn owned_part(value: &Value, set: &Value) -> Value {
    let members = || fields(set).filter(|(member, _)| *member != ".");
    match value {
        Value::Object(_) if set.get(".").is_some() && members().next().is_none() => json!({}),
        _ if members().next().is_none() => value.clone(),
        Value::Object(map) => {
            let owned = map.iter().filter_map(|(name, field)| Some((name, field, set.get(format!("f:{name}"))?)));
            owned.map(|(name, field, set)| (name.clone(), owned_part(field, set))).collect()
        }
        Value::Array(list) => {
            // `k:{"name":"web"}` names an item by its keys, and `v:"text"` by its value.
            let named = members().filter_map(|(member, set)| Some((serde_json::from_str(member.get(2..)?).ok()?, set)));
            let named: Vec<(Value, _)> = named.collect();
            let names = |keys: &Value, item: &Value| match keys {
                Value::Object(keys) => keys.iter().all(|(key, value)| item[key] == *value || item[key].is_null()),
                _ => text(keys) == text(item),
            };
            let set_of = |item| named.iter().find(|(keys, _)| names(keys, item)).map(|(_, set)| *set);
            list.iter().filter_map(|item| Some(owned_part(item, set_of(item)?))).collect()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strategic() -> Merger<'static> {
        Merger::strategic("apps/v1", "Deployment")
    }

    #[test]
    fn items_are_merged_by_key_in_the_patchs_order() {
        let live = json!({"env": [{"name": "injected"}, {"name": "a", "value": "1"}, {"name": "b"}], "args": ["x"]});
        assert_eq!(strategic().merged(&live, &json!({"env": [{"name": "a"}, {"name": "b"}]})), live);
        let patch = json!({"env": [{"name": "b"}, {"name": "new"}, {"name": "a"}], "args": ["y"]});
        let env = json!([{"name": "injected"}, {"name": "b"}, {"name": "new"}, {"name": "a", "value": "1"}]);
        assert_eq!(strategic().merged(&live, &patch), json!({"env": env, "args": ["y"]}));
        assert_eq!(Merger::strategic("example.com/v1", "Thing").merged(&live, &patch), patch);
    }

    #[test]
    fn one_port_may_have_two_protocols() {
        let ports = json!({"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]});
        assert_eq!(Merger::strategic("v1", "Service").merged(&json!({}), &ports), ports);
    }

    #[test]
    fn apply_removes_only_what_the_last_definition_had() {
        let last =
            json!({"labels": {"old": "1"}, "probe": {"port": 1}, "env": [{"name": "a", "value": "1"}, {"name": "b"}]});
        let live = json!({
            "labels": {"old": "1", "theirs": "2"},
            "probe": {"port": 1, "default": 2},
            "env": [{"name": "a", "value": "1"}, {"name": "b"}, {"name": "theirs"}],
        });
        let patch = strategic().with_removals(&json!({"env": [{"name": "a"}]}), &last, "");
        let expected = json!({"labels": {"theirs": "2"}, "env": [{"name": "a"}, {"name": "theirs"}]});
        assert_eq!(strategic().merged(&live, &patch), expected);
        assert_eq!(removed_by(&patch, &live, ""), ["/labels/old", "/probe"]);
    }

    #[test]
    fn the_owned_part_leaves_out_defaults_and_the_fields_of_others() {
        let live = json!({"replicas": 3, "args": ["a"], "ports": [{"port": 80, "protocol": "TCP"}, {"port": 81}]});
        let set = json!({"f:args": {}, "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}});
        assert_eq!(owned_part(&live, &set), json!({"args": ["a"], "ports": [{"port": 80}]}));
    }
}
