//! The rights that serving webhooks takes.

use super::needs::{CLUSTER, CRD_GROUP, CRDS};
use super::rights::Rights;
use crate::admission::{Phase, configuration_name};

/// Of the Service and of the certificate's Secret.
pub fn webhooks_name(installation: &str) -> String {
    format!("{installation}-webhooks")
}

impl Rights {
    /// `namespace` is the host's.
    pub fn grant_certificate(&mut self, namespace: &str, installation: &str) {
        let verbs = ["get", "list", "watch", "create", "patch"];
        self.grant(&[Some(namespace.into())], "", "secrets", &[webhooks_name(installation)], &verbs);
    }

    /// To say that objects have been migrated, on each CRD that the host may upgrade.
    pub fn grant_migration(&mut self) {
        let crds =
            self.iter().filter(|right| right.resource == CRDS && right.group == CRD_GROUP && right.verb == "patch");
        let names: Vec<_> = crds.filter_map(|right| right.name.clone()).collect();
        if !names.is_empty() {
            self.grant(CLUSTER, CRD_GROUP, &format!("{CRDS}/status"), &names, &["patch"]);
        }
    }

    /// A create is limited by name too, because it is made by an apply.
    pub fn grant_webhook_configurations(&mut self, namespace: &str, reconciler: &str) {
        let (name, verbs) =
            ([configuration_name(namespace, reconciler)], ["get", "list", "watch", "create", "patch", "delete"]);
        for resource in Phase::ALL.map(Phase::configurations) {
            self.grant(CLUSTER, resource.kind.group(), &resource.plural, &name, &verbs);
        }
        // OwnerReferencesPermissionEnforcement asks for it of whoever sets blockOwnerDeletion.
        self.grant(CLUSTER, "wasmop.dev", "reconcilers/finalizers", &[reconciler.into()], &["update"]);
    }
}
