//! One Reconciler's two webhook configurations. The first shard's leader keeps them.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use wasmop_cluster::{Address, ApiError, Filter, Listener, Watch};
use wasmop_engine::Setup;
use wasmop_model::admission::{self, Installation, Phase, Scope};
use wasmop_model::interface::options::{Admission, Propagation};
use wasmop_model::reconciler::{self, ReconcilerMode};
use wasmop_model::{Resource, Write, json, message};

use crate::host::Host;
use crate::problem::Problem;
use crate::source::Entry;
use crate::status_store::MANAGER;
use crate::webhook_endpoint::{CaBundle, WebhookEndpoint};

const OWNER_LABEL: &str = "wasmop.dev/webhooks-of";
const RETRY: Duration = Duration::from_secs(5);
/// An earlier Kubernetes drops `matchConditions`, which keep finalizers removable while the host is down.
const FIRST_MINOR_VERSION: u32 = 28;

pub struct Registration {
    host: Arc<Host>,
    reconciler: String,
    /// Of the configurations.
    name: String,
    /// For each of `Phase::ALL`.
    known: [Known; 2],
    ca_bundle: Option<watch::Receiver<CaBundle>>,
    changed: Arc<Notify>,
    listener: Listener,
    retry_at: Option<Instant>,
}

#[derive(Default)]
enum Known {
    #[default]
    Nothing,
    /// It is not wanted, and there is none of ours.
    Withdrawn,
    Kept {
        watch: Arc<Watch>,
        /// What was last written, and the hash of what the cluster made of it. Some clusters add selectors of their own.
        written: Option<(Value, u64)>,
    },
}

impl Registration {
    pub fn new(host: &Arc<Host>, reconciler: &str) -> Self {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        Self {
            host: host.clone(),
            reconciler: reconciler.into(),
            name: admission::configuration_name(host.namespace(), reconciler),
            known: Default::default(),
            ca_bundle: host.webhooks.as_ref().map(|endpoint| endpoint.ca_bundle.subscribe()),
            listener: Arc::new(move |_| notify.notify_one()),
            changed,
            retry_at: None,
        }
    }

    /// Ends when a configuration or the CA bundle has changed, or a failure is to be tried again.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.changed.notified() => {}
            Some(Ok(())) = OptionFuture::from(self.ca_bundle.as_mut().map(watch::Receiver::changed)) => {}
            Some(()) = OptionFuture::from(self.retry_at.map(sleep_until)) => {}
        }
    }

    /// Gives what keeps the plugin from admitting all that it declares.
    pub async fn keep(&mut self, entry: &Entry, stable: Option<&Setup>) -> Option<Problem> {
        self.retry_at = None;
        let mode = stable.map(|setup| setup.spec.mode).or(entry.reconciler.spec.as_ref().ok().map(|spec| spec.mode));
        let is_active = mode.is_none_or(|mode| mode == ReconcilerMode::Active);
        // With no plugin the configurations stay as they are, so that nothing gets in unchecked.
        let declared = if is_active { stable?.plugin.as_ref()?.options.admission.as_ref() } else { None };
        let declared = declared.filter(|declared| declared.mutate || declared.validate);
        let Some(endpoint) = self.host.webhooks.clone() else { return declared.and(Some(Problem::WebhooksNotServed)) };
        if !self.host.runtime.shard.is_first() {
            return None;
        }
        let kept = match stable.zip(declared) {
            Some((setup, declared)) => self.register(&endpoint, entry, setup, declared).await,
            None => self.withdraw().await.map_err(|error| format!("the webhooks cannot be removed: {error}")),
        };
        let cause = kept.err()?;
        self.retry_at = Some(Instant::now() + RETRY);
        Some(Problem::AdmissionIncomplete(cause))
    }

    /// Tries until the API server answers.
    pub async fn remove(&mut self) {
        while let Err(error) = self.withdraw().await {
            tracing::warn!(reconciler = self.reconciler, %error, "its webhook configurations cannot be deleted");
            if error.code() == 403 {
                return;
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn withdraw(&mut self) -> Result<(), ApiError> {
        if let Some(endpoint) = self.host.webhooks.clone().filter(|_| self.host.runtime.shard.is_first()) {
            for phase in Phase::ALL {
                self.delete(&endpoint, phase).await?;
            }
        }
        Ok(())
    }

    /// A kind that cannot be admitted holds up no other.
    async fn register(
        &mut self,
        endpoint: &WebhookEndpoint,
        entry: &Entry,
        setup: &Setup,
        declared: &Admission,
    ) -> Result<(), String> {
        let (resources, mut faults) = self.resources(declared, setup).await?;
        let mut scopes = Vec::new();
        for resource in &resources {
            match Scope::of(resource, &setup.spec) {
                Ok(scope) => scopes.push(scope),
                Err(cause) => faults.push(cause),
            }
        }
        let is_a_guest = endpoint.url.is_some() && endpoint.namespace == "default";
        let host = Installation { namespace: &endpoint.namespace, guest_secret: is_a_guest.then_some(&endpoint.name) };
        for phase in Phase::ALL {
            let client_config = endpoint.client_config(phase.name(), &self.reconciler).await?;
            let webhooks = admission::webhooks(phase, &self.reconciler, declared, &scopes, &client_config, &host);
            let kept = match webhooks.is_empty() {
                true => self.delete(endpoint, phase).await,
                false => self.write(phase, self.manifest(endpoint, entry, phase, webhooks)).await,
            };
            if let Err(error) = kept {
                let remedy = if error.code() == 403 { "; `wasmop install --webhooks` prints the rights" } else { "" };
                faults.push(format!("the {} {}: {error}{remedy}", phase.configurations().kind.kind, self.name));
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join(". ")) }
    }

    /// Of the declared kinds, with a fault for each that the cluster lacks.
    async fn resources(
        &self,
        declared: &Admission,
        setup: &Setup,
    ) -> Result<(Vec<Arc<Resource>>, Vec<String>), String> {
        let discovery = &self.host.runtime.connection.discovery;
        let version = discovery.catalog().await.map_err(|error| error.to_string())?.version.clone();
        if version
            .split('.')
            .nth(1)
            .and_then(|minor| minor.parse().ok())
            .is_some_and(|minor: u32| minor < FIRST_MINOR_VERSION)
        {
            return Err(format!(
                "admission needs Kubernetes 1.{FIRST_MINOR_VERSION}, and this is {version}; upgrade it"
            ));
        }
        let (mut resources, mut faults) = (Vec::new(), Vec::new());
        for kind in admission::declared_kinds(declared, &setup.spec) {
            match discovery.resource(&kind, None).await.map_err(|error| error.to_string())? {
                Some(resource) => resources.push(resource),
                None => faults.push(message::not_served(&kind, "the kinds that the plugin admits")),
            }
        }
        Ok((resources, faults))
    }

    fn manifest(&self, endpoint: &WebhookEndpoint, entry: &Entry, phase: Phase, webhooks: Vec<Value>) -> Value {
        let mut manifest = json!(phase.configurations().kind);
        manifest["metadata"] = json!({"name": self.name, "labels": {OWNER_LABEL: endpoint.owner}});
        manifest["webhooks"] = webhooks.into();
        // So that the garbage collector removes them if no host is there to.
        if !entry.uid.is_empty() {
            manifest["metadata"]["ownerReferences"] = json!([{
                "apiVersion": reconciler::API_VERSION,
                "kind": reconciler::KIND,
                "name": self.reconciler,
                "uid": entry.uid,
                // Or a deletion in the foreground could pass them by, while a finalizer holds the Reconciler.
                "blockOwnerDeletion": true,
            }]);
        }
        manifest
    }

    async fn write(&mut self, phase: Phase, manifest: Value) -> Result<(), ApiError> {
        let (connection, known) = (&self.host.runtime.connection, &mut self.known[phase as usize]);
        if !matches!(known, Known::Kept { .. }) {
            let filter = Filter { name: Some(self.name.clone()), ..Filter::default() };
            let watch = connection.watch(&Arc::new(phase.configurations()), filter);
            watch.listen(&self.listener);
            *known = Known::Kept { watch, written: None };
        }
        let Known::Kept { watch, written } = known else { return Ok(()) };
        watch.synced(None).await?;
        let write = match watch.get("", &self.name) {
            None => Write::Apply(manifest.clone()),
            Some(live) => {
                let value = live.value();
                let metadata = |object: &Value| {
                    (object["metadata"]["labels"][OWNER_LABEL].clone(), object["metadata"]["ownerReferences"].clone())
                };
                let is_as_written =
                    written.as_ref().is_some_and(|(sent, hash)| *sent == manifest && *hash == live.content);
                if metadata(&value) == metadata(&manifest)
                    && (is_as_written || value["webhooks"] == manifest["webhooks"])
                {
                    return Ok(());
                }
                // Unlike an apply, it also takes off what others have added to the lists.
                let mut patch = manifest.clone();
                json::object_at(&mut patch, &["metadata"]).entry("ownerReferences").or_insert(Value::Null);
                Write::Merge(patch)
            }
        };
        let answer =
            connection.write(Address::new(watch.resource(), "", &self.name), MANAGER, &write).await?.value()?;
        *written = Some((manifest, watch.overlay(answer).content));
        tracing::info!(reconciler = self.reconciler, webhook = phase.name(), "webhook registered");
        Ok(())
    }

    async fn delete(&mut self, endpoint: &WebhookEndpoint, phase: Phase) -> Result<(), ApiError> {
        let (connection, known) = (&self.host.runtime.connection, &mut self.known[phase as usize]);
        if matches!(known, Known::Withdrawn) {
            return Ok(());
        }
        let resource = phase.configurations();
        let address = Address::new(&resource, "", &self.name);
        let live = match connection.get(address).await {
            // A host that may not read it has not made it.
            Err(error) if error.code() == 403 && !matches!(known, Known::Kept { written: Some(_), .. }) => None,
            answer => answer?,
        };
        if let Some(live) = live.filter(|live| live["metadata"]["labels"][OWNER_LABEL] == *endpoint.owner) {
            connection.write(address, MANAGER, &Write::delete(&live, Propagation::Background)).await?;
            tracing::info!(reconciler = self.reconciler, webhook = phase.name(), "webhook removed");
        }
        *known = Known::Withdrawn;
        Ok(())
    }
}
