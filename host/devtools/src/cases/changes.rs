//! Making the changes of one step, as a user or another controller would.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};
use wasmop_cluster::Address;
use wasmop_engine::Memory;
use wasmop_model::interface::options::Propagation;
use wasmop_model::{Kind, ObjectId, Write, json, marks};

use super::case::{Reference, Step};
use super::clusters::Member;
use super::scene;
use super::simulation::Simulation;

/// Owns the fields that steps write.
const MANAGER: &str = "case";

/// `number` counts from 1.
pub async fn make(step: &Step, number: usize, simulation: &mut Simulation) -> anyhow::Result<()> {
    if let Some(span) = step.wait {
        let later = simulation.clusters.now().checked_add(span.0).context("wait: that is beyond the year 9999")?;
        simulation.clusters.set_time(later);
    }
    if let Some(known) = &mut simulation.stand_ins {
        *known = Arc::new(step.stand_ins.before(known));
    }
    simulation.admission.stand_ins = simulation.stand_ins.clone();
    if step.restart {
        simulation.memory = Memory::default();
    }
    // Steps are not moments apart, so writes to one child in many of them are no fight over it.
    simulation.memory.history.churn.clear();

    for object in &step.apply {
        apply(object, simulation).await.with_context(|| format!("apply: {}", ObjectId::of(object)))?;
    }
    for (index, (target, change)) in step.patch.iter().enumerate() {
        let patched = async {
            let (member, live) = find(target, simulation)?;
            patch(&member, &live, &admitted(change, &live, &member, simulation).await?).await
        };
        patched.await.with_context(|| format!("patch[{index}]"))?;
    }
    if let Some(change) = &step.parent {
        patch_parent(change, simulation).await.context("parent")?;
    }
    if let Some(asked) = &step.action {
        let change = json!({"metadata": {"annotations": {marks::ACTION: scene::action_request(asked, number)}}});
        patch_parent(&change, simulation).await.context("action")?;
        scene::check_action(&simulation.live_parent().await, &simulation.plugin)?;
    }
    for (index, target) in step.delete.iter().enumerate() {
        let (member, live) = find(target, simulation).with_context(|| format!("delete[{index}]"))?;
        delete(&member, &live, Propagation::Background, simulation).await?;
    }
    if let Some(propagation) = step.delete_parent {
        let live = simulation.live_parent().await;
        ensure!(!live.is_null(), "deleteParent: it has gone already");
        delete(&simulation.clusters.home, &live, propagation, simulation).await?;
    }
    Ok(())
}

async fn write(member: &Member, object: &Value, write: Write) -> anyhow::Result<Value> {
    let (resource, id) = (member.store.resource(&Kind::of(object)), ObjectId::of(object));
    Ok(member.connection.write(Address::new(&resource, &id.namespace, &id.name), MANAGER, &write).await?.value()?)
}

async fn delete(
    member: &Member,
    live: &Value,
    propagation: Propagation,
    simulation: &Simulation,
) -> anyhow::Result<()> {
    if !member.connection.is_remote() {
        simulation.admission.review(live, &Value::Null).await?;
    }
    write(member, live, Write::delete(live, propagation)).await?;
    Ok(())
}

/// The merge patch, with the plugin's defaults.
async fn admitted(change: &Value, live: &Value, member: &Member, simulation: &Simulation) -> anyhow::Result<Value> {
    let asked = Write::Merge(change.clone()).applied_to(live);
    if !member.connection.is_remote()
        && let Some(defaults) = simulation.admission.review(live, &asked).await?
    {
        return Ok(json::merge_patch(live, &Write::Merge(defaults).applied_to(&asked)).unwrap_or(json!({})));
    }
    Ok(change.clone())
}

async fn apply(object: &Value, simulation: &Simulation) -> anyhow::Result<()> {
    let home = &simulation.clusters.home;
    let object = scene::placed(object.clone(), &home.store, &simulation.namespace)?;
    let object = simulation.versions.in_hub(object, &home.store).await?;
    let live = home.store.objects().into_iter().find(|live| ObjectId::of(live) == ObjectId::of(&object));
    let live = live.unwrap_or_default();
    let defaults = simulation.admission.review(&live, &Write::Merge(object.clone()).applied_to(&live)).await?;
    let object = defaults.map_or(object.clone(), |defaults| Write::Merge(defaults).applied_to(&object));
    let stored = write(home, &object, Write::Apply(object.clone())).await?;
    match object.get("status") {
        Some(status) => patch(home, &stored, &json!({"status": status})).await,
        None => Ok(()),
    }
}

async fn patch_parent(change: &Value, simulation: &Simulation) -> anyhow::Result<()> {
    let (home, live) = (&simulation.clusters.home, simulation.live_parent().await);
    ensure!(!live.is_null(), "it has gone already");
    let change = &simulation.versions.patch_in_hub(change, &live, &home.store).await?;
    let change = &admitted(change, &live, home, simulation).await?;
    // The same wording as for the case's own parent.
    home.store.admit(&mut Write::Merge(change.clone()).applied_to(&live))?;
    patch(home, &live, change).await
}

async fn patch(member: &Member, live: &Value, change: &Value) -> anyhow::Result<()> {
    // The server would drop an unknown field in silence, and the step would test nothing.
    if let Some(fault) = member.store.type_fault(&Kind::of(live), change) {
        bail!("{}; correct it, or remove it", fault.trim_start_matches('.'));
    }
    let mut change = change.clone();
    if member.store.resource(&Kind::of(live)).has_status
        && let Some(status) = json::remove(&mut change, "/status")
    {
        write(member, live, Write::MergeStatus(json!({"status": status}))).await?;
    }
    write(member, live, Write::Merge(change)).await?;
    Ok(())
}

fn find(wanted: &Reference, simulation: &Simulation) -> anyhow::Result<(Member, Value)> {
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for member in simulation.clusters.all() {
        for object in member.store.objects().into_iter().filter(|object| object["kind"] == *wanted.kind) {
            let (id, server) = (ObjectId::of(&object), member.connection.server.as_str());
            others.push(id.short());
            if id.name == wanted.name
                && wanted.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace)
                && wanted.api_version.as_ref().is_none_or(|version| Kind::new(version, "").group() == id.group)
                && wanted.cluster.as_ref().is_none_or(|cluster| cluster.trim_end_matches('/') == server)
            {
                found.push((member.clone(), object));
            }
        }
    }
    let Reference { kind, name, .. } = wanted;
    // Where nothing says otherwise, it is the one beside the parent.
    if found.len() > 1 && wanted.cluster.is_none() && found.iter().any(|(member, _)| !member.connection.is_remote()) {
        found.retain(|(member, _)| !member.connection.is_remote());
    }
    if found.len() > 1 && found.iter().any(|(_, object)| object["metadata"]["namespace"] == *simulation.namespace) {
        found.retain(|(_, object)| object["metadata"]["namespace"] == *simulation.namespace);
    }
    <[_; 1]>::try_from(found).map(|[only]| only).map_err(|found| match found.len() {
        0 if others.is_empty() => anyhow!("there is no {kind} {name}, nor any other {kind}"),
        0 => anyhow!("there is no {kind} {name}, only {}", others.join(", ")),
        count => anyhow!("there are {count} of {kind} {name}; give its namespace, apiVersion or cluster"),
    })
}
