//! When a parent and its plugin change at once, the plugin that last wanted a child says which of
//! the two drops it. A restart forgets that plugin, and the deletion then waits for approval.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Setup;
use super::outcomes::{Carried, Done};
use super::pass::Pass;
use super::sites::Observation;
use wasmop_model::children::Child;
use wasmop_model::children::ChildKey;
use wasmop_model::children::ChildTag;
use wasmop_model::children::Evidence;
use wasmop_model::children::Hold;
use wasmop_model::children::Suspects;
use wasmop_model::children::Wanted;
use wasmop_model::marks;
use wasmop_model::interface::Mode;

type Named<'a> = (&'a ChildKey, &'a Child);

/// The children that one setup was the last to want.
pub struct EarlierPlugin {
    setup: Arc<Setup>,
    tools: Arc<str>,
    children: Vec<ChildTag>,
}

/// The children among some that a result would have deleted.
fn doomed<'a>(wanted: &[Wanted], prunes: bool, children: impl Iterator<Item = Named<'a>>) -> Vec<Named<'a>> {
    let listed: HashMap<_, _> = wanted.iter().map(|wanted| (&wanted.key, wanted)).collect();
    children.filter(|(key, child)| listed.get(key).map_or(prunes, |wanted| deletes(wanted, child))).collect()
}

fn deletes(wanted: &Wanted, child: &Child) -> bool {
    let is_changed = child.value["metadata"]["annotations"][marks::APPLIED] != *wanted.hash;
    let loses_content = wanted.options.recreate || wanted.drops_secret_keys(child);
    wanted.mode == Mode::Delete || wanted.mode == Mode::Apply && is_changed && loses_content
}

impl Pass<'_> {
    /// Lifts the hold from each suspect that its earlier plugin would now delete too.
    pub async fn ask_earlier_plugins(
        &mut self,
        seen: &Observation,
        wanted: &[Wanted],
        prunes: bool,
        evidence: &mut Evidence,
    ) {
        if evidence.suspects == Suspects::None {
            return;
        }
        let family = &seen.family;
        let suspects = family.children.iter().filter(|(key, child)| evidence.suspects.include(key, child));
        let suspects: HashMap<_, _> =
            doomed(wanted, prunes, suspects).into_iter().map(|named| (named.0.tag(), named)).collect();
        // It would be asked with the tools of today, which may be what has changed.
        let has_our_tools = |earlier: &&EarlierPlugin| earlier.tools == self.clearance.tools;
        for EarlierPlugin { setup, children, .. } in self.memory.earlier_plugins.iter().filter(has_our_tools) {
            let theirs: Vec<_> = children.iter().filter_map(|tag| suspects.get(tag)).copied().collect();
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
            for (_, child) in doomed(&earlier.wanted, prunes, theirs.into_iter()) {
                evidence.approved.insert((child.object.uid.clone(), Hold::PluginChanged));
            }
        }
    }

    /// An earlier plugin is kept only while a deletion may need its opinion.
    pub fn note_earlier_plugins(&mut self, done: &[Done], wanted: &[Wanted], suspects: &[ChildTag]) {
        let is_held = |done: &&Done| matches!(done.carried, Carried::Held(_));
        let held: HashSet<_> =
            done.iter().filter(is_held).map(|done| done.key.tag()).chain(suspects.iter().copied()).collect();
        let staying = wanted.iter().filter(|wanted| wanted.makes_a_child() || wanted.mode == Mode::Keep);
        let ours: HashSet<_> = staying.map(|wanted| wanted.key.tag()).filter(|tag| !held.contains(tag)).collect();
        let is_going = |done: &&Done| matches!(done.carried, Carried::Held(_) | Carried::Waiting(_));
        let going = done.iter().filter(is_going).map(|done| done.key.tag());
        let open: HashSet<_> = going.chain(suspects.iter().copied()).filter(|tag| !ours.contains(tag)).collect();

        let earlier_plugins = &mut self.memory.earlier_plugins;
        for earlier in earlier_plugins.iter_mut() {
            earlier.children.retain(|tag| open.contains(tag));
        }
        earlier_plugins.push(EarlierPlugin {
            setup: self.setup.clone(),
            tools: self.clearance.tools.clone(),
            children: ours.into_iter().collect(),
        });
        earlier_plugins.retain(|earlier| !earlier.children.is_empty());
        earlier_plugins.shrink_to_fit();
    }
}
