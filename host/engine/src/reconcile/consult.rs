//! Getting an answer from the plugin that can be acted on.

use super::Described;
use super::call::{self, Answer};
use super::commit::ParentChanges;
use super::pass::Pass;
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use wasmop_model::children::Cascade;
use wasmop_model::children::record::Record;
use crate::effects::Admitted;
use crate::effects::Refusal;
use wasmop_model::interface::options::Action;
use wasmop_model::interface::options::ChildOptions;
use wasmop_model::interface::options::RequestOptions;
use wasmop_model::interface;
use wasmop_model::interface::Effect;
use wasmop_model::interface::Error;
use wasmop_model::interface::Request;
use wasmop_model::interface::StatusWriter;
use crate::metrics;
use serde_json::json;
use std::ops::ControlFlow;

impl Pass<'_> {
    /// Calls the plugin. Its answer counts only if it has seen every object that the answer bears on.
    pub async fn consult(
        &mut self,
        plugin: &Described,
        seen: &mut Observation,
        action: Option<Action>,
    ) -> Result<ControlFlow<(Answer, Admitted)>, Stop> {
        let mut answer = self.call(plugin, seen, action.clone()).await;
        self.check_still_wanted(false)?;
        if !self.journal.observing && *self.clearance.tools != self.setup.reach.tools.identity() {
            return Err(Stop::Interrupted);
        }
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
        // A recording is to show the call that the operator would make.
        let previewing = self.journal.observing && self.world.tape.is_none();
        let orphaning = self.memory.cascade == Some(Cascade::Orphan);
        let unobserved = seen.unobserved.as_ref().map(|refusal| refusal.message.clone());
        let read_only = read_only || unobserved.is_some();
        let request = Request {
            parent: self.parent.object.json(),
            config: config.into(),
            children: children.collect(),
            last_pass: self.memory.last_pass.clone(),
            options: json!(RequestOptions { action, unobserved, orphaning, previewing }).to_string(),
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
}
