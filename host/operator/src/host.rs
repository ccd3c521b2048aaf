//! What the supervisors of one process share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wasmop_engine::Runtime;
use wasmop_model::Selector;

use crate::readiness::Readiness;
use crate::webhook_endpoint::WebhookEndpoint;

#[derive(Clone)]
pub struct Host {
    pub runtime: Runtime,
    /// Which Reconcilers are this installation's.
    pub reconcilers: Selector,
    pub readiness: Readiness,
    /// None if it serves no webhooks.
    pub webhooks: Option<Arc<WebhookEndpoint>>,
    /// Serving ends, and the passes under way may finish.
    pub shutdown: CancellationToken,
    /// The passes under way end before their next write.
    pub lease_lost: CancellationToken,
}

impl Host {
    /// Where its Leases and reports are.
    pub(crate) fn namespace(&self) -> &str {
        &self.runtime.connection.own_namespace
    }

    /// The same host, for as long as it holds one Lease.
    pub(crate) fn for_one_term(&self) -> Self {
        Self { shutdown: self.shutdown.child_token(), lease_lost: self.lease_lost.child_token(), ..self.clone() }
    }

    pub(crate) fn lose_lease(&self) {
        self.lease_lost.cancel();
        self.shutdown.cancel();
    }
}
