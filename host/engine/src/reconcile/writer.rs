//! The writes to one child. Each is conditional on the object being as it was seen.

use std::sync::Arc;

use serde_json::{Value, json};

use super::held::Held;
use super::outcomes::Carried;
use super::pass::Pass;
use super::queue::Trigger;
use super::sites::{Observation, Site};
use super::verdict::{Outlook, Stop, Verdict};
use wasmop_model::children::Action;
use wasmop_model::children::ChildKey;
use wasmop_model::children::Evidence;
use wasmop_model::children::Hold;
use wasmop_model::children::Step;
use wasmop_model::children::Wanted;
use wasmop_model::children::health;
use wasmop_cluster::Address;
use wasmop_cluster::ApiError;
use wasmop_model::Object;
use wasmop_cluster::Patch;
use wasmop_model::marks;
use wasmop_model::interface::Health;
use wasmop_model::json;
use wasmop_model::message::shortened;

const REFUSAL_BYTES: usize = 700;

/// Why a step went no further.
pub enum Halt {
    Api(ApiError),
    Parent(Stop),
    At(Carried),
}

/// One step under way.
pub struct Writer<'a, 'p> {
    pub pass: &'a mut Pass<'p>,
    pub seen: &'a Observation,
    pub site: &'a Site,
    pub key: &'a ChildKey,
    pub evidence: &'a Evidence,
    /// The object as the last answer showed it.
    pub latest: Option<(Arc<Object>, Option<Health>)>,
}

impl From<ApiError> for Halt {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl Writer<'_, '_> {
    pub async fn take(&mut self, step: &Step<'_>) -> Result<Carried, Halt> {
        match (&step.action, step.wanted, step.child) {
            (Action::Nothing, ..) => return Ok(Carried::Unchanged),
            (Action::Leave, ..) => return Ok(Carried::Left),
            (Action::Hold(Hold::Orphaned), ..) => return Ok(Carried::Left),
            (Action::Hold(hold), _, Some(child)) => {
                let only_fields = step.wanted.is_some_and(Wanted::makes_a_child);
                return Ok(Carried::Held(Held { only_fields, ..Held::new(hold.clone(), child) }));
            }
            (Action::Wait(why), ..) => return Ok(Carried::Waiting(why.clone())),
            (Action::Verify, Some(wanted), Some(child))
                if self.would_change(wanted, &child.value).await?.is_empty() =>
            {
                return Ok(Carried::Unchanged);
            }
            _ => self.hold_back_if_disputed(step).await?,
        }
        match (&step.action, step.wanted, step.child) {
            (Action::Create, Some(wanted), _) => self.create(wanted, step.repair).await,
            (Action::ReportLost, Some(wanted), _) => self.report_lost(wanted).await,
            // So far only our marks were put on it.
            (Action::Update, Some(wanted), Some(child)) if wanted.takes_fields_of(&child.value) => {
                let live = self.fetch().await?.filter(|live| live["metadata"]["uid"] == *child.object.uid);
                self.adopt("update", wanted, live.ok_or(Halt::At(Carried::Outdated))?).await
            }
            (Action::Update | Action::Verify, Some(wanted), Some(child)) => {
                self.update("update", wanted, child.value.clone(), Some(&child.object)).await
            }
            (Action::Remark, Some(wanted), Some(child)) => self.remark("update", wanted, &child.value).await,
            (Action::Relink, _, Some(child)) => {
                self.confirm_parent().await?;
                self.merge("update", &child.value, &self.seen.family.relinked(child)).await.map(|_| Carried::Applied)
            }
            (Action::Release, ..) => self.release().await,
            (Action::Delete, wanted, Some(child)) => {
                self.delete(child, wanted.map_or(child.mark.propagation, |wanted| wanted.options.propagation)).await
            }
            (Action::Delete, Some(wanted), None) => self.delete_stranger(wanted).await,
            _ => Ok(Carried::Unchanged),
        }
    }

    pub fn address(&self) -> Address<'_> {
        Address::new(self.site.watch.resource(), &self.key.id.namespace, &self.key.id.name)
    }

    /// From the server, with its `managedFields`.
    pub async fn fetch(&self) -> Result<Option<Value>, ApiError> {
        self.site.watch.connection().get(self.address()).await
    }

    pub async fn send(&self, how: Patch, manager: &str, body: &Value) -> Result<Value, ApiError> {
        self.site.watch.connection().patch(self.address(), how, manager, body).await
    }

    /// Puts the server's word on the object into the cache, which holds only what has our label.
    pub fn note(&mut self, answer: Option<Value>) {
        match answer.filter(|object| self.is_labelled(object)) {
            Some(object) => {
                let health = health::of(&object);
                self.latest = Some((self.site.watch.overlay(object), health));
            }
            None => self
                .seen
                .family
                .children
                .get(self.key)
                .into_iter()
                .for_each(|child| self.site.watch.forget(&child.object)),
        }
    }

    fn is_labelled(&self, object: &Value) -> bool {
        object["metadata"]["labels"][marks::RECONCILER_LABEL] == *self.seen.family.reconciler
    }

    /// Applies a manifest, and notes and gives the answer, less its `managedFields`.
    async fn apply(&mut self, manifest: &Value) -> Result<Value, ApiError> {
        let (watch, manager) = (&self.site.watch, self.seen.family.manager());
        let answer = watch.connection().patch_unparsed(self.address(), Patch::Apply, &manager, manifest).await?;
        let (object, value) = watch.read(&answer);
        if self.is_labelled(&value) {
            watch.show(&object);
            self.latest = Some((object, health::of(&value)));
        } else {
            self.note(None);
        }
        Ok(value)
    }

    pub fn journal(&mut self, verb: &str, paths: &[String]) {
        self.pass.journal.wrote(verb, self.key, paths);
    }

    /// In `observe` mode, notes what a write would do and ends the step.
    pub fn withhold(&mut self, verb: &str, before: &Value, after: &Value) -> Result<(), Halt> {
        if !self.pass.journal.observing {
            return Ok(());
        }
        self.pass.journal.foresee(verb, self.key, before, after);
        Err(Halt::At(Carried::Withheld))
    }

    pub async fn explain(&mut self, error: ApiError) -> Carried {
        let error = match error.code() {
            409 => match self.fetch().await {
                Ok(live) => {
                    self.note(live);
                    return Carried::Outdated;
                }
                Err(error) => error,
            },
            404 if self.seen.family.children.contains_key(self.key) && matches!(self.fetch().await, Ok(None)) => {
                self.note(None);
                return Carried::Outdated;
            }
            _ => error,
        };
        let cause = format!("{}: {}", self.key, shortened(&self.pass.mask(&error.to_string()), REFUSAL_BYTES));
        match error.code() {
            0 | 429 | 502..=504 => Carried::Unavailable(cause),
            _ if is_about_immutability(&error) => Carried::Refused(format!(
                "{cause}; undo the change, delete the object, or have the plugin set `recreate`"
            )),
            code => {
                // A server that fails may have stored it all the same.
                self.pass.memory.uncertain.extend((code == 500).then(|| self.key.clone()));
                Carried::Refused(cause)
            }
        }
    }

    /// Slows writes to a child that is written again and again with nothing new to go on.
    async fn hold_back_if_disputed(&mut self, step: &Step<'_>) -> Result<(), Halt> {
        let has_news = !step.repair && self.pass.triggers.has(Trigger::Read);
        let Some(churn) = self.pass.memory.churn.get(&self.key.tag()).filter(|_| !has_news) else { return Ok(()) };
        let Some(wait) = churn.wait() else { return Ok(()) };
        let dispute = match churn.dispute.clone() {
            Some(dispute) => dispute,
            None => self.describe_dispute(step).await?,
        };
        self.pass
            .memory
            .churn
            .get_mut(&self.key.tag())
            .into_iter()
            .for_each(|churn| churn.dispute = Some(dispute.clone()));
        self.pass.retry_in = Some(self.pass.retry_in.map_or(wait, |other| other.min(wait)));
        Err(Halt::At(Carried::Disputed(dispute)))
    }

    /// The garbage collector may be acting on a deletion of the parent that we have not heard of.
    /// Undoing its work would remake a child, or hand an orphan back to be deleted.
    pub async fn confirm_parent(&self) -> Result<(), Halt> {
        let parent = &self.pass.parent;
        let live = parent
            .watch
            .connection()
            .get(Address::new(parent.watch.resource(), &parent.id.namespace, &parent.id.name))
            .await?;
        let unchanged = |live: &Value| {
            live["metadata"]["uid"] == *parent.object.uid
                && live["metadata"]["deletionTimestamp"].is_string() == parent.object.deleting
        };
        live.filter(unchanged).map(drop).ok_or_else(|| {
            Halt::Parent(Stop::Stale(Verdict::new(Outlook::Failed, "Deleting", "the parent is being deleted")))
        })
    }

    async fn create(&mut self, wanted: &Wanted, again: bool) -> Result<Carried, Halt> {
        if again {
            self.confirm_parent().await?;
        }
        // Trying again for a name that was taken would be a write for nothing.
        if self.pass.journal.observing || self.pass.memory.failures > 0 {
            if let Some(live) = self.fetch().await? {
                return self.take_over(wanted, live).await;
            }
            if let Some(foresight) = &self.pass.journal.foresight {
                return self.foresee_creation(foresight, wanted).await;
            }
            self.withhold("create", &Value::Null, &wanted.manifest)?;
        }
        match self.apply(&wanted.for_create(&self.seen.family)).await {
            Ok(_) => {}
            Err(error) if error.code() == 409 => {
                return self.take_over(wanted, self.fetch().await?.ok_or(error)?).await;
            }
            Err(error) => return Err(error.into()),
        }
        self.journal("create", &[]);
        Ok(Carried::Applied)
    }

    async fn report_lost(&mut self, wanted: &Wanted) -> Result<Carried, Halt> {
        if let Some(live) = self.fetch().await? {
            return self.take_over(wanted, live).await;
        }
        let (key, annotation) = (self.key, marks::created_annotation(&self.seen.family.reconciler));
        Ok(Carried::Refused(format!(
            "{key} was created once and is lost; restore it, or remove the parent's annotation {annotation} to have it made anew"
        )))
    }

    async fn would_change(&mut self, wanted: &Wanted, live: &Value) -> Result<Vec<String>, Halt> {
        match self.send(Patch::DryRun, &self.seen.family.manager(), &wanted.for_update(live, &self.seen.family)).await {
            Ok(mut after) => {
                let stamp = live["metadata"]["annotations"][marks::STAMP].as_str();
                marks::set_annotation(&mut after, marks::STAMP, stamp.map(Into::into));
                Ok(Object::changes(live, &after))
            }
            Err(error) if error.code() == 422 => Ok(vec![String::new()]),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn update(
        &mut self,
        verb: &str,
        wanted: &Wanted,
        mut live: Value,
        cached: Option<&Object>,
    ) -> Result<Carried, Halt> {
        if wanted.mark.owned && !self.seen.family.owns(&live) {
            self.confirm_parent().await?;
        }
        if self.pass.journal.observing {
            return self.foresee_update(verb, wanted, &live, cached).await;
        }
        let before = live.clone();
        if let Some(after) = wanted.with_removals(&live) {
            live = self.merge("patch", &live, &after).await?;
        }
        let mut manifest = wanted.for_update(&live, &self.seen.family);
        if drops_replicas(&manifest, cached, &self.seen.family.manager()) {
            live = self.hand_over_replicas(&live).await?;
        }
        manifest["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        match self.apply(&manifest).await {
            Ok(after) => {
                let mut paths = Object::changes(&before, &after);
                paths.retain(|path| *path != json::child_pointer("/metadata/annotations", marks::STAMP));
                self.journal(verb, &paths);
                Ok(Carried::Applied)
            }
            Err(error) if wanted.options.recreate && is_about_immutability(&error) => {
                self.make_way(wanted, &live["metadata"]["uid"]).await
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Dropping a field that only we own resets it, which would scale the workload to one.
    async fn hand_over_replicas(&mut self, live: &Value) -> Result<Value, Halt> {
        let metadata = &live["metadata"];
        let replicas = json!({
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "metadata": {"name": metadata["name"], "uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]},
            "spec": {"replicas": live["spec"]["replicas"]},
        });
        let after = self.send(Patch::Apply, "wasmop-replicas", &replicas).await?;
        self.journal("hand-over", &["/spec/replicas".into()]);
        Ok(after)
    }

    pub async fn remark(&mut self, verb: &str, wanted: &Wanted, live: &Value) -> Result<Carried, Halt> {
        self.confirm_parent().await?;
        self.merge(verb, live, &wanted.remarked(live, &self.seen.family)).await.map(|_| Carried::Applied)
    }

    /// Turns one state of the object into another with a merge patch.
    pub async fn merge(&mut self, verb: &str, live: &Value, wanted: &Value) -> Result<Value, Halt> {
        let (mut patch, paths) =
            (json::merge_patch(live, wanted).unwrap_or_default(), json::changed_paths(live, wanted));
        self.withhold(verb, live, wanted)?;
        json::object_at(&mut patch, &["metadata"])
            .insert("resourceVersion".into(), live["metadata"]["resourceVersion"].clone());
        let after = self.send(Patch::Merge, &self.seen.family.manager(), &patch).await?;
        self.note(Some(after.clone()));
        self.journal(verb, &paths);
        Ok(after)
    }
}

pub fn drops_replicas(manifest: &Value, cached: Option<&Object>, manager: &str) -> bool {
    let applied = cached.and_then(|object| object.applied_fields(manager)).unwrap_or_default();
    applied["f:spec"].get("f:replicas").is_some() && manifest["spec"]["replicas"].is_null()
}

/// How the API server says it, for the kinds that it serves itself and for CEL rules.
pub fn is_about_immutability(error: &ApiError) -> bool {
    let phrases = [
        "immutable",
        "may not change",
        "may not be changed",
        "cannot change",
        "updates to statefulset spec",
        "updates to parameters are forbidden",
    ];
    error.code() == 422 && phrases.iter().any(|phrase| error.to_string().contains(phrase))
}
