//! An object that moves from one Application's sources to another's, and is the same object afterwards.
//!
//! The receiver lists it in its status and waits. The giver then releases it instead of pruning it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::Deserialize;
use wasmop_sdk::ErrorKind;

use crate::api::{ResourceStatus, Source, Target};
use crate::app::App;
use crate::neighbours::Neighbour;
use crate::render;
use crate::resource::{Key, Resource, items};
use crate::trouble::Trouble;

/// The other Applications of the same destination cluster.
pub struct Peers<'a> {
    app: &'a App<'a>,
    all: Vec<Neighbour>,
    /// What `newest` has found, so that a repository is asked once for each branch.
    asked: RefCell<BTreeMap<[String; 4], Option<String>>>,
}

impl<'a> Peers<'a> {
    pub fn none(app: &'a App<'a>) -> Self {
        Self { app, all: Vec::new(), asked: RefCell::default() }
    }

    /// Without the grant to list them there are none.
    pub fn of(app: &'a App<'a>) -> Result<Self, Trouble> {
        let mut all = match app.neighbours() {
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
            listed => listed.unwrap_or_default(),
        };
        all.retain(|peer| peer.metadata.text("/deletionTimestamp").is_empty());
        all.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(Self { all, ..Self::none(app) })
    }

    /// An Application that had the object in its sources when it last looked.
    pub fn listing(&self, key: &Key) -> Option<&str> {
        self.all.iter().find(|peer| lists(peer, key)).map(Neighbour::name)
    }

    /// Whether another Application has the object in its sources, and is not about to learn otherwise.
    pub fn want(&self, key: &Key, target: &Target) -> bool {
        self.all.iter().any(|peer| lists(peer, key) && (obstacle(peer).is_some() || !self.lags(peer, target)))
    }

    /// An Application of the same repository that may have yet to see this commit, and what keeps it from that.
    pub fn lagging(&self, target: &Target) -> Option<(&str, Option<&'static str>)> {
        self.all.iter().find(|peer| self.lags(peer, target)).map(|peer| (peer.name(), obstacle(peer)))
    }

    /// Whether the Application that a tracking mark names has dropped the object, or may be about to.
    pub fn may_let_go(&self, instance: &str, key: &Key, target: &Target) -> bool {
        let name = instance.split_once('_').map_or(instance, |(_, name)| name);
        let mut named = self.all.iter().filter(|peer| peer.name() == name);
        named.any(|peer| obstacle(peer).is_none() && (!lists(peer, key) || self.lags(peer, target)))
    }

    /// Commits cannot be put in order here, so a peer has seen ours only if it is at it or at the tip of its own branch.
    fn lags(&self, peer: &Neighbour, target: &Target) -> bool {
        let sync = &peer.status.sync;
        let compared = Target::deserialize(&sync["comparedTo"]).unwrap_or_default();
        let revisions = Target::deserialize(sync).unwrap_or_default();
        let seen = Target { source: compared.source, sources: compared.sources, ..revisions };
        for (their_index, theirs) in peer.sources().iter().enumerate() {
            let is_compared = seen.all_sources().get(their_index).is_some_and(|was| place(was) == place(theirs));
            let revision = if is_compared && renders(peer) { seen.revision_of(their_index) } else { "" };
            for (index, ours) in target.all_sources().iter().enumerate() {
                if ours.chart != theirs.chart || repository(&ours.repo_url) != repository(&theirs.repo_url) {
                    continue;
                }
                if revision.is_empty()
                    || revision != target.revision_of(index) && self.newest(ours, theirs).as_deref() != Some(revision)
                {
                    return true;
                }
            }
        }
        false
    }

    /// What their `targetRevision` names now. It is asked at our address, which our project permits.
    fn newest(&self, ours: &Source, theirs: &Source) -> Option<String> {
        let (target_revision, tag_prefix) = (theirs.target_revision.clone(), theirs.tag_prefix.clone());
        let question = [&ours.repo_url, &ours.chart, &target_revision, &tag_prefix].map(String::clone);
        let ask = || {
            let source = Some(Source { target_revision, tag_prefix, ..ours.clone() });
            Some(render::resolve(self.app, &Target { source, ..Target::default() }, true).ok()?.revision)
        };
        self.asked.borrow_mut().entry(question).or_insert_with(ask).clone()
    }
}

fn lists(peer: &Neighbour, key: &Key) -> bool {
    let named = items(&peer.status.resources).filter(|entry| entry["name"] == *key.name);
    named
        .filter_map(|entry| ResourceStatus::deserialize(entry).ok())
        .any(|entry| entry.key() == *key && !entry.requires_pruning && !entry.hook)
}

/// Whether its status lists all that its sources hold.
fn renders(peer: &Neighbour) -> bool {
    matches!(peer.status.sync.text("/status"), "Synced" | "OutOfSync")
        && items(&peer.status.conditions).all(|condition| condition["type"] != "UnreadableFileWarning")
}

/// Why it may not catch up by itself.
fn obstacle(peer: &Neighbour) -> Option<&'static str> {
    let pauses = [crate::reconcile::SKIP, "wasmop.dev/paused"];
    if pauses.iter().any(|pause| peer.metadata["annotations"][pause] == "true") {
        return Some("is paused");
    }
    (!renders(peer)).then_some("has not rendered its sources")
}

fn place(source: &Source) -> [&str; 4] {
    [&source.repo_url, &source.chart, &source.path, &source.target_revision]
}

/// The host and path, which are the same over HTTPS and SSH.
pub fn repository(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let (scheme, address) = match url.split_once("://") {
        Some((scheme, address)) => (scheme, address.to_owned()),
        None if url.contains('@') => ("ssh", url.replacen(':', "/", 1)),
        None => ("", url.clone()),
    };
    let (authority, path) = address.split_once('/').unwrap_or((&address, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = match host.rsplit_once(':') {
        Some((name, port)) if scheme == "ssh" || ["80", "443"].contains(&port) => name,
        _ => host,
    };
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git"))
}
