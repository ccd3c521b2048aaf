//! A client for a server that a tenant may have named. It is kube's usual one, but for how names are resolved.

use std::io;

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::Connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use tower::retry::RetryLayer;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use wasmop_registry::{Proxy, Route, guard};

pub fn new(config: kube::Config) -> kube::Result<kube::Client> {
    let Some(url) = &config.proxy_url else { return over(guard::connector(), config) };
    // A proxy resolves the server's name itself.
    let proxy = Proxy::new(&url.to_string(), "").map_err(|cause| kube::Error::Service(cause.into()))?;
    if url.scheme_str() == Some("https") {
        return through(proxy.route(config.rustls_https_connector_with_connector(guard::connector())?), config);
    }
    through(proxy.route(guard::connector()), config)
}

fn through<C>(route: Route<C>, config: kube::Config) -> kube::Result<kube::Client>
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

fn over<C>(connector: C, config: kube::Config) -> kube::Result<kube::Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError> + Send + 'static,
{
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(connector)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let mut pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.default_retry.then(|| RetryLayer::new(RetryPolicy::server_retry())))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool.pool_timer(TokioTimer::new()).build::<_, Body>(connector));
    Ok(kube::Client::new(service, config.default_namespace))
}
