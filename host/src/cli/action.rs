use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::json;

use super::cluster_flags::ClusterFlags;
use super::output;
use crate::cluster::{Address, Catalog, Connection, Patch, Resource, marks};
use crate::interface::options::Action;
use crate::json;
use crate::mapping::Span;
use crate::reconcile::{ActionResult, request_annotation};

const POLL: Duration = Duration::from_millis(200);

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
    #[arg(short, long)]
    namespace: Option<String>,
    /// How long to wait for the answer, before withdrawing the request
    #[arg(long, default_value = "60s", value_name = "TIME")]
    timeout: Span,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (kind, name) = arguments
        .parent
        .split_once('/')
        .filter(|(_, name)| Address::is_valid_name(name))
        .context("name the parent as KIND/NAME")?;
    let pair = |text: &String| {
        text.split_once('=')
            .map(|(key, value)| (key.into(), value.into()))
            .with_context(|| format!("give `{text}` as KEY=VALUE"))
    };
    let action = Action {
        id: format!("{:016x}", fastrand::u64(..)),
        name: arguments.action,
        arguments: arguments.arguments.iter().map(pair).collect::<Result<_, _>>()?,
    };
    let config = arguments.cluster.config().await?;
    let namespace = arguments.namespace.unwrap_or(config.default_namespace.clone());
    let connection = Connection::open(config, String::new(), Duration::MAX).map_err(anyhow::Error::msg)?;
    let resource = find(&*connection.catalog().await?, kind)?;
    let address = Address::new(&resource, if resource.namespaced { &namespace } else { "" }, name);
    let id = resource.kind.object(address.namespace, name);

    let request = request_annotation(&action);
    let deadline = tokio::time::Instant::now() + arguments.timeout.0;
    let mut sent = false;
    loop {
        let parent = connection.get(address).await?.with_context(|| format!("{id} does not exist"))?;
        let annotations = &parent["metadata"]["annotations"];
        let result = serde_json::from_str::<ActionResult>(json::text(&annotations[marks::ACTION_RESULT])).ok();
        let late = tokio::time::Instant::now() > deadline;
        let wanted = match (result.filter(|result| result.id == action.id), annotations[marks::ACTION].as_str()) {
            (Some(ActionResult { refused: Some(why), .. }), _) => bail!("{id} refuses {}: {why}", action.name),
            (Some(_), _) => return output::print(&format!("{id} accepted {}\n", action.name)),
            (None, None) if !sent => Some(json!(request)),
            (None, Some(pending)) if pending == request => late.then_some(json!(null)),
            (None, _) if sent => bail!("the request was taken off {id} before its answer could be read"),
            (None, _) if late => {
                bail!("another action is pending on {id}; wait, or remove the annotation {}", marks::ACTION)
            }
            (None, _) => None,
        };
        if let Some(wanted) = wanted {
            let patch = json!({"metadata": {"resourceVersion": parent["metadata"]["resourceVersion"], "annotations": {marks::ACTION: wanted}}});
            match connection.patch(address, Patch::Merge, "wasmop-action", &patch).await {
                Err(error) if error.code() == 409 => continue,
                Ok(_) if sent => bail!(
                    "{id} did not answer in {}, so the request is withdrawn; see that it is not paused, and that its Reconciler is ready and active",
                    arguments.timeout
                ),
                answer => sent = answer.map(|_| true)?,
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

fn find(catalog: &Catalog, text: &str) -> anyhow::Result<Arc<Resource>> {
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
