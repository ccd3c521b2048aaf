//! What a Reconciler lets its plugin do. Everything else is refused, with the line to add.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;
use wildmatch::WildMatch;

use super::artifact::NamespacedName;
use super::http_tls::HttpTls;
use super::url_pattern::UrlPattern;
use crate::json::is_default;
use crate::{Resource, Via};

/// What the plugin may do. Everything not listed is refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// What it may return.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub manage: Vec<Rule>,
    /// What it may set fields of, with the option `patch`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patch: Vec<Rule>,
    /// What it may look up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<Rule>,
    /// The other kinds that it may default and validate. A rule holds in its `namespaces`, or else in those of `for`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub admit: Vec<Rule>,
    /// URL globs for git, chart and OCI sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<UrlPattern>,
    /// URL globs for outgoing requests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    http: Vec<UrlPattern>,
    /// Further URLs for outgoing requests, each with the Secret that holds its CA or client certificate.
    #[serde(rename = "httpTls", skip_serializing_if = "Vec::is_empty")]
    pub http_tls: Vec<HttpTls>,
    /// URL globs for other API servers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clusters: Vec<UrlPattern>,
    /// URL globs for the sources and clusters whose certificate the plugin may leave unchecked, or check by its own CA.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    insecure: Vec<UrlPattern>,
}

/// Resources in the parent's own namespace, and wherever else the rule says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// As in RBAC: "" is the core group, and `*` any.
    pub api_groups: Vec<String>,
    /// Plural names, or `*`.
    pub resources: Vec<String>,
    /// Globs for further namespaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// Only objects of these names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// Also cluster-scoped objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_scoped: bool,
}

/// Objects that a plugin wants to manage or read.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub resource: &'a Resource,
    /// Empty if cluster-scoped, and `*` for all.
    pub namespace: &'a str,
    /// None for a list.
    pub name: Option<&'a str>,
    /// The parent's namespace, or the parent if it is one.
    pub own_namespace: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum UrlUse {
    Sources,
    Http,
    Clusters,
    Insecure,
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name || listed == "*")
}

impl Rule {
    fn reaches(&self, access: Access) -> bool {
        let in_scope = match access.namespace {
            "" => self.cluster_scoped,
            "*" => lists(&self.namespaces, "*"),
            namespace => {
                Some(namespace) == access.own_namespace
                    || self.namespaces.iter().any(|glob| WildMatch::new(glob).matches(namespace))
            }
        };
        in_scope
            && lists(&self.api_groups, access.resource.kind.group())
            && lists(&self.resources, &access.resource.plural)
    }

    fn allows(&self, access: Access) -> bool {
        self.reaches(access)
            && (self.resource_names.is_empty()
                || access.name.is_some_and(|name| self.resource_names.iter().any(|listed| listed == name)))
    }
}

impl<'a> Access<'a> {
    pub fn new(parent: &'a crate::ObjectId, resource: &'a Resource, namespace: &'a str, name: Option<&'a str>) -> Self {
        Self { resource, namespace, name, own_namespace: parent.own_namespace() }
    }
}

impl Permissions {
    /// For a run with no Reconciler and no cluster: any object, and nothing on the network.
    pub fn any_object() -> Self {
        let all = || vec!["*".to_owned()];
        let rule = Rule {
            api_groups: all(),
            resources: all(),
            namespaces: all(),
            resource_names: Vec::new(),
            cluster_scoped: true,
        };
        Self {
            manage: vec![rule.clone()],
            patch: vec![rule.clone()],
            admit: vec![rule.clone()],
            read: vec![rule],
            ..Self::default()
        }
    }

    pub fn check_manage(&self, access: Access) -> Result<(), String> {
        check("manage", &self.manage, access)
    }

    pub fn check_patch(&self, access: Access) -> Result<(), String> {
        check("patch", &self.patch, access)
    }

    /// A rule covers a resource with its subresources, or names one of those, as `deployments/scale`.
    pub fn check_patch_via(&self, access: Access, via: Via) -> Result<(), String> {
        let resource = part_of(access.resource, via);
        self.check_patch(access).or_else(|_| self.check_patch(Access { resource: &resource, ..access }))
    }

    /// Whether objects of some name could be patched there.
    pub fn may_have_patches(&self, access: Access) -> bool {
        let parts = Via::ALL.map(|via| part_of(access.resource, via));
        self.patch.iter().any(|rule| parts.iter().any(|resource| rule.reaches(Access { resource, ..access })))
    }

    pub fn may_patch_group(&self, group: &str) -> bool {
        self.patch.iter().any(|rule| lists(&rule.api_groups, group))
    }

    pub fn check_read(&self, access: Access) -> Result<(), String> {
        check("read", &self.read, access)
    }

    /// The rules of `admit` that are about a kind. There is at least one.
    pub fn rules_to_admit(&self, resource: &Resource) -> Result<Vec<&Rule>, String> {
        let namespace = if resource.namespaced { "any" } else { "" };
        let access = Access { resource, namespace, name: None, own_namespace: Some("any") };
        let rules: Vec<_> = self.admit.iter().filter(|rule| rule.reaches(access)).collect();
        if !rules.is_empty() {
            return Ok(rules);
        }
        let (group, plural) = (resource.kind.group(), &resource.plural);
        let scope = if resource.namespaced { "" } else { ", clusterScoped: true" };
        Err(format!(
            "the plugin may not admit {plural}; to allow it, add to the Reconciler's spec.permissions.admit: \
             {{apiGroups: [{group:?}], resources: [{plural}]{scope}}}"
        ))
    }

    /// Whether children of some name could be there.
    pub fn may_have_children(&self, access: Access) -> bool {
        self.manage.iter().any(|rule| rule.reaches(access))
    }

    /// For a kind that is not served yet, of which only the group is known.
    pub fn may_manage_group(&self, group: &str) -> bool {
        self.manage.iter().any(|rule| lists(&rule.api_groups, group))
    }

    /// The groups and resources that `manage` names outright.
    pub fn named_for_managing(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.manage.iter().flat_map(|rule| {
            rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |resource| (&**group, &**resource)))
        });
        pairs.filter(|(group, resource)| *group != "*" && *resource != "*")
    }

    /// The Secret of the first `httpTls` grant that covers the URL.
    pub fn tls_secret(&self, url: &Url) -> Option<&NamespacedName> {
        Some(&self.http_tls.iter().find(|grant| grant.url.matches(url))?.secret)
    }

    pub fn check_url(&self, purpose: UrlUse, url: &Url) -> Result<(), String> {
        let (field, patterns) = match purpose {
            UrlUse::Sources => ("sources", &self.sources),
            UrlUse::Http if self.tls_secret(url).is_some() => return Ok(()),
            UrlUse::Http => ("http", &self.http),
            UrlUse::Clusters => ("clusters", &self.clusters),
            UrlUse::Insecure => ("insecure", &self.insecure),
        };
        if patterns.iter().any(|pattern| pattern.matches(url)) {
            return Ok(());
        }
        let shown = without_secrets(url);
        Err(format!(
            "the plugin may not reach {shown}; to allow it, add to the Reconciler's spec.permissions.{field}: \"{shown}\""
        ))
    }
}

fn part_of(resource: &Resource, via: Via) -> Resource {
    let plural = format!("{}/{}", resource.plural, via.subresource()).trim_end_matches('/').into();
    Resource { plural, ..resource.clone() }
}

/// Without the login and query.
pub fn without_secrets(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

fn check(verb: &str, rules: &[Rule], access: Access) -> Result<(), String> {
    if rules.iter().any(|rule| rule.allows(access)) {
        return Ok(());
    }
    let (kind, plural) = (&access.resource.kind, &access.resource.plural);
    let what = access.name.map_or_else(|| format!("a list of {plural}"), |name| format!("{} {name}", kind.kind));
    let (place, scope) = match access.namespace {
        "" => (String::new(), ", clusterScoped: true".into()),
        "*" => (" in all namespaces".into(), r#", namespaces: ["*"]"#.into()),
        own if Some(own) == access.own_namespace => (format!(" in namespace {own}"), String::new()),
        other => (format!(" in namespace {other}"), format!(", namespaces: [{other}]")),
    };
    let one_secret = access.name.filter(|_| kind.is_secret() && verb == "read");
    let scope = one_secret.map_or(scope.clone(), |name| format!("{scope}, resourceNames: [{name:?}]"));
    let group = if kind.group().is_empty() { r#""""# } else { kind.group() };
    Err(format!(
        "the plugin may not {verb} {what}{place}; to allow it, add to the Reconciler's spec.permissions.{verb}: \
         {{apiGroups: [{group}], resources: [{plural}]{scope}}}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Kind;

    fn read(rule: &serde_json::Value, namespace: &str, name: Option<&str>) -> Result<(), String> {
        let permissions: Permissions = serde_json::from_value(json!({"read": [rule]})).unwrap();
        let resource = Resource::guess(&Kind::new("v1", "Secret"));
        permissions.check_read(Access { resource: &resource, namespace, name, own_namespace: Some("own") })
    }

    #[test]
    fn a_rule_holds_only_in_the_parents_namespace_unless_widened() {
        let narrow = json!({"apiGroups": ["*"], "resources": ["*"]});
        assert!(read(&narrow, "own", None).is_ok());
        assert!(["other", "*", ""].iter().all(|namespace| read(&narrow, namespace, None).is_err()));
        let wider = json!({"apiGroups": [""], "resources": ["secrets"], "namespaces": ["team-*"]});
        assert!(read(&wider, "own", None).is_ok() && read(&wider, "team-a", None).is_ok());
        assert!(read(&wider, "*", None).is_err());
    }

    #[test]
    fn a_rule_for_some_names_allows_no_list() {
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["a"]});
        assert!(read(&rule, "own", Some("a")).is_ok());
        assert!(read(&rule, "own", Some("b")).is_err() && read(&rule, "own", None).is_err());
    }

    #[test]
    fn the_line_in_a_refusal_grants_what_was_refused() {
        for namespace in ["own", "other", "*", ""] {
            let refusal = read(&json!({"apiGroups": [], "resources": []}), namespace, None).unwrap_err();
            let line = serde_saphyr::from_str(refusal.split_once("read: ").unwrap().1).unwrap();
            assert_eq!(read(&line, namespace, None), Ok(()));
        }
    }
}
