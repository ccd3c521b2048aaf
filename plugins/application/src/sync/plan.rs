//! The tasks of a sync, in order. They are worked out anew in each call.

use std::collections::BTreeSet;

use jiff::Timestamp;
use wasmop_sdk::ApplyAs;

use super::task::{self, Task, Work};
use super::{hooks, namespace};
use crate::api::{SyncPhase, SyncRequest};
use crate::app::App;
use crate::live::Live;
use crate::options::SyncOptions;
use crate::resource::Resource;
use crate::sparing;
use crate::survey::{Item, Survey, Verdict};
use crate::trouble::Trouble;

const SYNC_PHASES: [SyncPhase; 4] = [SyncPhase::PreSync, SyncPhase::Sync, SyncPhase::PostSync, SyncPhase::SyncFail];

pub fn plan<'a>(
    app: &App<'a>,
    request: &SyncRequest,
    survey: &Survey<'a>,
    started: Timestamp,
) -> Result<Vec<Task<'a>>, Trouble> {
    let options = SyncOptions::new(&request.sync_options);
    options.check().map_err(Trouble::spec)?;
    let chosen = survey.items.iter().filter(|item| request.selects(&item.manifest.key));
    let mut tasks: Vec<_> = chosen.map(|item| apply(app, request, item)).collect();
    if !request.is_partial() && request.sync_strategy.apply.is_none() {
        tasks.extend(hooks::tasks(app, &survey.hooks, &SYNC_PHASES, &survey.target, started)?);
    }
    let last_wave = tasks.iter().filter(|task| task.phase == SyncPhase::Sync).map(|task| task.wave).max();
    tasks.extend(prunes(app, request, survey, last_wave.unwrap_or(0), started));
    tasks.extend(namespace::task(app, options, survey)?);
    // The destination's namespace joins the very first wave, where the host applies it before the rest.
    let first =
        tasks.iter().filter(|task| !matches!(task.work, Work::Spare(_))).map(|task| (task.phase, task.wave)).min();
    let is_destination = |task: &&mut Task| task.key.is_namespace() && task.key.name == app.spec.destination.namespace;
    if let Some((task, first)) = tasks.iter_mut().filter(|task| !task.is_removal()).find(is_destination).zip(first) {
        (task.phase, task.wave) = first;
    }
    task::share_approvals(&mut tasks);
    task::sort(&mut tasks);
    Ok(tasks)
}

fn apply<'a>(app: &App<'a>, request: &SyncRequest, item: &Item<'a>) -> Task<'a> {
    let options = SyncOptions::new(&request.sync_options).of(&item.manifest.body);
    let skip_same = options.on("ApplyOutOfSyncOnly") && item.verdict == Verdict::Same;
    let asks_respect = options.on("RespectIgnoreDifferences") || item.is_respected(app);
    let respect = asks_respect || skip_same;
    let (body, live) = (&item.manifest.body, item.live.found());
    let is_generated = item.manifest.stores_generated_values();
    let holds_data =
        is_generated || sparing::holds_data(body) || live.is_some_and(|live| sparing::holds_data(&live.object));
    let (force, replace) = if holds_data {
        (sparing::asks_for(body, "Force"), sparing::asks_for(body, "Replace") && !is_generated)
    } else {
        (options.on("Force") || request.forces(), options.on("Replace"))
    };
    let afresh = force && replace && !skip_same && live.is_none_or(|live| live.may_be_remade(app));
    // What others added is no difference, and still goes with the next sync.
    let replaces = replace && !skip_same;
    let apply_as = if replaces { ApplyAs::Replace } else { options.apply_as() };
    let unchanged = item.verdict == Verdict::Same
        && !replaces
        && (respect || item.respectful.is_none())
        && !item.lacks_only_marks
        && (respect || !live.is_some_and(|live| live.awaits_adoption(app)));
    let mut object = item.object(app, respect).apply_as(apply_as);
    // The survey has worked out only what an apply with the spec's options would remove.
    if let Some(completed) = &item.completed
        && asks_respect
        && (replaces || force || !item.is_respected(app))
    {
        object.manifest.clone_from(completed);
    }
    object.options.recreate = force;
    let work = if item.is_shared { Work::Share } else { Work::Apply { unchanged } };
    Task { afresh, ..Task::new(work, object, item.live.clone(), SyncPhase::Sync) }
}

fn prunes<'a>(
    app: &App<'a>,
    request: &SyncRequest,
    survey: &Survey<'a>,
    last_wave: i64,
    started: Timestamp,
) -> Vec<Task<'a>> {
    let options = SyncOptions::new(&request.sync_options);
    let chosen = || survey.extras.iter().filter(|live| request.selects(&live.object.key()));
    // What was applied last goes first: the waves trade places, end for end.
    let waves: BTreeSet<_> = chosen().map(|live| live.object.wave()).collect();
    let last_wave = waves.last().map_or(last_wave, |wave| last_wave.max((*wave).into()));
    let prune = |live: &Live<'a>| {
        let own = options.of(&live.object);
        let work = match request.prune {
            false => Work::Spare("ignored (requires pruning)"),
            true if !survey.may_prune(live, options) => Work::Spare("ignored (no prune)"),
            true => Work::Prune { approved: !own.is("Prune", "confirm") || task::is_approved(app, started) },
        };
        let turn = waves.iter().rev().zip(&waves).zip(1..).find(|((wave, _), _)| **wave == live.object.wave());
        let wave =
            turn.map_or(0, |((_, mirror), turn)| if own.on("PruneLast") { last_wave + turn } else { (*mirror).into() });
        Task { wave, ..Task::removal(app, work, live.clone(), options.propagation()) }
    };
    chosen().map(prune).collect()
}
