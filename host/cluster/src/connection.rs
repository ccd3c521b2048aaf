//! One identity's connection to one API server. Caches belong to it, so none is shared between identities.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use crate::discovery::Discovery;
use crate::listeners::Listeners;
use crate::Filter;
use wasmop_model::Kind;
use crate::Listener;
use crate::Watch;
use crate::guarded_client;
use wasmop_model::json;
use crate::Task;
use wasmop_model::interface;
use crate::metrics;

/// Longer than the 30 s that the API server gives an admission webhook.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// How long a request to another cluster may take before we ask whether that cluster is there.
const SUSPICION: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const UPKEEP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Answered { code: u16, message: String },
    #[error("the cluster {server} is unreachable: {cause}")]
    Unreachable { server: String, cause: String },
}

pub struct Connection {
    /// Empty for the parents' own cluster.
    pub server: String,
    pub(crate) client: kube::Client,
    pub(crate) discovery: Discovery,
    pub(crate) watches: Mutex<HashMap<(Kind, Filter), Weak<Watch>>>,
    /// Kinds that this identity may not watch in all namespaces at once.
    pub(crate) watched_by_namespace: Mutex<HashSet<Kind>>,
    pub(crate) watch_timeout: Duration,
    url: String,
    /// While another cluster is down, requests fail at once, so that it holds up nobody else.
    outage: Mutex<Option<ApiError>>,
    awaiting_recovery: Listeners,
    refusals: AtomicU64,
    _upkeep: Task,
}

impl ApiError {
    pub fn code(&self) -> u16 {
        match self {
            Self::Answered { code, .. } => *code,
            Self::Unreachable { .. } => 0,
        }
    }
}

impl From<ApiError> for interface::Error {
    fn from(error: ApiError) -> Self {
        match error.code() {
            401 | 403 => Self::denied(error),
            404 => Self::not_found(error),
            400 | 405 | 413 | 422 => Self::invalid(error),
            _ => Self::unavailable(error),
        }
    }
}

impl Connection {
    /// `server` names another cluster, or is empty for the parents' own.
    pub fn open(mut config: kube::Config, server: String, watch_timeout: Duration) -> Result<Arc<Self>, String> {
        let url = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let agent = http::HeaderValue::from_static(concat!("wasmop/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        let client = if server.is_empty() { config.try_into() } else { guarded_client::new(config) };
        let client = client.map_err(|error| format!("cannot set up a client for {url}: {}", root_cause(&error)))?;
        Ok(Arc::new_cyclic(|this| Self {
            server,
            client,
            discovery: Discovery::default(),
            watches: Mutex::default(),
            watched_by_namespace: Mutex::default(),
            watch_timeout,
            url,
            outage: Mutex::default(),
            awaiting_recovery: Listeners::default(),
            refusals: AtomicU64::new(0),
            _upkeep: Task::spawn(upkeep(this.clone())),
        }))
    }

    pub fn is_remote(&self) -> bool {
        !self.server.is_empty()
    }

    /// How many requests have been forbidden.
    pub fn refusals(&self) -> u64 {
        self.refusals.load(Ordering::Relaxed)
    }

    /// Tells the listener when the cluster next comes back from an outage.
    pub fn on_recovery(&self, listener: &Listener) {
        self.awaiting_recovery.add(listener);
    }

    pub(crate) async fn send_json(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Value, ApiError> {
        self.parse(&self.send(request, body).await?)
    }

    pub(crate) fn parse(&self, answer: &str) -> Result<Value, ApiError> {
        serde_json::from_str(answer).map_err(|error| match json::shallow(answer) {
            Ok(_) => ApiError::Answered {
                code: 413,
                message: "an object in the cluster is nested deeper than the limit of 127; flatten it".into(),
            },
            Err(_) => self.unreadable(&error),
        })
    }

    pub(crate) fn unreadable(&self, error: &serde_json::Error) -> ApiError {
        self.unavailable(format!("its answer is not JSON: {error}"))
    }

    pub(crate) async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<String, ApiError> {
        let request =
            request.body(body).map_err(|error| ApiError::Answered { code: 400, message: error.to_string() })?;
        // Unboxed, this large future is in every caller's several times over, and each pass copies them all.
        Box::pin(self.unless_down(self.request(request, REQUEST_TIMEOUT))).await?
    }

    /// Waits for something of this cluster, but not for a cluster that has stopped answering.
    pub(crate) async fn unless_down<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        if !self.is_remote() {
            return Ok(work.await);
        }
        let found_down = async {
            loop {
                if let Some(outage) = self.outage.lock().clone() {
                    return outage;
                }
                tokio::time::sleep(SUSPICION).await;
                Box::pin(self.probe()).await;
            }
        };
        tokio::select! {
            biased;
            outage = found_down => Err(outage),
            done = work => Ok(done),
        }
    }

    async fn request(&self, request: http::Request<Vec<u8>>, timeout: Duration) -> Result<String, ApiError> {
        let method = request.method().clone();
        let answer = tokio::time::timeout(timeout, self.client.request_text(request)).await;
        let answer = answer.map_err(|_| self.unavailable(format!("no answer in {timeout:?}")));
        let answer = answer.and_then(|answer| answer.map_err(|error| self.explain(error)));
        metrics::count_request(method.as_str(), answer.as_ref().err().map(ApiError::code));
        if let (Err(outage @ ApiError::Unreachable { .. }), true) = (&answer, self.is_remote()) {
            *self.outage.lock() = Some(outage.clone());
        }
        answer
    }

    /// Sets or ends the outage. Any answer, even a refusal, shows that the cluster is there.
    async fn probe(&self) {
        let mut request = http::Request::new(Vec::new());
        *request.uri_mut() = http::Uri::from_static("/version");
        let answered = !matches!(self.request(request, PROBE_TIMEOUT).await, Err(ApiError::Unreachable { .. }));
        if answered && self.outage.lock().take().is_some() {
            self.awaiting_recovery.notify_once();
        }
    }

    pub(crate) fn explain(&self, error: kube::Error) -> ApiError {
        let is_refusal = matches!(&error, kube::Error::Api(status) if status.code == 403);
        self.refusals.fetch_add(is_refusal.into(), Ordering::Relaxed);
        match error {
            kube::Error::Api(status) if status.code == 401 => ApiError::Answered {
                code: 401,
                message: format!("the cluster {} does not accept the credentials", self.url),
            },
            kube::Error::Api(status) if status.message.is_empty() => {
                ApiError::Answered { code: status.code, message: format!("{} answered {}", self.url, status.code) }
            }
            kube::Error::Api(status) => ApiError::Answered { code: status.code, message: status.message },
            other => self.unavailable(root_cause(&other)),
        }
    }

    pub(crate) fn unavailable(&self, cause: impl Into<String>) -> ApiError {
        ApiError::Unreachable { server: self.url.clone(), cause: cause.into() }
    }
}

fn root_cause(error: &kube::Error) -> String {
    match error {
        // Its text would include what the command printed, which may be a token.
        kube::Error::Auth(kube::client::AuthError::AuthExecRun { out, .. }) => {
            format!("the credential command ended with {}", out.status)
        }
        _ => anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}

async fn upkeep(connection: Weak<Connection>) {
    loop {
        tokio::time::sleep(UPKEEP).await;
        let Some(connection) = connection.upgrade() else { return };
        if connection.outage.lock().is_some() {
            connection.probe().await;
        } else {
            connection.poll_catalog().await;
        }
    }
}
