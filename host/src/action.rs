use std::time::Duration;

use anyhow::Context;
use wasmop_cluster::{Address, Connection};
use wasmop_model::reconciler::Span;
use wasmop_viewer::action;

use crate::cluster_flags::ClusterFlags;
use crate::output;
use crate::parent_flags::ParentFlags;

/// Ask a parent's plugin for one of its actions, under your own RBAC
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wasmop action application/shop sync -n argocd\n  wasmop action application/shop rollback id=3 -n argocd"
)]
pub struct Arguments {
    #[command(flatten)]
    parent: ParentFlags,
    /// One of the actions that `wasmop inspect` shows
    action: String,
    /// The action's arguments
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,
    /// How long to wait for the answer, before withdrawing the request
    #[arg(long, default_value = "60s", value_name = "TIME")]
    timeout: Span,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let parent = arguments.parent.parse()?;
    let pair = |text: &String| {
        text.split_once('=')
            .map(|(key, value)| (key.into(), value.into()))
            .with_context(|| format!("give `{text}` as KEY=VALUE"))
    };
    let pairs = arguments.arguments.iter().map(pair).collect::<Result<_, _>>()?;
    let config = arguments.cluster.config().await?;
    let namespace = config.default_namespace.clone();
    let connection = Connection::open(config, String::new(), Duration::MAX).map_err(anyhow::Error::msg)?;
    let (resource, id) = parent.locate(&connection, &namespace).await?;
    let address = Address::new(&resource, &id.namespace, &id.name);

    action::ask(&connection, address, arguments.action.clone(), pairs, arguments.timeout).await?;
    output::print(&format!("{id} accepted {}\n", arguments.action))
}
