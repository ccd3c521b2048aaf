//! Running a case's steps. After each, passes run until the parent settles.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::{Value, json};
use wasmop_cluster::Revision;
use wasmop_model::children::{ChildKey, Family};
use wasmop_model::interface::StatusWriter;
use wasmop_model::pass::Witness;
use wasmop_model::{ObjectId, json, marks};

use super::admission::Refusal;
use super::case::Case;
use super::changes;
use super::outcome::{Event, Failure};
use super::simulation::{Pass, Simulation};
use super::state::State;
use super::subject::Subject;

const PASSES: usize = 100;
/// The operator follows a shorter requeue with a pass at once.
const AT_ONCE: Duration = Duration::from_millis(100);

/// The state after each step.
pub async fn run(subject: &Subject, case: &Case) -> anyhow::Result<Vec<State>> {
    let mut simulation = match Simulation::start(subject, case, Arc::default()).await {
        Err(error) if error.is::<Refusal>() => bail!("{error:#}; for one that was stored earlier, add `stored: true`"),
        started => started?,
    };
    let family = Family::new(&simulation.engine.setup.name, &simulation.live_parent().await);
    let mut given = simulation.clusters.home.store.objects();
    given.retain(|object| object["metadata"]["labels"][marks::RECONCILER_LABEL] != *family.reconciler);
    // A first step that changes nothing is there to show how the parent starts.
    if case.steps.first().is_some_and(|first| !first.is_empty()) {
        settle(&mut simulation).await.context("before the first step")?;
    }
    let mut states = Vec::new();
    for (index, step) in case.steps.iter().enumerate() {
        let taken = async {
            simulation.admission.user = step.user.clone().or(case.user.clone());
            let refusal = match changes::make(step, index + 1, &mut simulation).await {
                Ok(()) => None,
                Err(error) => Some(error.downcast::<Refusal>()?.0),
            };
            let warnings = std::mem::take(&mut *simulation.admission.warnings.lock());
            anyhow::Ok(State { refusal, warnings, ..settle(&mut simulation).await? })
        };
        let mut state = taken.await.with_context(|| step.title(index))?;
        state.objects = objects(&simulation, &family, &given);
        states.push(state);
    }
    Ok(states)
}

/// Gives all of the state but its objects.
async fn settle(simulation: &mut Simulation) -> anyhow::Result<State> {
    let before = simulation.live_parent().await;
    // Those so far are the step's own.
    take_writes(simulation);
    let mut state = State::default();
    for _ in 0..PASSES {
        let pass = simulation.pass(false).await;
        state.writes.extend(take_writes(simulation));
        state.events.extend(simulation.clusters.home.store.take_events().into_iter().map(Event::from));
        if !pass.is_some_and(|pass| note_pass(pass, &mut state)) {
            note_parent(&before, simulation.live_parent().await, simulation, &mut state);
            return Ok(state);
        }
    }
    bail!(
        "the parent has not settled after {PASSES} passes; the plugin asks for another at once, or keeps changing \
         the parent or what it reads"
    )
}

/// True if another pass is due.
fn note_pass(pass: Pass, state: &mut State) -> bool {
    let Pass { finished, traffic, is_outdated } = pass;
    for call in traffic {
        // How many calls a parent takes to settle is the host's business.
        for request in call.sent {
            if !state.requests.contains(&request) {
                state.requests.push(request);
            }
        }
        for missed in call.missed {
            if !state.missed.contains(&missed) {
                state.missed.push(missed);
            }
        }
    }
    if let Some(verdict) = finished.verdict {
        state.failure = verdict.is_failure().then(|| Failure::from(verdict));
    }
    let answer = finished.result.map(|result| result.answer).unwrap_or_default();
    if let Some(why) = answer.options.refuse_action.filter(|_| answer.action.is_some()) {
        state.refused_action = Some(finished.world.secrets.lock().mask(&why));
    }
    state.requeue_after_millis = answer.requeue.and_then(|delay| delay.as_millis().try_into().ok());
    finished.again || is_outdated || answer.requeue.is_some_and(|delay| delay < AT_ONCE)
}

fn note_parent(before: &Value, mut parent: Value, simulation: &Simulation, state: &mut State) {
    if parent.is_null() {
        state.parent_gone = true;
        return;
    }
    state.finalizers =
        json::items(&parent["metadata"]["finalizers"]).iter().map(|name| json::text(name).into()).collect();
    // The host's own conditions are stamped by the real clock.
    if simulation.plugin.status_writer == StatusWriter::Host
        && let Some(Value::Array(conditions)) = parent.pointer_mut("/status/conditions")
    {
        for condition in conditions {
            json::remove(condition, "/lastTransitionTime");
        }
    }
    state.status = parent["status"].as_object().cloned();
    let authored = |parent: &Value| {
        let mut parent = without_bookkeeping(parent.clone());
        marks::set_annotation(&mut parent, marks::ACTION, None);
        for pointer in ["/status", "/metadata/finalizers"] {
            json::remove(&mut parent, pointer);
        }
        marks::strip(&mut parent);
        parent
    };
    state.parent_patch = json::merge_patch(&authored(before), &authored(&parent));
}

fn is_shown(key: &ChildKey, simulation: &Simulation) -> bool {
    !(key.server.is_empty() && (key.id == simulation.parent || Witness::is_one(&key.id)))
}

fn take_writes(simulation: &Simulation) -> Vec<String> {
    let mut writes = Vec::new();
    for member in simulation.clusters.all() {
        for Revision { verb, id } in member.store.take_revisions() {
            let key = ChildKey::new(&member.connection.server, id);
            if is_shown(&key, simulation) {
                writes.push(format!("{verb} {key}"));
            }
        }
    }
    // An update may take several requests.
    writes.dedup();
    writes
}

/// All but those that are still as the case gave them to be read.
fn objects(simulation: &Simulation, family: &Family, given: &[Value]) -> Vec<serde_json::Map<String, Value>> {
    let mut shown = Vec::new();
    for member in simulation.clusters.all() {
        let server = &member.connection.server;
        for object in member.store.objects() {
            if given.contains(&object) || !is_shown(&ChildKey::new(server, ObjectId::of(&object)), simulation) {
                continue;
            }
            let mut object = without_bookkeeping(object);
            family.set_owner(&mut object, false);
            marks::strip(&mut object);
            let entry = if server.is_empty() { object } else { json!({"cluster": server, "object": object}) };
            shown.extend(entry.as_object().cloned());
        }
    }
    shown
}

fn without_bookkeeping(mut object: Value) -> Value {
    for field in
        ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionGracePeriodSeconds", "managedFields"]
    {
        json::object_at(&mut object, &["metadata"]).remove(field);
    }
    object
}
