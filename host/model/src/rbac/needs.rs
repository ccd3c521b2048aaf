//! The RBAC rights that serving one Reconciler takes, from its spec alone.

use super::rights::{Rights, Scope};
use crate::Resource;
use crate::names::is_label;
use crate::reconciler::{Rule, Spec};

pub const RBAC: &str = "rbac.authorization.k8s.io";
pub const CRD_GROUP: &str = "apiextensions.k8s.io";
pub const CRDS: &str = "customresourcedefinitions";
pub const CLUSTER: &[Scope] = &[None];
const READ: &[&str] = &["get", "list", "watch"];
const MAX_COMBINATIONS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{field}: `{namespace:.80}` is not the name of a namespace")]
    Namespace { field: &'static str, namespace: String },
    #[error(
        "spec.permissions: its groups, resources, names and namespaces make over {MAX_COMBINATIONS} combinations; \
         use a glob for the namespaces, or split the Reconciler"
    )]
    TooMany,
}

/// What whoever installs may add to a spec.
#[derive(Default)]
pub struct Choices {
    /// The names of the CRDs that plugins bring, if they are known.
    pub crds: Vec<String>,
    /// Whether a plugin that manages RBAC objects may hand on rights that it does not hold.
    pub escalation: bool,
}

#[derive(Default)]
pub struct Needs {
    pub host: Rights,
    /// Those of `serviceAccount`, if there is one.
    pub account: Rights,
    /// Whether the plugin manages RBAC objects and was given no right to escalate.
    pub withholds_escalation: bool,
}

struct Derivation<'a> {
    spec: &'a Spec,
    parents: &'a Resource,
    /// Where a rule holds by default: the parents' own namespaces.
    homes: Vec<Scope>,
    host: Rights,
    /// Of whoever makes the lookups and writes the children.
    worker: Rights,
}

impl Needs {
    /// `home` is the host's namespace.
    pub fn of(name: &str, spec: &Spec, parents: &Resource, home: &str, choices: &Choices) -> Result<Self, Error> {
        let homes = match spec.target.exact_namespaces() {
            _ if !parents.namespaced && !parents.kind.is_namespace() => Vec::new(),
            Some(namespaces) => scopes("spec.for.namespaces", namespaces)?,
            None => CLUSTER.into(),
        };
        let size = |rule: &Rule| {
            let places = homes.len() + rule.namespaces.len() + 1;
            [rule.api_groups.len(), rule.resources.len(), rule.resource_names.len().max(1)]
                .into_iter()
                .fold(places, usize::saturating_mul)
        };
        if rules(spec).map(size).fold(homes.len(), usize::saturating_add) > MAX_COMBINATIONS {
            return Err(Error::TooMany);
        }
        let mut derived = Derivation { spec, parents, homes, host: Rights::default(), worker: Rights::default() };
        // For its finalizer and its status. A right to patch any Reconciler would reach other installations.
        for resource in ["reconcilers", "reconcilers/status"] {
            derived.host.grant(CLUSTER, "wasmop.dev", resource, &[name.into()], &["patch"]);
        }
        derived.serve_parents(home);
        derived.install_crds(&choices.crds);
        derived.log_in()?;
        derived.read()?;
        derived.patch()?;
        let withholds_escalation = derived.manage(choices.escalation)?;
        let Derivation { host, worker, .. } = derived;
        Ok(match spec.service_account {
            Some(_) => Self { host, account: worker, withholds_escalation },
            None => {
                let host = host.iter().chain(worker.iter()).cloned().collect();
                Self { host, account: Rights::default(), withholds_escalation }
            }
        })
    }
}

impl Derivation<'_> {
    fn serve_parents(&mut self, home: &str) {
        let (group, plural) = (self.parents.kind.group(), &self.parents.plural);
        let places = if self.parents.namespaced { &self.homes[..] } else { CLUSTER };
        self.host.grant(places, group, plural, &[], &["get", "list", "watch", "patch"]);
        let is_managed = |rule: &Rule| lists(&rule.api_groups, group) && lists(&rule.resources, plural);
        if self.parents.has_status && (!is_built_in(group) || self.spec.permissions.manage.iter().any(is_managed)) {
            self.host.grant(places, group, &format!("{plural}/status"), &[], &["patch"]);
        }
        if self.parents.namespaced {
            self.host.grant(places, "", "events", &[], &["create"]);
        }
        // A parent's ControllerRevision shows afterwards whether it was deleted with `--cascade=orphan`.
        let witnesses = if self.parents.namespaced { places } else { &[Some(home.into())] };
        self.host.grant(witnesses, "apps", "controllerrevisions", &[], &["get", "create", "patch", "delete"]);
        // OwnerReferencesPermissionEnforcement asks for it of whoever sets blockOwnerDeletion.
        if !self.spec.permissions.manage.is_empty() {
            self.worker.grant(places, group, &format!("{plural}/finalizers"), &[], &["update"]);
        }
    }

    /// A plugin's CRDs are in the parents' group. Unless they are known, they are taken to be those
    /// that the spec names.
    fn install_crds(&mut self, known: &[String]) {
        let group = self.parents.kind.group();
        if is_built_in(group) {
            return;
        }
        let own = [format!("{}.{group}", self.parents.plural)];
        self.host.grant(CLUSTER, CRD_GROUP, CRDS, &own, READ);
        let in_group = |name: &&String| name.split_once('.').is_some_and(|(_, suffix)| suffix == group);
        let mut names: Vec<_> = known.iter().filter(in_group).cloned().collect();
        // Kubernetes keeps these groups for approved APIs.
        if names.is_empty() && !group.ends_with(".k8s.io") && !group.ends_with(".kubernetes.io") {
            let named = rules(self.spec).filter(|rule| rule.api_groups.iter().any(|listed| listed == group));
            let plurals = named.flat_map(|rule| &rule.resources).filter(|plural| !plural.contains(['*', '/']));
            names.extend(plurals.map(|plural| format!("{plural}.{group}")).chain(own));
        }
        if !names.is_empty() {
            self.host.grant(CLUSTER, CRD_GROUP, CRDS, &names, &["get", "create", "patch"]);
        }
    }

    fn log_in(&mut self) -> Result<(), Error> {
        let artifacts = self.spec.tools.values().chain([&self.spec.plugin]);
        for secret in artifacts.filter_map(|artifact| artifact.pull_secret.as_ref()) {
            let place = scopes("pullSecret.namespace", [&secret.namespace])?;
            self.host.grant(&place, "", "secrets", std::slice::from_ref(&secret.name), &["get"]);
        }
        for secret in self.spec.permissions.http_tls.iter().map(|grant| &grant.secret) {
            let place = scopes("spec.permissions.httpTls", [&secret.namespace])?;
            self.worker.grant(&place, "", "secrets", std::slice::from_ref(&secret.name), &["list", "watch"]);
        }
        if let Some(account) = &self.spec.service_account {
            let place = scopes("spec.serviceAccount.namespace", [&account.namespace])?;
            self.host.grant(&place, "", "serviceaccounts", std::slice::from_ref(&account.name), &["impersonate"]);
        }
        Ok(())
    }

    fn read(&mut self) -> Result<(), Error> {
        for rule in &self.spec.permissions.read {
            for (group, resource) in pairs(rule) {
                let (places, names) = (self.places(rule, group, resource)?, &rule.resource_names);
                match resource {
                    "pods/log" => self.worker.grant(&places, group, resource, names, &["get"]),
                    // In RBAC `*` includes subresources, where `get` opens a shell in a Pod. Lookups are watches.
                    "*" => self.worker.grant(&places, group, resource, names, &["list", "watch"]),
                    _ => self.worker.grant(&places, group, resource, names, READ),
                }
                if resource == "*" && matches!(group, "" | "*") {
                    self.worker.grant(&self.places(rule, "", "pods/log")?, "", "pods/log", names, &["get"]);
                }
            }
        }
        Ok(())
    }

    fn patch(&mut self) -> Result<(), Error> {
        for rule in &self.spec.permissions.patch {
            for (group, named) in pairs(rule) {
                let resource = named.split_once('/').map_or(named, |(resource, _)| resource);
                let (places, names) = (self.places(rule, group, resource)?, &rule.resource_names);
                // Giving up a field of a subresource is a patch of the object's `managedFields`.
                self.worker.grant(&places, group, resource, names, &["get", "patch"]);
                // Only a list shows which objects have fields of ours.
                self.worker.grant(&places, group, resource, &[], &["list", "watch"]);
                self.worker.grant(&places, group, named, names, &["patch"]);
                for part in subresources(group, named) {
                    self.worker.grant(&places, group, &format!("{resource}/{part}"), names, &["patch"]);
                }
            }
        }
        Ok(())
    }

    /// True if it withheld a right to escalate.
    fn manage(&mut self, may_escalate: bool) -> Result<bool, Error> {
        let watches_everywhere = self.spec.service_account.is_none() && self.spec.target.exact_namespaces().is_none();
        let mut escalation = Rights::default();
        for rule in &self.spec.permissions.manage {
            for (group, resource) in pairs(rule) {
                let places = self.places(rule, group, resource)?;
                self.worker.grant(
                    &places,
                    group,
                    resource,
                    &rule.resource_names,
                    &["get", "create", "patch", "delete"],
                );
                // Children are watched by label, which RBAC cannot limit to names.
                let watched = if watches_everywhere && group != "*" && resource != "*" { CLUSTER } else { &places[..] };
                self.worker.grant(watched, group, resource, &[], &["list", "watch"]);
            }
            let manages = |resource| lists(&rule.api_groups, RBAC) && lists(&rule.resources, resource);
            for (roles, bindings) in [("roles", "rolebindings"), ("clusterroles", "clusterrolebindings")] {
                if roles == "clusterroles" && !rule.cluster_scoped {
                    continue;
                }
                if manages(roles) {
                    escalation.grant(
                        &self.places(rule, RBAC, roles)?,
                        RBAC,
                        roles,
                        &rule.resource_names,
                        &["escalate"],
                    );
                }
                if manages(bindings) {
                    // A RoleBinding may refer to a ClusterRole too.
                    for bound in [roles, "clusterroles"] {
                        escalation.grant(&self.places(rule, RBAC, bindings)?, RBAC, bound, &[], &["bind"]);
                    }
                }
            }
        }
        // Whoever may create anything can make a token for any account, so withholding it would protect nothing.
        let manages_all =
            |rule: &Rule| rule.cluster_scoped && lists(&rule.api_groups, "*") && lists(&rule.resources, "*");
        let is_admin =
            self.spec.permissions.manage.iter().any(manages_all) && self.worker.allows_everywhere("create", "*", "*");
        if may_escalate || is_admin {
            self.worker = self.worker.iter().chain(escalation.iter()).cloned().collect();
            return Ok(false);
        }
        Ok(escalation != Rights::default())
    }

    /// RBAC has no globs for namespaces, and no way to say "only what is cluster-scoped".
    fn places(&self, rule: &Rule, group: &str, resource: &str) -> Result<Vec<Scope>, Error> {
        let surely_namespaced = match group {
            "" => !matches!(resource, "*" | "namespaces" | "nodes" | "persistentvolumes" | "componentstatuses"),
            RBAC => matches!(resource, "roles" | "rolebindings"),
            _ => is_built_in(group) && group != "*",
        };
        if rule.cluster_scoped && !surely_namespaced || rule.namespaces.iter().any(|glob| glob.contains(['*', '?'])) {
            return Ok(CLUSTER.into());
        }
        Ok([&self.homes[..], &scopes("spec.permissions", &rule.namespaces)?[..]].concat())
    }
}

fn rules(spec: &Spec) -> impl Iterator<Item = &Rule> {
    spec.permissions.manage.iter().chain(&spec.permissions.patch).chain(&spec.permissions.read)
}

/// Those that a resource may have, for all that is known with no cluster to ask.
fn subresources(group: &str, resource: &str) -> &'static [&'static str] {
    match (group, resource) {
        _ if resource.contains(['*', '/']) => &[],
        ("", "configmaps" | "secrets" | "serviceaccounts" | "endpoints" | "limitranges") | (RBAC, _) => &[],
        ("apps", "deployments" | "replicasets" | "statefulsets") | ("", "replicationcontrollers") | ("*", _) => {
            &["status", "scale"]
        }
        _ if is_built_in(group) || group.ends_with(".k8s.io") => &["status"],
        _ => &["status", "scale"],
    }
}

fn pairs(rule: &Rule) -> impl Iterator<Item = (&str, &str)> {
    rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |resource| (&**group, &**resource)))
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name || listed == "*")
}

/// A CRD's group must have a dot.
fn is_built_in(group: &str) -> bool {
    !group.contains('.')
}

fn scopes<'a>(field: &'static str, namespaces: impl IntoIterator<Item = &'a String>) -> Result<Vec<Scope>, Error> {
    let scope = |namespace: &String| match is_label(namespace) {
        true => Ok(Some(namespace.clone())),
        false => Err(Error::Namespace { field, namespace: namespace.clone() }),
    };
    namespaces.into_iter().map(scope).collect()
}
