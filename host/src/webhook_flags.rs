//! Where the operator serves webhooks.

use std::sync::Arc;
use std::time::Duration;

use wasmop_model::reconciler::Span;
use wasmop_operator::endpoints::ListenAddress;
use wasmop_operator::{Host, Source, WebhookEndpoint, WebhookServer, WebhookUrl};

const SHORTEST_LIFETIME: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct WebhookFlags {
    /// Where to serve the webhooks of plugins that admit or convert, such as :9443
    #[arg(long, value_name = "ADDRESS")]
    webhook_addr: Option<ListenAddress>,
    /// How the API server reaches that address, as https://HOST:PORT [default: the Service of `wasmop install`]
    #[arg(long, value_name = "URL", requires = "webhook_addr")]
    webhook_url: Option<WebhookUrl>,
    /// How long each certificate of the webhooks lasts. It is replaced after three quarters of that
    #[arg(long, default_value = "8760h", value_name = "TIME", value_parser = lifetime)]
    webhook_certificate_lifetime: Duration,
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let Span(lifetime) = text.parse()?;
    let too_short = || format!("give at least {SHORTEST_LIFETIME:?}, so that a new certificate is trusted in time");
    (lifetime >= SHORTEST_LIFETIME).then_some(lifetime).ok_or_else(too_short)
}

impl WebhookFlags {
    /// Gives the host its endpoint. `lease` is the installation's name.
    pub async fn start(self, host: &mut Host, source: &Source, lease: &str) -> anyhow::Result<Option<WebhookServer>> {
        let Some(address) = &self.webhook_addr else { return Ok(None) };
        let namespace = &host.runtime.connection.own_namespace;
        let endpoint = Arc::new(WebhookEndpoint::new(self.webhook_url, namespace, lease, source));
        host.webhooks = Some(endpoint.clone());
        Ok(Some(WebhookServer::start(host, source, endpoint, address, self.webhook_certificate_lifetime).await?))
    }
}
