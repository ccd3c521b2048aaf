//! Gives every Namespace that the Reconciler selects a quota and a copy of one Secret. It has no
//! CRD and writes no status, so other plugins can serve the same Namespaces.

use std::collections::BTreeMap;

use wasmop_sdk::k8s_openapi::api::core::v1::Secret;
use wasmop_sdk::prelude::*;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Config {
    /// The quota's `hard` limits.
    quota: BTreeMap<String, String>,
    secret_namespace: String,
    secret_name: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            quota: [("pods".into(), "50".into())].into(),
            secret_namespace: "default".into(),
            secret_name: "pull-secret".into(),
        }
    }
}

fn reconcile(_: &Parent, context: &Context) -> Result<Response> {
    let config = context.config::<Config>()?;
    let response = Response::new().apply(json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "default"},
        "spec": {"hard": config.quota},
    }));
    // The read is watched: when the Secret appears or changes, every Namespace is reconciled.
    let Some(original) = context.cluster().namespace(&config.secret_namespace).get::<Secret>(&config.secret_name)?
    else {
        return Ok(response.without_pruning());
    };
    Ok(response.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": config.secret_name},
        "type": original.type_, "data": original.data,
    })))
}

wasmop_sdk::plugin!(
    Plugin::for_existing("v1", "Namespace", reconcile).manages("", "resourcequotas").manages("", "secrets").amend(|description, config: Config| {
        description.permissions["read"] = json!([
            {"apiGroups": [""], "resources": ["secrets"], "namespaces": [config.secret_namespace], "resourceNames": [config.secret_name]},
        ]);
        Ok(())
    })
);
