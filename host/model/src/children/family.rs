//! A parent and the objects that are its children.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde_json::{Value, json};

use super::displaced::Note;
use super::health;
use crate::interface::Health;
use crate::marks::{Mark, Stamp};
use crate::{Kind, Object, ObjectId, Via, json, marks};

/// An object among all clusters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChildKey {
    /// Empty for the parent's cluster.
    pub server: String,
    pub id: ObjectId,
    /// Set where the key stands not for the object, but for the fields that we patch on it.
    pub patch: Option<Via>,
}

/// Stands for a key in what is remembered of one parent's children, in a thirtieth of the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChildTag(u64);

#[derive(Clone, Debug)]
pub struct Child {
    pub object: Arc<Object>,
    pub value: Value,
    pub mark: Mark,
    pub stamp: Option<Stamp>,
    /// An earlier parent of this name left it, and this one has never returned it.
    pub inherited: bool,
    /// Its mark is not as stored: see `spare`.
    pub is_spared: bool,
    pub health: Option<Health>,
}

#[derive(Clone, Debug)]
pub struct Family {
    pub reconciler: String,
    pub parent_kind: Kind,
    pub parent: ObjectId,
    pub uid: String,
    /// See `Mark::origin`.
    pub origin: String,
    pub created: String,
    pub deleting: bool,
    /// The start of the plugin's revision, for the stamps.
    pub revision: String,
    /// The children are to go in an order, which the garbage collector would not keep to under
    /// foreground deletion. So they get no owner reference.
    pub orders_deletion: bool,
    pub children: BTreeMap<ChildKey, Child>,
    /// Other people's objects that have fields of ours. They are no children, and the plugin is not shown them.
    pub patched: BTreeMap<ChildKey, Child>,
    /// The targets of wanted patches that have none yet.
    pub unpatched: BTreeMap<ChildKey, Child>,
}

impl Child {
    /// An object that is about to be treated as a child.
    pub fn unmarked(object: Arc<Object>) -> Self {
        let value = object.value();
        Self {
            health: health::of(&value),
            object,
            value,
            mark: Mark::default(),
            stamp: None,
            inherited: false,
            is_spared: false,
        }
    }

    /// Its mark is stored nowhere, and says only what becomes of our fields.
    fn target(object: Arc<Object>, manager: &str, via: Via) -> Self {
        let mut target = Self { health: None, ..Self::unmarked(object) };
        if let Some(note) = Note::of(&target.value, manager).filter(|_| via == Via::Object) {
            target.mark.left_when_dropped = note.left_when_dropped;
            target.mark.left_when_parent_deleted = note.left_when_parent_deleted;
        }
        target
    }

    /// A mark from before stamps does not say that a volume, or a Secret in `create` mode, is left by default.
    pub fn spare(&mut self, was_created: impl Fn() -> bool) {
        let kind = Kind::of(&self.value);
        self.is_spared = self.stamp.as_ref().is_none_or(|stamp| stamp.by.is_empty())
            && (kind.is_secret() && was_created() || kind.kind == "PersistentVolume");
        if self.is_spared {
            self.mark.left_when_dropped = true;
            self.mark.left_when_parent_deleted = true;
            self.mark.owned = false;
        }
    }

    pub fn is_held(&self) -> bool {
        marks::has_finalizer(&self.value, marks::HOLD_FINALIZER)
    }
}

impl Family {
    /// With no children yet.
    pub fn new(reconciler: &str, parent: &Value) -> Self {
        let uid = json::text(&parent["metadata"]["uid"]);
        Self {
            reconciler: reconciler.into(),
            parent_kind: Kind::of(parent),
            parent: ObjectId::of(parent),
            uid: uid.into(),
            origin: uid.into(),
            created: json::text(&parent["metadata"]["creationTimestamp"]).into(),
            revision: String::new(),
            orders_deletion: false,
            deleting: parent["metadata"]["deletionTimestamp"].is_string(),
            children: BTreeMap::new(),
            patched: BTreeMap::new(),
            unpatched: BTreeMap::new(),
        }
    }

    pub fn manager(&self) -> String {
        marks::field_manager(&self.reconciler)
    }

    pub fn patch_manager(&self, server: &str) -> String {
        marks::patch_manager(&self.reconciler, &self.parent, self.origin_on(server).as_deref())
    }

    pub fn is_parent(&self, key: &ChildKey) -> bool {
        key.server.is_empty() && key.id == self.parent
    }

    /// A child, or the target of a patch.
    pub fn get(&self, key: &ChildKey) -> Option<&Child> {
        self.children.get(key).or_else(|| self.patched.get(key)).or_else(|| self.unpatched.get(key))
    }

    /// All that the parent could lose: its children, and its fields on other objects.
    pub fn at_stake(&self) -> impl Iterator<Item = (&ChildKey, &Child)> {
        self.children.iter().chain(&self.patched)
    }

    /// Adds each patch of ours that an object has.
    pub fn note_patched(&mut self, server: &str, object: &Arc<Object>) {
        let manager = self.patch_manager(server);
        for via in Via::ALL.into_iter().filter(|via| object.patch_fields(&manager, *via).is_some()) {
            let target = Child::target(object.clone(), &manager, via);
            self.patched.insert(ChildKey::new(server, ObjectId::of(&target.value)).patched(via), target);
        }
    }

    /// Sets the target of a wanted patch as it is now. None if it does not exist.
    pub fn note_target(&mut self, key: &ChildKey, object: Option<Arc<Object>>) {
        if self.get(key).zip(object.as_ref()).is_some_and(|(known, object)| Arc::ptr_eq(&known.object, object)) {
            return;
        }
        self.patched.remove(key);
        self.unpatched.remove(key);
        let (Some(object), Some(via)) = (object, key.patch) else { return };
        let manager = self.patch_manager(&key.server);
        let targets =
            if object.patch_fields(&manager, via).is_some() { &mut self.patched } else { &mut self.unpatched };
        targets.insert(key.clone(), Child::target(object, &manager, via));
    }

    pub fn origin_on(&self, server: &str) -> Option<String> {
        (!server.is_empty()).then(|| self.origin.clone())
    }

    /// Whether a mark is ours. It names the parent, not its UID, so that it survives a restore.
    pub fn claims(&self, server: &str, mark: &Mark, object: &Value) -> bool {
        let reconciler = object["metadata"]["labels"][marks::RECONCILER_LABEL].as_str();
        mark.is_understood()
            && mark.parent == self.parent.path()
            && mark.origin == self.origin_on(server)
            && reconciler.is_none_or(|reconciler| reconciler == self.reconciler)
    }

    /// The object as a child, if it is one.
    pub fn recognize(&self, server: &str, object: Arc<Object>) -> Option<(ChildKey, Child)> {
        let value = object.value();
        let mark = Mark::of(&value).filter(|mark| self.claims(server, mark, &value) && !self.is_doomed(&value))?;
        let key = ChildKey::new(server, ObjectId::of(&value));
        let stamp = Stamp::of(&value);
        let inherited = self.has_inherited(server, &value, stamp.as_ref());
        Some((key, Child { health: health::of(&value), object, value, mark, stamp, inherited, is_spared: false }))
    }

    /// Whether the garbage collector would honour an owner reference from there.
    pub fn can_own(&self, key: &ChildKey) -> bool {
        key.server.is_empty() && (self.parent.namespace.is_empty() || self.parent.namespace == key.id.namespace)
    }

    pub fn owns(&self, object: &Value) -> bool {
        json::items(&object["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == *self.uid)
    }

    /// Whether an owner reference is to this parent, or to an earlier one of its name.
    pub fn is_named_by(&self, owner: &Value) -> bool {
        Kind::of(owner).same_kind(&self.parent_kind) && owner["name"] == *self.parent.name
    }

    pub fn other_controller<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        json::items(&object["metadata"]["ownerReferences"])
            .iter()
            .find(|owner| owner["controller"] == true && !self.is_named_by(owner))
    }

    /// Whether an earlier parent of this name owned it, so that the garbage collector is about to delete it.
    pub fn is_doomed(&self, object: &Value) -> bool {
        !self.owns(object)
            && json::items(&object["metadata"]["ownerReferences"]).iter().any(|owner| self.is_named_by(owner))
    }

    pub fn owner_reference(&self) -> Value {
        json!({
            "apiVersion": self.parent_kind.api_version,
            "kind": self.parent_kind.kind,
            "name": self.parent.name,
            "uid": self.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }
}

impl ChildKey {
    pub fn new(server: &str, id: ObjectId) -> Self {
        Self { server: server.into(), id, patch: None }
    }

    pub fn patched(self, via: Via) -> Self {
        Self { patch: Some(via), ..self }
    }

    pub fn tag(&self) -> ChildTag {
        ChildTag(BuildHasherDefault::<DefaultHasher>::new().hash_one(self))
    }
}

impl fmt::Display for ChildKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(via @ (Via::Status | Via::Scale)) = self.patch {
            write!(formatter, "the {} of ", via.subresource())?;
        }
        match self.server.as_str() {
            "" => self.id.fmt(formatter),
            server => write!(formatter, "{} on {server}", self.id),
        }
    }
}
