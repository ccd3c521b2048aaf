//! Deleting one child, and the checks that only the API server can answer.

use super::held::Held;
use super::outcomes::Carried;
use super::writer::{Halt, Writer};
use wasmop_model::children::Cause;
use wasmop_model::children::Child;
use wasmop_model::children::Hold;
use wasmop_model::children::Wanted;
use wasmop_model::Object;
use wasmop_model::marks::Stamp;
use wasmop_model::marks;
use wasmop_model::marks::Mark;
use wasmop_model::Kind;
use wasmop_model::ObjectId;
use wasmop_model::interface::options::Propagation;
use wasmop_model::json;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// How often to look whether a Namespace or CRD still holds what is not ours.
const TENANT_POLL: Duration = Duration::from_mins(1);

impl Writer<'_, '_> {
    pub async fn delete(&mut self, child: &Child, propagation: Propagation) -> Result<Carried, Halt> {
        if let Some(tenant) = self.tenant_of(&child.value).await?
            && let Err(hold) = self.evidence.unless_approved(Hold::InUse(tenant), child)
        {
            // A parent that is going must not wait for others to go, and they may want to adopt it.
            if self.seen.family.deleting && self.seen.family.children.contains_key(self.key) {
                return self.release().await;
            }
            self.pass.retry_in = Some(self.pass.retry_in.map_or(TENANT_POLL, |other| other.min(TENANT_POLL)));
            return Err(Halt::At(Carried::Held(Held::new(hold, child))));
        }
        self.withhold("delete", &child.value, &Value::Null)?;
        let lingering = self.site.watch.connection().delete(self.address(), &child.value, propagation).await?;
        self.note(lingering);
        self.journal("delete", &[]);
        Ok(Carried::Deleted)
    }

    /// Deletes a child to make it anew, once it is clear that the new one is valid.
    pub async fn make_way(&mut self, wanted: &Wanted, uid: &Value) -> Result<Carried, Halt> {
        // The server validates an object before it finds that the name is taken.
        match self.site.watch.connection().post(self.address(), &wanted.manifest, true).await {
            Err(error) if error.code() != 409 && !error.to_string().contains("already allocated") => {
                return Err(error.into());
            }
            _ => {}
        }
        let live = self.fetch().await?.filter(|live| live["metadata"]["uid"] == *uid);
        let old = self.as_child(live.ok_or(Halt::At(Carried::Outdated))?);
        self.check_evidence(Cause::Recreate(wanted.options.when_dropped), &old)?;
        // Such a StatefulSet owns its claims. The new one takes them and the Pods over.
        let owns_claims = old.value["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
        self.delete(&old, if owns_claims { Propagation::Orphan } else { wanted.options.propagation }).await?;
        self.pass.memory.note_write(self.key);
        Ok(Carried::Outdated)
    }

    /// `delete` with `adopt`, for an object that no cache of ours shows.
    pub async fn delete_stranger(&mut self, wanted: &Wanted) -> Result<Carried, Halt> {
        let Some(live) = self.fetch().await? else { return Ok(Carried::Unchanged) };
        if !self.is_ours(&live) {
            self.check_adoption(wanted, &live).await?;
        }
        self.watch_stranger();
        if live["metadata"]["deletionTimestamp"].is_string() {
            return Ok(Carried::Waiting(format!("{} is being deleted", self.key)));
        }
        let stranger = self.as_child(live);
        self.check_evidence(Cause::Asked { adopts: true }, &stranger)?;
        self.delete(&stranger, wanted.options.propagation).await
    }

    pub fn as_child(&self, live: Value) -> Child {
        let stamp = Stamp::of(&live);
        Child { stamp, ..Child::unmarked(Arc::new(Object::new(&self.site.watch.resource().kind, live, false))) }
    }

    /// For a deletion that the plan could not foresee.
    pub fn check_evidence(&self, cause: Cause, child: &Child) -> Result<(), Halt> {
        match self.evidence.permits(cause, self.key, child) {
            Ok(()) => Ok(()),
            Err(Hold::Orphaned) => Err(Halt::At(Carried::Unchanged)),
            Err(hold) => Err(Halt::At(Carried::Held(Held::new(hold, child)))),
        }
    }

    /// A child of another living parent that would go with this Namespace or CRD.
    async fn tenant_of(&self, live: &Value) -> Result<Option<String>, Halt> {
        let (kind, connection) = (Kind::of(live), self.site.watch.connection());
        if !kind.is_namespace() && !kind.is_crd() {
            return Ok(None);
        }
        let (catalog, spec) = (connection.fresh_catalog().await?, &live["spec"]);
        let (kinds, namespace): (Vec<_>, _) = match kind.is_namespace() {
            true => (catalog.watchable_kinds().filter(|kind| kind.namespaced).cloned().collect(), &*self.key.id.name),
            false => (
                catalog.preferred(json::text(&spec["group"]), json::text(&spec["names"]["kind"])).into_iter().collect(),
                "",
            ),
        };
        let mut asked = vec![self.seen.family.parent.path()];
        for object in connection.search(&kinds, namespace, marks::RECONCILER_LABEL).await? {
            let Some(mark) = Mark::of(&object).filter(|mark| !asked.contains(&mark.parent)) else { continue };
            // A parent that lives in the namespace goes with it, and is no bystander.
            let lives_there = ObjectId::from_path(&mark.parent).is_some_and(|parent| {
                kind.is_namespace() && mark.origin.is_none() && parent.own_namespace() == Some(namespace)
            });
            if lives_there || object["metadata"]["deletionTimestamp"].is_string() {
                continue;
            }
            if let Some(parent) = self.living_parent(&object).await? {
                return Ok(Some(format!("{}, a child of {parent}", ObjectId::of(&object))));
            }
            asked.push(mark.parent);
        }
        Ok(None)
    }
}
