//! Connections to one API server, with one login. It is kube's usual stack, but for retries and how names are resolved.

use std::io;

use futures::future::BoxFuture;
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper::rt::{Read, Write};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use wasmop_registry::{Proxy, Route, guard};

type Answering = BoxFuture<'static, Result<Response<Incoming>, BoxError>>;

pub struct Transport {
    pub send: Box<dyn Fn(Request<Body>) -> Answering + Send + Sync>,
    /// Its login is a certificate from a credential command. kube renews only tokens.
    pub has_issued_certificate: bool,
}

/// Runs the credential command, and waits for it. A tenant may have named a remote server, so its address is guarded.
pub fn open(config: &kube::Config, is_remote: bool) -> kube::Result<Transport> {
    if is_remote {
        return routed(guard::connector(), config);
    }
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    routed(connector, config)
}

fn routed<C>(connector: C, config: &kube::Config) -> kube::Result<Transport>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError> + Send + 'static,
{
    let Some(url) = &config.proxy_url else { return over(connector, config) };
    // A proxy resolves the server's name itself.
    let proxy = Proxy::new(&url.to_string(), "").map_err(|cause| kube::Error::Service(cause.into()))?;
    if url.scheme_str() == Some("https") {
        return through(proxy.route(config.rustls_https_connector_with_connector(connector)?), config);
    }
    through(proxy.route(connector), config)
}

fn through<C>(route: Route<C>, config: &kube::Config) -> kube::Result<Transport>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError> + Send + 'static,
{
    match route {
        Route::Connect(tunnel) => over(tunnel, config),
        Route::Socks(socks) => over(socks.map_err(|error| io::Error::other(error.to_string())), config),
    }
}

fn over<C>(connector: C, config: &kube::Config) -> kube::Result<Transport>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError> + Send + 'static,
{
    let login = config.auth_layer()?;
    let has_issued_certificate = login.is_none() && config.auth_info.exec.is_some();
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(connector)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(login)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool.pool_timer(TokioTimer::new()).build::<_, Body>(connector));
    let send = move |request: Request<Body>| -> Answering { Box::pin(service.clone().oneshot(request)) };
    Ok(Transport { send: Box::new(send), has_issued_certificate })
}
