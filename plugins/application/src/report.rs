//! Writes down what was found: sync status, health, resources and summary.

mod summary;

use serde_json::Value;
use wasmop_sdk::{Event, Proposal};

use crate::api::{AppHealth, ComparedTo, HealthStatus, ResourceStatus, SyncState, SyncStatus, Target};
use crate::app::App;
use crate::live::Live;
use crate::reply::Reply;
use crate::resource::{Key, Resource};
use crate::survey::{Survey, Verdict};
use crate::trouble::Trouble;

pub fn surveyed(app: &App, survey: &Survey, reply: &mut Reply) {
    let differs = survey.differing().next().is_some() || survey.surplus().next().is_some();
    let differs = differs || crate::sync::namespace_is_stale(app, &reply.status);
    compared(app, &survey.target, if differs { SyncStatus::OutOfSync } else { SyncStatus::Synced }, reply);
    let status = &mut reply.status;
    (status.source_type, status.source_types) = if survey.target.is_plural() {
        (None, survey.types.clone())
    } else {
        (survey.types.first().copied(), Vec::new())
    };
    status.resources = resources(app, survey);
    let existing: Vec<_> = survey
        .items
        .iter()
        .filter_map(|item| item.live.found())
        .chain(&survey.extras)
        .chain(&survey.untouched)
        .collect();
    status.summary = summary::of(&existing);
    status.health = if existing.is_empty() && !survey.items.is_empty() {
        AppHealth { status: HealthStatus::Missing, ..AppHealth::default() }
    } else {
        worst(app, existing)
    };
    survey.warnings.iter().for_each(|(kind, message)| reply.condition(*kind, message));
}

/// What can be said without a render. The resources stay listed, since they may yet need pruning.
pub fn troubled(app: Option<&App>, trouble: &Trouble, reply: &mut Reply) {
    reply.trouble(trouble);
    reply.propose(Proposal::unknown(format!("it cannot be compared: {}", trouble.message)));
    reply.status.sync = SyncState::default();
    reply.status.health = AppHealth::default();
    for resource in reply.status.resources.iter_mut().filter(|resource| !resource.hook) {
        (resource.status, resource.health) = (Some(SyncStatus::Unknown), None);
    }
    let Some(app) = app else { return };
    compared(app, &app.spec.target(), SyncStatus::Unknown, reply);
    let children: Vec<Live> = app.children.values().map(|&child| child.into()).collect();
    if !children.is_empty() {
        reply.status.health = worst(app, children.iter().filter(|live| !live.object.is_hook()));
    }
}

/// Only changes for the worse, and recoveries: each ordinary sync would otherwise add four Events.
pub fn announce(reply: &mut Reply) {
    let (before, after) = (reply.before.health.status, reply.status.health.status);
    let message = format!("Updated health status: {before:?} -> {after:?}");
    match (before == HealthStatus::Degraded, after == HealthStatus::Degraded) {
        (false, true) => reply.event(Event::warning("ResourceUpdated", message)),
        (true, false) => reply.event(Event::normal("ResourceUpdated", message)),
        _ => {}
    }
}

fn compared(app: &App, target: &Target, status: SyncStatus, reply: &mut Reply) {
    let Target { revision, revisions, source, sources } = target.clone();
    let (destination, ignore_differences) = (app.spec.destination.clone(), app.spec.ignore_differences.clone());
    let compared_to = ComparedTo { source, sources, destination, ignore_differences };
    reply.status.sync = SyncState { status, revision, revisions, compared_to };
    reply.status.controller_namespace.clone_from(&app.config.control_plane_namespace);
    reply.status.resource_health_source = if app.config.resource_health { String::new() } else { "appTree".into() };
}

fn resources(app: &App, survey: &Survey) -> Vec<ResourceStatus> {
    let entry = |object: &Value, status, live: Option<&Live>| {
        let Key { group, kind, namespace, name } = object.key();
        let missing = AppHealth { status: HealthStatus::Missing, ..AppHealth::default() };
        let health = app.config.resource_health.then(|| live.map_or(Some(missing), |live| health(app, live))).flatten();
        let (version, sync_wave) = (object.version().into(), object.wave());
        let asks = |object: &Value| ["Prune", "Delete"].iter().any(|name| app.options().of(object).is(name, "confirm"));
        let requires_deletion_confirmation = asks(object) || live.is_some_and(|live| asks(&live.object));
        let plain = ResourceStatus { requires_deletion_confirmation, ..ResourceStatus::default() };
        ResourceStatus { group, version, kind, namespace, name, status, health, sync_wave, ..plain }
    };
    let rendered = survey.items.iter().map(|item| {
        let status = match item.verdict {
            Verdict::Same => SyncStatus::Synced,
            Verdict::Differs | Verdict::Rejected(_) => SyncStatus::OutOfSync,
            Verdict::Forbidden(_) => SyncStatus::Unknown,
        };
        entry(&item.manifest.body, Some(status), item.live.found())
    });
    let extras = survey.extras.iter().map(|live| ResourceStatus {
        requires_pruning: true,
        ..entry(&live.object, Some(SyncStatus::OutOfSync), Some(live))
    });
    let untouched = survey.untouched.iter().map(|live| entry(&live.object, Some(SyncStatus::Synced), Some(live)));
    let hooks = app.children.values().filter(|child| child.object.is_hook());
    let hooks = hooks.map(|&child| ResourceStatus { hook: true, ..entry(&child.object, None, Some(&child.into())) });
    let mut resources: Vec<_> = rendered.chain(extras).chain(untouched).chain(hooks).collect();
    resources.sort_by_cached_key(ResourceStatus::key);
    resources
}

fn health(app: &App, live: &Live) -> Option<AppHealth> {
    let health = live.assess(app)?;
    Some(AppHealth { status: health.state.into(), message: health.message, last_transition_time: None })
}

/// What an object adds to the Application's health.
fn counted_health(app: &App, live: &Live) -> Option<AppHealth> {
    let is_application = live.object.text("/kind") == "Application" && live.object.key().group == "argoproj.io";
    // One that manages itself could never recover.
    let is_itself = is_application && live.object.key() == app.object.key();
    if is_itself || live.object.annotation("argocd.argoproj.io/ignore-healthcheck") == "true" {
        return None;
    }
    let is_undecided = |health: &AppHealth| matches!(health.status, HealthStatus::Missing | HealthStatus::Unknown);
    health(app, live).filter(|health| !(is_application && is_undecided(health)))
}

fn worst<'a>(app: &App, objects: impl IntoIterator<Item = &'a Live<'a>>) -> AppHealth {
    let assessed = objects.into_iter().filter_map(|live| Some((live, counted_health(app, live)?)));
    match assessed.max_by_key(|(_, health)| health.status) {
        None => AppHealth { status: HealthStatus::Healthy, ..AppHealth::default() },
        // A rollout's message changes with each Pod, and each change would be a write.
        Some((_, health)) if health.status < HealthStatus::Degraded => AppHealth { message: String::new(), ..health },
        Some((live, health)) => AppHealth { message: format!("{}: {}", live.object.key(), health.message), ..health },
    }
}
