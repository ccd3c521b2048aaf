use wasmop_sdk::Rule;
use wasmop_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    /// The group whose members may edit the namespace.
    group: String,
    pods: u32,
}

pub fn reconcile(tenant: &Parent<Spec>, _: &Context) -> Result<Response> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let namespace = format!("tenant-{}", tenant.name());
    let metadata = json!({"namespace": namespace, "name": "tenant"});
    Ok(Response::new()
        .apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}))
        .apply(json!({
            "apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata,
            "spec": {"hard": {"pods": tenant.spec.pods.to_string()}},
        }))
        .apply(json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "edit"},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": tenant.spec.group}],
        })))
}

pub fn plugin() -> Plugin {
    Plugin::new("example.com/v1", "Tenant", reconcile)
        .crd(|crd| crd.cluster_scoped())
        .manages_rule(Rule::new("", "namespaces").cluster_scoped())
        .manages_rule(Rule::new("", "resourcequotas").namespace("tenant-*"))
        .manages_rule(Rule::new("rbac.authorization.k8s.io", "rolebindings").namespace("tenant-*"))
}
