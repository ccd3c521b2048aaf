//! One call for an Application that is not being deleted.

use argo_settings::names::REFRESH;
use serde_json::json;
use wasmop_sdk::{Context, Mode, Object, Parent, Proposal, Response, Result};

use crate::api::{ConditionType, Status};
use crate::app::App;
use crate::config::Config;
use crate::reply::Reply;
use crate::resource::Resource;
use crate::survey::Survey;
use crate::trouble::Trouble;
use crate::{actions, deletion, notifications, orphans, render, report, sync, windows};

pub const SKIP: &str = "argocd.argoproj.io/skip-reconcile";

/// The spec is parsed further in, so that what is wrong with it can be put in a condition.
pub fn reconcile(_: &Parent, context: &Context) -> Result<Response> {
    let (config, parent) = (Config::load(context)?, context.parent_json());
    if is_skipped(context) {
        let mut response = Response::new().without_pruning();
        response.refuse_action = context.action().map(|_| format!("the Application is paused; remove {SKIP}"));
        response.proposal = Some(Proposal::unknown(format!("it is paused by the annotation {SKIP}")));
        return Ok(response);
    }
    let mut reply = Reply::new(context);
    let opened = App::open(context, &config).map_err(Trouble::from);
    // A refresh outlasts an outage of the destination, during which no repository is asked.
    let postponed = opened.as_ref().is_err_and(|trouble| trouble.transient);
    if parent["metadata"]["annotations"].get(REFRESH).is_some() && !postponed {
        reply.patch_metadata("annotations", json!({REFRESH: null}));
    }
    match opened {
        Ok(app) => serve(&app, &mut reply),
        Err(trouble) => {
            report::troubled(None, &trouble, &mut reply);
            if context.action().is_some() {
                reply.refuse_action(&trouble.message);
            }
            sync::halt(parent, &trouble, &mut reply);
        }
    }
    report::announce(&mut reply);
    Ok(reply.finish())
}

pub fn is_skipped(context: &Context) -> bool {
    context.parent_json().annotation(SKIP) == "true"
}

fn serve(app: &App, reply: &mut Reply) {
    reply.refreshed = app.wants_refresh();
    let requested = windows::unless_held(app, actions::take(app, reply), reply);
    let refresh = reply.refreshed || sync::is_starting(app, requested.as_ref(), &reply.status);
    let survey = survey(app, refresh, &reply.before);
    sync::advance(app, requested, survey.as_ref(), reply);
    windows::check(app, reply);
    notifications::warn(app, reply);
    for warning in &app.config.inherited.warnings {
        reply.condition(ConditionType::UnsupportedSettingWarning, warning);
    }
    for entry in app.options().unknown() {
        let warning = format!("spec.syncPolicy.syncOptions: {entry:?} is not a sync option");
        reply.condition(ConditionType::UnknownSyncOptionWarning, &warning);
    }
    match &survey {
        Ok(survey) => {
            if let Some(warning) = orphans::warning(app, survey) {
                reply.condition(ConditionType::OrphanedResourceWarning, &warning);
            }
            report::surveyed(app, survey, reply);
            deletion::keep_hook_finalizers(app, survey, reply);
            hand_over(app, survey, reply.objects());
            if reply.status.operation_state.as_ref().is_none_or(|state| state.is_over()) {
                settle_ownership(app, survey, reply.objects());
            }
        }
        Err(trouble) => report::troubled(Some(app), trouble, reply),
    }
    sync::report_failure(reply);
    if let Ok(survey) = &survey {
        sync::propose(app, survey, reply);
    }
    app.assessor.report(reply);
}

fn survey<'a>(app: &App<'a>, refresh: bool, before: &Status) -> Result<Survey<'a>, Trouble> {
    app.admit()?;
    let target = render::resolve(app, &app.spec.target(), refresh)?;
    let rendered = render::render(app, &target)?;
    Survey::take(app, target, rendered, &before.resources)
}

/// Also during a sync, since two Applications may each be waiting for an object of the other's.
fn hand_over(app: &App, survey: &Survey, objects: &mut Vec<Object>) {
    for live in &survey.moved {
        if objects.iter().all(|object| object.manifest.key() != live.object.key()) {
            objects.push(app.object(Mode::Release, live.object.reference()));
        }
    }
}

/// Makes the children the objects that carry the Application's mark, and changes nothing else of them.
fn settle_ownership(app: &App, survey: &Survey, objects: &mut Vec<Object>) {
    let adopted = survey.items.iter().filter(|item| item.lacks_only_marks);
    objects.extend(adopted.map(|item| item.object(app, true)));
    for (key, child) in &app.children {
        let is_needed = app.tracking.is_ours(&child.object)
            || child.object.is_hook()
            || sync::manages_namespace(app, key)
            || survey.items.iter().any(|item| item.manifest.key == *key);
        if !is_needed {
            objects.push(app.object(Mode::Release, child.object.reference()));
        }
    }
    for stray in &app.strays {
        let mut release = Object::release(stray.object.reference());
        release.options.cluster.clone_from(&stray.cluster);
        objects.push(release);
    }
}
