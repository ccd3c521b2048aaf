//! What a sync with pruning would do now, for the host to show.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use wasmop_sdk::{Proposal, ProposedChange, ProposedObject};

use super::task::{Task, Work};
use super::{namespace, plan};
use crate::api::{ConditionType, SyncPhase, SyncRequest, SyncStatus};
use crate::app::App;
use crate::reply::Reply;
use crate::resource::{Key, Resource};
use crate::survey::{Item, Survey};
use crate::trouble::Trouble;

/// Storing a proposal costs a write, so an automated sync has this long to end without one.
const GRACE: SignedDuration = SignedDuration::from_secs(30);
/// The objects beyond this are only named, so that the result stays within its limit.
const MOST_BYTES: usize = 2 << 20;

/// The reply must have its status.
pub fn propose(app: &App, survey: &Survey, reply: &mut Reply) {
    let is_pending = reply.status.sync.status != SyncStatus::Synced && !is_left_to_automation(app, survey, reply);
    let unreadable = survey.warnings.iter().find(|(kind, _)| *kind == ConditionType::UnreadableFileWarning);
    let mut proposal = match (is_pending, unreadable) {
        (true, _) => of_sync(app, survey, reply).unwrap_or_else(|trouble| Proposal::unknown(trouble.message)),
        (false, Some(_)) => Proposal::default(),
        (false, None) => return,
    };
    proposal.unknown = proposal.unknown.or(unreadable.map(|(_, why)| format!("a file cannot be read: {why}")));
    proposal.revision = Some(survey.target.describe());
    reply.propose(proposal);
}

fn is_left_to_automation(app: &App, survey: &Survey, reply: &mut Reply) -> bool {
    let Some(policy) = app.spec.automated() else { return false };
    let obstacles = [ConditionType::SyncError, ConditionType::SyncWindowWarning, ConditionType::InvalidSpecError];
    if reply.status.conditions.iter().any(|condition| obstacles.contains(&condition.kind)) {
        return false;
    }
    let running = reply.status.operation_state.as_ref().filter(|state| !state.is_over());
    if let Some(due) = running.and_then(|state| state.started_at.checked_add(GRACE).ok()) {
        if reply.now < due {
            reply.call_again_at(due);
        }
        return reply.now < due;
    }
    // Automation decides only in the call after a sync has ended.
    let has_just_ended = reply.before.operation_state != reply.status.operation_state;
    has_just_ended || policy.self_heal && survey.differing().next().is_some()
}

fn of_sync(app: &App, survey: &Survey, reply: &Reply) -> Result<Proposal, Trouble> {
    let sync_options = app.spec.sync_policy.sync_options.clone();
    let request = SyncRequest { prune: true, sync_options, ..SyncRequest::default() };
    // No approval is as late as this, and the names of hooks do not move with the clock.
    let tasks = plan::plan(app, &request, survey, Timestamp::MAX)?;
    let differing: BTreeMap<&Key, &Item> = survey.differing().map(|item| (&item.manifest.key, item)).collect();
    let (mut proposal, mut by_key) = (Proposal::default(), BTreeMap::<Key, ProposedObject>::new());
    for task in tasks {
        let is_due = match task.work {
            Work::Apply { .. }
                if task.key.is_namespace() && survey.items.iter().all(|it| it.manifest.key != task.key) =>
            {
                task.live.found().is_none() || namespace::is_stale(app, &reply.status)
            }
            Work::Apply { .. } => differing.contains_key(&task.key),
            Work::Hook => task.phase != SyncPhase::SyncFail,
            Work::Prune { .. } | Work::Spare(_) => true,
            Work::Share => false,
        };
        match app.forbids(&task.key).filter(|_| is_due) {
            Some(why) => proposal.unknown = Some(format!("a sync would fail: {why}")),
            None if is_due => {
                let object = proposed(app, &task, differing.get(&task.key).copied(), survey);
                by_key.entry(object.manifest.key()).or_insert(object);
            }
            None => {}
        }
    }
    proposal.objects = by_key.into_values().collect();
    let mut bytes = 0;
    for object in &mut proposal.objects {
        bytes += object.manifest.to_string().len();
        if bytes > MOST_BYTES && matches!(object.change, ProposedChange::Apply | ProposedChange::Create) {
            (object.manifest, object.change) = (object.manifest.reference(), ProposedChange::Name);
        }
    }
    Ok(proposal)
}

fn proposed(app: &App, task: &Task, item: Option<&Item>, survey: &Survey) -> ProposedObject {
    let mut object = ProposedObject::from(task.object.clone());
    match task.work {
        Work::Hook => {
            object.change = ProposedChange::Create;
            object.note = Some(format!("a {:?} hook, which each sync runs", task.phase));
            if let Some(stem) = task.key.name.strip_suffix(&format!("-{}", Timestamp::MAX.as_second())) {
                object.manifest["metadata"]["name"] = stem.into();
                app.tracking.mark(&mut object.manifest);
                object.note = object.note.map(|note| format!("{note}; its name will end in the sync's time"));
            }
        }
        Work::Prune { approved: false } => object.held = Some("Prune=confirm: a sync waits for approval".into()),
        Work::Spare(_) => {
            object.change = ProposedChange::Keep;
            let why = if survey.doubtful { "a file that cannot be read may hold it" } else { "it has Prune=false" };
            object.note = Some(format!("it is no longer in the sources, but {why}"));
        }
        Work::Apply { .. } if task.afresh && task.live.found().is_some() => {
            object.options.recreate = true;
            object.note = Some("Force and Replace: each sync deletes it and makes it anew".into());
        }
        Work::Apply { .. } if item.is_none() => {
            object.note = Some("CreateNamespace=true: a sync of chosen objects applies it too".into());
        }
        Work::Apply { .. } | Work::Prune { .. } | Work::Share => {}
    }
    // An ignored field is no difference, even where a sync would set it back.
    if let Some(item) = item.filter(|item| !item.is_respected(app))
        && let Some(respectful) = &item.respectful
    {
        object.manifest = item.manifest.with_string_data(respectful.clone());
        let note = "a sync also sets its ignored fields back, unless it has RespectIgnoreDifferences=true";
        object.note.get_or_insert(note.into());
    }
    object
}
