//! The kinds that are not managed: `resource.exclusions` and `resource.inclusions`.

use argo_settings::Glob;
use serde::Deserialize;

use crate::resource::Key;

const ALWAYS: [(&str, &str); 4] =
    [("", "Event"), ("events.k8s.io", "*"), ("metrics.k8s.io", "*"), ("coordination.k8s.io", "Lease")];

/// From the `argocd-cm` of Argo CD's stock installation.
const STOCK: [(&str, &str); 10] = [
    ("", "Endpoints"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("authentication.k8s.io", "SelfSubjectReview"),
    ("authentication.k8s.io", "TokenReview"),
    ("authorization.k8s.io", "LocalSubjectAccessReview"),
    ("authorization.k8s.io", "SelfSubjectAccessReview"),
    ("authorization.k8s.io", "SelfSubjectRulesReview"),
    ("authorization.k8s.io", "SubjectAccessReview"),
    ("cert-manager.io", "CertificateRequest"),
];

/// The default is for a cluster with no `argocd-cm`.
#[derive(Default)]
pub struct Exclusions {
    replaces_stock: bool,
    excluded: Vec<Filter>,
    included: Vec<Filter>,
}

/// An empty list matches everything.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Filter {
    api_groups: Vec<Glob>,
    kinds: Vec<String>,
    clusters: Vec<Glob>,
}

impl Exclusions {
    pub fn new(excluded: Vec<Filter>, included: Vec<Filter>) -> Self {
        Self { replaces_stock: true, excluded, included }
    }

    pub fn covers(&self, key: &Key, server: &str) -> bool {
        let is_listed = |&(group, kind): &(&str, &str)| key.group == group && (kind == "*" || key.kind == kind);
        if ALWAYS.iter().any(is_listed) || !self.replaces_stock && STOCK.iter().any(is_listed) {
            return true;
        }
        let matches = |filter: &Filter| filter.matches(key, server);
        let has_inclusions = self.included.iter().any(|filter| admits(&filter.clusters, server));
        self.excluded.iter().any(matches) || has_inclusions && !self.included.iter().any(matches)
    }
}

impl Filter {
    fn matches(&self, key: &Key, server: &str) -> bool {
        let has_kind = self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == "*" || *kind == key.kind);
        has_kind && admits(&self.api_groups, &key.group) && admits(&self.clusters, server)
    }
}

fn admits(globs: &[Glob], text: &str) -> bool {
    globs.is_empty() || globs.iter().any(|glob| glob.matches(text))
}
