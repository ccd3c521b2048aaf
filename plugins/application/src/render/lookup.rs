//! Answers what the `helm` tool asks about the destination, within what the project permits.

use helm_tool::{Answer, Question, Reference};
use serde_json::{Value, json};
use wasmop_sdk::{Error, ErrorKind};

use super::Checkout;
use crate::api::ConditionType;
use crate::app::App;
use crate::resource::{Key, Resource, group_of};
use crate::trouble::Trouble;

/// Where a manifest of this name goes.
pub fn key(reference: &Reference, checkout: &Checkout) -> Result<Key, Trouble> {
    key_with_default(reference, checkout, &checkout.app.spec.destination.namespace)
}

fn key_with_default(reference: &Reference, checkout: &Checkout, default: &str) -> Result<Key, Trouble> {
    let namespace = match (is_namespaced(reference, checkout)?, &*reference.namespace) {
        (Some(false), _) => "",
        (_, "") => default,
        (_, given) => given,
    };
    let group = group_of(&reference.api_version).into();
    Ok(Key { group, kind: reference.kind.clone(), namespace: namespace.into(), name: reference.name.clone() })
}

fn is_namespaced(reference: &Reference, checkout: &Checkout) -> Result<Option<bool>, Trouble> {
    let (mut kinds, group) = (checkout.discovery()?.kinds.iter(), group_of(&reference.api_version));
    let served = kinds.find(|each| each.kind == reference.kind && group_of(&each.api_version) == group);
    Ok(served.map(|kind| kind.namespaced))
}

pub fn answer(
    question: &Question,
    checkout: &Checkout,
    warnings: &mut Vec<(ConditionType, String)>,
) -> Result<Answer, Trouble> {
    let (app, api_version) = (checkout.app, &question.about.api_version);
    let key = if question.rendered {
        key(&question.about, checkout)?
    } else {
        key_with_default(&question.about, checkout, "")?
    };
    let is_in_no_namespace = key.namespace.is_empty() && is_namespaced(&question.about, checkout)? != Some(false);
    let found = if key.name.is_empty() {
        list(app, api_version, &key)
    } else if is_in_no_namespace {
        Ok(Vec::new())
    } else if let Some(why) = app.forbids(&key) {
        if !question.rendered {
            warnings.push((ConditionType::LookupWarning, format!("the chart's lookup of {key} finds nothing: {why}")));
        }
        Ok(Vec::new())
    } else {
        get(question, app, &key).map(Vec::from_iter)
    };
    let found = match found {
        Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
        found => found.map_err(|error| Trouble::from(error).about(format!("helm looks up {key}")))?,
    };
    let is_own = |object: &Value| app.tracking.is_ours(object) || app.children.contains_key(&object.key());
    let (own, others): (Vec<_>, Vec<_>) = found.into_iter().partition(is_own);
    Ok(Answer { own, others })
}

fn get(question: &Question, app: &App, key: &Key) -> Result<Option<Value>, Error> {
    // A child is as the last pass wrote it, however late a read's watch is.
    let child = app.children.get(key).map(|child| &child.object);
    let mut found = match child.filter(|object| object["apiVersion"] == question.about.api_version) {
        Some(object) => Some(object.clone()),
        None => app.read(&question.about.api_version, key, false)?,
    };
    if let Some(object @ Value::Object(_)) = found.as_mut().filter(|_| question.rendered) {
        // These change all the time, and each change would cost a render.
        crate::merge_patch::apply(object, &json!({"status": null, "metadata": {"resourceVersion": null}}));
    }
    Ok(found)
}

fn list(app: &App, api_version: &str, key: &Key) -> Result<Vec<Value>, Error> {
    let namespace = if key.namespace.is_empty() { "*" } else { &key.namespace };
    let mut found: Vec<Value> = app.destination().namespace(namespace).list_kind(api_version, &key.kind, "")?;
    found.retain(|object| app.forbids(&object.key()).is_none());
    found.sort_by_cached_key(Resource::key);
    Ok(found)
}
