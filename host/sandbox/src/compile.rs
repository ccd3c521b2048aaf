//! Compiling in a child process, one at a time. Compiling leaves a hundred megabytes behind, and
//! a component can be made to crash the compiler or keep it busy.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use wasmop_registry::Cache;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::{Role, Shape};

const MAX_MEMORY: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("{0}")]
    Shape(String),
    #[error("it does not fit this host's wasmop:plugin interface: {0}")]
    Mismatch(String),
    #[error("compiling it failed: {0}")]
    Failed(String),
    #[error(
        "the system does not let its compiled code in {0} run; the cache is probably on a `noexec` mount, so name \
         another folder with --cache-dir"
    )]
    NotExecutable(String),
    #[error("compiling it took longer than {0:?}; raise --compile-timeout")]
    TimedOut(Duration),
}

pub(crate) struct Compiler {
    engine: Engine,
    cache: Cache,
    timeout: Duration,
    /// Held while compiling. It holds what has run out of time, which would take every turn if it were tried again.
    turn: tokio::sync::Mutex<HashSet<String>>,
    loaded: parking_lot::Mutex<HashMap<String, Weak<Component>>>,
}

impl CompileError {
    pub(crate) fn mismatch(error: wasmtime::Error) -> Self {
        Self::Mismatch(format!("{error:#}"))
    }
}

pub(crate) fn failed(cause: impl ToString) -> CompileError {
    CompileError::Failed(cause.to_string())
}

impl Compiler {
    pub(crate) fn new(engine: Engine, cache: Cache, timeout: Duration) -> Self {
        Self { engine, cache, timeout, turn: tokio::sync::Mutex::default(), loaded: parking_lot::Mutex::default() }
    }

    pub(crate) async fn compile(&self, wasm: Vec<u8>, role: Role) -> Result<Arc<Component>, CompileError> {
        let mut settings = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut settings);
        let examine = move || {
            Shape::of(&wasm)?.check(role)?;
            Ok((format!("compiled/{:x}/{}", settings.finish(), wasmop_model::oci::sha256(&wasm)), wasm))
        };
        let (key, wasm) = tokio::task::spawn_blocking(examine).await.map_err(failed)?.map_err(CompileError::Shape)?;
        if let Some(component) = self.known(&key).await? {
            return Ok(component);
        }
        let mut too_slow = self.turn.lock().await;
        if let Some(component) = self.known(&key).await? {
            return Ok(component);
        }
        if too_slow.contains(&key) {
            return Err(CompileError::TimedOut(self.timeout));
        }
        let Ok(compiled) = tokio::time::timeout(self.timeout, compile_in_child(wasm)).await else {
            too_slow.insert(key);
            return Err(CompileError::TimedOut(self.timeout));
        };
        let compiled = compiled?;
        let (cache, entry) = (self.cache.clone(), key.clone());
        let path =
            tokio::task::spawn_blocking(move || cache.put(&entry, &compiled)).await.map_err(failed)?.map_err(failed)?;
        self.map(&key, &path).map_err(|error| unloadable(&path, &error))
    }

    /// From memory, or from a cache entry that is whole.
    async fn known(&self, key: &str) -> Result<Option<Arc<Component>>, CompileError> {
        if let Some(component) = self.loaded.lock().get(key).and_then(Weak::upgrade) {
            return Ok(Some(component));
        }
        let (cache, entry) = (self.cache.clone(), key.to_owned());
        let path = tokio::task::spawn_blocking(move || cache.get(&entry)).await.map_err(failed)?;
        let Some(path) = path else { return Ok(None) };
        match self.map(key, &path).map_err(|error| unloadable(&path, &error)) {
            // Compiling it again would not help.
            Err(error @ CompileError::NotExecutable(_)) => Err(error),
            mapped => Ok(mapped.ok()),
        }
    }

    #[allow(unsafe_code)]
    fn map(&self, key: &str, path: &Path) -> wasmtime::Result<Arc<Component>> {
        // SAFETY: our own compiler made the file, the cache has just written it or checked its
        // checksum, and the cache never changes a file in place.
        let component = Arc::new(unsafe { Component::deserialize_file(&self.engine, path) }?);
        let mut loaded = self.loaded.lock();
        loaded.retain(|_, component| component.strong_count() > 0);
        loaded.insert(key.into(), Arc::downgrade(&component));
        Ok(component)
    }
}

fn unloadable(path: &Path, error: &wasmtime::Error) -> CompileError {
    let causes = format!("{error:#}");
    let is_denied = [Errno::ACCESS, Errno::PERM].iter().any(|denial| causes.ends_with(&denial.to_string()));
    if is_denied && causes.contains("make memory executable") {
        return CompileError::NotExecutable(path.display().to_string());
    }
    failed(causes)
}

async fn compile_in_child(wasm: Vec<u8>) -> Result<Vec<u8>, CompileError> {
    // On Linux this is the running program, even if its file has since been replaced.
    let program = Some(Path::new("/proc/self/exe"))
        .filter(|path| path.exists())
        .map_or_else(std::env::current_exe, |path| Ok(path.into()));
    let mut command = tokio::process::Command::new(program.map_err(failed)?);
    command.arg0("wasmop").arg("compile").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().map_err(failed)?;
    if let Some(mut input) = child.stdin.take() {
        // If the child has died, its exit status says more than the broken pipe.
        input.write_all(&wasm).await.ok();
    }
    drop(wasm);
    let output = child.wait_with_output().await.map_err(failed)?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(_) => Err(failed(format!(
            "{:.500}",
            String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ")
        ))),
        None => Err(failed(format!("the compiler process died ({}); it may need more memory", output.status))),
    }
}

/// The child's side: a component on standard input, and its compiled form on standard output.
pub fn compile_standard_input() -> anyhow::Result<()> {
    // When memory runs out, the kernel should take the compiler and spare the host.
    std::fs::write("/proc/self/oom_score_adj", "1000").ok();
    let inherited = getrlimit(Resource::Data);
    setrlimit(
        Resource::Data,
        Rlimit { current: Some(inherited.current.unwrap_or(u64::MAX).min(MAX_MEMORY)), ..inherited },
    )?;
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    Ok(std::io::stdout().write_all(&super::engine::for_compiling()?.precompile_component(&wasm)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_may_not_run_names_the_mount_and_any_other_failure_its_cause() {
        let message = |cause: Errno| {
            let error = wasmtime::Error::from(cause).context("unable to make memory executable");
            unloadable(Path::new("/cache/a"), &error).to_string()
        };
        let denied = message(Errno::ACCESS);
        assert!(denied.contains("/cache/a") && denied.contains("`noexec`"), "{denied}");
        let other = message(Errno::NOMEM);
        assert!(other.ends_with(&Errno::NOMEM.to_string()) && !other.contains("noexec"), "{other}");
    }
}
