//! Keeping the Secret with the authorities, and this process's own certificate.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use wasmop_cluster::{Address, ApiError, Connection, Filter, Listener, Request, Watch};
use wasmop_model::{Kind, Resource, Write};

use super::authorities::{Authorities, Authority};
use super::server::Tls;
use crate::host::Host;
use crate::readiness::Readiness;
use crate::status_store::MANAGER;
use crate::webhook_endpoint::WebhookEndpoint;

const RETRY: Duration = Duration::from_secs(5);
/// Timers stand still while a machine sleeps, and certificates do not.
const LONGEST_WAIT: u64 = 600;

pub struct Certificate {
    connection: Arc<Connection>,
    endpoint: Arc<WebhookEndpoint>,
    readiness: Readiness,
    lifetime: u64,
    authorities: Authorities,
    /// Of the certificate in `tls`.
    signer: Option<Authority>,
    tls: watch::Sender<Option<Arc<ServerConfig>>>,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Certificate {
    pub fn new(host: &Host, endpoint: Arc<WebhookEndpoint>, lifetime: Duration) -> (Self, Tls) {
        let (tls, receiver) = watch::channel(None);
        let certificate = Self {
            connection: host.runtime.connection.clone(),
            readiness: host.readiness.clone(),
            lifetime: lifetime.as_secs(),
            authorities: Authorities::default(),
            signer: None,
            endpoint,
            tls,
        };
        (certificate, receiver)
    }

    /// Never returns.
    pub async fn keep(mut self) {
        let (namespace, name) = (self.endpoint.namespace.clone(), self.endpoint.name.clone());
        let secret = format!("{namespace}/{name}");
        let filter = Filter { namespace, name: Some(name), ..Filter::default() };
        let watch = self.connection.watch(&Arc::new(Resource::guess(&Kind::new("v1", "Secret"))), filter);
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let listener: Listener = Arc::new(move |_| notify.notify_one());
        watch.listen(&listener);
        let mut logged = None;
        loop {
            let now = now();
            let renewed = self.renew(&watch, now).await;
            let failure = renewed.and(self.sign(now)).err().map(|cause| {
                format!("the webhooks' certificate, in the Secret {secret}: {cause:#}; `wasmop install --webhooks` prints the rights to it")
            });
            if let Some(cause) = failure.as_ref().filter(|_| failure != logged) {
                tracing::error!(cause, "the certificate cannot be kept");
            }
            self.publish(failure.as_deref());
            let seconds = self.authorities.next_change(now).map_or(LONGEST_WAIT, |next| LONGEST_WAIT.min(next - now));
            let wait = if failure.is_some() { RETRY } else { Duration::from_secs(seconds) };
            logged = failure;
            timeout(wait, changed.notified()).await.ok();
        }
    }

    async fn renew(&mut self, watch: &Watch, now: u64) -> anyhow::Result<()> {
        watch.synced(None).await?;
        let mut secret = watch.all().first().map(|secret| secret.value()).unwrap_or_default();
        loop {
            let stored = Authorities::read(&secret)?;
            if stored != Authorities::default() {
                self.authorities = stored.clone();
            }
            let wanted = stored.renewed(&self.authorities, now, self.lifetime)?;
            if wanted == stored {
                return Ok(());
            }
            let address = Address::new(watch.resource(), &self.endpoint.namespace, &self.endpoint.name);
            secret = match self.store(address, &secret, &wanted).await {
                // Another replica was first.
                Err(error) if error.code() == 409 => self.connection.get(address).await?.ok_or(error)?,
                written => written?,
            };
            watch.overlay(secret.clone());
        }
    }

    /// Any replica may, with or without a Lease, since the write holds only if nobody else's came first.
    async fn store(&self, address: Address<'_>, seen: &Value, authorities: &Authorities) -> Result<Value, ApiError> {
        let version = seen["metadata"]["resourceVersion"].as_str().unwrap_or("1");
        let metadata = json!({"name": address.name, "resourceVersion": version});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": authorities.data()});
        let request = Request { address, manager: MANAGER, write: &Write::Apply(secret), dry_run: false };
        self.connection.cluster.write(request).await?.value()
    }

    fn sign(&mut self, now: u64) -> anyhow::Result<()> {
        let Some(signer) = self.authorities.signer(now).filter(|signer| self.signer.as_ref() != Some(signer)) else {
            return Ok(());
        };
        let name = self.endpoint.server_name();
        self.tls.send_replace(Some(signer.server_config(&name)?));
        self.signer = Some(signer.clone());
        tracing::info!(name, "serving a new certificate");
        Ok(())
    }

    /// A certificate that is in use stays so through a failure.
    fn publish(&self, failure: Option<&str>) {
        let bundle = match failure {
            Some(cause) if self.signer.is_none() => Err(cause.to_owned()),
            _ => Ok(self.authorities.bundle()),
        };
        self.readiness.note_certificate(bundle.clone().err());
        self.endpoint.ca_bundle.send_if_modified(|known| known.replace(bundle.clone()) != Some(bundle));
    }
}
