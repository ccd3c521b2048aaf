//! Carrying a plan out. It sends each write as it is, and puts the server's answer into the cache.

use std::sync::Arc;

use serde_json::Value;
use wasmop_cluster::{Address, ApiError, Filter, Written};
use wasmop_model::children::{ChildKey, Step, health};
use wasmop_model::interface::options::Propagation;
use wasmop_model::pass::unmade::Unmade;
use wasmop_model::pass::{
    ChildWrite, Decision, Desired, Edited, Executed, Operation, Outcome, Parent, ParentEdit, Plan, Reason, StepResult,
    Stop, Verb, Verdict, Witness, pending,
};
use wasmop_model::{Object, ObjectId, Write, json, marks};

use super::context::{Context, Watched, stop_for};
use super::journal::{Journal, Withheld};
use super::look_up::{explain, has_tenant};

pub struct Executor<'a> {
    pub context: &'a Context<'a>,
    /// As our last write left it.
    pub parent: Parent,
    /// Of the parent that the pass found.
    pub generation: Option<i64>,
    withheld: Vec<Withheld>,
    /// The content of the parent when it was last found edited.
    last_edit: Option<u64>,
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a Context<'a>, parent: Parent) -> Self {
        Self { context, generation: parent.generation(), parent, withheld: Vec::new(), last_edit: None }
    }

    pub fn finish(self) -> (Parent, Vec<Withheld>) {
        (self.parent, self.withheld)
    }

    /// The writes to other objects than the parent that a dry run has withheld so far.
    pub fn unmade(&self) -> Vec<Unmade> {
        let others = self.withheld.iter().filter(|write| !self.is_parent(&write.key) || write.key.patch.is_some());
        others.filter_map(|write| Unmade::of_write(write.verb, &write.key, &write.before, &write.after)).collect()
    }

    /// The writes go one at a time, in the plugin's order: a Pod may need the ServiceAccount before it.
    pub async fn execute<'s>(&mut self, plan: Plan<'s>) -> Result<Outcome<'s>, Stop> {
        self.check_not_cancelled()?;
        let planned_at = self.parent.value["metadata"]["resourceVersion"].clone();
        let edited = self.edit_parent(plan.parent).await?;
        let mut outcome =
            Outcome { edited, taken: Vec::new(), stop: plan.refusal.map(Stop::Failed), evidence: plan.evidence };
        let mut unwritten = None;
        for (step, mut decision) in plan.children {
            if let Some(earlier) = unwritten.filter(|_| decision.verb().is_some()) {
                decision = StepResult::Waiting(format!("{} waits for {earlier}", step.key)).into();
            }
            // Only our own writes have come between.
            if let Operation::Write(write) = &mut decision.operation
                && self.is_parent(step.key)
                && matches!(write.write, Write::Patch(_))
                && write.before["metadata"]["resourceVersion"] == planned_at
            {
                write.write = write.write.clone().at_version_of(&self.parent.value);
            }
            match self.take(&step, &decision).await {
                Ok(executed) => {
                    let is_excused = step.is_excused(executed.result.is_refusal());
                    if plan.sequential && unwritten.is_none() && !executed.result.is_carried_out() && !is_excused {
                        unwritten = Some(step.key);
                    }
                    outcome.taken.push((step, decision, executed));
                }
                Err(stop) => return Ok(Outcome { stop: Some(stop), ..outcome }),
            }
        }
        Ok(outcome)
    }

    /// Ends the pass if its Reconciler was suspended or removed, or its parent paused. Any edit of the parent may take
    /// back a deletion.
    pub fn check_still_wanted(&mut self, is_about_to_delete: bool) -> Result<(), Stop> {
        self.check_not_cancelled()?;
        let ours = &self.parent.object;
        let cached = self.context.parents.watch.get(&ours.namespace, &ours.name);
        let Some(edited) = cached.filter(|cached| cached.version > ours.version && cached.content != ours.content)
        else {
            return Ok(());
        };
        let is_news = self.last_edit.replace(edited.content) != Some(edited.content);
        let is_unwanted = is_about_to_delete || is_news && Parent::new(&self.parent.resource, edited).is_paused();
        if is_unwanted && !self.context.policy.preview { Err(Stop::Interrupted) } else { Ok(()) }
    }

    pub fn check_not_cancelled(&self) -> Result<(), Stop> {
        if self.context.world.cancel.is_cancelled() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    fn is_parent(&self, key: &ChildKey) -> bool {
        key.server.is_empty() && key.id == self.parent.id
    }

    pub fn journal(&self) -> Journal<'_> {
        Journal { setup: self.context.setup, parent: &self.parent.id, triggers: self.context.policy.triggers }
    }

    pub async fn take(&mut self, step: &Step<'_>, decision: &Decision) -> Result<Executed, Stop> {
        if decision.watches_name {
            self.watch_name(step.key);
        }
        match &decision.operation {
            Operation::Write(write) => Box::pin(self.write_child(step.key, write)).await,
            Operation::None(result) => Ok(result.clone().into()),
            Operation::Refresh(live) => Ok(self.refresh(step.key, live.clone())),
        }
    }

    pub async fn write_child(&mut self, key: &ChildKey, write: &ChildWrite) -> Result<Executed, Stop> {
        let Some(place) = self.context.place_of(key) else { return Ok(StepResult::Outdated.into()) };
        let holds = match (write.needs_living_parent, write.needs_no_tenant) {
            (true, _) => self.confirm_parent().await?.map(|()| true),
            (_, true) => has_tenant(self.context, &place, key, &write.before).await.map(|has_tenant| !has_tenant),
            _ => Ok(true),
        };
        self.check_still_wanted(matches!(write.write, Write::Delete { .. }) || write.verb == Verb::Withdraw)?;
        let written = match holds {
            Ok(true) => {
                place.connection.write(place.address(&key.id), &self.context.policy.manager(), &write.write).await
            }
            Ok(false) => return Ok(StepResult::Outdated.into()),
            Err(error) => Err(error),
        };
        let error = match written {
            Ok(written) => return Ok(self.note_written(key, &place, write, written)),
            Err(error) => error,
        };
        // A server that fails may have stored it all the same.
        let is_uncertain = matches!(error.code(), 0 | 429 | 500 | 502..=504);
        Ok(match explain(self.context, key, !write.before.is_null(), error).await {
            Operation::None(result) => Executed { is_uncertain, ..result.into() },
            Operation::Refresh(live) => self.refresh(key, live),
            Operation::Write(_) => StepResult::Outdated.into(),
        })
    }

    /// The inner error is of the request itself.
    async fn confirm_parent(&self) -> Result<Result<(), ApiError>, Stop> {
        let ours = &self.parent.object;
        let is_unchanged = |live: &Value| {
            live["metadata"]["uid"] == *ours.uid && live["metadata"]["deletionTimestamp"].is_string() == ours.deleting
        };
        match self.context.parents.get(&self.parent.id).await {
            Ok(Some(live)) if is_unchanged(&live) => Ok(Ok(())),
            Ok(_) => Err(Stop::Conflict(Verdict::failed(Reason::Deleting, "the parent is being deleted"))),
            Err(error) => Ok(Err(error)),
        }
    }

    fn note_written(&mut self, key: &ChildKey, place: &Watched, write: &ChildWrite, written: Written) -> Executed {
        let (object, after) = match written {
            Written::Object(answer) => {
                let (object, after) = place.watch.read(&answer);
                (Some(object), after)
            }
            Written::Gone => (None, Value::Null),
            Written::Withheld => return self.withhold(key, write, None, None),
            Written::Previewed(after) => return self.withhold(key, write, Some(after), None),
            Written::Unchecked(cause) => return self.withhold(key, write, None, Some(cause)),
        };
        // The answer to the write that takes the last finalizer off shows the object as it was just before it went.
        let has_gone = matches!(write.verb, Verb::Patch | Verb::Withdraw)
            && object.as_ref().is_some_and(|object| object.deleting)
            && json::items(&after["metadata"]["finalizers"]).is_empty();
        let latest = object.filter(|_| self.context.is_cached(key, &after) && !has_gone);
        match &latest {
            Some(object) => place.watch.show(object),
            None => forget_if_same(place, &key.id, &write.before),
        }
        if let Some(object) = latest.clone().filter(|_| self.is_parent(key)) {
            self.parent = Parent::new(&self.parent.resource, object);
        }
        self.log_child(key, write, &after);
        let result = match write.verb {
            Verb::Delete => StepResult::Deleted,
            Verb::Release | Verb::Withdraw => StepResult::Released,
            Verb::Recreate | Verb::HandOver => StepResult::Outdated,
            Verb::Create | Verb::Update | Verb::Adopt | Verb::Patch => StepResult::Applied,
        };
        Executed { has_written: true, latest: latest.map(|object| (object, health::of(&after))), ..result.into() }
    }

    fn log_child(&self, key: &ChildKey, write: &ChildWrite, after: &Value) {
        if matches!(&write.write, Write::Update(update) if update.keeps_replicas) {
            self.journal().wrote("hand-over", key, &["/spec/replicas".into()]);
        }
        match write.verb {
            Verb::Create => self.journal().wrote("create", key, &[]),
            Verb::Delete | Verb::Recreate => self.journal().wrote("delete", key, &[]),
            verb => {
                let stamp = json::child_pointer("/metadata/annotations", marks::STAMP);
                let mut paths = pending::changed_fields(verb.name(), &write.before, after);
                paths.retain(|path| *path != stamp);
                self.journal().wrote(verb.name(), key, &paths);
            }
        }
    }

    fn withhold(
        &mut self,
        key: &ChildKey,
        write: &ChildWrite,
        previewed: Option<Value>,
        unchecked: Option<String>,
    ) -> Executed {
        let mut after =
            previewed.or(write.replacement.clone()).unwrap_or_else(|| write.write.applied_to(&write.before));
        // The owner reference changes by the way, and says nothing of the plugin.
        if matches!(write.write, Write::Update(_)) {
            let family = wasmop_model::children::Family::new(self.context.policy.reconciler, &self.parent.value);
            family.set_owner(&mut after, family.owns(&write.before));
        }
        self.withheld.push(Withheld {
            verb: write.verb,
            key: key.clone(),
            before: write.before.clone(),
            after,
            unchecked,
        });
        StepResult::Withheld.into()
    }

    /// A preview lists the objects that wait for their kind too.
    pub fn withhold_unserved(&mut self, desired: &Desired) {
        for (key, draft) in
            desired.unserved.iter().filter(|(key, _)| self.context.policy.preview && key.patch.is_none())
        {
            let (after, unchecked) =
                (draft.manifest.clone(), Some(format!("the cluster does not serve {} yet", draft.kind)));
            self.withheld.push(Withheld {
                verb: Verb::Create,
                key: key.clone(),
                before: Value::Null,
                after,
                unchecked,
            });
        }
    }

    /// Puts the server's word on an object into the cache.
    fn refresh(&self, key: &ChildKey, live: Option<Value>) -> Executed {
        let mut executed = Executed::from(StepResult::Outdated);
        match (self.context.place_of(key), live.filter(|live| self.context.is_cached(key, live))) {
            (Some(place), Some(live)) => {
                let health = health::of(&live);
                executed.latest = Some((place.watch.overlay(live), health));
            }
            (Some(place), None) => place.forget(&key.id),
            (None, _) => {}
        }
        executed
    }

    fn watch_name(&self, key: &ChildKey) {
        let Some(place) = self.context.place_of(key) else { return };
        let filter =
            Filter { namespace: key.id.namespace.clone(), name: Some(key.id.name.clone()), ..Filter::default() };
        let watch = place.connection.watch(place.watch.resource(), filter);
        watch.listen(&self.context.world.dependencies.listener);
        self.context.world.dependencies.hold(watch);
    }

    pub async fn edit_parent(&mut self, mut edit: ParentEdit) -> Result<Edited, Stop> {
        let mut edited = Edited::default();
        if let Some(witness) = edit.new_witness.take() {
            match self.write_witness(&witness.id, "create", Write::Apply(witness.manifest)).await? {
                Ok(()) => marks::set_annotation(&mut edit.draft, &witness.note.0, Some(witness.note.1)),
                Err(error) if matches!(error.code(), 400 | 403 | 404 | 422) => edited.is_witness_refused = true,
                Err(error) => return Err(stop_for(error)),
            }
        }
        let content = self.parent.object.content;
        for write in edit.writes(&self.parent) {
            if !Box::pin(self.write_parent(write)).await? {
                let key = ChildKey::new("", self.parent.id.clone());
                let before = self.parent.value.clone();
                self.withheld.push(Withheld { verb: Verb::Patch, key, before, after: edit.draft, unchecked: None });
                return Ok(edited);
            }
        }
        if let Some((patch, paths)) = edit.patch {
            let is_stored = self.parent.object.content != content;
            if !is_stored {
                let (reconciler, parent) = (self.context.policy.reconciler, self.parent.id.short());
                let paths = self.context.world.secrets.lock().mask(&paths.join(","));
                tracing::warn!(
                    reconciler,
                    parent,
                    paths,
                    "the parent patch changed nothing; its CRD may lack those fields"
                );
            }
            edited.patch = Some((patch, is_stored));
        }
        if let Some(id) = &edit.spent_witness
            && let Err(error) =
                self.write_witness(id, "delete", Write::delete(&Value::Null, Propagation::Background)).await?
        {
            tracing::warn!(reconciler = self.context.policy.reconciler, %error, "a witness cannot be deleted");
        }
        Ok(edited)
    }

    /// False if it was withheld.
    async fn write_parent(&mut self, write: Write) -> Result<bool, Stop> {
        self.check_not_cancelled()?;
        let is_status =
            !matches!(&write, Write::Merge(patch) if json::fields(patch).any(|(field, _)| field != "status"));
        let (parents, write) = (&self.context.parents, write.at_version_of(&self.parent.value));
        let written =
            parents.connection.write(parents.address(&self.parent.id), &self.context.policy.manager(), &write).await;
        let Written::Object(answer) = written.map_err(stop_for)? else { return Ok(false) };
        let (object, value) = parents.watch.read(&answer);
        parents.watch.show(&object);
        let mut paths = json::changed_paths(&self.parent.value, &value);
        paths.retain(|path| !matches!(path.as_str(), "/metadata/resourceVersion" | "/metadata/generation"));
        self.journal().wrote(if is_status { "status" } else { "patch" }, &self.parent.id, &paths);
        self.parent.object = object;
        self.parent.value = value;
        Ok(true)
    }

    async fn write_witness(&self, id: &ObjectId, verb: &str, write: Write) -> Result<Result<(), ApiError>, Stop> {
        self.check_not_cancelled()?;
        let resource = Witness::resource();
        let address = Address::new(&resource, &id.namespace, &id.name);
        let written = Box::pin(self.context.parents.connection.write(address, "wasmop", &write)).await;
        if let Ok(Written::Object(_) | Written::Gone) = written {
            self.journal().wrote(verb, id, &[]);
        }
        Ok(written.map(|_| ()))
    }
}

/// Another object may have taken the name meanwhile.
fn forget_if_same(place: &Watched, id: &ObjectId, seen: &Value) {
    let is_same = |cached: &Arc<Object>| seen["metadata"]["uid"] == *cached.uid;
    if let Some(cached) = place.watch.get(&id.namespace, &id.name).filter(is_same) {
        place.watch.forget(&cached);
    }
}
