//! All Reconcilers and their parents.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};
use wasmop_cluster::Filter;
use wasmop_model::reconciler::Target;
use wasmop_model::{Object, ObjectId};

use crate::masking::masked;
use crate::served::{Served, serving};
use crate::summary::Summary;
use crate::{Gap, Reader};

const MAX_EXPLAINED: usize = 10;

/// An object and its summary, which is None if nothing serves it.
type Reading = (Arc<Object>, Option<Arc<Summary>>);

#[derive(Default)]
pub struct Overview {
    pub reconcilers: Vec<Served>,
    /// By id.
    pub parents: BTreeMap<String, Arc<Summary>>,
    pub gaps: Vec<Gap>,
    /// By UID, so that the next overview parses only what has changed.
    read: HashMap<Box<str>, Reading>,
}

impl Reader {
    pub async fn overview(&mut self, last: &Overview) -> Overview {
        let reconcilers = self.reconcilers().await;
        let mut objects = Vec::new();
        for served in &reconcilers {
            if let Some(target) = &served.declared.target {
                objects.extend(self.candidates(target).await);
            }
        }
        let mut overview = Overview { reconcilers, gaps: self.gaps.clone(), ..Overview::default() };
        let same_rules = overview.rules().eq(last.rules());
        for object in objects {
            if overview.read.contains_key(&object.uid) {
                continue;
            }
            let summary = match last.read.get(&object.uid) {
                Some((known, summary)) if same_rules && Arc::ptr_eq(known, &object) => summary.clone(),
                _ => {
                    let parent = masked(&object);
                    let serving = serving(&overview.reconcilers, &parent);
                    (!serving.is_empty()).then(|| Arc::new(Summary::of(&parent, &serving)))
                }
            };
            overview.parents.extend(summary.clone().map(|summary| (summary.id.clone(), summary)));
            overview.read.insert(object.uid.clone(), (object, summary));
        }
        overview
    }

    /// Looks for a reason in the trees of the worst parents that give none.
    pub async fn explain(&self, overview: &mut Overview) {
        let silent = overview.unhealthy().into_iter().filter(|parent| parent.lacks_reason());
        let ids: Vec<_> = silent.take(MAX_EXPLAINED).filter_map(|parent| ObjectId::from_path(&parent.id)).collect();
        let trees = ids.iter().map(|id| async { Reader::new(self.viewer.clone()).family(id).await });
        for tree in futures::future::join_all(trees).await {
            let root = tree.nodes.into_iter().next().map(|root| root.summary);
            overview.parents.extend(root.map(|root| (root.id.clone(), Arc::new(root))));
        }
    }

    async fn candidates(&mut self, target: &Target) -> Vec<Arc<Object>> {
        let (viewer, labels) = (self.viewer.clone(), target.label_selector());
        let Some(resource) = self.resource(&viewer.home, &target.kind()).await else { return Vec::new() };
        let namespaces = match (viewer.only_namespace.clone(), target.exact_namespaces()) {
            (Some(_), _) if !resource.namespaced => Vec::new(),
            (Some(only), Some(served)) if !served.contains(&only) => Vec::new(),
            (Some(only), _) => vec![only],
            (None, Some(served)) if resource.namespaced => served.to_vec(),
            (None, _) => return self.list_everywhere(&resource, &labels).await,
        };
        let mut objects = Vec::new();
        for namespace in namespaces {
            let filter = Filter { namespace, labels: labels.clone(), ..Filter::default() };
            objects.extend(self.list(&viewer.home, &resource, filter).await);
        }
        objects
    }
}

impl Overview {
    /// All that a parent's summary depends on, besides the parent.
    fn rules(&self) -> impl Iterator<Item = impl PartialEq> {
        self.reconcilers.iter().map(|served| (&served.name, &served.report, &served.declared, &served.failures))
    }

    /// Each parent, with the summary that its own status gives.
    pub(crate) fn objects(&self) -> impl Iterator<Item = (&Arc<Object>, &Summary)> {
        self.read.values().filter_map(|(object, summary)| Some((object, summary.as_deref()?)))
    }

    /// Worst first.
    pub fn unhealthy(&self) -> Vec<&Summary> {
        let mut found: Vec<_> =
            self.parents.values().map(Arc::as_ref).filter(|parent| parent.needs_attention()).collect();
        found.sort_by_key(|parent| std::cmp::Reverse(parent.health.map(|state| state.severity())));
        found
    }

    /// How many parents a Reconciler has, and how many of them need attention.
    pub fn counts(&self, served: &Served) -> (usize, usize) {
        let own = self.parents.values().filter(|parent| parent.reconcilers.contains(&served.name));
        own.fold((0, 0), |(total, unhealthy), parent| (total + 1, unhealthy + usize::from(parent.needs_attention())))
    }

    /// What a page that has `last` needs to hear.
    pub(crate) fn since(&self, last: &Self) -> Value {
        let changed: Vec<_> = self.parents.values().filter(|now| last.parents.get(&now.id) != Some(now)).collect();
        let removed: Vec<_> = last.parents.keys().filter(|id| !self.parents.contains_key(*id)).collect();
        json!({"reconcilers": self.reconcilers, "changed": changed, "removed": removed, "gaps": self.gaps})
    }
}
