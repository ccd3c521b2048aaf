//! What `render` prints and a case with no steps expects: the plugin's first answer, unless the operator would go on to
//! refuse it.

use std::sync::Arc;

use anyhow::Context;
use serde_json::json;
use wasmop_cluster::InMemory;
use wasmop_engine::{CallResult, Finished};
use wasmop_model::children::Family;
use wasmop_model::message::printable;
use wasmop_model::pass::{Answer, Desired, Reason, Verdict};
use wasmop_model::schema;

use super::admission::Refusal;
use super::case::Case;
use super::outcome::Outcome;
use super::simulation::{Pass, Simulation};
use super::subject::Subject;
use super::{waiting, whole_answer};

/// Enough for the host to find that a plugin returns a new name on every call.
const FURTHER_PASSES: usize = 20;

/// A failure of the plugin's is an outcome. An error is a fault of the case.
pub async fn first_call(subject: &Subject, case: &Case) -> anyhow::Result<Outcome> {
    let warnings = Arc::default();
    let mut outcome = match Simulation::start(subject, case, Arc::clone(&warnings)).await {
        Ok(simulation) => answer_or_preview(simulation, subject, case).await?,
        Err(error) => Outcome::refused(error.downcast::<Refusal>()?.0),
    };
    outcome.warnings = std::mem::take(&mut warnings.lock());
    Ok(outcome)
}

/// A project's first answer may hold only a chart's CRDs or a hook, which would leave its templates untested.
async fn answer_or_preview(simulation: Simulation, subject: &Subject, case: &Case) -> anyhow::Result<Outcome> {
    let is_project = !simulation.plugin.options.serves.is_empty();
    let outcome = first_answer(simulation).await?;
    if !is_project || !outcome.is_first_step || outcome.failure.is_some() {
        return Ok(outcome);
    }
    let mut simulation = Simulation::start(subject, case, Arc::default()).await?;
    simulation.previewing = true;
    first_answer(simulation).await
}

async fn first_answer(mut simulation: Simulation) -> anyhow::Result<Outcome> {
    let family = Family::new(&simulation.engine.setup.name, &simulation.live_parent().await);
    let Pass { finished, traffic, .. } = simulation.pass(false).await.context("the parent has gone")?;
    let (mut finished, earlier) = whole_answer::follow(&mut simulation, finished).await;

    let (answer, desired) = match finished.superseded.take().or(finished.result.clone()) {
        Some(CallResult { answer, desired: Some(desired) }) => {
            warn(&answer, &desired, &simulation);
            match refusal(&mut simulation, &finished).await {
                Some(refusal) => (refusal.into(), Desired::default()),
                None => (answer, desired),
            }
        }
        Some(CallResult { answer, .. }) if answer.failure.is_some() && refusal_in(&finished).is_none() => {
            (answer, Desired::default())
        }
        _ => (finished.verdict.clone().context("the plugin is not called")?.into(), Desired::default()),
    };
    let wanted = whole_answer::joined(earlier, desired.wanted);
    let mut outcome = Outcome::new(answer, wanted, &family, &finished.world.secrets.lock());
    if let Some(first) = traffic.into_iter().next() {
        outcome.requests = first.sent;
        outcome.missed = first.missed;
    }
    Ok(outcome)
}

/// Runs passes until the parent settles, and gives the refusal that stands by then.
async fn refusal(simulation: &mut Simulation, first: &Finished) -> Option<Verdict> {
    let (mut refusal, mut again) = (refusal_in(first), first.again);
    let mut of_later_wave = waiting::refusal(simulation, first).await;
    for _ in 0..FURTHER_PASSES {
        if !again {
            break;
        }
        let Some(Pass { finished, traffic, .. }) = simulation.pass(true).await else { break };
        // The case was written for one call, so it need not provide for what later ones ask.
        if traffic.iter().any(|call| !call.missed.is_empty()) {
            break;
        }
        let has_recovered = finished.verdict.as_ref().is_some_and(|verdict| !verdict.is_failure());
        refusal = refusal_in(&finished).or(refusal.filter(|_| !has_recovered));
        if finished.result.as_ref().is_some_and(|result| result.desired.is_some()) {
            of_later_wave = waiting::refusal(simulation, &finished).await;
        }
        if let Some(dispute) = finished.verdict.filter(|verdict| verdict.reason == Reason::Disputed) {
            simulation.warn_once(&finished.world.secrets.lock().mask(&dispute.message));
        }
        again = finished.again;
    }
    refusal.or(of_later_wave)
}

fn refusal_in(pass: &Finished) -> Option<Verdict> {
    let desired = pass.result.as_ref().and_then(|result| result.desired.as_ref());
    // The operator would wait for ever for a kind that Kubernetes does not have.
    let is_stuck = desired.is_some_and(|desired| !desired.unserved.is_empty());
    let is_refusal =
        |verdict: &Verdict| matches!(verdict.reason, Reason::Refused | Reason::InvalidResult | Reason::Forbidden);
    pass.verdict.clone().filter(|verdict| is_stuck || is_refusal(verdict))
}

fn warn(answer: &Answer, desired: &Desired, simulation: &Simulation) {
    let (id, kind) = (&simulation.parent, &simulation.engine.setup.resource.kind);
    if let Some((status, crd)) = answer.status.as_ref().zip(simulation.clusters.home.store.crd_of(kind)) {
        for field in schema::prune(&mut json!({"status": status}), &schema::of_object(&crd, kind.version())) {
            tracing::warn!("{id}: the plugin sets {field}, which the CRD lacks, so the API server would drop it");
        }
    }
    for (_, draft) in &desired.unserved {
        if let Some(meant) = InMemory::similar_kind(&draft.kind) {
            let kind = printable(&draft.kind.to_string());
            tracing::warn!("{id}: the plugin returns a {kind}, which Kubernetes does not have; write {meant}");
        }
    }
}
