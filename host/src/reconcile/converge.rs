//! The heart of a pass: call the plugin, note where children will be, and carry out the plan.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::call::{self, Answer};
use super::pass::{Ending, Pass};
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use super::writer::{Carried, Done};
use super::{Described, action, parent};
use crate::children::record::Created;
use crate::children::{ChildKey, Circumstances, Pruning, plan};
use crate::cluster::{Kind, marks};
use crate::effects::{Admitted, Refusal};
use crate::interface::options::{Action, ChildOptions, RequestOptions};
use crate::interface::{self, Effect, Health, HealthState, Mode, ObjectName, Outcome, Request, StatusWriter};

/// How many refusals a condition spells out.
const SHOWN: usize = 3;

/// What came of calling the plugin and acting on its answer.
pub struct Round {
    pub verdict: Option<Verdict>,
    /// The plugin has finished finalizing, and all that it asked for is done.
    pub done: bool,
}

impl Pass<'_> {
    pub async fn converge(&mut self) -> Ending {
        let Some(plugin) = self.setup.plugin.clone() else { return Ok(None) };
        // Before the first call, which may make something outside the cluster.
        let default_name = marks::plugin_finalizer(&self.setup.name);
        let name = plugin.options.finalizer.as_ref().unwrap_or(&default_name);
        marks::set_finalizer(&mut self.parent.draft, &default_name, plugin.finalizes && *name == default_name);
        if plugin.finalizes {
            marks::set_finalizer(&mut self.parent.draft, name, true);
            marks::set_finalizer(&mut self.parent.draft, &marks::cleanup_finalizer(&self.setup.name), true);
        }
        self.parent.save(&mut self.journal).await?;
        let mut seen = self.observe().await?;
        Ok(self.round(&plugin, &mut seen).await?.verdict)
    }

    pub async fn round(&mut self, plugin: &Described, seen: &mut Observation) -> Result<Round, Stop> {
        let writes_own_status = plugin.status_writer == StatusWriter::Plugin;
        // Where Reconcilers share a parent, an action is for one that has some.
        let takes_actions = !plugin.options.actions.is_empty() || plugin.status_writer != StatusWriter::Nobody;
        let action = (takes_actions && seen.unobserved.is_none())
            .then(|| action::pending(&mut self.parent.draft, &plugin.options.actions))
            .flatten();
        self.parent.save(&mut self.journal).await?;
        let mut answer = self.call(plugin, seen, action.clone()).await;

        let names: Vec<_> =
            answer.drafts.iter().map(|draft| call::manifest_name(&draft.manifest, &seen.family)).collect();
        let (admitted, hindrance) = match (answer.failure.take(), self.accept(plugin, &mut answer, seen).await) {
            (Some(failure), _) => return self.fail(failure, answer, action, seen).await,
            (None, Ok(admitted)) => (admitted, seen.unobserved.clone()),
            (None, Err(refusal)) if refusal.reason == "ClusterUnavailable" => (Admitted::default(), Some(refusal)),
            (None, Err(refusal)) => {
                self.parent.discard_draft();
                return self.fail(refusal.into(), Answer { refused: names, ..Answer::default() }, None, seen).await;
            }
        };

        // The plugin's own status and patch go before the objects; with the host's they go after.
        let patched = std::mem::replace(&mut self.parent.draft, self.parent.stored.clone());
        let patch = crate::json::merge_patch(&self.parent.stored, &patched);
        let record = seen.record.clone();
        let hindrance = match self.extend(seen, &admitted).await {
            Ok(true) if !self.journal.observing => {
                seen.record.write(&mut self.parent.draft, &self.setup.name);
                self.parent.save(&mut self.journal).await?;
                self.again = true;
                return Ok(Round { verdict: None, done: false });
            }
            Ok(_) => hindrance,
            Err(error) => {
                seen.record = record.clone();
                Some(error.into())
            }
        };
        if let Some(hindrance) = hindrance {
            // New credentials for a recorded cluster may be what cures it.
            seen.record.retain(|server, _, _| record.places.iter().any(|recorded| recorded.server == server));
            self.again |= seen.record != record;
            seen.record.write(&mut self.parent.draft, &self.setup.name);
            self.commit(
                writes_own_status.then_some(patch).flatten(),
                answer.status.filter(|_| writes_own_status),
                None,
            )
            .await?;
            self.events = if writes_own_status { answer.events } else { Vec::new() };
            let effect = if hindrance.reason == "ClusterUnavailable" { Effect::Waiting } else { Effect::Refused };
            self.note_outcomes(names.into_iter().map(|name| outcome(name, effect, &hindrance.message, None)).collect());
            return Err(hindrance.into());
        }

        let answered = action.map(|action| (action, answer.options.refuse_action.take()));
        seen.record.write(&mut self.parent.draft, &self.setup.name);
        self.guard(seen, &admitted, false);
        let (early, late) = if writes_own_status {
            ((patch, answer.status.take(), answered), None)
        } else {
            ((None, None, None), Some((patch, answered)))
        };
        self.commit(early.0, early.1, early.2).await?;
        (self.status, self.events, self.requeue) =
            (answer.status.take(), std::mem::take(&mut answer.events), answer.requeue);

        let (verdict, settled) = self.carry_out(seen, &admitted, &answer).await?;
        let (patch, answered) = late.unwrap_or_default();
        match self.commit(patch, None, answered).await {
            Err(Stop::Stale) => self.again = self.parent.fetch_again().await.is_ok(),
            saved => saved?,
        }
        self.release_held(seen).await?;
        Ok(Round { verdict, done: answer.done && settled })
    }

    async fn call(&mut self, plugin: &Described, seen: &Observation, action: Option<Action>) -> Answer {
        let children = seen.family.children.iter().map(|(key, child)| interface::Child {
            object: child.object.json.to_string(),
            health: child.health.clone(),
            options: json!(ChildOptions {
                cluster: seen.site(key).and_then(|site| site.cluster.clone()),
                wave: child.mark.wave
            })
            .to_string(),
        });
        let unobserved = seen.unobserved.as_ref().map(|refusal| refusal.message.clone());
        let read_only = self.journal.observing || unobserved.is_some();
        let request = Request {
            parent: self.parent.object.json.to_string(),
            config: self.setup.config.clone(),
            children: children.collect(),
            last_pass: self.memory.last_pass.clone(),
            options: json!(RequestOptions { action, unobserved }).to_string(),
        };
        let _instance = self.setup.instances.acquire().await;
        self.called = true;
        call::ask(&plugin.loaded.component, &self.world, &seen.family, request, read_only).await
    }

    /// Checks the result against the grants, and tries its patch on the draft.
    async fn accept(
        &mut self,
        plugin: &Described,
        answer: &mut Answer,
        seen: &Observation,
    ) -> Result<Admitted, Refusal> {
        if answer.patch.is_some() || answer.status.is_some() && plugin.status_writer == StatusWriter::Plugin {
            self.check_may_edit_parent()?;
        }
        answer
            .patch
            .iter()
            .try_for_each(|patch| parent::patch(&mut self.parent.draft, patch))
            .map_err(Refusal::invalid)?;
        self.world.admit(std::mem::take(&mut answer.drafts), &seen.family).await
    }

    /// A custom kind is the plugin's to edit. A built-in one, such as a Namespace with its security labels, is not.
    fn check_may_edit_parent(&self) -> Result<(), Refusal> {
        let access =
            self.world.access(self.parent.watch.resource(), &self.parent.id.namespace, Some(&self.parent.id.name));
        if self.setup.schema.is_some() {
            Ok(())
        } else {
            self.setup.reach.permissions.check_manage(access).map_err(Refusal::forbidden)
        }
    }

    async fn fail(
        &mut self,
        failure: Verdict,
        answer: Answer,
        action: Option<Action>,
        seen: &Observation,
    ) -> Result<Round, Stop> {
        if !answer.refused.is_empty() {
            self.note_outcomes(
                answer.refused.into_iter().map(|name| outcome(name, Effect::Refused, &failure.message, None)).collect(),
            );
        }
        let (own_status, status) = match self.setup.status_writer() {
            StatusWriter::Plugin => (answer.status.filter(|_| self.check_may_edit_parent().is_ok()), None),
            _ => (None, answer.status.filter(|_| seen.unobserved.is_none())),
        };
        let answered = action
            .filter(|_| failure.outlook == Outlook::Stalled)
            .map(|action| (action, Some(failure.message.clone())));
        self.commit(None, own_status, answered).await?;
        (self.status, self.events) = (status, answer.events);
        Err(seen.unobserved.clone().map_or(Stop::Failed(failure), Into::into))
    }

    /// Saves the draft, with the plugin's patch, its whole status and the answer to an action.
    async fn commit(
        &mut self,
        patch: Option<Value>,
        status: Option<Value>,
        answered: Option<(Action, Option<String>)>,
    ) -> Result<(), Stop> {
        let content = self.parent.object.content;
        if let Some(mut patch) = patch.clone() {
            // The patch has the whole list of finalizers, from before the host's were set.
            let cleanup = marks::cleanup_finalizer(&self.setup.name);
            let guarded = marks::has_finalizer(&self.parent.draft, &cleanup);
            json_patch::merge(&mut self.parent.draft, &patch.take());
            marks::set_finalizer(&mut self.parent.draft, &cleanup, guarded);
        }
        if let Some(status) = status {
            self.set_status(status);
        }
        if let Some((action, refused)) = answered {
            let refused = refused.map(|why| super::verdict::shortened(&self.mask(&why), 1000));
            action::answer(&mut self.parent.draft, &action.id, refused);
        }
        self.parent.save(&mut self.journal).await?;
        self.again |= patch.is_some() && self.parent.object.content != content;
        Ok(())
    }

    /// Puts the host's finalizer on the draft if the garbage collector alone would not clean up
    /// rightly. It comes off only after a pass that found nothing to do.
    fn guard(&mut self, seen: &Observation, admitted: &Admitted, settled: bool) {
        let wanted = admitted
            .wanted
            .iter()
            .filter(|wanted| wanted.makes_a_child())
            .map(|wanted| (&wanted.mark, wanted.options.hold));
        let live = seen
            .family
            .children
            .values()
            .map(|child| (&child.mark, marks::has_finalizer(&child.value, marks::HOLD_FINALIZER)));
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

    /// Gives the verdict, and whether every step had nothing left to do.
    async fn carry_out(
        &mut self,
        seen: &mut Observation,
        admitted: &Admitted,
        answer: &Answer,
    ) -> Result<(Option<Verdict>, bool), Stop> {
        let created = Created::read(&self.parent.stored, &self.setup.name)
            .map_err(|cause| Stop::Failed(Verdict::new(Outlook::Stalled, "InvalidRecord", cause)))?;
        let unserved = |(key, draft): &(ChildKey, crate::children::Draft)| {
            format!("{key}, as the cluster does not serve {}", draft.kind)
        };
        let circumstances = Circumstances {
            pruning: if answer.options.prune == Some(false) || seen.family.deleting {
                Pruning::None
            } else {
                Pruning::Dropped
            },
            created: &created,
            past: &self.memory.past,
            unserved: admitted.unserved.iter().map(|object| (object.1.options.wave, unserved(object))).min(),
        };
        let (family, pruning) = (seen.family.clone(), circumstances.pruning);
        let steps = plan(&admitted.wanted, &family, &circumstances);
        let mut done = self.take_steps(&steps, seen).await?;
        done.extend(admitted.unserved.iter().map(|object| Done {
            key: object.0.clone(),
            kind: object.1.kind.clone(),
            options: ChildOptions { cluster: object.1.options.cluster.clone(), wave: object.1.options.wave },
            carried: Carried::Waiting(format!("waiting for {}", unserved(object))),
            health: None,
        }));
        let listed: BTreeSet<_> = admitted.wanted.iter().map(|wanted| &wanted.key).collect();
        self.memory.past.retain(|key, _| listed.contains(key));

        let existing: BTreeSet<_> = done
            .iter()
            .filter(|done| matches!(done.carried, Carried::Applied))
            .map(|done| &done.key)
            .chain(family.children.keys())
            .collect();
        let once = admitted.wanted.iter().filter(|wanted| match wanted.mode {
            Mode::Create => existing.contains(&wanted.key) || created.contains(&wanted.key),
            mode => mode == Mode::Keep && created.contains(&wanted.key),
        });
        let mut now_created = Created::of(once.map(|wanted| &wanted.key));
        if pruning == Pruning::None {
            // A child that is kept by not being listed is still one that must not be made again.
            now_created.extend(&Created::of(family.children.keys().filter(|key| created.contains(key))));
        }
        now_created.write(&mut self.parent.draft, &self.setup.name);

        let settled = done.iter().all(|done| matches!(done.carried, Carried::Unchanged | Carried::Left));
        if settled {
            seen.shrink_record(admitted);
            seen.record.write(&mut self.parent.draft, &self.setup.name);
            self.guard(seen, admitted, true);
        }
        let verdict = judge(&done, answer.health.clone());
        self.note_outcomes(done.into_iter().filter_map(Done::outcome).collect());
        Ok((verdict, settled))
    }

    /// The plugin hears of what is waiting or refused at once, and then again only if that changes.
    fn note_outcomes(&mut self, outcomes: Vec<Outcome>) {
        let unfinished = |outcomes: &'_ [Outcome]| -> Vec<(ObjectName, Effect)> {
            let unfinished =
                outcomes.iter().filter(|outcome| matches!(outcome.effect, Effect::Waiting | Effect::Refused));
            unfinished.map(|outcome| (outcome.name.clone(), outcome.effect)).collect()
        };
        self.again |= unfinished(&outcomes) != unfinished(self.memory.last_pass.as_deref().unwrap_or_default());
        self.memory.last_pass = Some(outcomes);
    }
}

fn outcome(name: ObjectName, effect: Effect, message: &str, options: Option<&ChildOptions>) -> Outcome {
    Outcome {
        name,
        effect,
        message: message.into(),
        options: options.map(|options| json!(options).to_string()).unwrap_or_default(),
    }
}

impl Done {
    fn outcome(self) -> Option<Outcome> {
        let (effect, message) = match &self.carried {
            Carried::Left => return None,
            Carried::Unchanged => (Effect::Unchanged, ""),
            Carried::Applied | Carried::Released => (Effect::Applied, ""),
            Carried::Deleted => (Effect::Pruned, ""),
            Carried::Outdated => (Effect::Waiting, "it changed meanwhile"),
            Carried::Withheld => (Effect::Waiting, "the Reconciler only observes"),
            Carried::Waiting(why) | Carried::Disputed(why) | Carried::Unavailable(why) => {
                (Effect::Waiting, why.as_str())
            }
            Carried::Refused(why) => (Effect::Refused, why.as_str()),
        };
        let kind: Kind = self.kind.clone();
        let name = ObjectName {
            kind: kind.into(),
            namespace: Some(self.key.id.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: self.key.id.name.clone(),
        };
        Some(outcome(name, effect, message, Some(&self.options)))
    }
}

/// The worst news first: refusals, disputes, the health of the children, and what is still waiting.
pub fn judge(done: &[Done], plugins_verdict: Option<Health>) -> Option<Verdict> {
    let first = |pick: fn(&Carried) -> Option<&String>| {
        let causes: Vec<_> = done.iter().filter_map(|done| pick(&done.carried)).map(String::as_str).collect();
        let more = if causes.len() > SHOWN { format!("; and {} more", causes.len() - SHOWN) } else { String::new() };
        (!causes.is_empty()).then(|| format!("{}{more}", causes[..causes.len().min(SHOWN)].join("; ")))
    };
    if let Some(cause) = first(|carried| if let Carried::Refused(why) = carried { Some(why) } else { None }) {
        return Some(Verdict::new(Outlook::Failed, "Refused", cause));
    }
    if let Some(cause) = first(|carried| if let Carried::Unavailable(why) = carried { Some(why) } else { None }) {
        return Some(Verdict::new(Outlook::Failed, "ClusterUnavailable", cause));
    }
    if let Some(cause) = first(|carried| if let Carried::Disputed(why) = carried { Some(why) } else { None }) {
        return Some(Verdict::new(Outlook::Unready, "Disputed", cause));
    }
    if done.iter().any(|done| matches!(done.carried, Carried::Outdated)) {
        return None;
    }
    let of_children = || {
        let named = done.iter().rev().filter_map(|done| done.health.as_ref().map(|health| (&done.key, health)));
        let worst = named
            .filter(|(_, health)| health.state != HealthState::Healthy)
            .max_by_key(|(_, health)| health.state.severity());
        worst.map_or(Health::new(HealthState::Healthy, ""), |(key, health)| {
            Health::new(health.state, format!("{key}: {}", health.message))
        })
    };
    let health = plugins_verdict.unwrap_or_else(of_children);
    let waiting = done.iter().find_map(|done| if let Carried::Waiting(why) = &done.carried { Some(why) } else { None });
    Some(Verdict::of_health(match waiting {
        Some(why) if health.state == HealthState::Healthy => Health::new(HealthState::Progressing, why),
        Some(why) if why.contains(&health.message) => Health::new(health.state, why),
        Some(why) => Health::new(health.state, format!("{}; {why}", health.message)),
        None => health,
    }))
}
