//! Calling a plugin's `convert`. The API server caches the answer, so the call can learn nothing of the outside.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Semaphore;
use wasmop_model::reconciler::Limits;
use wasmop_model::{ObjectId, message};
use wasmop_sandbox::{Called, LogRate, Plugin};

use crate::effects::{Capabilities, Dependencies, Services, World};

const MAX_INSTANCES: u16 = 8;
const MAX_ERROR_BYTES: usize = 2000;

#[async_trait]
pub trait Function: Send + Sync {
    async fn call(&self, id: &ObjectId, object: String, api_version: String) -> Result<String, String>;
}

pub struct Sandboxed {
    plugin: Plugin,
    config: String,
    capabilities: Arc<Capabilities>,
    /// Apart from those of passes and reviews, which may be waiting for a conversion.
    instances: Semaphore,
    log_rate: Arc<LogRate>,
}

impl Sandboxed {
    pub fn new(plugin: &Plugin, config: String, limits: Limits, services: &Arc<Services>) -> Self {
        Self {
            plugin: plugin.clone(),
            capabilities: Arc::new(Capabilities::none(services.clone(), limits)),
            instances: Semaphore::new(limits.instances.min(MAX_INSTANCES).into()),
            log_rate: Arc::default(),
            config,
        }
    }
}

#[async_trait]
impl Function for Sandboxed {
    async fn call(&self, id: &ObjectId, object: String, api_version: String) -> Result<String, String> {
        let world = Arc::new(World::new(self.capabilities.clone(), id.clone(), Dependencies::new(Arc::new(|_| {}))));
        // The guest runs on a thread of its own, and must stop when nobody waits for it.
        let _stop = world.cancel.clone().drop_guard();
        let _instance = self.instances.acquire().await;
        let Called { result, transcript, .. } =
            self.plugin.convert(world.environment(), object, api_version, self.config.clone()).await;
        transcript.flush(None, Some(&id.short()), Some(&self.log_rate), str::to_owned);
        let result = result.unwrap_or_else(|stopped| Err(format!("the plugin was stopped: {stopped}")));
        result.map_err(|cause| message::shortened(&message::printable(&cause), MAX_ERROR_BYTES))
    }
}
