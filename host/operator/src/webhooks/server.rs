//! HTTPS, with limits on what its clients can make the host hold.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use http::StatusCode;
use hyper::body::Body;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 1024;
/// Of all the requests under way. Each route has its own limit for one.
const MAX_BODY_BYTES: u32 = 128 << 20;
const MAX_HEADER_BYTES: usize = 64 << 10;
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);
/// No webhook may have a longer timeout.
const REQUEST_TIME: Duration = Duration::from_secs(30);
/// Longer than the API server keeps an idle connection, so that we never close one under its next request.
const IDLE_TIME: Duration = Duration::from_mins(2);
const DRAIN_TIME: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// None until there is a certificate.
pub type Tls = watch::Receiver<Option<Arc<ServerConfig>>>;

pub async fn serve(listener: TcpListener, tls: Tls, routes: Router, closing: CancellationToken) {
    let routes = routes.layer(from_fn_with_state(Arc::new(Semaphore::new(MAX_BODY_BYTES as usize)), within_limits));
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = closing.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, tls.clone(), routes.clone(), closing.clone()));
                }
                // As when the process is out of file descriptors.
                Err(_) => sleep(ACCEPT_RETRY).await,
            }
        }
    }
    drop(listener);
    timeout(DRAIN_TIME, async { while connections.join_next().await.is_some() {} }).await.ok();
}

async fn converse(stream: TcpStream, mut tls: Tls, routes: Router, closing: CancellationToken) {
    stream.set_nodelay(true).ok();
    let handshake = async {
        let config = tls.wait_for(Option::is_some).await.ok()?.clone()?;
        TlsAcceptor::from(config).accept(stream).await.ok()
    };
    let Ok(Some(stream)) = timeout(HANDSHAKE_TIME, handshake).await else { return };
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIME)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut connection = std::pin::pin!(connection);
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

async fn within_limits(
    State(room): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let length = request.body().size_hint().exact().ok_or(StatusCode::LENGTH_REQUIRED)?;
    let length = length.try_into().ok().filter(|length| *length <= MAX_BODY_BYTES);
    let length = length.ok_or(StatusCode::PAYLOAD_TOO_LARGE)?;
    let answer = async {
        let _room = room.acquire_many(length).await;
        next.run(request).await
    };
    timeout(REQUEST_TIME, answer).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}
