//! The heart of a pass: call the plugin, note where children will be, and carry out the plan.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::call::Answer;
use super::commit::ParentChanges;
use super::outcomes::{Carried, Done, judge};
use super::pass::{Ending, Pass};
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use super::{Described, review};
use wasmop_model::action;
use wasmop_model::children::record::Created;
use wasmop_model::children::Circumstances;
use wasmop_model::children::Evidence;
use wasmop_model::children::Family;
use wasmop_model::children::Pruning;
use wasmop_model::children::plan;
use crate::effects::Admitted;
use wasmop_model::interface::options::Action;
use wasmop_model::interface::options::ChildOptions;
use wasmop_model::interface::Mode;
use wasmop_model::interface::StatusWriter;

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
        if seen.unobserved.is_none() && !self.has_suspects(&seen.family) {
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
        self.ask_earlier_plugins(seen, &admitted.wanted, prunes, &mut evidence).await;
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
        let is_ready = prunes || verdict.as_ref().is_some_and(|verdict| verdict.outlook == Outlook::Ready);
        let suspects = review::remaining(&evidence.suspects, &family, &admitted.wanted, &done, is_ready);
        self.note_earlier_plugins(&done, &admitted.wanted, &suspects);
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
