//! From what a pass did to what it says: the parent's notes, its status and its Events.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::answer::Answer;
use super::check::{self, Desired};
use super::child_write::{ChildWrite, Verb};
use super::finalizers::{self, Release};
use super::held::{self, Notice};
use super::history::History;
use super::parent::Parent;
use super::parent_edit::ParentEdit;
use super::plan::Inputs;
use super::planner::Decision;
use super::results::{Done, Executed, StepResult, judge};
use super::review::{self, Claims};
use super::verdict::{Reason, State, Verdict, reason_or};
use crate::children::record::{Created, Record};
use crate::children::{Child, ChildKey, ChildTag, Evidence, Family, Hold, Step, Wanted};
use crate::interface::options::ChildOptions;
use crate::interface::{Effect, Event, Mode, ObjectName, Outcome, StatusWriter};
use crate::marks;
use crate::masking::Secrets;

const PAUSED_POLL: Duration = Duration::from_secs(10);

/// Its writes are made in the order of the fields, and each only if those before it went through.
#[derive(Default)]
pub struct Report {
    /// With none, the parent's conditions stay as they are.
    pub verdict: Option<Verdict>,
    pub edit: Option<ParentEdit>,
    /// The plugin's fields, where the host writes the status.
    pub status: Option<Value>,
    /// The last condition of a parent that is no longer served.
    pub farewell: Option<Verdict>,
    /// They take the hold finalizer off children, which is safe once the status is stored.
    pub unheld: Vec<(ChildKey, ChildWrite)>,
    pub release: Option<Release>,
    pub events: Vec<Event>,
    /// Something has changed that the plugin or the plan has not seen.
    pub again: bool,
    pub requeue: Option<Duration>,
    /// When a step that was put off may be tried again.
    pub retry_in: Option<Duration>,
    /// The children whose deletion may still follow from a change of plugin alone, if that is known.
    pub suspects: Option<Vec<ChildTag>>,
    pub claims: Option<Claims>,
}

/// The steps of a plan that were reached, each with how it went.
pub type Taken<'a> = Vec<(Step<'a>, Decision, Executed)>;

impl From<Verdict> for Report {
    fn from(verdict: Verdict) -> Self {
        Self { verdict: Some(verdict), ..Self::default() }
    }
}

impl Report {
    /// Says nothing, and has another pass follow.
    pub fn again() -> Self {
        Self { again: true, ..Self::default() }
    }

    pub fn paused(is_watched: bool) -> Self {
        let paused = |message| Self::from(Verdict::new(State::NotReady, Reason::Paused, message));
        match is_watched {
            true => paused(format!("remove the annotation {} to resume", marks::PAUSED)),
            false => Self { requeue: Some(PAUSED_POLL), ..paused(String::new()) },
        }
    }

    /// The call failed. Its status and events still count, and a failure for good answers its action.
    pub fn of_failure(
        inputs: Inputs,
        failure: Verdict,
        mut answer: Answer,
        history: &mut History,
        secrets: &Secrets,
    ) -> Self {
        if let Err(refusal) = check::parent_changes(&answer, inputs.parent, inputs.policy) {
            return refusal.into();
        }
        answer.action = answer.action.filter(|_| failure.state == State::Stalled);
        answer.options.refuse_action = Some(failure.message.clone());
        let mut edit = inputs.edit_record();
        inputs.add_plugins_changes(&mut edit, &answer, history, secrets);
        let again = !answer.names.is_empty() && history.note_outcomes(alike(answer.names, Effect::Refused, &failure));
        let unobserved = inputs.snapshot.unobserved.clone();
        let status =
            answer.status.filter(|_| inputs.policy.status_writer() != StatusWriter::Plugin && unobserved.is_none());
        Self { edit: Some(edit), status, events: answer.events, again, ..unobserved.unwrap_or(failure).into() }
    }

    /// The result did not pass the check, so none of it counts.
    pub fn of_refusal(refusal: Verdict, answer: Answer, history: &mut History) -> Self {
        Self { again: history.note_outcomes(alike(answer.names, Effect::Refused, &refusal)), ..refusal.into() }
    }

    /// Some place cannot be seen, so no object is written. A plugin that writes its own status may say so there.
    pub fn of_blind_spot(
        inputs: Inputs,
        cause: Verdict,
        mut answer: Answer,
        history: &mut History,
        secrets: &Secrets,
    ) -> Self {
        let Inputs { parent, snapshot, policy } = inputs;
        let mut edit = ParentEdit::of(parent);
        let mut again = false;
        if let Ok(stored) = Record::read(&parent.value, policy.reconciler) {
            // New credentials for a recorded cluster may be what cures it.
            let mut record = stored.clone();
            record.take_credentials_from(&snapshot.record);
            record.write(&mut edit.draft, policy.reconciler);
            again = record != stored;
        }
        let mut events = Vec::new();
        if policy.status_writer() == StatusWriter::Plugin {
            answer.action = None;
            inputs.add_plugins_changes(&mut edit, &answer, history, secrets);
            events = answer.events;
        }
        let effect = if cause.reason == Reason::ClusterUnavailable { Effect::Waiting } else { Effect::Refused };
        again |= history.note_outcomes(alike(answer.names, effect, &cause));
        Self { edit: Some(edit), events, again, ..cause.into() }
    }

    /// What a result says whatever becomes of its objects.
    pub fn of_answer(answer: &Answer, writer: StatusWriter) -> Self {
        let status = answer.status.as_ref().filter(|_| writer != StatusWriter::Plugin).cloned();
        Self { status, events: answer.events.clone(), requeue: answer.requeue, ..Self::default() }
    }

    /// Remembers how each step went. That holds also for a plan that was cut short.
    pub fn note_steps(&mut self, inputs: Inputs, taken: Taken, history: &mut History) -> Vec<Done> {
        // Observing has looked each of them up.
        history.uncertain.clear();
        history.found_a_name_taken = !inputs.snapshot.adoptees.is_empty();
        let mut done = Vec::new();
        for (step, decision, executed) in taken {
            self.again |= history.note_step(&step, &executed);
            self.retry_in = self.retry_in.into_iter().chain(decision.retry_in).min();
            let Some(place) = inputs.snapshot.place_of(step.key) else { continue };
            let cached_health = || step.child.and_then(|child| child.health.clone());
            let health = executed.latest.map_or_else(cached_health, |(_, health)| health);
            let wave = step.wanted.map(|wanted| wanted.options.wave).or(step.child.map(|child| child.mark.wave));
            done.push(Done {
                key: step.key.clone(),
                kind: place.resource.kind.clone(),
                options: ChildOptions { cluster: place.cluster.clone(), wave: wave.unwrap_or(0), adopting: false },
                health: health.filter(|_| step.wanted.is_some_and(stays)),
                is_listed: step.wanted.is_some(),
                result: executed.result,
            });
        }
        done
    }

    pub(super) fn note_holds(&mut self, done: &mut [Done], parent: &Parent, history: &mut History, secrets: &Secrets) {
        // An approval is spent once nothing waits for it, and no other cause holds its child.
        if done.iter().all(Done::is_settled) {
            let is_held =
                |uid: &str| done.iter().any(|done| matches!(&done.result, StepResult::Held(held) if *held.uid == *uid));
            history.approved.retain(|(uid, _)| is_held(uid));
        }
        let (notices, approved) = held::notices(done, parent, secrets);
        self.again |= !approved.is_empty();
        history.approved.extend(approved);
        history.held.retain(|notice| notice.hold == Hold::OutOfReach);
        history.held.extend(notices);
        history.held.sort_by(|one, other| one.hold.cmp(&other.hold));
    }

    /// Completes the report of a plan that was carried out to its end.
    pub fn conclude(
        &mut self,
        inputs: Inputs,
        result: (&Answer, &Desired),
        evidence: &Evidence,
        mut done: Vec<Done>,
        history: &mut History,
        secrets: &Secrets,
    ) {
        let (Inputs { parent, snapshot, policy }, (answer, desired)) = (inputs, result);
        let (family, wanted) = (&snapshot.family, &desired.wanted);
        self.note_holds(&mut done, parent, history, secrets);
        done.extend(unserved(desired));
        let listed: HashSet<_> = wanted.iter().map(|wanted| wanted.key.tag()).collect();
        history.past.retain(|key, _| listed.contains(key));

        self.verdict = judge(&done, answer.health.clone());
        let is_ready =
            inputs.prunes(answer) || self.verdict.as_ref().is_some_and(|verdict| verdict.state == State::Ready);
        let suspects = review::remaining(&evidence.suspects, family, wanted, &done, is_ready);
        self.claims = Some(review::claims(&done, wanted, &suspects));
        self.suspects = Some(suspects);

        let edit = edit_after_children(inputs, answer, wanted, &done, history, secrets);
        let is_settled = done.iter().all(Done::is_settled) && edit.patch.is_none();
        self.edit = Some(edit);
        self.again |= history.note_outcomes(done.into_iter().filter_map(Done::outcome).collect());
        // The call has seen them being deleted.
        self.unhold(family, |child| child.object.deleting);
        if parent.object.deleting && answer.done && is_settled && !self.again {
            self.release = Some(Release { finalizers: finalizers::of_plugin(parent, policy), forgets_created: false });
            self.verdict = None;
            self.again = true;
        } else if parent.object.deleting {
            self.verdict = self.verdict.take().map(Verdict::while_deleting);
        }
    }

    pub(super) fn unhold(&mut self, family: &Family, is_chosen: impl Fn(&Child) -> bool) {
        for (key, child) in family.children.iter().filter(|(_, child)| child.is_held() && is_chosen(child)) {
            let mut after = child.value.clone();
            marks::set_finalizer(&mut after, marks::HOLD_FINALIZER, false);
            self.unheld.push((key.clone(), ChildWrite::merge(Verb::Patch, &child.value, &after)));
            self.again = true;
        }
    }

    /// The plugin's and the host's, masked, less those that were sent before.
    pub fn events_to_send(&mut self, parent: &Parent, history: &mut History, secrets: &Secrets) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.events);
        if let Some(trouble) =
            self.verdict.as_ref().filter(|verdict| verdict.is_failure() || verdict.reason == Reason::Disputed)
        {
            events.push(Event {
                warning: true,
                reason: trouble.reason.name().into(),
                message: trouble.message.clone(),
            });
        }
        let is_last_chance = parent.object.deleting && !history.held.is_empty();
        if self.verdict.is_none() && events.is_empty() && !is_last_chance {
            return events;
        }
        events.extend(history.held.iter().map(Notice::event));
        let masked = |event: Event| Event {
            reason: secrets.mask(reason_or(&event.reason, "Plugin")),
            message: secrets.mask(&event.message),
            ..event
        };
        history.events_to_send(events).into_iter().map(masked).collect()
    }
}

fn stays(wanted: &Wanted) -> bool {
    wanted.makes_a_child() || wanted.mode == Mode::Keep
}

/// For a result of which nothing was carried out.
fn alike(names: Vec<ObjectName>, effect: Effect, cause: &Verdict) -> Vec<Outcome> {
    names
        .into_iter()
        .map(|name| Outcome { name, effect, message: cause.message.clone(), options: String::new() })
        .collect()
}

fn unserved(desired: &Desired) -> impl Iterator<Item = Done> {
    desired.unserved.iter().map(|(key, draft)| Done {
        key: key.clone(),
        kind: draft.kind.clone(),
        options: ChildOptions { cluster: draft.options.cluster.clone(), wave: draft.options.wave, adopting: false },
        result: StepResult::Waiting(format!("waiting for {}", draft.awaited(key))),
        is_listed: true,
        health: None,
    })
}

fn edit_after_children(
    inputs: Inputs,
    answer: &Answer,
    wanted: &[Wanted],
    done: &[Done],
    history: &mut History,
    secrets: &Secrets,
) -> ParentEdit {
    let Inputs { parent, snapshot, policy } = inputs;
    let mut edit = ParentEdit::of(parent);
    if !answer.waits()
        && let Ok(before) = inputs.created()
    {
        created_by_now(&before, wanted, &snapshot.family, done).write(&mut edit.draft, policy.reconciler);
    }
    // Places and the finalizer are given up only after a pass that found nothing to do.
    if done.iter().all(Done::is_settled) {
        let record = snapshot.shrunk_record(wanted);
        record.write(&mut edit.draft, policy.reconciler);
        history.note_record(&record, snapshot, policy);
        if !parent.object.deleting {
            let is_needed = finalizers::needs_cleanup(&snapshot.family, wanted, policy);
            marks::set_finalizer(&mut edit.draft, &marks::cleanup_finalizer(policy.reconciler), is_needed);
        }
    } else {
        history.note_record(&snapshot.record, snapshot, policy);
    }
    if policy.status_writer() != StatusWriter::Plugin {
        inputs.add_plugins_changes(&mut edit, answer, history, secrets);
    }
    edit.dismiss_witness(parent, policy, history.cascade);
    edit
}

/// A child in `create` mode is forgotten only once it is both gone and no longer asked for.
fn created_by_now(before: &Created, wanted: &[Wanted], family: &Family, done: &[Done]) -> Created {
    let made: BTreeSet<_> =
        done.iter().filter(|done| done.result == StepResult::Applied).map(|done| &done.key).collect();
    let asked_for = wanted.iter().filter(|wanted| match wanted.mode {
        Mode::Create => {
            made.contains(&wanted.key) || family.children.contains_key(&wanted.key) || before.contains(&wanted.key)
        }
        mode => mode == Mode::Keep && before.contains(&wanted.key),
    });
    let going: BTreeSet<_> = done
        .iter()
        .filter(|done| matches!(done.result, StepResult::Deleted | StepResult::Released))
        .map(|done| &done.key)
        .collect();
    let staying = family
        .children
        .iter()
        .filter(|(key, child)| before.contains(key) && !going.contains(key) && !child.object.deleting);
    Created::of(asked_for.map(|wanted| &wanted.key).chain(staying.map(|(key, _)| key)))
}
