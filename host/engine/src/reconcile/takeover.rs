//! Objects that are not plainly children: whose they are, adopting them, and letting them go.

use wasmop_model::names::is_valid_name;
use serde_json::Value;

use super::outcomes::Carried;
use super::writer::{Halt, Writer};
use wasmop_model::children::adoption;
use wasmop_model::children::adoption::entries;
use wasmop_model::children::adoption::is_apply_of;
use wasmop_model::children::Step;
use wasmop_model::children::Wanted;
use wasmop_model::children::differences;
use wasmop_model::marks;
use wasmop_model::marks::Mark;
use wasmop_cluster::Address;
use wasmop_cluster::Filter;
use wasmop_model::ObjectId;
use wasmop_model::interface::Mode;
use wasmop_model::json;

impl Writer<'_, '_> {
    /// The name that a child should have is taken.
    pub async fn take_over(&mut self, wanted: &Wanted, live: Value) -> Result<Carried, Halt> {
        let label = |object: &'_ Value, key| object["metadata"]["labels"][key].clone();
        let is_labelled = [marks::RECONCILER_LABEL, marks::BUCKET_LABEL]
            .iter()
            .all(|key| label(&live, key) == label(&wanted.manifest, key));
        let ours = self.is_ours(&live);
        if ours && is_labelled && !self.seen.family.is_doomed(&live) && Mark::of(&live).is_some() {
            self.note(Some(live));
            return Ok(Carried::Outdated);
        }
        self.check_takeover(wanted, &live).await?;
        self.require_seen(&live)?;
        match (wanted.mode, ours) {
            (Mode::Create, _) => self.remark(if ours { "update" } else { "adopt" }, wanted, &live).await,
            (_, true) => self.update("update", wanted, live, None).await,
            (_, false) => self.adopt("adopt", wanted, live).await,
        }
    }

    pub async fn check_takeover(&self, wanted: &Wanted, live: &Value) -> Result<(), Halt> {
        if self.seen.family.is_doomed(live) || live["metadata"]["deletionTimestamp"].is_string() {
            self.watch_stranger();
            return Err(Halt::At(Carried::Waiting(format!(
                "{} waits for an object of that name to be deleted",
                self.key
            ))));
        }
        if self.is_ours(live) { Ok(()) } else { self.check_adoption(wanted, live).await }
    }

    /// A child stays ours when somebody takes our marks off it, as `kubectl replace` does.
    pub fn is_ours(&self, live: &Value) -> bool {
        let applied_by_us = entries(live).iter().any(|entry| is_apply_of(entry, &self.seen.family.manager()));
        let remembered =
            self.pass.memory.past.get(&self.key.tag()).is_some_and(|past| live["metadata"]["uid"] == *past.uid);
        match Mark::of(live) {
            Some(mark) => {
                self.seen.family.claims(&self.key.server, &mark, if applied_by_us { &Value::Null } else { live })
            }
            None if self.seen.family.other_controller(live).is_some() => false,
            // The manager is the Reconciler's, so it does not tell us from a parent that lost this name to us.
            None => {
                remembered
                    || applied_by_us && (self.seen.family.owns(live) || !self.pass.memory.was_refused(&self.key.id))
            }
        }
    }

    /// So that its going, or its release, reconciles the parent.
    pub fn watch_stranger(&self) {
        let filter = Filter {
            namespace: self.key.id.namespace.clone(),
            name: Some(self.key.id.name.clone()),
            ..Filter::default()
        };
        let watch = self.site.watch.connection().watch(self.site.watch.resource(), filter);
        watch.listen(&self.pass.world.dependencies.listener);
        self.pass.world.dependencies.hold(watch);
    }

    pub async fn check_adoption(&self, wanted: &Wanted, live: &Value) -> Result<(), Halt> {
        let earlier = live["metadata"]["labels"][marks::RECONCILER_LABEL]
            .as_str()
            .filter(|name| *name != self.seen.family.reconciler);
        let cause = match (self.living_parent(live).await?, self.seen.family.other_controller(live)) {
            (Some(parent), _) => {
                format!("is a child of {parent}; have that one release it, or give one of the two another name")
            }
            (_, Some(owner)) => format!(
                "is controlled by {} {}; give it another name",
                json::text(&owner["kind"]),
                json::text(&owner["name"])
            ),
            _ if !wanted.options.adopt
                && let Some(earlier) = earlier =>
            {
                format!("was made under the Reconciler {earlier}; go back to that name, or have the plugin adopt it")
            }
            _ if !wanted.options.adopt => {
                "is not this parent's child; delete it, give it another name, or have the plugin adopt it".into()
            }
            _ => return Ok(()),
        };
        self.watch_stranger();
        Err(Halt::At(Carried::Refused(format!("{} already exists and {cause}", self.key))))
    }

    /// The parent that an object's mark names, unless that parent is known to be gone.
    pub async fn living_parent(&self, live: &Value) -> Result<Option<String>, Halt> {
        let Some((mark, parent)) =
            Mark::of(live).and_then(|mark| ObjectId::from_path(&mark.parent).map(|parent| (mark, parent)))
        else {
            return Ok(None);
        };
        if parent == self.seen.family.parent {
            // Under a Reconciler's earlier name, or from an earlier parent of this name.
            let other = json::text(&live["metadata"]["labels"][marks::RECONCILER_LABEL]);
            let is_rival = other != self.seen.family.reconciler && (self.pass.setup.is_served)(other);
            return Ok(is_rival.then(|| format!("{parent} under the Reconciler {other}")));
        }
        let connection = match (&mark.origin, self.key.server.as_str()) {
            (Some(_), "") => return Ok(Some(format!("{parent} on another cluster"))),
            (None, server) if !server.is_empty() => self.site.watch.connection(),
            _ => self.pass.parent.watch.connection(),
        };
        let catalog = connection.catalog().await?;
        let exists =
            match catalog.preferred(&parent.group, &parent.kind).filter(|_| is_valid_name(&parent.name)) {
                Some(resource) => {
                    !matches!(connection.get(Address::new(&resource, &parent.namespace, &parent.name)).await, Ok(None))
                }
                None => catalog.is_unanswered(&parent.group),
            };
        Ok(exists.then(|| parent.to_string()))
    }

    pub async fn adopt(&mut self, verb: &str, wanted: &Wanted, live: Value) -> Result<Carried, Halt> {
        let entries = adoption::taken_over(&live, wanted, &self.seen.family).filter(|_| !self.pass.journal.observing);
        let Some(entries) = entries else { return self.update(verb, wanted, live, None).await };
        let ours = self.set_entries(&live, entries).await?;
        let adopted = self.update(verb, wanted, ours.clone(), None).await;
        if adopted.is_err() {
            // It must not look like ours afterwards.
            if let Ok(Some(now)) = self.fetch().await.map(|now| now.filter(|now| Mark::of(now) == Mark::of(&live))) {
                self.set_entries(&now, adoption::given_up(&now, &self.seen.family.manager())).await.ok();
            }
        }
        adopted
    }

    async fn set_entries(&mut self, live: &Value, entries: Vec<Value>) -> Result<Value, Halt> {
        let mut after = live.clone();
        after["metadata"]["managedFields"] = entries.into();
        self.merge("patch", live, &after).await
    }

    pub async fn release(&mut self) -> Result<Carried, Halt> {
        let Some(live) = self.fetch().await?.filter(|live| self.is_ours(live)) else {
            self.note(None);
            return Ok(Carried::Outdated);
        };
        let mut after = self.seen.family.released(&live);
        after["metadata"]["managedFields"] = adoption::given_up(&live, &self.seen.family.manager()).into();
        self.merge("release", &live, &after).await.map(|_| Carried::Released)
    }

    pub async fn describe_dispute(&self, step: &Step<'_>) -> Result<String, Halt> {
        let slowed = "so writes to it are slowed";
        let (Some(wanted), true) = (step.wanted, step.repair) else {
            return Ok(format!(
                "{} is written again and again, {slowed}; if the plugin returns something new each time, give it a fingerprint",
                self.key
            ));
        };
        let Some(live) = self.fetch().await? else { return Ok(format!("{} keeps being deleted, {slowed}", self.key)) };
        let paths = differences(&wanted.compared(), &live);
        let owns_a_path = |entry: &&Value| {
            let fields = entry["fieldsV1"].to_string();
            paths
                .iter()
                .filter_map(|path| path.rsplit('/').find(|key| key.parse::<usize>().is_err()))
                .any(|key| fields.contains(&format!("\"f:{}\"", json::unescape(key))))
        };
        let others = || {
            entries(&live)
                .iter()
                .filter(|entry| entry["manager"] != *self.seen.family.manager() && entry["subresource"] != "status")
        };
        let latest = |candidates: Vec<&Value>| {
            candidates
                .into_iter()
                .max_by_key(|entry| json::text(&entry["time"]))
                .map(|entry| json::text(&entry["manager"]).to_owned())
        };
        let rival = latest(others().filter(owns_a_path).collect())
            .or_else(|| latest(others().collect()))
            .unwrap_or_else(|| "somebody".into());
        Ok(format!(
            "{rival} keeps changing {} ({:.200}), {slowed}; stop it, or leave those fields to it",
            self.key,
            paths.join(", ")
        ))
    }
}
