//! Offline, every kind counts as served. In the API groups that no CRD can add to, a misspelling shows all the same.

use wasmop_model::Kind;

/// As of Kubernetes 1.34.
const KINDS: [(&str, &str); 5] = [
    (
        "v1",
        "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume \
         PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("batch/v1", "CronJob Job"),
    ("policy/v1", "PodDisruptionBudget"),
];

/// What to write instead, if Kubernetes has no such kind.
pub fn correction(kind: &Kind) -> Option<String> {
    let known = || KINDS.iter().flat_map(|(version, names)| names.split(' ').map(move |name| Kind::new(version, name)));
    if kind.group().contains('.') || known().any(|known| known.same_kind(kind)) {
        return None;
    }
    Some(match known().find(|known| known.kind.eq_ignore_ascii_case(&kind.kind)) {
        Some(meant) => format!("write {meant}"),
        None => "correct the kind or the apiVersion".into(),
    })
}
