//! An object as it is on the destination, whether or not it is a child yet.

use std::borrow::Cow;

use serde_json::Value;
use wasmop_sdk::{Child, Error, ErrorKind, Health};

use crate::app::App;
use crate::resource::{Key, Resource, items};

#[derive(Clone)]
pub struct Live<'a> {
    pub object: Cow<'a, Value>,
    /// As the host sees it. See `assess`.
    pub health: Option<Health>,
    pub is_child: bool,
}

#[derive(Clone)]
pub enum Lookup<'a> {
    Found(Live<'a>),
    Absent,
    /// The cluster does not serve its kind.
    Unserved,
}

impl<'a> From<&'a Child> for Live<'a> {
    fn from(child: &'a Child) -> Self {
        Self { object: Cow::Borrowed(&child.object), health: child.health.clone(), is_child: true }
    }
}

impl Live<'_> {
    /// Its health by the scripts and rules. None if it has no notion of health.
    pub fn assess(&self, app: &App) -> Option<Health> {
        app.assessor.health(&self.object, self.health.as_ref())
    }

    pub fn has_owners(&self) -> bool {
        items(&self.object["metadata"]["ownerReferences"]).next().is_some()
    }

    /// Whether it should become a child even though it needs no change.
    pub fn awaits_adoption(&self, app: &App) -> bool {
        // A CRD carries no tracking mark, so several Applications may hold the same one.
        let free_crd = self.object.key().is_crd() && self.object.annotation("wasmop.dev/child").is_empty();
        let controlled = items(&self.object["metadata"]["ownerReferences"]).any(|owner| owner["controller"] == true);
        !self.is_child
            && !controlled
            && !self.object.is_being_deleted()
            && (free_crd || app.tracking.is_ours(&self.object))
    }

    /// The other Application that looks after this Namespace. Any number may ship one.
    pub fn namespace_keeper(&self, app: &App) -> Option<&str> {
        let is_namespace = self.object.key().is_namespace() && !self.object.is_being_deleted();
        app.tracking.rival(&self.object).filter(|rival| is_namespace && !app.is_gone(rival))
    }

    /// Whether it is the Application's to delete, in order to make it anew.
    pub fn may_be_remade(&self, app: &App) -> bool {
        self.is_child || app.tracking.is_ours(&self.object) || self.object.is_hook()
    }
}

impl<'a> Lookup<'a> {
    pub fn found(&self) -> Option<&Live<'a>> {
        match self {
            Self::Found(live) => Some(live),
            Self::Absent | Self::Unserved => None,
        }
    }
}

impl<'a> App<'a> {
    pub fn look_up(&self, api_version: &str, key: &Key) -> Result<Lookup<'a>, Error> {
        if let Some(child) = self.children.get(key) {
            return Ok(Lookup::Found((*child).into()));
        }
        match self.read(api_version, key, false) {
            Ok(Some(object)) => Ok(Lookup::Found(Live { object: Cow::Owned(object), health: None, is_child: false })),
            Ok(None) => Ok(Lookup::Absent),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(Lookup::Unserved),
            Err(error) => Err(error),
        }
    }

    pub fn read(&self, api_version: &str, key: &Key, managed_fields: bool) -> Result<Option<Value>, Error> {
        let mut reader = self.destination();
        if !key.namespace.is_empty() {
            reader = reader.namespace(&key.namespace);
        }
        if managed_fields {
            reader = reader.with_managed_fields();
        }
        reader.get_kind(api_version, &key.kind, &key.name)
    }
}
