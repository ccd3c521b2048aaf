//! AppProjects: which sources, destinations and kinds an Application may use.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wasmop_sdk::k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use wasmop_sdk::{Error, ErrorKind};

use crate::repositories::normalize;
use crate::{Cluster, Glob, Selector, Settings, invalid};

/// They restrict nothing: `roles` only grants access to Argo CD's own API server.
const WITHOUT_EFFECT: [&str; 2] = ["description", "roles"];

/// A global project passes this on too.
const INHERITED_UNREAD: &str = "destinationServiceAccounts";

/// An AppProject, widened by the repositories and clusters that are scoped to it.
#[derive(Clone, Debug)]
pub struct Project {
    name: String,
    namespace: String,
    spec: Spec,
    annotation_keys: Vec<String>,
}

/// An entry of `syncWindows`. It is read by the plugin that syncs, so that a wrong one stops nothing else.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct SyncWindow {
    /// The project that has it, which may be a global one.
    pub project: String,
    /// Its place in that project's list.
    pub index: usize,
    /// The entry as it was written.
    pub fields: Value,
}

impl From<Value> for SyncWindow {
    fn from(fields: Value) -> Self {
        Self { project: String::new(), index: 0, fields }
    }
}

/// An entry of `globalProjects` in `argocd-cm`: a project whose rules are added to those that it selects.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GlobalProject {
    project_name: String,
    #[serde(default)]
    label_selector: Selector,
}

#[derive(Deserialize)]
struct AppProject {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    source_repos: Vec<String>,
    source_namespaces: Vec<String>,
    destinations: Vec<DestinationRule>,
    permit_only_project_scoped_clusters: bool,
    cluster_resource_whitelist: Vec<KindRule>,
    cluster_resource_blacklist: Vec<KindRule>,
    namespace_resource_whitelist: Option<Vec<KindRule>>,
    namespace_resource_blacklist: Vec<KindRule>,
    orphaned_resources: Option<OrphanedResources>,
    sync_windows: Option<Vec<SyncWindow>>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct OrphanedResources {
    warn: Option<bool>,
    ignore: Option<Vec<KindRule>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct DestinationRule {
    server: String,
    name: String,
    namespace: String,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct KindRule {
    group: String,
    kind: String,
    name: String,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

/// How one pattern, which `!` may negate, judges a value.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Satisfied,
    Unmatched,
    Denied,
}

impl Settings<'_> {
    /// The project of this name. An empty name means `default`, which permits all when absent.
    pub fn project(&self, name: &str) -> Result<Project, Error> {
        self.project_under(name, &[])
    }

    /// The same, with the rules of the global projects that select it.
    pub fn project_under(&self, name: &str, globals: &[GlobalProject]) -> Result<Project, Error> {
        let name = if name.is_empty() { "default" } else { name };
        let mut annotation_keys = Vec::new();
        let spec = match self.app_project(name)? {
            Some(mut project) => {
                annotation_keys.extend(project.metadata.annotations.take().unwrap_or_default().into_keys());
                self.inherit(&mut project, name, globals)?;
                self.widen(project.spec, name)?
            }
            None if name == "default" => Spec::permitting_all(),
            None => {
                let message = format!("project: there is no AppProject {name:?} in {}; create it", self.namespace);
                return Err(Error { kind: ErrorKind::NotFound, message });
            }
        };
        Ok(Project { name: name.into(), namespace: self.namespace.into(), spec, annotation_keys })
    }

    fn app_project(&self, name: &str) -> Result<Option<AppProject>, Error> {
        let mut found: Option<AppProject> = match self.reader.get_kind(crate::names::API_VERSION, "AppProject", name) {
            // The CRD is not installed, so there is no project.
            Err(error) if error.kind == ErrorKind::NotFound => None,
            found => found?,
        };
        let windows = found.iter_mut().flat_map(|project| project.spec.sync_windows.iter_mut().flatten());
        for (index, window) in windows.enumerate() {
            (window.project, window.index) = (name.into(), index);
        }
        Ok(found)
    }

    fn inherit(&self, project: &mut AppProject, name: &str, globals: &[GlobalProject]) -> Result<(), Error> {
        let labels = project.metadata.labels.take().unwrap_or_default();
        for (index, GlobalProject { project_name, label_selector }) in globals.iter().enumerate() {
            let place = format!("{}: globalProjects[{index}]", crate::ARGOCD_CM);
            label_selector.check(&format!("{place}.labelSelector")).map_err(invalid)?;
            if project_name == name || !label_selector.matches(|key| labels.get(key).map(String::as_str)) {
                continue;
            }
            // Argo CD goes on without it, but it may be the one with the deny rules.
            let missing = || invalid(format!("{place}: there is no AppProject {project_name:?}; create it"));
            project.spec.add(self.app_project(project_name)?.ok_or_else(missing)?.spec);
        }
        Ok(())
    }

    fn widen(&self, mut spec: Spec, name: &str) -> Result<Spec, Error> {
        let repositories = self.repositories()?.iter().filter(|secret| secret.text("project") == name);
        spec.source_repos.extend(repositories.map(|secret| secret.text("url").to_owned()));
        for cluster in self.clusters()?.iter().filter(|cluster| cluster.project == name) {
            let namespaces = if cluster.namespaces.is_empty() { vec!["*".into()] } else { cluster.namespaces.clone() };
            let rule = |namespace| DestinationRule { server: cluster.server.clone(), namespace, ..Default::default() };
            spec.destinations.extend(namespaces.into_iter().map(rule));
        }
        Ok(spec)
    }
}

impl Spec {
    fn permitting_all() -> Self {
        let all = || String::from("*");
        Self {
            source_repos: vec![all()],
            source_namespaces: vec![all()],
            destinations: vec![DestinationRule { server: all(), name: all(), namespace: all(), ..Default::default() }],
            cluster_resource_whitelist: vec![KindRule { group: all(), kind: all(), ..Default::default() }],
            ..Self::default()
        }
    }

    fn add(&mut self, global: Self) {
        self.source_repos.extend(global.source_repos);
        self.destinations.extend(global.destinations);
        self.cluster_resource_whitelist.extend(global.cluster_resource_whitelist);
        self.cluster_resource_blacklist.extend(global.cluster_resource_blacklist);
        self.namespace_resource_blacklist.extend(global.namespace_resource_blacklist);
        for rule in global.namespace_resource_whitelist.into_iter().flatten() {
            self.namespace_resource_whitelist.get_or_insert_default().push(rule);
        }
        self.sync_windows.get_or_insert_default().extend(global.sync_windows.into_iter().flatten());
        let unenforced = |(field, value): &(String, Value)| field == INHERITED_UNREAD && is_set(value);
        self.others.extend(global.others.into_iter().filter(unenforced));
    }

    /// The fields that no check reads, with their paths. A misspelt one may be a deny rule.
    fn unread(&self) -> Vec<(String, &Value)> {
        let own = self.others.iter().filter(|(field, _)| !WITHOUT_EFFECT.contains(&field.as_str()));
        let mut unread: Vec<_> = own.map(|(field, value)| (field.clone(), value)).collect();
        for (index, rule) in self.destinations.iter().enumerate() {
            unread.extend(rule.others.iter().map(|(field, value)| (format!("destinations[{index}].{field}"), value)));
        }
        let lists = [
            ("clusterResourceWhitelist", &*self.cluster_resource_whitelist),
            ("clusterResourceBlacklist", &*self.cluster_resource_blacklist),
            ("namespaceResourceWhitelist", self.namespace_resource_whitelist.as_deref().unwrap_or_default()),
            ("namespaceResourceBlacklist", &*self.namespace_resource_blacklist),
        ];
        for (list, rules) in lists {
            for (index, rule) in rules.iter().enumerate() {
                unread.extend(rule.others.iter().map(|(field, value)| (format!("{list}[{index}].{field}"), value)));
            }
        }
        unread
    }
}

impl Project {
    /// Fails, naming the field, if the project asks for something that would not be enforced.
    pub fn check_supported(&self) -> Result<(), Error> {
        match self.spec.unread().into_iter().find(|(_, value)| is_set(value)) {
            Some((field, _)) => Err(invalid(format!(
                "AppProject {}: spec.{field} is not supported; check its spelling, or remove it",
                self.name
            ))),
            None => Ok(()),
        }
    }

    /// Its own windows, and then those of the global projects.
    pub fn sync_windows(&self) -> &[SyncWindow] {
        self.spec.sync_windows.as_deref().unwrap_or_default()
    }

    /// The keys of the AppProject's annotations.
    pub fn annotation_keys(&self) -> &[String] {
        &self.annotation_keys
    }

    /// Whether an Application in this namespace may use the project.
    pub fn check_application_namespace(&self, namespace: &str) -> Result<(), Error> {
        let mut permitted = namespace == self.namespace;
        for pattern in &self.spec.source_namespaces {
            permitted |= self.glob(Glob::or_regex(pattern))?.matches(namespace);
        }
        self.require(permitted, || format!("Applications in the namespace {namespace}"), "sourceNamespaces")
    }

    /// Whether its Applications warn of objects in their namespace that belong to none.
    pub fn warns_of_orphans(&self) -> bool {
        self.spec.orphaned_resources.as_ref().is_some_and(|orphans| orphans.warn == Some(true))
    }

    /// Whether `orphanedResources.ignore` names an object.
    pub fn ignores_orphan(&self, group: &str, kind: &str, name: &str) -> bool {
        let matches = |pattern: &str, text| Glob::new(pattern).is_ok_and(|glob| glob.matches(text));
        self.spec.orphaned_resources.iter().flat_map(|orphans| orphans.ignore.iter().flatten()).any(|rule| {
            matches(&rule.group, group)
                && (rule.kind.is_empty() || matches(&rule.kind, kind))
                && (rule.name.is_empty() || matches(&rule.name, name))
        })
    }

    /// Whether a `repoURL` is permitted.
    pub fn check_repository(&self, url: &str) -> Result<(), Error> {
        let normalized = normalize(url);
        let compile = |pattern: &str| match normalize(pattern) {
            pattern if pattern == "*" => Glob::new("*"),
            pattern => Glob::segmented(&pattern),
        };
        let verdicts = self.spec.source_repos.iter().map(|pattern| self.judge(pattern, &normalized, compile));
        let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?;
        let permitted = verdicts.contains(&Verdict::Satisfied) && !verdicts.contains(&Verdict::Denied);
        self.require(permitted, || format!("the repository {url}"), "sourceRepos")
    }

    /// Whether a namespace of a cluster is permitted, for an Application or for one of its objects.
    pub fn check_destination(&self, cluster: &Cluster, namespace: &str) -> Result<(), Error> {
        use Verdict::{Denied, Satisfied, Unmatched};
        let (mut satisfied, mut denied) = (false, false);
        for rule in &self.spec.destinations {
            let server = self.judge(rule.server.trim_end_matches('/'), &cluster.server, Glob::new)?;
            let name = if rule.name.is_empty() { Unmatched } else { self.judge(&rule.name, &cluster.name, Glob::new)? };
            match (server, name, self.judge(&rule.namespace, namespace, Glob::new)?) {
                (Satisfied, _, Satisfied) | (_, Satisfied, Satisfied) => satisfied = true,
                (_, Denied, _) | (Denied, _, Satisfied) | (Satisfied, _, Denied) | (_, Satisfied, Denied) => {
                    denied = true
                }
                _ => {}
            }
        }
        let place = || format!("the namespace {namespace:?} of {}", cluster.server);
        self.require(satisfied && !denied, place, "destinations")?;
        let scoped = !self.spec.permit_only_project_scoped_clusters || cluster.project == self.name;
        self.require(scoped, || format!("the cluster {}", cluster.server), "permitOnlyProjectScopedClusters")
    }

    /// Whether an object of this API group, kind and name is permitted.
    pub fn check_kind(&self, group: &str, kind: &str, name: &str, namespaced: bool) -> Result<(), Error> {
        let listed = |rules: &[KindRule]| {
            for rule in rules {
                if self.glob(Glob::new(&rule.group))?.matches(group)
                    && self.glob(Glob::new(&rule.kind))?.matches(kind)
                    && (rule.name.is_empty() || self.glob(Glob::new(&rule.name))?.matches(name))
                {
                    return Ok(true);
                }
            }
            Ok::<_, Error>(false)
        };
        let (spec, object) = (&self.spec, || format!("{kind} {name} (API group {group:?})"));
        if namespaced {
            let allowed = spec.namespace_resource_whitelist.as_deref().map_or(Ok(true), listed)?;
            self.require(allowed, object, "namespaceResourceWhitelist")?;
            self.require(!listed(&spec.namespace_resource_blacklist)?, object, "namespaceResourceBlacklist")
        } else {
            self.require(listed(&spec.cluster_resource_whitelist)?, object, "clusterResourceWhitelist")?;
            self.require(!listed(&spec.cluster_resource_blacklist)?, object, "clusterResourceBlacklist")
        }
    }

    fn judge(&self, pattern: &str, value: &str, compile: fn(&str) -> Result<Glob, Error>) -> Result<Verdict, Error> {
        let negated = pattern.strip_prefix('!');
        Ok(match (negated.is_some(), self.glob(compile(negated.unwrap_or(pattern)))?.matches(value)) {
            (true, true) => Verdict::Denied,
            (false, false) => Verdict::Unmatched,
            _ => Verdict::Satisfied,
        })
    }

    /// A broken pattern is an error. As "no match" it would switch a deny rule off.
    fn glob(&self, compiled: Result<Glob, Error>) -> Result<Glob, Error> {
        compiled.map_err(|error| invalid(format!("AppProject {}: {}", self.name, error.message)))
    }

    fn require(&self, permitted: bool, what: impl Fn() -> String, field: &str) -> Result<(), Error> {
        if permitted {
            return Ok(());
        }
        let message = format!("the project {} does not permit {}; see its spec.{field}", self.name, what());
        Err(Error { kind: ErrorKind::Denied, message })
    }
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty())
}
