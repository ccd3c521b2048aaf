//! When a parent and its plugin change at once, the plugin that last wanted a child says which of
//! the two drops it. A restart forgets that plugin, and the deletion then waits for approval.

use std::collections::HashMap;

use wasmop_model::children::{Evidence, Hold, Suspects};
use wasmop_model::pass::review::{Claims, doomed};
use wasmop_model::pass::{Desired, Inputs, check};

use super::call;
use super::context::Context;
use super::memory::{EarlierPlugin, Memory};

/// Lifts the hold from each suspect that its earlier plugin would now delete too.
pub async fn ask(
    context: &Context<'_>,
    inputs: Inputs<'_>,
    memory: &Memory,
    desired: &Desired,
    prunes: bool,
    evidence: &mut Evidence,
) {
    if evidence.suspects == Suspects::None {
        return;
    }
    let Inputs { parent, snapshot, policy } = inputs;
    let suspects = snapshot.family.at_stake().filter(|(key, child)| evidence.suspects.include(key, child));
    let suspects: HashMap<_, _> = doomed(&desired.wanted, &snapshot.family, prunes, suspects)
        .into_iter()
        .map(|named| (named.0.tag(), named))
        .collect();
    // It would be asked with the tools of today, which may be what has changed.
    let has_our_tools = |earlier: &&EarlierPlugin| earlier.tools == policy.clearance.tools;
    for EarlierPlugin { setup, children, .. } in memory.earlier_plugins.iter().filter(has_our_tools) {
        let theirs: Vec<_> = children.iter().filter_map(|tag| suspects.get(tag)).copied().collect();
        // Code that the Reconciler's keys would no longer accept does not run.
        let is_trusted = policy.spec.with_plugin_of(&setup.spec).is_some();
        let Some(plugin) = setup.plugin.as_ref().filter(|_| is_trusted && !theirs.is_empty()) else { continue };
        let request = call::request(context, &setup.config, parent, snapshot, &memory.history, None, None);
        let mut answer = call::call(context, plugin, snapshot, request, true).await;
        let is_in_doubt = answer.failed_read.is_some() || answer.partial_discovery.is_some();
        if answer.failure.is_some() || answer.waits() || is_in_doubt {
            continue;
        }
        let Ok(objects) = call::locate(&context.world, std::mem::take(&mut answer.drafts)).await else { continue };
        let Ok(earlier) = check::objects(objects, &snapshot.family, &policy.spec.permissions) else { continue };
        for (_, child) in doomed(
            &earlier.wanted,
            &snapshot.family,
            answer.prunes() && earlier.unserved.is_empty(),
            theirs.into_iter(),
        ) {
            evidence.approved.insert((child.object.uid.clone(), Hold::PluginChanged));
        }
    }
}

/// An earlier plugin is kept only while a deletion may need its opinion.
pub fn note(earlier_plugins: &mut Vec<EarlierPlugin>, claims: Option<Claims>, context: &Context) {
    let Some(Claims { wanted, undecided }) = claims else { return };
    for earlier in earlier_plugins.iter_mut() {
        earlier.children.retain(|tag| undecided.contains(tag));
    }
    let tools = context.policy.clearance.tools.clone();
    earlier_plugins.push(EarlierPlugin { setup: context.setup.clone(), tools, children: wanted });
    earlier_plugins.retain(|earlier| !earlier.children.is_empty());
    earlier_plugins.shrink_to_fit();
}
