//! The children of later waves. No controller makes an earlier wave healthy here, so no pass gets to write them.

use wasmop_cluster::Address;
use wasmop_engine::{Finished, result_of_error};
use wasmop_model::children::{Family, Wanted};
use wasmop_model::interface::{Effect, Mode};
use wasmop_model::pass::{Reason, State, StepResult, Verdict};
use wasmop_model::{Kind, Write};

use super::simulation::Simulation;

/// Has the server check each child that `pass`, the latest, left waiting. Gives the first refusal.
pub async fn refusal(simulation: &Simulation, pass: &Finished) -> Option<Verdict> {
    let outcomes = simulation.memory.history.last_pass.iter().flatten();
    let names: Vec<_> = outcomes.filter(|outcome| outcome.effect == Effect::Waiting).map(|past| &past.name).collect();
    let is_waiting = |wanted: &&Wanted| {
        let id = &wanted.key.id;
        wanted.makes_a_child() && names.iter().any(|name| name.name == id.name && name.kind.kind == id.kind)
    };
    let mut waiting: Vec<_> = pass.result.as_ref()?.desired.as_ref()?.wanted.iter().filter(is_waiting).collect();
    waiting.sort_by_key(|wanted| wanted.options.wave);
    let crds: Vec<_> =
        waiting.iter().map(|wanted| &wanted.manifest).filter(|object| Kind::of(object).is_crd()).collect();
    let family = Family::new(&simulation.engine.setup.name, &simulation.live_parent().await);

    for wanted in waiting {
        let (key, id) = (&wanted.key, &wanted.key.id);
        // The CRD that will judge it is not stored yet.
        if crds.iter().any(|crd| crd["spec"]["group"] == id.group && crd["spec"]["names"]["kind"] == id.kind) {
            continue;
        }
        let member = simulation.clusters.at(&key.server);
        let address = Address::new(&wanted.resource, &id.namespace, &id.name);
        let manifest = match wasmop_cluster::Cluster::get(&*member.store, address).await {
            Ok(Some(_)) if wanted.mode == Mode::Create => continue,
            Ok(Some(live)) if !live["metadata"]["deletionTimestamp"].is_string() => wanted.for_update(&live, &family),
            _ => wanted.for_create(&family),
        };
        let Err(error) = member.connection.try_out(address, &family.manager(), &Write::Apply(manifest)).await else {
            continue;
        };
        // What is being deleted will have gone by then, and `recreate` gets past an immutable field.
        if matches!(error.code(), 403 | 409) || wanted.options.recreate && error.is_about_immutability() {
            continue;
        }
        if let StepResult::Refused(cause) = result_of_error(key, &error, &pass.world.secrets.lock()) {
            return Some(Verdict::new(State::Failed, Reason::Refused, cause));
        }
    }
    None
}
