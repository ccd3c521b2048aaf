//! From what is wanted and what is there to the steps of one pass.

use std::collections::{BTreeSet, HashMap};

use super::record::Created;
use super::{Child, ChildKey, ChildTag, Currency, Family, Wanted, currency};
use crate::interface::{HealthState, Mode};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Nothing,
    Create,
    Update,
    /// Update if a dry run shows that it would change something.
    Verify,
    /// Set our marks and owner reference right, and nothing else.
    Remark,
    /// Give back the owner reference of a child that is otherwise left alone. Its absence would
    /// later be taken for an orphaning deletion.
    Reown,
    /// Report that a child in `create` mode is gone.
    ReportLost,
    Delete,
    Release,
    /// A child that is not wanted, and stays.
    Leave,
    Wait(String),
}

#[derive(Debug)]
pub struct Step<'a> {
    pub key: &'a ChildKey,
    pub wanted: Option<&'a Wanted>,
    pub child: Option<&'a Child>,
    pub action: Action,
    /// It restores what was there before, so no wave holds it back.
    pub repair: bool,
}

/// Which of the children that are not listed are to go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pruning {
    None,
    Dropped,
    ParentDeleted,
}

/// What this process has seen of a child. A restart forgets it, which costs a dry run at most.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// The hash of what was last carried out.
    pub hash: String,
    /// The child's content when it was last known to match that.
    pub settled: Option<u64>,
    pub uid: Box<str>,
}

pub struct Circumstances<'a> {
    pub pruning: Pruning,
    pub created: &'a Created,
    pub past: &'a HashMap<ChildTag, Past>,
    /// The lowest wave with an object whose kind is not served yet, and its name.
    pub unserved: Option<(i32, String)>,
    /// To show all that would be done, as if no step had to wait for another.
    pub preview: bool,
}

/// The steps in the order in which to take them. Deletion of what was dropped comes only in a
/// pass that has nothing else to do, so it never follows a write that failed.
pub fn plan<'a>(wanted: &'a [Wanted], family: &'a Family, circumstances: &Circumstances) -> Vec<Step<'a>> {
    let mut ordered: Vec<_> = wanted.iter().collect();
    ordered.sort_by_key(|wanted| {
        (wanted.options.wave, !wanted.resource.kind.is_namespace() && !wanted.resource.kind.is_crd())
    });

    let mut blocker = circumstances.unserved.clone();
    let mut steps = Vec::new();
    for wanted in ordered {
        let (wave, mut step) = (wanted.options.wave, step_for(wanted, family, circumstances));
        let is_change = !matches!(step.action, Action::Nothing | Action::Wait(_) | Action::ReportLost) && !step.repair;
        match &blocker {
            _ if circumstances.preview => {}
            Some((lower, cause)) if *lower < wave && is_change => {
                step.action = Action::Wait(format!("wave {wave} waits for {cause}"))
            }
            Some((lower, _)) if *lower <= wave => {}
            _ => blocker = obstacle(&step).map(|cause| (wave, cause)).or(blocker),
        }
        steps.push(step);
    }

    let unfinished = steps.iter().find(|step| step.action != Action::Nothing).map(|step| step.key.to_string());
    let unfinished = unfinished.or(circumstances.unserved.clone().map(|(_, name)| name));
    let dropped = unlisted(&steps, family, circumstances, unfinished);
    steps.extend(dropped);
    steps
}

fn step_for<'a>(wanted: &'a Wanted, family: &'a Family, circumstances: &Circumstances) -> Step<'a> {
    let child = family.children.get(&wanted.key);
    let past = circumstances.past.get(&wanted.key.tag()).filter(|past| past.hash == wanted.hash);
    let is_settled = |child: &Child| past.is_some_and(|past| past.settled == Some(child.object.content));
    let (action, repair) = match (wanted.mode, child) {
        (Mode::Keep, Some(child)) if needs_reowning(family, child) => (Action::Reown, true),
        (Mode::Keep, _) | (Mode::Release, None) => (Action::Nothing, false),
        (Mode::Release, Some(_)) => (Action::Release, false),
        (_, Some(child)) if child.object.deleting => (Action::Wait(lingering(&wanted.key, child)), false),
        // With `adopt` it may be there as nobody's child, which no cache of ours would show.
        (Mode::Delete, None) if !wanted.options.adopt || past.is_some_and(|past| past.settled.is_none()) => {
            (Action::Nothing, false)
        }
        (Mode::Delete, _) => (Action::Delete, false),
        (Mode::Create, None) if circumstances.created.contains(&wanted.key) => (Action::ReportLost, false),
        (Mode::Create | Mode::Apply, None) => (Action::Create, past.is_some_and(|past| past.settled.is_some())),
        (Mode::Create, Some(child)) if json::same(&wanted.remarked(&child.value, family), &child.value) => {
            (Action::Nothing, false)
        }
        (Mode::Create, Some(_)) => (Action::Remark, true),
        (Mode::Apply, Some(child)) if is_settled(child) && wanted.with_removals(&child.value).is_none() => {
            (Action::Nothing, false)
        }
        (Mode::Apply, Some(child)) => match currency(wanted, child, &family.manager()) {
            Currency::Current => (Action::Nothing, false),
            Currency::Outdated => (Action::Update, false),
            Currency::Drifted => (Action::Update, true),
            Currency::Doubtful => (Action::Verify, true),
        },
    };
    Step { key: &wanted.key, wanted: Some(wanted), child, action, repair }
}

fn needs_reowning(family: &Family, child: &Child) -> bool {
    family.has_lost(child) && !family.deleting && !child.object.deleting
}

/// Why later waves cannot start after this step.
fn obstacle(step: &Step) -> Option<String> {
    let health =
        step.child.and_then(|child| child.health.as_ref()).filter(|health| health.state != HealthState::Healthy);
    match (&step.action, health) {
        (Action::Nothing, None) => None,
        (Action::Nothing | Action::Wait(_), Some(health)) => Some(format!("{}: {}", step.key, health.message)),
        _ => Some(step.key.to_string()),
    }
}

fn lingering(key: &ChildKey, child: &Child) -> String {
    let finalizers: Vec<_> = json::items(&child.value["metadata"]["finalizers"]).iter().map(json::text).collect();
    match finalizers.as_slice() {
        [] => format!("{key} is being deleted"),
        names => format!("{key} is being deleted, and is held by the finalizer {}", names.join(", ")),
    }
}

fn unlisted<'a>(
    listed: &[Step],
    family: &'a Family,
    circumstances: &Circumstances,
    unfinished: Option<String>,
) -> Vec<Step<'a>> {
    let keys: BTreeSet<_> = listed.iter().map(|step| step.key).collect();
    // One cluster may have two URLs, and one object two API groups.
    let uids: BTreeSet<_> = listed.iter().filter_map(|step| Some(&step.child?.object.uid)).collect();
    let goes = |child: &Child| match circumstances.pruning {
        _ if uids.contains(&child.object.uid) => false,
        Pruning::None => false,
        Pruning::Dropped => !child.mark.left_when_dropped,
        Pruning::ParentDeleted => !child.mark.left_when_parent_deleted,
    };
    let rest = || family.children.iter().filter(|(key, _)| !keys.contains(key));
    let highest = rest().filter(|(_, child)| goes(child)).max_by_key(|(_, child)| child.mark.wave);
    let step = |(key, child): (&'a ChildKey, &'a Child)| {
        let action = match (highest, &unfinished) {
            _ if !goes(child) && needs_reowning(family, child) => Action::Reown,
            _ if !goes(child) => Action::Leave,
            _ if child.object.deleting => Action::Wait(lingering(key, child)),
            _ if circumstances.preview => Action::Delete,
            (_, Some(unfinished)) => Action::Wait(format!("pruning waits for {unfinished}")),
            (Some((first, highest)), _) if highest.mark.wave > child.mark.wave => {
                Action::Wait(format!("{key} goes after {first}"))
            }
            _ => Action::Delete,
        };
        Step { key, wanted: None, child: Some(child), action, repair: false }
    };
    let mut steps: Vec<_> = rest().map(step).collect();
    steps.sort_by_key(|step| std::cmp::Reverse(step.child.map(|child| child.mark.wave)));
    steps
}

#[cfg(test)]
mod tests;
