//! From what a pass did to its report. It also updates what is remembered of the parent.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::answer::Answer;
use super::check::{self, Desired};
use super::clean_up::CleanUp;
use super::decision::Decision;
use super::finalizers::{self, Release};
use super::held;
use super::history::History;
use super::parent_edit::ParentEdit;
use super::plan::{Inputs, Outcome};
use super::report::Report;
use super::results::{Done, Executed, StepResult, judge};
use super::review;
use super::verdict::{Reason, State, Stop, Verdict};
use crate::children::record::{Created, Record};
use crate::children::{Family, Hold, Step, Wanted};
use crate::interface::options::ChildOptions;
use crate::interface::{self, Effect, Mode, StatusWriter};
use crate::marks;
use crate::masking::Secrets;

/// Why a call leads to no plan.
#[derive(Debug)]
pub enum Setback {
    /// The call failed. Its status and events still count.
    Failed(Verdict),
    /// The result did not pass the check, so none of it counts.
    Refused(Verdict),
    /// Some place cannot be seen, so no object is written.
    Unseen(Verdict),
    /// Each result led to more objects that the plugin had not seen.
    Unfinished,
}

pub struct Reporter<'a> {
    pub inputs: Inputs<'a>,
    pub history: &'a mut History,
    pub secrets: &'a Secrets,
}

impl Reporter<'_> {
    pub fn of_setback(mut self, setback: Setback, answer: Answer) -> Report {
        if !matches!(setback, Setback::Unfinished) {
            self.history.note_memo(answer.options.memo.as_deref(), false, self.inputs.policy);
        }
        let report = match setback {
            Setback::Failed(failure) => self.of_failure(failure, answer),
            Setback::Refused(refusal) => {
                Report { again: self.tell_plugin(&answer, Effect::Refused, &refusal), ..refusal.into() }
            }
            Setback::Unseen(cause) => self.of_unseen_place(cause, answer),
            Setback::Unfinished => Report { edit: Some(self.inputs.edit_record()), ..Report::again() },
        };
        self.without_plan(report)
    }

    pub fn of_outcome(mut self, answer: &Answer, desired: &Desired, outcome: Outcome) -> Result<Report, Stop> {
        let Inputs { parent, snapshot, policy } = self.inputs;
        let (family, wanted) = (&snapshot.family, &desired.wanted);
        let mut report = Report {
            status: answer.status.as_ref().filter(|_| policy.status_writer() != StatusWriter::Plugin).cloned(),
            events: answer.events.clone(),
            requeue: answer.requeue,
            again: self.history.note_edit(outcome.edited),
            ..Report::default()
        };
        let mut done = self.note_steps(&mut report, outcome.taken);
        match outcome.stop {
            None => self.note_holds(&mut report, &mut done),
            Some(Stop::Failed(verdict)) => return Ok(self.without_plan(Report { verdict: Some(verdict), ..report })),
            Some(stop) => return Err(stop),
        }
        done.extend(unserved(desired));
        let listed: HashSet<_> = wanted.iter().map(|wanted| wanted.key.tag()).collect();
        self.history.past.retain(|key, _| listed.contains(key));

        let verdict = judge(&done, answer.health.clone());
        let is_ready =
            self.inputs.prunes(answer) || verdict.as_ref().is_some_and(|verdict| verdict.state == State::Ready);
        let suspects = review::remaining(&outcome.evidence.suspects, family, wanted, &done, is_ready);
        report.claims = Some(review::claims(&done, wanted, &suspects));
        report.suspects = Some(suspects);

        let edit = self.edit_after_children(answer, wanted, &done);
        let is_settled = done.iter().all(Done::is_settled) && edit.patch.is_none();
        report.edit = Some(edit);
        let has_written = done.iter().any(|done| matches!(done.result, StepResult::Applied | StepResult::Deleted));
        self.history.note_memo(answer.options.memo.as_deref(), has_written, policy);
        report.again |= self.history.note_outcomes(done.into_iter().filter_map(Done::outcome).collect());
        // The call has seen them being deleted.
        report.unhold(family, |child| child.object.deleting);
        if !parent.object.deleting {
            report.verdict = verdict;
        } else if answer.done && is_settled && !report.again {
            report.release =
                Some(Release { finalizers: finalizers::of_plugin(parent, policy), forgets_created: false });
            report.again = true;
        } else {
            report.verdict = verdict.map(Verdict::while_deleting);
        }
        Ok(report)
    }

    pub fn of_clean_up(mut self, clean_up: CleanUp, outcome: Outcome) -> Result<Report, Stop> {
        let (Inputs { parent, snapshot, policy }, mut report) = (self.inputs, Report::default());
        let mut done = self.note_steps(&mut report, outcome.taken);
        if let Some(stop) = outcome.stop {
            return Err(stop);
        }
        self.note_holds(&mut report, &mut done);
        let is_going =
            |done: &Done| (clean_up == CleanUp::Delete || done.key.patch.is_some()) && done.result != StepResult::Left;
        if done.iter().any(is_going) {
            report.unhold(&snapshot.family, |child| child.object.deleting);
            let verdict = judge(&done, None).filter(|verdict| verdict.is_failure() || !report.again);
            report.verdict = verdict.map(Verdict::while_deleting);
        } else if !done.iter().any(|done| matches!(done.result, StepResult::Applied | StepResult::Outdated)) {
            report.unhold(&snapshot.family, |_| true);
            report.release = Some(CleanUp::release(parent, policy));
            report.again = false;
        }
        Ok(report)
    }

    /// With no plan, the suspects are known only if there can be none.
    fn without_plan(&self, report: Report) -> Report {
        let is_clear = review::has_nothing_at_stake(self.inputs.snapshot, self.history, self.inputs.policy);
        Report { suspects: is_clear.then(Vec::new), ..report }
    }

    /// A failure for good answers the call's action.
    fn of_failure(&mut self, failure: Verdict, mut answer: Answer) -> Report {
        let Inputs { parent, snapshot, policy } = self.inputs;
        if let Err(refusal) = check::parent_changes(&answer, parent, policy) {
            return refusal.into();
        }
        answer.action = answer.action.filter(|_| failure.state == State::Stalled);
        answer.options.refuse_action = Some(failure.message.clone());
        let mut edit = self.inputs.edit_record();
        self.inputs.add_plugins_changes(&mut edit, &answer, self.history, self.secrets);
        let again = !answer.names.is_empty() && self.tell_plugin(&answer, Effect::Refused, &failure);
        let status =
            answer.status.filter(|_| policy.status_writer() != StatusWriter::Plugin && snapshot.unobserved.is_none());
        let verdict = snapshot.unobserved.clone().unwrap_or(failure);
        Report { edit: Some(edit), status, events: answer.events, again, ..verdict.into() }
    }

    /// A plugin that writes its own status may say there what it could not see.
    fn of_unseen_place(&mut self, cause: Verdict, mut answer: Answer) -> Report {
        let Inputs { parent, snapshot, policy } = self.inputs;
        let effect = if cause.reason == Reason::ClusterUnavailable { Effect::Waiting } else { Effect::Refused };
        let mut report = Report { again: self.tell_plugin(&answer, effect, &cause), ..cause.into() };
        let mut edit = ParentEdit::of(parent);
        if let Ok(stored) = Record::read(&parent.value, policy.reconciler) {
            // New credentials for a recorded cluster may be what cures it.
            let mut record = stored.clone();
            record.take_credentials_from(&snapshot.record);
            record.write(&mut edit.draft, policy.reconciler);
            report.again |= record != stored;
        }
        if policy.status_writer() == StatusWriter::Plugin {
            answer.action = None;
            self.inputs.add_plugins_changes(&mut edit, &answer, self.history, self.secrets);
            report.events = answer.events;
        }
        Report { edit: Some(edit), ..report }
    }

    /// For a result of which nothing was carried out. True if that is news to the plugin.
    fn tell_plugin(&mut self, answer: &Answer, effect: Effect, cause: &Verdict) -> bool {
        let outcome = |(name, cluster)| {
            let options = json!(ChildOptions { cluster, wave: 0, adopting: false }).to_string();
            interface::Outcome { name, effect, message: cause.message.clone(), options }
        };
        self.history.note_outcomes(answer.names.iter().cloned().map(outcome).collect())
    }

    /// Remembers how each step went. That holds also for a plan that was cut short.
    fn note_steps(&mut self, report: &mut Report, taken: Vec<(Step, Decision, Executed)>) -> Vec<Done> {
        // Observing has looked each of them up.
        self.history.uncertain.clear();
        let refused = taken.iter().filter(|(step, _, executed)| step.wanted.is_some() && executed.result.is_refusal());
        self.history.refused = refused.map(|(step, ..)| step.key.tag()).collect();
        self.history.found_a_name_taken = !self.inputs.snapshot.adoptees.is_empty();
        let mut done = Vec::new();
        for (step, decision, executed) in taken {
            report.again |= self.history.note_step(&step, &executed);
            report.retry_in = report.retry_in.into_iter().chain(decision.retry_in).min();
            let Some(place) = self.inputs.snapshot.place_of(step.key) else { continue };
            let health = match executed.latest {
                Some((_, health)) if step.key.patch.is_none() => health,
                _ => step.health(),
            };
            let wave = step.wanted.map(|wanted| wanted.options.wave).or(step.child.map(|child| child.mark.wave));
            done.push(Done {
                key: step.key.clone(),
                kind: place.resource.kind.clone(),
                options: ChildOptions { cluster: place.cluster.clone(), wave: wave.unwrap_or(0), adopting: false },
                health: health.filter(|_| step.wanted.is_some_and(Wanted::stays)),
                is_listed: step.wanted.is_some(),
                is_excused: step.is_excused(executed.result.is_refusal()),
                result: executed.result,
            });
        }
        done
    }

    fn note_holds(&mut self, report: &mut Report, done: &mut [Done]) {
        // An approval is spent once nothing waits for it, and no other cause holds its child.
        if done.iter().all(Done::is_settled) {
            let is_held =
                |uid: &str| done.iter().any(|done| matches!(&done.result, StepResult::Held(held) if *held.uid == *uid));
            self.history.approved.retain(|(uid, _)| is_held(uid));
        }
        let (notices, approved) = held::notices(done, self.inputs.parent, self.secrets);
        report.again |= !approved.is_empty();
        self.history.approved.extend(approved);
        self.history.held.retain(|notice| notice.hold == Hold::OutOfReach);
        self.history.held.extend(notices);
        self.history.held.sort_by(|one, other| one.hold.cmp(&other.hold));
    }

    fn edit_after_children(&mut self, answer: &Answer, wanted: &[Wanted], done: &[Done]) -> ParentEdit {
        let Inputs { parent, snapshot, policy } = self.inputs;
        let mut edit = ParentEdit::of(parent);
        if !answer.waits()
            && let Ok(before) = self.inputs.created()
        {
            created_by_now(&before, wanted, &snapshot.family, done).write(&mut edit.draft, policy.reconciler);
        }
        // Places and the finalizer are given up only after a pass that found nothing to do.
        if done.iter().all(Done::is_settled) {
            let record = snapshot.shrunk_record(wanted);
            record.write(&mut edit.draft, policy.reconciler);
            self.history.note_record(&record, snapshot, policy);
            if !parent.object.deleting {
                let is_needed = finalizers::needs_cleanup(&snapshot.family, wanted, policy);
                marks::set_finalizer(&mut edit.draft, &marks::cleanup_finalizer(policy.reconciler), is_needed);
            }
        } else {
            self.history.note_record(&snapshot.record, snapshot, policy);
        }
        if policy.status_writer() != StatusWriter::Plugin {
            self.inputs.add_plugins_changes(&mut edit, answer, self.history, self.secrets);
        }
        edit.dismiss_witness(parent, policy, self.history.cascade);
        edit
    }
}

fn unserved(desired: &Desired) -> impl Iterator<Item = Done> {
    desired.unserved.iter().map(|(key, draft)| Done {
        key: key.clone(),
        kind: draft.kind.clone(),
        options: ChildOptions { cluster: draft.options.cluster.clone(), wave: draft.options.wave, adopting: false },
        result: StepResult::Waiting(format!("waiting for {}", draft.awaited(key))),
        is_listed: true,
        is_excused: draft.options.optional,
        health: None,
    })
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
