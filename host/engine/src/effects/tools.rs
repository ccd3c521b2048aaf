//! A Reconciler's tools: loaded on first use, kept warm for a while, their results cached.

mod twin;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use futures::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use wasmop_cluster::Task;
use wasmop_model::interface::{Content, Error, Mount, ToolError};
use wasmop_model::reconciler::{Artifact, Limits};
use wasmop_sandbox::{Mounted, Mounts, Tool, WarmTool};

use super::World;
use super::sources::OpenTree;
use crate::loader::{Loaded, Loader};
use crate::turns::Server;

const IDLE: Duration = Duration::from_mins(1);
/// After a failure to load, so that many parents do not make as many pulls.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const CACHED_BYTES: usize = 32 << 20;

type Output = Result<Vec<u8>, ToolError>;
type Loading = Shared<BoxFuture<'static, Result<Loaded<Tool>, (String, Instant)>>>;

#[derive(Clone, Default)]
pub struct Toolbox(BTreeMap<String, Arc<Slot>>);

struct Slot {
    artifact: Artifact,
    loader: Arc<Loader>,
    limits: Limits,
    /// The digest that its tag is held at.
    pinned: Mutex<Option<String>>,
    /// When a replacement last failed to load.
    refused_at: Mutex<Option<Instant>>,
    loading: Mutex<Option<Loading>>,
    replacement: Mutex<Option<Loading>>,
    running: Semaphore,
    warm: Mutex<VecDeque<Warm>>,
    results: Mutex<Results>,
}

/// An idle instance.
struct Warm {
    purpose: Purpose,
    instance: WarmTool,
    until: Instant,
    _expiry: Task,
}

/// The runs that an instance may serve.
#[derive(PartialEq)]
struct Purpose {
    /// A run may end after the tool has been replaced.
    digest: String,
    /// An instance may remember what it has read.
    repositories: Vec<String>,
}

/// In memory only: arguments and output may hold secrets.
#[derive(Default)]
struct Results {
    by_input: HashMap<String, Output>,
    oldest_first: VecDeque<(String, usize)>,
    bytes: usize,
}

impl Toolbox {
    /// A tool that is in `previous` and has not changed stays loaded.
    pub fn new(tools: &BTreeMap<String, Artifact>, loader: &Arc<Loader>, previous: Option<&Self>) -> Self {
        let slot = |(name, artifact): (&String, &Artifact)| {
            let unchanged =
                previous.and_then(|previous| previous.0.get(name)).filter(|slot| slot.artifact == *artifact);
            (name.clone(), unchanged.cloned().unwrap_or_else(|| Arc::new(Slot::new(artifact, loader))))
        };
        Self(tools.iter().map(slot).collect())
    }

    pub fn pin(&self, digest_of: impl Fn(&Artifact) -> Option<String>) {
        self.0.values().for_each(|slot| *slot.pinned.lock() = digest_of(&slot.artifact));
    }

    /// Of the tools that have been loaded.
    pub fn digests(&self) -> impl Iterator<Item = (Artifact, String)> {
        self.0.values().filter_map(|slot| Some((slot.artifact.clone(), slot.outcome()?.ok()?.digest)))
    }

    /// A polled tag may have moved, and which digest it gives must be known before the first call.
    pub async fn load_polled(&self) {
        join_all(self.0.values().filter(|slot| slot.artifact.poll.is_some()).map(|slot| slot.load())).await;
    }

    /// Changes whenever a tool does, other than a local file that is rewritten.
    pub fn identity(&self) -> String {
        let polled = |slot: &Slot| slot.artifact.poll.and_then(|_| Some(slot.outcome()?.ok()?.digest));
        let line = |(name, slot): (&String, &Arc<Slot>)| {
            format!("{name} {} {}\n", slot.artifact.source, polled(slot).unwrap_or_default())
        };
        self.0.iter().map(line).collect()
    }

    pub fn failed_sources(&self) -> Vec<String> {
        let failed = self.0.values().filter(|slot| matches!(slot.outcome(), Some(Err(_))));
        failed.map(|slot| slot.artifact.source.clone()).collect()
    }

    /// Ends when a tool has finished loading, or `reload_moved` has something to do.
    pub async fn changed(&self) {
        let mut slots: FuturesUnordered<_> = self.0.values().map(|slot| slot.changed()).collect();
        if slots.next().await.is_none() {
            std::future::pending().await
        }
    }

    /// Starts to replace each loaded tool whose file or followed tag has moved. True once a
    /// replacement has taken over.
    pub async fn reload_moved(&self) -> bool {
        let mut replaced = false;
        for (name, slot) in &self.0 {
            replaced |= slot.follow_source().await.unwrap_or_else(|cause| {
                tracing::warn!(tool = name, cause, "keeping the last good tool");
                false
            });
        }
        replaced
    }
}

impl Slot {
    fn new(artifact: &Artifact, loader: &Arc<Loader>) -> Self {
        let limits = artifact.limits.clone().unwrap_or_default().or(Limits::TOOL);
        Self {
            artifact: artifact.clone(),
            loader: loader.clone(),
            limits,
            pinned: Mutex::default(),
            refused_at: Mutex::default(),
            loading: Mutex::default(),
            replacement: Mutex::default(),
            running: Semaphore::new(limits.instances.into()),
            warm: Mutex::default(),
            results: Mutex::default(),
        }
    }

    fn load(&self) -> Loading {
        let mut loading = self.loading.lock();
        loading.take_if(|loading| matches!(loading.peek(), Some(Err((_, at))) if at.elapsed() > RETRY_AFTER));
        loading.get_or_insert_with(|| self.start_loading()).clone()
    }

    /// None until it has been used, and while it loads.
    fn outcome(&self) -> Option<Result<Loaded<Tool>, (String, Instant)>> {
        self.loading.lock().clone().and_then(FutureExt::now_or_never)
    }

    fn start_loading(&self) -> Loading {
        let (loader, artifact, pinned) = (self.loader.clone(), self.artifact.clone(), self.pinned.lock().clone());
        // A task of its own, so that compiling goes on if the call that began it runs out of time.
        let task = tokio::spawn(async move {
            loader.pinned_tool(&artifact, pinned.as_deref()).await.map_err(|error| error.to_string())
        });
        task.map(|done| done.unwrap_or_else(|error| Err(error.to_string())).map_err(|cause| (cause, Instant::now())))
            .boxed()
            .shared()
    }

    async fn changed(&self) {
        let replacement = self.replacement.lock().clone();
        let unfinished = self.loading.lock().clone().filter(|loading| loading.peek().is_none());
        if let Some(loading) = replacement.or(unfinished) {
            loading.await.ok();
            return;
        }
        let Some(Ok(current)) = self.outcome() else { return std::future::pending().await };
        if self.pinned.lock().as_ref().is_some_and(|pinned| *pinned != current.digest) {
            return tokio::time::sleep(RETRY_AFTER).await;
        }
        current.origin.poll_due(&self.artifact).await;
    }

    /// Never waits for a replacement to compile: a later call finds it done.
    async fn follow_source(&self) -> Result<bool, String> {
        let Some(Ok(current)) = self.outcome() else { return Ok(false) };
        let Some(replacement) = self.replacement.lock().clone() else {
            let strays = self.pinned.lock().as_ref().is_some_and(|pinned| *pinned != current.digest)
                && self.refused_at.lock().is_none_or(|at| at.elapsed() > RETRY_AFTER);
            if strays || self.loader.has_moved(&self.artifact, &current.origin).await {
                *self.replacement.lock() = Some(self.start_loading());
            }
            return Ok(false);
        };
        let Some(loaded) = replacement.clone().now_or_never() else { return Ok(false) };
        *self.replacement.lock() = None;
        *self.refused_at.lock() = loaded.as_ref().err().map(|(_, at)| *at);
        let loaded = loaded.map_err(|(cause, _)| cause)?;
        *self.loading.lock() = Some(replacement);
        Ok(loaded.digest != current.digest)
    }

    async fn run(self: &Arc<Self>, trees: &[OpenTree], mounts: Mounts, arguments: String) -> Result<Output, Error> {
        let loaded = self.load().await.map_err(|(cause, _)| Error::unavailable(cause))?;
        let input =
            wasmop_model::oci::sha256(format!("{}\n{}\n{arguments}", loaded.digest, mounts.identity()).as_bytes());
        let cached = || self.results.lock().by_input.get(&input).cloned();
        if let Some(output) = cached() {
            return Ok(output);
        }
        let _running = self.running.acquire().await.map_err(Error::unavailable)?;
        // Many parents ask for the same at once, after a commit.
        if let Some(output) = cached() {
            return Ok(output);
        }
        let repositories = trees.iter().map(|open| open.url.clone()).collect();
        let purpose = Purpose { digest: loaded.digest.clone(), repositories };
        let ran = loaded.component.run(self.take_warm(&purpose), self.limits, mounts, arguments).await;
        let (output, instance) = ran.map_err(Error::invalid)?;
        self.keep_warm(purpose, instance);
        if !trees.iter().any(|open| open.tree.has_missed()) {
            self.results.lock().insert(input, output.clone());
        }
        Ok(output)
    }

    fn take_warm(&self, purpose: &Purpose) -> Option<WarmTool> {
        let mut warm = self.warm.lock();
        let index = warm.iter().position(|idle| idle.purpose == *purpose)?;
        warm.remove(index).map(|idle| idle.instance)
    }

    fn keep_warm(self: &Arc<Self>, purpose: Purpose, instance: WarmTool) {
        let (slot, until) = (Arc::downgrade(self), Instant::now() + IDLE);
        let expiry = Task::spawn(async move {
            tokio::time::sleep_until(until).await;
            slot.upgrade().inspect(|slot| slot.warm.lock().retain(|idle| idle.until > until));
        });
        let mut warm = self.warm.lock();
        warm.push_front(Warm { purpose, instance, until, _expiry: expiry });
        warm.truncate(self.limits.instances.into());
    }
}

impl Results {
    fn insert(&mut self, input: String, output: Output) {
        const OVERHEAD: usize = 256;
        let size = OVERHEAD + output.as_ref().map_or_else(|error| format!("{error:?}").len(), Vec::len);
        self.bytes += size;
        self.by_input.insert(input.clone(), output);
        self.oldest_first.push_back((input, size));
        while let Some((input, size)) = self.oldest_first.pop_front_if(|_| self.bytes > CACHED_BYTES) {
            self.by_input.remove(&input);
            self.bytes -= size;
        }
    }
}

impl World {
    pub async fn run_tool(&self, name: &str, mounts: Vec<Mount>, arguments: String) -> Result<Output, Error> {
        if self.tape.is_none() {
            return self.run_mounted(name, mounts, arguments).await;
        }
        let output = self.run_mounted(name, mounts.clone(), arguments.clone()).await?;
        self.note_tool_made(name, &mounts, &arguments, &output).await;
        Ok(output)
    }

    async fn run_mounted(&self, name: &str, mounts: Vec<Mount>, arguments: String) -> Result<Output, Error> {
        let unknown =
            || Error::not_found(format!("the Reconciler has no tool called {name:.80}; add it to spec.tools"));
        let slot = self.capabilities.tools.0.get(name).ok_or_else(unknown)?;
        let (mut mounted, mut trees) = (Mounts::default(), Vec::new());
        for Mount { path, content } in mounts {
            let content = match content {
                Content::File(bytes) => Mounted::File(bytes),
                Content::Tree(handle) => {
                    let open = self.tree(&handle)?;
                    trees.push(open.clone());
                    Mounted::Tree(open.tree)
                }
            };
            mounted.insert(&path, content).map_err(Error::invalid)?;
        }
        let loading = slot.load();
        if loading.peek().is_none() {
            // A failure is kept, and the run reports it.
            self.turn.wait_for(Server::Other(slot.artifact.source.clone()), loading).await.ok();
        }
        let output = slot.run(&trees, mounted, arguments).await;
        // A tool may take what it cannot see for absent, and go on.
        for open in &trees {
            self.check_submodules(open)?;
        }
        output.map_err(|error| Error {
            message: format!(
                "the tool {name}: {}",
                error.message.replace("raise limits.", &format!("raise spec.tools.{name}.limits."))
            ),
            ..error
        })
    }
}
