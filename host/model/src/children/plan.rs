//! From what is wanted and what is there to the steps of one pass.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::record::Created;
use super::{Cause, Child, ChildKey, ChildTag, Draft, Evidence, Family, Hold, SyncState, Wanted, patch, sync_state};
use crate::interface::options::ApplyAs;
use crate::interface::{Health, HealthState, Mode};
use crate::marks::Mark;
use crate::{Kind, Via, json, message};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Nothing,
    Create,
    Update,
    /// Update if a dry run shows that it would change something.
    Verify,
    /// Set our marks right, and nothing else.
    Remark,
    /// Set the owner reference and the stamp right, and nothing else.
    Relink,
    /// Report that a child in `create` mode is gone.
    ReportLost,
    Delete,
    Release,
    /// Set a patch's fields.
    Patch,
    /// Take them off, or with `leave` only stop owning them.
    Withdraw {
        leave: bool,
    },
    /// A child that is not wanted, and stays.
    Leave,
    /// It would be deleted, but the evidence is not enough.
    Hold(Hold),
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
    pub apply_as: ApplyAs,
    /// The child's content when it was last known to match that.
    pub settled: Option<u64>,
    pub uid: Box<str>,
    /// Whether a patch has noted anything on its target.
    pub has_note: bool,
}

pub struct Circumstances<'a> {
    pub pruning: Pruning,
    /// The same, for the patches that are not listed.
    pub withdrawal: Pruning,
    /// The objects that the last pass could not write.
    pub refused: &'a HashSet<ChildTag>,
    pub created: &'a Created,
    pub past: &'a HashMap<ChildTag, Past>,
    pub evidence: &'a Evidence,
    /// The objects whose kind is not served yet.
    pub unserved: &'a [(ChildKey, Draft)],
    /// To show all that would be done, as if no step had to wait for another.
    pub preview: bool,
}

impl Step<'_> {
    /// As the cache shows it.
    pub fn health(&self) -> Option<Health> {
        match self.wanted.filter(|wanted| wanted.options.patch) {
            Some(wanted) => wanted.health_of_target(&self.child?.value),
            None => self.child?.health.clone(),
        }
    }

    /// Whether it is optional, and was refused or has no target to patch.
    pub fn is_excused(&self, is_refused: bool) -> bool {
        let is_missing = self.key.patch.is_some() && self.child.is_none();
        self.wanted.is_some_and(|wanted| wanted.options.optional) && (is_missing || is_refused)
    }
}

/// The steps in the order in which to take them. Deletion of what was dropped comes only in a
/// pass that has nothing else to do, so it never follows a write that failed.
pub fn plan<'a>(wanted: &'a [Wanted], family: &'a Family, circumstances: &Circumstances) -> Vec<Step<'a>> {
    let mut ordered: Vec<_> = wanted.iter().collect();
    ordered.sort_by_key(|wanted| {
        (wanted.options.wave, !wanted.resource.kind.is_namespace() && !wanted.resource.kind.is_crd())
    });

    let unserved = circumstances.unserved.iter().filter(|(_, draft)| !draft.options.optional);
    let unserved = unserved.map(|(key, draft)| (draft.options.wave, draft.awaited(key))).min();
    let is_excused = |step: &Step| step.is_excused(circumstances.refused.contains(&step.key.tag()));
    let mut blocker = unserved.clone();
    let mut steps = Vec::new();
    for wanted in ordered {
        let (wave, mut step) = match wanted.key.patch {
            Some(via) => (wanted.options.wave, step_for_patch(wanted, via, family, circumstances)),
            None => (wanted.options.wave, step_for(wanted, family, circumstances)),
        };
        let is_change =
            !matches!(step.action, Action::Nothing | Action::Wait(_) | Action::Hold(_) | Action::ReportLost)
                && !step.repair;
        match &blocker {
            _ if circumstances.preview => {}
            Some((lower, cause)) if *lower < wave && is_change => {
                step.action = Action::Wait(format!("wave {wave} waits for {cause}"))
            }
            Some((lower, _)) if *lower <= wave => {}
            _ if is_excused(&step) => {}
            _ => blocker = obstacle(&step).map(|cause| (wave, cause)).or(blocker),
        }
        steps.push(step);
    }

    let unfinished =
        steps.iter().find(|step| !matches!(step.action, Action::Nothing | Action::Hold(_)) && !is_excused(step));
    let unfinished = unfinished.map(|step| step.key.to_string()).or(unserved.map(|(_, name)| name));
    let listed = steps.iter().map(|step| step.key).chain(circumstances.unserved.iter().map(|(key, _)| key)).collect();
    let dropped = unlisted(&steps, &listed, family, circumstances, unfinished);
    // A withdrawal waits for no other step, as another parent's patch may be waiting for it.
    let withdrawn = family.patched.iter().filter(|(key, _)| !listed.contains(key));
    steps.extend(withdrawn.map(|(key, target)| withdrawal(key, target, circumstances)));
    steps.extend(dropped);
    steps
}

fn step_for_patch<'a>(wanted: &'a Wanted, via: Via, family: &'a Family, circumstances: &Circumstances) -> Step<'a> {
    let (key, target) = (&wanted.key, family.get(&wanted.key));
    let past = circumstances.past.get(&key.tag()).filter(|past| past.hash == wanted.hash);
    let is_applied = |target: &Child| {
        let fields = target.object.patch_fields(&family.patch_manager(&key.server), via).unwrap_or_default();
        let fate = |mark: &Mark| (mark.left_when_dropped, mark.left_when_parent_deleted);
        fate(&target.mark) == fate(&wanted.mark) && patch::is_applied(&fields, via, &wanted.manifest, &target.value)
    };
    let action = match target {
        _ if wanted.mode == Mode::Keep => Action::Nothing,
        None => Action::Wait(format!(
            "{} does not exist, and is patched when it appears",
            ChildKey { patch: None, ..key.clone() }
        )),
        Some(target) if past.is_some_and(|past| past.settled == Some(patch::state(&target.object, via))) => {
            Action::Nothing
        }
        Some(target) if is_applied(target) => Action::Nothing,
        Some(target) => match circumstances.evidence.permits(Cause::KeysDropped, key, target) {
            Err(hold) if wanted.withdraws_fields(target, family) => Action::Hold(hold),
            _ => Action::Patch,
        },
    };
    Step { key, wanted: Some(wanted), child: target, repair: past.is_some() && action == Action::Patch, action }
}

fn withdrawal<'a>(key: &'a ChildKey, target: &'a Child, circumstances: &Circumstances) -> Step<'a> {
    let unless_held = |cause| {
        circumstances
            .evidence
            .permits(cause, key, target)
            .map_or_else(Action::Hold, |()| Action::Withdraw { leave: false })
    };
    let action = match circumstances.withdrawal {
        Pruning::None => Action::Leave,
        Pruning::Dropped if target.mark.left_when_dropped => Action::Withdraw { leave: true },
        Pruning::Dropped => unless_held(Cause::Dropped),
        Pruning::ParentDeleted if target.mark.left_when_parent_deleted => Action::Withdraw { leave: true },
        Pruning::ParentDeleted => unless_held(Cause::ParentDeleted),
    };
    Step { key, wanted: None, child: Some(target), action, repair: false }
}

fn step_for<'a>(wanted: &'a Wanted, family: &'a Family, circumstances: &Circumstances) -> Step<'a> {
    let (child, evidence) = (family.children.get(&wanted.key), circumstances.evidence);
    let past = circumstances.past.get(&wanted.key.tag()).filter(|past| past.hash == wanted.hash);
    let needs_relinking = |child| !circumstances.preview && family.needs_relinking(child);
    let is_settled = |child: &Child| {
        past.is_some_and(|past| past.settled == Some(child.object.content) && past.apply_as == wanted.options.apply_as)
    };
    let (action, repair) = match (wanted.mode, child) {
        (Mode::Create, Some(child)) if child.is_spared && !circumstances.preview && !child.object.deleting => {
            (Action::Remark, true)
        }
        (Mode::Keep | Mode::Create | Mode::Apply, Some(child)) if needs_relinking(child) => (Action::Relink, true),
        (Mode::Keep, _) | (Mode::Release, None) => (Action::Nothing, false),
        (Mode::Release, Some(_)) => (Action::Release, false),
        (_, Some(child)) if child.object.deleting => (Action::Wait(lingering(&wanted.key, child)), false),
        // With `adopt` it may be there as nobody's child, which no cache of ours would show.
        (Mode::Delete, None) if !wanted.options.adopt || past.is_some_and(|past| past.settled.is_none()) => {
            (Action::Nothing, false)
        }
        (Mode::Delete, None) => (Action::Delete, false),
        (Mode::Delete, Some(child)) => {
            match evidence.permits(Cause::Asked { adopts: wanted.options.adopt }, &wanted.key, child) {
                Ok(()) => (Action::Delete, false),
                // The plugin waits for it to leave its children.
                Err(Hold::Orphaned | Hold::EarlierParent) if family.deleting => (Action::Release, false),
                Err(hold) => (Action::Hold(hold), false),
            }
        }
        (Mode::Create, None) if circumstances.created.contains(&wanted.key) => (Action::ReportLost, false),
        (Mode::Create | Mode::Apply, None) => (Action::Create, past.is_some_and(|past| past.settled.is_some())),
        (Mode::Create, Some(child)) if wanted.has_its_marks(&child.value) => (Action::Nothing, false),
        (Mode::Create, Some(_)) => (Action::Remark, true),
        (Mode::Apply, Some(child)) if is_settled(child) && wanted.with_removals(&child.value).is_none() => {
            (Action::Nothing, false)
        }
        (Mode::Apply, Some(child)) => match sync_state(wanted, child, &family.manager()) {
            SyncState::InSync => (Action::Nothing, false),
            SyncState::Outdated => {
                let cause = if wanted.drops_secret_keys(child) { Cause::KeysDropped } else { Cause::FieldsDropped };
                match evidence.permits(cause, &wanted.key, child) {
                    Err(hold) if wanted.drops_fields(child, family) => (Action::Hold(hold), false),
                    _ => (Action::Update, false),
                }
            }
            // Under `applyAs`, a repair may take keys off too.
            _ if wanted.options.apply_as != ApplyAs::ServerSide
                && wanted.drops_secret_keys(child)
                && let Err(hold) = evidence.permits(Cause::KeysDropped, &wanted.key, child) =>
            {
                (Action::Hold(hold), false)
            }
            SyncState::Drifted => (Action::Update, true),
            SyncState::Unknown => (Action::Verify, true),
        },
    };
    Step { key: &wanted.key, wanted: Some(wanted), child, action, repair }
}

/// Why later waves cannot start after this step.
fn obstacle(step: &Step) -> Option<String> {
    let health = step.health().filter(|health| health.state != HealthState::Healthy);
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

/// What becomes of a child that is not listed, waves aside: `Delete`, `Hold` or `Leave`.
fn fate(key: &ChildKey, child: &Child, circumstances: &Circumstances) -> Action {
    let (kind, evidence) = (Kind::of(&child.value), circumstances.evidence);
    let is_created_secret = kind.is_secret() && circumstances.created.contains(key);
    let permitted = match circumstances.pruning {
        Pruning::None => return Action::Leave,
        Pruning::ParentDeleted if child.mark.left_when_parent_deleted || child.inherited => {
            return Action::Leave;
        }
        Pruning::ParentDeleted => evidence.permits(Cause::ParentDeleted, key, child),
        // Neither the plugin's own choice nor a wait is news.
        Pruning::Dropped
            if child.mark.left_when_dropped && (evidence.waits || !kind.holds_data() && !is_created_secret) =>
        {
            return Action::Leave;
        }
        Pruning::Dropped => evidence.permits(Cause::Dropped, key, child),
    };
    permitted.map_or_else(Action::Hold, |()| Action::Delete)
}

fn unlisted<'a>(
    listed: &[Step],
    keys: &BTreeSet<&ChildKey>,
    family: &'a Family,
    circumstances: &Circumstances,
    unfinished: Option<String>,
) -> Vec<Step<'a>> {
    // One cluster may have two URLs, and one object two API groups.
    let uids: BTreeSet<_> = listed
        .iter()
        .filter(|step| step.key.patch.is_none())
        .filter_map(|step| Some(&step.child?.object.uid))
        .collect();
    let mut rest: Vec<_> = family.children.iter().filter(|(key, _)| !keys.contains(key)).collect();
    rest.sort_by_key(|(_, child)| std::cmp::Reverse(child.mark.wave));

    let fate_of = |key, child: &Child| {
        if uids.contains(&child.object.uid) { Action::Leave } else { fate(key, child, circumstances) }
    };
    let pruning_waits = unfinished.filter(|_| !rest.is_empty()).map(|unfinished| {
        let held = rest.iter().filter(|(key, child)| !child.object.deleting && fate_of(key, child) == Action::Delete);
        let held: Vec<_> = held.map(|(key, _)| key.to_string()).collect();
        format!("pruning waits for {unfinished}, so not deleting {} yet", message::some_of(&held))
    });

    let mut first: Option<(&ChildKey, i32)> = None;
    let mut steps = Vec::new();
    for (key, child) in rest {
        let action = match fate_of(key, child) {
            Action::Delete => {
                let (first, highest) = *first.get_or_insert((key, child.mark.wave));
                match &pruning_waits {
                    _ if child.object.deleting => Action::Wait(lingering(key, child)),
                    _ if circumstances.preview => Action::Delete,
                    Some(why) => Action::Wait(why.clone()),
                    None if highest > child.mark.wave => Action::Wait(format!("{key} goes after {first}")),
                    None => Action::Delete,
                }
            }
            _ if child.object.deleting => Action::Leave,
            _ if !child.inherited && !circumstances.preview && family.needs_relinking(child) => Action::Relink,
            stays => stays,
        };
        steps.push(Step { key, wanted: None, child: Some(child), action, repair: false });
    }
    steps
}

#[cfg(test)]
mod tests;
