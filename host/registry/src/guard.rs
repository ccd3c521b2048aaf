//! Resolving names so that none leads to a [guarded](wasmop_model::guard) address.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::vec::IntoIter;

use hyper_util::client::legacy::connect::{HttpConnector, dns};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use wasmop_model::guard::permitted;

/// Gives a `reqwest` client the addresses of [`resolve`]. The client does not ask it about a URL with an address.
#[derive(Clone)]
pub struct Resolver;

/// The addresses that may be connected to for a host, which is a name or an address with no brackets.
pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    permitted(host, tokio::net::lookup_host((host, port)).await?.collect())
}

/// Opens TCP connections to the addresses of [`resolve`], for a URL of any scheme.
pub fn connector() -> HttpConnector<Resolver> {
    let mut connector = HttpConnector::new_with_resolver(Resolver);
    connector.enforce_http(false);
    connector
}

impl tower::Service<dns::Name> for Resolver {
    type Response = IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: dns::Name) -> Self::Future {
        Box::pin(async move { Ok(resolve(name.as_str(), 0).await?.into_iter()) })
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}
