//! Calling a plugin's exports, each time in a fresh instance.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use wasmop_model::admission::Phase;
use wasmop_model::interface::{Description, Failure, Kind, Request, Response, Review, Verdict};
use wasmop_model::reconciler::Limits;
use wasmop_sources::Tree;
use wasmtime::Store;
use wasmtime::component::Component;

use crate::bindings::{Convert, PluginPre, admission, conversion};
use crate::guest::{Guest, supervise};
use crate::{Environment, Sandbox, Stopped, Transcript, Usage};

#[derive(Clone)]
pub struct Plugin {
    pub(crate) sandbox: Sandbox,
    pub(crate) linked: PluginPre<Guest>,
    /// Its packed files, of which there may be none.
    pub files: Arc<Tree>,
    /// What `describe` has logged. It is called many times, and would say the same each time.
    pub(crate) logged: Arc<Mutex<HashSet<String>>>,
    /// Keeps it known to the compiler, so that another Reconciler shares it.
    pub(crate) _compiled: Arc<Component>,
}

/// The end of a call. That of `reconcile` or `finalize` has the response, with whether finalizing is done.
pub struct Called<T = Result<(Response, bool), Failure>> {
    pub result: Result<T, Stopped>,
    /// To be flushed once the result's secrets are known.
    pub transcript: Transcript,
    pub usage: Usage,
}

impl Plugin {
    pub(crate) fn store(
        &self,
        limits: Limits,
        environment: Option<Environment>,
        transcript: Transcript,
    ) -> wasmtime::Result<Store<Guest>> {
        Guest::store(&self.sandbox.0.engine, limits, environment, Some(self.files.clone()), transcript)
    }

    pub async fn describe(&self, target: Option<Kind>, config: String, limits: Limits) -> Result<Description, String> {
        let (plugin, transcript) = (self.clone(), Transcript::new(limits.log_size));
        let call = async move {
            let describe = async {
                let mut store = plugin.store(limits, None, transcript.clone())?;
                let instance = plugin.linked.instantiate_async(&mut store).await?;
                instance
                    .wasmop_plugin_reconciler()
                    .call_describe(&mut store, target.convert().as_ref(), &config)
                    .await
                    .map(Convert::convert)
            };
            let described = supervise(limits, Some(&transcript), describe).await;
            transcript.drop_repeats(&mut plugin.logged.lock());
            transcript.flush(None, None, None, str::to_owned);
            described
        };
        self.sandbox
            .off_runtime(call)
            .await
            .flatten()
            .map_err(|stopped| format!("the plugin was stopped while describing itself: {stopped}"))?
    }

    pub async fn call(&self, environment: Environment, request: Request, finalize: bool) -> Called {
        self.run(environment, move |linked, store| {
            Box::pin(async move {
                let instance = linked.instantiate_async(&mut *store).await?;
                let request = request.convert();
                let exports = instance.wasmop_plugin_reconciler();
                Ok(match finalize {
                    true => {
                        exports.call_finalize(store, &request).await?.map(|step| (step.response.convert(), step.done))
                    }
                    false => exports.call_reconcile(store, &request).await?.map(|response| (response.convert(), false)),
                }
                .map_err(Convert::convert))
            })
        })
        .await
    }

    pub fn exports_admission(&self) -> bool {
        admission::GuestIndices::new(self.linked.instance_pre()).is_ok()
    }

    pub fn exports_conversion(&self) -> bool {
        conversion::GuestIndices::new(self.linked.instance_pre()).is_ok()
    }

    pub async fn review(
        &self,
        environment: Environment,
        phase: Phase,
        review: Review,
    ) -> Called<Result<Verdict, String>> {
        self.run(environment, move |linked, store| {
            Box::pin(async move {
                let instance = linked.instance_pre().instantiate_async(&mut *store).await?;
                let exports = admission::GuestIndices::new(linked.instance_pre())?.load(&mut *store, &instance)?;
                let review = review.convert();
                let verdict = match phase {
                    Phase::Mutate => exports.call_mutate(store, &review).await?,
                    Phase::Validate => exports.call_validate(store, &review).await?,
                };
                Ok(verdict.convert())
            })
        })
        .await
    }

    pub async fn convert(
        &self,
        environment: Environment,
        object: String,
        api_version: String,
        config: String,
    ) -> Called<Result<String, String>> {
        self.run(environment, move |linked, store| {
            Box::pin(async move {
                let instance = linked.instance_pre().instantiate_async(&mut *store).await?;
                let exports = conversion::GuestIndices::new(linked.instance_pre())?.load(&mut *store, &instance)?;
                exports.call_convert(store, &object, &api_version, &config).await
            })
        })
        .await
    }

    async fn run<T: Send + 'static, Export>(&self, environment: Environment, export: Export) -> Called<T>
    where
        Export: for<'a> FnOnce(&'a PluginPre<Guest>, &'a mut Store<Guest>) -> BoxFuture<'a, wasmtime::Result<T>>,
        Export: Send + 'static,
    {
        let limits = environment.limits;
        let transcript = Transcript::new(limits.log_size);
        let (plugin, log, cancel) = (self.clone(), transcript.clone(), environment.cancel.clone());
        let call = async move {
            let mut started = None;
            let run = async {
                let store = started.insert(plugin.store(limits, Some(environment), log.clone())?);
                export(&plugin.linked, store).await
            };
            let result = cancel.run_until_cancelled(supervise(limits, Some(&log), run)).await;
            let result = result.unwrap_or(Err(Stopped::Cancelled));
            (result, started.map(|store| store.data().meter.usage()).unwrap_or_default())
        };
        let ended = self.sandbox.off_runtime(call).await;
        let (result, usage) = ended.unwrap_or_else(|stopped| (Err(stopped), Usage::default()));
        Called { result, transcript, usage }
    }
}
