//! Telling whoever installs when a Reconciler's rights reach further than they may look.

use wasmop_model::rbac::{Needs, RBAC, Rights};

const NARROWING: &str =
    "to narrow that, name namespaces in spec.for.namespaces and in its rules, or give it a serviceAccount";

/// Sentences about a Reconciler. `needs.account` counts only if those rights are granted too.
pub fn warnings(needs: &Needs, grants_account: bool) -> Vec<String> {
    let mut warnings = Vec::from_iter(excess(&needs.host).map(|what| format!("the host {what}; {NARROWING}")));
    if grants_account {
        warnings.extend(excess(&needs.account).map(|what| format!("its serviceAccount {what}")));
    }
    if needs.withholds_escalation && (grants_account || needs.account == Rights::default()) {
        warnings.push(
            "it may manage roles or bindings, but Kubernetes will refuse those that give rights which their writer \
             lacks; --allow-escalation lifts that"
                .into(),
        );
    }
    warnings
}

fn excess(rights: &Rights) -> Option<String> {
    let may = |verb, group, resource| rights.allows_everywhere(verb, group, resource);
    let ways_to_admin = [
        (may("create", "*", "*"), "write every kind in every namespace"),
        (may("create", "", "serviceaccounts/token") || may("create", "", "secrets"), "make a token for any account"),
        (may("bind", RBAC, "clusterroles"), "bind any role"),
        (may("escalate", RBAC, "clusterroles") || may("escalate", RBAC, "roles"), "add any right to a role"),
        (may("patch", "wasmop.dev", "reconcilers"), "change any Reconciler"),
        (
            may("patch", "admissionregistration.k8s.io", "mutatingwebhookconfigurations"),
            "change any object by a webhook",
        ),
    ];
    match ways_to_admin.into_iter().find(|(holds, _)| *holds) {
        Some((_, way)) => Some(format!("may {way}, which amounts to cluster-admin")),
        None => may("list", "", "secrets").then(|| "may read every Secret in the cluster".into()),
    }
}
