//! What a plugin's proposal would come to: the stages of a pass, with no call, on a dry run of the cluster.

use serde_json::Value;
use wasmop_model::children::record::Record;
use wasmop_model::children::{Action, ChildKey, Draft, Evidence, Family};
use wasmop_model::interface::options::ResponseOptions;
use wasmop_model::interface::proposal::{Proposal, ProposedChange, ProposedObject};
use wasmop_model::interface::{self, Mode};
use wasmop_model::pass::check::{self, Located};
use wasmop_model::pass::unmade::Unmade;
use wasmop_model::pass::{Answer, Inputs, Parent, ParentEdit, Plan, Reason, Snapshot, StepResult, Stop, Verdict};
use wasmop_model::preview::Verb;
use wasmop_model::{Resource, json};

use super::context::Context;
use super::execute::Executor;
use super::memory::Memory;
use super::{call, look_up, observe};

#[derive(Default)]
pub struct Tried {
    pub unmade: Vec<Unmade>,
    /// With the places that the proposal goes to.
    pub record: Option<Record>,
    /// Every server answered, and no cache was behind.
    pub is_final: bool,
}

pub async fn try_out(context: &Context<'_>, parent: &Parent, proposal: &Proposal) -> Result<Tried, Verdict> {
    if proposal.objects.is_empty() {
        return Ok(Tried { is_final: true, ..Tried::default() });
    }
    let (context, mut memory) = (&context.dry_run(), Memory::default());
    let located = call::locate(&context.world, drafts(context, proposal)?).await?;
    let mut snapshot = observe::observe(context, parent, &mut memory).await?;
    let keys: Vec<_> = located.iter().map(|each| key_of(each, &snapshot.family)).collect();
    let kinds: Vec<_> = located.iter().map(|each| each.draft.kind.clone()).collect();
    let manifests: Vec<_> = located.iter().map(|each| each.draft.manifest.clone()).collect();
    let redefined: Vec<_> = manifests.iter().filter_map(defined_kind).collect();
    let desired = check::objects(located, &snapshot.family, &context.policy.spec.permissions)?;
    observe::extend(context, parent, &mut snapshot, &desired, &memory.history).await?;

    let (inputs, history) = (Inputs { parent, snapshot: &snapshot, policy: context.policy }, &mut memory.history);
    let answer = Answer { options: ResponseOptions { prune: Some(false), ..Default::default() }, ..Answer::default() };
    let evidence = Evidence::default();
    let mut steps = inputs.steps(&snapshot, &desired, &answer, &evidence, history)?;
    steps.retain(|step| step.wanted.is_some() && step.action != Action::Nothing);
    let children = look_up::decide_all(context, &snapshot, steps, &evidence, history).await;
    let mut executor = Executor::new(context, parent.clone());
    let plan = Plan { parent: ParentEdit::of(parent), children, sequential: false, refusal: None, evidence };
    let mut outcome = executor.execute(plan).await.map_err(cause_of)?;
    if let Some(stop) = outcome.stop.take() {
        return Err(cause_of(stop));
    }
    executor.withhold_unserved(&desired);
    let leftovers = outcome.leftovers();
    let is_final =
        !leftovers.iter().any(|each| matches!(each.result, StepResult::Outdated | StepResult::Unavailable(_)));
    let mut planned = executor.unmade();
    planned.extend(leftovers.iter().filter_map(|leftover| leftover.unmade(&snapshot.family, &[])));

    let (mut unmade, mut record) = (Vec::new(), snapshot.record.clone());
    for (((proposed, key), kind), manifest) in proposal.objects.iter().zip(keys).zip(kinds).zip(manifests) {
        let cluster = serde_json::from_value(proposed.options.get("cluster").cloned().unwrap_or_default()).ok();
        record.add(&key.server, cluster.as_ref(), &kind, &key.id.namespace);
        let named = Unmade::new(key, kind, Verb::Create);
        let Some(mut change) = outcome_of(proposed, named, manifest, &mut planned, &snapshot) else { continue };
        let kind = (change.key.id.group.clone(), change.key.id.kind.clone());
        if change.refusal.is_some() && redefined.contains(&kind) {
            (change.refusal, change.note) = (None, Some("it cannot be tried until its CRD has changed".into()));
        }
        change.held = change.held.or(proposed.held.clone());
        change.note =
            [proposed.note.clone(), change.note].into_iter().flatten().reduce(|one, other| one + "; " + &other);
        unmade.push(change);
    }
    Ok(Tried { unmade, record: Some(record), is_final })
}

/// What is only named is kept, so that it is held to the grants and takes no step.
fn drafts(context: &Context, proposal: &Proposal) -> Result<Vec<Draft>, Verdict> {
    let limit = context.world.capabilities.limits.objects;
    if proposal.objects.len() > limit as usize {
        let cause = format!("the plugin proposes more than {limit} objects; raise limits.objects in the Reconciler");
        return Err(Verdict::exceeded(cause));
    }
    let mut drafts = Vec::new();
    for (index, proposed) in proposal.objects.iter().enumerate() {
        let mode = match proposed.change {
            ProposedChange::Apply => Mode::Apply,
            ProposedChange::Delete => Mode::Delete,
            ProposedChange::Create | ProposedChange::Name | ProposedChange::Keep => Mode::Keep,
        };
        let [manifest, options] = [&proposed.manifest, &proposed.options].map(|map| json::to_text(&map.clone().into()));
        let draft = Draft::parse(&interface::Object { manifest, mode, options })
            .map_err(|error| Verdict::invalid(format!("object {} of the plugin's proposal: {error}", index + 1)))?;
        context.world.secrets.lock().learn(&draft.manifest);
        drafts.push(draft);
    }
    Ok(drafts)
}

/// The group and kind of a CRD's objects.
fn defined_kind(manifest: &Value) -> Option<(String, String)> {
    let spec = Some(&manifest["spec"]).filter(|_| manifest["kind"] == "CustomResourceDefinition")?;
    Some((spec["group"].as_str()?.into(), spec["names"]["kind"].as_str()?.into()))
}

fn key_of(Located { draft, server, resource }: &Located, family: &Family) -> ChildKey {
    let is_namespaced = resource.as_ref().map_or_else(|| Resource::guess(&draft.kind).namespaced, |it| it.namespaced);
    let namespace = draft.namespace(family).filter(|_| is_namespaced).unwrap_or_default();
    ChildKey::new(server, draft.kind.object(namespace, draft.name()))
}

/// None if the object is as proposed already.
fn outcome_of(
    proposed: &ProposedObject,
    named: Unmade,
    manifest: Value,
    planned: &mut Vec<Unmade>,
    snapshot: &Snapshot,
) -> Option<Unmade> {
    match proposed.change {
        ProposedChange::Create => Some(Unmade { after: manifest, ..named }),
        ProposedChange::Keep => Some(Unmade { verb: Verb::Keep, ..named }),
        ProposedChange::Name if snapshot.family.children.contains_key(&named.key) => {
            Some(Unmade { verb: Verb::Update, ..named })
        }
        ProposedChange::Name => Some(named),
        ProposedChange::Apply | ProposedChange::Delete => {
            let at =
                planned.iter().position(|each| each.key.server == named.key.server && each.key.id == named.key.id)?;
            Some(planned.remove(at))
        }
    }
}

fn cause_of(stop: Stop) -> Verdict {
    match stop {
        Stop::Conflict(verdict) | Stop::Failed(verdict) => verdict,
        Stop::Interrupted => Verdict::failed(Reason::ClusterUnavailable, "its last pass was interrupted"),
    }
}
