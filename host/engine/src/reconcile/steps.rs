//! Taking the steps of a plan one by one, and remembering how each went.

use super::outcomes::{Carried, Done};
use super::pass::Pass;
use super::queue::Trigger;
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use super::writer::{Halt, Writer};
use wasmop_model::children::Action;
use wasmop_model::children::Child;
use wasmop_model::children::Evidence;
use wasmop_model::children::Family;
use wasmop_model::children::Past;
use wasmop_model::children::Step;
use wasmop_model::Object;
use wasmop_model::marks;
use wasmop_model::interface::Mode;
use wasmop_model::interface::options::ChildOptions;
use wasmop_model::json;

impl Pass<'_> {
    /// What is known apart from any call.
    pub fn evidence(&self, family: &Family) -> Evidence {
        let since = json::text(&self.parent.stored["metadata"]["deletionTimestamp"]).to_owned();
        let cascade = self.memory.cascade.filter(|_| family.deleting).map(|cascade| (cascade, since));
        Evidence { cascade, approved: self.memory.approved.clone(), ..Evidence::default() }
    }

    pub async fn take_steps(
        &mut self,
        steps: &[Step<'_>],
        seen: &Observation,
        evidence: &Evidence,
    ) -> Result<Vec<Done>, Stop> {
        // Observing has looked each of them up.
        self.memory.uncertain.clear();
        self.memory.found_a_name_taken = !seen.adoptees.is_empty();
        let mut done = Vec::new();
        for step in steps {
            let Some(site) = seen.site(step.key) else { continue };
            if !matches!(step.action, Action::Nothing | Action::Leave) {
                self.check_still_wanted(step.action == Action::Delete)?;
            }
            let mut writer = Writer { pass: self, seen, site, key: step.key, evidence, latest: None };
            let carried = match writer.take(step).await {
                Ok(carried) | Err(Halt::At(carried)) => carried,
                Err(Halt::Api(error)) => writer.explain(error).await,
                Err(Halt::Parent(stop)) => return Err(stop),
            };
            let latest = writer.latest.take();
            self.remember(step, &carried, latest.as_ref().map(|(object, _)| &**object));
            let health = latest.map_or_else(|| step.child.and_then(|child| child.health.clone()), |(_, health)| health);
            let wave = step.wanted.map(|wanted| wanted.options.wave).or(step.child.map(|child| child.mark.wave));
            done.push(Done {
                key: step.key.clone(),
                kind: site.watch.resource().kind.clone(),
                options: ChildOptions { cluster: site.cluster.clone(), wave: wave.unwrap_or(0), adopting: false },
                health: health
                    .filter(|_| step.wanted.is_some_and(|wanted| wanted.makes_a_child() || wanted.mode == Mode::Keep)),
                is_listed: step.wanted.is_some(),
                carried,
            });
        }
        // An approval is spent once nothing waits for it, and no other cause holds its child.
        if done.iter().all(Done::is_settled) {
            let is_held =
                |uid: &str| done.iter().any(|done| matches!(&done.carried, Carried::Held(held) if *held.uid == *uid));
            self.memory.approved = self.memory.approved.drain().filter(|(uid, _)| is_held(uid)).collect();
        }
        self.note_holds(&mut done);
        Ok(done)
    }

    /// Pruning waits for a pass with nothing to create, and with a new name on every call none comes.
    pub fn check_for_runaway(&mut self, steps: &[Step]) -> Result<(), Stop> {
        let dropped =
            steps.iter().filter(|step| step.wanted.is_none() && matches!(step.action, Action::Wait(_))).count();
        let running_away = self.memory.is_running_away(dropped, self.triggers.has(Trigger::Read));
        let Some(new) = steps.iter().find(|step| running_away && step.action == Action::Create && !step.repair) else {
            return Ok(());
        };
        let cause = format!(
            "the plugin returns a {} of a new name on every call; derive the name from the parent or its status",
            new.key.id.kind
        );
        Err(Stop::Failed(Verdict::new(Outlook::Stalled, "InvalidResult", cause)))
    }

    /// A wave is stalled while something wanted waits, and nothing new is being written.
    pub fn note_waves(&mut self, steps: &[Step]) {
        let wanted = || steps.iter().filter(|step| step.wanted.is_some() && !step.repair);
        let is_stalled = wanted().any(|step| matches!(step.action, Action::Wait(_)))
            && wanted().all(|step| matches!(step.action, Action::Wait(_) | Action::Nothing | Action::ReportLost));
        let since = &mut self.memory.wave_waiting_since;
        *since = is_stalled.then(|| since.unwrap_or_else(jiff::Timestamp::now));
    }

    fn remember(&mut self, step: &Step, carried: &Carried, latest: Option<&Object>) {
        let acted = !matches!(step.action, Action::Nothing | Action::Leave);
        match carried {
            Carried::Applied | Carried::Deleted | Carried::Released => self.memory.note_write(step.key),
            Carried::Unchanged => {}
            Carried::Outdated => return self.again = true,
            Carried::Unavailable(_) => return self.memory.uncertain.push(step.key.clone()),
            _ => return,
        }
        self.again |= acted;
        let Some(wanted) = step.wanted.filter(|wanted| wanted.mode != Mode::Keep && step.action != Action::Relink)
        else {
            return;
        };
        let object = latest
            .or(step.child.map(|child| &*child.object))
            .filter(|_| wanted.makes_a_child() && !matches!(carried, Carried::Deleted));
        let past = Past {
            hash: wanted.hash.clone(),
            settled: object.map(|object| object.content),
            uid: object.map(|object| object.uid.clone()).unwrap_or_default(),
        };
        self.memory.past.insert(step.key.tag(), past);
    }

    /// Takes the hold finalizer off some of the children. False if one had changed, and still has it.
    pub async fn release_holds(&mut self, seen: &Observation, chosen: impl Fn(&Child) -> bool) -> Result<bool, Stop> {
        let held = seen.family.children.iter().filter(|(_, child)| child.is_held() && chosen(child));
        for (key, child, site) in held.filter_map(|(key, child)| Some((key, child, seen.site(key)?))) {
            let mut writer = Writer { pass: self, seen, site, key, evidence: &Evidence::default(), latest: None };
            let mut after = child.value.clone();
            marks::set_finalizer(&mut after, marks::HOLD_FINALIZER, false);
            if let Err(Halt::Api(error)) = writer.merge("patch", &child.value, &after).await {
                if let Carried::Refused(why) | Carried::Unavailable(why) = writer.explain(error).await {
                    return Err(Stop::Failed(Verdict::new(Outlook::Failed, "Refused", why)));
                }
                self.again = true;
                return Ok(false);
            }
            // The answer shows the object as it was just before it went.
            if child.object.deleting && json::items(&after["metadata"]["finalizers"]).is_empty() {
                site.watch.forget(&child.object);
            }
            self.again = true;
        }
        Ok(true)
    }
}
