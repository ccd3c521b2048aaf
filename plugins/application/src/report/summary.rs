//! `status.summary`: the images that the objects run, and the URLs that lead to them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::api::Summary;
use crate::live::Live;
use crate::resource::{Resource, images, items};

pub fn of(objects: &[&Live]) -> Summary {
    let images: BTreeSet<_> = objects.iter().flat_map(|live| images(&live.object)).map(String::from).collect();
    let urls: BTreeSet<_> = objects.iter().flat_map(|live| urls(&live.object)).collect();
    Summary { images: images.into_iter().collect(), external_urls: urls.into_iter().collect() }
}

fn urls(object: &Value) -> Vec<String> {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let links = annotations.filter(|(name, _)| name.starts_with("link.argocd.argoproj.io/"));
    let mut urls: Vec<String> = links.filter_map(|(_, url)| url.as_str()).map(Into::into).collect();
    if object.key().is("networking.k8s.io", "Ingress") {
        for rule in items(&object["spec"]["rules"]).filter(|rule| rule["host"].is_string()) {
            let secure =
                items(&object["spec"]["tls"]).any(|tls| items(&tls["hosts"]).any(|host| *host == rule["host"]));
            let (scheme, host) = (if secure { "https" } else { "http" }, rule.text("/host"));
            urls.extend(items(&rule["http"]["paths"]).map(|path| format!("{scheme}://{host}{}", path.text("/path"))));
        }
    }
    urls
}
