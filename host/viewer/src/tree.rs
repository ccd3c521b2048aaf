//! A parent, its children, and the workloads and Pods that those own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmop_cluster::{Connection, Filter};
use wasmop_model::interface::HealthState;
use wasmop_model::marks::Mark;
use wasmop_model::{Kind, Object, ObjectId, json};

use crate::children::Located;
use crate::failing::{self, Row};
use crate::history::History;
use crate::masking::masked;
use crate::offers::Offer;
use crate::operation::Operation;
use crate::pod::{self, Container};
use crate::preview::Preview;
use crate::served::serving;
use crate::summary::{Summary, is_custom};
use crate::{Gap, Reader};

const MAX_NODES: usize = 10_000;
/// Of the parents below a parent, this many are drawn with their children, and twice as many if they are unhealthy.
const MAX_OPENED: usize = 20;

#[derive(Default, PartialEq, Serialize)]
pub struct Tree {
    /// Each comes before what it owns. Empty if the parent is not there, or cannot be seen.
    pub nodes: Vec<Node>,
    pub actions: Vec<Offer>,
    /// The one that is running, or else the last.
    pub operation: Option<Operation>,
    pub history: Option<History>,
    pub preview: Preview,
    pub gaps: Vec<Gap>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    #[serde(flatten)]
    pub summary: Summary,
    pub depth: usize,
    /// Empty for the parent's cluster.
    pub server: String,
    /// Ready replicas or containers, as `1/2`.
    pub ready: Option<String>,
    /// What the preview says of it.
    pub change: Option<&'static str>,
    /// Of a Pod.
    pub node_name: String,
    pub containers: Vec<Container>,
    #[serde(skip)]
    is_stuck_pod: bool,
    /// The id of the parent whose child it is, if that is on the same cluster.
    pub parent: Option<String>,
    /// A parent whose children are left to its own tree.
    pub is_folded: bool,
    /// It has a parent's mark, unlike what a controller made.
    #[serde(skip)]
    is_child: bool,
}

/// Objects by the UID of an owner, for each cluster, kind and namespace.
type Index = HashMap<(String, Kind, String), HashMap<String, Vec<Arc<Object>>>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Ownership {
    metadata: Owners,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Owners {
    owner_references: Vec<Value>,
}

/// The kinds that one of this kind makes. No chain of them comes back to its start.
fn makes(id: &ObjectId) -> &'static [(&'static str, &'static str)] {
    const POD: (&str, &str) = ("v1", "Pod");
    const REPLICA_SET: (&str, &str) = ("apps/v1", "ReplicaSet");
    const JOB: (&str, &str) = ("batch/v1", "Job");
    match (id.group.as_str(), id.kind.as_str()) {
        _ if id.namespace.is_empty() => &[],
        ("apps", "Deployment") => &[REPLICA_SET],
        ("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("batch", "Job") | ("", "ReplicationController") => {
            &[POD]
        }
        ("batch", "CronJob") => &[JOB],
        (group, _) if is_custom(group) => {
            &[("apps/v1", "Deployment"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), REPLICA_SET, JOB, POD]
        }
        _ => &[],
    }
}

impl Reader {
    pub async fn tree(&mut self, id: &ObjectId) -> Tree {
        let mut tree = self.family(id).await;
        let Some(root) = tree.nodes.first() else { return tree };
        tree.preview = self.preview(id, root.summary.sync.as_deref(), tree.nodes.len() > 1).await;
        tree.mark_changes();
        Tree { gaps: self.gaps.clone(), ..tree }
    }

    /// A tree with no preview.
    pub(crate) async fn family(&mut self, id: &ObjectId) -> Tree {
        let home = self.viewer.home.clone();
        let mut tree = Tree::default();
        let Some(root) = self.get(&home, id).await else { return Tree { gaps: self.gaps.clone(), ..tree } };
        self.chosen_namespaces.extend(id.own_namespace().map(String::from));
        let (all, parent) = (self.reconcilers().await, masked(&root));
        let serving_root = serving(&all, &parent);
        self.note_if_unserved(id, &serving_root);
        tree.actions = Offer::all(&serving_root, &parent);
        let views = || serving_root.iter().map(|served| &served.declared.view);
        tree.operation = views().find_map(|view| Operation::all(view, &parent).into_iter().next());
        tree.history = views().find_map(|view| History::of(view, &parent));
        let mut children = self.children(&parent, &serving_root).await;

        let mut seen: HashSet<_> = children.iter().map(|(_, child)| child.uid.clone()).collect();
        let mut opened = HashSet::from([root.uid.clone()]);
        let (mut index, mut pending) = (Index::new(), vec![(0, (home, root))]);
        while let Some((depth, (connection, object))) = pending.pop() {
            let value = masked(&object);
            if depth > 1 && is_retired(&value) {
                continue;
            }
            if tree.nodes.len() == MAX_NODES {
                self.note(Gap::unavailable("the rest of the tree", format!("it has more than {MAX_NODES} objects")));
                break;
            }
            let serving = if connection.is_remote() { Vec::new() } else { serving(&all, &value) };
            let mut node = Node::new(&value, Summary::of(&value, &serving), depth, &connection.server);
            let mut below = std::mem::take(&mut children);
            if depth > 0 && node.summary.has_own_tree() {
                let limit = if node.summary.needs_attention() { 2 * MAX_OPENED } else { MAX_OPENED };
                node.is_folded = opened.len() > limit || !opened.insert(object.uid.clone());
                if !node.is_folded {
                    below = self.children(&value, &serving).await;
                    below.retain(|(_, child)| seen.insert(child.uid.clone()));
                }
            }
            tree.nodes.push(node);
            let id = ObjectId::of(&value);
            // What a plugin made for a parent has marks.
            if serving.is_empty() || !is_custom(&id.group) {
                let owned = self.owned(&mut index, &connection, &id, &object.uid).await;
                below.extend(owned.into_iter().filter(|(_, owned)| seen.insert(owned.uid.clone())));
            }
            pending.extend(below.into_iter().rev().map(|located| (depth + 1, located)));
        }
        failing::pass_up(tree.nodes.iter_mut().map(Node::as_row));
        tree.explain_root();
        let patched = self.patched(&parent, &serving_root).await;
        for (connection, object) in patched.into_iter().take(MAX_NODES - tree.nodes.len()) {
            if seen.insert(object.uid.clone()) {
                let value = masked(&object);
                let summary =
                    Summary { health: None, message: "patched, and not a child".into(), ..Summary::of(&value, &[]) };
                tree.nodes.push(Node::new(&value, summary, 1, &connection.server));
            }
        }
        for node in &mut tree.nodes {
            self.mark_if_stale(&mut node.summary, &node.server);
        }
        Tree { gaps: self.gaps.clone(), ..tree }
    }

    async fn owned(
        &mut self,
        index: &mut Index,
        connection: &Arc<Connection>,
        id: &ObjectId,
        uid: &str,
    ) -> Vec<Located> {
        let (mut owned, gaps) = (Vec::new(), self.gaps.len());
        for (api_version, kind) in makes(id) {
            let key = (connection.server.clone(), Kind::new(api_version, kind), id.namespace.clone());
            if !index.contains_key(&key) {
                let Some(resource) = self.resource(connection, &key.1).await else { continue };
                let filter = Filter { namespace: id.namespace.clone(), ..Filter::default() };
                let objects = self.list(connection, &resource, filter).await;
                // With nothing kept, the next owner asks again, and may be one whose refusal counts.
                if !objects.is_empty() {
                    index.insert(key.clone(), by_owner(objects));
                }
            }
            let found = index.get(&key).and_then(|by_owner| by_owner.get(uid));
            owned.extend(found.into_iter().flatten().map(|object| (connection.clone(), object.clone())));
        }
        if is_custom(&id.group) {
            self.forget_refusals_since(gaps);
        }
        owned
    }
}

impl Tree {
    /// Gives each child its sync state, and adds the objects that the preview names and the tree lacks.
    fn mark_changes(&mut self) {
        let Self { nodes, preview, .. } = self;
        let is_known = preview.stale.is_none() && preview.omitted == 0;
        let mut children = HashMap::new();
        for (at, node) in nodes.iter_mut().enumerate().filter(|(_, node)| node.depth == 1) {
            children.insert((node.server.clone(), node.summary.id.clone()), at);
            if is_known && node.is_child {
                node.summary.sync.get_or_insert_with(|| "Synced".into());
            }
        }
        for change in preview.changes.iter().chain(&preview.kept) {
            let (server, id) = (change.cluster.clone().unwrap_or_default(), change.id());
            let at = *children.entry((server.clone(), id.path())).or_insert_with(|| {
                let metadata = serde_json::json!({"namespace": id.namespace, "name": id.name});
                let named =
                    serde_json::json!({"apiVersion": change.api_version, "kind": id.kind, "metadata": metadata});
                let health = (change.change == "create").then_some(HealthState::Missing);
                let summary = Summary { health, message: String::new(), ..Summary::of(&named, &[]) };
                nodes.push(Node { ready: None, ..Node::new(&named, summary, 1, &server) });
                nodes.len() - 1
            });
            (nodes[at].change, nodes[at].summary.sync) = (Some(change.change), Some("OutOfSync".into()));
        }
    }

    /// For a parent that gives no reason, that of the worst object below it.
    fn explain_root(&mut self) {
        let [root, below @ ..] = &mut self.nodes[..] else { return };
        if !root.summary.lacks_reason() {
            return;
        }
        let troubled = below.iter().rev().filter(|node| !node.summary.message.is_empty());
        match troubled.max_by_key(|node| (node.summary.health.map(HealthState::severity), node.depth)) {
            Some(Node { summary, .. }) => {
                root.summary.message = format!("{} {}: {}", summary.kind, summary.name, summary.message)
            }
            None if below.is_empty() => root.summary.message = "no child of it was found".into(),
            None => {}
        }
    }
}

fn by_owner(objects: Vec<Arc<Object>>) -> HashMap<String, Vec<Arc<Object>>> {
    let mut by_owner = HashMap::<_, Vec<_>>::new();
    for object in objects {
        let ownership: Ownership = serde_json::from_str(&object.json()).unwrap_or_default();
        for owner in &ownership.metadata.owner_references {
            by_owner.entry(json::text(&owner["uid"]).to_owned()).or_default().push(object.clone());
        }
    }
    by_owner
}

/// A Deployment keeps ten of these.
fn is_retired(object: &Value) -> bool {
    object["kind"] == "ReplicaSet" && object["spec"]["replicas"] == 0 && object["status"]["replicas"] == 0
}

impl Node {
    fn as_row(&mut self) -> Row<'_> {
        Row { summary: &mut self.summary, depth: self.depth, is_stuck_pod: self.is_stuck_pod }
    }

    fn new(object: &Value, summary: Summary, depth: usize, server: &str) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let mut node = Self {
            summary,
            depth,
            server: server.into(),
            ready: None,
            change: None,
            is_child: Mark::of(object).is_some(),
            node_name: String::new(),
            containers: Vec::new(),
            is_stuck_pod: pod::failure(object).is_some(),
            parent: Mark::of(object).filter(|mark| mark.origin.is_none()).map(|mark| mark.parent),
            is_folded: false,
        };
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        match (Kind::of(object).group(), node.summary.kind.as_str()) {
            ("", "Pod") => {
                let containers = json::items(&spec["containers"]);
                let ready = json::items(&status["containerStatuses"]).iter().filter(|each| each["ready"] == true);
                node.ready = Some(format!("{}/{}", ready.count(), containers.len()));
                node.node_name = json::text(&spec["nodeName"]).into();
                node.containers = pod::containers(object);
            }
            ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") => {
                node.ready = Some(format!("{}/{}", count(&status["readyReplicas"]), count(&spec["replicas"])));
            }
            ("apps", "DaemonSet") => {
                node.ready =
                    Some(format!("{}/{}", count(&status["numberReady"]), count(&status["desiredNumberScheduled"])));
            }
            _ => {}
        }
        node
    }
}
