//! Problems that skip one Application and let the rest go ahead.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use argo_settings::Settings;
use serde_json::Value;
use wasmop_sdk::{Error, ErrorKind};

use crate::problem::{Problem, Reason};
use crate::render::Application;

/// The first Application generated under a name.
pub struct Validated {
    pub application: Application,
    /// How many were generated under the name.
    count: usize,
    /// Its unknown project or cluster.
    bad_reference: Option<String>,
}

/// Fails only if the projects or clusters cannot be read, which says nothing of any Application.
pub fn validate(applications: Vec<Application>, settings: &Settings) -> Result<Vec<Validated>, Problem> {
    let mut validated = BTreeMap::<String, Validated>::new();
    let mut projects = BTreeMap::new();
    for application in applications {
        let entry = match validated.entry(application.metadata.name.clone()) {
            Entry::Vacant(entry) => entry,
            Entry::Occupied(first) => {
                first.into_mut().count += 1;
                continue;
            }
        };
        let project = application.spec.get("project").and_then(Value::as_str).unwrap_or_default();
        let project = projects.entry(project.to_owned()).or_insert_with(|| settings.project(project).map(drop)).clone();
        let destination = |key| application.spec.get("destination").and_then(|to| to[key].as_str()).unwrap_or_default();
        let bad_reference =
            match project.and_then(|()| settings.destination(destination("server"), destination("name"))) {
                Ok(_) => None,
                Err(Error { kind: ErrorKind::NotFound | ErrorKind::Invalid, message }) => Some(message),
                Err(error) => return Err(Problem::from(error).during(Reason::Validation)),
            };
        entry.insert(Validated { application, count: 1, bad_reference });
    }
    Ok(validated.into_values().collect())
}

impl Validated {
    pub fn name(&self) -> &str {
        &self.application.metadata.name
    }

    /// What is wrong with it, and the remedy.
    pub fn flaw(&self) -> Option<String> {
        let (name, count) = (self.name(), self.count);
        if name.contains("{{") {
            Some(format!("the Application name {name:?} uses a parameter that its generator does not give"))
        } else if !is_object_name(name) {
            Some(format!(
                "{name:?} cannot name an Application; template.metadata.name must give up to 253 lower-case letters, \
                 digits, dashes and dots"
            ))
        } else if count > 1 {
            Some(format!(
                "duplicate name: {count} Applications are named {name}; put a parameter that tells them apart in \
                 template.metadata.name"
            ))
        } else {
            self.bad_reference.as_ref().map(|message| format!("Application {name}: {message}"))
        }
    }

    /// Whether it could be created. The first of several with one name can, as in Argo CD.
    pub fn is_usable(&self) -> bool {
        is_object_name(self.name()) && self.bad_reference.is_none()
    }

    /// If not, it may stand for an Application that exists under another name.
    pub fn is_well_named(&self) -> bool {
        is_object_name(self.name()) && self.count == 1
    }
}

/// A DNS subdomain, as Kubernetes defines it.
fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
