//! What is not deleted although a sync option, a hook policy or the sources would have it go.

use argo_settings::names::RESOURCES_FINALIZER;
use serde_json::Value;

use crate::options::SyncOptions;
use crate::resource::{HookDeletion, Key, Resource, items};

const STORES: [(&str, &str); 7] = [
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("argoproj.io", "ApplicationSet"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
];

/// Whether deleting it destroys what making it again would not bring back.
pub fn holds_data(object: &Value) -> bool {
    let key = object.key();
    let mut finalizers = items(&object["metadata"]["finalizers"]).filter_map(Value::as_str);
    STORES.iter().any(|(group, kind)| key.is(group, kind))
        || key.is("apps", "StatefulSet")
            && object.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
        || key.is("argoproj.io", "Application") && finalizers.any(|name| name.starts_with(RESOURCES_FINALIZER))
}

pub fn is_kept_by_helm(object: &Value) -> bool {
    object.annotation("helm.sh/resource-policy").trim().eq_ignore_ascii_case("keep")
}

/// Whether an object's own annotation has this sync option.
pub fn asks_for(object: &Value, option: &str) -> bool {
    SyncOptions::new(&[]).of(object).on(option)
}

/// Whether a hook goes at this point.
pub fn hook_goes(hook: &Value, when: HookDeletion) -> bool {
    let policies = hook.deletion_policies();
    if !holds_data(hook) {
        return policies.contains(&when) || policies.is_empty() && when == HookDeletion::BeforeCreation;
    }
    // Charts rely on Helm, which never deletes a CRD under its policies.
    let is_helms_crd = hook.key().is_crd() && hook.annotation("argocd.argoproj.io/hook-delete-policy").is_empty();
    policies.contains(&when) && !is_helms_crd && !is_kept_by_helm(hook)
}

/// Says that an object stays, why, and how to let it go.
pub fn notice(key: &Key, why: &str) -> String {
    let Key { group, kind, namespace, name } = key;
    let resource = format!("{}.{group}", kind.to_lowercase());
    let place = if namespace.is_empty() { String::new() } else { format!(" -n {namespace}") };
    let command = format!("kubectl delete {} {name}{place}", resource.trim_end_matches('.'));
    format!("{key} is not deleted, since {why}; to delete it, run on the destination: {command}")
}
