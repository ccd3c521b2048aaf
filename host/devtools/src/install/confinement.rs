//! The admission policy that keeps an installation from handing a Reconciler to another.

use serde_json::{Value, json};

use super::Installation;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
/// Whoever may create the Reconciler, as a plugin that manages Reconcilers may, gains nothing by changing it.
const ALLOWED: &str = "(object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels) \
     || authorizer.requestResource.check('create').allowed()";

impl Installation {
    /// The `patch` that a finalizer takes also covers the spec and the labels, which choose the code and who runs it.
    pub fn confinement(&self) -> [Value; 2] {
        let name = format!("wasmop.{}", self.id());
        let metadata = json!({"name": name, "labels": self.labels()});
        let user = format!("system:serviceaccount:{}:{}", self.namespace, self.name);
        let updates = json!({
            "apiGroups": ["wasmop.dev"],
            "apiVersions": ["*"],
            "resources": ["reconcilers"],
            "operations": ["UPDATE"],
        });
        let policy = json!({
            "matchConstraints": {"resourceRules": [updates]},
            "matchConditions": [{"name": "host", "expression": format!("request.userInfo.username == '{user}'")}],
            "validations": [{"expression": ALLOWED, "message": "the host may not change a Reconciler's spec or labels"}],
        });
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
            .map(|(kind, spec)| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}))
    }
}
