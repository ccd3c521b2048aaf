//! What the commands that preview a pass on a live cluster have in common.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::Value;
use wasmop_cluster::{Address, Connection, Filter, Watch};
use wasmop_devtools::preview::{self, Candidate};
use wasmop_engine::{Runtime, Setup};
use wasmop_model::reconciler::Reconciler;
use wasmop_model::{Kind, Object, ObjectId};

use crate::cluster_flags::ClusterFlags;
use crate::exec_flags::ExecFlags;
use crate::host_flags::HostFlags;
use crate::parent_flags::NamedParent;

const WATCH_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct PreviewFlags {
    /// A file or folder of Reconcilers, to use in place of those in the cluster
    #[arg(long, value_name = "FILE|DIR")]
    pub(crate) config: Option<PathBuf>,
    #[command(flatten)]
    exec: ExecFlags,
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
    #[command(flatten)]
    host: HostFlags,
}

/// One live parent, with the plugin that is to be run on it.
pub struct Subject {
    pub id: ObjectId,
    pub candidate: Candidate,
    pub setup: Arc<Setup>,
    pub watch: Arc<Watch>,
    pub parent: Arc<Object>,
}

impl PreviewFlags {
    pub async fn for_parent(
        self,
        parent: &NamedParent<'_>,
        reconciler: Option<&str>,
        plugin: Option<&str>,
    ) -> anyhow::Result<Subject> {
        let (runtime, reconcilers) = self.connect().await?;
        let (resource, id) = parent.locate(&runtime.connection, &runtime.connection.own_namespace).await?;
        let name = id.name.as_str();
        let absent = || format!("{id} does not exist");
        let parent =
            runtime.connection.get(Address::new(&resource, &id.namespace, name)).await?.with_context(absent)?;

        let reconciler = serving(&reconcilers, &parent, reconciler)?;
        let candidate = Candidate::new(runtime, reconcilers, &reconciler, plugin).await?;
        let setup = candidate.setup().await?;
        // Again, in the version that the Reconciler reads.
        let filter = Filter { namespace: id.namespace.clone(), name: Some(name.into()), ..Filter::default() };
        let watch = candidate.runtime.connection.watch(&setup.resource, filter);
        watch.synced(None).await?;
        let parent = candidate.in_hub(watch.get(&id.namespace, name).with_context(absent)?).await?;
        Ok(Subject { id, candidate, setup, watch, parent })
    }

    pub async fn connect(self) -> anyhow::Result<(Runtime, Vec<Reconciler>)> {
        let config = self.cluster.config()?;
        let connection = Connection::open(config, String::new(), WATCH_TIMEOUT).map_err(anyhow::Error::msg)?;
        let reconcilers = preview::reconcilers(&connection, self.config.as_deref()).await?;
        let services = self.host.services(self.exec.policy(), WATCH_TIMEOUT)?;
        Ok((Runtime::new(connection, self.host.users_loader()?, services), reconcilers))
    }
}

fn serving(reconcilers: &[Reconciler], parent: &Value, chosen: Option<&str>) -> anyhow::Result<String> {
    let serves = |reconciler: &&Reconciler| {
        reconciler
            .spec
            .as_ref()
            .is_ok_and(|spec| spec.target.kind().same_kind(&Kind::of(parent)) && spec.target.selects(parent))
    };
    let considered = || reconcilers.iter().filter(|reconciler| chosen.is_none_or(|name| name == reconciler.name));
    let (names, id): (Vec<_>, _) =
        (considered().filter(serves).map(|reconciler| &*reconciler.name).collect(), ObjectId::of(parent));
    match (&names[..], considered().find_map(|reconciler| reconciler.spec.as_ref().err())) {
        ([only], _) => Ok((*only).into()),
        ([], Some(mistake)) => bail!("no valid Reconciler serves {id}; one is wrong: {mistake}"),
        ([], None) => bail!(
            "no Reconciler {}serves {id}; if the operator reads its Reconcilers from files, give them with --config",
            chosen.map(|name| format!("called {name} ")).unwrap_or_default()
        ),
        _ => bail!("{} serve {id}; choose one with --reconciler", names.join(" and ")),
    }
}
