//! Installs and upgrades a release.

use std::time::Duration;

use serde_json::{Value, json};
use wasmop_sdk::{Context, Event, Failure, Health, HealthState, Object, Parent, Response, Result, Tree};
use watches::yaml::{self, items};

use crate::hooks::{self, Progress};
use crate::key::Key;
use crate::record::{Phase, Record};
use crate::release::{FINALIZERS, Release};
use crate::render::{Rendered, render};
use crate::status::{self, Status};
use crate::{objects, predecessor};

/// A write of the status alone leads to no further call.
const SOON: Duration = Duration::from_millis(1);

/// What a call has come to.
#[derive(Default)]
pub struct Step {
    pub objects: Vec<Object>,
    pub prunes: bool,
    pub waiting: Option<String>,
    pub failure: Option<String>,
}

pub fn reconcile(_: &Parent, context: &Context) -> Result<Response> {
    let release = Release::new(context)?;
    let has_release = release.stored.as_ref().is_some_and(Record::was_installed)
        || release.parent["status"]["deployedRelease"].is_object();
    let reason = if has_release { "UpgradeError" } else { "InstallError" };
    respond(&release).map_err(|failure| status::failed(&release, reason, failure))
}

fn respond(release: &Release) -> Result<Response> {
    objects::refuse_strangers(release)?;
    let (mut record, rendered) = current(release)?;
    let refused_action = retry_if_asked(release, &mut record);
    record.has_delete_hooks = rendered.has_delete_hooks();
    let step = advance(release, &rendered, &mut record)?;

    let mut status = Status::of(release);
    status.set_charts_fields(&rendered)?;
    if record.phase == Phase::Deployed {
        status.set_deployed(release, &rendered, &record);
    }
    let mut response = step.into_response(release, &record, status);
    // To the host, no objects with a requeue would mean that the children are to stay.
    let may_requeue = !response.objects.is_empty() || release.children.is_empty();
    response.requeue_after = response.requeue_after.or(period(release)?.filter(|_| may_requeue));
    response.refuse_action = refused_action;
    response.parent_patch = finalizer_patch(release, &record);
    if record.phase == Phase::Applying && !release.project.overrides.is_empty() {
        let keys: Vec<_> = release.project.overrides.keys().map(String::as_str).collect();
        let message = format!("watches.yaml overrides the chart's values {}", keys.join(", "));
        response.events.push(Event::warning("OverrideValuesInUse", message));
    }
    Ok(response)
}

/// The record, brought up to date with the chart and the spec, and the chart as that revision renders it.
pub fn current(release: &Release) -> Result<(Record, Rendered)> {
    let Some(mut record) = release.stored.clone() else { return first(release) };
    let rendered = render(release, record.revision)?;
    // A migration is not cut short for a change that can follow it.
    let must_wait = record.phase == Phase::PreHooks && hooks::is_at_work(release, &record);
    if rendered.inputs == record.inputs || must_wait || record.phase > Phase::Deployed && record.failure.is_none() {
        return Ok((record, rendered));
    }
    let revision = record.revision;
    record.change(&rendered.inputs, &rendered.digest());
    let rendered = if record.revision == revision { rendered } else { render(release, record.revision)? };
    Ok((record, rendered))
}

fn first(release: &Release) -> Result<(Record, Rendered)> {
    let earlier = predecessor::find(release)?;
    let mut record =
        earlier.as_ref().map_or(Record::new(1, Phase::PreHooks), |found| Record::new(found.revision, Phase::Deployed));
    let mut rendered = render(release, record.revision)?;
    record.inputs.clone_from(&rendered.inputs);
    if let Some((values, version)) = earlier.and_then(|found| found.given) {
        let chart = yaml::documents(&Tree::packed(), &format!("{}Chart.yaml", release.project.chart))
            .map_err(Failure::permanent)?;
        let has_same_values = values == rendered.values || values.is_null() && rendered.values == json!({});
        if !has_same_values || chart.iter().any(|chart| chart["version"].is_string() && chart["version"] != version) {
            record.change(&rendered.inputs, &rendered.digest());
            rendered = render(release, record.revision)?;
        }
    }
    Ok((record, rendered))
}

/// Gives why the action is refused.
pub fn retry_if_asked(release: &Release, record: &mut Record) -> Option<String> {
    release.context.action()?;
    if record.failure.is_none() {
        return Some("no hook has failed".into());
    }
    record.retry();
    None
}

/// Takes the record through as many phases as are over.
fn advance(release: &Release, rendered: &Rendered, record: &mut Record) -> Result<Step> {
    let crds = objects::crds(release, rendered);
    let mut step = Step { objects: crds, ..Step::default() };
    if release.context.previewing() {
        step.objects.extend(objects::objects(release, rendered, record)?.all);
        return Ok(Step { prunes: true, ..step });
    }
    if !step.objects.is_empty() {
        let failure = objects::refusal(release, &rendered.crds);
        return Ok(Step { waiting: Some("waiting for the chart's CRDs".into()), failure, ..step });
    }
    if record.phase == Phase::PreHooks {
        if !step.follow(hooks::run(release, rendered, record)) {
            return Ok(step);
        }
        record.enter(Phase::Applying);
        // Children with no record would pass for a finished installation, and these hooks would never run.
        if release.stored.is_none() && rendered.has_hooks("post-install") {
            return Ok(Step { waiting: Some("waiting for status.release to be stored".into()), ..step });
        }
    }

    let objects = objects::objects(release, rendered, record)?;
    record.objects = rendered.digest();
    let was_asked_for = release.stored.as_ref().is_some_and(|stored| {
        (stored.phase, stored.attempt, &stored.objects) == (Phase::Applying, record.attempt, &record.objects)
    });
    if record.phase == Phase::Applying
        && was_asked_for
        && objects.waiting.is_none()
        && objects::are_applied(release, rendered)
    {
        record.enter(Phase::PostHooks);
    }
    step.failure = objects::refusal(release, &rendered.objects);
    if record.phase == Phase::PostHooks && step.follow(hooks::run(release, rendered, record)) {
        record.enter(Phase::Deployed);
    }
    // A hook may have the name of another of the chart's objects.
    let hooks: Vec<_> = step.objects.iter().map(|hook| Key::of(&hook.manifest)).collect();
    step.objects.extend(objects.all.into_iter().filter(|object| !hooks.contains(&Key::of(&object.manifest))));
    Ok(Step { prunes: true, waiting: step.waiting.or(objects.waiting), ..step })
}

impl Step {
    /// True once the phase's hooks have all succeeded.
    pub fn follow(&mut self, progress: Progress) -> bool {
        match progress {
            Progress::Finished => return true,
            Progress::Running(object, awaited) => {
                self.objects.push(*object);
                self.waiting = Some(awaited);
            }
            Progress::Refused(object, why) => {
                self.objects.push(*object);
                self.failure = Some(why);
            }
            Progress::Failed(why) => self.failure = Some(why),
        }
        false
    }

    pub fn into_response(mut self, release: &Release, record: &Record, mut status: Status) -> Response {
        hooks::tidy(release, record, &mut self.objects);
        let reason = status::reason(record);
        status.set_failure(self.failure.as_deref().map(|message| (reason, message)));
        status.set_record(record);

        let mut response = Response::new();
        // Under a CRD that drops the record, it would always be new.
        let is_first_call = release.context.last_pass().is_none();
        let has_moved = release.stored.as_ref().map_or(is_first_call, |stored| stored != record);
        response.requeue_after = (has_moved || status.is_unsettled).then_some(SOON);
        response.events.extend(record.failure.as_ref().map(|message| Event::warning(reason, message)));
        // The parent is not ready before its last hooks have run, however well its objects are.
        let is_early = record.phase == Phase::Applying
            && release
                .children
                .values()
                .all(|child| child.health.as_ref().is_none_or(|health| health.state == HealthState::Healthy));
        let waiting = self.waiting.or_else(|| is_early.then(|| "applying the chart's objects".into()));
        response.health = match self.failure {
            Some(why) => Some(Health::new(HealthState::Degraded, why)),
            None => waiting.map(|why| Health::new(HealthState::Progressing, why)),
        };
        (response.objects, response.prune) = (self.objects, self.prunes);
        response.status(status.into_value())
    }
}

fn period(release: &Release) -> Result<Option<Duration>> {
    match release.setting("reconcile-period") {
        "" => Ok(release.project.watch.reconcile_period),
        text => watches::parse_duration(text).map(|period| Some(period).filter(|period| !period.is_zero())).map_err(
            |error| {
                Failure::permanent(format!("the annotation helm.sdk.operatorframework.io/reconcile-period: {error}"))
            },
        ),
    }
}

/// Holds a parent whose deletion has hooks to run, or is to wait for its children.
fn finalizer_patch(release: &Release, record: &Record) -> Option<Value> {
    let finalizers = items(&release.parent["metadata"]["finalizers"]);
    let is_needed = record.has_delete_hooks || release.is_set("uninstall-wait");
    let is_missing = is_needed && !finalizers.contains(&FINALIZERS[0].into());
    is_missing.then(|| json!({"metadata": {"finalizers": ([finalizers, &[FINALIZERS[0].into()]].concat())}}))
}
