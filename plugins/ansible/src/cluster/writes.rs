//! Writes. One pass stages a write for the host, and the next learns how it went.
//!
//! Until something needs its result, the run goes on as if it had succeeded. That is safe, since the host makes no
//! write after one that it could not make.

use std::time::Duration;

use serde_json::{Value, json};
use wasmop_sdk::{Effect, Level, Mode, Object, Outcome, Propagation};

use super::journal::{Journal, Sent, State};
use super::manifest::{Change, RECONCILER, applied_part, was_made_for};
use super::{Cluster, Halt, Method, Query, Staged, StatusEdit, Stop, edited_status, undeclared};
use crate::objects::{Id, digest, text};

/// How long a cache may take to show a write to an object that is not a child.
const CACHE_LAG_MILLIS: u64 = 2000;

impl Cluster {
    /// The name of the object that a definition means. None if its kind is not served.
    pub fn identify(&mut self, definition: &Value) -> Result<Option<Id>, Stop> {
        let written = Id::of(definition);
        let located = self.step(("identify", &written), |cluster, key, state| {
            if let Some(Query { api_version, kind, namespace, name, .. }) = cluster.locate(&Query::from(&written))? {
                return Ok(json!(Id { api_version, kind, namespace, name }));
            }
            cluster.settle()?;
            // A kind is served a moment after its CRD is made.
            let defines_kinds = cluster.defined.iter().any(|id| id.kind == "CustomResourceDefinition");
            if defines_kinds
                && (cluster.journal.has_written || !cluster.staged.is_empty())
                && !cluster.wait_for_kind(key, state)?
            {
                return Ok(json!(written));
            }
            Ok(Value::Null)
        })?;
        Ok(serde_json::from_value(located).ok())
    }

    /// Creates or changes an object. Gives the `changed`, `method` and `result` of the `k8s` module.
    pub fn write(&mut self, id: &Id, definition: &Value, method: Method, may_create: bool) -> Result<Value, Stop> {
        let result = self.step((id, method), |cluster, key, state| {
            let live = cluster.current(id)?;
            let sent = if let Some(State::Sent(sent)) = state { Some(sent) } else { None };
            let (definition, is_mended) = cluster.without_undeclared_fields(id, definition, &live, sent.is_some());
            // No digest shows a change of status.
            let is_status = matches!(method, Method::Status { .. });
            if is_status && sent.is_some() && cluster.effect(id)? == Some(Effect::Applied) {
                return Ok(json!({"changed": true, "result": live}));
            }
            if let Some(sent) = &sent
                && !is_mended
                && cluster.is_carried_out(id, key, sent, &live)?
            {
                return Ok(cluster.written(id, Some(sent), live));
            }
            if live.is_null() && !may_create {
                // It may only seem absent, for want of a grant.
                let found = cluster.find(&id.into());
                cluster.answer(found)?;
                return Ok(cluster.written(id, None, live));
            }
            let is_going = live["metadata"]["deletionTimestamp"].is_string() && may_create && cluster.is_child(id);
            let (parent, target) = (cluster.journal.parent.clone(), if is_going { &Value::Null } else { &live });
            let change = Change::new(id, &definition, method, target, &parent);
            let Some(object) = cluster.object_for(&change)? else {
                // Its result must be the server's, and not a prediction.
                if cluster.staged.iter().any(|staged| staged.id.is(id)) {
                    cluster.settle()?;
                }
                return Ok(cluster.written(id, sent.as_ref(), live));
            };
            let predicted = change.predicted();
            let result = json!({"changed": true, "method": method_name(live.is_null()), "result": predicted});
            cluster.stage(id, key, sent, &live, object, Some(predicted))?;
            Ok(result)
        })?;
        if !self.defined.contains(id) {
            self.defined.push(id.clone());
        }
        Ok(self.with_carried_change(id, result))
    }

    /// Gives the `changed` and `method` of the `k8s` module, and as `result` the UID of what it has deleted.
    pub fn delete(&mut self, id: &Id, propagation: Option<Propagation>) -> Result<Value, Stop> {
        let result = self.step((id, "delete"), |cluster, key, state| {
            let live = cluster.current(id)?;
            let sent = if let Some(State::Sent(sent)) = state { Some(sent) } else { None };
            let uid = sent.as_ref().map_or(text(&live["metadata"]["uid"]), |sent| &sent.uid).to_owned();
            let effect = if sent.is_some() { cluster.effect(id)? } else { None };
            // Without a `read` grant, only the host can tell whether it is there.
            let is_unseen = live.is_null() && cluster.find(&id.into()).is_err();
            let is_gone = !is_unseen && (live.is_null() || text(&live["metadata"]["uid"]) != uid || live["metadata"]["deletionTimestamp"].is_string());
            let result = |changed: bool| {
                let status = json!({"kind": "Status", "status": "Success", "details": {"name": id.name, "uid": uid}});
                json!({"changed": changed, "method": "delete", "result": if uid.is_empty() { json!({}) } else { status }})
            };
            if is_gone || effect.is_some_and(|effect| effect != Effect::Waiting) {
                let changed = sent.is_some() && effect != Some(Effect::Unchanged);
                cluster.note_deleted(id, changed.then_some(&uid));
                return Ok(result(changed));
            }
            let result = result(true);
            let is_strangers = !cluster.is_child(id);
            let mut object = Object::delete(id.manifest()).adopt(true).ignore_controller(is_strangers);
            object.options.propagation = propagation;
            cluster.stage(id, key, sent, &live, object, None)?;
            Ok(result)
        })?;
        self.defined.retain(|defined| !defined.is(id));
        Ok(self.with_carried_change(id, result))
    }

    /// The parent's status is written once, at the end of the pass.
    pub fn edit_status(&mut self, id: &Id, edit: StatusEdit) -> Result<Value, Stop> {
        if !self.is_parent(id) {
            let method = Method::Status { replaces: edit.replaces };
            return self.write(id, &json!({"status": edit.status}), method, false);
        }
        let result = self.step("status", |cluster, _, _| {
            let mut parent = cluster.context.parent_json().clone();
            parent["status"] = edited_status(&parent, &cluster.status_edits);
            let status = edited_status(&parent, std::slice::from_ref(&edit));
            let changed = std::mem::replace(&mut parent["status"], status) != parent["status"];
            Ok(json!({"changed": changed, "result": parent}))
        })?;
        // It may speak of a write that is yet to fail.
        if self.is_settled() {
            self.status_edits.push(edit);
        }
        Ok(result)
    }

    /// Also tells whether the last pass's refusal has named more of them.
    fn without_undeclared_fields(
        &mut self,
        id: &Id,
        definition: &Value,
        live: &Value,
        was_sent: bool,
    ) -> (Value, bool) {
        let refusal = self.outcome(id).filter(|outcome| was_sent && outcome.effect == Effect::Refused);
        let named = refusal.map(|refusal| undeclared::named_in(&refusal.message)).unwrap_or_default();
        let paths = self.journal.undeclared.entry(id.to_string()).or_default();
        paths.extend(undeclared::noted_on(live));
        let trimmed = undeclared::without(definition, paths);
        if named.is_subset(paths) {
            return (trimmed, false);
        }
        let warning = format!("{}: {id} has no such fields, so they are left out: {named:?}", self.task);
        self.context.log(Level::Warn, &warning, &[]);
        paths.extend(named);
        (undeclared::without(definition, paths), true)
    }

    /// Null if there is none.
    fn current(&mut self, id: &Id) -> Result<Value, Stop> {
        let found = self.find_if_granted(&id.into());
        Ok(self.answer(found)?.pop().unwrap_or_default())
    }

    fn outcome(&self, id: &Id) -> Option<&Outcome> {
        self.context.last_pass().unwrap_or_default().iter().find(|outcome| {
            let is_here = id.namespace.is_empty() || outcome.namespace.as_deref() == Some(&id.namespace);
            outcome.kind == id.kind && outcome.name == id.name && outcome.api_version == id.api_version && is_here
        })
    }

    /// One forbidden or malformed object has the host refuse them all. Sending them singly shows whose task it is.
    fn was_refused_whole(&self) -> bool {
        let outcomes = self.context.last_pass().unwrap_or_default();
        let is_alike = |outcome: &Outcome| outcome.effect == Effect::Refused && outcome.message == outcomes[0].message;
        outcomes.len() > 1 && outcomes.iter().all(is_alike)
    }

    /// What the last pass did about an object. A refusal fails the task.
    fn effect(&self, id: &Id) -> Result<Option<Effect>, Stop> {
        match self.outcome(id).filter(|_| !self.was_refused_whole()) {
            Some(Outcome { effect: Effect::Refused, message, .. }) => Err(message.clone().into()),
            outcome => Ok(outcome.map(|outcome| outcome.effect)),
        }
    }

    fn is_carried_out(&mut self, id: &Id, key: u64, sent: &Sent, live: &Value) -> Result<bool, Stop> {
        let has_changed = digest_of(live) != sent.before;
        if self.is_parent(id) {
            // It has no outcome. A patch that lost to another edit is sent again, but its CRD may prune it.
            return match sent.tries {
                1 => Ok(false),
                _ if has_changed => Ok(true),
                _ => Err("the parent has not taken the change; see whether its CRD allows those fields"
                    .to_owned()
                    .into()),
            };
        }
        let is_applied = sent.is_applied || self.effect(id)? == Some(Effect::Applied);
        let is_unseen = is_applied && !has_changed && !self.is_child(id) && sent.before.is_some();
        if is_unseen && self.now() < sent.since.saturating_add(CACHE_LAG_MILLIS) {
            self.journal.record(key, self.now(), State::Sent(Sent { is_applied, ..sent.clone() }));
            let why = format!("{} waits to see its change of {id}", self.task);
            return self.stop(Halt::Wait { why, retry: Duration::from_millis(200) });
        }
        // To a child that has not changed, the host may only have given its owner reference.
        Ok(is_applied && (has_changed || !self.is_child(id) || sent.tries > 1)
            || self.effect(id)? == Some(Effect::Unchanged))
    }

    fn written(&mut self, id: &Id, sent: Option<&Sent>, live: Value) -> Value {
        let changed = sent.is_some_and(|sent| sent.before.is_none() || sent.before != digest_of(&live));
        self.journal.has_written |= changed;
        if self.is_parent(id) {
            if sent.is_some_and(|sent| sent.before == Some(self.journal.parent_digest)) {
                self.journal.parent_digest = digest(&live);
            }
        } else {
            self.note_seen(
                id.into(),
                false,
                Some(&live).filter(|live| !live.is_null()).map_or(&[], std::slice::from_ref),
            );
        }
        let is_new = sent.is_some_and(|sent| sent.before.is_none());
        json!({"changed": changed, "method": method_name(is_new), "result": if live.is_null() { json!({}) } else { live }})
    }

    /// What is left of it is seen when the run ends. Otherwise a role that makes a Job, awaits it and deletes it would
    /// never come to rest.
    fn note_deleted(&mut self, id: &Id, uid: Option<&String>) {
        self.note_seen(id.into(), false, &[]);
        self.journal.deleted.extend(uid.cloned());
        let query = Query::from(id);
        for seen in &mut self.journal.seen {
            if seen.query == query || uid.is_some() && seen.is_read && seen.query.kind == id.kind {
                seen.digest = None;
            }
        }
    }

    fn with_carried_change(&mut self, id: &Id, mut result: Value) -> Value {
        let key = Journal::key(&self.task, id);
        if self.journal.carried.contains(&key) {
            result["changed"] = true.into();
        }
        if result["changed"] == true && self.is_settled() {
            self.unheeded.push(key);
        }
        result
    }

    /// None if the change would change nothing.
    fn object_for(&self, change: &Change) -> Result<Option<Object>, String> {
        let Change { id, live, method, .. } = *change;
        let parent = &self.journal.parent;
        let staged = self.staged.iter().find(|staged| staged.id.is(id) && staged.object.mode == Mode::Apply);
        let is_same = method != Method::Replace && change.predicted() == *live;
        if self.is_parent(id) {
            let earlier = staged.map_or(&Value::Null, |staged| &staged.object.manifest);
            let is_same = digest(&change.predicted()) == digest(live);
            return Ok((!is_same).then(|| Object::apply(combined_patches(earlier, change.for_parent()))));
        }
        if live.is_null() {
            // Without a `read` grant, only an adoption shows what has the name.
            let is_unseen = self.find(&id.into()).is_err();
            return Ok(Some(change.for_child(live, parent).adopt(is_unseen)));
        }
        let is_child = self.is_child(id) || staged.is_some_and(|staged| !staged.object.options.patch);
        let is_status = matches!(method, Method::Status { .. });
        if !is_child && !is_status && was_made_for(live, parent) {
            return Ok(Some(change.for_child(live, parent).adopt(true)));
        }
        if is_same {
            return Ok(None);
        }
        let earlier = staged.map(|staged| staged.object.manifest.clone());
        let mut object = if is_child && !is_status {
            let manager = format!("wasmop/{}", text(&live["metadata"]["labels"][RECONCILER]));
            let applied = earlier.or_else(|| self.applied(id, live, |entry| entry["manager"] == manager));
            change.for_child(applied.as_ref().unwrap_or(live), parent)
        } else {
            // The host leaves what a patch no longer sets, except in a status.
            let own = format!("/{}", text(&parent["metadata"]["name"]));
            let is_ours = |entry: &Value| entry["subresource"] == "status" && text(&entry["manager"]).ends_with(&own);
            let applied = earlier.or_else(|| is_status.then(|| self.applied(id, live, is_ours)).flatten());
            change.for_stranger(&applied.unwrap_or_default())?
        };
        if let Some(staged) = staged {
            object.options.adopt = staged.object.options.adopt;
            return Ok(Some(object));
        }
        // The server may spell a value otherwise, or fill in the items of a list.
        let is_current = || self.context.compare(&object).is_ok_and(|found| found.exists && found.changed.is_empty());
        Ok((change.has_hidden_effect() || !is_current()).then_some(object))
    }

    fn applied(&self, id: &Id, live: &Value, is_ours: impl Fn(&Value) -> bool) -> Option<Value> {
        let reader = self.context.cluster().namespace(&id.namespace).with_managed_fields();
        let whole: Value = reader.get_if_granted(&id.api_version, &id.kind, &id.name).ok()??;
        applied_part(&whole, is_ours).filter(|_| digest(&whole) == digest(live))
    }

    fn stage(
        &mut self,
        id: &Id,
        key: u64,
        sent: Option<Sent>,
        live: &Value,
        object: Object,
        predicted: Option<Value>,
    ) -> Result<(), Stop> {
        let now = self.now();
        if now < self.journal.next_write {
            let why = format!("{} waits until its condition holds", self.task);
            return self.stop(Halt::Wait { why, retry: Duration::from_millis(self.journal.next_write - now) });
        }
        self.journal.writes_singly |= sent.is_some() && self.was_refused_whole();
        let is_single = self.journal.writes_singly;
        let held_up = self.outcome(id).filter(|outcome| sent.is_some() && outcome.effect == Effect::Waiting);
        let held_up = held_up.map(|outcome| format!("{}: {}", self.task, outcome.message));
        let mut staged = Staged { id: id.clone(), object, predicted, before: digest_of(live), held_up };
        // The host takes each object once, and edits the parent apart from them. Two changes in a row become one.
        let is_apart = |other: &Staged| self.is_parent(&other.id) != self.is_parent(id);
        let is_alike = |other: &Staged| {
            let (ours, theirs) = (&staged.object, &other.object);
            (ours.mode, &ours.options.subresource, &ours.options.remove, ours.options.apply_as)
                == (theirs.mode, &theirs.options.subresource, &theirs.options.remove, theirs.options.apply_as)
        };
        match self.staged.iter().position(|other| other.id.is(id)) {
            Some(index) if self.is_preview || index + 1 == self.staged.len() && is_alike(&self.staged[index]) => {
                let earlier = self.staged.remove(index);
                self.is_inexact |= earlier.object.mode == Mode::Delete;
                staged.before = earlier.before;
            }
            Some(_) => return self.stop(Halt::Write),
            None if is_single || self.staged.iter().any(is_apart) => self.settle()?,
            None => {}
        }
        let uid = text(&live["metadata"]["uid"]).to_owned();
        let sent = sent.unwrap_or(Sent { before: digest_of(live), uid, since: now, tries: 0, is_applied: false });
        self.journal.record(
            key,
            now,
            State::Sent(Sent { since: now, tries: sent.tries + 1, is_applied: false, ..sent }),
        );
        self.staged.push(staged);
        Ok(())
    }

    /// The objects to return, and the patch of the parent.
    pub fn take_writes(&mut self) -> (Vec<Object>, Option<Value>) {
        let (mut objects, mut parent_patch) = (Vec::new(), None);
        for staged in std::mem::take(&mut self.staged) {
            if self.is_parent(&staged.id) && staged.object.mode == Mode::Apply {
                parent_patch = Some(staged.object.manifest);
            } else {
                objects.push(staged.object);
            }
        }
        (objects, parent_patch)
    }
}

fn digest_of(live: &Value) -> Option<u64> {
    (!live.is_null()).then(|| digest(live))
}

fn method_name(is_new: bool) -> &'static str {
    if is_new { "create" } else { "update" }
}

/// Unlike a merge, this keeps the nulls.
fn combined_patches(first: &Value, second: Value) -> Value {
    match (first, second) {
        (Value::Object(first), Value::Object(second)) => {
            let mut both = first.clone();
            for (name, change) in second {
                let change = combined_patches(first.get(&name).unwrap_or(&Value::Null), change);
                both.insert(name, change);
            }
            both.into()
        }
        (_, second) => second,
    }
}
