//! When `syncPolicy.automated` starts an operation.

use std::borrow::Cow;

use jiff::SignedDuration;

use super::{last_sync, namespace};
use crate::api::{Automated, ConditionType, Info, Initiator, Operation, OperationState, Phase, Retry};
use crate::api::{Selection, StrategyOptions, SyncRequest};
use crate::app::App;
use crate::live::Live;
use crate::reply::Reply;
use crate::resource::Resource;
use crate::survey::Survey;

const DEFAULT_RETRIES: i64 = 5;
/// A self-heal of more objects names none, as the Application would hold each name twice.
const MOST_SELECTED: usize = 1000;
const LONGEST_HEAL_DELAY: i64 = 300;
/// After this long without one, self-heals no longer count as repeated.
const HEAL_COOLDOWN: SignedDuration = SignedDuration::from_secs(330);

pub fn decide(app: &App, survey: &Survey, reply: &mut Reply) -> Option<Operation> {
    let policy = app.spec.automated()?;
    let differing = survey.differing().map(|item| item.manifest.key.clone());
    let mut due: Vec<_> = differing.chain(prunable(app, policy, survey).map(|live| live.object.key())).collect();
    if due.is_empty() && !namespace::is_stale(app, &reply.status) {
        return None;
    }
    if would_empty(app, policy, survey) {
        let why = "the sources hold no objects, and automated sync would delete them all; to allow that, set \
                   spec.syncPolicy.automated.allowEmpty";
        reply.condition(ConditionType::SyncError, why);
        return None;
    }
    let mut operation = operation(app, policy, survey);
    let Some(shown) = &reply.status.operation_state else { return Some(operation) };
    let last = last_sync::of(shown).map_or_else(|| shown.clone(), Cow::into_owned);
    if last_sync::is_aside(&last) {
        // It has taken the place of the last real sync in the status, but the history still tells.
        if reply.status.history.last().is_none_or(|deployed| deployed.target.normalized() != survey.target) {
            return Some(operation);
        }
    } else if !attempted(app, &last, &operation) {
        return Some(operation);
    } else if last.phase != Phase::Succeeded {
        reply.condition(ConditionType::SyncError, &last_sync::describe_failure(&last));
        return None;
    }
    if !policy.self_heal {
        return None;
    }
    let finished = last.finished_at.unwrap_or(last.started_at);
    let recent = last.operation.sync.filter(|_| reply.now.duration_since(finished) < HEAL_COOLDOWN);
    let heals = recent.map_or(0, |sync| sync.auto_heal_attempts_count);
    let allowed_at = finished.checked_add(heal_delay(heals)).ok()?;
    if heals > 0 && reply.now < allowed_at {
        reply.call_again_at(allowed_at);
        return None;
    }
    let request = operation.sync.as_mut()?;
    if due.len() <= MOST_SELECTED {
        request.resources = due.drain(..).map(|key| Selection::from(&key)).collect();
    } else {
        request.sync_strategy.apply = Some(StrategyOptions::default());
    }
    request.auto_heal_attempts_count = heals.saturating_add(1);
    Some(operation)
}

/// The operation to run in place of one that is waiting, now that the sources have moved on.
pub fn successor(app: &App, survey: &Survey, state: &OperationState) -> Option<Operation> {
    let Operation { sync, retry, initiated_by, .. } = &state.operation;
    if initiated_by.automated {
        let policy = app.spec.automated().filter(|policy| !would_empty(app, policy, survey))?;
        let next = operation(app, policy, survey);
        return (!attempted(app, state, &next)).then_some(next);
    }
    let moved = state.sync_result.as_ref().is_some_and(|result| result.target != survey.target);
    let follows_the_spec = sync.as_ref().is_some_and(|sync| sync.target == Default::default());
    (retry.refresh && state.finished_at.is_some() && moved && follows_the_spec).then(|| state.operation.clone())
}

fn operation(app: &App, policy: &Automated, survey: &Survey) -> Operation {
    let request = SyncRequest {
        target: survey.target.clone(),
        prune: policy.prune,
        sync_options: app.spec.sync_policy.sync_options.clone(),
        ..SyncRequest::default()
    };
    let destination = format!("{} {}", app.cluster.server, app.spec.destination.namespace);
    Operation {
        sync: Some(request),
        initiated_by: Initiator { automated: true, ..Initiator::default() },
        retry: app.spec.sync_policy.retry.clone().unwrap_or(Retry { limit: DEFAULT_RETRIES, ..Retry::default() }),
        info: vec![Info { name: "Destination".into(), value: destination }],
        ..Operation::default()
    }
}

/// Whether `last` already tried what `next` would.
fn attempted(app: &App, last: &OperationState, next: &Operation) -> bool {
    let (Some(was), Some(now)) = (&last.operation.sync, &next.sync) else { return false };
    let result = last.sync_result.as_ref();
    let target = result.map_or(&was.target, |result| &result.target);
    let metadata = &app.spec.sync_policy.managed_namespace_metadata;
    let same_metadata =
        last.phase != Phase::Succeeded || result.is_none_or(|result| result.managed_namespace_metadata == *metadata);
    // A changed policy or destination is worth a new try. Argo CD's operations name no destination.
    let same_policy = (was.prune, &was.sync_options) == (now.prune, &now.sync_options)
        && (last.operation.info.is_empty() || last.operation.info == next.info);
    target.normalized() == now.target && same_metadata && (same_policy || !last.operation.initiated_by.automated)
}

fn prunable<'a>(app: &App, policy: &Automated, survey: &'a Survey) -> impl Iterator<Item = &'a Live<'a>> {
    let goes = |live: &&Live| survey.may_prune(live, app.options()) && !live.object.is_being_deleted();
    survey.surplus().filter(move |live| policy.prune && goes(live))
}

fn would_empty(app: &App, policy: &Automated, survey: &Survey) -> bool {
    !policy.allow_empty && survey.items.is_empty() && prunable(app, policy, survey).next().is_some()
}

/// 2 s after the first, and then three times as long after each.
fn heal_delay(heals: u32) -> SignedDuration {
    SignedDuration::from_secs(3_i64.saturating_pow(heals.saturating_sub(1)).saturating_mul(2).min(LONGEST_HEAL_DELAY))
}
