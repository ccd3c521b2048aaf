//! What an object is to become under `applyAs: clientSide` or `replace`, which a server-side apply may not give.

use serde_json::{Value, json};

use super::Wanted;
use crate::children::{Child, field_set, last_applied, managed_fields, merge};
use crate::interface::options::ApplyAs;
use crate::marks::{LAST_APPLIED, Stamp};
use crate::{Update, json, marks};

/// Its controller puts it back at once, so a replacement that took it off would never be done.
const REVISION: &str = "deployment.kubernetes.io/revision";

impl Wanted {
    /// Gives an update the patches that say what it must come to. `applied` is the set of fields that we own.
    pub fn with_patches(&self, update: Update, applied: &Value) -> Update {
        if self.options.apply_as == ApplyAs::ServerSide {
            return update;
        }
        let (live, manifest) = (&update.live, &update.manifest);
        let mut base = self.with_removals(live).unwrap_or_else(|| live.clone());
        if let Some(entries) = &update.managed_fields
            && last_applied::read(live).is_null()
        {
            managed_fields::prune(&mut base, entries, &merge::padded(manifest));
        }
        let mut results = vec![self.merged(manifest, &base, applied)];
        // The server refuses to let go of some fields that it filled in itself, such as a claim's volume.
        if self.options.apply_as == ApplyAs::Replace {
            results.insert(0, replaced(manifest, &results[0]));
        }
        let patches = results.iter().map(|result| json::merge_patch(live, result).unwrap_or_else(|| json!({})));
        Update { patches: patches.collect(), ..update }
    }

    /// Whether we keep up kubectl's note on a child, and it would change.
    pub fn outdates_last_applied(&self, child: &Child) -> bool {
        let note = || last_applied::note(&self.manifest, &self.string_data, &child.value);
        self.options.apply_as != ApplyAs::ServerSide
            && child.stamp.as_ref().is_some_and(|stamp| stamp.last_applied)
            && note().as_deref() != child.value["metadata"]["annotations"][LAST_APPLIED].as_str()
    }

    /// Whether a key has moved from `data` to `stringData` since the note, which no hash of the content shows.
    pub(crate) fn moves_to_string_data(&self, child: &Child) -> bool {
        !self.string_data.is_empty()
            && last_applied::has_under_data(&child.value, &self.string_data)
            && self.outdates_last_applied(child)
    }

    /// The child as applying would leave it, before the server's defaults and but for our links and kubectl's note.
    pub(crate) fn result_for(&self, child: &Child, applied: &Value) -> Value {
        let mut manifest = self.manifest.clone();
        self.keep_live_values(&mut manifest, &child.value);
        let annotations = &child.value["metadata"]["annotations"];
        marks::set_annotation(&mut manifest, marks::STAMP, annotations[marks::STAMP].as_str().map(Into::into));
        let merged = self.merged(&manifest, &child.value, applied);
        let mut result = if self.options.apply_as == ApplyAs::Replace { replaced(&manifest, &merged) } else { merged };
        json::object_at(&mut result, &["metadata"])
            .insert("ownerReferences".into(), child.value["metadata"]["ownerReferences"].clone());
        result
    }

    fn merged(&self, manifest: &Value, live: &Value, applied: &Value) -> Value {
        let annotations = &live["metadata"]["annotations"];
        let is_kept_up = Stamp::of(live).is_some_and(|stamp| stamp.last_applied);
        // A note that we have not kept up is older than this manifest, and says nothing of what others set since.
        let is_stale = !is_kept_up && annotations[marks::APPLIED] == *self.hash;
        let last = if is_stale { Value::Null } else { last_applied::read(live) };

        // Where the note is not our own, the fields that we own tell what we applied. No note has our marks.
        let is_our_note = applied["f:metadata"]["f:annotations"].get(format!("f:{LAST_APPLIED}")).is_some();
        let (mut base, padded) = (live.clone(), merge::padded(manifest));
        if !is_our_note {
            field_set::prune(&mut base, applied, &padded, &[]);
        } else if let Some(metadata) = base.get_mut("metadata") {
            field_set::prune(metadata, &applied["f:metadata"], &padded["metadata"], &[]);
        }
        let mut merged = merge::three_way(&last, manifest, &base);
        let note = manifest["metadata"]["annotations"][LAST_APPLIED].as_str();
        marks::set_annotation(&mut merged, LAST_APPLIED, note.map(Into::into));
        keep_replicas(&mut merged, manifest, live);
        merged
    }
}

/// The manifest alone, with what is not a manifest's to decide: the status, and what holds or owns the object.
fn replaced(manifest: &Value, merged: &Value) -> Value {
    let mut object = manifest.clone();
    let top = json::object_at(&mut object, &[]);
    top.insert("metadata".into(), merged["metadata"].clone());
    top.insert("status".into(), merged["status"].clone());
    for part in ["labels", "annotations"] {
        json::object_at(&mut object, &["metadata", part]).retain(|key, _| {
            manifest["metadata"][part].get(key).is_some() || key == REVISION || marks::is_reserved(key)
        });
    }
    keep_replicas(&mut object, manifest, merged);
    object
}

/// Without the field, a workload would be scaled to one.
fn keep_replicas(object: &mut Value, manifest: &Value, live: &Value) {
    let is_workload = live["spec"]["template"].is_object();
    if is_workload && manifest["spec"]["replicas"].is_null() && live["spec"]["replicas"].is_number() {
        json::object_at(object, &["spec"]).insert("replicas".into(), live["spec"]["replicas"].clone());
    }
}
