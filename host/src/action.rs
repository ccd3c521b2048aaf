use std::time::Duration;

use anyhow::Context;
use wasmop_cluster::{Address, Connection};
use wasmop_model::reconciler::Span;
use wasmop_viewer::{action, following};

use crate::cluster_flags::ClusterFlags;
use crate::output;
use crate::parent_flags::ParentFlags;

const WATCH_TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_TIMEOUT: Span = Span(Duration::from_mins(1));
const WAIT_TIMEOUT: Span = Span(Duration::from_mins(30));

/// Ask a parent's plugin for one of its actions, under your own RBAC
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wasmop action application/shop sync -n argocd\n  wasmop action application/shop sync prune=true --wait --timeout 10m -n argocd\n  wasmop action application/shop rollback id=3 -n argocd"
)]
pub struct Arguments {
    #[command(flatten)]
    parent: ParentFlags,
    /// One of the actions that `wasmop inspect` shows
    action: String,
    /// The action's arguments
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,
    /// Follow the action's operation to its end, and fail if it fails, is ended or is replaced
    #[arg(long)]
    wait: bool,
    /// How long to wait, before withdrawing an unanswered request [default: 60s] [with --wait: 30m]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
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
    let config = arguments.cluster.config()?;
    let namespace = config.default_namespace.clone();
    let connection = Connection::open(config, String::new(), WATCH_TIMEOUT).map_err(anyhow::Error::msg)?;
    let (resource, id) = parent.locate(&connection, &namespace).await?;
    let address = Address::new(&resource, &id.namespace, &id.name);

    let request =
        action::Request { name: arguments.action.clone(), arguments: pairs, seen: None, waits: arguments.wait };
    let answer = arguments.timeout.unwrap_or(ANSWER_TIMEOUT);
    if arguments.wait {
        let timeouts = following::Timeouts { answer, end: arguments.timeout.unwrap_or(WAIT_TIMEOUT) };
        return following::ask_and_follow(&connection, address, request, timeouts, output::print).await;
    }
    action::ask(&connection, address, request, answer).await?;
    output::print(&format!("{id} accepted {}\n", arguments.action))
}
