//! The other Applications, for a Namespace that several of them use.

use std::collections::BTreeSet;

use argo_settings::names::API_VERSION;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmop_sdk::{Error, ErrorKind};

use crate::app::App;
use crate::resource::{Key, Resource};
use crate::trouble::Trouble;

/// Only what tells where an Application's objects are: there may be thousands to read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Neighbour {
    metadata: Key,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    destination: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    resources: Option<Vec<Key>>,
}

impl App<'_> {
    /// Why a Namespace must stay for another Application, if it must.
    pub fn neighbour_in(&self, namespace: &str) -> Result<Option<String>, Trouble> {
        let listed: Vec<Neighbour> = match self.applications() {
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
            Err(error) => return Ok(Some(format!("other Applications may have objects in it ({})", error.message))),
            Ok(listed) => listed,
        };
        let users = listed.iter().filter(|other| self.shares(namespace, other));
        Ok(users.map(|other| &other.metadata.name).min().map(|name| format!("the Application {name} uses it")))
    }

    /// All that are served, this one among them.
    pub fn applications<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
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

    fn shares(&self, namespace: &str, other: &Neighbour) -> bool {
        let (own, destination) = (self.object.key(), &other.spec.destination);
        let cluster = self.settings.destination(destination.text("/server"), destination.text("/name"));
        let uses = |key: &Key| key.namespace == namespace || key.is_namespace() && key.name == namespace;
        // One that has not listed its objects yet may be about to make them.
        let is_there =
            other.status.resources.as_ref().map_or(destination["namespace"] == namespace, |keys| keys.iter().any(uses));
        (&other.metadata.namespace, &other.metadata.name) != (&own.namespace, &own.name)
            && cluster.is_ok_and(|cluster| cluster.server == self.cluster.server)
            && is_there
    }
}
