//! Finding a parent's children: in its own namespace for each kind that `manage` names, and
//! wherever else its record says.

use wasmop_model::names::is_valid_name;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Setup;
use super::adoptees::Adoptee;
use super::pass::Pass;
use super::recovery::UNLISTED;
use super::verdict::Stop;
use wasmop_model::children::record::Created;
use wasmop_model::children::record::Record;
use wasmop_model::children::record::RecordedCluster;
use wasmop_model::children::ChildKey;
use wasmop_model::children::Family;
use wasmop_cluster::Address;
use wasmop_cluster::ApiError;
use wasmop_model::Catalog;
use wasmop_cluster::Connection;
use wasmop_cluster::Filter;
use wasmop_model::Kind;
use wasmop_model::Resource;
use wasmop_cluster::Watch;
use wasmop_model::marks;
use crate::effects::Admitted;
use crate::effects::Refusal;
use wasmop_model::interface::options::Cluster;
use wasmop_model::interface::Error;
use wasmop_model::interface::ErrorKind;

/// One kind in one namespace of one cluster.
pub struct Site {
    pub watch: Arc<Watch>,
    pub cluster: Option<Cluster>,
}

pub struct Observation {
    pub family: Arc<Family>,
    pub record: Record,
    /// By a key with no name.
    sites: BTreeMap<ChildKey, Site>,
    /// Why some recorded place could not be seen.
    pub unobserved: Option<Refusal>,
    pub adoptees: BTreeMap<ChildKey, Adoptee>,
    /// The children in recorded places that the grants no longer cover.
    out_of_reach: Vec<ChildKey>,
    /// Such places that hold no child.
    vacated: Vec<ChildKey>,
}

fn place(server: &str, kind: &Kind, namespace: &str) -> ChildKey {
    ChildKey { server: server.into(), id: kind.object(namespace, "") }
}

/// The watch of a Reconciler's children of one kind.
pub async fn watch_children(
    connection: &Arc<Connection>,
    resource: &Arc<Resource>,
    setup: &Setup,
    namespace: &str,
) -> Arc<Watch> {
    let labels = setup.child_selector();
    connection.widest_watch(resource, Filter { namespace: namespace.into(), labels, ..Filter::default() }).await
}

impl Observation {
    pub fn site(&self, child: &ChildKey) -> Option<&Site> {
        let mut place = child.clone();
        place.id.name.clear();
        self.sites.get(&place)
    }

    /// Forgets the recorded places that were seen and hold nothing.
    pub fn shrink_record(&mut self, admitted: &Admitted) {
        let mut in_use: Vec<_> = self
            .family
            .children
            .keys()
            .chain(admitted.wanted.iter().filter(|wanted| wanted.makes_a_child()).map(|wanted| &wanted.key))
            .cloned()
            .collect();
        in_use.iter_mut().for_each(|key| key.id.name.clear());
        in_use.sort();
        self.record.retain(|server, kind, namespace| {
            let place = place(server, kind, namespace);
            let was_seen = self.sites.contains_key(&place) || self.vacated.contains(&place);
            !was_seen || in_use.binary_search(&place).is_ok()
        });
    }
}

impl Pass<'_> {
    pub async fn observe(&mut self) -> Result<Observation, Stop> {
        let mut record = Record::read(&self.parent.stored, &self.setup.name).map_err(Stop::invalid_record)?;
        let home = self.setup.connection.clone();
        let unavailable = |error| Refusal::from(Error::from(error));
        let mut catalog = home.catalog().await.map_err(unavailable)?;
        if self.unanswered_group(&catalog).is_some() {
            catalog = home.fresh_catalog().await.map_err(unavailable)?;
        }
        let stored = record.clone();
        self.recover(&mut record, &catalog).await.map_err(unavailable)?;
        if record != stored {
            record.write(&mut self.parent.draft, &self.setup.name);
            self.parent.save(&mut self.journal).await?;
        }
        let family = Family {
            origin: record.origin.clone(),
            revision: self.clearance.stamp(),
            ..Family::new(&self.setup.name, &self.parent.stored)
        };
        let unanswered = self.unanswered_group(&catalog);
        let mut seen = Observation {
            family: Arc::new(family),
            record: record.clone(),
            sites: BTreeMap::new(),
            unobserved: unanswered.map(|group| Error::unavailable(format!("the API {group} does not answer")).into()),
            adoptees: BTreeMap::new(),
            out_of_reach: Vec::new(),
            vacated: Vec::new(),
        };
        for resource in self.unrecorded_kinds(&catalog) {
            match self
                .visit(&mut seen, &home, None, &resource, self.parent.id.own_namespace().unwrap_or_default())
                .await
            {
                // The operator may see children there that whoever rehearses cannot.
                Err(error) if self.journal.foresight.is_some() && self.setup.spec.service_account.is_none() => {
                    return Err(Refusal::from(Error::unavailable(error)).into());
                }
                // RBAC has the last word. If the plugin wants an object of this kind, that is refused.
                Err(error) if error.code() == 403 => {}
                visited => visited.map_err(|error| Refusal::from(Error::from(error)))?,
            }
        }
        let mut remotes = Vec::new();
        for recorded in &record.places {
            if let Err(error) = self.visit_recorded(&mut seen, recorded, &mut remotes).await {
                let annotation = marks::record_annotation(&self.setup.name);
                let message =
                    format!("{}; to give up the children there, remove the annotation {annotation}", error.message);
                seen.unobserved = Some(Error { message, ..error }.into());
            }
        }
        self.memory.remotes = remotes;
        self.remember_record(&seen);
        self.note_out_of_reach(&seen.out_of_reach);
        Ok(seen)
    }

    /// Removing the record is how a user gives up a place that cannot be seen, so such a record is not brought back.
    pub fn remember_record(&mut self, seen: &Observation) {
        let is_all_seen = seen.unobserved.is_none() && !seen.out_of_reach.iter().any(|key| key.id.name == UNLISTED);
        let is_worth_it = !seen.record.places.is_empty() && is_all_seen && !self.journal.observing;
        self.memory.record = is_worth_it.then(|| Box::new(seen.record.clone()));
    }

    /// A group whose kinds `manage` names, and that cannot be listed now.
    fn unanswered_group(&self, catalog: &Catalog) -> Option<String> {
        let mut named = self.setup.reach.permissions.named_for_managing();
        let found =
            named.find(|(group, plural)| catalog.by_plural(group, plural).is_none() && catalog.is_unanswered(group));
        found.map(|(group, _)| group.into())
    }

    /// The kinds whose children in the parent's own namespace need no record.
    pub fn unrecorded_kinds(&self, catalog: &Catalog) -> Vec<Arc<Resource>> {
        let named = self
            .setup
            .reach
            .permissions
            .named_for_managing()
            .filter_map(|(group, plural)| catalog.by_plural(group, plural));
        named
            .filter(|resource| resource.namespaced && resource.watchable && self.parent.id.own_namespace().is_some())
            .collect()
    }

    async fn visit_recorded(
        &self,
        seen: &mut Observation,
        recorded: &RecordedCluster,
        remotes: &mut Vec<(Cluster, Arc<Connection>)>,
    ) -> Result<(), Error> {
        let remembered = self
            .memory
            .remotes
            .iter()
            .find(|(cluster, _)| Some(cluster) == recorded.cluster.as_ref())
            .map(|(_, connection)| connection);
        let connection = match (self.world.view(recorded.cluster.as_ref()).await, remembered) {
            (Ok(view), _) => view.live().cloned().ok_or_else(|| Error::unavailable("there is no cluster"))?,
            // A namespace's deletion takes the Secret along with the parent.
            (Err(error), Some(connection)) if error.kind == ErrorKind::NotFound => {
                remotes.extend(recorded.cluster.clone().zip(Some(connection.clone())));
                if !self.parent.object.deleting {
                    return Err(error);
                }
                connection.clone()
            }
            (Err(error), _) => return Err(error),
        };
        if connection.server != recorded.server {
            return Err(Error::invalid(format!(
                "the credentials for the children on {} are now for {}",
                recorded.server, connection.server
            )));
        }
        remotes.extend(recorded.cluster.clone().zip(Some(connection.clone())));
        for (kind, namespace) in recorded.places() {
            let find = |catalog: &Catalog| catalog.exact(&kind).or_else(|| catalog.preferred(kind.group(), &kind.kind));
            let mut catalog = connection.catalog().await?;
            if find(&catalog).is_none() {
                catalog = connection.fresh_catalog().await?;
            }
            let resource = match find(&catalog) {
                Some(resource) => resource,
                None if catalog.is_unanswered(kind.group()) => {
                    return Err(Error::unavailable(format!("the API {} does not answer", kind.group())));
                }
                // Its CRD has gone, and the children with it.
                None => continue,
            };
            // The parent's author can edit the record, so it grants nothing.
            let sound =
                resource.namespaced == is_valid_name(namespace) && namespace != "*" && resource.watchable;
            if !sound {
                continue;
            }
            if self.setup.reach.permissions.may_have_children(self.world.access(&resource, namespace, None)) {
                self.visit(seen, &connection, recorded.cluster.clone(), &resource, namespace).await?;
                continue;
            }
            let children = self.children_out_of_reach(&seen.family, &connection, &resource, namespace).await;
            seen.vacated.extend(children.is_empty().then(|| place(&connection.server, &kind, namespace)));
            seen.out_of_reach.extend(children);
        }
        Ok(())
    }

    async fn visit(
        &self,
        seen: &mut Observation,
        connection: &Arc<Connection>,
        cluster: Option<Cluster>,
        resource: &Arc<Resource>,
        namespace: &str,
    ) -> Result<(), ApiError> {
        let watch = watch_children(connection, resource, self.setup, namespace).await;
        self.controller.follow_children(&watch);
        self.world.dependencies.hold(watch.clone());
        watch.synced(Some(&self.world.dependencies.listener)).await?;

        let here = place(&connection.server, &resource.kind, namespace);
        for child in self.memory.uncertain.iter().filter(|child| {
            place(&child.server, &resource.kind, &child.id.namespace) == here && child.id.kind == here.id.kind
        }) {
            let live = connection.get(Address::new(resource, namespace, &child.id.name)).await?;
            live.filter(|live| live["metadata"]["labels"][marks::RECONCILER_LABEL] == *self.setup.name)
                .map(|live| watch.overlay(live));
        }
        let family = Arc::make_mut(&mut seen.family);
        for object in watch.children(&self.parent.id.path(), namespace) {
            let Some((key, mut child)) = family.recognize(&connection.server, object) else { continue };
            child.spare(|| Created::read(&self.parent.stored, &self.setup.name).is_ok_and(|made| made.contains(&key)));
            family.children.insert(key, child);
        }
        seen.sites.insert(here, Site { watch, cluster });
        Ok(())
    }

    /// Adds the places that a result goes to, to the record and to what is observed. True if
    /// children turned up there, which the plugin has therefore not seen.
    pub async fn extend(&self, seen: &mut Observation, admitted: &Admitted) -> Result<bool, Error> {
        if let Some(foresight) = &self.journal.foresight {
            for (key, draft) in &admitted.unserved {
                foresight.note_unchecked(
                    key,
                    &draft.manifest,
                    format!("the cluster does not serve {} yet", draft.kind),
                );
            }
        }
        let known = seen.family.children.len();
        let catalog = self.setup.connection.catalog().await?;
        let unrecorded = self.unrecorded_kinds(&catalog);
        for wanted in &admitted.wanted {
            let (cluster, namespace) = (&wanted.options.cluster, wanted.key.id.namespace.as_str());
            let view = admitted.clusters.iter().find(|(known, _)| known == cluster).and_then(|(_, view)| view.live());
            let connection = view.ok_or_else(|| Error::unavailable("there is no cluster"))?;
            // Naming an object to keep or delete it is no reason to read its kind in another version.
            let is_current =
                |site: &Site| site.watch.resource().kind == wanted.resource.kind || !wanted.makes_a_child();
            let needs_record = cluster.is_some()
                || Some(namespace) != self.parent.id.own_namespace()
                || !unrecorded.contains(&wanted.resource);
            let was_read_in_another_version = seen.site(&wanted.key).is_some_and(|site| !is_current(site));
            if wanted.makes_a_child() && needs_record || was_read_in_another_version {
                seen.record.add(&wanted.key.server, cluster.as_ref(), &wanted.resource.kind, namespace);
            }
            if seen.unobserved.is_none() && seen.site(&wanted.key).is_none_or(|site| !is_current(site)) {
                let before = seen.family.children.len();
                self.visit(seen, connection, cluster.clone(), &wanted.resource, namespace).await?;
                if needs_record && seen.family.children.len() > before {
                    seen.record.add(&wanted.key.server, cluster.as_ref(), &wanted.resource.kind, namespace);
                }
            }
        }
        Ok(seen.family.children.len() > known)
    }
}
