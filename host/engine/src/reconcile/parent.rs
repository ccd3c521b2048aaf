//! The parent in a pass: edits go into a draft, and saving writes only what differs.

use std::sync::Arc;

use serde_json::Value;

use super::journal::Journal;
use wasmop_cluster::Address;
use wasmop_cluster::ApiError;
use wasmop_model::Object;
use wasmop_model::ObjectId;
use wasmop_cluster::Patch;
use wasmop_cluster::Watch;
use wasmop_model::marks;
use wasmop_model::json;

pub struct Parent {
    pub id: ObjectId,
    pub object: Arc<Object>,
    pub stored: Value,
    pub draft: Value,
    pub watch: Arc<Watch>,
    /// Whether the server would store the nulls in the draft's status.
    pub keeps_nulls: bool,
}

impl Parent {
    pub fn new(watch: &Arc<Watch>, object: Arc<Object>) -> Self {
        let stored = object.value();
        Self::parsed(watch, object, stored)
    }

    fn parsed(watch: &Arc<Watch>, object: Arc<Object>, stored: Value) -> Self {
        Self {
            id: ObjectId::of(&stored),
            draft: stored.clone(),
            stored,
            object,
            watch: watch.clone(),
            keeps_nulls: false,
        }
    }

    /// The parent as the server has it now, which the cache then shows too.
    pub async fn fetch(watch: &Arc<Watch>, namespace: &str, name: &str) -> Result<Option<Self>, ApiError> {
        let Some(live) = watch.connection().get(Address::new(watch.resource(), namespace, name)).await? else {
            watch.get(namespace, name).inspect(|cached| watch.forget(cached));
            return Ok(None);
        };
        Ok(Some(Self::new(watch, watch.overlay(live))))
    }

    pub async fn fetch_again(&self) -> Result<Option<Self>, ApiError> {
        Self::fetch(&self.watch, &self.id.namespace, &self.id.name).await
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        marks::has_finalizer(&self.stored, finalizer)
    }

    pub fn is_paused(&self) -> bool {
        self.stored["metadata"]["annotations"][marks::PAUSED] == "true"
    }

    pub fn discard_draft(&mut self) {
        self.draft = self.stored.clone();
    }

    /// Writes the status, then the rest, each only if the parent is still as it was read. So no
    /// other writer's change is lost, and a deleted parent is not brought back.
    pub async fn save(&mut self, journal: &mut Journal) -> Result<(), ApiError> {
        if self.draft == self.stored {
            return Ok(());
        }
        // The server stores no empty map or list in metadata.
        json::object_at(&mut self.draft, &["metadata"]).retain(|field, value| {
            json::fields(value).next().is_some()
                || !json::items(value).is_empty()
                || !self.stored["metadata"][field].is_null()
        });
        let whole_status = self.status_needs_replacing().then(|| self.draft["status"].clone());
        let patch = json::merge_patch(&self.stored, &self.draft);
        let Some(mut patch) = patch.or(whole_status.is_some().then(Value::default)) else { return Ok(()) };
        if journal.observing {
            journal.foresee_parent(&self.stored, &self.draft);
            self.discard_draft();
            return Ok(());
        }
        if let Some(status) = whole_status {
            json::remove(&mut patch, "/status");
            self.write(Patch::WholeStatus, serde_json::json!({"status": status}), journal).await?;
        }
        let status = self.watch.resource().has_status.then(|| json::remove(&mut patch, "/status")).flatten();
        if let Some(status) = status {
            self.write(Patch::Status, serde_json::json!({"status": status}), journal).await?;
        }
        if json::fields(&patch).next().is_some() {
            self.write(Patch::Merge, patch, journal).await?;
        }
        Ok(())
    }

    /// A merge patch drops every null field, even inside a list.
    fn status_needs_replacing(&self) -> bool {
        let (stored, draft) = (&self.stored["status"], &self.draft["status"]);
        if !self.keeps_nulls || !draft.is_object() {
            return false;
        }
        let nulls = json::null_fields(draft);
        nulls != json::null_fields(stored) || !nulls.is_empty() && !json::same(stored, draft)
    }

    async fn write(&mut self, how: Patch, mut patch: Value, journal: &mut Journal) -> Result<(), ApiError> {
        let verb = if json::fields(&patch).all(|(field, _)| field == "status") { "status" } else { "patch" };
        json::object_at(&mut patch, &["metadata"])
            .insert("resourceVersion".into(), self.stored["metadata"]["resourceVersion"].clone());
        if how == Patch::WholeStatus {
            let set = |path| serde_json::json!({"op": "add", "path": path, "value": patch.pointer(path)});
            patch = ["/metadata/resourceVersion", "/status"].map(set).into_iter().collect();
        }
        let address = Address::new(self.watch.resource(), &self.id.namespace, &self.id.name);
        let answer = self.watch.connection().patch_unparsed(address, how, &journal.manager, &patch).await?;
        let (object, stored) = self.watch.read(&answer);
        self.watch.show(&object);
        let saved = Self::parsed(&self.watch, object, stored);
        let mut paths = json::changed_paths(&self.stored, &saved.stored);
        paths.retain(|path| !matches!(path.as_str(), "/metadata/resourceVersion" | "/metadata/generation"));
        journal.wrote(verb, &self.id, &paths);
        *self = saved;
        Ok(())
    }
}
