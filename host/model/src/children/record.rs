//! What the host notes on a parent, outside its status, so that it finds every child after a crash.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ChildKey;
use crate::interface::options::Cluster;
use crate::{Kind, Via, json, marks};

const VERSION: u32 = 1;

/// Where children may be, other than where the Reconciler's grants alone say to look.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    /// See `Mark::origin`.
    pub origin: String,
    pub places: Vec<RecordedCluster>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedCluster {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    /// Namespaces by `apiVersion/Kind`; the empty one for cluster scope.
    kinds: Namespaces,
    /// The same, for the targets of patches.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    patched: Namespaces,
}

type Namespaces = BTreeMap<String, BTreeSet<String>>;

/// The children in `create` mode that have existed, so that a lost one is not made again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Created {
    v: u32,
    children: BTreeSet<String>,
}

fn read<T: serde::de::DeserializeOwned>(parent: &Value, annotation: &str) -> Result<Option<T>, String> {
    let Some(text) = parent["metadata"]["annotations"][annotation].as_str() else { return Ok(None) };
    let value: Value = serde_json::from_str(text).unwrap_or_default();
    match (value["v"].as_u64(), T::deserialize(&value)) {
        (Some(version), _) if version > VERSION.into() => {
            Err(format!("the annotation {annotation} is from a later wasmop; upgrade this one"))
        }
        (_, Ok(read)) => Ok(Some(read)),
        _ => Err(format!(
            "the annotation {annotation} is damaged; restore it, or remove it to make wasmop forget what it held"
        )),
    }
}

impl Record {
    pub fn read(parent: &Value, reconciler: &str) -> Result<Self, String> {
        let empty = || Self { v: VERSION, origin: json::text(&parent["metadata"]["uid"]).into(), places: Vec::new() };
        Ok(read(parent, &marks::record_annotation(reconciler))?.unwrap_or_else(empty))
    }

    pub fn write(&self, parent: &mut Value, reconciler: &str) {
        // An origin from before a restore is still in the marks of children that were left behind.
        let needed = !self.places.is_empty() || parent["metadata"]["uid"] != *self.origin;
        marks::set_annotation(
            parent,
            &marks::record_annotation(reconciler),
            needed.then(|| serde_json::json!(self).to_string()),
        );
    }

    /// Notes a place. The cluster's credentials and the kind's version replace those noted before.
    pub fn add(&mut self, server: &str, cluster: Option<&Cluster>, kind: &Kind, namespace: &str) {
        self.add_place(&ChildKey::new(server, kind.object(namespace, "")), cluster, kind);
    }

    /// As `add`, for the place of a child or of a patch's target.
    pub fn add_place(&mut self, key: &ChildKey, cluster: Option<&Cluster>, kind: &Kind) {
        let (server, namespace) = (key.server.as_str(), &key.id.namespace);
        let index =
            self.places.binary_search_by(|recorded| recorded.server.as_str().cmp(server)).unwrap_or_else(|index| {
                self.places.insert(index, RecordedCluster { server: server.into(), ..RecordedCluster::default() });
                index
            });
        let recorded = &mut self.places[index];
        recorded.cluster = cluster.cloned();
        let kinds = if key.patch.is_some() { &mut recorded.patched } else { &mut recorded.kinds };
        kinds.retain(|other, namespaces| {
            if parse_kind(other).same_kind(kind) {
                namespaces.remove(namespace);
            }
            !namespaces.is_empty()
        });
        kinds.entry(name_of(kind)).or_default().insert(namespace.into());
    }

    pub fn has_patches(&self) -> bool {
        self.places.iter().any(|recorded| !recorded.patched.is_empty())
    }

    /// In how many namespaces objects of a kind are patched.
    pub fn patched_namespaces(&self, server: &str, kind: &Kind) -> usize {
        let recorded = self.places.iter().find(|recorded| recorded.server == server);
        recorded.and_then(|recorded| recorded.patched.get(&name_of(kind))).map_or(0, BTreeSet::len)
    }

    pub fn take_credentials_from(&mut self, newer: &Self) {
        for recorded in &mut self.places {
            if let Some(same) = newer.places.iter().find(|other| other.server == recorded.server) {
                recorded.cluster.clone_from(&same.cluster);
            }
        }
    }

    /// Each place is given as a key with no name.
    pub fn retain(&mut self, keep: impl Fn(&ChildKey) -> bool) {
        self.places.retain_mut(|RecordedCluster { server, kinds, patched, .. }| {
            for (kinds, patch) in [(&mut *kinds, None), (&mut *patched, Some(Via::Object))] {
                kinds.retain(|kind, namespaces| {
                    let kind = parse_kind(kind);
                    namespaces.retain(|namespace| {
                        keep(&ChildKey { patch, ..ChildKey::new(server, kind.object(namespace, "")) })
                    });
                    !namespaces.is_empty()
                });
            }
            !kinds.is_empty() || !patched.is_empty()
        });
    }
}

fn name_of(kind: &Kind) -> String {
    format!("{}/{}", kind.api_version, kind.kind)
}

fn places_in(kinds: &Namespaces) -> impl Iterator<Item = (Kind, &str)> {
    kinds
        .iter()
        .flat_map(|(kind, namespaces)| namespaces.iter().map(|namespace| (parse_kind(kind), namespace.as_str())))
}

fn parse_kind(text: &str) -> Kind {
    let (api_version, kind) = text.rsplit_once('/').unwrap_or_default();
    Kind::new(api_version, kind)
}

impl RecordedCluster {
    pub fn places(&self) -> impl Iterator<Item = (Kind, &str)> {
        places_in(&self.kinds)
    }

    pub fn patched_places(&self) -> impl Iterator<Item = (Kind, &str)> {
        places_in(&self.patched)
    }
}

impl Created {
    pub fn read(parent: &Value, reconciler: &str) -> Result<Self, String> {
        Ok(read(parent, &marks::created_annotation(reconciler))?.unwrap_or_default())
    }

    pub fn of<'a>(children: impl Iterator<Item = &'a ChildKey>) -> Self {
        Self { v: VERSION, children: children.map(entry).collect() }
    }

    pub fn contains(&self, child: &ChildKey) -> bool {
        self.children.contains(&entry(child))
    }

    pub fn write(&self, parent: &mut Value, reconciler: &str) {
        let text = (!self.children.is_empty()).then(|| serde_json::json!(self).to_string());
        marks::set_annotation(parent, &marks::created_annotation(reconciler), text);
    }
}

/// A hash, as all of an object's annotations share 256 KiB.
fn entry(child: &ChildKey) -> String {
    json::short_hash(&format!("{}{}", child.server, child.id.path()))[..12].into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VERSION_1: &str = r#"{"origin":"u","places":[{"kinds":{"apps/v1/Deployment":["a","b"]}}],"v":1}"#;

    fn parent(record: &str) -> Value {
        json!({"metadata": {"uid": "u", "annotations": {"record.wasmop.dev/r": record}}})
    }

    #[test]
    fn a_stored_record_reads_and_writes_the_same() {
        let mut written = json!({"metadata": {"uid": "u"}});
        Record::read(&parent(VERSION_1), "r").unwrap().write(&mut written, "r");
        assert_eq!(written, parent(VERSION_1));
    }

    #[test]
    fn a_damaged_or_later_record_is_an_error_and_not_an_empty_one() {
        assert!(Record::read(&parent("{"), "r").unwrap_err().contains("damaged"));
        assert!(Record::read(&parent(r#"{"v":2}"#), "r").unwrap_err().contains("later"));
    }

    #[test]
    fn a_new_version_of_a_kind_replaces_the_old_one_in_its_namespace() {
        let mut record = Record::read(&parent(VERSION_1), "r").unwrap();
        record.add("", None, &Kind::new("apps/v2", "Deployment"), "a");
        let places: Vec<_> = record.places[0].places().map(|(kind, namespace)| (kind.api_version, namespace)).collect();
        assert_eq!(places, [("apps/v1".to_owned(), "b"), ("apps/v2".to_owned(), "a")]);
    }
}
