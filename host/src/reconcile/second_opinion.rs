//! When a parent and its plugin change at once, the plugin that last wanted a child says which of
//! the two drops it. A restart forgets that plugin, and the deletion then waits for approval.

use std::collections::HashSet;
use std::sync::Arc;

use super::Setup;
use super::outcomes::{Carried, Done};
use super::pass::Pass;
use super::sites::Observation;
use crate::children::{Child, ChildKey, ChildTag, Evidence, Hold, Suspects, Wanted};
use crate::cluster::marks;
use crate::interface::Mode;

/// The children that one setup was the last to want.
pub struct Sponsor {
    setup: Arc<Setup>,
    children: Vec<ChildTag>,
}

/// Whether a result would have a child deleted.
fn dooms(wanted: &[Wanted], prunes: bool, key: &ChildKey, child: &Child) -> bool {
    let Some(wanted) = wanted.iter().find(|wanted| wanted.key == *key) else { return prunes };
    let is_changed = child.value["metadata"]["annotations"][marks::APPLIED] != *wanted.hash;
    wanted.mode == Mode::Delete || wanted.mode == Mode::Apply && wanted.options.recreate && is_changed
}

impl Pass<'_> {
    /// Lifts the hold from each suspect that its earlier plugin would now delete too.
    pub async fn ask_sponsors(&mut self, seen: &Observation, wanted: &[Wanted], prunes: bool, evidence: &mut Evidence) {
        if evidence.suspects == Suspects::None {
            return;
        }
        let family = &seen.family;
        let mut doomed: Vec<_> =
            family.children.iter().filter(|(key, child)| evidence.suspects.include(key, child)).collect();
        doomed.retain(|(key, child)| dooms(wanted, prunes, key, child));
        for Sponsor { setup, children } in &self.memory.sponsors {
            let theirs: Vec<_> = doomed.iter().filter(|(key, _)| children.contains(&key.tag())).collect();
            // Code that the Reconciler's keys would no longer accept does not run.
            let is_trusted = self.setup.spec.with_plugin_of(&setup.spec).is_some();
            let Some(plugin) = setup.plugin.as_ref().filter(|_| is_trusted && !theirs.is_empty()) else { continue };
            let mut answer = self.ask(plugin, &setup.config, seen, None, true).await;
            let is_in_doubt = answer.unseen.failed_read.is_some() || answer.unseen.partial_discovery.is_some();
            if answer.failure.is_some() || answer.waits() || is_in_doubt {
                continue;
            }
            let Ok(earlier) = self.world.admit(std::mem::take(&mut answer.drafts), family).await else { continue };
            let prunes = answer.options.prune != Some(false) && earlier.unserved.is_empty();
            for (_, child) in theirs.into_iter().filter(|(key, child)| dooms(&earlier.wanted, prunes, key, child)) {
                evidence.approved.push((child.object.uid.clone(), Hold::PluginChanged));
            }
        }
    }

    /// An earlier plugin is kept only while a deletion may need its opinion.
    pub fn note_sponsors(&mut self, done: &[Done], wanted: &[Wanted], suspects: &[ChildTag]) {
        let is_held = |done: &&Done| matches!(done.carried, Carried::Held { .. });
        let held: HashSet<_> = done.iter().filter(is_held).map(|done| done.key.tag()).collect();
        let staying = wanted.iter().filter(|wanted| wanted.makes_a_child() || wanted.mode == Mode::Keep);
        let ours: HashSet<_> = staying.map(|wanted| wanted.key.tag()).filter(|tag| !held.contains(tag)).collect();
        let is_going = |done: &&Done| matches!(done.carried, Carried::Held { .. } | Carried::Waiting(_));
        let going = done.iter().filter(is_going).map(|done| done.key.tag());
        let open: HashSet<_> = going.chain(suspects.iter().copied()).filter(|tag| !ours.contains(tag)).collect();

        let sponsors = &mut self.memory.sponsors;
        for sponsor in sponsors.iter_mut() {
            sponsor.children.retain(|tag| open.contains(tag));
        }
        sponsors.push(Sponsor { setup: self.setup.clone(), children: ours.into_iter().collect() });
        sponsors.retain(|sponsor| !sponsor.children.is_empty());
        sponsors.shrink_to_fit();
    }
}
