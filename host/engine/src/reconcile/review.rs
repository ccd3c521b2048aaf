//! A change of plugin alone is no cause to delete. When a new revision first comes to rest on a
//! parent, the children that it would delete become suspects, which wait for approval. All others
//! have been seen to be wanted, so their deletion has some other cause. Once no parent has a
//! suspect, the revision is accepted, and a restart need not ask again.

use std::collections::HashSet;
use std::sync::Arc;

use super::outcomes::{Carried, Done};
use super::pass::Pass;
use super::queue::ParentKey;
use super::{Canary, Setup};
use wasmop_model::children::ChildTag;
use wasmop_model::children::Family;
use wasmop_model::children::Hold;
use wasmop_model::children::Suspects;
use wasmop_model::children::Wanted;
use wasmop_model::reconciler::Accepted;
use wasmop_model::reconciler::Location;

/// How much of a revision goes into a stamp.
const STAMPED: std::ops::Range<usize> = 7..19;

/// A setup, and the digest of all in it that decides what the plugin returns.
#[derive(Clone)]
pub struct Revision {
    pub setup: Arc<Setup>,
    pub digest: Arc<str>,
    /// The tools' identity when the digest was taken.
    tools: Arc<str>,
}

/// The plugins that serve a Reconciler, and what each may delete.
pub struct Plugins {
    pub stable: Revision,
    pub canary: Option<(Canary, Revision)>,
    pub accepted: Accepted,
}

/// What a pass may delete as far as its plugin's revision goes.
#[derive(Clone, Default)]
pub struct Clearance {
    pub revision: Arc<str>,
    pub tools: Arc<str>,
    pub needs_review: bool,
    /// Some plugin has served the Reconciler before.
    pub has_a_past: bool,
    /// The plugin is a rollout's candidate.
    pub on_trial: bool,
}

/// What one revision would delete of one parent's children.
pub struct Review {
    revision: Arc<str>,
    suspects: Vec<ChildTag>,
}

impl Revision {
    pub fn new(setup: Arc<Setup>) -> Self {
        let tools = setup.reach.tools.identity();
        let parts = serde_json::json!([setup.digest(), setup.config, tools]);
        Self { digest: wasmop_model::oci::sha256(parts.to_string().as_bytes()).into(), tools: tools.into(), setup }
    }

    /// What `spec.rollout.approved` is to hold. An approval of the digest in use must not cover a later config.
    pub fn approval(&self, accepted: &Accepted) -> &str {
        if accepted.digest == self.setup.digest() { &self.digest } else { self.setup.digest() }
    }

    /// A local file is somebody's work in progress.
    pub fn is_cleared(&self, accepted: &Accepted) -> bool {
        let spec = &self.setup.spec;
        let is_approved = |approved: &str| approved == &*self.digest || approved == self.approval(accepted);
        accepted.revision.as_deref() == Some(&self.digest)
            || spec.approved.as_deref().is_some_and(is_approved)
            || matches!(spec.plugin.location(), Ok(Location::File(_)))
    }

    pub fn accepted(&self) -> Accepted {
        Accepted { digest: self.setup.digest().into(), revision: Some(self.digest.to_string()) }
    }
}

impl Plugins {
    pub fn new(setup: Arc<Setup>, canary: Option<Canary>, mut accepted: Accepted) -> Self {
        let stable = Revision::new(setup);
        // Once another plugin may have made children, going back is a change too.
        let is_another = stable.setup.plugin.is_some() && accepted.revision.as_deref() != Some(&stable.digest);
        if is_another || canary.is_some() {
            accepted.revision = None;
        }
        Self { stable, canary: canary.map(|canary| (canary.clone(), Revision::new(canary.setup))), accepted }
    }

    /// A polled tool is replaced under a setup that stays.
    pub fn follow_tools(&mut self) {
        let has_moved = |revision: &Revision| *revision.tools != revision.setup.reach.tools.identity();
        if has_moved(&self.stable) || self.canary.as_ref().is_some_and(|(_, candidate)| has_moved(candidate)) {
            let canary = self.canary.take().map(|(canary, _)| canary);
            *self = Self::new(self.stable.setup.clone(), canary, self.accepted.clone());
        }
    }

    pub fn serving(&mut self, parent: &ParentKey) -> (Arc<Setup>, Clearance) {
        self.follow_tools();
        let is_cleared = self.stable.is_cleared(&self.accepted);
        let (revision, is_cleared, on_trial) = match &self.canary {
            None => (&self.stable, is_cleared, false),
            Some((canary, candidate)) if canary.serves(parent) => (candidate, canary.may_delete(parent), true),
            // What was approved on the way there is approved on the way back.
            Some((canary, _)) => (&self.stable, is_cleared || canary.may_delete(parent), false),
        };
        let clearance = Clearance {
            revision: revision.digest.clone(),
            tools: revision.tools.clone(),
            needs_review: !is_cleared,
            has_a_past: !self.accepted.digest.is_empty(),
            on_trial,
        };
        (revision.setup.clone(), clearance)
    }
}

impl Clearance {
    pub fn stamp(&self) -> String {
        self.revision.get(STAMPED).unwrap_or_default().into()
    }
}

/// The suspects that a plan has not cleared. A child that is merely not listed is cleared only by a plugin that
/// prunes or is ready, and one that may be recreated only once its update has been tried.
pub fn remaining(
    suspects: &Suspects,
    family: &Family,
    wanted: &[Wanted],
    done: &[Done],
    is_ready: bool,
) -> Vec<ChildTag> {
    let recreatable: HashSet<_> =
        wanted.iter().filter(|wanted| wanted.options.recreate).map(|wanted| &wanted.key).collect();
    let is_in_doubt = |done: &&Done| match &done.carried {
        Carried::Held(held) => !matches!(held.hold, Hold::HoldsData | Hold::EarlierParent),
        Carried::Left => !is_ready,
        Carried::Unchanged | Carried::Applied | Carried::Deleted | Carried::Released => false,
        _ => recreatable.contains(&done.key),
    };
    let is_suspect =
        |done: &&Done| family.children.get(&done.key).is_none_or(|child| suspects.include(&done.key, child));
    done.iter().filter(is_in_doubt).filter(is_suspect).map(|done| done.key.tag()).collect()
}

impl Pass<'_> {
    fn unreviewed(&self) -> Suspects {
        match &self.memory.review {
            _ if !self.clearance.needs_review || self.journal.observing => Suspects::None,
            Some(review) if review.revision == self.clearance.revision => {
                Suspects::Only(review.suspects.iter().copied().collect())
            }
            _ => Suspects::NotWrittenBy(self.clearance.stamp()),
        }
    }

    pub fn has_suspects(&self, family: &Family) -> bool {
        let suspects = self.unreviewed();
        let is_held = self.memory.held.iter().any(|notice| notice.hold == Hold::PluginChanged);
        is_held || family.children.iter().any(|(key, child)| suspects.include(key, child))
    }

    /// After a change of plugin, a suspect may also be no child, but an object that it would adopt to delete it.
    pub fn suspects(&self, family: &Family) -> Suspects {
        if self.clearance.has_a_past || self.has_suspects(family) { self.unreviewed() } else { Suspects::None }
    }

    /// Keeps what the pass found, unless the plugin has yet to see what was written. Gives the
    /// revision if the parent has no suspects under it.
    pub fn conclude_review(&mut self) -> Option<Arc<str>> {
        let revision = self.clearance.revision.clone();
        if let Some(suspects) = self.suspects_left.take().filter(|_| !self.again && !self.journal.observing) {
            self.memory.review = Some(Review { revision: revision.clone(), suspects });
        }
        let is_clear = |review: &Review| review.revision == revision && review.suspects.is_empty();
        (self.parent.object.deleting || self.memory.review.as_ref().is_some_and(is_clear)).then_some(revision)
    }
}
