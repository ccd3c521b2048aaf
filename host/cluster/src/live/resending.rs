//! When a request is sent again: the server has asked for that, or has refused a certificate that can be renewed.

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tower::{BoxError, service_fn};

use super::transport::{self, Transport};

/// As in client-go.
const RETRIES: u32 = 10;
/// Well within the time limit of a request, so that the server's own answer is what gets reported.
const PATIENCE: Duration = Duration::from_secs(10);
/// Each renewal runs the credential command.
const RENEW_EVERY: Duration = Duration::from_secs(3);

type Answer = Result<http::Response<Incoming>, BoxError>;

/// Marks a request that asks whether the server is there, which a busy one is.
#[derive(Clone)]
pub struct Probe;

struct Sender {
    config: kube::Config,
    is_remote: bool,
    transport: Mutex<Arc<Transport>>,
    /// Held while the credential command runs.
    next_renewal: Arc<tokio::sync::Mutex<Instant>>,
}

pub fn client(config: kube::Config, is_remote: bool) -> kube::Result<kube::Client> {
    let namespace = config.default_namespace.clone();
    let transport = Mutex::new(Arc::new(transport::open(&config, is_remote)?));
    let sender = Arc::new(Sender { config, is_remote, transport, next_renewal: Arc::new(Instant::now().into()) });
    Ok(kube::Client::new(service_fn(move |request| sender.clone().send(request)), namespace))
}

impl Sender {
    async fn send(self: Arc<Self>, request: http::Request<Body>) -> Answer {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let (start, mut retries, mut is_renewed) = (Instant::now(), 0, false);
        loop {
            let transport = self.transport.lock().clone();
            let answer = (transport.send)(http::Request::from_parts(head.clone(), body.clone().into())).await;
            if transport.has_issued_certificate && !is_renewed && is_refused_login(&answer) {
                is_renewed = self.clone().renew(transport).await?;
                if is_renewed {
                    continue;
                }
            }
            let response = answer?;
            let may_retry = retries < RETRIES && head.extensions.get::<Probe>().is_none();
            match retry_after(&response) {
                Some(wait) if may_retry && wait <= PATIENCE.saturating_sub(start.elapsed()) => sleep(wait).await,
                _ => return Ok(response),
            }
            retries += 1;
        }
    }

    /// Whether there now is another transport than the refused one. A certificate belongs to a connection, so all go.
    async fn renew(self: Arc<Self>, refused: Arc<Transport>) -> Result<bool, BoxError> {
        let mut next_renewal = self.next_renewal.clone().lock_owned().await;
        if !Arc::ptr_eq(&refused, &self.transport.lock()) {
            return Ok(true);
        }
        if Instant::now() < *next_renewal {
            return Ok(false);
        }
        // This runs to its end even if the request is given up, as it may be waiting for a person to log in.
        let renewing = tokio::task::spawn_blocking(move || -> Result<bool, BoxError> {
            let opened = transport::open(&self.config, self.is_remote);
            *next_renewal = Instant::now() + RENEW_EVERY;
            *self.transport.lock() = Arc::new(opened?);
            Ok(true)
        });
        renewing.await?
    }
}

/// An API server answers an expired certificate with 401. A gateway before it may end the handshake instead.
fn is_refused_login(answer: &Answer) -> bool {
    match answer {
        Ok(response) => response.status() == 401,
        Err(error) => anyhow::Chain::new(&**error).any(|cause| cause.to_string().contains("received fatal alert")),
    }
}

fn retry_after(response: &http::Response<Incoming>) -> Option<Duration> {
    let seconds = response.headers().get(http::header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    matches!(response.status().as_u16(), 429 | 500..).then(|| Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::super::client::Client;
    use super::super::ping::ping;
    use super::*;
    use crate::task::Task;

    /// A client of a server that gives these answers, and then the last for ever. The number counts its requests.
    async fn served(answers: &'static [&'static str], is_remote: bool) -> (Arc<Client>, Arc<AtomicUsize>, Task) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counted = requests.clone();
        let server = Task::spawn(async move {
            loop {
                let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
                while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
                let head = answers[counted.fetch_add(1, Ordering::Relaxed).min(answers.len() - 1)];
                let answer = format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: 2\r\n\r\n42");
                lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
            }
        });
        (Client::new(config, is_remote).unwrap(), requests, server)
    }

    #[tokio::test]
    async fn a_moment_of_throttling_is_not_seen() {
        let (client, _, _server) =
            served(&["429 No\r\nRetry-After: 1", "503 No\r\nRetry-After: 0", "200 OK"], false).await;
        assert_eq!(client.read(http::Request::get("/api")).await.unwrap(), 42);
    }

    #[tokio::test]
    async fn a_server_that_stays_busy_is_reported_as_that() {
        let cases: [(&'static [&'static str], _, _, _); 4] = [
            (&["429 No\r\nRetry-After: 0"], 429, "is throttling requests", 11),
            (&["429 No\r\nRetry-After: 18446744073709551615"], 429, "is throttling requests", 1),
            (&["503 No"], 503, "is busy", 1),
            (&["504 No\r\nRetry-After: 60"], 504, "is busy", 1),
        ];
        for (answers, code, phrase, count) in cases {
            for is_remote in [false, true] {
                let (client, requests, _server) = served(answers, is_remote).await;
                let error = client.read(http::Request::get("/api")).await.unwrap_err();
                assert!(error.to_string().contains(phrase), "{error}");
                assert_eq!((error.code(), requests.load(Ordering::Relaxed)), (code, count));
            }
        }
    }

    #[tokio::test]
    async fn throttling_is_a_sign_of_life() {
        let (client, requests, _server) = served(&["429 No\r\nRetry-After: 1"], true).await;
        ping(&client).await.unwrap();
        assert_eq!(requests.load(Ordering::Relaxed), 1);
    }
}
