//! Answers what the `helm` tool asks about the destination, within what the project permits.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_sdk::{Error, ErrorKind};

use super::Checkout;
use crate::api::ConditionType;
use crate::app::App;
use crate::resource::{Key, Resource, group_of};
use crate::trouble::Trouble;

const FIELDS: [&str; 4] = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"];

/// An object as a chart names it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Question {
    #[serde(flatten)]
    pub about: Reference,
    /// Whether it is about an object of the chart. Otherwise it is the chart's `lookup`.
    pub rendered: bool,
}

impl Reference {
    pub fn of(body: &Value) -> Self {
        let [api_version, kind, namespace, name] = FIELDS.map(|field| body.text(field).into());
        Self { api_version, kind, namespace, name }
    }

    pub fn names(&self, body: &Value) -> bool {
        let Self { api_version, kind, namespace, name } = self;
        FIELDS.map(|field| body.text(field)) == [api_version, kind, namespace, name]
    }

    /// Where a manifest of this name goes.
    pub fn key(&self, checkout: &Checkout) -> Result<Key, Trouble> {
        self.key_with_default(checkout, &checkout.app.spec.destination.namespace)
    }

    fn key_with_default(&self, checkout: &Checkout, default: &str) -> Result<Key, Trouble> {
        let namespace = match (self.is_namespaced(checkout)?, &*self.namespace) {
            (Some(false), _) => "",
            (_, "") => default,
            (_, given) => given,
        };
        let group = group_of(&self.api_version).into();
        Ok(Key { group, kind: self.kind.clone(), namespace: namespace.into(), name: self.name.clone() })
    }

    fn is_namespaced(&self, checkout: &Checkout) -> Result<Option<bool>, Trouble> {
        let mut kinds = checkout.discovery()?.kinds.iter();
        let served =
            kinds.find(|each| each.kind == self.kind && group_of(&each.api_version) == group_of(&self.api_version));
        Ok(served.map(|kind| kind.namespaced))
    }
}

impl Question {
    pub fn answer(self, checkout: &Checkout, warnings: &mut Vec<(ConditionType, String)>) -> Result<Value, Trouble> {
        let (app, api_version) = (checkout.app, &self.about.api_version);
        let key = if self.rendered { self.about.key(checkout)? } else { self.about.key_with_default(checkout, "")? };
        let is_in_no_namespace = key.namespace.is_empty() && self.about.is_namespaced(checkout)? != Some(false);
        let found = if key.name.is_empty() {
            list(app, api_version, &key)
        } else if is_in_no_namespace {
            Ok(Vec::new())
        } else if let Some(why) = app.forbids(&key) {
            if !self.rendered {
                warnings
                    .push((ConditionType::LookupWarning, format!("the chart's lookup of {key} finds nothing: {why}")));
            }
            Ok(Vec::new())
        } else {
            self.get(app, &key).map(Vec::from_iter)
        };
        let found = match found {
            Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
            found => found.map_err(|error| Trouble::from(error).about(format!("helm looks up {key}")))?,
        };
        let is_own = |object: &Value| app.tracking.is_ours(object) || app.children.contains_key(&object.key());
        let (own, others): (Vec<_>, Vec<_>) = found.into_iter().partition(is_own);
        Ok(json!({"question": self, "own": own, "others": others}))
    }

    fn get(&self, app: &App, key: &Key) -> Result<Option<Value>, Error> {
        // A child is as the last pass wrote it, however late a read's watch is.
        let child = app.children.get(key).map(|child| &child.object);
        let mut found = match child.filter(|object| object["apiVersion"] == self.about.api_version) {
            Some(object) => Some(object.clone()),
            None => app.read(&self.about.api_version, key, false)?,
        };
        if let Some(object @ Value::Object(_)) = found.as_mut().filter(|_| self.rendered) {
            // These change all the time, and each change would cost a render.
            crate::merge_patch::apply(object, &json!({"status": null, "metadata": {"resourceVersion": null}}));
        }
        Ok(found)
    }
}

fn list(app: &App, api_version: &str, key: &Key) -> Result<Vec<Value>, Error> {
    let namespace = if key.namespace.is_empty() { "*" } else { &key.namespace };
    let mut found: Vec<Value> = app.destination().namespace(namespace).list_kind(api_version, &key.kind, "")?;
    found.retain(|object| app.forbids(&object.key()).is_none());
    found.sort_by_cached_key(Resource::key);
    Ok(found)
}
