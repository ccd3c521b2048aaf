//! What fails below the overview's parents. It starts from the Pods, since a tree for each parent would cost too much.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use wasmop_cluster::{Connection, Filter};
use wasmop_model::interface::HealthState::Healthy;
use wasmop_model::{Kind, Object, ObjectId, json};

use crate::children::records;
use crate::failing::Cause;
use crate::overview::Overview;
use crate::summary::{Summary, is_custom};
use crate::{Gap, Reader, pod};

/// Each takes a watch, and a few more if a Pod fails there.
const MAX_NAMESPACES: usize = 100;
/// With more parents than this, the healthy ones are taken at their word.
const FEW_PARENTS: usize = 500;
/// Owners and parents can form a ring.
const MAX_DEPTH: usize = 8;

/// A server, empty for the parents' cluster, and a namespace.
type Place = (String, String);
/// By a parent's id, why it fails.
type Causes = BTreeMap<String, Cause>;
/// By UID, for each kind in one place.
type Owners = HashMap<Kind, HashMap<Box<str>, Arc<Object>>>;

/// What the last survey has parsed, by UID.
#[derive(Default)]
pub struct Survey {
    now: HashMap<Box<str>, Arc<Facts>>,
    last: HashMap<Box<str>, Arc<Facts>>,
}

struct Facts {
    version: u64,
    id: ObjectId,
    /// Of a Pod.
    failure: Option<Cause>,
    /// Its kind and UID.
    owner: Option<(Kind, String)>,
    /// Where its children may have Pods, or be parents.
    places: Vec<Place>,
}

impl Facts {
    fn of(object: &Object) -> Self {
        let value = object.value();
        let id = ObjectId::of(&value);
        let mut places = vec![(String::new(), id.namespace.clone())];
        for recorded in records(&value).into_iter().filter_map(|(_, record)| record.ok()).flat_map(|each| each.places) {
            for (kind, namespace) in recorded.places() {
                if kind.kind == "Pod" || matches!(kind.group(), "apps" | "batch") || is_custom(kind.group()) {
                    places.push((recorded.server.clone(), namespace.into()));
                }
            }
        }
        let owners = json::items(&value["metadata"]["ownerReferences"]);
        let owner = owners.iter().find(|owner| owner["controller"] == true).or(owners.first());
        Self {
            version: object.version,
            failure: pod::failure(&value).map(|failure| Cause::of_pod(&id.name, &failure)),
            owner: owner.map(|owner| (Kind::of(owner), json::text(&owner["uid"]).into())),
            id,
            places,
        }
    }
}

impl Survey {
    fn facts(&mut self, object: &Object) -> Arc<Facts> {
        let known = self.now.get(&object.uid).or(self.last.get(&object.uid));
        let current = known.filter(|facts| facts.version == object.version).cloned();
        let facts = current.unwrap_or_else(|| Arc::new(Facts::of(object)));
        self.now.insert(object.uid.clone(), facts.clone());
        facts
    }

    /// Where to look for Pods, each with a parent that leads there. Other clusters come last, as they may not answer.
    fn places(&mut self, parents: &Parents) -> BTreeMap<Place, ObjectId> {
        let is_well = |summary: &Summary| summary.health.is_none_or(|state| state == Healthy);
        let is_few = parents.len() <= FEW_PARENTS;
        let mut chosen: Vec<_> = parents.values().filter(|(_, summary)| is_few || !is_well(summary)).collect();
        chosen.sort_by_key(|(_, summary)| (is_well(summary), summary.id.as_str()));
        let mut places = BTreeMap::new();
        for (object, summary) in chosen {
            let facts = self.facts(object);
            for place in &facts.places {
                let is_worthwhile = !place.1.is_empty() && (place.0.is_empty() || !is_well(summary));
                if is_worthwhile && places.len() < MAX_NAMESPACES && !places.contains_key(place) {
                    places.insert(place.clone(), facts.id.clone());
                }
            }
        }
        places
    }

    /// The parent that a child's mark names. Anybody can write a mark, so the parent's record must agree.
    fn parent_of(&mut self, child: &Object, server: &str, parents: &Parents) -> Option<String> {
        let (parent, summary) = parents.get(child.parent.as_deref()?)?;
        let facts = self.facts(parent);
        let agrees = facts.places.iter().any(|place| place.0 == server && place.1 == *child.namespace);
        (agrees && parent.uid != child.uid).then(|| summary.id.clone())
    }
}

/// By id, as they are by their own status.
type Parents<'a> = HashMap<&'a str, (&'a Arc<Object>, &'a Summary)>;

fn blame(causes: &mut Causes, parent: String, cause: &Cause) {
    if causes.get(&parent).is_none_or(|known| cause < known) {
        causes.insert(parent, cause.clone());
    }
}

impl Reader {
    /// Marks the parents above what fails. Gives a gap if the Pods were not all listed in time.
    pub async fn survey(&mut self, overview: &mut Overview, survey: &mut Survey, patience: Duration) -> Option<Gap> {
        survey.last = std::mem::take(&mut survey.now);
        let parents: Parents = overview.objects().map(|(object, own)| (own.id.as_str(), (object, own))).collect();
        let (mut causes, gaps) = (Causes::new(), self.gaps.len());
        let is_late = timeout(patience, self.find_failing_pods(&parents, survey, &mut causes)).await.is_err();
        // It is a parent's tree that says which of its Pods are hidden.
        self.gaps.truncate(gaps);
        self.subscriptions.polls |= is_late;
        for summary in failing_parents(&parents, survey, causes) {
            overview.parents.insert(summary.id.clone(), Arc::new(summary));
        }
        is_late.then(|| Gap::unavailable("whether every Pod runs", "some Pods have not been listed yet"))
    }

    async fn find_failing_pods(&mut self, parents: &Parents<'_>, survey: &mut Survey, causes: &mut Causes) {
        let mut by_server = BTreeMap::<String, (ObjectId, Vec<String>)>::new();
        for ((server, namespace), parent) in survey.places(parents) {
            by_server.entry(server).or_insert((parent, Vec::new())).1.push(namespace);
        }
        let filter = |namespace: &String| Filter { namespace: namespace.clone(), ..Filter::default() };
        for (server, (parent, namespaces)) in by_server {
            let Some(connection) = self.cluster_of(&parent, &server).await else { continue };
            let Some(pods) = self.resource(&connection, &Kind::new("v1", "Pod")).await else { continue };
            for namespace in &namespaces {
                self.begin(&connection, &pods, filter(namespace));
            }
            for namespace in &namespaces {
                let mut owners = Owners::new();
                for pod in self.list(&connection, &pods, filter(namespace)).await {
                    let facts = survey.facts(&pod);
                    let Some(cause) = &facts.failure else { continue };
                    for object in self.with_owners(&connection, pod, survey, &mut owners).await {
                        let id = survey.facts(&object).id.clone();
                        let is_built_in_owner = server.is_empty() && id.kind != "Pod" && !is_custom(&id.group);
                        if is_built_in_owner && parents.contains_key(id.path().as_str()) {
                            blame(causes, id.path(), cause);
                        }
                        if let Some(parent) = survey.parent_of(&object, &server, parents) {
                            blame(causes, parent, cause);
                        }
                    }
                }
            }
        }
    }

    /// A Pod and its owners, up to the first that is a parent's child.
    async fn with_owners(
        &mut self,
        connection: &Arc<Connection>,
        pod: Arc<Object>,
        survey: &mut Survey,
        owners: &mut Owners,
    ) -> Vec<Arc<Object>> {
        let (mut chain, mut object) = (vec![pod.clone()], pod);
        while object.parent.is_none() && chain.len() < MAX_DEPTH {
            let facts = survey.facts(&object);
            let Some((kind, uid)) = &facts.owner else { break };
            if !owners.contains_key(kind) {
                let filter = Filter { namespace: facts.id.namespace.clone(), ..Filter::default() };
                let all = match self.resource(connection, kind).await {
                    Some(resource) if resource.namespaced => self.list(connection, &resource, filter).await,
                    _ => Vec::new(),
                };
                owners.insert(kind.clone(), all.into_iter().map(|each| (each.uid.clone(), each)).collect());
            }
            let Some(owner) = owners.get(kind).and_then(|all| all.get(uid.as_str())) else { break };
            object = owner.clone();
            chain.push(object.clone());
        }
        chain
    }
}

/// The parents that have a cause, and those above any that fails.
fn failing_parents(parents: &Parents, survey: &mut Survey, mut causes: Causes) -> Vec<Summary> {
    let failed = |id: &str, causes: &Causes| {
        let (_, own) = parents.get(id)?;
        let mut summary = Summary::clone(own);
        if let Some(cause) = causes.get(id) {
            cause.show_in(&mut summary);
        }
        Some(summary)
    };
    let mut pending: Vec<String> = causes.keys().cloned().collect();
    let troubled = parents.values().filter(|(object, own)| object.parent.is_some() && own.needs_attention());
    pending.extend(troubled.map(|(_, own)| own.id.clone()));
    for _ in 0..MAX_DEPTH {
        let mut above = Causes::new();
        for id in pending {
            if let Some(summary) = failed(&id, &causes)
                && let Some(cause) = Cause::of_parent(&summary)
                && let Some(parent) = survey.parent_of(parents[id.as_str()].0, "", parents)
            {
                blame(&mut above, parent, &cause);
            }
        }
        pending = above.keys().cloned().collect();
        for (parent, cause) in above {
            blame(&mut causes, parent, &cause);
        }
    }
    causes.keys().filter_map(|id| failed(id, &causes)).collect()
}
