//! `/healthz`, `/readyz` and `/metrics`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use anyhow::Context;
use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use tokio::net::TcpListener;
use wasmop_cluster::Task;
use wasmop_engine::metrics;

use crate::readiness::Readiness;

/// `HOST:PORT`, or `:PORT` for every interface.
#[derive(Clone, PartialEq)]
pub struct ListenAddress(String);

impl FromStr for ListenAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        has_port.then(|| Self(text.into())).ok_or("write HOST:PORT, or :PORT for every interface")
    }
}

impl ListenAddress {
    pub(crate) async fn bind(&self, flag: &str) -> anyhow::Result<TcpListener> {
        let listener = match self.0.strip_prefix(':').and_then(|port| port.parse().ok()) {
            // The first takes IPv4 too, but a node may have IPv6 switched off.
            Some(port) => {
                let any = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()];
                TcpListener::bind(&any[..]).await
            }
            None => TcpListener::bind(&self.0).await,
        };
        let listener = listener.with_context(|| format!("{flag} {}", self.0))?;
        tracing::info!(flag, address = %listener.local_addr()?, "listening");
        Ok(listener)
    }

    async fn serve(&self, flag: &str, routes: Router) -> anyhow::Result<Task> {
        let listener = self.bind(flag).await?;
        Ok(Task::spawn(async { axum::serve(listener, routes).await.unwrap_or_default() }))
    }
}

/// They are served until the tasks are dropped.
pub async fn listen(
    health: Option<ListenAddress>,
    metrics: Option<ListenAddress>,
    readiness: Readiness,
) -> anyhow::Result<Vec<Task>> {
    let ready = move || {
        std::future::ready(match readiness.check() {
            Ok(()) => (StatusCode::OK, "ok\n".into()),
            Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
        })
    };
    let probes = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready));
    let scrape = async || ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics::render());
    let figures = Router::new().route("/metrics", get(scrape));
    let wanted = match health == metrics {
        true => vec![(health, "--health-addr", probes.merge(figures))],
        false => vec![(health, "--health-addr", probes), (metrics, "--metrics-addr", figures)],
    };
    let mut servers = Vec::new();
    for (address, flag, routes) in wanted {
        if let Some(address) = address {
            servers.push(address.serve(flag, routes).await?);
        }
    }
    Ok(servers)
}
