//! Running components: compiled in a child process, called off the async runtime, within limits.

mod bindings;
mod compile;
mod engine;
mod guest;
mod http;
mod imports;
mod log_rate;
mod meter;
mod mounts;
mod outside;
pub mod packed;
mod plugin;
mod shape;
mod stopwatch;
mod threads;
mod ticker;
mod tool;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use compile::Compiler;
pub use compile::{CompileError, compile_standard_input};
use guest::Guest;
pub use guest::fresh_seed;
pub use log_rate::LogRate;
pub use meter::{Stopped, Usage};
pub use mounts::{Mounted, Mounts};
pub use outside::{Environment, HttpError, Outside};
pub use plugin::{Called, Plugin};
pub use shape::{Role, Shape};
use threads::Threads;
use ticker::Ticker;
pub use tool::{Tool, WarmTool};
pub use transcript::Transcript;
use wasmop_registry::Cache;
use wasmtime::Engine;
use wasmtime::component::Linker;

use crate::bindings::{PluginPre, ToolPre};

/// How many plugin calls may run at once in the whole host. The caller sees to both limits.
pub const MAX_RUNNING: usize = 64;
/// How many more may wait for a slow server.
pub const MAX_WAITING: usize = 256;

#[derive(Clone)]
pub struct Sandbox(Arc<Runtime>);

struct Runtime {
    engine: Engine,
    linker: Linker<Guest>,
    compiler: Compiler,
    threads: Threads,
    ticker: Ticker,
}

impl Sandbox {
    pub fn new(cache: Cache, compile_timeout: Duration) -> anyhow::Result<Self> {
        let engine = engine::for_running()?;
        Ok(Self(Arc::new(Runtime {
            linker: guest::linker(&engine)?,
            compiler: Compiler::new(engine.clone(), cache, compile_timeout),
            threads: Threads::default(),
            ticker: Ticker::start(engine.clone())?,
            engine,
        })))
    }

    pub async fn plugin(&self, wasm: Vec<u8>) -> Result<Plugin, CompileError> {
        let split = tokio::task::spawn_blocking(|| packed::split(wasm)).await.map_err(compile::failed)?;
        let (code, files) = split.map_err(CompileError::Shape)?;
        let compiled = self.0.compiler.compile(code, Role::Plugin).await?;
        let linked =
            self.0.linker.instantiate_pre(&compiled).and_then(PluginPre::new).map_err(CompileError::mismatch)?;
        Ok(Plugin {
            sandbox: self.clone(),
            linked,
            files: Arc::new(files),
            logged: Arc::default(),
            _compiled: compiled,
        })
    }

    pub async fn tool(&self, wasm: Vec<u8>) -> Result<Tool, CompileError> {
        let compiled = self.0.compiler.compile(wasm, Role::Tool).await?;
        let linked = self.0.linker.instantiate_pre(&compiled).and_then(ToolPre::new).map_err(CompileError::mismatch)?;
        Ok(Tool { sandbox: self.clone(), linked, _compiled: compiled })
    }

    /// Runs guest code on a thread of its own, so that it never holds up the async runtime and
    /// the thread's CPU clock is the guest's.
    async fn off_runtime<T: Send + 'static>(
        &self,
        call: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Stopped> {
        let (sandbox, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let thread = self.0.threads.run(move || {
            let _ticking = sandbox.0.ticker.keep_ticking();
            runtime.block_on(call)
        });
        thread.await.map_err(|error| Stopped::Crashed(error.to_string()))
    }
}
