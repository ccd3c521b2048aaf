//! From one step of `children::plan` to the write that it takes, if any.
//!
//! Most steps are decided from the cache. For the rest the planner names a fact that only the server has, and is asked
//! again with it. What may have changed by the time of a write is a condition on it, which the executor checks.

use super::decision::{Decision, Facts, Operation, Question, Trial};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::child_write::{ChildWrite, Verb};
use super::history::History;
use super::ownership;
use super::patcher::Patcher;
use super::policy::Policy;
use super::results::{HeldDeletion, StepResult};
use super::snapshot::Snapshot;
use super::triggers::Trigger;
use crate::children::{Action, Cause, Child, ChildKey, Evidence, Family, Hold, Past, Step, Wanted, adoption};
use crate::interface::Mode;
use crate::interface::options::Propagation;
use crate::marks::{self, Mark, Stamp};
use crate::{Kind, Object, Update, Via, Write, json};

/// How often to look whether a Namespace or CRD still holds what is not ours.
const TENANT_POLL: Duration = Duration::from_mins(1);

pub struct Planner<'a> {
    pub key: &'a ChildKey,
    pub facts: &'a Facts,
    pub snapshot: &'a Snapshot,
    pub evidence: &'a Evidence,
    pub history: &'a History,
    pub policy: Policy<'a>,
}

impl Planner<'_> {
    pub fn decide(&self, step: &Step) -> Result<Decision, Question> {
        match (&step.action, step.wanted, step.child) {
            (Action::Nothing, ..) => Ok(StepResult::Unchanged.into()),
            (Action::Leave | Action::Hold(Hold::Orphaned), ..) => Ok(StepResult::Left.into()),
            (Action::Hold(hold), wanted, Some(child)) => {
                let only_fields = wanted.is_some_and(Wanted::makes_a_child);
                Ok(StepResult::Held(HeldDeletion { only_fields, ..HeldDeletion::new(hold.clone(), child) }).into())
            }
            (Action::Wait(why), ..) => Ok(StepResult::Waiting(why.clone()).into()),
            (Action::Verify, Some(wanted), Some(child)) if !self.would_change(wanted, child)? => {
                Ok(StepResult::Unchanged.into())
            }
            _ => self.dispute(step)?.map_or_else(|| self.change(step), Ok),
        }
    }

    /// The object that has a new child's name, if the plugin could take it over.
    pub fn adoptee(&self, wanted: &Wanted) -> Result<Option<Child>, Question> {
        let Some(live) = self.live()? else { return Ok(None) };
        Ok(self.obstacle_to_takeover(wanted, live)?.is_none().then(|| unmarked(&wanted.resource.kind, live)))
    }

    fn change(&self, step: &Step) -> Result<Decision, Question> {
        let family = self.family();
        // Looking costs a request for each new child, so it waits until a name has been found taken.
        let looks_first =
            self.history.found_a_name_taken || self.policy.preview || self.snapshot.adoptees.contains_key(self.key);
        match (&step.action, step.wanted, step.child) {
            (action @ (Action::Patch | Action::Withdraw { .. }), wanted, Some(target)) => {
 let via = self.key.patch.unwrap_or(Via::Object);
                let is_same = |past: &&Past| past.uid == target.object.uid && wanted.is_some_and(|wanted| wanted.hash == past.hash);
                let past = self.history.past.get(&self.key.tag()).filter(is_same);
                let leaves = *action == Action::Withdraw { leave: true } || wanted.is_some_and(|wanted| wanted.mark.left_when_dropped);
                let manager = family.patch_manager(&self.key.server);
                Patcher { key: self.key, via, manager, facts: self.facts, target, wanted, past, leaves }.decide()
            }
            (Action::Create, Some(wanted), _) => match if looks_first { self.live()? } else { None } {
                Some(live) => self.take_over(wanted, live),
                None => {
                    let create = ChildWrite::new(Verb::Create, &Value::Null, Write::Apply(wanted.for_create(family)));
                    Ok(create.needing_living_parent(step.repair).into())
                }
            },
            (Action::ReportLost, Some(wanted), _) => match self.live()? {
                Some(live) => self.take_over(wanted, live),
                None => Ok(StepResult::Refused(format!(
                    "{} was created once and is lost; restore it, or remove the parent's annotation {} to have it made anew",
                    self.key,
                    marks::created_annotation(&family.reconciler)
                ))
                .into()),
            },
            // So far only our marks were put on it.
            (Action::Update, Some(wanted), Some(child)) if wanted.takes_fields_of(&child.value) => {
                match self.live_as(&child.value)? {
                    Some(live) => self.update(Verb::Update, wanted, adoption::update(live, wanted, family)),
                    None => Ok(StepResult::Outdated.into()),
                }
            }
            (Action::Update | Action::Verify, Some(wanted), Some(child)) => {
                self.update(Verb::Update, wanted, wanted.update_of_child(child, family))
            }
            (Action::Remark, Some(wanted), Some(child)) => Ok(self.remark(Verb::Update, wanted, &child.value)),
            (Action::Relink, _, Some(child)) => {
                Ok(ChildWrite::merge(Verb::Update, &child.value, &family.relinked(child)).needing_living_parent(true).into())
            }
            (Action::Release, ..) => self.release(),
            (Action::Delete, wanted, Some(child)) => {
                self.delete(child, wanted.map_or(child.mark.propagation, |wanted| wanted.options.propagation))
            }
            (Action::Delete, Some(wanted), None) => self.delete_stranger(wanted),
            _ => Ok(StepResult::Unchanged.into()),
        }
    }

    fn family(&self) -> &Family {
        &self.snapshot.family
    }

    fn is_ours(&self, live: &Value) -> bool {
        ownership::is_ours(self.key, live, self.family(), self.history)
    }

    fn live(&self) -> Result<Option<&Value>, Question> {
        self.facts.live.as_ref().map(Option::as_ref).ok_or(Question::Live)
    }

    /// None if it has gone, or another has its name.
    fn live_as(&self, seen: &Value) -> Result<Option<&Value>, Question> {
        Ok(self.live()?.filter(|live| live["metadata"]["uid"] == seen["metadata"]["uid"]))
    }

    fn trial(&self, update: &Update) -> Result<&Trial, Question> {
        self.facts.trial.as_ref().ok_or_else(|| Question::Trial(update.clone().into()))
    }

    fn would_change(&self, wanted: &Wanted, child: &Child) -> Result<bool, Question> {
        let Trial::Accepted(after) = self.trial(&wanted.update_of_child(child, self.family()))? else {
            return Ok(true);
        };
        let stamp = json::child_pointer("/metadata/annotations", marks::STAMP);
        Ok(Object::changes(&child.value, after).iter().any(|path| *path != stamp))
    }

    /// Slows writes to a child that is written again and again with nothing new to go on.
    fn dispute(&self, step: &Step) -> Result<Option<Decision>, Question> {
        let has_news = !step.repair && self.policy.triggers.has(Trigger::Read);
        let Some(churn) = self.history.churn.get(&self.key.tag()).filter(|_| !has_news) else { return Ok(None) };
        let Some(wait) = churn.wait() else { return Ok(None) };
        let (key, slowed) = (self.key, "so writes to it are slowed");
        let dispute = match (&churn.dispute, step.wanted.filter(|_| step.repair)) {
            (Some(known), _) => known.clone(),
            (None, None) => format!(
                "{key} is written again and again, {slowed}; if the plugin returns something new each time, give it a fingerprint"
            ),
            (None, Some(wanted)) => match self.live()?.map(|live| ownership::rival(wanted, live, self.family())) {
                None => format!("{key} keeps being deleted, {slowed}"),
                Some((rival, paths)) => {
                    format!(
                        "{rival} keeps changing {key} ({:.200}), {slowed}; stop it, or leave those fields to it",
                        paths.join(", ")
                    )
                }
            },
        };
        Ok(Some(Decision::from(StepResult::Disputed(dispute)).retrying_in(wait)))
    }

    fn update(&self, verb: Verb, wanted: &Wanted, update: Update) -> Result<Decision, Question> {
        if wanted.options.recreate && matches!(self.trial(&update)?, Trial::Immutable) {
            return self.recreate(wanted, &update);
        }
        let restores_owner = wanted.mark.owned && !self.family().owns(&update.live);
        let before = update.live.clone();
        Ok(ChildWrite {
            verb,
            before,
            write: update.into(),
            needs_living_parent: restores_owner,
            needs_no_tenant: false,
            replacement: None,
        }
        .into())
    }

    fn remark(&self, verb: Verb, wanted: &Wanted, live: &Value) -> Decision {
        ChildWrite::merge(verb, live, &wanted.remarked(live, self.family())).needing_living_parent(true).into()
    }

    /// The name that a child should have is taken.
    fn take_over(&self, wanted: &Wanted, live: &Value) -> Result<Decision, Question> {
        let (family, is_ours) = (self.family(), self.is_ours(live));
        let has_label = |key: &&str| live["metadata"]["labels"][key] == wanted.manifest["metadata"]["labels"][key];
        let is_marked =
            [marks::RECONCILER_LABEL, marks::BUCKET_LABEL].iter().all(has_label) && Mark::of(live).is_some();
        if is_ours && is_marked && !family.is_doomed(live) {
            return Ok(Operation::Refresh(Some(live.clone())).into());
        }
        if let Some(obstacle) = self.obstacle_to_takeover(wanted, live)? {
            return Ok(Decision::from(obstacle).watching_name());
        }
        // The plugin must have seen it as it is, since it may keep some of its values.
        let content = unmarked(&wanted.resource.kind, live).object.content;
        if self.snapshot.adoptees.get(self.key).is_none_or(|adoptee| adoptee.child.object.content != content) {
            return Ok(StepResult::Outdated.into());
        }
        match (wanted.mode, is_ours) {
            (Mode::Create, _) => Ok(self.remark(if is_ours { Verb::Update } else { Verb::Adopt }, wanted, live)),
            (_, true) => self.update(Verb::Update, wanted, wanted.update_of(live, family)),
            (_, false) => self.update(Verb::Adopt, wanted, adoption::update(live, wanted, family)),
        }
    }

    fn obstacle_to_takeover(&self, wanted: &Wanted, live: &Value) -> Result<Option<StepResult>, Question> {
        if self.family().is_doomed(live) || live["metadata"]["deletionTimestamp"].is_string() {
            return Ok(Some(StepResult::Waiting(format!(
                "{} waits for an object of that name to be deleted",
                self.key
            ))));
        }
        self.refusal_to_adopt(wanted, live)
    }

    fn refusal_to_adopt(&self, wanted: &Wanted, live: &Value) -> Result<Option<StepResult>, Question> {
        if self.is_ours(live) {
            return Ok(None);
        }
        let other_parent = self.facts.other_parent.as_ref().ok_or_else(|| Question::OtherParent(live.clone()))?;
        Ok(ownership::refusal(wanted, live, other_parent.as_deref(), self.family()).map(StepResult::Refused))
    }

    fn release(&self) -> Result<Decision, Question> {
        let Some(live) = self.live()?.filter(|live| self.is_ours(live)) else {
            return Ok(Operation::Refresh(None).into());
        };
        let mut after = self.family().released(live);
        after["metadata"]["managedFields"] = adoption::given_up(live, &self.family().manager()).into();
        Ok(ChildWrite::merge(Verb::Release, live, &after).into())
    }

    /// Every deletion of a child ends here.
    fn delete(&self, child: &Child, propagation: Propagation) -> Result<Decision, Question> {
        let kind = Kind::of(&child.value);
        if (kind.is_namespace() || kind.is_crd())
            && let Some(tenant) = self.facts.tenant.as_ref().ok_or_else(|| Question::Tenant(child.value.clone()))?
            && let Err(hold) = self.evidence.unless_approved(Hold::InUse(tenant.clone()), child)
        {
            // A parent that is going must not wait for others to go, and they may want to adopt it.
            if self.family().deleting && self.family().children.contains_key(self.key) {
                return self.release();
            }
            return Ok(Decision::from(StepResult::Held(HeldDeletion::new(hold, child))).retrying_in(TENANT_POLL));
        }
        let deletion = ChildWrite::new(Verb::Delete, &child.value, Write::delete(&child.value, propagation));
        Ok(ChildWrite { needs_no_tenant: self.facts.tenant == Some(None), ..deletion }.into())
    }

    /// For a deletion that `children::plan` could not foresee, and so has not weighed.
    fn delete_for(&self, cause: Cause, object: &Child, propagation: Propagation) -> Result<Decision, Question> {
        match self.evidence.permits(cause, self.key, object) {
            Ok(()) => self.delete(object, propagation),
            Err(Hold::Orphaned) => Ok(StepResult::Unchanged.into()),
            Err(hold) => Ok(StepResult::Held(HeldDeletion::new(hold, object)).into()),
        }
    }

    /// Deletes a child to make it anew, once it is clear that the new one is valid.
    fn recreate(&self, wanted: &Wanted, update: &Update) -> Result<Decision, Question> {
        if !self.facts.is_replacement_valid {
            return Err(Question::Replacement(Write::Create(wanted.manifest.clone())));
        }
        let Some(live) = self.live_as(&update.live)? else { return Ok(StepResult::Outdated.into()) };
        // Such a StatefulSet owns its claims. The new one takes them and the Pods over.
        let owns_claims = live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
        let propagation = if owns_claims { Propagation::Orphan } else { wanted.options.propagation };
        let old = stamped(&wanted.resource.kind, live);
        let mut decision = self.delete_for(Cause::Recreate(wanted.options.when_dropped), &old, propagation)?;
        if let Operation::Write(write) = &mut decision.operation
            && write.verb == Verb::Delete
        {
            write.verb = Verb::Recreate;
            write.replacement = Some(Write::Merge(update.manifest.clone()).applied_to(&write.before));
        }
        Ok(decision)
    }

    /// `delete` with `adopt`, for an object that no cache of ours shows.
    fn delete_stranger(&self, wanted: &Wanted) -> Result<Decision, Question> {
        let Some(live) = self.live()? else { return Ok(StepResult::Unchanged.into()) };
        let decision = if let Some(refusal) = self.refusal_to_adopt(wanted, live)? {
            refusal.into()
        } else if live["metadata"]["deletionTimestamp"].is_string() {
            StepResult::Waiting(format!("{} is being deleted", self.key)).into()
        } else {
            self.delete_for(
                Cause::Asked { adopts: true },
                &stamped(&wanted.resource.kind, live),
                wanted.options.propagation,
            )?
        };
        Ok(decision.watching_name())
    }
}

fn unmarked(kind: &Kind, live: &Value) -> Child {
    Child::unmarked(Arc::new(Object::new(kind, live.clone(), false)))
}

fn stamped(kind: &Kind, live: &Value) -> Child {
    Child { stamp: Stamp::of(live), ..unmarked(kind, live) }
}
