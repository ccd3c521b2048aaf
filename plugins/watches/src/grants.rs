use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::yaml::{self, items};
use crate::{Files, Watch, crds, kinds};

const ROLES: [&str; 2] = ["config/rbac/role.yaml", "deploy/role.yaml"];

/// What operator-sdk's manager uses for its Events, election and metrics.
const MANAGERS_OWN: [&str; 4] = ["events", "leases", "tokenreviews", "subjectaccessreviews"];

/// Where the objects of a kind may be, besides the parent's namespace.
#[derive(Clone, Copy, Debug)]
pub enum Namespaces<'a> {
    Own,
    Named(&'a str),
    Any,
}

/// The `permissions` that a project asks for.
pub struct Grants {
    /// The project's CRDs, which give their kinds' plurals and scopes.
    crds: Vec<Value>,
    /// The group and plural of each resource in the project's role, and its verbs.
    role: Vec<(String, String, Vec<Value>)>,
    watch: Watch,
    /// Where a cluster-scoped parent's namespaced children go: `*` unless the plugin knows.
    pub default_namespace: String,
    manage: Rules,
    patch: Rules,
    read: Rules,
}

/// The further namespaces of each group and plural.
type Rules = BTreeMap<(String, String), BTreeSet<String>>;

impl Grants {
    /// Nothing yet.
    pub fn new(files: &dyn Files, watch: &Watch) -> Result<Self, String> {
        let (crds, role) = (crds::of_project(files)?, role(files)?);
        let (manage, patch, read) = Default::default();
        Ok(Self { crds, role, watch: watch.clone(), default_namespace: "*".into(), manage, patch, read })
    }

    /// Asks to write a kind that the plugin has found in the project.
    pub fn manage(&mut self, api_version: &str, kind: &str, namespaces: Namespaces) {
        let resource = self.resource(kinds::group_of(api_version), kind);
        add(&mut self.manage, resource, namespaces);
    }

    /// Asks to look up a kind that the plugin has found in the project.
    pub fn read(&mut self, api_version: &str, kind: &str, namespaces: Namespaces) {
        let resource = self.resource(kinds::group_of(api_version), kind);
        add(&mut self.read, resource, namespaces);
    }

    /// Asks to set fields of objects that are somebody else's.
    pub fn patch(&mut self, api_version: &str, kind: &str, namespaces: Namespaces) {
        let resource = self.resource(kinds::group_of(api_version), kind);
        add(&mut self.patch, resource, namespaces);
    }

    pub fn read_logs(&mut self, namespaces: Namespaces) {
        add(&mut self.read, (String::new(), "pods/log".into()), namespaces);
    }

    /// Asks to patch all that it has asked to manage so far.
    pub fn patch_what_is_managed(&mut self) {
        for (resource, namespaces) in &self.manage {
            self.patch.entry(resource.clone()).or_default().extend(namespaces.clone());
        }
    }

    /// Asks for what the project's RBAC role allows, less what only operator-sdk's manager needs. A scaffolded role
    /// allows far more than most projects use, so this is for one whose kinds the plugin cannot all name.
    pub fn add_role(&mut self) {
        let parents = self.resource(&self.watch.group, &self.watch.kind);
        for (group, plural, verbs) in &self.role {
            let resource = (group.clone(), plural.clone());
            let is_subresource = plural.contains('/') && plural != "pods/log";
            let is_managers = MANAGERS_OWN.contains(&plural.as_str()) || (plural == "namespaces" && *verbs == ["get"]);
            if is_subresource || is_managers || resource == parents {
                continue;
            }
            let allows = |wanted: &[&str]| verbs.iter().any(|verb| verb == "*" || wanted.iter().any(|one| verb == one));
            if allows(&["create", "update", "patch", "delete"]) && plural != "pods/log" {
                add(&mut self.manage, resource.clone(), Namespaces::Own);
            }
            if allows(&["get", "list"]) {
                add(&mut self.read, resource, Namespaces::Own);
            }
        }
    }

    /// Shaped like a Reconciler's `permissions`.
    pub fn permissions(&self) -> Value {
        let mut permissions = json!({"manage": self.rules(&self.manage), "read": self.rules(&self.read)});
        if !self.patch.is_empty() {
            permissions["patch"] = self.rules(&self.patch).into();
        }
        permissions
    }

    fn resource(&self, group: &str, kind: &str) -> (String, String) {
        let own = self.crds.iter().find(|crd| crd["spec"]["group"] == group && crd["spec"]["names"]["kind"] == kind);
        let declared = own.and_then(|crd| crd["spec"]["names"]["plural"].as_str());
        // A kind such as Redis may be its own plural, which the role shows.
        let spellings = ["", "s", "es"].map(|ending| kind.to_lowercase() + ending);
        let in_role = self.role.iter().find(|(listed, plural, _)| listed == group && spellings.contains(plural));
        let plural = declared.or(in_role.map(|(_, plural, _)| plural.as_str()));
        (group.into(), plural.map_or_else(|| kinds::plural_of(kind), Into::into))
    }

    fn is_cluster_scoped(&self, (group, plural): &(String, String)) -> bool {
        let own = self.crds.iter().find(|crd| crd["metadata"]["name"] == format!("{plural}.{group}"));
        own.map_or_else(|| kinds::is_cluster_scoped(plural), |crd| crd["spec"]["scope"] == "Cluster")
    }

    fn rules(&self, rules: &Rules) -> Vec<Value> {
        // A parent that is in no namespace has none of its own to put children in.
        let parents = self.resource(&self.watch.group, &self.watch.kind);
        let has_none = self.is_cluster_scoped(&parents) && parents.1 != "namespaces";
        let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (resource, namespaces) in rules {
            let is_cluster_scoped = self.is_cluster_scoped(resource);
            let mut namespaces: BTreeSet<_> = namespaces.iter().map(String::as_str).collect();
            namespaces.extend(has_none.then_some(self.default_namespace.as_str()));
            let namespaces = match (is_cluster_scoped, namespaces.contains("*")) {
                (true, _) => Vec::new(),
                (false, true) => vec!["*"],
                (false, false) => namespaces.into_iter().collect(),
            };
            alike.entry((&resource.0, is_cluster_scoped, namespaces)).or_default().push(&resource.1);
        }
        let mut written = Vec::new();
        for ((group, is_cluster_scoped, namespaces), resources) in alike {
            let mut rule = json!({"apiGroups": [group], "resources": resources});
            if is_cluster_scoped {
                rule["clusterScoped"] = true.into();
            }
            if !namespaces.is_empty() {
                rule["namespaces"] = namespaces.into();
            }
            written.push(rule);
        }
        written
    }
}

fn add(rules: &mut Rules, resource: (String, String), namespaces: Namespaces) {
    rules.entry(resource).or_default().extend(match namespaces {
        Namespaces::Own => None,
        Namespaces::Named(name) => Some(name.to_owned()),
        Namespaces::Any => Some("*".to_owned()),
    });
}

fn role(files: &dyn Files) -> Result<Vec<(String, String, Vec<Value>)>, String> {
    let mut resources = Vec::new();
    for path in ROLES {
        for rule in yaml::documents(files, path)?.iter().flat_map(|role| items(&role["rules"])) {
            // A grant for all objects of a kind would be more than a rule for some names allows.
            if !items(&rule["resourceNames"]).is_empty() {
                continue;
            }
            for group in items(&rule["apiGroups"]).iter().filter_map(Value::as_str) {
                for plural in items(&rule["resources"]).iter().filter_map(Value::as_str) {
                    resources.push((group.into(), plural.into(), items(&rule["verbs"]).to_vec()));
                }
            }
        }
    }
    Ok(resources)
}
