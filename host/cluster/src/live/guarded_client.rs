//! A client for a server that a tenant may have named. It is kube's usual one, but for how names are resolved.

use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder, service_fn};
use wasmop_registry::guard;

pub fn new(config: kube::Config) -> kube::Result<kube::Client> {
    // The host's own environment names the proxy, which resolves the server's name itself.
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let resolver = service_fn(|name: Name| async move { guard::resolve(name.as_str(), 0).await.map(Vec::into_iter) });
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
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
