//! Finding a parent's children: in its own namespace for each kind that `manage` names, and wherever else its
//! record says.

use std::sync::Arc;

use wasmop_cluster::{Address, ApiError, Connection, Filter, Watch};
use wasmop_model::children::record::{Created, Record, RecordedCluster};
use wasmop_model::children::{Cascade, ChildKey, Family};
use wasmop_model::interface::options::Cluster;
use wasmop_model::interface::{Error, ErrorKind};
use wasmop_model::names::is_valid_name;
use wasmop_model::pass::{Desired, History, Parent, Place, Snapshot, Stop, Trigger, UNLISTED, Verdict, Witness};
use wasmop_model::{Catalog, Kind, Resource, Via, marks};

use super::context::{Context, stop_for};
use super::memory::Memory;
use super::targets::Targets;
use super::{look_up, recovery};
use crate::setup::Setup;

/// One stage of reading, which adds to a snapshot.
struct Observer<'a> {
    context: &'a Context<'a>,
    parent: &'a Parent,
    history: &'a History,
    snapshot: &'a mut Snapshot,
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

pub async fn observe(context: &Context<'_>, parent: &Parent, memory: &mut Memory) -> Result<Snapshot, Verdict> {
    let (setup, home) = (context.setup, &context.setup.connection);
    let mut record = Record::read(&parent.value, &setup.name).map_err(Verdict::invalid_record)?;
    let mut catalog = home.discovery.catalog().await.map_err(Error::from)?;
    if unanswered_group(setup, &catalog).is_some() {
        catalog = home.discovery.fresh_catalog().await.map_err(Error::from)?;
    }
    recovery::recover(context, parent, &memory.history, &mut record, &catalog).await.map_err(Error::from)?;
    let family = Family {
        origin: record.origin.clone(),
        revision: context.policy.clearance.stamp(),
        ..Family::new(&setup.name, &parent.value)
    };
    let mut snapshot = Snapshot::new(family, record.clone());
    if let Some(group) = unanswered_group(setup, &catalog) {
        snapshot.unobserved = Some(Error::unavailable(format!("the API {group} does not answer")).into());
    }

    let mut observer = Observer { context, parent, history: &memory.history, snapshot: &mut snapshot };
    observer.targets().visit_parent();
    for resource in recovery::unrecorded_kinds(setup, parent, &catalog) {
        match observer.visit(home, None, &resource, parent.id.own_namespace().unwrap_or_default()).await {
            Err(error) if context.may_lack_rights => return Err(Error::unavailable(error).into()),
            // RBAC has the last word. If the plugin wants an object of this kind, that is refused.
            Err(error) if error.code() == 403 => {}
            visited => visited.map_err(Error::from)?,
        }
    }
    let mut remotes = Vec::new();
    for recorded in &record.places {
        if let Err(error) = observer.visit_recorded(recorded, &memory.remotes, &mut remotes).await {
            let annotation = marks::record_annotation(&setup.name);
            let message =
                format!("{}; to give up the children there, remove the annotation {annotation}", error.message);
            observer.snapshot.unobserved = Some(Error { message, ..error }.into());
        }
    }
    memory.remotes = remotes;
    memory.history.note_snapshot(&snapshot, parent, context.policy);
    Ok(snapshot)
}

/// Adds the places that a result goes to, and the objects that it would adopt. True if some turned up that the
/// plugin has not seen.
pub async fn extend(
    context: &Context<'_>,
    parent: &Parent,
    snapshot: &mut Snapshot,
    desired: &Desired,
    history: &History,
) -> Result<bool, Verdict> {
    let known = snapshot.family.children.len();
    let visited = Observer { context, parent, history, snapshot }.visit_wanted(desired).await;
    if let Some(cause) = &snapshot.unobserved {
        return Err(cause.clone());
    }
    visited?;
    Targets { context, parent, history, snapshot }.visit_wanted(desired).await?;
    let adoptees = look_up::adoptees(context, snapshot, desired, history).await.map_err(Error::from)?;
    let has_found_more = snapshot.family.children.len() > known || !adoptees.is_empty();
    snapshot.adoptees.extend(adoptees);
    Ok(has_found_more)
}

/// Asks how a parent that is being deleted was deleted. Of another, whether somebody has deleted the witness.
pub async fn witness(
    context: &Context<'_>,
    parent: &Parent,
    snapshot: &mut Snapshot,
    history: &mut History,
) -> Result<(), Stop> {
    let is_worth_asking = match parent.object.deleting {
        true => !matches!(history.cascade, Some(Cascade::Delete | Cascade::Orphan)),
        false => {
            !context.policy.preview && (history.last_pass.is_none() || context.policy.triggers.has(Trigger::Resync))
        }
    };
    if !is_worth_asking {
        return Ok(());
    }
    let mut answer = None;
    if let Some(id) = Witness::noted_on(parent, &context.setup.name) {
        match context.parents.connection.get(Address::new(&Witness::resource(), &id.namespace, &id.name)).await {
            Err(error) if error.code() == 403 => {}
            found => answer = Some(found.map_err(stop_for)?),
        }
    }
    snapshot.has_lost_witness = matches!(answer, Some(None));
    if parent.object.deleting {
        history.cascade = Some(match answer {
            Some(witness) => Witness::cascade(witness.as_ref(), &snapshot.family),
            None => Witness::guess_cascade(&snapshot.family, history.missed_deletion),
        });
    }
    Ok(())
}

/// A group whose kinds `manage` names, and that cannot be listed now.
fn unanswered_group(setup: &Setup, catalog: &Catalog) -> Option<String> {
    let mut named = setup.spec.permissions.named_for_managing();
    let found =
        named.find(|(group, plural)| catalog.by_plural(group, plural).is_none() && catalog.is_unanswered(group));
    found.map(|(group, _)| group.into())
}

/// In the version that was recorded, or else another. None if its CRD has gone, and the children with it.
async fn recorded_resource(connection: &Connection, kind: &Kind) -> Result<Option<Arc<Resource>>, Error> {
    let find = |catalog: &Catalog| catalog.exact(kind).or_else(|| catalog.preferred(kind.group(), &kind.kind));
    if let Some(resource) = find(&*connection.discovery.catalog().await?) {
        return Ok(Some(resource));
    }
    let catalog = connection.discovery.fresh_catalog().await?;
    match find(&catalog) {
        None if catalog.is_unanswered(kind.group()) => {
            Err(Error::unavailable(format!("the API {} does not answer", kind.group())))
        }
        found => Ok(found),
    }
}

impl Observer<'_> {
    fn targets(&mut self) -> Targets<'_> {
        Targets { context: self.context, parent: self.parent, history: self.history, snapshot: self.snapshot }
    }

    async fn visit_recorded(
        &mut self,
        recorded: &RecordedCluster,
        remembered: &[(Cluster, Arc<Connection>)],
        remotes: &mut Vec<(Cluster, Arc<Connection>)>,
    ) -> Result<(), Error> {
        let remembered = remembered.iter().find(|(cluster, _)| Some(cluster) == recorded.cluster.as_ref());
        let connection = match (self.context.world.connect(recorded.cluster.as_ref()).await, remembered) {
            // A namespace's deletion takes the Secret along with the parent.
            (Err(error), Some(remote @ (_, connection))) if error.kind == ErrorKind::NotFound => {
                remotes.push(remote.clone());
                if !self.parent.object.deleting {
                    return Err(error);
                }
                connection.clone()
            }
            (connected, _) => connected?,
        };
        if connection.server != recorded.server {
            return Err(Error::invalid(format!(
                "the credentials for the children on {} are now for {}",
                recorded.server, connection.server
            )));
        }
        remotes.extend(recorded.cluster.clone().zip(Some(connection.clone())));
        let patched = recorded.patched_places().map(|place| (place, true));
        for ((kind, namespace), is_patched) in recorded.places().map(|place| (place, false)).chain(patched) {
            let Some(resource) = recorded_resource(&connection, &kind).await? else { continue };
            // The parent's author can edit the record, so it grants nothing.
            if resource.namespaced != is_valid_name(namespace) || namespace == "*" || !resource.watchable {
                continue;
            }
            let Context { setup, world, .. } = self.context;
            let access = world.access(&resource, namespace, None);
            if is_patched {
                if setup.spec.permissions.may_have_patches(access) {
                    self.targets().visit(&connection, recorded.cluster.clone(), &resource, namespace).await?;
                } else {
                    let unlisted = ChildKey::new(&connection.server, kind.object(namespace, UNLISTED));
                    self.snapshot.out_of_reach.push(unlisted.patched(Via::Object));
                }
                continue;
            }
            if setup.spec.permissions.may_have_children(access) {
                self.visit(&connection, recorded.cluster.clone(), &resource, namespace).await?;
                continue;
            }
            let children =
                recovery::out_of_reach(setup, &self.snapshot.family, &connection, &resource, namespace).await;
            if children.is_empty() {
                self.snapshot.vacated.push(Place::key(&connection.server, &kind, namespace));
            }
            self.snapshot.out_of_reach.extend(children);
        }
        Ok(())
    }

    async fn visit_wanted(&mut self, desired: &Desired) -> Result<(), Error> {
        let setup = self.context.setup;
        let unrecorded = recovery::unrecorded_kinds(setup, self.parent, &*setup.connection.discovery.catalog().await?);
        for wanted in desired.wanted.iter().filter(|wanted| !wanted.options.patch) {
            let (cluster, namespace) = (&wanted.options.cluster, wanted.key.id.namespace.as_str());
            let needs_record = cluster.is_some()
                || Some(namespace) != self.parent.id.own_namespace()
                || !unrecorded.contains(&wanted.resource);
            let seen_as = self.snapshot.place_of(&wanted.key).map(|place| &place.resource.kind);
            // Naming an object to keep or delete it is no reason to read its kind in another version.
            let is_other_version = wanted.makes_a_child() && seen_as.is_some_and(|kind| *kind != wanted.resource.kind);
            let needs_visit = self.snapshot.unobserved.is_none() && (seen_as.is_none() || is_other_version);
            let record = |snapshot: &mut Snapshot| {
                snapshot.record.add(&wanted.key.server, cluster.as_ref(), &wanted.resource.kind, namespace)
            };
            if wanted.makes_a_child() && needs_record || is_other_version {
                record(self.snapshot);
            }
            if needs_visit {
                let before = self.snapshot.family.children.len();
                let connection = self.context.world.connect(cluster.as_ref()).await?;
                self.visit(&connection, cluster.clone(), &wanted.resource, namespace).await?;
                if needs_record && self.snapshot.family.children.len() > before {
                    record(self.snapshot);
                }
            }
        }
        Ok(())
    }

    async fn visit(
        &mut self,
        connection: &Arc<Connection>,
        cluster: Option<Cluster>,
        resource: &Arc<Resource>,
        namespace: &str,
    ) -> Result<(), ApiError> {
        let Self { context, parent, history, .. } = *self;
        let watch = watch_children(connection, resource, context.setup, namespace).await;
        context.child_watches.follow(&watch);
        context.world.dependencies.hold(watch.clone());
        watch.synced(Some(&context.world.dependencies.listener)).await?;

        let here = Place::key(&connection.server, &resource.kind, namespace);
        for child in history.uncertain.iter().filter(|child| Place::key_of(child) == here) {
            let live = connection.get(Address::new(resource, namespace, &child.id.name)).await?;
            if let Some(live) = live.filter(|live| context.is_cached(child, live)) {
                watch.overlay(live);
            }
        }
        let family = Arc::make_mut(&mut self.snapshot.family);
        for object in watch.children(&parent.id.path(), namespace) {
            let Some((key, mut child)) = family.recognize(&connection.server, object) else { continue };
            child.spare(|| Created::read(&parent.value, &context.setup.name).is_ok_and(|made| made.contains(&key)));
            family.children.insert(key, child);
        }
        self.snapshot.places.insert(here.clone(), Place { resource: resource.clone(), cluster });
        context.add_place(here, connection, watch);
        Ok(())
    }
}
