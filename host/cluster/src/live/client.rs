//! HTTP requests to one API server, and noticing when it is down.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use kube::client::AuthError;
use parking_lot::Mutex;
use serde_json::Value;

use super::limits::{self, ListSize, TooLarge};
use super::resending::{self, Probe};
use crate::error::{self, ApiError};
use crate::listeners::Listeners;
use crate::metrics;
use crate::task::Task;

/// Longer than the 30 s that the API server gives an admission webhook.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// How long a request to another cluster may take before we ask whether that cluster is there.
const SUSPICION: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_EVERY: Duration = Duration::from_secs(1);

pub struct Client {
    pub kube: kube::Client,
    pub awaiting_recovery: Listeners,
    pub refusals: AtomicU64,
    url: String,
    pub is_remote: bool,
    /// What `kube` wraps, if that has limits.
    unlimited: kube::Client,
    /// While another cluster is down, requests fail at once, so that it holds up nobody else.
    outage: Mutex<Option<(ApiError, Task)>>,
    this: Weak<Self>,
}

impl Client {
    pub fn new(mut config: kube::Config, is_remote: bool) -> Result<Arc<Self>, String> {
        let url = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let agent = http::HeaderValue::from_static(concat!("wasmop/", env!("CARGO_PKG_VERSION")));
        config.headers.push((http::header::USER_AGENT, agent));
        let kube = resending::client(config, is_remote);
        let kube = kube.map_err(|error| format!("cannot set up a client for {url}: {}", root_cause(&error)))?;
        Ok(Arc::new_cyclic(|this| Self {
            kube: if is_remote { limits::limited(kube.clone(), None) } else { kube.clone() },
            unlimited: kube,
            awaiting_recovery: Listeners::default(),
            refusals: AtomicU64::new(0),
            url,
            is_remote,
            outage: Mutex::default(),
            this: this.clone(),
        }))
    }

    /// For one list and the watch that follows it.
    pub fn for_watcher(&self, size: Arc<ListSize>) -> kube::Client {
        if self.is_remote { limits::limited(self.unlimited.clone(), Some(size)) } else { self.kube.clone() }
    }

    pub async fn read(&self, request: http::request::Builder) -> Result<Value, ApiError> {
        error::parse(&self.send(request, String::new()).await?)
    }

    pub async fn send(&self, request: http::request::Builder, body: String) -> Result<String, ApiError> {
        let request = request.body(body.into()).map_err(|error| ApiError::answered(400, error))?;
        // Unboxed, this large future is in every caller's several times over, and each pass copies them all.
        Box::pin(self.unless_down(self.request(request, REQUEST_TIMEOUT))).await?
    }

    /// Waits for something of this cluster, but not for a cluster that has stopped answering.
    pub async fn unless_down<T>(&self, work: impl Future<Output = T>) -> Result<T, ApiError> {
        tokio::select! {
            biased;
            outage = self.outage() => Err(outage),
            done = work => Ok(done),
        }
    }

    pub async fn outage(&self) -> ApiError {
        if !self.is_remote {
            return std::future::pending().await;
        }
        loop {
            if let Some((outage, _)) = &*self.outage.lock() {
                return outage.clone();
            }
            tokio::time::sleep(SUSPICION).await;
            Box::pin(self.probe()).await;
        }
    }

    async fn request(&self, request: http::Request<Vec<u8>>, timeout: Duration) -> Result<String, ApiError> {
        let method = request.method().clone();
        let answer = match tokio::time::timeout(timeout, self.kube.request_text(request)).await {
            Ok(answer) => answer.map_err(|error| self.explain(error)),
            Err(_) => Err(self.unavailable(format!("no answer in {timeout:?}"))),
        };
        metrics::count_request(method.as_str(), answer.as_ref().err().map(ApiError::code));
        if self.is_remote
            && let Err(outage @ ApiError::Unreachable { .. }) = &answer
        {
            self.note_outage(outage);
        }
        answer
    }

    fn note_outage(&self, cause: &ApiError) {
        let mut outage = self.outage.lock();
        let probing =
            outage.take().map_or_else(|| Task::spawn(keep_probing(self.this.clone())), |(_, probing)| probing);
        *outage = Some((cause.clone(), probing));
    }

    /// Sets or ends the outage. Any answer, even a refusal, shows that the cluster is there.
    async fn probe(&self) {
        let mut request = http::Request::new(Vec::new());
        *request.uri_mut() = http::Uri::from_static("/version");
        request.extensions_mut().insert(Probe);
        let answered = !matches!(self.request(request, PROBE_TIMEOUT).await, Err(ApiError::Unreachable { .. }));
        if answered && self.outage.lock().take().is_some() {
            self.awaiting_recovery.notify_once();
        }
    }

    pub fn explain(&self, error: kube::Error) -> ApiError {
        if let Some(limit) = anyhow::Chain::new(&error).find_map(|cause| cause.downcast_ref()) {
            return self.too_large(limit);
        }
        let is_refusal = matches!(&error, kube::Error::Api(status) if status.code == 403);
        self.refusals.fetch_add(is_refusal.into(), Ordering::Relaxed);
        match error {
            kube::Error::Api(status) if status.code == 401 => self.rejection(),
            kube::Error::Api(status) if matches!(status.code, 429 | 503 | 504) => {
                let state = if status.code == 429 { "is throttling requests" } else { "is busy or partly down" };
                let cause = if status.message.is_empty() { status.code.to_string() } else { status.message };
                ApiError::answered(status.code, format!("the cluster {} {state}: {cause}", self.url))
            }
            kube::Error::Api(status) if status.message.is_empty() => {
                ApiError::Answered { code: status.code, message: format!("{} answered {}", self.url, status.code) }
            }
            kube::Error::Api(status) => ApiError::Answered { code: status.code, message: status.message },
            other => self.unavailable(root_cause(&other)),
        }
    }

    pub fn rejection(&self) -> ApiError {
        ApiError::answered(401, format!("the cluster {} does not accept the credentials", self.url))
    }

    /// It is no outage, as the cluster's other answers may be sound.
    pub fn too_large(&self, limit: &TooLarge) -> ApiError {
        ApiError::answered(502, format!("the cluster {} sent {limit}", self.url))
    }

    pub fn unavailable(&self, cause: impl Into<String>) -> ApiError {
        ApiError::Unreachable { server: self.url.clone(), cause: cause.into() }
    }
}

/// The first run of a credential command and a later one fail in different wrappings.
pub fn login_failure(error: &kube::Error) -> Option<&AuthError> {
    anyhow::Chain::new(error).find_map(|cause| cause.downcast_ref())
}

pub fn root_cause(error: &kube::Error) -> String {
    match login_failure(error) {
        // Their text would include what the command printed, which may be a token.
        Some(AuthError::AuthExecRun { out, .. }) => format!("the credential command ended with {}", out.status),
        Some(AuthError::AuthExecParse(_)) => "the credential command printed no ExecCredential".into(),
        _ => anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}

async fn keep_probing(client: Weak<Client>) {
    loop {
        tokio::time::sleep(PROBE_EVERY).await;
        let Some(client) = client.upgrade() else { return };
        client.probe().await;
    }
}
