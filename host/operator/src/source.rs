//! Where Reconcilers come from: the cluster or files. Both are followed live.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::Notify;
use wasmop_cluster::{Connection, Filter, Listener, Watch, crd};
use wasmop_files::reconcilers;
use wasmop_files::reconcilers::Stamp;
use wasmop_model::reconciler::Reconciler;
use wasmop_model::{Kind, Selector, json, reconciler};

use crate::identity::config_id;

const FILE_POLL: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub reconciler: Reconciler,
    /// Of two that conflict, the lower came first.
    pub seniority: String,
    /// Empty for one from a file.
    pub uid: String,
    pub generation: Option<i64>,
    pub deleting: bool,
    /// Some if it is for another installation, with whether it writes its parents' status.
    pub elsewhere: Option<bool>,
}

pub enum Source {
    Cluster {
        watch: Arc<Watch>,
        changed: Arc<Notify>,
        _listener: Listener,
    },
    Files {
        path: PathBuf,
        id: String,
        read_at: Vec<(PathBuf, Stamp)>,
        known: Vec<String>,
        last_good: Vec<Reconciler>,
        is_due: bool,
    },
}

fn stamps(config: &std::path::Path) -> Vec<(PathBuf, Stamp)> {
    let paths = reconcilers::list(config).unwrap_or_default();
    paths.into_iter().map(|path| (path.clone(), reconcilers::stamp(&path))).collect()
}

impl Source {
    /// A mistake in the files ends a start, where it would only be logged on a reload.
    pub fn files(path: PathBuf, election: Option<&str>) -> anyhow::Result<Self> {
        anyhow::ensure!(path.as_os_str() != "-", "--config is followed for changes, so it needs a file or folder");
        let (read_at, reconcilers) = (stamps(&path), reconcilers::read(&path)?);
        if reconcilers.is_empty() {
            tracing::warn!(config = %path.display(), "there is no Reconciler yet");
        }
        if let Some(mistake) = reconcilers.iter().find_map(|reconciler| reconciler.spec.as_ref().err()) {
            anyhow::bail!("{mistake}");
        }
        let id = config_id(&path, election);
        Ok(Self::Files { path, id, read_at, known: Vec::new(), last_good: reconcilers, is_due: true })
    }

    pub async fn cluster(connection: &Arc<Connection>) -> anyhow::Result<Self> {
        let kind = Kind::new(reconciler::API_VERSION, reconciler::KIND);
        match crd::install(connection, &reconciler::crd(), reconciler::KIND, true).await {
            Ok(lacks) if lacks.is_empty() => {}
            Ok(lacks) => {
                let remedy = "apply the one that `wasmop install` prints";
                tracing::warn!(lacks = lacks.join(", "), remedy, "the Reconciler CRD is older than this host");
            }
            Err(error) => {
                // Somebody with more rights, or another replica just now, may have installed it.
                anyhow::ensure!(connection.discovery.await_resource(&kind).await?.is_some(), "{error}");
                tracing::warn!(%error, "using the Reconciler CRD as it is");
            }
        }
        let resource = connection.discovery.await_resource(&kind).await?;
        let resource = resource.context("the cluster does not serve the Reconciler CRD")?;
        let watch = connection.watch(&resource, Filter::default());
        watch.synced(None).await.context("cannot watch Reconcilers")?;
        Ok(Self::watching(watch))
    }

    fn watching(watch: Arc<Watch>) -> Self {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let listener: Listener = Arc::new(move |_| notify.notify_one());
        watch.listen(&listener);
        changed.notify_one();
        Self::Cluster { watch, changed, _listener: listener }
    }

    /// The same Reconcilers, for another task to follow.
    pub fn fork(&self) -> Self {
        match self {
            Self::Cluster { watch, .. } => Self::watching(watch.clone()),
            Self::Files { path, id, read_at, known, last_good, .. } => Self::Files {
                path: path.clone(),
                id: id.clone(),
                read_at: read_at.clone(),
                known: known.clone(),
                last_good: last_good.clone(),
                is_due: true,
            },
        }
    }

    /// The watch of Reconcilers, if they are in the cluster.
    pub fn watch(&self) -> Option<Arc<Watch>> {
        match self {
            Self::Cluster { watch, .. } => Some(watch.clone()),
            Self::Files { .. } => None,
        }
    }

    /// What its reports are labelled with, if the Reconcilers are in files.
    pub fn config_id(&self) -> Option<&str> {
        match self {
            Self::Cluster { .. } => None,
            Self::Files { id, .. } => Some(id),
        }
    }

    pub fn names_in_files(&self) -> Vec<String> {
        match self {
            Self::Cluster { .. } => Vec::new(),
            Self::Files { last_good, .. } => last_good.iter().map(|reconciler| reconciler.name.clone()).collect(),
        }
    }

    /// Has `next` answer at once.
    pub fn rewind(&mut self) {
        match self {
            Self::Cluster { changed, .. } => changed.notify_one(),
            Self::Files { is_due, .. } => *is_due = true,
        }
    }

    /// All the Reconcilers, after each change.
    pub async fn next(&mut self, ours: &Selector) -> Vec<Entry> {
        match self {
            Self::Cluster { watch, changed, .. } => {
                changed.notified().await;
                watch.all().iter().map(|object| from_cluster(&object.value(), ours)).collect()
            }
            Self::Files { path, read_at, known, last_good, is_due, .. } => loop {
                if std::mem::take(is_due) {
                    return last_good.iter().map(|reconciler| from_file(reconciler.clone(), known, ours)).collect();
                }
                let seen = stamps(path);
                tokio::time::sleep(FILE_POLL).await;
                // A file that is being written is not read until it has stood still.
                if *read_at == seen || stamps(path) != seen {
                    continue;
                }
                let read = reconcilers::read(path);
                if stamps(path) != seen {
                    continue;
                }
                *read_at = seen;
                match read {
                    Ok(reconcilers) => {
                        *last_good = reconcilers;
                        *is_due = true;
                    }
                    Err(error) => tracing::error!(
                        cause = format!("{error:#}"),
                        "the configuration cannot be read; the last good one stays in force"
                    ),
                }
            },
        }
    }
}

fn from_cluster(object: &serde_json::Value, ours: &Selector) -> Entry {
    let (metadata, reconciler) = (&object["metadata"], Reconciler::parse(object, None));
    Entry {
        seniority: json::text(&metadata["creationTimestamp"]).into(),
        uid: json::text(&metadata["uid"]).into(),
        generation: metadata["generation"].as_i64(),
        deleting: metadata["deletionTimestamp"].is_string(),
        elsewhere: (!ours.matches(&reconciler.labels)).then(|| object["status"]["plugin"]["writesStatus"] == true),
        reconciler,
    }
}

/// `known` holds the names in the order in which they first appeared.
fn from_file(reconciler: Reconciler, known: &mut Vec<String>, ours: &Selector) -> Entry {
    let place = known.iter().position(|name| *name == reconciler.name).unwrap_or(known.len());
    if place == known.len() {
        known.push(reconciler.name.clone());
    }
    let (seniority, elsewhere) = (format!("{place:010}"), (!ours.matches(&reconciler.labels)).then_some(false));
    Entry { reconciler, seniority, elsewhere, uid: String::new(), generation: None, deleting: false }
}
