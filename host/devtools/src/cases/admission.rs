//! A case's writes go through the plugin's admission, in the API server's order: the schema's defaults, `mutate`, the
//! schema's checks, `validate`.

use std::sync::Arc;

use anyhow::anyhow;
use parking_lot::Mutex;
use serde_json::{Value, json};
use wasmop_engine::WebhookPlugin;
use wasmop_engine::effects::{StandIns, World};
use wasmop_model::admission::{Phase, Request};
use wasmop_model::message::printable;
use wasmop_model::{Kind, Write, json, marks, schema};

use super::case::User;
use super::clusters::Clusters;

/// The plugin's own answer, which a case may expect.
#[derive(Debug, thiserror::Error)]
#[error("the plugin refuses it: {0}")]
pub struct Refusal(pub String);

pub struct Admission {
    pub plugin: WebhookPlugin,
    pub clusters: Arc<Clusters>,
    pub stand_ins: Option<Arc<StandIns>>,
    pub seed: Option<[u8; 32]>,
    pub user: Option<User>,
    /// Those that nobody has taken yet. They outlive a refused start.
    pub warnings: Arc<Mutex<Vec<String>>>,
}

impl Admission {
    /// Gives the merge patch of `new` that the plugin makes. `old` is null for a creation, and `new` for a deletion.
    pub async fn review(&self, old: &Value, new: &Value) -> anyhow::Result<Option<Value>> {
        let (store, kind) = (&self.clusters.home.store, Kind::of(if new.is_null() { old } else { new }));
        let user = self.user.as_ref().map_or_else(anybody, |user| json!(user));
        let mut request = Request::new(store.resource(&kind), old.clone(), new.clone(), user);
        if let Some(crd) = store.crd_of(&kind).filter(|_| !new.is_null()) {
            let root = schema::of_object(&crd, kind.version());
            schema::prune(&mut request.object, &root);
            schema::add_defaults(&mut request.object, &root);
        }
        let changed = self.call(Phase::Mutate, &request).await?;
        let patch = changed.as_ref().and_then(|changed| json::merge_patch(&request.object, changed));
        request.object = changed.unwrap_or(request.object);
        if !new.is_null() && self.plugin.sees(Phase::Validate, &request) == Ok(true) || patch.is_some() {
            for warning in store.admit(&mut request.object)?.iter().filter(|_| patch.is_some()) {
                tracing::warn!("{}, as the plugin changed it: {}", request.id(), printable(warning));
            }
        }
        self.call(Phase::Validate, &request).await?;
        Ok(patch)
    }

    /// For a parent that already has what the API server and the host add later.
    pub async fn create(&self, parent: &mut Value) -> anyhow::Result<()> {
        let mut asked = parent.clone();
        marks::strip(&mut asked);
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp"] {
            json::object_at(&mut asked, &["metadata"]).remove(field);
        }
        if let Some(patch) = self.review(&Value::Null, &asked).await? {
            let stored = std::mem::take(parent);
            *parent = Write::Merge(patch).applied_to(&stored);
            for finalizer in json::items(&stored["metadata"]["finalizers"]).iter().map(json::text) {
                if marks::is_reserved(finalizer) {
                    marks::set_finalizer(parent, finalizer, true);
                }
            }
        }
        Ok(())
    }

    async fn call(&self, phase: Phase, request: &Request) -> anyhow::Result<Option<Value>> {
        let prepare = |world: &mut World| {
            self.clusters.route(world);
            world.now = self.clusters.now().into();
            world.seed = self.seed;
            world.stand_ins = self.stand_ins.clone();
        };
        let decision = self.plugin.review(phase, request, prepare).await;
        // What a case expects under `requests` is that of passes.
        let traffic = self.stand_ins.as_deref().map(StandIns::take_traffic).unwrap_or_default();
        if traffic.iter().any(|call| !call.missed.is_empty()) {
            tracing::warn!("{}: `{}` asked for something that has no stand-in", request.id(), phase.name());
        }
        let decision = decision.map_err(|cause| anyhow!("the plugin failed to {} it: {cause}", phase.name()))?;
        self.warnings.lock().extend(decision.warnings);
        match decision.refusal {
            Some(message) => Err(Refusal(message).into()),
            None => Ok(decision.object),
        }
    }
}

fn anybody() -> Value {
    json!({"username": "user", "groups": ["system:authenticated"]})
}
