//! Running a tool, in a fresh instance or a warm one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmop_model::interface::ToolError;
use wasmop_model::reconciler::{Limits, Size};
use wasmtime::Store;
use wasmtime::component::Component;

use crate::bindings::types::{Entry, EntryKind};
use crate::bindings::{self, Convert, ToolPre, files};
use crate::guest::{Guest, supervise};
use crate::{Mounts, Sandbox, Stopped, Transcript};

/// The most that a tool is handed at once, so that it can set that much memory aside.
const MAX_INPUT: Size = Size(32 << 20);
/// An instance's wall clock stands still and its memory never shrinks, so even a busy one is retired.
const MAX_AGE: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub struct Tool {
    pub(crate) sandbox: Sandbox,
    pub(crate) linked: ToolPre<Guest>,
    /// Keeps it known to the compiler, so that another Reconciler shares it.
    pub(crate) _compiled: Arc<Component>,
}

/// An instance that has run and can run again.
pub struct WarmTool {
    store: Store<Guest>,
    instance: bindings::Tool,
    started: Instant,
}

impl Tool {
    /// Gives the tool's answer, and the instance to pass to the next run.
    pub async fn run(
        &self,
        warm: Option<WarmTool>,
        limits: Limits,
        mounts: Mounts,
        arguments: String,
    ) -> Result<(Result<Vec<u8>, ToolError>, WarmTool), Stopped> {
        if arguments.len() > MAX_INPUT.bytes() {
            return Err(Stopped::Exceeded(format!("its arguments are over the limit of {MAX_INPUT}")));
        }
        let tool = self.clone();
        let warm = warm.filter(|warm| warm.started.elapsed() < MAX_AGE);
        let transcript =
            warm.as_ref().map_or_else(|| Transcript::new(limits.log_size), |warm| warm.store.data().transcript.clone());
        let call = async move {
            let run = async {
                let mut warm = match warm {
                    Some(warm) => warm,
                    None => tool.instantiate(limits, transcript.clone()).await?,
                };
                let guest = warm.store.data_mut();
                guest.meter.restart_clock();
                guest.mounts = mounts;
                let output = warm.instance.wasmop_plugin_transform().call_run(&mut warm.store, &arguments).await?;
                warm.store.data_mut().mounts = Mounts::default();
                Ok((output.convert(), warm))
            };
            let ran = supervise(limits, None, run).await;
            // What a tool prints may quote the Secrets in a repository, which the host cannot know.
            transcript.discard();
            ran
        };
        self.sandbox.off_runtime(call).await.flatten()
    }

    async fn instantiate(&self, limits: Limits, transcript: Transcript) -> wasmtime::Result<WarmTool> {
        let mut store = Guest::store(&self.sandbox.0.engine, limits, None, None, transcript)?;
        let instance = self.linked.instantiate_async(&mut store).await?;
        Ok(WarmTool { store, instance, started: Instant::now() })
    }
}

impl files::Host for Guest {
    fn kind_of(&mut self, path: String) -> Option<EntryKind> {
        self.mounts.kind_of(&path).convert()
    }

    fn real_path(&mut self, path: String) -> Option<String> {
        self.mounts.real_path(&path)
    }

    fn entries(&mut self, folder: String) -> Result<Vec<Entry>, String> {
        self.mounts.entries(&folder).convert()
    }

    fn read(&mut self, path: String) -> Result<Vec<u8>, String> {
        let content = self.mounts.read(&path)?;
        if content.len() > MAX_INPUT.bytes() {
            return Err(format!("{path} is over the limit of {MAX_INPUT} for a file that a tool reads"));
        }
        Ok(content)
    }
}
