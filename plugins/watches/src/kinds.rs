//! What can be told of a kind with no cluster to ask.

const CLUSTER_SCOPED: &str = "apiservices certificatesigningrequests componentstatuses consolelinks consoleplugins \
    csidrivers csinodes customresourcedefinitions deviceclasses flowschemas gatewayclasses ingressclasses \
    mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations namespaces nodes \
    oauthclients persistentvolumes podsecuritypolicies priorityclasses prioritylevelconfigurations runtimeclasses \
    securitycontextconstraints storageclasses validatingadmissionpolicies validatingadmissionpolicybindings \
    validatingwebhookconfigurations volumeattachments volumeattributesclasses volumesnapshotclasses \
    volumesnapshotcontents";

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["ss", "us", "is", "x", "z", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => singular + "es",
        // Such as Endpoints.
        _ if singular.ends_with('s') => singular,
        _ => singular + "s",
    }
}

/// By custom, the name of a kind such as ClusterRole or ClusterIssuer says so.
pub fn is_cluster_scoped(plural: &str) -> bool {
    (plural.starts_with("cluster") && plural != "clusters") || CLUSTER_SCOPED.split(' ').any(|name| name == plural)
}

/// Whether the group is Kubernetes' own, in which a project cannot define a kind.
pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}
