//! The ConfigMaps and Secrets that a Pod's files and environment come from.

use std::collections::BTreeMap;

use serde_json::Value;

/// Each by kind and name, with whether some use of it is optional.
pub fn of(pod: &Value) -> BTreeMap<(&'static str, &str), bool> {
    let mut references = Vec::new();
    for volume in items(&pod["volumes"]) {
        for source in items(&volume["projected"]["sources"]).chain([volume]) {
            references.extend([("ConfigMap", &source["configMap"]), ("Secret", &source["secret"])]);
        }
    }
    for container in items(&pod["containers"]).chain(items(&pod["initContainers"])) {
        for source in items(&container["envFrom"]) {
            references.extend([("ConfigMap", &source["configMapRef"]), ("Secret", &source["secretRef"])]);
        }
        for source in items(&container["env"]).map(|variable| &variable["valueFrom"]) {
            references.extend([("ConfigMap", &source["configMapKeyRef"]), ("Secret", &source["secretKeyRef"])]);
        }
    }
    let mut sources = BTreeMap::new();
    for (kind, reference) in references {
        if let Some(name) =
            reference["name"].as_str().or(reference["secretName"].as_str()).filter(|name| !name.is_empty())
        {
            *sources.entry((kind, name)).or_default() |= reference["optional"] == true;
        }
    }
    sources
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
