//! The set's Applications as they are now.

use std::collections::BTreeMap;

use argo_settings::names::API_VERSION;
use serde_json::{Value, json};
use wasmop_sdk::Context;

use crate::ApplicationSet;
use crate::problem::{Problem, Reason};

pub struct Existing<'a> {
    set: &'a ApplicationSet,
    context: &'a Context,
    children: BTreeMap<&'a str, &'a Value>,
    /// Owned by the set but not yet its children: Argo CD made them. None until they are looked for.
    inherited: Option<BTreeMap<String, Value>>,
}

impl<'a> Existing<'a> {
    pub fn of(set: &'a ApplicationSet, context: &'a Context) -> Self {
        let objects = context.children().iter().filter(|child| !child.adopting).map(|child| &child.object);
        let children = objects.filter_map(|object| Some((object["metadata"]["name"].as_str()?, object))).collect();
        Self { set, context, children, inherited: None }
    }

    /// Looks only where the status points. Listing the namespace would wake every set whenever
    /// any Application changed.
    pub fn find_inherited(&mut self) -> Result<(), Problem> {
        let mut inherited = BTreeMap::new();
        for name in self.set.status.iter().flat_map(|status| status.names()).filter(|name| self.child(name).is_none()) {
            if let Some(object) = self.read(name)?
                && let Some(owners) = object["metadata"]["ownerReferences"].as_array()
                && owners
                    .iter()
                    .any(|owner| owner["controller"] == true && owner["uid"] == json!(self.set.metadata.uid))
            {
                inherited.insert(name.to_owned(), object);
            }
        }
        self.inherited = Some(inherited);
        Ok(())
    }

    pub fn child(&self, name: &str) -> Option<&'a Value> {
        self.children.get(name).copied()
    }

    pub fn children(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.children.iter().map(|(name, object)| (*name, *object))
    }

    /// The children, and then those that are inherited.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.children().chain(self.inherited.iter().flatten().map(|(name, live)| (name.as_str(), live)))
    }

    /// The set's Application of this name, unless it is being deleted.
    pub fn standing(&self, name: &str) -> Option<&Value> {
        let found = self.child(name).or_else(|| self.inherited.as_ref()?.get(name));
        found.filter(|live| live["metadata"]["deletionTimestamp"].is_null())
    }

    pub fn inherited(&self) -> Option<&BTreeMap<String, Value>> {
        self.inherited.as_ref()
    }

    /// The Application of this name, whoever it belongs to.
    pub fn read(&self, name: &str) -> Result<Option<Value>, Problem> {
        let found = self.context.cluster().get_kind(API_VERSION, "Application", name);
        found.map_err(|error| Problem::from(error).during(Reason::Update))
    }
}

/// A manifest that only names an Application.
pub fn named(name: &str) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "Application", "metadata": {"name": name}})
}
