//! One HTTP exchange, within limits of time and size, and tried again when that may help.

use oci_client::errors::{OciEnvelope, OciError};
use serde_json::Value;
use std::error::Error as StdError;
use std::io;
use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{RequestBuilder, StatusCode};
use url::Url;
use wasmop_model::message::quoted;

use crate::{Error, Progress};

/// The size of manifest that the distribution specification asks clients to take.
pub(crate) const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
const MAX_ERROR_BYTES: u64 = 16 << 10;
const MAX_ERRORS_SHOWN: usize = 3;
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(60);
const BLOB_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(3).with_jitter();

/// What is being moved, which sets the limits.
#[derive(Clone, Copy)]
pub(crate) enum Transfer<'a> {
    Document,
    Download { size: u64, progress: &'a Progress },
    Upload,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    /// Where redirects led.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

enum Failure {
    Network(reqwest::Error),
    TimedOut,
    TooLarge(u64),
}

impl Transfer<'_> {
    /// Sends `request` until the answer is neither an outage nor a rate limit. `registry` and
    /// `subject` are for messages.
    pub async fn run(
        self,
        registry: &str,
        subject: &str,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Answer, Error> {
        let unavailable = |cause: String| Error::Unavailable { registry: registry.to_owned(), cause };
        let mut backoff = BACKOFF.build();
        loop {
            let (cause, asked_wait) = match self.attempt(request()).await {
                Ok(answer) if answer.is_transient() => (answer.summary(), retry_after(&answer.headers)),
                Ok(answer) => return Ok(answer),
                Err(Failure::TooLarge(limit)) => return Err(Error::TooLarge { subject: subject.to_owned(), limit }),
                // The caller has waited long enough, and may have a cache to fall back on.
                Err(Failure::TimedOut) => return Err(unavailable("it did not answer in time".into())),
                Err(Failure::Network(error)) => match lasting(&error, registry, subject) {
                    Some(error) => return Err(error),
                    None => (root_cause(&error), Duration::ZERO),
                },
            };
            let delay = match backoff.next() {
                Some(delay) if asked_wait <= MAX_RETRY_AFTER => delay.max(asked_wait),
                _ if asked_wait.is_zero() => return Err(unavailable(cause)),
                _ => return Err(Error::Throttled { registry: registry.to_owned(), cause, wait: asked_wait }),
            };
            tracing::debug!(registry, cause, ?delay, "retrying a registry request");
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(self, request: RequestBuilder) -> Result<Answer, Failure> {
        let (total_time, time_to_answer) = match self {
            Self::Document => (DOCUMENT_TIMEOUT, STALL_TIMEOUT),
            Self::Download { .. } => (BLOB_TIMEOUT, STALL_TIMEOUT),
            Self::Upload => (BLOB_TIMEOUT, BLOB_TIMEOUT),
        };
        let mut response = within(time_to_answer, request.timeout(total_time).send()).await?;
        let succeeded = response.status().is_success();
        let (limit, progress) = match self {
            _ if !succeeded => (MAX_ERROR_BYTES, None),
            Self::Download { size, progress } => (size, progress.as_ref()),
            Self::Document | Self::Upload => (MAX_DOCUMENT_BYTES, None),
        };
        let mut body = Vec::new();
        while let Some(chunk) = within(STALL_TIMEOUT, response.chunk()).await? {
            if (body.len() + chunk.len()) as u64 > limit {
                if succeeded {
                    return Err(Failure::TooLarge(limit));
                }
                break;
            }
            body.extend_from_slice(&chunk);
            if let Some(report) = progress {
                report(body.len() as u64, limit);
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Answer { status: response.status(), url: response.url().clone(), headers, body })
    }
}

impl Answer {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The status, with the registry's own explanation if it gave one.
    pub fn summary(&self) -> String {
        let envelope = serde_json::from_slice::<OciEnvelope>(&self.body).ok();
        let errors = envelope.iter().flat_map(|envelope| &envelope.errors);
        let said: Vec<_> = errors.map(explanation).filter(|text| !text.is_empty()).take(MAX_ERRORS_SHOWN).collect();
        if said.is_empty() { self.status.to_string() } else { format!("{}: {}", self.status, said.join("; ")) }
    }

    fn is_transient(&self) -> bool {
        match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => true,
            StatusCode::NOT_IMPLEMENTED => false,
            status => status.is_server_error(),
        }
    }
}

/// How long `Retry-After` asks to wait, as seconds or as a date. Zero if it does not.
pub fn retry_after(headers: &HeaderMap) -> Duration {
    let text = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    let wait = text.and_then(|text| match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    });
    wait.unwrap_or_default()
}

/// Some registries put a stock phrase in `message`, and the cause in `detail`.
fn explanation(error: &OciError) -> String {
    let detail = match &error.detail {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let parts = [quoted(&error.message), quoted(&detail)];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

async fn within<T>(limit: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    match tokio::time::timeout(limit, step).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) if !error.is_timeout() => Err(Failure::Network(error)),
        _ => Err(Failure::TimedOut),
    }
}

/// The error to report, if this is a fault of configuration that waiting will not cure.
fn lasting(error: &reqwest::Error, registry: &str, subject: &str) -> Option<Error> {
    let registry = registry.to_owned();
    if error.is_builder() || error.is_redirect() {
        let cause = format!("it points to an address that is not followed ({})", root_cause(error));
        return Some(Error::Protocol { subject: subject.to_owned(), cause });
    }
    match causes(error).find_map(|cause| cause.downcast_ref())? {
        tls @ rustls::Error::InvalidCertificate(_) => {
            Some(Error::Certificate { registry, cause: quoted(&tls.to_string()) })
        }
        rustls::Error::InvalidMessage(_) => Some(Error::NoTls { registry }),
        _ => None,
    }
}

/// The outer errors say little and quote the URL, which after a redirect may hold a token.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or_else(|| "the request failed".into(), |cause| quoted(&cause.to_string()))
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    // An io::Error's `source` skips the error that it wraps.
    std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => cause.source(),
    })
}
