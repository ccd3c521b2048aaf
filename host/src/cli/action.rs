use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};

use super::cluster_flags::ClusterFlags;
use super::{output, view_flags};
use crate::cluster::{Address, Catalog, Connection, Resource};
use crate::mapping::Span;
use crate::viewer::action;

/// Ask a parent's plugin for one of its actions, under your own RBAC
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wasmop action application/shop sync -n argocd\n  wasmop action application/shop rollback id=3 -n argocd"
)]
pub struct Arguments {
    /// The parent. KIND may be a plural or short name, with or without `.GROUP`
    #[arg(value_name = "KIND/NAME")]
    parent: String,
    /// One of the actions that `wasmop inspect` shows
    action: String,
    /// The action's arguments
    #[arg(value_name = "KEY=VALUE")]
    arguments: Vec<String>,
    /// The parent's namespace [default: the context's]
    #[arg(short, long, value_parser = view_flags::namespace)]
    namespace: Option<String>,
    /// How long to wait for the answer, before withdrawing the request
    #[arg(long, default_value = "60s", value_name = "TIME")]
    timeout: Span,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (kind, name) = kind_and_name(&arguments.parent)?;
    let pair = |text: &String| {
        text.split_once('=')
            .map(|(key, value)| (key.into(), value.into()))
            .with_context(|| format!("give `{text}` as KEY=VALUE"))
    };
    let pairs = arguments.arguments.iter().map(pair).collect::<Result<_, _>>()?;
    let config = arguments.cluster.config().await?;
    let namespace = arguments.namespace.unwrap_or(config.default_namespace.clone());
    let connection = Connection::open(config, String::new(), Duration::MAX).map_err(anyhow::Error::msg)?;
    let resource = find(&*connection.catalog().await?, kind)?;
    let address = Address::new(&resource, if resource.namespaced { &namespace } else { "" }, name);
    let id = resource.kind.object(address.namespace, name);

    action::ask(&connection, address, arguments.action.clone(), pairs, arguments.timeout).await?;
    output::print(&format!("{id} accepted {}\n", arguments.action))
}

pub(super) fn kind_and_name(text: &str) -> anyhow::Result<(&str, &str)> {
    text.split_once('/').filter(|(_, name)| Address::is_valid_name(name)).context("name the parent as KIND/NAME")
}

pub(super) fn find(catalog: &Catalog, text: &str) -> anyhow::Result<Arc<Resource>> {
    let (name, group) = text.split_once('.').map_or((text, None), |(name, group)| (name, Some(group)));
    let is_called = |resource: &Resource| {
        [&resource.kind.kind, &resource.plural]
            .into_iter()
            .chain(&resource.short_names)
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    let mut found: Vec<_> = catalog
        .resources()
        .filter(|resource| is_called(resource) && group.is_none_or(|group| group == resource.kind.group()))
        .collect();
    found.dedup_by(|later, first| later.kind.same_kind(&first.kind));
    match found[..] {
        [] => bail!("the cluster has no kind called {text}"),
        [only] => Ok(only.clone()),
        _ => bail!(
            "{text} could be {}; say which",
            found
                .iter()
                .map(|resource| format!("{}.{}", resource.plural, resource.kind.group()))
                .collect::<Vec<_>>()
                .join(" or ")
        ),
    }
}
