//! Which objects of a kind a Reconciler lets its plugin admit.

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{GROUP, Request};
use crate::interface::options::Admission;
use crate::reconciler::{Spec, Target};
use crate::{Kind, Resource, json};

/// wasmop needs these to start, lead and mend itself, and so does whoever would remove a broken plugin.
const VITAL_GROUPS: [&str; 8] = [
    "wasmop.dev",
    GROUP,
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "coordination.k8s.io",
    "flowcontrol.apiserver.k8s.io",
];
const RBAC: &str = "rbac.authorization.k8s.io";
const VITAL_KINDS: [(&str, &str); 3] = [("", "Node"), (RBAC, "ClusterRole"), (RBAC, "ClusterRoleBinding")];

#[derive(Debug)]
pub struct Scope<'a> {
    pub resource: &'a Resource,
    /// Of the kind that the Reconciler serves. None for any other.
    pub target: Option<&'a Target>,
    /// An object must be in one of them.
    pub(super) places: Vec<Place>,
}

/// An empty list stands for any.
#[derive(Debug)]
pub(super) struct Place {
    /// Globs.
    pub namespaces: Vec<String>,
    pub names: Vec<String>,
}

/// One version of each kind that a plugin asks to admit.
pub fn declared_kinds(declared: &Admission, spec: &Spec) -> Vec<Kind> {
    let mut kinds = Vec::from_iter(declared.kinds.is_empty().then(|| spec.target.kind()));
    for kind in &declared.kinds {
        if !kinds.iter().any(|known| known.same_kind(kind)) {
            kinds.push(kind.clone());
        }
    }
    kinds
}

impl<'a> Scope<'a> {
    /// The error says why the plugin may admit no object of the kind.
    pub fn of(resource: &'a Resource, spec: &'a Spec) -> Result<Self, String> {
        let (kind, group) = (&resource.kind, resource.kind.group());
        if VITAL_GROUPS.contains(&group) || VITAL_KINDS.contains(&(group, &kind.kind)) {
            return Err(format!(
                "no plugin may admit {kind}, which wasmop needs to recover; use a ValidatingAdmissionPolicy for it"
            ));
        }
        let has_namespace = resource.namespaced || kind.is_namespace();
        let place = |namespaces: &[String], names: &[String]| {
            let namespaces = if namespaces.is_empty() { spec.target.namespaces() } else { namespaces };
            Place { namespaces: if has_namespace { namespaces.into() } else { Vec::new() }, names: names.into() }
        };
        if kind.same_kind(&spec.target.kind()) {
            return Ok(Self { resource, target: Some(&spec.target), places: vec![place(&[], &[])] });
        }
        let rules = spec.permissions.rules_to_admit(resource)?;
        let places = rules.iter().map(|rule| place(&rule.namespaces, &rule.resource_names)).collect();
        Ok(Self { resource, target: None, places })
    }

    /// An object that is leaving the selector is still covered.
    pub fn covers(&self, request: &Request) -> bool {
        let id = request.id();
        let namespace = id.own_namespace().unwrap_or_default();
        let holds = |Place { namespaces, names }: &Place| {
            (namespaces.is_empty() || namespaces.iter().any(|glob| WildMatch::new(glob).matches(namespace)))
                && (names.is_empty() || names.contains(&id.name))
        };
        let is_selected = |object: &Value| !object.is_null() && self.target.is_none_or(|target| target.selects(object));
        self.places.iter().any(holds) && (is_selected(&request.object) || is_selected(&request.old))
    }

    /// As a webhook's `objectSelector`, in the form in which the API server stores it.
    pub(super) fn selector(&self) -> Value {
        let mut selector = json!(self.target)["selector"].take();
        let is_filled = |value: &Value| *value != json!([]) && *value != json!({});
        if let Some(Value::Array(requirements)) = selector.get_mut("matchExpressions") {
            for requirement in requirements {
                json::object_at(requirement, &[]).retain(|_, value| is_filled(value));
            }
        }
        json::object_at(&mut selector, &[]).retain(|_, value| is_filled(value));
        selector
    }
}
