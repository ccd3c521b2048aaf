//! What ties a child to one parent of a name: the owner reference and the stamp. Neither is
//! compared with a manifest, so they can change with no apply.

use serde_json::Value;

use super::{Child, Family};
use crate::marks::{Mark, Stamp};
use crate::{json, marks};

impl Family {
    fn gives_owner_reference(&self, mark: &Mark, live: &Value) -> bool {
        // The garbage collector would take a new dependent of a parent that is being deleted.
        mark.owned && !self.orders_deletion && (!self.deleting || self.owns(live))
    }

    /// Gives or takes the reference to the parent, and leaves other owners.
    pub fn set_owner(&self, object: &mut Value, owned: bool) {
        let others =
            json::items(&object["metadata"]["ownerReferences"]).iter().filter(|owner| !self.is_named_by(owner));
        let owners: Vec<_> = others.cloned().chain(owned.then(|| self.owner_reference())).collect();
        let metadata = json::object_at(object, &["metadata"]);
        if owners.is_empty() {
            metadata.remove("ownerReferences")
        } else {
            metadata.insert("ownerReferences".into(), owners.into())
        };
    }

    /// Links a manifest or an object. `live` is null if there is none yet.
    pub(super) fn link(&self, object: &mut Value, mark: &Mark, live: &Value, stamp: &Stamp) {
        self.set_owner(object, self.gives_owner_reference(mark, live));
        marks::set_annotation(object, marks::STAMP, serde_json::to_string(stamp).ok());
    }

    pub fn needs_relinking(&self, child: &Child) -> bool {
        let is_linked = self.owns(&child.value) == self.gives_owner_reference(&child.mark, &child.value);
        (child.inherited || !is_linked) && !self.deleting && !child.object.deleting
    }

    /// The child with its links right, and all else as it is.
    pub fn relinked(&self, child: &Child) -> Value {
        let Stamp { by, fingerprint, last_applied, .. } = child.stamp.clone().unwrap_or_default();
        let mut object = child.value.clone();
        self.link(
            &mut object,
            &child.mark,
            &child.value,
            &Stamp::new(&self.uid, &by, fingerprint).keeping_last_applied(last_applied),
        );
        object
    }

    /// Whether an earlier parent of this name left it, and this one has never returned it.
    pub(super) fn has_inherited(&self, server: &str, object: &Value, stamp: Option<&Stamp>) -> bool {
        match stamp {
            _ if self.owns(object) => false,
            Some(stamp) => stamp.uid != self.uid,
            // The mark of a child on another cluster has the origin, and a record from before a restore vouches for all.
            None if !server.is_empty() || self.origin != self.uid => false,
            None => json::text(&object["metadata"]["creationTimestamp"]) < self.created.as_str(),
        }
    }

    /// The object with nothing left that ties it to this parent.
    pub fn released(&self, live: &Value) -> Value {
        let mut object = live.clone();
        for label in [marks::RECONCILER_LABEL, marks::BUCKET_LABEL] {
            json::remove(&mut object, &json::child_pointer("/metadata/labels", label));
        }
        for annotation in [marks::CHILD, marks::APPLIED, marks::STAMP] {
            marks::set_annotation(&mut object, annotation, None);
        }
        marks::set_finalizer(&mut object, marks::HOLD_FINALIZER, false);
        self.set_owner(&mut object, false);
        object
    }
}
