//! A call's children. They stay text until the plugin looks, since most read one field or none.

use std::cell::OnceCell;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::failure::typed;
use crate::{Cluster, Failure, Health, Result};

/// A child as it is now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Child {
    /// The live object, without `managedFields`.
    pub object: Value,
    /// None if its kind has no notion of health.
    pub health: Option<Health>,
    /// None for the parent's cluster.
    pub cluster: Option<Cluster>,
    /// The wave it was applied in.
    pub wave: i32,
    /// It is no child yet: the plugin has asked to adopt it, and nothing has been written to it.
    pub adopting: bool,
}

#[derive(Default)]
pub(crate) struct Children {
    given: Vec<Unparsed>,
    parsed: OnceCell<Vec<Child>>,
    unreadable: OnceCell<Failure>,
}

struct Unparsed {
    object: String,
    identity: OnceCell<Identity>,
    health: Option<Health>,
    cluster: Option<Box<Cluster>>,
    wave: i32,
    adopting: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ChildOptions {
    pub cluster: Option<Cluster>,
    pub wave: i32,
    pub adopting: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    api_version: String,
    kind: String,
    metadata: Named,
}

#[derive(Default, Deserialize)]
struct Named {
    name: String,
}

impl Child {
    /// A child on the parent's cluster, for tests.
    pub fn new(object: Value, health: Option<Health>) -> Self {
        Self { object, health, cluster: None, wave: 0, adopting: false }
    }
}

impl Children {
    pub fn push(&mut self, object: String, health: Option<Health>, options: ChildOptions) {
        let ChildOptions { cluster, wave, adopting } = options;
        let cluster = cluster.map(Box::new);
        self.given.push(Unparsed { object, identity: OnceCell::new(), health, cluster, wave, adopting });
    }

    pub fn all(&self) -> &[Child] {
        let parse = |child: &Unparsed| Child {
            object: serde_json::from_str(&child.object).unwrap_or_else(|error| {
                self.unreadable.get_or_init(|| Failure::transient(format!("a child cannot be read: {error}")));
                Value::Null
            }),
            health: child.health.clone(),
            cluster: child.cluster.as_deref().cloned(),
            wave: child.wave,
            adopting: child.adopting,
        };
        self.parsed.get_or_init(|| self.given.iter().map(parse).collect())
    }

    pub fn find<T: DeserializeOwned>(&self, api_version: &str, kind: &str, name: &str) -> Result<Option<T>> {
        let found = self.given.iter().find(|child| {
            let own = child.identity.get_or_init(|| serde_json::from_str(&child.object).unwrap_or_default());
            own.api_version == api_version && own.kind == kind && own.metadata.name == name
        });
        found.map(|child| typed(kind, &mut serde_json::Deserializer::from_str(&child.object))).transpose()
    }

    /// Fails if the plugin was shown a child without its content, so that its answer is not acted on.
    pub fn check(&self) -> Result<()> {
        self.unreadable.get().cloned().map_or(Ok(()), Err)
    }
}
