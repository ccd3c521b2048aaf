//! Rolls an annotated Deployment when a ConfigMap or Secret that it uses changes its data.

mod sources;

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use wasmop_sdk::Fate;
use wasmop_sdk::prelude::*;

const AUTO: &str = "reloader.wasmop.dev/auto";
/// On the Deployment, where a change rolls nothing: the digest of each source.
const SEEN: &str = "reloader.wasmop.dev/seen";
/// On its Pod template, once a source has changed.
const RELOADED: &str = "reloader.wasmop.dev/reloaded";

fn reconcile(deployment: &Parent, context: &Context) -> Result<Response> {
    if deployment.annotation(AUTO) != Some("true") {
        return Ok(Response::new());
    }
    let template = &deployment.spec["template"];
    let before: BTreeMap<String, String> =
        serde_json::from_str(deployment.annotation(SEEN).unwrap_or_default()).unwrap_or_default();
    // For each digest of a Secret, that of its data alone. It tells whether one that was made again has changed.
    let mut data_of: BTreeMap<String, String> =
        serde_json::from_str(context.memo().unwrap_or_default()).unwrap_or_default();
    let mut seen = BTreeMap::new();
    for ((kind, name), is_optional) in sources::of(&template["spec"]) {
        let key = format!("{kind}/{name}");
        let state = match context.cluster().get_kind::<Value>("v1", kind, name)? {
            // Whoever may read the Deployment but not the Secret lacks its UID, and so cannot test a guess.
            Some(secret) if kind == "Secret" => {
                let state = digest(&json!([secret["metadata"]["uid"], secret["data"]]));
                data_of.insert(state.clone(), digest(&secret["data"]));
                Some(state)
            }
            Some(config_map) => Some(digest(&json!([config_map["data"], config_map["binaryData"]]))),
            // New Pods could not start without it. Those that do without it are to get it when it comes.
            None => before.get(&key).cloned().or(is_optional.then(|| "absent".into())),
        };
        seen.extend(state.map(|state| (key, state)));
    }

    let mut reloaded = template["metadata"]["annotations"][RELOADED].clone();
    data_of.retain(|state, _| before.values().chain(seen.values()).any(|kept| kept == state));
    let differs = |old: &String, new: &String| data_of.get(old).unwrap_or(old) != data_of.get(new).unwrap_or(new);
    if seen.iter().any(|(key, state)| before.get(key).is_some_and(|old| differs(old, state))) {
        reloaded = digest(&json!([reloaded, seen])).into();
    }
    let mut patch = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": deployment.name(), "annotations": {SEEN: json!(seen).to_string()}},
    });
    if !reloaded.is_null() {
        patch["spec"] = json!({"template": {"metadata": {"annotations": {RELOADED: reloaded}}}});
    }
    // Taking the annotation off the template would roll the Pods once more.
    let patch = Object::patch(patch).when_dropped(Fate::Leave).when_parent_deleted(Fate::Leave);
    let mut response = Response::new().with(patch);
    response.memo = Some(json!(data_of).to_string());
    Ok(response)
}

fn digest(value: &Value) -> String {
    format!("{:.20x}", Sha256::digest(value.to_string()))
}

wasmop_sdk::plugin!(
    Plugin::for_existing("apps/v1", "Deployment", reconcile)
        .patches("apps", "deployments")
        .reads("", "configmaps")
        .reads("", "secrets")
);
