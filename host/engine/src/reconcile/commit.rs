//! What a plugin changes on its parent: its patch, its own status, and its answer to an action.

use serde_json::Value;

use wasmop_model::action;
use super::call::Answer;
use super::pass::Pass;
use super::verdict::Stop;
use wasmop_model::marks;
use crate::effects::Refusal;
use wasmop_model::interface::StatusWriter;
use wasmop_model::interface::options::Action;
use wasmop_model::json;
use wasmop_model::message::shortened;

const REFUSAL_BYTES: usize = 1000;

#[derive(Default)]
pub struct ParentChanges {
    pub patch: Option<Value>,
    /// The whole status.
    pub status: Option<Value>,
    /// With why it was refused, if it was.
    pub answered: Option<(Action, Option<String>)>,
}

impl Pass<'_> {
    pub fn check_parent_changes(&self, answer: &Answer) -> Result<(), Refusal> {
        let edits =
            answer.patch.is_some() || answer.status.is_some() && self.setup.status_writer() == StatusWriter::Plugin;
        // A custom kind is the plugin's to edit. A built-in one, such as a Namespace with its security labels, is not.
        if edits && self.setup.schema.is_none() {
            let id = &self.parent.id;
            let access = self.world.access(self.parent.watch.resource(), &id.namespace, Some(&id.name));
            self.setup.reach.permissions.check_manage(access).map_err(Refusal::forbidden)?;
        }
        let Some(patch) = &answer.patch else { return Ok(()) };
        check_patch(&self.parent.stored, patch, &self.removable_finalizers()).map_err(Refusal::invalid)
    }

    /// Saves the draft with these changes.
    pub async fn commit(&mut self, changes: ParentChanges) -> Result<(), Stop> {
        let content = self.parent.object.content;
        let patch = changes.patch.filter(|patch| self.memory.fruitless_patch.as_ref() != Some(patch));
        let mut paths = Vec::new();
        if let Some(patch) = &patch {
            // A patch lists the finalizers as they were before the host set its own.
            let cleanup = marks::cleanup_finalizer(&self.setup.name);
            let held = marks::has_finalizer(&self.parent.draft, &cleanup);
            let before = self.parent.draft.clone();
            json_patch::merge(&mut self.parent.draft, patch);
            paths = json::changed_paths(&before, &self.parent.draft);
            marks::set_finalizer(&mut self.parent.draft, &cleanup, held);
        }
        if let Some(status) = changes.status {
            self.set_status(status);
        }
        if let Some((action, refused)) = changes.answered {
            let refused = refused.map(|why| shortened(&self.mask(&why), REFUSAL_BYTES));
            action::answer(&mut self.parent.draft, &action.id, refused);
        }
        self.save_finalizers().await?;
        let asks_for_change = !paths.is_empty() && !self.journal.observing;
        if asks_for_change && self.parent.object.content == content {
            tracing::warn!(
                reconciler = self.setup.name,
                parent = self.parent.id.short(),
                paths = self.mask(&paths.join(",")),
                "the parent patch changed nothing; its CRD may lack those fields"
            );
            self.memory.fruitless_patch = patch;
        } else {
            self.again |= asks_for_change;
        }
        Ok(())
    }
}

/// Refuses a merge patch that reaches what is not the plugin's.
pub fn check_patch(parent: &Value, patch: &Value, removable_finalizers: &[String]) -> Result<(), String> {
    let metadata = &patch["metadata"];
    if patch.get("metadata").is_some_and(|metadata| !metadata.is_object()) {
        return Err("the parent patch's metadata must be a JSON object".into());
    }
    let top = ["apiVersion", "kind", "status"].into_iter().find(|field| patch.get(field).is_some());
    let inner = json::fields(metadata).find(|(field, value)| match field.as_str() {
        "labels" | "annotations" => !value.is_object(),
        field => field != "finalizers",
    });
    if let Some(field) = top.map(str::to_owned).or(inner.map(|(field, _)| format!("metadata.{field}"))) {
        return Err(format!(
            "the parent patch sets {field}; it may set labels and annotations by key, finalizers, and fields such as spec"
        ));
    }
    let keys =
        json::fields(&metadata["labels"]).chain(json::fields(&metadata["annotations"])).map(|(key, _)| key.as_str());
    let finalizers =
        [parent, patch].into_iter().flat_map(|object| json::items(&object["metadata"]["finalizers"])).map(json::text);
    let is_changed = |name: &&str| {
        metadata.get("finalizers").is_some() && marks::has_finalizer(parent, name) != marks::has_finalizer(patch, name)
    };
    let reserved = keys.chain(finalizers.filter(is_changed)).find(|key| marks::is_reserved(key));
    if let Some(key) = reserved {
        return Err(format!("the parent patch changes {key}, which only wasmop may write"));
    }
    let mut removed = json::items(&parent["metadata"]["finalizers"]).iter().map(json::text).filter(is_changed);
    match removed.find(|name| !removable_finalizers.iter().any(|own| own == name)) {
        Some(name) => Err(format!(
            "the parent patch removes the finalizer {name}; keep it in metadata.finalizers, or declare it in the plugin's userFinalizers"
        )),
        None => Ok(()),
    }
}
