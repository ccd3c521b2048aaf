//! Calling a plugin's exports, each time in a fresh instance.

use std::sync::Arc;

use wasmop_model::interface::{Description, Failure, Kind, Request, Response};
use wasmop_model::reconciler::Limits;
use wasmtime::component::Component;

use crate::bindings::{Convert, PluginPre};
use crate::guest::{Guest, supervise};
use crate::{Environment, Sandbox, Stopped, Transcript, Usage};

#[derive(Clone)]
pub struct Plugin {
    pub(crate) sandbox: Sandbox,
    pub(crate) linked: PluginPre<Guest>,
    /// Keeps it known to the compiler, so that another Reconciler shares it.
    pub(crate) _compiled: Arc<Component>,
}

/// The end of a `reconcile` or `finalize`.
pub struct Called {
    /// With the response, whether finalizing is done.
    pub result: Result<Result<(Response, bool), Failure>, Stopped>,
    /// To be flushed once the result's secrets are known.
    pub transcript: Transcript,
    pub usage: Usage,
}

impl Plugin {
    pub async fn describe(&self, target: Option<Kind>, config: String, limits: Limits) -> Result<Description, String> {
        let (plugin, transcript) = (self.clone(), Transcript::new(limits.log_size));
        let call = async move {
            let describe = async {
                let mut store = Guest::store(&plugin.sandbox.0.engine, limits, None, transcript.clone())?;
                let instance = plugin.linked.instantiate_async(&mut store).await?;
                instance
                    .wasmop_plugin_reconciler()
                    .call_describe(&mut store, target.convert().as_ref(), &config)
                    .await
                    .map(Convert::convert)
            };
            let described = supervise(limits, Some(&transcript), describe).await;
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
        let limits = environment.limits;
        let transcript = Transcript::new(limits.log_size);
        let (plugin, log, cancel) = (self.clone(), transcript.clone(), environment.cancel.clone());
        let call = async move {
            let mut started = None;
            let run = async {
                let store =
                    started.insert(Guest::store(&plugin.sandbox.0.engine, limits, Some(environment), log.clone())?);
                let instance = plugin.linked.instantiate_async(&mut *store).await?;
                let request = request.convert();
                let exports = instance.wasmop_plugin_reconciler();
                Ok(match finalize {
                    true => {
                        exports.call_finalize(store, &request).await?.map(|step| (step.response.convert(), step.done))
                    }
                    false => exports.call_reconcile(store, &request).await?.map(|response| (response.convert(), false)),
                }
                .map_err(Convert::convert))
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
