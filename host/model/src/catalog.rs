//! The kinds that a cluster serves.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube_core::discovery::v2::{APIGroupDiscovery, APIResourceDiscovery};

use crate::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub kind: Kind,
    pub plural: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
    pub has_status: bool,
    pub watchable: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Catalog {
    pub version: String,
    /// By API group, the preferred version first.
    groups: BTreeMap<String, Vec<Arc<Resource>>>,
    /// The `apiVersion`s whose aggregated server does not answer, each with the kinds that it was last known to have.
    unanswered: BTreeMap<String, Vec<Arc<Resource>>>,
}

/// Built-in kinds that are in no namespace, for when there is no cluster to ask.
const CLUSTER_SCOPED: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding CSIDriver CSINode \
    CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass \
    ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration \
    VolumeAttachment VolumeAttributesClass";

impl Resource {
    /// What a cluster would most likely say of a kind.
    pub fn guess(kind: &Kind) -> Self {
        let name = kube_core::GroupVersionKind::gvk(kind.group(), kind.version(), &kind.kind);
        Self {
            kind: kind.clone(),
            plural: kube_core::ApiResource::from_gvk(&name).plural,
            namespaced: !CLUSTER_SCOPED.split(' ').any(|name| name == kind.kind),
            short_names: Vec::new(),
            has_status: true,
            watchable: true,
        }
    }

    fn discovered(api_version: &str, found: APIResourceDiscovery) -> Option<Self> {
        Some(Self {
            kind: Kind::new(api_version, &found.response_kind?.kind?),
            plural: found.resource?,
            short_names: found.short_names,
            namespaced: found.scope? == "Namespaced",
            has_status: found.subresources.iter().any(|part| part.subresource.as_deref() == Some("status")),
            watchable: found.verbs.iter().any(|verb| verb == "watch"),
        })
    }
}

impl Catalog {
    pub fn discovered(
        version: String,
        groups: impl Iterator<Item = APIGroupDiscovery>,
        previous: Option<&Self>,
    ) -> Self {
        let mut catalog = Self { version, ..Self::default() };
        for group in groups {
            let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            for served in group.versions {
                let api_version = format!("{name}/{}", served.version.unwrap_or_default());
                let api_version = api_version.trim_start_matches('/');
                let found = served.resources.into_iter().filter_map(|found| Resource::discovered(api_version, found));
                let mut found: Vec<_> = found.map(Arc::new).collect();
                if served.freshness.as_deref() != Some("Stale") {
                    catalog.groups.entry(name.clone()).or_default().extend(found);
                    continue;
                }
                if let Some(previous) = previous.filter(|_| found.is_empty()) {
                    found.extend(previous.last_known().filter(|known| known.kind.api_version == api_version).cloned());
                }
                catalog.unanswered.insert(api_version.into(), found);
            }
        }
        catalog
    }

    pub fn of(version: &str, resources: impl Iterator<Item = Resource>) -> Self {
        let mut catalog = Self { version: version.into(), ..Self::default() };
        resources.for_each(|resource| {
            catalog.groups.entry(resource.kind.group().into()).or_default().push(Arc::new(resource))
        });
        catalog
    }

    pub fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.groups.values().flatten()
    }

    /// One version of each kind that can be watched.
    pub fn watchable_kinds(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let is_preferred = |resource: &Arc<Resource>| {
            self.preferred(resource.kind.group(), &resource.kind.kind).is_some_and(|first| first == *resource)
        };
        self.resources().filter(move |resource| resource.watchable && is_preferred(resource))
    }

    /// The resources, with those that an API had before it stopped answering.
    pub fn last_known(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.resources().chain(self.unanswered.values().flatten())
    }

    /// The `apiVersion`s that do not answer, and whose kinds were never seen.
    pub fn unknown(&self) -> impl Iterator<Item = &str> {
        self.unanswered.iter().filter(|(_, kinds)| kinds.is_empty()).map(|(api_version, _)| api_version.as_str())
    }

    fn find(&self, group: &str, matches: impl Fn(&Resource) -> bool) -> Option<Arc<Resource>> {
        self.groups.get(group)?.iter().find(|resource| matches(resource)).cloned()
    }

    pub fn exact(&self, kind: &Kind) -> Option<Arc<Resource>> {
        self.find(kind.group(), |resource| resource.kind == *kind)
    }

    pub fn preferred(&self, group: &str, kind: &str) -> Option<Arc<Resource>> {
        self.find(group, |resource| resource.kind.kind == kind)
    }

    pub fn by_plural(&self, group: &str, plural: &str) -> Option<Arc<Resource>> {
        self.find(group, |resource| resource.plural == plural)
    }

    pub fn is_unanswered(&self, group: &str) -> bool {
        self.unanswered.keys().any(|api_version| Kind::new(api_version, "").group() == group)
    }
}
