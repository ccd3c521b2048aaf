//! Resolving names so that none leads to a [guarded](wasmop_model::guard) address.

use std::io;
use std::net::SocketAddr;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use wasmop_model::guard::permitted;

/// Gives a `reqwest` client the addresses of [`resolve`]. The client does not ask it about a URL with an address.
pub struct Resolver;

/// The addresses that may be connected to for a host, which is a name or an address with no brackets.
pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    permitted(host, tokio::net::lookup_host((host, port)).await?.collect())
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}
