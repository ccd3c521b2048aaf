//! The heart of a pass: call the plugin, note where children will be, and carry out the plan.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::call::{self, Answer};
use super::commit::ParentChanges;
use super::outcomes::{Carried, Done, judge};
use super::pass::{Ending, Pass};
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use super::{Described, action};
use crate::children::record::{Created, Record};
use crate::children::{ChildKey, Circumstances, Draft, Family, Pruning, plan};
use crate::cluster::marks;
use crate::effects::{Admitted, Refusal};
use crate::interface::options::{Action, ChildOptions, RequestOptions};
use crate::interface::{self, Effect, Mode, Request, StatusWriter};
use crate::metrics;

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
        Ok(self.round(&plugin, &mut seen).await?.verdict)
    }

    pub async fn round(&mut self, plugin: &Described, seen: &mut Observation) -> Result<Round, Stop> {
        let action = self.pending_action(plugin, seen).await?;
        let mut answer = self.call(plugin, seen, action.clone()).await;
        if let Some(failure) = answer.failure.take() {
            return Err(self.fail(failure, answer, action, seen).await?);
        }
        let recorded = seen.record.clone();
        let admitted = match self.accept(&mut answer, seen).await {
            Ok(admitted) => admitted,
            Err(refusal) if refusal.is_about_a_cluster() => {
                return Err(self.hold_off(refusal, answer, seen, &recorded).await?);
            }
            Err(refusal) => {
                self.note_same_outcome(answer.names, Effect::Refused, &refusal.message);
                return Err(refusal.into());
            }
        };
        let found_more = match (self.extend(seen, &admitted).await, seen.unobserved.clone()) {
            (Ok(found_more), None) => found_more,
            (_, Some(hindrance)) => return Err(self.hold_off(hindrance, answer, seen, &recorded).await?),
            (Err(error), None) => return Err(self.hold_off(error.into(), answer, seen, &recorded).await?),
        };
        seen.record.write(&mut self.parent.draft, &self.setup.name);
        if found_more && !self.journal.observing {
            // The plugin must see those children before its answer can be trusted.
            self.parent.save(&mut self.journal).await?;
            self.again = true;
            return Ok(Round::default());
        }

        self.set_cleanup_finalizer(seen, &admitted, false);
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

        let (verdict, settled) = self.carry_out(seen, &admitted, &answer).await?;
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
        let children = seen.family.children.iter().map(|(key, child)| {
            let cluster = seen.site(key).and_then(|site| site.cluster.clone());
            interface::Child {
                object: child.object.json(),
                health: child.health.clone(),
                options: json!(ChildOptions { cluster, wave: child.mark.wave, adopting: false }).to_string(),
            }
        });
        let unobserved = seen.unobserved.as_ref().map(|refusal| refusal.message.clone());
        let read_only = self.journal.observing || unobserved.is_some();
        let request = Request {
            parent: self.parent.object.json(),
            config: self.setup.config.clone(),
            children: children.collect(),
            last_pass: self.memory.last_pass.clone(),
            options: json!(RequestOptions { action, unobserved, orphaning: false }).to_string(),
        };
        let _instance = self.setup.instances.acquire().await;
        self.called = true;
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
        let unserved = |key: &ChildKey, draft: &Draft| format!("{key}, as the cluster does not serve {}", draft.kind);
        let circumstances = Circumstances {
            pruning: if answer.options.prune == Some(false) || seen.family.deleting {
                Pruning::None
            } else {
                Pruning::Dropped
            },
            created: &created,
            past: &self.memory.past,
            preview: self.journal.observing,
            unserved: admitted.unserved.iter().map(|(key, draft)| (draft.options.wave, unserved(key, draft))).min(),
        };
        let family = seen.family.clone();
        let steps = match self.trial.as_mut().filter(|_| !family.deleting) {
            Some(held) => held.plan(&admitted.wanted, &family, circumstances),
            None => plan(&admitted.wanted, &family, &circumstances),
        };
        self.note_waves(&steps);
        self.check_for_runaway(&steps)?;
        let mut done = self.take_steps(&steps, seen).await?;
        done.extend(admitted.unserved.iter().map(|(key, draft)| Done {
            key: key.clone(),
            kind: draft.kind.clone(),
            options: ChildOptions { cluster: draft.options.cluster.clone(), wave: draft.options.wave, adopting: false },
            carried: Carried::Waiting(format!("waiting for {}", unserved(key, draft))),
            health: None,
        }));
        let listed: HashSet<_> = admitted.wanted.iter().map(|wanted| wanted.key.tag()).collect();
        self.memory.past.retain(|key, _| listed.contains(key));
        created_by_now(&created, admitted, &family, &done).write(&mut self.parent.draft, &self.setup.name);

        let settled = done.iter().all(|done| matches!(done.carried, Carried::Unchanged | Carried::Left));
        if settled {
            seen.shrink_record(admitted);
            seen.record.write(&mut self.parent.draft, &self.setup.name);
            self.set_cleanup_finalizer(seen, admitted, true);
        }
        let verdict = judge(&done, answer.health.clone());
        self.note_outcomes(done);
        Ok((verdict, settled))
    }

    fn set_plugin_finalizer(&mut self, plugin: &Described) {
        let (draft, default_name) = (&mut self.parent.draft, marks::plugin_finalizer(&self.setup.name));
        let name = plugin.options.finalizer.as_ref().unwrap_or(&default_name);
        marks::set_finalizer(draft, &default_name, plugin.finalizes && *name == default_name);
        if plugin.finalizes {
            marks::set_finalizer(draft, name, true);
            // None can be added once deletion has begun, and finalizing may make children.
            marks::set_finalizer(draft, &marks::cleanup_finalizer(&self.setup.name), true);
        }
    }

    /// Holds the parent if the garbage collector alone would not clean up rightly. The finalizer
    /// comes off only after a pass that found nothing to do.
    fn set_cleanup_finalizer(&mut self, seen: &Observation, admitted: &Admitted, settled: bool) {
        let wanted = admitted
            .wanted
            .iter()
            .filter(|wanted| wanted.makes_a_child())
            .map(|wanted| (&wanted.mark, wanted.options.hold));
        let live = seen.family.children.values().map(|child| (&child.mark, child.is_held()));
        let all: Vec<_> = wanted.chain(live).collect();
        let going = || all.iter().map(|(mark, _)| mark).filter(|mark| !mark.left_when_parent_deleted);
        let needed = self.setup.spec.target.prune_unselected
            || self.setup.plugin.as_ref().is_some_and(|plugin| plugin.finalizes)
            || all.iter().any(|(_, held)| *held)
            || going().any(|mark| !mark.owned)
            || going().map(|mark| mark.wave).collect::<BTreeSet<_>>().len() > 1;
        if !self.parent.object.deleting && (needed || settled) {
            marks::set_finalizer(&mut self.parent.draft, &marks::cleanup_finalizer(&self.setup.name), needed);
        }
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
