//! The plugins that answer webhooks in this process. They follow the Reconcilers and what the leader records of them,
//! so that every replica and shard answers alike.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use wasmop_cluster::Task;
use wasmop_engine::conversion::Converter;
use wasmop_engine::effects::Toolbox;
use wasmop_engine::loader::Loaded;
use wasmop_engine::{Described, SetupError, WebhookPlugin, metrics};
use wasmop_model::reconciler::{Artifact, Checkpoint, LastGood, ReconcilerMode, Spec};
use wasmop_sandbox::Plugin;

use crate::host::Host;
use crate::source::{Entry, Source};
use crate::status_store::StatusStore;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// By the Reconciler's name. None until the Reconcilers have been read.
#[derive(Clone, Default)]
pub struct WebhookPlugins(watch::Sender<Option<HashMap<String, Slot>>>);

#[derive(Clone)]
pub struct Revisions {
    /// The last good one, which admits. A candidate does so only once its rollout is complete.
    pub stable: Arc<WebhookPlugin>,
    /// The one that the spec names, if it can be loaded. Its CRDs are those in the cluster.
    pub newest: Arc<WebhookPlugin>,
}

struct Slot {
    entry: watch::Sender<Entry>,
    /// None until the first attempt to load has ended.
    revisions: Option<Result<Revisions, String>>,
    _follower: Task,
}

struct Follower {
    name: String,
    host: Arc<Host>,
    store: StatusStore,
    checkpoint: Checkpoint,
    /// What the spec's source stood for when it was last read.
    loaded: Option<(Artifact, Loaded<Plugin>)>,
    revisions: Option<Revisions>,
}

impl WebhookPlugins {
    /// Waits for a plugin that is being loaded.
    pub async fn get(&self, reconciler: &str) -> Result<Revisions, String> {
        let revisions = |slots: &Option<HashMap<String, Slot>>| match slots.as_ref()?.get(reconciler) {
            Some(slot) => slot.revisions.clone(),
            None => Some(Err("this host has no Reconciler of that name".into())),
        };
        let mut slots = self.0.subscribe();
        let found = slots.wait_for(|slots| revisions(slots).is_some()).await;
        found.ok().and_then(|slots| revisions(&slots)).unwrap_or_else(|| Err("the host is stopping".into()))
    }

    /// Ends at the first change after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut slots = self.0.subscribe();
        async move { slots.changed().await.unwrap_or_default() }
    }

    /// Whether the Reconciler is suspended, observing or going. That holds before anything has been loaded.
    pub fn is_resting(&self, reconciler: &str) -> bool {
        let slots = self.0.borrow();
        let Some(slot) = slots.as_ref().and_then(|slots| slots.get(reconciler)) else { return false };
        let entry = slot.entry.borrow();
        entry.deleting || entry.reconciler.spec.as_ref().is_ok_and(|spec| spec.mode != ReconcilerMode::Active)
    }

    /// Never returns.
    pub async fn follow(self, host: Host, mut source: Source) {
        let host = Arc::new(host);
        loop {
            let mut entries = source.next(&host.reconcilers).await;
            entries.retain(|entry| entry.elsewhere.is_none());
            self.update(&host, |slots| {
                let mut earlier = std::mem::take(slots);
                for entry in entries {
                    let name = entry.reconciler.name.clone();
                    let slot = match earlier.remove(&name).filter(|slot| slot.entry.borrow().uid == entry.uid) {
                        Some(slot) => {
                            slot.entry.send_if_modified(|known| std::mem::replace(known, entry) != *known);
                            slot
                        }
                        None => self.start(&host, &source, entry),
                    };
                    slots.insert(name, slot);
                }
                for name in earlier.keys() {
                    metrics::forget(name);
                }
            });
        }
    }

    fn update(&self, host: &Host, change: impl FnOnce(&mut HashMap<String, Slot>)) {
        self.0.send_modify(|slots| {
            let slots = slots.get_or_insert_default();
            change(slots);
            if slots.values().all(|slot| slot.revisions.is_some()) {
                host.readiness.mark_webhooks_loaded();
            }
        });
    }

    fn start(&self, host: &Arc<Host>, source: &Source, entry: Entry) -> Slot {
        let (name, plugins) = (entry.reconciler.name.clone(), self.clone());
        let follower = Follower {
            store: StatusStore::new(host, source, &name),
            name: name.clone(),
            host: host.clone(),
            checkpoint: Checkpoint::default(),
            loaded: None,
            revisions: None,
        };
        let (entry, entries) = watch::channel(entry);
        let task = Task::spawn(async move { metrics::on_behalf_of(&name, follower.run(entries, plugins)).await });
        Slot { entry, revisions: None, _follower: task }
    }
}

impl Follower {
    async fn run(mut self, mut entries: watch::Receiver<Entry>, plugins: WebhookPlugins) {
        let mut delay = FIRST_RETRY;
        loop {
            let entry = entries.borrow_and_update().clone();
            let is_settled = self.load(&entry).await;
            let revisions = self.revisions.clone().ok_or_else(|| is_settled.clone().err().unwrap_or_default());
            plugins.update(&self.host, |slots| {
                if let Some(slot) = slots.get_mut(&self.name) {
                    slot.revisions = Some(revisions);
                }
            });
            let retry = (is_settled != Ok(true)).then(|| Instant::now() + delay);
            delay = if retry.is_some() { (delay * 2).min(LONGEST_RETRY) } else { FIRST_RETRY };
            tokio::select! {
                _ = entries.changed() => delay = FIRST_RETRY,
                () = self.until_moved() => delay = FIRST_RETRY,
                Some(()) = OptionFuture::from(retry.map(sleep_until)) => {}
            }
        }
    }

    /// Ends when the plugin's file or tag has moved, or the leader has recorded other digests.
    async fn until_moved(&mut self) {
        loop {
            let poll = self.loaded.as_ref().map(|(artifact, loaded)| loaded.origin.poll_due(artifact));
            let tools = self.revisions.as_ref().map(|held| &held.stable.capabilities.tools);
            let is_due = tokio::select! {
                Some(()) = OptionFuture::from(tools.map(Toolbox::changed)) => {
                    OptionFuture::from(tools.map(Toolbox::reload_moved)).await;
                    false
                }
                () = self.store.changed() => false,
                Some(()) = OptionFuture::from(poll) => true,
            };
            if is_due && let Some((artifact, loaded)) = &self.loaded {
                // The look is spent once it is asked for, so no other event may cut it short and lose the answer.
                let (artifact, loaded) = (artifact.clone(), loaded.clone());
                self.loaded = None;
                if self.host.runtime.loader.has_moved(&artifact, &loaded.origin).await {
                    return;
                }
                self.loaded = Some((artifact, loaded));
            }
            if self.read_checkpoint().await {
                return;
            }
        }
    }

    /// True if it names other plugins than before.
    async fn read_checkpoint(&mut self) -> bool {
        let Ok(new) = self.store.checkpoint().await else {
            tokio::time::sleep(FIRST_RETRY * 10).await;
            return false;
        };
        let old = std::mem::replace(&mut self.checkpoint, new);
        let candidate = |checkpoint: &Checkpoint| checkpoint.open_rollout().map(|rollout| rollout.digest.clone());
        let newest = |checkpoint: &Checkpoint| {
            candidate(checkpoint).or_else(|| Some(checkpoint.last_good.as_ref()?.digest.clone()))
        };
        // The leader has seen a tag move before our own poll was due.
        if let Some(digest) = newest(&self.checkpoint).filter(|digest| Some(digest) != newest(&old).as_ref()) {
            self.loaded.take_if(|(_, loaded)| loaded.digest != digest);
        }
        let new = &self.checkpoint;
        (&old.last_good, &old.digests, candidate(&old)) != (&new.last_good, &new.digests, candidate(new))
    }

    /// False while a change is to be expected of which no event would tell.
    async fn load(&mut self, entry: &Entry) -> Result<bool, String> {
        self.store.refresh();
        self.read_checkpoint().await;
        let held = self.revisions.clone();
        let (spec, newest) = match (&entry.reconciler.spec, &held) {
            (Ok(spec), _) => (spec.clone(), self.newest(spec).await),
            (Err(cause), Some(held)) => {
                (Arc::new(entry.reconciler.restraining(&held.newest.spec)), Err(SetupError::InvalidSpec(cause.clone())))
            }
            (Err(cause), None) => return Err(cause.clone()),
        };
        let good = self.checkpoint.last_good_for(&spec.target);
        let recorded = OptionFuture::from(good.map(|good| self.last_good(good, &spec, newest.as_ref().ok()))).await;
        let lacks_recorded = matches!(recorded, Some(None));
        let mut stable = recorded.flatten().or(newest.clone().ok());
        if stable.is_none()
            && let Some(held) = &held
        {
            stable = self.reuse(&held.stable, &spec).await;
        }
        self.revisions = stable.map(|stable| Revisions { newest: newest.clone().unwrap_or(stable.clone()), stable });
        let newest = newest.map_err(|cause| cause.to_string())?;
        // Reports are not watched.
        let awaits_report =
            self.store.is_a_report() && good.is_some_and(|good| good.digest != newest.plugin.loaded.digest);
        Ok(!lacks_recorded && !awaits_report)
    }

    async fn newest(&mut self, spec: &Arc<Spec>) -> Result<Arc<WebhookPlugin>, SetupError> {
        let pinned = self.checkpoint.pinned(&spec.plugin);
        let is_current = |(artifact, loaded): &(Artifact, Loaded<Plugin>)| {
            *artifact == spec.plugin && pinned.as_ref().is_none_or(|pinned| *pinned == loaded.digest)
        };
        let loaded = match self.loaded.take().filter(is_current) {
            Some((_, loaded)) => loaded,
            None => self.host.runtime.loader.pinned_plugin(&spec.plugin, pinned.as_deref()).await?,
        };
        self.loaded = Some((spec.plugin.clone(), loaded.clone()));
        self.prepare(loaded, spec.clone()).await
    }

    /// With the config that it served under, and the grants of now.
    async fn last_good(
        &self,
        good: &LastGood,
        spec: &Spec,
        newest: Option<&Arc<WebhookPlugin>>,
    ) -> Option<Arc<WebhookPlugin>> {
        let config = good.config.as_deref().and_then(|config| serde_json::from_str(config).ok());
        let is_recorded = |held: &&Arc<WebhookPlugin>| {
            held.plugin.loaded.digest == good.digest && config.as_ref().is_none_or(|config| *config == held.spec.config)
        };
        if let Some(newest) = newest.filter(is_recorded) {
            return Some(newest.clone());
        }
        if let Some(held) = self.held().find(is_recorded) {
            return self.reuse(held, spec).await;
        }
        let plugin = spec.plugin.at(&good.source, &good.digest)?;
        let loaded =
            self.host.runtime.loader.plugin(&plugin).await.ok().filter(|loaded| loaded.digest == good.digest)?;
        let config = config.unwrap_or_else(|| spec.config.clone());
        self.prepare_earlier(loaded, &Spec { plugin, config, ..spec.clone() }).await
    }

    /// Unless the spec would refuse that plugin.
    async fn reuse(&self, held: &WebhookPlugin, spec: &Spec) -> Option<Arc<WebhookPlugin>> {
        self.prepare_earlier(held.plugin.loaded.clone(), &spec.with_plugin_of(&held.spec)?).await
    }

    /// It keeps its own version if `for` has moved to another with a plugin that was refused.
    async fn prepare_earlier(&self, loaded: Loaded<Plugin>, spec: &Spec) -> Option<Arc<WebhookPlugin>> {
        let spec = Converter::with_own_hub(&loaded.component, spec, &self.host.runtime.services).await;
        self.prepare(loaded, Arc::new(spec)).await.ok()
    }

    async fn prepare(&self, loaded: Loaded<Plugin>, spec: Arc<Spec>) -> Result<Arc<WebhookPlugin>, SetupError> {
        let prepared = match self.held().find(|held| held.spec == spec && held.plugin.loaded.digest == loaded.digest) {
            Some(held) => held.clone(),
            None => {
                let plugin = Described::for_spec(loaded, &spec).await?;
                plugin.check_kind(&spec)?;
                Arc::new(WebhookPlugin::new(&self.host.runtime, &self.name, spec, Arc::new(plugin), None)?)
            }
        };
        prepared.capabilities.tools.pin(|artifact| self.checkpoint.pinned(artifact));
        Ok(prepared)
    }

    fn held(&self) -> impl Iterator<Item = &Arc<WebhookPlugin>> {
        self.revisions.iter().flat_map(|held| [&held.stable, &held.newest])
    }
}
