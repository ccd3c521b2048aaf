//! One installation's names, and the objects that give it an identity and rights.

use serde_json::{Value, json};
use wasmop_model::rbac::{CLUSTER, CRD_GROUP, CRDS, Needs, RBAC, Rights};
use wasmop_model::reconciler::NamespacedName;
use wasmop_model::{Resource, json, reconciler};

/// On all that belongs to one installation, and on nothing that installations share.
pub const LABEL: &str = "wasmop.dev/installation";
/// On roles and bindings: the Reconciler that they are for.
const RIGHTS_LABEL: &str = "wasmop.dev/rights-for";
const AGGREGATE_TO_VIEW: &str = "rbac.authorization.k8s.io/aggregate-to-view";

pub struct Installation {
    pub name: String,
    pub namespace: String,
    pub serves_webhooks: bool,
}

impl Installation {
    /// What tells it from every other installation in the cluster.
    pub fn id(&self) -> String {
        format!("{}.{}", self.namespace, self.name)
    }

    pub(super) fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": "wasmop", "app.kubernetes.io/instance": self.name, LABEL: self.id()})
    }

    pub fn namespace_object(&self) -> Value {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}})
    }

    /// The CRD, the account, and the rights of a host with no Reconciler.
    pub fn base(&self, serves_all: bool) -> Vec<Value> {
        let crd = reconciler::crd();
        let mut rights = Rights::default();
        rights.grant(CLUSTER, CRD_GROUP, CRDS, &[json::text(&crd["metadata"]["name"]).into()], &["get"]);
        rights.grant(CLUSTER, "wasmop.dev", "reconcilers", &[], &["get", "list", "watch"]);
        // So that a Reconciler with no rights yet can say so. A status names the last good plugin, which a host
        // may run, so the status of another installation's Reconciler must stay out of reach.
        if serves_all {
            rights.grant(CLUSTER, "wasmop.dev", "reconcilers/status", &[], &["patch"]);
        }
        // Where Events about cluster-scoped objects go.
        rights.grant(&[Some("default".into())], "", "events", &[], &["create"]);
        rights.grant(
            &[Some(self.namespace.clone())],
            "coordination.k8s.io",
            "leases",
            &[],
            &["create", "patch", "delete"],
        );
        // To find a host in another namespace that serves the same Reconciler.
        rights.grant(CLUSTER, "coordination.k8s.io", "leases", &[], &["list"]);
        if self.serves_webhooks {
            rights.grant_certificate(&self.namespace, &self.name);
        }
        let metadata = json!({"name": self.name, "namespace": self.namespace, "labels": self.labels()});
        let mut objects = vec![crd, json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})];
        objects.extend(roles(&self.role_name(), &self.labels(), &rights, &self.account()));
        let viewed = [("wasmop.dev", "reconcilers"), ("coordination.k8s.io", "leases")];
        objects.push(viewers_role(&format!("wasmop:view:{}", self.id()), self.labels(), &viewed));
        if !serves_all {
            objects.extend(self.confinement());
        }
        objects
    }

    /// A forgotten `--name` must not give one installation's rights to another.
    pub fn check_claim(&self, manifest: &Value) -> Result<(), String> {
        match manifest["metadata"]["labels"][LABEL].as_str() {
            Some(other) if other != self.id() => Err(format!(
                "it is labelled {LABEL}={other}; give that installation's --namespace and --name, or remove the label"
            )),
            _ => Ok(()),
        }
    }

    /// A Reconciler's roles and bindings, and then the Reconciler, so that the host meets it with its rights in place.
    pub fn reconciler(&self, manifest: &Value, needs: &Needs, account: Option<&NamespacedName>) -> Vec<Value> {
        let given = &manifest["metadata"];
        let name = json::text(&given["name"]);
        let (role, mut labels) = (format!("{}:{name}", self.role_name()), self.labels());
        labels[RIGHTS_LABEL] = json!(name);
        let mut objects = roles(&role, &labels, &needs.host, &self.account());
        if let Some(account) = account {
            objects.extend(roles(&format!("{role}:account"), &labels, &needs.account, account));
        }
        // What `kubectl get` adds would keep it from being applied.
        let mut metadata = json!({"name": name, "labels": given["labels"], "annotations": given["annotations"]});
        json::remove(&mut metadata, "/annotations/kubectl.kubernetes.io~1last-applied-configuration");
        json::object_at(&mut metadata, &["labels"]).insert(LABEL.into(), json!(self.id()));
        json::object_at(&mut metadata, &[]).retain(|_, field| !field.is_null());
        objects.push(json!({"apiVersion": reconciler::API_VERSION, "kind": reconciler::KIND, "metadata": metadata, "spec": manifest["spec"]}));
        objects
    }

    /// `view` covers no custom kind by itself. Of the built-in ones it leaves some out on purpose, such as Secrets.
    pub fn parents_viewers(&self, reconciler: &str, parents: &Resource) -> Option<Value> {
        let (group, mut labels) = (parents.kind.group(), self.labels());
        labels[RIGHTS_LABEL] = json!(reconciler);
        let name = format!("wasmop:view:{}:{reconciler}", self.id());
        parents.kind.is_custom().then(|| viewers_role(&name, labels, &[(group, parents.plural.as_str())]))
    }

    fn role_name(&self) -> String {
        format!("wasmop:{}", self.id())
    }

    fn account(&self) -> NamespacedName {
        NamespacedName { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

fn viewers_role(name: &str, mut labels: Value, resources: &[(&str, &str)]) -> Value {
    labels[AGGREGATE_TO_VIEW] = json!("true");
    let mut rights = Rights::default();
    for (group, resource) in resources {
        rights.grant(CLUSTER, group, resource, &[], &["get", "list", "watch"]);
    }
    let (metadata, rules) = (json!({"name": name, "labels": labels}), rights.rules().remove(&None));
    json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": rules})
}

fn roles(name: &str, labels: &Value, rights: &Rights, account: &NamespacedName) -> Vec<Value> {
    let mut by_scope = rights.rules();
    // Even with no rule, so that applying it takes back what an earlier one gave.
    by_scope.entry(None).or_default();
    let mut objects = Vec::new();
    for (scope, rules) in by_scope {
        let (api_version, kind) = (format!("{RBAC}/v1"), if scope.is_some() { "Role" } else { "ClusterRole" });
        let mut metadata = json!({"name": name, "labels": labels});
        if let Some(namespace) = scope {
            metadata["namespace"] = json!(namespace);
        }
        objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
        objects.push(json!({
            "apiVersion": api_version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
        }));
    }
    objects
}
