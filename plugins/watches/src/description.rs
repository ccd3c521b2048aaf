use serde_json::{Value, json};
use wasmop_sdk::Description;

use crate::{Grants, Watch, kinds, serving};

/// The watch that `describe` is asked about: that of the Reconciler's `for`, or with none the first.
pub fn described(description: &Description, watches: &[Watch]) -> Result<Watch, String> {
    match (target(description), watches.first()) {
        ((_, ""), Some(first)) => Ok(first.clone()),
        ((api_version, kind), _) => serving(watches, api_version, kind),
    }
}

/// Sets the kind, the kinds that the project serves, the CRD and the permissions.
pub fn describe(description: &mut Description, watches: &[Watch], watch: &Watch, crd: Option<Value>, grants: &Grants) {
    let api_version = match target(description) {
        (_, "") => watch.api_version(),
        (api_version, _) => api_version.to_owned(),
    };
    description.crds = crd.into_iter().map(|crd| moved(crd, watch, &api_version)).collect();
    description.permissions = grants.permissions();
    description.options["for"] = json!({"apiVersion": api_version, "kind": watch.kind});
    description.options["serves"] = watches.iter().map(served).collect();
}

fn target(description: &Description) -> (&str, &str) {
    let text = |key: &str| description.options["for"][key].as_str().unwrap_or_default();
    (text("apiVersion"), text("kind"))
}

fn served(watch: &Watch) -> Value {
    let mut served = json!({"apiVersion": watch.api_version(), "kind": watch.kind});
    if let Some(selector) = &watch.selector {
        served["selector"] = selector.clone();
    }
    served
}

/// The CRD under the API group and version that the Reconciler has chosen.
fn moved(mut crd: Value, watch: &Watch, api_version: &str) -> Value {
    let (group, version) = (kinds::group_of(api_version), api_version.rsplit('/').next().unwrap_or_default());
    crd["metadata"]["name"] = format!("{}.{group}", crd["spec"]["names"]["plural"].as_str().unwrap_or_default()).into();
    crd["spec"]["group"] = group.into();
    if let Some(versions) = crd["spec"]["versions"].as_array_mut()
        && !versions.iter().any(|each| each["name"] == version)
        && let Some(watched) = versions.iter_mut().find(|each| each["name"] == watch.version)
    {
        watched["name"] = version.into();
    }
    crd
}
