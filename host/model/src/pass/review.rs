//! A change of plugin alone is no cause to delete. When a new revision first comes to rest on a
//! parent, the children that it would delete become suspects, which wait for approval. All others
//! have been seen to be wanted, so their deletion has some other cause. Once no parent has a
//! suspect, the revision is accepted, and a restart need not ask again.

use std::collections::{HashMap, HashSet};

use super::history::History;
use super::policy::Policy;
use super::results::{Done, StepResult};
use super::snapshot::Snapshot;
use crate::children::{Child, ChildKey, ChildTag, Family, Hold, Suspects, Wanted};
use crate::interface::Mode;
use crate::marks;

fn unreviewed(history: &History, policy: Policy) -> Suspects {
    match &history.review {
        _ if !policy.clearance.needs_review || policy.preview => Suspects::None,
        Some((revision, suspects)) if *revision == policy.clearance.revision => {
            Suspects::Only(suspects.iter().copied().collect())
        }
        _ => Suspects::NotWrittenBy(policy.clearance.stamp()),
    }
}

fn has_suspects(family: &Family, history: &History, policy: Policy) -> bool {
    let suspects = unreviewed(history, policy);
    let is_held = history.held.iter().any(|notice| notice.hold == Hold::PluginChanged);
    is_held || family.at_stake().any(|(key, child)| suspects.include(key, child))
}

/// After a change of plugin, a suspect may also be no child, but an object that it would adopt to delete it.
pub(super) fn suspects(family: &Family, history: &History, policy: Policy) -> Suspects {
    if policy.clearance.has_a_past || has_suspects(family, history, policy) {
        unreviewed(history, policy)
    } else {
        Suspects::None
    }
}

/// Whether the parent has no suspects whatever the plugin answers.
pub fn has_nothing_at_stake(snapshot: &Snapshot, history: &History, policy: Policy) -> bool {
    snapshot.unobserved.is_none() && snapshot.adoptees.is_empty() && !has_suspects(&snapshot.family, history, policy)
}

/// The suspects that a plan has not cleared. A child that is merely not listed is cleared only by a plugin that
/// prunes or is ready, and one that may be recreated only once its update has been tried.
pub(super) fn remaining(
    suspects: &Suspects,
    family: &Family,
    wanted: &[Wanted],
    done: &[Done],
    is_ready: bool,
) -> Vec<ChildTag> {
    let recreatable: HashSet<_> =
        wanted.iter().filter(|wanted| wanted.options.recreate).map(|wanted| &wanted.key).collect();
    let is_in_doubt = |done: &&Done| match &done.result {
        StepResult::Held(held) => !matches!(held.hold, Hold::HoldsData | Hold::EarlierParent),
        StepResult::Left => !is_ready,
        StepResult::Unchanged | StepResult::Applied | StepResult::Deleted | StepResult::Released => false,
        _ => recreatable.contains(&done.key),
    };
    let is_suspect = |done: &&Done| family.get(&done.key).is_none_or(|child| suspects.include(&done.key, child));
    done.iter().filter(is_in_doubt).filter(is_suspect).map(|done| done.key.tag()).collect()
}

/// The children among some that a result would delete.
pub fn doomed<'a>(
    wanted: &[Wanted],
    family: &Family,
    prunes: bool,
    children: impl Iterator<Item = (&'a ChildKey, &'a Child)>,
) -> Vec<(&'a ChildKey, &'a Child)> {
    let listed: HashMap<_, _> = wanted.iter().map(|wanted| (&wanted.key, wanted)).collect();
    children.filter(|(key, child)| listed.get(key).map_or(prunes, |wanted| deletes(wanted, child, family))).collect()
}

fn deletes(wanted: &Wanted, child: &Child, family: &Family) -> bool {
    if wanted.options.patch {
        return wanted.withdraws_fields(child, family);
    }
    let is_changed = child.value["metadata"]["annotations"][marks::APPLIED] != *wanted.hash;
    let loses_content = wanted.options.recreate || wanted.drops_secret_keys(child);
    wanted.mode == Mode::Delete || wanted.mode == Mode::Apply && is_changed && loses_content
}

/// Who has a say in which children after a pass.
#[derive(Default)]
pub struct Claims {
    /// Those that this plugin wants.
    pub wanted: Vec<ChildTag>,
    /// Those whose deletion may still need the opinion of the plugin that last wanted them.
    pub undecided: HashSet<ChildTag>,
}

pub(super) fn claims(done: &[Done], wanted: &[Wanted], suspects: &[ChildTag]) -> Claims {
    let is_held = |done: &&Done| matches!(done.result, StepResult::Held(_));
    let held: HashSet<_> =
        done.iter().filter(is_held).map(|done| done.key.tag()).chain(suspects.iter().copied()).collect();
    let staying = wanted.iter().filter(|wanted| wanted.stays());
    let ours: HashSet<_> = staying.map(|wanted| wanted.key.tag()).filter(|tag| !held.contains(tag)).collect();
    let is_going = |done: &&Done| matches!(done.result, StepResult::Held(_) | StepResult::Waiting(_));
    let going = done.iter().filter(is_going).map(|done| done.key.tag());
    let open: HashSet<_> = going.chain(suspects.iter().copied()).filter(|tag| !ours.contains(tag)).collect();

    Claims { wanted: ours.into_iter().collect(), undecided: open }
}
