//! Finding the targets of a parent's patches. They have no label to select by, so a watch holds all objects of their
//! kind and namespace, and knows those that each parent has patched by their `managedFields`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use wasmop_cluster::{Address, ApiError, Change, Connection, Filter, Listener, Watch};
use wasmop_model::children::{ChildKey, Wanted};
use wasmop_model::interface::Error;
use wasmop_model::interface::options::Cluster;
use wasmop_model::pass::{Desired, History, Parent, Place, Snapshot};
use wasmop_model::{Object, Resource, Via};

use super::context::Context;

/// Past this many namespaces of one kind, one watch of them all is cheaper. Never for Secrets.
const WATCHED_NAMESPACES: usize = 16;

pub struct Targets<'a> {
    pub context: &'a Context<'a>,
    pub parent: &'a Parent,
    pub history: &'a History,
    pub snapshot: &'a mut Snapshot,
}

impl Targets<'_> {
    /// The parent is at hand, so a patch of it needs no watch and no record.
    pub fn visit_parent(&mut self) {
        let parent = self.parent;
        if parent.object.patchers.is_empty() {
            return;
        }
        Arc::make_mut(&mut self.snapshot.family).note_patched("", &parent.object);
        self.add_parents_places();
    }

    /// Adds the objects of one place that have fields of ours.
    pub async fn visit(
        &mut self,
        connection: &Arc<Connection>,
        cluster: Option<Cluster>,
        resource: &Arc<Resource>,
        namespace: &str,
    ) -> Result<(), ApiError> {
        let Self { context, parent, history, .. } = *self;
        let (server, filter) = (&connection.server, Filter { namespace: namespace.into(), ..Filter::default() });
        let is_wide = !resource.kind.is_secret()
            && self.snapshot.record.patched_namespaces(server, &resource.kind) > WATCHED_NAMESPACES;
        let watch =
            if is_wide { connection.widest_watch(resource, filter).await } else { connection.watch(resource, filter) };
        context.world.dependencies.hold(watch.clone());
        watch.synced(Some(&context.world.dependencies.listener)).await?;

        let here = Place::key(server, &resource.kind, namespace).patched(Via::Object);
        for target in history.uncertain.iter().filter(|target| Place::key_of(target) == here) {
            if let Some(live) = connection.get(Address::new(resource, namespace, &target.id.name)).await? {
                watch.overlay(live);
            }
        }
        let family = Arc::make_mut(&mut self.snapshot.family);
        for object in watch.children(&family.patch_manager(server), namespace) {
            if object.uid != parent.object.uid {
                family.note_patched(server, &object);
            }
        }
        self.snapshot.places.insert(here.clone(), Place { resource: resource.clone(), cluster });
        context.add_place(here, connection, watch);
        Ok(())
    }

    /// Adds the targets that a result names, and has their changes reconcile the parent.
    pub async fn visit_wanted(&mut self, desired: &Desired) -> Result<(), Error> {
        let mut by_place = BTreeMap::<_, Vec<_>>::new();
        for wanted in desired.wanted.iter().filter(|wanted| wanted.options.patch) {
            if self.snapshot.family.is_parent(&wanted.key) {
                self.add_parents_places();
                Arc::make_mut(&mut self.snapshot.family).note_target(&wanted.key, Some(self.parent.object.clone()));
            } else {
                by_place.entry(Place::key_of(&wanted.key)).or_default().push(wanted);
            }
        }
        for (place, wanted) in &by_place {
            let Wanted { options, resource, .. } = wanted[0];
            self.snapshot.record.add_place(place, options.cluster.as_ref(), &resource.kind);
        }
        let mut by_watch = HashMap::<_, (Arc<Watch>, Vec<_>)>::new();
        for (place, wanted) in by_place {
            let Wanted { options, resource, .. } = wanted[0];
            if self.snapshot.place_of(&place).is_none_or(|seen| seen.resource.kind != resource.kind) {
                let connection = self.context.world.connect(options.cluster.as_ref()).await?;
                self.visit(&connection, options.cluster.clone(), resource, &place.id.namespace).await?;
            }
            if let Some(watched) = self.context.place_of(&place) {
                by_watch
                    .entry(Arc::as_ptr(&watched.watch).addr())
                    .or_insert((watched.watch, Vec::new()))
                    .1
                    .extend(wanted);
            }
        }
        for (watch, wanted) in by_watch.into_values() {
            // Listening starts before reading, so that no change falls between the two.
            self.listen(&watch, &wanted);
            let family = Arc::make_mut(&mut self.snapshot.family);
            for Wanted { key, .. } in wanted {
                family.note_target(key, watch.get(&key.id.namespace, &key.id.name));
            }
        }
        Ok(())
    }

    fn add_parents_places(&mut self) {
        let Self { context, parent, .. } = *self;
        for via in Via::ALL {
            let key = ChildKey::new("", parent.id.clone()).patched(via);
            self.snapshot.places.insert(key.clone(), Place { resource: parent.resource.clone(), cluster: None });
            context.add_place(key, &context.setup.connection, context.parents.watch.clone());
        }
    }

    fn listen(&self, watch: &Watch, wanted: &[&Wanted]) {
        let mut minds_status = HashMap::<(Arc<str>, Arc<str>), bool>::new();
        for Wanted { key, options, .. } in wanted {
            let name = (key.id.namespace.as_str().into(), key.id.name.as_str().into());
            *minds_status.entry(name).or_default() |= key.patch == Some(Via::Status) || options.ready_when.is_some();
        }
        let (wake, parent) = (self.context.child_watches.wake.clone(), self.parent.id.clone());
        let listener: Listener = Arc::new(move |Change { old, new, .. }| {
            let name = |object: &Object| (object.namespace.clone(), object.name.clone());
            let Some(&minds_status) = new.or(old).and_then(|object| minds_status.get(&name(object))) else { return };
            let is_same =
                old.zip(new).is_some_and(|(old, new)| old.content == new.content && old.patchers == new.patchers);
            if minds_status || !is_same {
                wake(&parent);
            }
        });
        watch.listen(&listener);
        self.context.world.dependencies.hold(Arc::new(listener));
    }
}
