//! The objects of one watch, overlaid with the responses to our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wasmop_model::Object;

/// Namespace and name.
type Key = (Arc<str>, Arc<str>);

/// What an object was, and what it is.
pub type Difference = (Option<Arc<Object>>, Option<Arc<Object>>);

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Key, Arc<Object>>,
    by_parent: BTreeSet<(Arc<str>, Key)>,
    /// The watch has delivered everything up to this version.
    delivered: u64,
}

fn key(object: &Object) -> Key {
    (object.namespace.clone(), object.name.clone())
}

impl Store {
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.objects.get(&(namespace.into(), name.into())).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Object>> {
        self.objects.values().cloned().collect()
    }

    /// The objects in a namespace whose mark names this parent. Given a parent's patch manager, those that it patches.
    pub fn children(&self, parent: &str, namespace: &str) -> Vec<Arc<Object>> {
        let from_first = self.by_parent.range((parent.into(), (namespace.into(), "".into()))..);
        let children = from_first.take_while(|(of, (within, _))| &**of == parent && &**within == namespace);
        children.filter_map(|(_, key)| self.objects.get(key).cloned()).collect()
    }

    /// Passes over the event of a version that is held already, or gives false.
    pub fn pass_echo(&mut self, namespace: &str, name: &str, version: u64) -> bool {
        let is_echo = version != 0 && self.get(namespace, name).is_some_and(|known| known.version >= version);
        if is_echo {
            self.delivered = self.delivered.max(version);
        }
        is_echo
    }

    /// Takes an event. It changes nothing if a write's response was ahead of it.
    pub fn event(&mut self, object: Arc<Object>, gone: bool) -> Option<Difference> {
        self.delivered = self.delivered.max(object.version);
        let known = self.objects.get(&key(&object)).map_or(0, |known| known.version);
        // The response to the write that lets an object go carries the version of its DELETED event, or an earlier one.
        let superseded = object.version != 0 && (known > object.version || known == object.version && !gone);
        if superseded {
            return None;
        }
        let (old, new) =
            if gone { (self.remove(&key(&object)), None) } else { (self.insert(object.clone()), Some(object)) };
        (old.is_some() || new.is_some()).then_some((old, new))
    }

    /// Takes what the server answered, unless the watch has already told us more.
    pub fn overlay(&mut self, object: Arc<Object>) -> Option<Difference> {
        let known = self.objects.get(&key(&object)).map_or(0, |known| known.version);
        (object.version > known.max(self.delivered)).then(|| (self.insert(object.clone()), Some(object)))
    }

    /// Drops an object that is known to be gone, ahead of its event.
    pub fn forget(&mut self, object: &Object) -> Option<Difference> {
        let is_held = self.objects.get(&key(object)).is_some_and(|known| known.uid == object.uid);
        is_held.then(|| (self.remove(&key(object)), None))
    }

    /// Takes a whole list. It is believed over anything held, as etcd may have been restored.
    pub fn replace(&mut self, listed: Vec<Arc<Object>>) -> Vec<Difference> {
        let mut before = std::mem::take(self).objects;
        let mut differences = Vec::new();
        for object in listed {
            self.delivered = self.delivered.max(object.version);
            let old = before.remove(&key(&object));
            if old.as_ref().is_none_or(|old| old.json() != object.json()) {
                differences.push((old, Some(object.clone())));
            }
            self.insert(object);
        }
        differences.extend(before.into_values().map(|old| (Some(old), None)));
        differences
    }

    fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let old = self.remove(&key(&object));
        self.by_parent
            .extend(object.parent.iter().chain(&object.patchers).map(|parent| (parent.clone(), key(&object))));
        self.objects.insert(key(&object), object);
        old
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.objects.remove(key)?;
        for parent in old.parent.iter().chain(&old.patchers) {
            self.by_parent.remove(&(parent.clone(), key.clone()));
        }
        Some(old)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wasmop_model::Kind;

    use super::*;

    fn at(version: u64) -> Arc<Object> {
        let object = json!({"metadata": {"name": "a", "uid": "1", "resourceVersion": version.to_string()}});
        Arc::new(Object::new(&Kind::new("v1", "ConfigMap"), object, false))
    }

    fn held(store: &Store) -> Option<u64> {
        store.get("", "a").map(|object| object.version)
    }

    #[test]
    fn late_events_do_not_undo_our_own_write() {
        let mut store = Store::default();
        store.overlay(at(5));
        assert!(
            store.event(at(3), false).is_none()
                && store.event(at(4), true).is_none()
                && store.event(at(5), false).is_none()
        );
        assert_eq!(held(&store), Some(5));
    }

    #[test]
    fn a_late_response_does_not_bring_back_a_deleted_object() {
        let mut store = Store::default();
        store.event(at(5), false);
        store.event(at(6), true);
        store.overlay(at(5));
        assert_eq!(held(&store), None);
    }

    #[test]
    fn a_list_reports_only_what_changed_while_the_watch_was_down() {
        let mut store = Store::default();
        store.replace(vec![at(5)]);
        assert!(store.replace(vec![at(5)]).is_empty());
        assert!(matches!(store.replace(Vec::new())[..], [(Some(_), None)]));
    }
}
