//! The endpoint that git hosts tell of pushes. All that a request can do is bring forward the next poll of a repository
//! that is followed already.

mod delivery;
mod peers;
mod secrets;
mod server;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::post;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;
use wasmop_cluster::Task;
use wasmop_sources::Sources;

use crate::endpoints::ListenAddress;
use delivery::{Event, Refusal};
use peers::Peers;
pub use secrets::Secrets;

/// Argo CD's, so that a git host's settings can stay.
const PATH: &str = "/api/webhook";
const PUSHES_PER_WINDOW: u32 = 1000;
const WINDOW: Duration = Duration::from_mins(1);

struct Endpoint {
    secrets: Secrets,
    peers: Peers,
    sources: Sources,
    allowance: Mutex<Allowance>,
}

/// Only pushes that proved the secret count.
struct Allowance {
    since: Instant,
    used: u32,
}

/// It is served until the task is dropped. Each push is passed on to `peers`, which are `HOST:PORT`.
pub async fn listen(
    address: &ListenAddress,
    secrets: Secrets,
    peers: Vec<String>,
    sources: Sources,
) -> anyhow::Result<Task> {
    let allowance = Mutex::new(Allowance { since: Instant::now(), used: 0 });
    let endpoint = Arc::new(Endpoint { secrets, peers: Peers::new(peers, PATH)?, sources, allowance });
    let routes = Router::new().route(PATH, post(receive)).with_state(endpoint);
    Ok(Task::spawn(server::serve(address.bind("--push-addr").await?, routes)))
}

/// The answer does not say whether the repository is followed.
async fn receive(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Result<&'static str, Refusal> {
    let relayed_by = request.headers().get(peers::RELAYED_BY).cloned();
    let (secret, event) = match delivery::read(request, &endpoint.secrets.current()).await {
        Ok(delivery) => delivery,
        Err(refusal) => {
            // Anybody can cause this, so it must not fill the log.
            tracing::debug!(cause = refusal.1, "push refused");
            return Err(refusal);
        }
    };
    let repository = match event {
        Event::Push(repository) => Some(repository),
        Event::PushToAny => None,
        Event::Other => return Ok("ignored, since it is no push\n"),
    };
    if relayed_by.as_ref().is_some_and(|sender| *sender == endpoint.peers.own_id) {
        return Ok("ok\n");
    }
    if !endpoint.allowance.lock().take(Instant::now()) {
        return Err((StatusCode::TOO_MANY_REQUESTS, "too many pushes; the next poll will find this one\n"));
    }
    let listings = endpoint.sources.note_push(repository.as_ref());
    let shown = repository.as_ref().map(wasmop_model::reconciler::without_secrets);
    tracing::info!(repository = shown, listings, "push received");
    if relayed_by.is_none() {
        tokio::spawn(async move { endpoint.peers.relay(shown, &secret).await });
    }
    Ok("ok\n")
}

impl Allowance {
    fn take(&mut self, now: Instant) -> bool {
        if now.duration_since(self.since) >= WINDOW {
            *self = Self { since: now, used: 0 };
        }
        self.used = self.used.saturating_add(1);
        self.used <= PUSHES_PER_WINDOW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_runs_out_and_comes_back() {
        let start = Instant::now();
        let mut allowance = Allowance { since: start, used: 0 };
        assert!((0..PUSHES_PER_WINDOW).all(|_| allowance.take(start)));
        assert!(!allowance.take(start + WINDOW / 2));
        assert!(allowance.take(start + WINDOW));
    }
}
