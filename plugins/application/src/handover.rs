//! An object that moves from one Application's sources to another's, and is the same object afterwards.
//!
//! The receiver lists it in its status and waits. The giver then releases it instead of pruning it.

use serde::Deserialize;
use serde_json::Value;
use wasmop_sdk::ErrorKind;

use crate::api::{ResourceStatus, Source, Target};
use crate::app::App;
use crate::resource::{Key, Resource, items};
use crate::trouble::Trouble;

/// The other Applications of the same destination cluster.
#[derive(Default)]
pub struct Peers(Vec<Peer>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Peer {
    metadata: Value,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    destination: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    sync: Value,
    resources: Value,
}

impl Peers {
    /// Without the grant to list them there are none.
    pub fn of(app: &App) -> Result<Self, Trouble> {
        let mut peers: Vec<Peer> = match app.applications() {
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
            listed => listed.unwrap_or_default(),
        };
        let own = app.object.key();
        peers.retain(|Peer { metadata, spec: Spec { destination }, .. }| {
            let cluster = app.settings.destination(destination.text("/server"), destination.text("/name"));
            (metadata.text("/namespace"), metadata.text("/name")) != (&own.namespace, &own.name)
                && metadata.text("/deletionTimestamp").is_empty()
                && cluster.is_ok_and(|cluster| cluster.server == app.cluster.server)
        });
        Ok(Self(peers))
    }

    /// Whether another Application has the object in its sources, at these revisions where it shares them.
    pub fn want(&self, key: &Key, target: &Target) -> bool {
        self.0.iter().any(|peer| peer.wants(key) && !peer.lags(target))
    }

    /// An Application that follows the same branch and has yet to see this commit, which may give it an object.
    pub fn lagging(&self, target: &Target) -> Option<&str> {
        self.0.iter().filter(|peer| peer.lags(target)).map(|peer| peer.metadata.text("/name")).min()
    }

    /// Whether the Application that a tracking mark names has dropped the object, or may be about to.
    pub fn may_let_go(&self, instance: &str, key: &Key, target: &Target) -> bool {
        let name = instance.split_once('_').map_or(instance, |(_, name)| name);
        let mut named = self.0.iter().filter(|peer| peer.metadata.text("/name") == name);
        named.any(|peer| peer.is_looking() && (peer.lags(target) || !peer.wants(key)))
    }
}

impl Peer {
    fn wants(&self, key: &Key) -> bool {
        let named = items(&self.status.resources).filter(|entry| entry["name"] == *key.name);
        named
            .filter_map(|entry| ResourceStatus::deserialize(entry).ok())
            .any(|entry| entry.key() == *key && !entry.requires_pruning && !entry.hook)
    }

    /// One that is paused or cannot render would be waited for without end.
    fn is_looking(&self) -> bool {
        let pauses = [crate::reconcile::SKIP, "wasmop.dev/paused"];
        matches!(self.status.sync.text("/status"), "Synced" | "OutOfSync")
            && pauses.iter().all(|pause| self.metadata["annotations"][pause] != "true")
    }

    fn lags(&self, target: &Target) -> bool {
        let sync = &self.status.sync;
        let (Ok(revisions), Ok(sources)) = (Target::deserialize(sync), Target::deserialize(&sync["comparedTo"])) else {
            return false;
        };
        let seen = Target { source: sources.source, sources: sources.sources, ..revisions };
        let differs = |(index, ours): (usize, &Source)| {
            seen.all_sources().iter().enumerate().any(|(their_index, theirs)| {
                (&ours.repo_url, &ours.target_revision, &ours.chart)
                    == (&theirs.repo_url, &theirs.target_revision, &theirs.chart)
                    && target.revision_of(index) != seen.revision_of(their_index)
            })
        };
        self.is_looking() && target.all_sources().iter().enumerate().any(differs)
    }
}
