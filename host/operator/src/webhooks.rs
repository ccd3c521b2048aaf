//! Answering the API server's webhooks. Every process does, whether or not it leads, so none of this needs a Lease.
//! Only `registration.rs` belongs to a supervisor.

mod admission;
mod authorities;
mod certificate;
mod conversion;
mod plugins;
mod registration;
mod server;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
pub(crate) use registration::Registration;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmop_cluster::Task;

use self::certificate::Certificate;
use self::plugins::WebhookPlugins;
use crate::endpoints::ListenAddress;
use crate::host::Host;
use crate::source::Source;
use crate::webhook_endpoint::WebhookEndpoint;

/// A Service goes on sending requests to a Pod for a moment after it is told to stop.
const LINGER: Duration = Duration::from_secs(5);

pub struct WebhookServer {
    is_behind_a_service: bool,
    closing: CancellationToken,
    server: JoinHandle<()>,
    _tasks: [Task; 2],
}

fn routes(plugins: WebhookPlugins, endpoint: Arc<WebhookEndpoint>) -> Router {
    Router::new().merge(admission::routes()).merge(conversion::routes(endpoint)).with_state(plugins)
}

impl WebhookServer {
    /// `lifetime` is that of each certificate.
    pub async fn start(
        host: &Host,
        source: &Source,
        endpoint: Arc<WebhookEndpoint>,
        address: &ListenAddress,
        lifetime: Duration,
    ) -> anyhow::Result<Self> {
        let listener = address.bind("--webhook-addr").await?;
        let is_behind_a_service = endpoint.url.is_none();
        if is_behind_a_service && std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            let remedy = "outside a cluster, give --webhook-url";
            tracing::warn!(service = endpoint.server_name(), remedy, "webhooks will be sent to a Service");
        }
        host.readiness.expect_webhooks();
        let (plugins, closing) = (WebhookPlugins::default(), CancellationToken::new());
        let (certificate, tls) = Certificate::new(host, endpoint.clone(), lifetime);
        let server = tokio::spawn(server::serve(listener, tls, routes(plugins.clone(), endpoint), closing.clone()));
        let tasks = [Task::spawn(certificate.keep()), Task::spawn(plugins.follow(host.clone(), source.fork()))];
        Ok(Self { is_behind_a_service, closing, server, _tasks: tasks })
    }

    /// Answers the requests under way.
    pub async fn stop(self) {
        if self.is_behind_a_service {
            tokio::time::sleep(LINGER).await;
        }
        self.closing.cancel();
        self.server.await.ok();
    }
}
