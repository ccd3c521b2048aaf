//! All Reconcilers and their parents.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};
use wasmop_cluster::Filter;
use wasmop_model::marks::PREVIEW_PREFIX;
use wasmop_model::reconciler::Target;
use wasmop_model::{Object, ObjectId};

use crate::masking::masked;
use crate::served::{Liveness, Served, serving};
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
    /// Where it looked, if the caller may not look everywhere.
    namespaces: Option<BTreeSet<String>>,
    stale_kinds: BTreeSet<(String, String)>,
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
            if served.unnamed_failures > 0 {
                let what = format!("which {} more parents of {} fail", served.unnamed_failures, served.name);
                self.note(Gap::unavailable(what, "its status has no room for their names; the host's log has them"));
            }
        }
        let namespaces =
            (self.has_refusals_since(0) && self.viewer.only_namespace.is_none()).then(|| self.namespaces());
        if let Some(namespaces) = &namespaces
            && reconcilers.iter().all(|served| served.is_hidden && served.host == Liveness::Unknown)
        {
            let what = format!("parents outside {}", Vec::from_iter(namespaces.clone()).join(", "));
            self.note(Gap::forbidden(
                what,
                "without the Reconcilers they are looked for only in the namespaces that you name",
            ));
        }
        let (gaps, stale_kinds) = (self.gaps.clone(), self.stale_kinds.clone());
        let mut overview = Overview { reconcilers, gaps, namespaces, stale_kinds, ..Overview::default() };
        let same_rules = overview.rules().eq(last.rules()) && overview.stale_kinds == last.stale_kinds;
        let changed = overview.failures_since(last);
        for object in objects {
            if overview.read.contains_key(&object.uid) {
                continue;
            }
            let summary = match last.read.get(&object.uid) {
                Some((known, summary))
                    if same_rules && Arc::ptr_eq(known, &object) && !changed.contains(&*object.name) =>
                {
                    summary.clone()
                }
                _ => {
                    let parent = masked(&object);
                    let serving = serving(&overview.reconcilers, &parent);
                    (!serving.is_empty()).then(|| {
                        let mut summary = Summary::of(&parent, &serving);
                        self.mark_if_stale(&mut summary, "");
                        Arc::new(summary)
                    })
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
        let viewer = self.viewer.clone();
        let filter =
            Filter { labels: target.label_selector(), without_annotations: Some(PREVIEW_PREFIX), ..Filter::default() };
        let Some(resource) = self.resource(&viewer.home, &target.kind()).await else { return Vec::new() };
        let namespaces = match (viewer.only_namespace.clone(), target.exact_namespaces()) {
            (Some(_), _) if !resource.namespaced => Vec::new(),
            (Some(only), Some(served)) if !served.contains(&only) => Vec::new(),
            (Some(only), _) => vec![only],
            (None, Some(served)) if resource.namespaced => served.to_vec(),
            (None, _) => return self.list_everywhere(&resource, filter, self.namespaces()).await,
        };
        self.list_in(&resource, filter, namespaces).await
    }
}

impl Overview {
    /// All that a parent's summary depends on, besides the parent and its failure.
    fn rules(&self) -> impl Iterator<Item = impl PartialEq> {
        self.reconcilers.iter().map(|served| (&served.name, &served.report, &served.declared, &served.idle_shards))
    }

    /// The names of the parents whose entry in a Reconciler's failures has come, gone or changed.
    fn failures_since(&self, last: &Self) -> HashSet<String> {
        let [now, before] = [self, last]
            .map(|overview| overview.reconcilers.iter().flat_map(|served| &served.failures).collect::<HashSet<_>>());
        now.symmetric_difference(&before).map(|((_, name), _)| name.clone()).collect()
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

    /// How many parents look well only because nothing newer is known of them.
    pub fn stale(&self) -> usize {
        self.parents.values().filter(|parent| parent.stale && !parent.needs_attention()).count()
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
        json!({"reconcilers": self.reconcilers, "changed": changed, "removed": removed, "gaps": self.gaps, "namespaces": self.namespaces})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing(parents: &[(&str, &str)]) -> Overview {
        let first: Value = parents.iter().map(|(name, message)| json!({"name": name, "message": message})).collect();
        let served = Served::read(&json!({"status": {"failures": {"first": first}}}), None);
        Overview { reconcilers: vec![served], ..Overview::default() }
    }

    #[test]
    fn a_change_of_failures_has_only_those_parents_read_again() {
        let last = failing(&[("mended", "a"), ("same", "a"), ("worse", "a")]);
        let now = failing(&[("new", "a"), ("same", "a"), ("worse", "b")]);
        assert!(now.rules().eq(last.rules()));
        assert_eq!(now.failures_since(&last), ["mended", "new", "worse"].map(String::from).into());
    }
}
