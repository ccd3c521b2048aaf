//! The other Applications of the same destination cluster.

use std::collections::BTreeSet;

use argo_settings::names::API_VERSION;
use serde::Deserialize;
use serde_json::Value;
use wasmop_sdk::{Error, ErrorKind};

use crate::api::Source;
use crate::app::App;
use crate::resource::{Key, Resource, items};
use crate::trouble::Trouble;

/// Only what tells where an Application's objects are and come from: there may be thousands to read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Neighbour {
    pub metadata: Value,
    spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    destination: Value,
    source: Value,
    sources: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub sync: Value,
    pub resources: Value,
    pub conditions: Value,
}

impl Neighbour {
    pub fn name(&self) -> &str {
        self.metadata.text("/name")
    }

    pub fn sources(&self) -> Vec<Source> {
        let Spec { source, sources, .. } = &self.spec;
        let given = if sources[0].is_null() { vec![source] } else { items(sources).collect() };
        given.into_iter().map(|source| Source::deserialize(source).unwrap_or_default()).collect()
    }

    fn uses(&self, namespace: &str) -> bool {
        // One that has not listed its objects yet may be about to make them.
        if self.status.resources.is_null() {
            return self.spec.destination["namespace"] == namespace;
        }
        let mut keys = items(&self.status.resources).filter_map(|entry| Key::deserialize(entry).ok());
        keys.any(|key| key.namespace == namespace || key.is_namespace() && key.name == namespace)
    }
}

impl App<'_> {
    /// Why a Namespace must stay for another Application, if it must.
    pub fn neighbour_in(&self, namespace: &str) -> Result<Option<String>, Trouble> {
        let listed = match self.neighbours() {
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
            Err(error) => return Ok(Some(format!("other Applications may have objects in it ({})", error.message))),
            Ok(listed) => listed,
        };
        let users = listed.iter().filter(|other| other.uses(namespace));
        Ok(users.map(Neighbour::name).min().map(|name| format!("the Application {name} uses it")))
    }

    pub fn neighbours(&self) -> Result<Vec<Neighbour>, Error> {
        let served = self.config.served();
        let is_glob = |pattern: &&str| pattern.contains(['*', '?', '[', '{', '/']);
        let places: BTreeSet<_> = if served.patterns().iter().any(is_glob) {
            ["*"].into()
        } else {
            served.patterns().iter().copied().collect()
        };
        let mut listed = Vec::new();
        for place in places {
            listed.extend(self.context.cluster().namespace(place).list_kind(API_VERSION, "Application", "")?);
        }
        listed.retain(|other| self.is_beside(other));
        Ok(listed)
    }

    /// Whether the Application that a tracking mark names is known to be gone.
    pub fn is_gone(&self, instance: &str) -> bool {
        let (namespace, name) = instance.split_once('_').unwrap_or((&self.config.control_plane_namespace, instance));
        matches!(
            self.context.cluster().namespace(namespace).get_kind::<Neighbour>(API_VERSION, "Application", name),
            Ok(None)
        )
    }

    fn is_beside(&self, other: &Neighbour) -> bool {
        let (own, destination) = (self.object.key(), &other.spec.destination);
        let cluster = self.settings.destination(destination.text("/server"), destination.text("/name"));
        (other.metadata.text("/namespace"), other.name()) != (&own.namespace, &own.name)
            && cluster.is_ok_and(|cluster| cluster.server == self.cluster.server)
    }
}
