//! The objects, their versions, and the watches of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::runtime::watcher::Event;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use wasmop_model::{Kind, ObjectId, Received, Resource, Selector, json};

use super::kinds::{self, Definition};
use crate::cluster::{Address, Filter};
use crate::error::ApiError;

/// An event, and a receipt that its reader drops once it has dealt with it.
pub type Delivery = (Result<Event<Received>, ApiError>, watch::Receiver<()>);

pub struct Storage {
    pub now: Timestamp,
    pub revisions: Vec<Revision>,
    /// Each receipt is one of its receivers.
    pub in_flight: watch::Sender<()>,
    /// The UIDs of deleted objects. An owner that was never stored is taken to exist.
    pub deleted: BTreeSet<String>,
    objects: BTreeMap<ObjectId, Value>,
    mirrored: BTreeSet<ObjectId>,
    version: u64,
    watches: Vec<(Query, mpsc::UnboundedSender<Delivery>)>,
}

/// One change to one object.
pub struct Revision {
    /// `create`, `update` or `delete`. An object that waits for its finalizers counts as deleted.
    pub verb: &'static str,
    pub id: ObjectId,
}

pub struct Query {
    kind: Kind,
    filter: Filter,
    labels: Selector,
}

pub fn received(object: &Value) -> Result<Received, ApiError> {
    Received::new(json::to_text(object).into()).map_err(|error| ApiError::answered(400, error))
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Versions of a kind differ only in name, as with a CRD that has no conversion webhook.
fn in_version(object: &Value, kind: &Kind) -> Value {
    let mut object = object.clone();
    json::object_at(&mut object, &[]).insert("apiVersion".into(), kind.api_version.clone().into());
    object
}

impl Query {
    pub fn new(resource: &Resource, filter: &Filter) -> Result<Self, ApiError> {
        let labels = filter.labels.parse().map_err(|cause| ApiError::answered(400, cause))?;
        Ok(Self { kind: resource.kind.clone(), filter: filter.clone(), labels })
    }

    fn matches(&self, id: &ObjectId, object: &Value) -> bool {
        id.kind == self.kind.kind
            && id.group == self.kind.group()
            && (self.filter.namespace.is_empty() || self.filter.namespace == id.namespace)
            && self.filter.name.as_ref().is_none_or(|name| *name == id.name)
            && self.labels.matches(&object["metadata"]["labels"])
    }
}

impl Storage {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            revisions: Vec::new(),
            in_flight: watch::Sender::new(()),
            deleted: BTreeSet::new(),
            objects: BTreeMap::new(),
            mirrored: BTreeSet::new(),
            version: 1,
            watches: Vec::new(),
        }
    }

    pub fn timestamp(&self) -> Value {
        format!("{:.0}", self.now).into()
    }

    pub fn all_objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn own_objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|(id, _)| !self.mirrored.contains(id)).map(|(_, object)| object)
    }

    pub fn crds(&self) -> impl Iterator<Item = &Value> {
        let is_crd = |id: &ObjectId| id.kind == "CustomResourceDefinition" && id.group == "apiextensions.k8s.io";
        self.objects.iter().filter(move |(id, _)| is_crd(id)).map(|(_, crd)| crd)
    }

    pub fn definition(&self, kind: &Kind) -> Definition {
        Definition::new(kind, self.crds().find(|crd| kinds::defines(crd, kind.group(), &kind.kind)))
    }

    pub fn get(&self, address: Address) -> Option<Value> {
        let id = address.resource.kind.object(address.namespace, address.name);
        self.get_even_if_mirrored(address).filter(|_| !self.mirrored.contains(&id))
    }

    pub fn get_even_if_mirrored(&self, address: Address) -> Option<Value> {
        let kind = &address.resource.kind;
        Some(in_version(self.objects.get(&kind.object(address.namespace, address.name))?, kind))
    }

    pub fn select(&self, query: &Query) -> Vec<Value> {
        let matching = self.objects.iter().filter(|(id, object)| query.matches(id, object));
        matching.map(|(_, object)| in_version(object, &query.kind)).collect()
    }

    pub fn watch(&mut self, query: Query) -> mpsc::UnboundedReceiver<Delivery> {
        let (sender, deliveries) = mpsc::unbounded_channel();
        let listed = self.select(&query).into_iter().map(|object| received(&object).map(Event::InitApply));
        for event in [Ok(Event::Init)].into_iter().chain(listed).chain([Ok(Event::InitDone)]) {
            sender.send((event, self.in_flight.subscribe())).ok();
        }
        self.watches.push((query, sender));
        deliveries
    }

    /// The UID is made from the object's name, and from how often that name was used before.
    pub fn add_bookkeeping(&self, object: &mut Value, has_generation: bool) {
        let hash = json::short_hash(&ObjectId::of(object).path());
        let mut uids =
            (0..=u16::MAX).map(|use_count| format!("{}-{use_count:04x}-4000-8000-{}", &hash[..8], &hash[8..]));
        let uid = json!(uids.find(|uid| !self.deleted.contains(uid)));
        let added = [("uid", uid), ("resourceVersion", json!("1")), ("creationTimestamp", self.timestamp())];
        for (field, value) in added.into_iter().chain(has_generation.then(|| ("generation", json!(1)))) {
            let stored = json::object_at(object, &["metadata"]).entry(field).or_insert(Value::Null);
            if stored.is_null() {
                *stored = value;
            }
        }
    }

    pub fn insert(&mut self, object: Value, is_mirrored: bool) {
        let id = ObjectId::of(&object);
        if !is_mirrored {
            self.mirrored.remove(&id);
        } else if self.objects.contains_key(&id) {
            return;
        } else {
            self.mirrored.insert(id.clone());
        }
        let version = json::text(&object["metadata"]["resourceVersion"]).parse::<u64>();
        self.version = self.version.max(version.unwrap_or(0));
        let before = self.objects.insert(id.clone(), object.clone());
        self.announce(&id, before.as_ref(), &object, false);
    }

    /// Stores an object under a new version, and gives it as stored.
    pub fn commit(&mut self, mut object: Value) -> Value {
        let id = ObjectId::of(&object);
        let before = self.objects.get(&id).filter(|_| !self.mirrored.contains(&id));
        let verb = match before {
            None => "create",
            Some(before) if is_deleting(&object) && !is_deleting(before) => "delete",
            Some(_) => "update",
        };
        self.revisions.push(Revision { verb, id });
        self.set_next_version(&mut object);
        self.insert(object.clone(), false);
        object
    }

    pub fn remove(&mut self, id: &ObjectId) {
        let Some(mut object) = self.objects.remove(id) else { return };
        if !is_deleting(&object) {
            self.revisions.push(Revision { verb: "delete", id: id.clone() });
        }
        self.deleted.extend(object["metadata"]["uid"].as_str().map(Into::into));
        self.set_next_version(&mut object);
        self.announce(id, Some(&object), &object, true);
    }

    fn set_next_version(&mut self, object: &mut Value) {
        self.version = self.version.saturating_add(1);
        json::object_at(object, &["metadata"]).insert("resourceVersion".into(), self.version.to_string().into());
    }

    fn announce(&mut self, id: &ObjectId, before: Option<&Value>, after: &Value, is_gone: bool) {
        self.watches.retain(|(_, sender)| !sender.is_closed());
        for (query, sender) in &self.watches {
            let event = if !is_gone && query.matches(id, after) {
                Event::Apply
            } else if before.is_some_and(|before| query.matches(id, before)) {
                Event::Delete
            } else {
                continue;
            };
            sender.send((received(&in_version(after, &query.kind)).map(event), self.in_flight.subscribe())).ok();
        }
    }
}
