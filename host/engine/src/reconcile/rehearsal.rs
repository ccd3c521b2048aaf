//! A pass that writes nothing and says what it would have written. It is the operator's own pass,
//! as in `observe` mode, so the two cannot disagree.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::Setup;
use super::controller::Shared;
use super::memory::Memory;
use super::outcomes::Carried;
use super::parent::Parent;
use super::pass::Pass;
use super::queue::Triggers;
use super::verdict::{Stop, Verdict};
use super::writer::{Halt, Writer, drops_replicas, is_about_immutability};
use wasmop_model::children::Cause;
use wasmop_model::children::ChildKey;
use wasmop_model::children::Hold;
use wasmop_model::children::Wanted;
use wasmop_model::Object;
use wasmop_model::ObjectId;
use wasmop_cluster::Patch;
use wasmop_cluster::Watch;
use crate::effects::Dependencies;
use crate::effects::World;
use crate::effects::preview_apply;
use wasmop_model::interface::StatusWriter;
use wasmop_model::json;

/// A pass that finds its cache behind has no verdict, and is repeated.
const ATTEMPTS: usize = 3;

pub struct Rehearsal {
    controller: Shared,
    pub setup: Arc<Setup>,
}

pub struct Rehearsed {
    pub world: Arc<World>,
    pub writes: Vec<Foreseen>,
    pub verdict: Option<Verdict>,
    /// Why it is not known whether some children would be deleted.
    pub doubt: Option<String>,
}

/// A write that was not made. Null stands for no object.
pub struct Foreseen {
    pub verb: String,
    pub key: ChildKey,
    pub before: Value,
    pub after: Value,
    /// Why the API server could not be asked about it.
    pub unchecked: Option<String>,
}

#[derive(Default)]
pub struct Foresight(Mutex<Vec<Foreseen>>);

impl Foresight {
    pub fn note(&self, verb: &str, key: &ChildKey, before: &Value, after: &Value) {
        let (verb, key, before, after) = (verb.into(), key.clone(), before.clone(), after.clone());
        self.0.lock().push(Foreseen { verb, key, before, after, unchecked: None });
    }

    pub fn note_unchecked(&self, key: &ChildKey, manifest: &Value, cause: String) {
        let (verb, key, after): (_, ChildKey, _) = ("create".into(), key.clone(), manifest.clone());
        // A pass may call the plugin more than once.
        self.0.lock().retain(|write| write.key != key);
        self.0.lock().push(Foreseen { verb, key, before: Value::Null, after, unchecked: Some(cause) });
    }

    /// An object that would have been created by now, and that a server's complaint names.
    fn creation_named_in(&self, complaint: &str) -> Option<ObjectId> {
        let is_named = |write: &&Foreseen| complaint.contains(&format!("{:?} not found", write.key.id.name));
        self.0.lock().iter().filter(|write| write.before.is_null()).find(is_named).map(|write| write.key.id.clone())
    }
}

impl Rehearsal {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { controller: Shared::new(BTreeMap::new(), setup.spec.target.kind(), setup.clone()), setup }
    }

    /// `prepare` sets up the world that the plugin is called in.
    pub async fn pass(&self, watch: &Arc<Watch>, parent: &Arc<Object>, prepare: impl Fn(&mut World)) -> Rehearsed {
        let mut rehearsed = self.attempt(Parent::new(watch, parent.clone()), &prepare).await;
        for _ in 1..ATTEMPTS {
            if rehearsed.verdict.is_none() && !parent.deleting {
                rehearsed = self.attempt(Parent::new(watch, parent.clone()), &prepare).await;
            }
        }
        rehearsed
    }

    async fn attempt(&self, parent: Parent, prepare: &impl Fn(&mut World)) -> Rehearsed {
        let mut world = World::new(self.setup.reach.clone(), parent.id.clone(), Dependencies::new(Arc::new(|_| {})));
        prepare(&mut world);
        let (mut memory, foresight) = (Memory::for_parent(parent.object.uid.clone()), Arc::new(Foresight::default()));
        let mut pass = Pass::new(&self.controller, &self.setup, &mut memory, parent, Triggers::default(), world);
        (pass.journal.observing, pass.journal.foresight) = (true, Some(foresight.clone()));
        let ending = if pass.parent.object.deleting { pass.finalize().await } else { pass.converge().await };
        if self.setup.status_writer() == StatusWriter::Host {
            pass.write_status(None).await.ok();
        }
        let verdict = match ending {
            Ok(verdict) => verdict,
            Err(Stop::Failed(verdict) | Stop::Stale(verdict)) => Some(verdict),
            Err(Stop::Interrupted) => None,
        };
        let writes = std::mem::take(&mut *foresight.0.lock());
        let doubt = pass.memory.held.iter().find(|notice| matches!(notice.hold, Hold::Unseen(_)));
        let doubt = doubt.map(|notice| notice.message.clone());
        Rehearsed { verdict: verdict.map(|verdict| pass.presentable(verdict)), world: pass.world, writes, doubt }
    }
}

impl Writer<'_, '_> {
    /// The manifest stands for the object: the server's answer has addresses and IDs that the real one will not.
    pub async fn foresee_creation(&self, foresight: &Foresight, wanted: &Wanted) -> Result<Carried, Halt> {
        match self.send(Patch::DryRun, &self.seen.family.manager(), &wanted.for_create(&self.seen.family)).await {
            Ok(_) => foresight.note("create", self.key, &Value::Null, &wanted.manifest),
            Err(error) => {
                let needed = foresight.creation_named_in(&error.to_string()).ok_or(error)?;
                foresight.note_unchecked(self.key, &wanted.manifest, format!("it needs {needed}, which is new too"));
            }
        }
        Ok(Carried::Withheld)
    }

    pub async fn foresee_update(
        &mut self,
        verb: &str,
        wanted: &Wanted,
        live: &Value,
        cached: Option<&Object>,
    ) -> Result<Carried, Halt> {
        let mut manifest = wanted.for_update(live, &self.seen.family);
        if drops_replicas(&manifest, cached, &self.seen.family.manager()) {
            json::object_at(&mut manifest, &["spec"]).insert("replicas".into(), live["spec"]["replicas"].clone());
        }
        match preview_apply(self.site.watch.connection(), wanted, &manifest, live, &self.seen.family).await {
            Ok(mut after) => {
                // The real update removes these first, and the apply then brings back those that it has.
                for pointer in wanted.options.remove.iter().filter(|pointer| manifest.pointer(pointer).is_none()) {
                    json::remove(&mut after, pointer);
                }
                let family = &self.seen.family;
                family.set_owner(&mut after, family.owns(live));
                self.withhold(verb, live, &after)?;
            }
            Err(error) if wanted.options.recreate && is_about_immutability(&error) => {
                self.check_evidence(Cause::Recreate(wanted.options.when_dropped), &self.as_child(live.clone()))?;
                let mut after = live.clone();
                json_patch::merge(&mut after, &manifest);
                self.withhold("recreate", live, &after)?;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Carried::Withheld)
    }
}
