//! What happens to manifests after rendering, whatever made them.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wasmop_sdk::Discovery;

use super::{Manifest, Rendered, predecessor};
use crate::api::ConditionType;
use crate::app::App;
use crate::resource::{Key, Resource, group_of, items};
use crate::trouble::Trouble;

/// Left in manifests by `kubectl get -o yaml`.
const SERVER_FIELDS: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

/// Whether a document is an object, or a List of them.
pub fn check(body: &Value) -> Result<(), String> {
    if is_list(body) {
        return items(&body["items"]).try_for_each(check);
    }
    if let Some(field) = ["kind", "apiVersion"].iter().find(|field| body[field].as_str().is_none_or(str::is_empty)) {
        return Err(format!("an object has no {field}"));
    }
    let (kind, name) = (body.text("/kind"), body.text("/metadata/name"));
    if name.is_empty() && (!body.is_hook() || body.text("/metadata/generateName").is_empty()) {
        return Err(format!("a {kind} has no metadata.name that is a string; only a hook may use generateName"));
    }
    if !(body["metadata"]["namespace"].is_string() || body["metadata"]["namespace"].is_null()) {
        return Err(format!("{kind} {name}: metadata.namespace must be a string; put it in quotes"));
    }
    for field in ["labels", "annotations"] {
        let wrong = match &body["metadata"][field] {
            Value::Object(map) => map.iter().find(|(_, value)| !value.is_string() && !value.is_null()),
            Value::Null => None,
            _ => return Err(format!("{kind} {name}: metadata.{field} must be a map")),
        };
        if let Some((key, _)) = wrong {
            return Err(format!("{kind} {name}: metadata.{field}.{key} must be a string; put it in quotes"));
        }
    }
    Ok(())
}

pub fn normalize(app: &App, discovery: &Discovery, mut rendered: Rendered) -> Result<Rendered, Trouble> {
    let mut flat = Vec::new();
    for manifest in std::mem::take(&mut rendered.manifests) {
        check(&manifest.body).map_err(Trouble::content)?;
        flatten(manifest, &mut flat);
    }
    let scopes = scopes(discovery, &flat);
    let mut places = BTreeMap::new();
    for mut manifest in flat {
        let Key { group, kind, .. } = manifest.body.key();
        tidy(&mut manifest);
        place(&mut manifest.body, scopes.get(&(group, kind)).copied(), &app.spec.destination.namespace)?;
        app.options().of(&manifest.body).check().map_err(|why| Trouble::content(why).about(manifest.body.key()))?;
        let key = manifest.body.key();
        manifest.key = key.clone();
        if app.excludes(&key) {
            let warning = format!("{key} is of a kind that is not managed, and is left out");
            rendered.warnings.push((ConditionType::ExcludedResourceWarning, warning));
            continue;
        }
        if let Some(warning) = predecessor::keep_stopped(app, &mut manifest)? {
            rendered.warnings.push((ConditionType::StoppedControllerWarning, warning));
        }
        app.tracking.mark(&mut manifest.body);
        let next = rendered.manifests.len();
        let index = if key.name.is_empty() { next } else { *places.entry(key.clone()).or_insert(next) };
        match rendered.manifests.get_mut(index) {
            Some(earlier) => {
                *earlier = manifest;
                let warning = format!("{key} appears more than once; the last one is used");
                rendered.warnings.push((ConditionType::RepeatedResourceWarning, warning));
            }
            None => rendered.manifests.push(manifest),
        }
    }
    Ok(rendered)
}

fn is_list(body: &Value) -> bool {
    body.text("/kind").ends_with("List") && body.get("items").is_some_and(|items| items.is_array() || items.is_null())
}

fn flatten(mut manifest: Manifest, flat: &mut Vec<Manifest>) {
    if !is_list(&manifest.body) {
        flat.push(manifest);
    } else if let Value::Array(items) = manifest.body["items"].take() {
        items.into_iter().for_each(|body| flatten(Manifest { body, ..manifest.clone() }, flat));
    }
}

/// Whether each rendered group and kind is namespaced, including those whose CRD is yet to be applied.
fn scopes(discovery: &Discovery, manifests: &[Manifest]) -> BTreeMap<(String, String), bool> {
    let crds = manifests.iter().map(|manifest| &manifest.body).filter(|body| body.key().is_crd());
    let coming =
        crds.map(|crd| (crd.text("/spec/group"), crd.text("/spec/names/kind"), crd.text("/spec/scope") != "Cluster"));
    let rendered: BTreeSet<_> = manifests.iter().map(|manifest| manifest.body.text("/kind")).collect();
    let served = discovery.kinds.iter().filter(|kind| rendered.contains(&*kind.kind));
    let served = served.map(|kind| (group_of(&kind.api_version), &*kind.kind, kind.namespaced));
    coming.chain(served).map(|(group, kind, namespaced)| ((group.into(), kind.into()), namespaced)).collect()
}

fn tidy(Manifest { body, string_data, .. }: &mut Manifest) {
    let is_secret = body.key().is("", "Secret");
    let Some(fields) = body.as_object_mut() else { return };
    fields.remove("status");
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|name, value| !value.is_null() && !SERVER_FIELDS.contains(&name.as_str()));
        let values = metadata.values_mut().filter_map(Value::as_object_mut).flat_map(|map| map.values_mut());
        values.filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
    // The live Secret has only `data`, and that is what ignoreDifferences names.
    let all_text = body["stringData"].as_object().is_some_and(|plain| plain.values().all(Value::is_string));
    if is_secret
        && all_text
        && (body["data"].is_object() || body["data"].is_null())
        && let Some(Value::Object(plain)) = body.as_object_mut().and_then(|fields| fields.remove("stringData"))
    {
        for (key, text) in plain {
            body["data"][&key] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
            string_data.push(key);
        }
    }
}

fn place(body: &mut Value, namespaced: Option<bool>, default: &str) -> Result<(), Trouble> {
    let has_none = body.text("/metadata/namespace").is_empty();
    match namespaced {
        Some(false) => drop(body["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"))),
        Some(true) if has_none && default.is_empty() => {
            return Err(Trouble::spec(format!("{} has no namespace; set spec.destination.namespace", body.key())));
        }
        _ if has_none && !default.is_empty() => body["metadata"]["namespace"] = default.into(),
        _ => {}
    }
    Ok(())
}
