//! What the first shard's leader does for a CRD whose webhook is its Reconciler's: it keeps the CA current, and migrates.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use wasmop_cluster::{Listener, Task, Watch};
use wasmop_engine::{Setup, metrics};
use wasmop_model::conversion::{self, converted_by, storage_version};
use wasmop_model::reconciler::ReconcilerMode;

use super::{migration, webhook};
use crate::host::Host;

const FIRST_RETRY: Duration = Duration::from_secs(1);
/// Each attempt sends a request for every object.
const LONGEST_RETRY: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Keeper {
    running: Option<(Arc<Work>, Task)>,
    migration: watch::Sender<Option<Migration>>,
}

/// One that has not ended.
#[derive(Clone, PartialEq)]
pub struct Migration {
    pub version: String,
    /// Of the last attempt.
    pub failure: Option<String>,
}

struct Work {
    host: Arc<Host>,
    reconciler: String,
    crd: Arc<Watch>,
    is_active: bool,
    migration: watch::Sender<Option<Migration>>,
}

impl Keeper {
    /// It works for as long as a setup is in force, even one whose plugin could not be loaded.
    pub fn follow(&mut self, host: &Arc<Host>, setup: Option<&Setup>) {
        let setup = setup.filter(|_| host.webhooks.is_some() && host.runtime.shard.is_first());
        let Some((setup, crd)) = setup.and_then(|setup| Some((setup, setup.crd_watch()?))) else {
            self.running = None;
            self.migration.send_replace(None);
            return;
        };
        let is_active = setup.spec.mode == ReconcilerMode::Active;
        if self.running.as_ref().is_some_and(|(work, _)| Arc::ptr_eq(&work.crd, crd) && work.is_active == is_active) {
            return;
        }
        let (host, reconciler, migration) = (host.clone(), setup.name.clone(), self.migration.clone());
        let work = Arc::new(Work { host, reconciler, crd: crd.clone(), is_active, migration });
        let running = work.clone();
        let task = Task::spawn(async move { metrics::on_behalf_of(&running.reconciler, running.run()).await });
        self.running = Some((work, task));
    }

    pub fn migration(&self) -> Option<Migration> {
        self.migration.borrow().clone()
    }

    /// Ends when the migration is no longer as it was `seen`.
    pub async fn changed(&self, seen: &Option<Migration>) {
        self.migration.subscribe().wait_for(|now| now != seen).await.ok();
    }
}

impl Work {
    async fn run(&self) {
        let Some(endpoint) = &self.host.webhooks else { return };
        let (changed, mut ca_bundle) = (Arc::new(Notify::new()), endpoint.ca_bundle.subscribe());
        let notify = changed.clone();
        let listener: Listener = Arc::new(move |_| notify.notify_one());
        self.crd.listen(&listener);
        let mut delay = FIRST_RETRY;
        loop {
            let live = self.crd.all().first().filter(|crd| !crd.deleting).map(|crd| crd.value()).unwrap_or_default();
            let failure = self.keep(&live).await.err();
            if let Some(cause) = &failure {
                tracing::warn!(reconciler = self.reconciler, cause, "the CRD cannot be kept up to date");
            }
            let retry = failure.map(|_| tokio::time::sleep(delay));
            delay = if retry.is_some() { (delay * 2).min(LONGEST_RETRY) } else { FIRST_RETRY };
            tokio::select! {
                () = changed.notified() => {}
                Ok(()) = ca_bundle.changed() => {}
                Some(()) = OptionFuture::from(retry) => {}
            }
        }
    }

    async fn keep(&self, live: &Value) -> Result<(), String> {
        let revision = converted_by(live).filter(|(name, _)| *name == self.reconciler).map(|(_, revision)| revision);
        let must_migrate = revision.is_some() && self.is_active && migration::is_due(live);
        let pending = |failure| Migration { version: storage_version(live).into(), failure };
        let earlier = self.migration.borrow().clone().and_then(|migration| migration.failure);
        self.migration.send_replace(must_migrate.then(|| pending(earlier)));

        let Some(revision) = revision else { return Ok(()) };
        if (self.is_active || webhook::leads_here(&self.host, live).await)
            && let Some(client_config) = webhook::client_config(&self.host, &self.reconciler, revision).await?
            && client_config != *conversion::client_config(live)
        {
            // The watch will bring the CRD as it is now.
            return webhook::set(&self.host, live, &client_config).await;
        }
        if must_migrate && let Err(cause) = migration::migrate(&self.host.runtime.connection, live).await {
            self.migration.send_replace(Some(pending(Some(cause.clone()))));
            return Err(cause);
        }
        Ok(())
    }
}
