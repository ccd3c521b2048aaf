use std::path::PathBuf;

use tokio_util::sync::CancellationToken;
use wasmop_cluster::Connection;
use wasmop_engine::Runtime;
use wasmop_engine::loader::{Login, Policy};
use wasmop_model::reconciler::Span;
use wasmop_model::{Selector, Shard};
use wasmop_operator as operator;
use wasmop_operator::endpoints::ListenAddress;
use wasmop_operator::{Host, Readiness, Source, endpoints};

use crate::cluster_flags::ClusterFlags;
use crate::exec_flags::ExecFlags;
use crate::host_flags::HostFlags;
use crate::process;
use crate::push_flags::PushFlags;
use crate::webhook_flags::WebhookFlags;

/// Run the operator
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop run                            serve the Reconcilers in the cluster\n  \
    wasmop run --config reconciler.yaml   serve those in a file, with nothing installed first\n  \
    wasmop run --shard 0/3                serve a third of the parents, under a Lease")]
pub struct Arguments {
    /// A file or folder of Reconcilers, to serve in place of those in the cluster
    #[arg(long, value_name = "FILE|DIR")]
    config: Option<PathBuf>,
    /// Serve only the Reconcilers with these labels, such as tier=apps
    #[arg(long, value_name = "SELECTOR")]
    reconcilers: Option<Selector>,
    /// Serve only while holding a Lease in this process's namespace, and stand by otherwise
    #[arg(long)]
    leader_elect: bool,
    /// Serve one of N shares of the parents, counted from 0. It implies --leader-elect
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// The Lease's name. Each installation needs its own
    #[arg(long, default_value = "wasmop", value_name = "NAME")]
    lease: String,
    /// Where to serve /healthz and /readyz, such as :8081
    #[arg(long, value_name = "ADDRESS")]
    health_addr: Option<ListenAddress>,
    /// Where to serve /metrics, such as :8080
    #[arg(long, value_name = "ADDRESS")]
    metrics_addr: Option<ListenAddress>,
    #[command(flatten)]
    webhooks: WebhookFlags,
    #[command(flatten)]
    pushes: PushFlags,
    /// Refuse every plugin and tool that has no `verify`
    #[arg(long)]
    require_signatures: bool,
    /// Pull plugins and tools only from registries, or REGISTRY/REPOSITORY, that match
    #[arg(long, value_name = "GLOB")]
    allow_registry: Vec<String>,
    #[command(flatten)]
    exec: ExecFlags,
    /// How long a watch may be silent before it is opened again
    #[arg(long, default_value = "60s", value_name = "TIME")]
    watch_timeout: Span,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let election = (arguments.leader_elect || arguments.shard.is_some()).then_some(&*arguments.lease);
    let files = arguments.config.map(|path| Source::files(path, election)).transpose()?;
    let shutdown = process::on_signal()?;
    let readiness = Readiness::default();
    let _servers = endpoints::listen(arguments.health_addr, arguments.metrics_addr, readiness.clone()).await?;
    process::raise_descriptor_limit();

    let (config, watch_timeout) = (arguments.cluster.config()?, arguments.watch_timeout.0);
    let services = arguments.host.services(arguments.exec.policy(), watch_timeout)?;
    let _pushes = arguments.pushes.listen(&services.sources).await?;
    let connection = Connection::open(config.clone(), String::new(), watch_timeout).map_err(anyhow::Error::msg)?;
    let connect = async {
        let version = connection.discovery.catalog().await?.version.clone();
        tracing::info!(server = %config.cluster_url, version, "connected");
        match files {
            Some(files) => Ok(files),
            None => Source::cluster(&connection).await,
        }
    };
    let Some(mut source) = shutdown.run_until_cancelled(connect).await.transpose()? else { return Ok(()) };
    let policy = Policy { require_signatures: arguments.require_signatures, registries: arguments.allow_registry };
    let loader = arguments.host.loader(policy, Login::Secrets(connection.clone()))?;
    let runtime = Runtime { shard: arguments.shard.unwrap_or_default(), ..Runtime::new(connection, loader, services) };
    let reconcilers = arguments.reconcilers.unwrap_or_default();
    let lease_lost = CancellationToken::new();
    let mut host = Host { runtime, reconcilers, readiness, webhooks: None, shutdown, lease_lost };
    let webhooks = arguments.webhooks.start(&mut host, &source, &arguments.lease).await?;
    let identity = arguments.host.identity()?;
    tracing::info!(identity = identity.name, "started");
    match election {
        Some(lease) => operator::serve_when_elected(host, source, &identity, lease).await,
        None => operator::serve(&host, &mut source, &identity, None).await,
    }
    if let Some(webhooks) = webhooks {
        webhooks.stop().await;
    }
    Ok(())
}
