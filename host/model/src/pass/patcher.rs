//! From a step on a patch's target to its next write. Every write is conditional on the target's UID and version.
//!
//! Only the server knows which lists and maps are merged and which replaced, so a dry run shows what an apply would
//! take from others. Before an apply removes fields, those that must stay are handed over in a write of their own.

use serde_json::{Value, json};

use super::child_write::{ChildWrite, Verb};
use super::decision::{Decision, Facts, Operation, Question};
use super::results::StepResult;
use crate::children::displaced::Note;
use crate::children::field_set::{self, Path};
use crate::children::managed_fields::{self, entries};
use crate::children::{Child, ChildKey, Past, Wanted, patch};
use crate::write::{Patch, at_version_of};
use crate::{Kind, Object, Via, Write, json, marks};

/// Owns the fields that stay when a patch is withdrawn.
const KEEPER: &str = "wasmop-kept";
/// All of an object's annotations share 256 KiB.
const NOTE_BYTES: usize = 64 << 10;
/// Each field takes a dry run or more.
const TRIED_SINGLY: usize = 16;

pub struct Patcher<'a> {
    pub key: &'a ChildKey,
    pub via: Via,
    pub manager: String,
    pub facts: &'a Facts,
    /// As the cache has it.
    pub target: &'a Child,
    /// None to withdraw every field.
    pub wanted: Option<&'a Wanted>,
    /// Of the same patch, if this process has seen it applied to this very object.
    pub past: Option<&'a Past>,
    /// The fields that are no longer wanted stay as they are.
    pub leaves: bool,
}

impl Patcher<'_> {
    pub fn decide(&self) -> Result<Decision, Question> {
        let cached = &self.target.value;
        let is_first = self.target.object.patch_fields(&self.manager, self.via).is_none();
        if is_first && self.via == Via::Object && patch::only_adds_keys(&self.manifest(), cached) {
            return Ok(self.write(cached, self.apply(cached, &self.new_note())));
        }
        let live = self.facts.live.as_ref().ok_or(Question::Live)?;
        let is_as_seen = |live: &&Value| Object::content_of(live) == self.target.object.content;
        match live.as_ref().filter(is_as_seen) {
            Some(live) if self.via == Via::Scale => self.scale(live),
            Some(live) => self.set_fields(live),
            None => Ok(Operation::Refresh(live.clone()).into()),
        }
    }

    fn set_fields(&self, live: &Value) -> Result<Decision, Question> {
        let manifest = self.manifest();
        let old = Note::of(live, &self.manager).filter(|_| self.via == Via::Object).unwrap_or_default();
        let mut note = self.new_note();
        note.before
            .extend(old.before.iter().filter(|(path, _)| field_set::value_at(&manifest, path).is_some()).cloned());
        let tried = self.try_out(self.apply(live, &note))?;

        let mut dropped = patch::dropped_paths(self.our_fields(live), self.via, &manifest);
        let theirs: Vec<_> = self.others(live).map(|entry| &entry["fieldsV1"]).collect();
        let inhabited = patch::inhabited_paths(&dropped, &theirs);
        dropped.retain(|path| inhabited.contains(path) || theirs.iter().all(|set| field_set::at(set, path).is_none()));
        let stays = |path: &&Path| self.leaves || old.value_before(path).is_some() || inhabited.contains(path);
        let staying: Vec<_> = dropped.iter().filter(stays).cloned().collect();
        if !staying.is_empty() {
            return self.put_back(live, &staying, &old, tried.as_ref().unwrap_or(live));
        }
        let after = match tried {
            Ok(after) => after,
            Err(refusal) => return self.after_refusal(live, dropped, refusal),
        };
        if let Some(clash) = self.clash(live, after) {
            return Ok(clash);
        }
        if let Err(why) = self.note_displaced(live, after, &mut note) {
            return Ok(StepResult::Refused(why).into());
        }
        let is_same = Object::content_of(after) == self.target.object.content
            && after["status"] == live["status"]
            && self.our_fields(after) == self.our_fields(live)
            && (self.via != Via::Object || note.text() == Note::of(live, &self.manager).and_then(|old| old.text()));
        Ok(if is_same && self.wanted.is_some() {
            StepResult::Unchanged.into()
        } else {
            self.write(live, self.apply(live, &note))
        })
    }

    /// Gives fields their earlier values, if the object is valid with those. `applied` is what our apply would make of it.
    fn put_back(&self, live: &Value, paths: &[Path], note: &Note, applied: &Value) -> Result<Decision, Question> {
        let mut restored = live.clone();
        for path in paths.iter().filter(|_| !self.leaves) {
            if let Some(value) = note.value_before(path).filter(|value| !value.is_null()) {
                field_set::put(&mut restored, path, value.clone());
            }
        }
        if restored != *live && self.try_out(Write::merge(live, &restored))?.is_err() {
            restored = live.clone();
        }
        let mut in_the_end = applied.clone();
        for path in paths.iter().filter(|path| !field_set::has_members(self.our_fields(live), path)) {
            if let Some(value) = field_set::value_at(&restored, path) {
                field_set::put(&mut in_the_end, path, value.clone());
            }
        }
        Ok(ChildWrite { replacement: Some(in_the_end), ..self.hand_over(live, restored, paths, Some(KEEPER)) }.into())
    }

    /// The object may be invalid only without the fields that are dropped. They then stay.
    fn after_refusal(&self, live: &Value, mut dropped: Vec<Path>, refusal: &StepResult) -> Result<Decision, Question> {
        // Under another manager the same apply drops nothing.
        let adding = self.patch(live, "wasmop-trial", self.manifest());
        if dropped.is_empty() || self.try_out(adding)?.is_err() {
            return Ok(refusal.clone().into());
        }
        let is_metadata = |path: &Path| path.first().is_some_and(|field| field == "f:metadata");
        let needed = self.needed(live, &dropped)?;
        if !needed.is_empty() {
            dropped.retain(|path| needed.iter().any(|outer| path.starts_with(outer)));
        } else if !dropped.iter().all(is_metadata) {
            dropped.retain(|path| !is_metadata(path));
        }
        Ok(self.hand_over(live, live.clone(), &dropped, Some(KEEPER)).into())
    }

    /// Those that are left when the fields go one by one, as far as the server allows. None if they are too many to try.
    fn needed(&self, live: &Value, dropped: &[Path]) -> Result<Vec<Path>, Question> {
        let is_outermost =
            |path: &&Path| !dropped.iter().any(|outer| outer.len() < path.len() && path.starts_with(outer));
        let outermost: Vec<_> = dropped.iter().filter(is_outermost).take(TRIED_SINGLY + 1).collect();
        if outermost.len() > TRIED_SINGLY {
            return Ok(Vec::new());
        }
        let without = |paths: &[&Path]| {
            let mut object = live.clone();
            for path in paths {
                field_set::remove(&mut object, path);
            }
            Write::merge(live, &object)
        };
        // A volume can go only once its mount has, so each that goes gives the others another try.
        let (mut gone, mut left) = (Vec::new(), outermost);
        let mut index = 0;
        while index < left.len() {
            gone.push(left[index]);
            if self.try_out(without(&gone))?.is_ok() {
                left.remove(index);
                index = 0;
            } else {
                gone.pop();
                index += 1;
            }
        }
        Ok(left.into_iter().cloned().collect())
    }

    /// If the apply would take a field from another parent.
    fn clash(&self, live: &Value, after: &Value) -> Option<Decision> {
        let claimed = patch::owned_paths(self.our_fields(after));
        for rival in self.rivals(live) {
            let kept = entries(after).iter().find(|entry| managed_fields::is_same_entry(entry, rival));
            let has = |entry: Option<&Value>, path| {
                entry.is_some_and(|entry| field_set::at(&entry["fieldsV1"], path).is_some())
            };
            let taken: Vec<_> =
                claimed.iter().filter(|path| has(Some(rival), path) && !has(kept, path)).cloned().collect();
            let Some(first) = taken.first() else { continue };
            // Two parents that share a field could otherwise never move to a new value together.
            if taken.iter().any(|path| field_set::at(self.our_fields(live), path).is_some()) {
                return Some(self.hand_over(live, live.clone(), &taken, None).into());
            }
            return Some(self.refusal_for(rival, first));
        }
        None
    }

    /// Adds to the note each field that was there before the apply, and that nobody else would own after it.
    fn note_displaced(&self, live: &Value, after: &Value, note: &mut Note) -> Result<(), String> {
        if note.left_when_dropped && note.left_when_parent_deleted && !Kind::of(live).is_secret() {
            return Ok(());
        }
        let notes: Vec<_> = Note::all_of(live).collect();
        for path in patch::owned_paths(self.our_fields(after)) {
            let Some(stored) = field_set::value_at(live, &path) else { continue };
            let owner_in =
                |object| self.others(object).find(|entry| field_set::at(&entry["fieldsV1"], &path).is_some());
            let (owner, is_noted) = (owner_in(live), note.value_before(&path).is_some());
            let is_leaf = !field_set::has_members(self.our_fields(after), &path);
            if let Some(sharer) = owner_in(after) {
                note.shares |=
                    is_leaf && !field_set::is_key(&path) && !marks::is_patch_manager(json::text(&sharer["manager"]));
                // If the parent that displaced it goes first, it falls to us to put it back.
                let inherited = notes.iter().find_map(|other| other.value_before(&path)).filter(|_| !is_noted);
                note.before.extend(inherited.map(|value| (path.clone(), value.clone())));
                continue;
            }
            let is_ours = owner.is_none() && (is_noted || field_set::at(self.our_fields(live), &path).is_some());
            // An edit of a field that we added is drift. An apply says that its manager wants the field.
            let was_added = !is_noted && self.past.is_some_and(|past| !past.has_note && !stored.is_array());
            if is_ours || was_added && owner.is_none_or(|entry| entry["operation"] != "Apply") {
                continue;
            }
            let is_changed = is_leaf && field_set::value_at(after, &path) != Some(stored);
            let is_default = owner.is_none() && !entries(live).is_empty();
            let is_secret = Kind::of(live).is_secret() && path[0] == "f:data";
            if is_changed && (is_secret || self.via == Via::Status && !is_default) {
                let owner = owner.map_or("somebody", |entry| json::text(&entry["manager"]));
                return Err(self.irreversible(&format!("{}, which {owner} has set,", field_set::describe(&path))));
            }
            note.before.retain(|(noted, _)| *noted != path);
            note.before.push((path, if is_changed { stored.clone() } else { Value::Null }));
        }
        match note.text() {
            Some(text) if text.len() > NOTE_BYTES => {
                Err(self.irreversible(&format!("over {} KiB of values", NOTE_BYTES >> 10)))
            }
            _ => Ok(()),
        }
    }

    /// The count stays when it is withdrawn, and only its ownership is given up.
    fn scale(&self, live: &Value) -> Result<Decision, Question> {
        let Some(wanted) = self.wanted else {
            let paths = patch::owned_paths(self.our_fields(live));
            return Ok(self.hand_over(live, live.clone(), &paths, Some(KEEPER)).into());
        };
        // A custom kind may keep its count in any field, which only its Scale shows.
        let count = match self.try_out(self.patch(live, &self.manager, self.name()))? {
            Ok(scale) => scale["spec"]["replicas"].as_u64().unwrap_or(0),
            Err(refusal) => return Ok(refusal.clone().into()),
        };
        if wanted.manifest["spec"]["replicas"] == count {
            return Ok(StepResult::Unchanged.into());
        }
        let path = vec!["f:spec".into(), "f:replicas".into()];
        let owns_count =
            |entry: &&Value| entry["subresource"] == "scale" || field_set::at(&entry["fieldsV1"], &path).is_some();
        Ok(match self.rivals(live).find(owns_count) {
            Some(rival) => self.refusal_for(rival, &path),
            None => self.write(live, self.patch(live, &self.manager, self.manifest())),
        })
    }

    /// Makes the object `after`, with some of our fields no longer ours.
    fn hand_over(&self, live: &Value, mut after: Value, paths: &[Path], heir: Option<&str>) -> ChildWrite {
        after["metadata"]["managedFields"] =
            managed_fields::handed_over(live, |entry| self.is_ours(entry), paths, heir).into();
        ChildWrite::merge(Verb::HandOver, live, &after)
    }

    fn write(&self, before: &Value, write: Write) -> Decision {
        ChildWrite::new(if self.wanted.is_some() { Verb::Patch } else { Verb::Withdraw }, before, write).into()
    }

    fn apply(&self, live: &Value, note: &Note) -> Write {
        let mut manifest = self.manifest();
        if self.via == Via::Object {
            note.write(&mut manifest, &self.manager);
        }
        self.patch(live, &self.manager, manifest)
    }

    /// The UID keeps an apply from creating the object.
    fn patch(&self, live: &Value, manager: &str, mut manifest: Value) -> Write {
        manifest["metadata"]["uid"] = live["metadata"]["uid"].clone();
        Write::Patch(Box::new(Patch {
            manager: manager.into(),
            via: self.via,
            manifest: at_version_of(live, manifest),
        }))
    }

    fn manifest(&self) -> Value {
        self.wanted.map_or_else(|| self.name(), |wanted| wanted.manifest.clone())
    }

    /// A manifest that sets nothing.
    fn name(&self) -> Value {
        let target = &self.target.value;
        json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "metadata": {"name": self.key.id.name}})
    }

    fn new_note(&self) -> Note {
        let mark = self.wanted.map(|wanted| wanted.mark.clone()).unwrap_or_default();
        Note::leaving(mark.left_when_dropped, mark.left_when_parent_deleted)
    }

    fn try_out(&self, write: Write) -> Result<&Result<Value, StepResult>, Question> {
        let known = self.facts.patch_trials.iter().find(|(tried, _)| *tried == write);
        known.map(|(_, result)| result).ok_or(Question::PatchTrial(write))
    }

    fn is_ours(&self, entry: &Value) -> bool {
        entry["manager"] == *self.manager && json::text(&entry["subresource"]) == self.via.subresource()
    }

    fn our_fields<'v>(&self, object: &'v Value) -> &'v Value {
        entries(object).iter().find(|entry| self.is_ours(entry)).map_or(&Value::Null, |entry| &entry["fieldsV1"])
    }

    fn others<'v>(&self, object: &'v Value) -> impl Iterator<Item = &'v Value> {
        entries(object).iter().filter(|entry| !self.is_ours(entry))
    }

    /// Those that would take their fields back at once.
    fn rivals<'v>(&self, object: &'v Value) -> impl Iterator<Item = &'v Value> {
        self.others(object).filter(|entry| {
            let manager = json::text(&entry["manager"]);
            marks::is_patch_manager(manager)
                || manager.starts_with(marks::MANAGER_PREFIX) && entry["operation"] == "Apply"
        })
    }

    fn refusal_for(&self, rival: &Value, path: &Path) -> Decision {
        StepResult::Refused(format!(
            "{} is not patched, since {} sets {} to another value; have one of the two leave that field out, \
             or change the field by hand if the other is gone",
            self.key,
            marks::describe_manager(json::text(&rival["manager"])),
            field_set::describe(path)
        ))
        .into()
    }

    fn irreversible(&self, what: &str) -> String {
        format!(
            "{} is not patched, since {what} could not be put back afterwards; leave that out, or remove it from the object",
            self.key
        )
    }
}
