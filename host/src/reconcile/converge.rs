//! The heart of a pass: call the plugin, note where children will be, and carry out the plan.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::json;

use super::call::{self, Answer};
use super::commit::ParentChanges;
use super::outcomes::{Carried, Done, judge};
use super::pass::{Ending, Pass};
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use super::{Described, action, review};
use crate::children::record::{Created, Record};
use crate::children::{Cascade, Circumstances, Evidence, Family, Pruning, Suspects, plan};
use crate::effects::{Admitted, Refusal};
use crate::interface::options::{Action, ChildOptions, RequestOptions};
use crate::interface::{self, Effect, Error, Mode, Request, StatusWriter};
use crate::metrics;

/// Each but the first follows an answer that led to objects which the plugin had not seen.
const CALLS: usize = 4;

/// What came of calling the plugin and acting on its answer.
#[derive(Default)]
pub struct Round {
    pub verdict: Option<Verdict>,
    /// The plugin has finished finalizing, and all that it asked for is done.
    pub done: bool,
}

impl Pass<'_> {
    pub async fn converge(&mut self) -> Ending {
        let Some(plugin) = self.setup.plugin.clone() else { return Ok(None) };
        // Before the first call, which may make something outside the cluster.
        self.set_plugin_finalizer(&plugin);
        self.parent.save(&mut self.journal).await?;
        let mut seen = self.observe().await?;
        if seen.unobserved.is_none() && self.suspects(&seen.family) == Suspects::None {
            self.suspects_left = Some(Vec::new());
        }
        Ok(self.round(&plugin, &mut seen).await?.verdict)
    }

    pub async fn round(&mut self, plugin: &Described, seen: &mut Observation) -> Result<Round, Stop> {
        let action = self.pending_action(plugin, seen).await?;
        for _ in 0..CALLS {
            if let ControlFlow::Break((answer, admitted)) = self.consult(plugin, seen, action.clone()).await? {
                return self.act_on(plugin, seen, answer, &admitted, action).await;
            }
            self.suspects_left = None;
        }
        self.parent.save(&mut self.journal).await?;
        self.again = true;
        Ok(Round::default())
    }

    /// Calls the plugin. Its answer counts only if it has seen every object that the answer bears on.
    async fn consult(
        &mut self,
        plugin: &Described,
        seen: &mut Observation,
        action: Option<Action>,
    ) -> Result<ControlFlow<(Answer, Admitted)>, Stop> {
        let mut answer = self.call(plugin, seen, action.clone()).await;
        self.check_still_wanted(false)?;
        if let Some(failure) = answer.failure.take() {
            return Err(self.fail(failure, answer, action, seen).await?);
        }
        let recorded = seen.record.clone();
        let mut admitted = match self.accept(&mut answer, seen).await {
            Ok(admitted) => admitted,
            Err(refusal) if refusal.is_about_a_cluster() => {
                return Err(self.hold_off(refusal, answer, seen, &recorded).await?);
            }
            Err(refusal) => {
                self.note_same_outcome(answer.names, Effect::Refused, &refusal.message);
                return Err(refusal.into());
            }
        };
        seen.carry_over_adoptions(&mut admitted);
        let found_more = match self.look_further(seen, &admitted).await {
            Ok(found_more) => found_more,
            Err(hindrance) => return Err(self.hold_off(hindrance, answer, seen, &recorded).await?),
        };
        seen.record.write(&mut self.parent.draft, &self.setup.name);
        Ok(if found_more { ControlFlow::Continue(()) } else { ControlFlow::Break((answer, admitted)) })
    }

    /// True if objects turned up that the plugin has not seen.
    async fn look_further(&mut self, seen: &mut Observation, admitted: &Admitted) -> Result<bool, Refusal> {
        let extended = self.extend(seen, admitted).await;
        seen.unobserved.clone().map_or(Ok(()), Err)?;
        Ok(extended? | self.find_adoptees(seen, admitted).await.map_err(Error::from)?)
    }

    async fn act_on(
        &mut self,
        plugin: &Described,
        seen: &mut Observation,
        mut answer: Answer,
        admitted: &Admitted,
        action: Option<Action>,
    ) -> Result<Round, Stop> {
        let orders_deletion = self.must_order_deletion(&seen.family, &admitted.wanted);
        Arc::make_mut(&mut seen.family).orders_deletion = orders_deletion;
        self.set_cleanup_finalizer(&seen.family, &admitted.wanted, false);
        if !seen.family.children.is_empty() || !admitted.wanted.is_empty() {
            self.call_witness(&seen.family).await?;
        }
        let answered = action.map(|action| (action, answer.options.refuse_action.take()));
        let mut changes = ParentChanges { patch: answer.patch.take(), status: None, answered };
        // A plugin's own status, and all that goes with it, is stored before any object is written.
        let early = match plugin.status_writer {
            StatusWriter::Plugin => ParentChanges { status: answer.status.take(), ..std::mem::take(&mut changes) },
            _ => ParentChanges::default(),
        };
        self.commit(early).await?;
        (self.status, self.events, self.requeue) =
            (answer.status.take(), std::mem::take(&mut answer.events), answer.requeue);

        let (verdict, settled) = self.carry_out(seen, admitted, &answer).await?;
        match self.commit(changes).await {
            // The status is still to be written, and the next pass sees to the rest.
            Err(Stop::Stale(_)) if self.has_parent_moved().await => {
                self.again = true;
            }
            saved => saved?,
        }
        self.release_held(seen).await?;
        Ok(Round { verdict, done: answer.done && settled && !self.again })
    }

    async fn pending_action(&mut self, plugin: &Described, seen: &Observation) -> Result<Option<Action>, Stop> {
        // Where Reconcilers share a parent, an action is for one that has some.
        let takes_actions = !plugin.options.actions.is_empty() || plugin.status_writer != StatusWriter::Nobody;
        if !takes_actions || seen.unobserved.is_some() {
            return Ok(None);
        }
        let action = action::pending(&mut self.parent.draft, &plugin.options.actions);
        self.parent.save(&mut self.journal).await?;
        Ok(action)
    }

    async fn call(&mut self, plugin: &Described, seen: &Observation, action: Option<Action>) -> Answer {
        self.called = true;
        self.ask(plugin, &self.setup.config, seen, action, self.journal.observing).await
    }

    pub async fn ask(
        &self,
        plugin: &Described,
        config: &str,
        seen: &Observation,
        action: Option<Action>,
        read_only: bool,
    ) -> Answer {
        let children = seen.family.children.iter().map(|(key, child)| (key, child, false));
        let adoptees = seen.adoptees.iter().map(|(key, adoptee)| (key, &adoptee.child, true));
        let children = children.chain(adoptees).map(|(key, child, adopting)| {
            let cluster = seen.site(key).and_then(|site| site.cluster.clone());
            interface::Child {
                object: child.object.json(),
                health: child.health.clone(),
                options: json!(ChildOptions { cluster, wave: child.mark.wave, adopting }).to_string(),
            }
        });
        for adoptee in seen.adoptees.values() {
            self.world.secrets.lock().learn(&adoptee.child.value);
        }
        let orphaning = self.memory.cascade == Some(Cascade::Orphan);
        let unobserved = seen.unobserved.as_ref().map(|refusal| refusal.message.clone());
        let read_only = read_only || unobserved.is_some();
        let request = Request {
            parent: self.parent.object.json(),
            config: config.into(),
            children: children.collect(),
            last_pass: self.memory.last_pass.clone(),
            options: json!(RequestOptions { action, unobserved, orphaning }).to_string(),
        };
        let _instance = self.setup.instances.acquire().await;
        let answer = call::ask(&plugin.loaded.component, &self.world, &seen.family, request, read_only).await;
        metrics::count_call(&self.setup.name, answer.cpu, answer.peak_memory);
        answer
    }

    async fn accept(&self, answer: &mut Answer, seen: &Observation) -> Result<Admitted, Refusal> {
        self.check_parent_changes(answer)?;
        self.world.admit(std::mem::take(&mut answer.drafts), &seen.family).await
    }

    /// The call failed. Its status and events still count.
    async fn fail(
        &mut self,
        failure: Verdict,
        answer: Answer,
        action: Option<Action>,
        seen: &Observation,
    ) -> Result<Stop, Stop> {
        self.check_parent_changes(&answer)?;
        if !answer.names.is_empty() {
            self.note_same_outcome(answer.names, Effect::Refused, &failure.message);
        }
        let (own_status, status) = match self.setup.status_writer() {
            StatusWriter::Plugin => (answer.status, None),
            _ => (None, answer.status.filter(|_| seen.unobserved.is_none())),
        };
        let answered = action
            .filter(|_| failure.outlook == Outlook::Stalled)
            .map(|action| (action, Some(failure.message.clone())));
        self.commit(ParentChanges { patch: None, status: own_status, answered }).await?;
        (self.status, self.events) = (status, answer.events);
        Ok(seen.unobserved.clone().map_or(Stop::Failed(failure), Into::into))
    }

    /// Some place cannot be seen, so no object is written. A plugin that writes its own status may say so there.
    async fn hold_off(
        &mut self,
        hindrance: Refusal,
        answer: Answer,
        seen: &Observation,
        recorded: &Record,
    ) -> Result<Stop, Stop> {
        // New credentials for a recorded cluster may be what cures it.
        let mut record = recorded.clone();
        record.take_credentials_from(&seen.record);
        record.write(&mut self.parent.draft, &self.setup.name);
        self.again |= record != *recorded;
        let mut changes = ParentChanges::default();
        if self.setup.status_writer() == StatusWriter::Plugin {
            (changes.patch, changes.status, self.events) = (answer.patch, answer.status, answer.events);
        }
        self.commit(changes).await?;
        let effect = if hindrance.is_about_a_cluster() { Effect::Waiting } else { Effect::Refused };
        self.note_same_outcome(answer.names, effect, &hindrance.message);
        Ok(hindrance.into())
    }

    /// Gives the verdict, and whether every step had nothing left to do.
    async fn carry_out(
        &mut self,
        seen: &mut Observation,
        admitted: &Admitted,
        answer: &Answer,
    ) -> Result<(Option<Verdict>, bool), Stop> {
        let created = Created::read(&self.parent.stored, &self.setup.name).map_err(Stop::invalid_record)?;
        let family = seen.family.clone();
        let mut evidence = Evidence {
            waits: answer.waits(),
            failed_read: answer.unseen.failed_read.clone(),
            partial_discovery: answer.unseen.partial_discovery.clone(),
            suspects: self.suspects(&family),
            ..self.evidence(&family)
        };
        let prunes = answer.options.prune != Some(false) && !family.deleting;
        self.ask_sponsors(seen, &admitted.wanted, prunes, &mut evidence).await;
        let circumstances = Circumstances {
            pruning: if prunes { Pruning::Dropped } else { Pruning::None },
            created: &created,
            past: &self.memory.past,
            preview: self.journal.observing,
            evidence: &evidence,
            unserved: &admitted.unserved,
        };
        let steps = plan(&admitted.wanted, &family, &circumstances);
        self.note_waves(&steps);
        self.check_for_runaway(&steps)?;
        let mut done = self.take_steps(&steps, seen, &evidence).await?;
        done.extend(admitted.unserved.iter().map(|(key, draft)| Done {
            key: key.clone(),
            kind: draft.kind.clone(),
            options: ChildOptions { cluster: draft.options.cluster.clone(), wave: draft.options.wave, adopting: false },
            carried: Carried::Waiting(format!("waiting for {}", draft.awaited(key))),
            is_listed: true,
            health: None,
        }));
        let listed: HashSet<_> = admitted.wanted.iter().map(|wanted| wanted.key.tag()).collect();
        self.memory.past.retain(|key, _| listed.contains(key));
        if !answer.waits() {
            created_by_now(&created, admitted, &family, &done).write(&mut self.parent.draft, &self.setup.name);
        }

        let settled = done.iter().all(Done::is_settled);
        if settled {
            seen.shrink_record(admitted);
            seen.record.write(&mut self.parent.draft, &self.setup.name);
            self.set_cleanup_finalizer(&family, &admitted.wanted, true);
        }
        self.remember_record(seen);
        let verdict = judge(&done, answer.health.clone());
        let is_at_ease = prunes || verdict.as_ref().is_some_and(|verdict| verdict.outlook == Outlook::Ready);
        let suspects = review::remaining(&evidence.suspects, &family, &done, is_at_ease);
        self.note_sponsors(&done, &admitted.wanted, &suspects);
        self.suspects_left = Some(suspects);
        self.note_outcomes(done);
        Ok((verdict, settled))
    }
}

/// A child in `create` mode is forgotten only once it is both gone and no longer asked for.
fn created_by_now(before: &Created, admitted: &Admitted, family: &Family, done: &[Done]) -> Created {
    let made: BTreeSet<_> = done.iter().filter(|done| done.carried == Carried::Applied).map(|done| &done.key).collect();
    let asked_for = admitted.wanted.iter().filter(|wanted| match wanted.mode {
        Mode::Create => {
            made.contains(&wanted.key) || family.children.contains_key(&wanted.key) || before.contains(&wanted.key)
        }
        mode => mode == Mode::Keep && before.contains(&wanted.key),
    });
    let going: BTreeSet<_> = done
        .iter()
        .filter(|done| matches!(done.carried, Carried::Deleted | Carried::Released))
        .map(|done| &done.key)
        .collect();
    let staying = family
        .children
        .iter()
        .filter(|(key, child)| before.contains(key) && !going.contains(key) && !child.object.deleting);
    Created::of(asked_for.map(|wanted| &wanted.key).chain(staying.map(|(key, _)| key)))
}
