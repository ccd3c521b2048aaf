//! Where a Reconciler's status is kept: on the Reconciler or, for one from a file, in a ConfigMap.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use wasmop_cluster::{Address, ApiError, Connection, Listener, Watch, Written};
use wasmop_model::conditions::{condition, merge_conditions};
use wasmop_model::interface::options::Propagation;
use wasmop_model::reconciler::{Checkpoint, REPORT_KEY, REPORT_LABEL};
use wasmop_model::{Kind, Resource, Shard, Write, json, marks};

use crate::host::Host;
use crate::shards;
use crate::source::Source;

pub const MANAGER: &str = "wasmop";
/// Holds a deleted Reconciler until the host has taken its finalizers off the parents.
pub const FINALIZER: &str = "wasmop.dev/release-parents";
const RELEASE_RETRY: Duration = Duration::from_millis(500);
const MARK_ATTEMPTS: usize = 3;
/// On a report: which configuration it came from.
pub const CONFIG_LABEL: &str = "wasmop.dev/config";
/// How old a report may be that other shards write too.
const SHARED_REPORT_AGE: Duration = Duration::from_secs(2);

pub struct StatusStore {
    name: String,
    place: Place,
    changed: Arc<Notify>,
    _listener: Listener,
}

enum Place {
    Reconcilers(Arc<Connection>, Arc<Watch>),
    Report(Report),
}

struct Report {
    host: Arc<Host>,
    config: String,
    content: Value,
    /// The ConfigMap's, if there is one.
    metadata: Value,
    read_at: Option<Instant>,
    /// The host may not keep it in the cluster, so it lasts only as long as the process.
    is_private: bool,
    /// Without the reservation of the parents, the report in the cluster may be another host's.
    is_reserved: bool,
}

impl StatusStore {
    pub fn new(host: &Arc<Host>, source: &Source, name: &str) -> Self {
        let changed = Arc::new(Notify::new());
        let (notify, ours) = (changed.clone(), name.to_owned());
        let listener: Listener = Arc::new(move |change| {
            if change.new.or(change.old).is_some_and(|reconciler| *reconciler.name == ours) {
                notify.notify_one();
            }
        });
        let place = match source.watch() {
            Some(watch) => {
                watch.listen(&listener);
                Place::Reconcilers(host.runtime.connection.clone(), watch)
            }
            None => Place::Report(Report {
                host: host.clone(),
                config: source.config_id().unwrap_or_default().into(),
                content: Value::Null,
                metadata: Value::Null,
                read_at: None,
                is_private: false,
                is_reserved: false,
            }),
        };
        Self { name: name.into(), place, changed, _listener: listener }
    }

    /// Ends when what is stored may have changed, or a read or write has failed and is to be tried again.
    pub async fn changed(&self) {
        let poll = match &self.place {
            Place::Report(report) => report.fresh_for(),
            Place::Reconcilers(..) => Duration::MAX,
        };
        timeout(poll, self.changed.notified()).await.ok();
    }

    pub fn is_a_report(&self) -> bool {
        matches!(self.place, Place::Report(_))
    }

    /// The Reconciler as it is stored. Null if it is not.
    pub async fn read(&mut self) -> Result<Value, ApiError> {
        match &mut self.place {
            Place::Reconcilers(_, watch) => {
                Ok(watch.get("", &self.name).map(|object| object.value()).unwrap_or_default())
            }
            Place::Report(report) => report.read(&self.name).await,
        }
    }

    /// What earlier processes left.
    pub async fn checkpoint(&mut self) -> Result<Checkpoint, ApiError> {
        let stored = self.read().await?;
        Ok(self.checkpoint_in(&stored))
    }

    pub fn checkpoint_in(&self, stored: &Value) -> Checkpoint {
        let mut checkpoint = Checkpoint::deserialize(&stored["status"]).unwrap_or_default();
        // None is ever written to a report, and far more people can write a ConfigMap than a status.
        if self.is_a_report()
            && let Some(good) = &mut checkpoint.last_good
        {
            good.config = None;
        }
        checkpoint
    }

    /// Whether it shows that this installation, or this configuration, has held the Reconciler's parents.
    pub async fn has_been_ours(&mut self) -> bool {
        self.refresh();
        let stored = self.read().await.unwrap_or_default();
        match &self.place {
            Place::Reconcilers(..) => !json::items(&stored["metadata"]["finalizers"]).is_empty(),
            Place::Report(report) => report.metadata["labels"][CONFIG_LABEL] == *report.config,
        }
    }

    pub fn set_reserved(&mut self, is_reserved: bool) {
        if let Place::Report(report) = &mut self.place {
            report.is_reserved = is_reserved;
        }
    }

    /// Has a report read again, since another host may have written it.
    pub fn refresh(&mut self) {
        if let Place::Report(report) = &mut self.place {
            report.read_at = None;
        }
    }

    /// One write at a time, the finalizer before the status. A conflict is no error: the next turn sees what changed.
    pub async fn save(&mut self, stored: &Value, wanted: &Value) -> Result<(), ApiError> {
        let mut wanted = wanted.clone();
        if let Place::Report(report) = &self.place {
            // In the content too, so that a change of configuration alone is a reason to write.
            let kept =
                stored["metadata"]["labels"][CONFIG_LABEL].as_str().filter(|_| !report.host.runtime.shard.is_first());
            wanted["metadata"]["labels"] = json!({CONFIG_LABEL: kept.unwrap_or(&report.config)});
        }
        let Some(patch) = json::merge_patch(stored, &wanted) else { return Ok(()) };
        let saved = match &mut self.place {
            Place::Report(report) => {
                let mut content = stored.clone();
                json_patch::merge(&mut content, &patch);
                // No watch tells of it.
                self.changed.notify_one();
                report.save(&self.name, content).await
            }
            Place::Reconcilers(..) if stored.is_null() => Ok(()),
            Place::Reconcilers(connection, watch) => {
                let write =
                    if patch.get("metadata").is_some() { Write::Merge(patch) } else { Write::MergeStatus(patch) };
                write_through(connection, watch, &self.name, &write.at_version_of(stored)).await
            }
        };
        match saved {
            Err(error) if error.code() != 409 => {
                self.changed.notify_one();
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Says that this shard no longer serves it, and leaves the rest of the status as it is.
    pub async fn mark_unready(&mut self, shard: Shard, reason: &str, message: &str) {
        for _ in 0..MARK_ATTEMPTS {
            let stored = self.read().await.unwrap_or_default();
            let mut entries = self.checkpoint_in(&stored).shards;
            if stored.is_null() || !shard.is_whole() && !entries.contains_key(&shard.to_string()) {
                return;
            }
            let (mut wanted, own) = (stored.clone(), entries.entry(shard.to_string()).or_default());
            (own.ready, own.reason, own.message) = (false, reason.into(), message.into());
            if shard.is_whole() {
                own.observed_generation = stored["metadata"]["generation"].as_i64();
            } else {
                let entry = &mut wanted["status"]["shards"][shard.to_string()];
                json_patch::merge(entry, &json!({"ready": false, "reason": reason, "message": message}));
            }
            let whole = shards::sum(&entries);
            let ready = condition("Ready", false, &whole.reason, &whole.message, whole.observed_generation);
            wanted["status"]["conditions"] = merge_conditions(&stored["status"]["conditions"], vec![ready], &[]).into();
            if wanted == stored || self.save(&stored, &wanted).await.is_err() {
                return;
            }
            // After a conflict, the other's write has yet to arrive.
            timeout(RELEASE_RETRY, self.changed()).await.ok();
        }
    }

    /// Lets a removed Reconciler go, or deletes its report, once every shard has let go of its parents.
    pub async fn release(&mut self, shard: Shard) {
        if let Place::Report(report) = &mut self.place {
            while let Err(error) = report.withdraw(&self.name).await {
                if error.code() != 409 {
                    return tracing::warn!(reconciler = self.name, %error, "its report cannot be deleted");
                }
            }
            return;
        }
        while let Ok(stored) = self.read().await
            && stored["metadata"]["deletionTimestamp"].is_string()
            && marks::has_finalizer(&stored, FINALIZER)
        {
            let (mut wanted, mut others) = (stored.clone(), self.checkpoint_in(&stored).shards);
            shards::withdraw(&mut others, shard);
            if others.is_empty() {
                marks::set_finalizer(&mut wanted, FINALIZER, false);
            } else {
                wanted["status"]["shards"] = json!(others);
            }
            match self.save(&stored, &wanted).await {
                Ok(()) => self.changed().await,
                Err(_) => sleep(RELEASE_RETRY).await,
            }
        }
    }
}

async fn write_through(connection: &Connection, watch: &Watch, name: &str, write: &Write) -> Result<(), ApiError> {
    watch.overlay(connection.write(Address::new(watch.resource(), "", name), MANAGER, write).await?.value()?);
    Ok(())
}

pub fn config_maps() -> Resource {
    Resource::guess(&Kind::new("v1", "ConfigMap"))
}

/// Null if the ConfigMap holds none.
pub fn report_in(config_map: &Value) -> Value {
    let content = json::parse(json::text(&config_map["data"][REPORT_KEY])).ok();
    content.filter(|content| content["status"].is_object() && content["metadata"].is_object()).unwrap_or_default()
}

fn report_name(reconciler: &str) -> String {
    format!("wasmop-report-{reconciler}")
}

impl Report {
    /// Only one that other shards write too is read again.
    fn fresh_for(&self) -> Duration {
        match self.read_at {
            _ if self.is_private => Duration::MAX,
            None => Duration::ZERO,
            Some(_) if self.host.runtime.shard.is_whole() => Duration::MAX,
            Some(at) => SHARED_REPORT_AGE.saturating_sub(at.elapsed()),
        }
    }

    async fn read(&mut self, reconciler: &str) -> Result<Value, ApiError> {
        if self.fresh_for().is_zero() {
            let (resource, name) = (config_maps(), report_name(reconciler));
            match self.host.runtime.connection.get(Address::new(&resource, self.host.namespace(), &name)).await {
                Ok(found) => self.take(found.unwrap_or_default()),
                Err(error) => self.do_without(reconciler, error)?,
            }
        }
        Ok(self.content.clone())
    }

    async fn save(&mut self, reconciler: &str, content: Value) -> Result<(), ApiError> {
        // What was made without seeing the report would wipe out the other shards' parts.
        if self.read_at.is_none() && !self.is_private {
            return Ok(());
        }
        // A host that only observes leaves no trace, and a second one does not displace the first's report.
        let is_wanted =
            content["spec"]["mode"] == "active" || content["spec"]["mode"] == "suspended" && !self.metadata.is_null();
        if is_wanted && self.is_reserved && !self.is_private {
            let (resource, name) = (config_maps(), report_name(reconciler));
            let version = self.metadata["resourceVersion"].as_str().unwrap_or("1");
            let labels = json!({REPORT_LABEL: reconciler, CONFIG_LABEL: content["metadata"]["labels"][CONFIG_LABEL]});
            let body = json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": name, "resourceVersion": version, "labels": labels},
                "data": {REPORT_KEY: content.to_string()},
            });
            let address = Address::new(&resource, self.host.namespace(), &name);
            match self
                .host
                .runtime
                .connection
                .write(address, MANAGER, &Write::Apply(body))
                .await
                .and_then(Written::value)
            {
                Ok(answer) => self.take(answer),
                Err(error) => self.do_without(reconciler, error)?,
            }
        }
        self.content = content;
        Ok(())
    }

    async fn withdraw(&mut self, reconciler: &str) -> Result<(), ApiError> {
        self.read_at = None;
        let mut content = self.read(reconciler).await?;
        if self.metadata.is_null() {
            return Ok(());
        }
        let mut others = Checkpoint::deserialize(&content["status"]).unwrap_or_default().shards;
        shards::withdraw(&mut others, self.host.runtime.shard);
        if !others.is_empty() {
            content["status"]["shards"] = json!(others);
            return self.save(reconciler, content).await;
        }
        let (resource, name) = (config_maps(), report_name(reconciler));
        let address = Address::new(&resource, self.host.namespace(), &name);
        let write = Write::delete(&json!({"metadata": self.metadata}), Propagation::Background);
        self.host.runtime.connection.write(address, MANAGER, &write).await?;
        Ok(())
    }

    fn take(&mut self, config_map: Value) {
        self.content = report_in(&config_map);
        self.metadata = config_map["metadata"].clone();
        self.read_at = Some(Instant::now());
    }

    fn do_without(&mut self, reconciler: &str, error: ApiError) -> Result<(), ApiError> {
        self.is_private = matches!(error.code(), 403 | 404 | 422);
        self.read_at = None;
        if !self.is_private {
            return Err(error);
        }
        let effect = "viewers will not see it, and a restart forgets its last good digest and any rollout";
        tracing::info!(reconciler, cause = %error, effect, "its report is not kept in the cluster");
        Ok(())
    }
}
