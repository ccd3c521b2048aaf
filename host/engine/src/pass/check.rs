//! Getting a result from the plugin that can be acted on.

use std::sync::Arc;

use wasmop_model::interface::options::Action;
use wasmop_model::pass::{Answer, Desired, History, Inputs, Parent, Reason, Setback, Snapshot, Stop, Verdict, check};

use super::context::{CallResult, Context};
use super::execute::Executor;
use super::{call, observe};
use crate::setup::Described;

/// Each but the first follows a result that led to objects which the plugin had not seen.
const CALLS: usize = 4;

/// A result counts only if the plugin has seen every object that it bears on, so this may take several calls.
pub async fn call_and_check(
    executor: &mut Executor<'_>,
    plugin: &Described,
    snapshot: &mut Snapshot,
    history: &History,
    action: Option<Action>,
) -> Result<(Answer, Result<Desired, Setback>), Stop> {
    let (context, mut calls) = (executor.context, 0);
    loop {
        let (config, memo) = (&context.setup.config, history.memo(context.policy));
        let request = call::request(context, config, &executor.parent, snapshot, history, action.clone(), memo);
        let mut answer = call::call(context, plugin, snapshot, request, context.policy.preview).await;
        answer.action = action.as_ref().map(|action| action.id.clone());
        calls += 1;
        executor.check_still_wanted(false)?;
        context.check_tools_are_the_same()?;
        match check(context, &executor.parent, snapshot, history, &mut answer).await {
            Err(Setback::Unfinished) if calls < CALLS => {}
            checked => return Ok((answer, checked)),
        }
    }
}

/// Also adds to the snapshot what the result leads to.
async fn check(
    context: &Context<'_>,
    parent: &Parent,
    snapshot: &mut Snapshot,
    history: &History,
    answer: &mut Answer,
) -> Result<Desired, Setback> {
    if let Some(failure) = &answer.failure {
        return Err(Setback::Failed(failure.clone()));
    }
    let policy = context.policy;
    check::parent_changes(answer, parent, policy).map_err(Setback::Refused)?;
    let objects = match call::locate(&context.world, std::mem::take(&mut answer.drafts)).await.map_err(Verdict::from) {
        Ok(objects) => objects,
        Err(cause) if cause.reason == Reason::ClusterUnavailable => return Err(Setback::Unseen(cause)),
        Err(refusal) => return Err(Setback::Refused(refusal)),
    };
    let mut desired = check::objects(objects, &snapshot.family, &policy.spec.permissions).map_err(Setback::Refused)?;
    snapshot.carry_over_adoptions(&mut desired.wanted);
    if observe::extend(context, parent, snapshot, &desired, history).await.map_err(Setback::Unseen)? {
        context.superseded.get_or_init(|| CallResult { answer: answer.clone(), desired: Some(desired) });
        return Err(Setback::Unfinished);
    }
    let orders_deletion = Inputs { parent, snapshot, policy }.orders_deletion(&desired.wanted);
    Arc::make_mut(&mut snapshot.family).orders_deletion = orders_deletion;
    Ok(desired)
}
