//! What deleting a Namespace would take with it.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_sdk::{ErrorKind, ServedKind};

use crate::app::App;
use crate::options::SyncOptions;
use crate::resource::{Key, Resource, group_of, items};
use crate::sparing;
use crate::trouble::Trouble;

/// They change all the time, and only describe other objects.
const DERIVED: [(&str, &str); 4] =
    [("", "Event"), ("events.k8s.io", "Event"), ("", "Endpoints"), ("discovery.k8s.io", "EndpointSlice")];

#[derive(Deserialize)]
struct Listed {
    metadata: Value,
}

impl App<'_> {
    /// Why deleting a Namespace would take with it what is to stay. None for any other kind.
    /// `staying` and `going` are the Application's own objects.
    pub fn inhabitant(&self, object: &Value, staying: &[Key], going: &[Key]) -> Result<Option<String>, Trouble> {
        let key = object.key();
        if !key.is_namespace() {
            return Ok(None);
        }
        // One that left the sources long ago is no longer listed, but is still a child.
        let kept = self.children.iter().filter(|(_, child)| sparing::is_kept_by_helm(&child.object));
        if let Some(other) = staying.iter().chain(kept.map(|(key, _)| key)).find(|other| other.namespace == key.name) {
            return Ok(Some(format!("{other} is in it")));
        }
        let neighbour = self.neighbour_in(&key.name)?;
        if neighbour.is_some() || object.is_being_deleted() {
            return Ok(neighbour);
        }
        Ok(match self.left_in(&key.name, going) {
            Ok(found) => found.map(|other| format!("{other} is in it")),
            Err(cause) => Some(format!("not all that is in it can be seen ({cause})")),
        })
    }

    /// An object that was spared or orphaned. No Application may list it any more, so only the cluster can tell.
    fn left_in(&self, namespace: &str, going: &[Key]) -> Result<Option<Key>, String> {
        let mut kinds = self.destination().discover_partial().map_err(|error| error.message)?.kinds;
        if let Some(unknown) = kinds.iter().find(|served| served.kind.is_empty()) {
            return Err(format!("the API {} does not answer", unknown.api_version));
        }
        let mut seen: BTreeSet<_> = DERIVED.into();
        // Each list is a watch, and the search ends at the first find.
        kinds.sort_by_key(|served| served.kind != "PersistentVolumeClaim");
        for ServedKind { api_version, kind, .. } in kinds.iter().filter(|served| served.namespaced) {
            if !seen.insert((group_of(api_version), kind)) {
                continue;
            }
            let listed = match self.destination().namespace(namespace).list_kind::<Listed>(api_version, kind, "") {
                // The kind cannot be watched, as with reviews and metrics, or has just gone.
                Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound) => continue,
                listed => listed.map_err(|error| error.message)?,
            };
            let objects =
                listed.into_iter().map(|it| json!({"apiVersion": api_version, "kind": kind, "metadata": it.metadata}));
            let left = objects.filter(|object| self.is_meant_to_stay(object)).map(|object| object.key());
            if let Some(key) = left.filter(|key| !going.contains(key)).min() {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    fn is_meant_to_stay(&self, object: &Value) -> bool {
        let options = SyncOptions::new(&[]).of(object);
        let is_protected =
            sparing::is_kept_by_helm(object) || options.is("Delete", "false") || options.is("Prune", "false");
        let is_marked = self.tracking.is_ours(object) || self.tracking.rival(object).is_some();
        let is_owned = items(&object["metadata"]["ownerReferences"]).next().is_some();
        // Controllers copy annotations to what they own, and a hook that has run is a leftover.
        let counts = sparing::holds_data(object) || !is_owned && (is_protected || !object.is_hook());
        (is_protected || is_marked && !is_owned) && counts && !object.is_being_deleted()
    }
}
