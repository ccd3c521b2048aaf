//! The calls of a plugin that the API server waits for. The webhook server, `render`, `test` and `diff` all make them here.
//!
//! They share no queue or limit with passes, since a pass may be waiting for the very write that is under review.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use wasmop_model::admission::{Decision, Phase, Request, Scope, declared_kinds};
use wasmop_model::reconciler::Spec;
use wasmop_model::{Kind, ObjectId, message};
use wasmop_sandbox::{Called, LogRate};

use crate::conversion::Converter;
use crate::effects::{Capabilities, Dependencies, Toolbox, World};
use crate::metrics;
use crate::runtime::Runtime;
use crate::setup::{Described, SetupError};

/// With the wait for an instance. It is less than the API server's timeout, so that the user is told the cause.
const TIME_LIMIT: Duration = Duration::from_secs(8);
const MAX_INSTANCES: u16 = 16;
const MAX_ERROR_BYTES: usize = 2000;

/// A Reconciler's plugin as webhooks see it. It holds no watch, so a standby can have one.
pub struct WebhookPlugin {
    pub name: String,
    pub spec: Arc<Spec>,
    pub plugin: Arc<Described>,
    pub capabilities: Arc<Capabilities>,
    pub converter: Option<Arc<Converter>>,
    config: String,
    reviews: Semaphore,
    log_rate: Arc<LogRate>,
}

impl WebhookPlugin {
    /// `tools` are kept where the spec names them.
    pub fn new(
        runtime: &Runtime,
        name: &str,
        spec: Arc<Spec>,
        plugin: Arc<Described>,
        tools: Option<&Toolbox>,
    ) -> Result<Self, SetupError> {
        let instances = spec.limits().instances.min(MAX_INSTANCES).into();
        Ok(Self {
            name: name.into(),
            capabilities: Arc::new(runtime.capabilities(&spec, tools)?),
            config: spec.config_json(),
            reviews: Semaphore::new(instances),
            converter: Converter::new(&plugin, &spec, &runtime.services).map(Arc::new),
            log_rate: Arc::default(),
            spec,
            plugin,
        })
    }

    /// Whether the plugin has asked for such requests, and the Reconciler lets it see this one.
    pub fn sees(&self, phase: Phase, request: &Request) -> Result<bool, String> {
        let Some(declared) = &self.plugin.options.admission else { return Ok(false) };
        let is_declared = phase.operations(declared).contains(&request.operation)
            && declared_kinds(declared, &self.spec).iter().any(|kind| kind.same_kind(&request.resource.kind));
        Ok(is_declared && Scope::of(&request.resource, &self.spec)?.covers(request))
    }

    /// Allows what the plugin is not to see. The error says how the plugin is broken. `prepare` sets up its world.
    pub async fn review(
        &self,
        phase: Phase,
        request: &Request,
        prepare: impl FnOnce(&mut World),
    ) -> Result<Decision, String> {
        if request.is_bookkeeping() || !self.sees(phase, request)? {
            return Ok(Decision::default());
        }
        self.ask(phase, request, prepare).await
    }

    /// Calls the plugin whatever the request is.
    pub async fn ask(
        &self,
        phase: Phase,
        request: &Request,
        prepare: impl FnOnce(&mut World),
    ) -> Result<Decision, String> {
        let review = request.review(&self.config);
        let world = self.world(request.subject(), review.object.as_deref(), prepare);
        world.secrets.lock().learn(&request.old);
        let call = self.plugin.loaded.component.review(world.environment(), phase, review);
        let verdict = self.call(&world, call).await?;
        Decision::of(verdict, phase, request, std::mem::take(&mut world.secrets.lock()))
    }

    /// The object stands where a pass has its parent, so the grants hold in its namespace.
    fn world(&self, object: &Value, text: Option<&str>, prepare: impl FnOnce(&mut World)) -> Arc<World> {
        let dependencies = Dependencies::new(Arc::new(|_| {}));
        let mut world = World::new(self.capabilities.clone(), ObjectId::of(object), dependencies);
        world.log_rate = Some(self.log_rate.clone());
        prepare(&mut world);
        world.prepare_webhook_call();
        let secrets = world.secrets.get_mut();
        secrets.spare(&self.config);
        match Kind::of(object).is_secret() {
            true => secrets.learn(object),
            false => secrets.spare(text.unwrap_or_default()),
        }
        Arc::new(world)
    }

    async fn call<T>(&self, world: &World, call: impl Future<Output = Called<Result<T, String>>>) -> Result<T, String> {
        // The guest runs on a thread of its own, and must stop when nobody waits for it.
        let _stop = world.cancel.clone().drop_guard();
        let in_turn = async {
            let _instance = self.reviews.acquire().await;
            call.await
        };
        let late = |_| format!("it gave no answer within {TIME_LIMIT:?}, which is the limit for a webhook");
        let Called { result, transcript, usage } = timeout(TIME_LIMIT, in_turn).await.map_err(late)?;
        metrics::count_call(&self.name, usage.cpu, usage.peak_memory);
        let (http_refusal, _) = world.finish_call();
        let secrets = world.secrets.lock();
        // Masking passes over short and ordinary values, so nothing that is said of a Secret is logged.
        let is_of_a_secret = world.parent.group.is_empty() && world.parent.kind == "Secret";
        if !is_of_a_secret && (!world.quiet || tracing::enabled!(tracing::Level::DEBUG)) {
            let object = world.parent.short();
            transcript.flush(Some(&self.name), Some(&object), world.log_rate.as_deref(), |text| secrets.mask(text));
        }
        result.unwrap_or_else(|stopped| Err(format!("it was stopped: {stopped}"))).map_err(|cause| {
            let cause = [cause].into_iter().chain(http_refusal).collect::<Vec<_>>().join(": ");
            message::shortened(&message::printable(&secrets.mask(&cause)), MAX_ERROR_BYTES)
        })
    }
}
