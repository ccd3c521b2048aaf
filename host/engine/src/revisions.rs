//! The revisions of a plugin that serve a Reconciler, and what each is cleared to delete.

use std::sync::Arc;

use wasmop_model::pass::Clearance;
use wasmop_model::reconciler::{Accepted, Location};

use crate::queue::ParentKey;
use crate::rollout::Canary;
use crate::setup::Setup;

/// A setup, and the digest of all in it that decides what the plugin returns.
#[derive(Clone)]
pub struct Revision {
    pub setup: Arc<Setup>,
    pub digest: Arc<str>,
    /// The tools' identity when the digest was taken.
    tools: Arc<str>,
}

/// The plugins that serve a Reconciler, and what each may delete.
pub struct Revisions {
    pub stable: Revision,
    pub canary: Option<(Canary, Revision)>,
    pub accepted: Accepted,
}

impl Revision {
    pub fn new(setup: Arc<Setup>) -> Self {
        let tools = setup.capabilities.tools.identity();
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

impl Revisions {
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
        let has_moved = |revision: &Revision| *revision.tools != revision.setup.capabilities.tools.identity();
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
