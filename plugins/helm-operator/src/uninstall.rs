//! Runs the delete hooks. The host then deletes the children that are left.

use wasmop_sdk::{Context, Finalization, Object, Parent, Result};

use crate::key::{self, stub};
use crate::reconcile::{Step, current, retry_if_asked};
use crate::record::{Phase, Record};
use crate::release::Release;
use crate::render::{Manifest, Rendered, is_hook};
use crate::status::{self, Status};
use crate::{hooks, objects, predecessor};

/// The API server's words for a namespace in which nothing can be made any more.
const TERMINATING: &str = "because it is being terminated";

pub fn uninstall(_: &Parent, context: &Context) -> Result<Finalization> {
    if context.orphaning() {
        return Ok(Finalization::done());
    }
    let release = Release::new(context)?;
    respond(&release).map_err(|failure| status::failed(&release, "UninstallError", failure))
}

fn respond(release: &Release) -> Result<Finalization> {
    let is_installed = match &release.stored {
        Some(record) => record.was_installed(),
        None => predecessor::find(release)?.is_some(),
    };
    // A spec that cannot be rendered then holds up no deletion.
    let is_plain =
        release.stored.as_ref().is_some_and(|record| !record.has_delete_hooks && record.phase <= Phase::Deployed);
    if !is_installed || is_plain {
        return Ok(finish(release));
    }
    let (mut record, rendered) = current(release)?;
    let refused_action = retry_if_asked(release, &mut record);
    let Some(step) = advance(release, &rendered, &mut record) else { return Ok(finish(release)) };
    let mut response = step.into_response(release, &record, Status::of(release));
    response.refuse_action = refused_action;
    Ok(Finalization::pending(response))
}

/// None when nothing is left to do.
fn advance(release: &Release, rendered: &Rendered, record: &mut Record) -> Option<Step> {
    let mut step = Step::default();
    if record.phase <= Phase::Deployed {
        record.enter(Phase::PreDeleteHooks);
    }
    if record.phase == Phase::PreDeleteHooks {
        if !run_hooks(release, rendered, record, &mut step) {
            return Some(step);
        }
        record.enter(Phase::Deleting);
    }
    if record.phase == Phase::Deleting && record.objects.is_empty() {
        step.objects = adoptions(release, rendered);
        if !step.objects.is_empty() {
            return Some(Step { waiting: Some("taking the release over".into()), ..step });
        }
        record.objects = rendered.digest();
    }
    if record.phase == Phase::Deleting {
        step.objects = deletions(release);
        if !step.objects.is_empty() || release.stored.as_ref() != Some(record) {
            return Some(Step { waiting: Some("deleting the release's objects".into()), ..step });
        }
        record.enter(Phase::PostDeleteHooks);
    }
    (!run_hooks(release, rendered, record, &mut step)).then_some(step)
}

/// True once they have succeeded, or can never run because their namespace is going.
fn run_hooks(release: &Release, rendered: &Rendered, record: &mut Record, step: &mut Step) -> bool {
    match hooks::run(release, rendered, record) {
        hooks::Progress::Refused(_, why) if why.contains(TERMINATING) => true,
        progress => step.follow(progress),
    }
}

fn deletions(release: &Release) -> Vec<Object> {
    let mut deletions = Vec::new();
    for (key, child) in &release.children {
        let object = &child.object;
        if !key.holds_data() && !key::is_kept(object) && !is_hook(object) && release.has(object) {
            deletions.push(Object::delete(stub(object)).adopt(true).wave(child.wave.saturating_neg()));
        }
    }
    deletions
}

/// For a parent that was deleted before its release was taken over: the objects that no owner reference covers, which
/// must become children to be deleted. Empty once that is done.
fn adoptions(release: &Release, rendered: &Rendered) -> Vec<Object> {
    let is_open = |manifest: &&Manifest| {
        let Manifest { key, body, .. } = manifest;
        let is_missing = release.children.get(key).is_none_or(|child| child.adopting && release.has(&child.object));
        let goes = key.namespace != release.namespace && !key.holds_data() && !key::is_kept(body);
        goes && is_missing && release.is_namespaced(key).is_some() && release.refusal(key).is_none()
    };
    rendered.objects.iter().filter(is_open).map(objects::applied).collect()
}

fn finish(release: &Release) -> Finalization {
    let mut status = Status::of(release);
    status.set_failure(None);
    status.set_uninstalled();
    let mut done = Finalization::done();
    done.response.status = Some(status.into_value());
    done
}
