//! Argo CD often manages itself. A sync must not start the controllers that were stopped for the move.

use argo_settings::IN_CLUSTER;

use super::Manifest;
use crate::app::App;
use crate::resource::Resource;
use crate::trouble::Trouble;

const CONTROLLERS: [&str; 2] = ["argocd-application-controller", "argocd-applicationset-controller"];

/// Gives such a controller no replicas unless it is running, and says so.
pub fn keep_stopped(app: &App, manifest: &mut Manifest) -> Result<Option<String>, Trouble> {
    let Manifest { key, body, .. } = manifest;
    // Argo CD's chart puts the release's name in the workload's, but not in this label.
    let label = body["metadata"]["labels"]["app.kubernetes.io/name"].as_str().unwrap_or_default();
    let is_controller = (key.is("apps", "StatefulSet") || key.is("apps", "Deployment"))
        && CONTROLLERS.iter().any(|name| label == *name || key.name.ends_with(name))
        && key.namespace == app.config.control_plane_namespace
        && app.cluster.server == IN_CLUSTER;
    if !is_controller || !body["spec"].is_object() || body["spec"]["replicas"] == 0 || app.forbids(key).is_some() {
        return Ok(None);
    }
    let live = app.look_up(body.text("/apiVersion"), key)?;
    if live.found().is_some_and(|live| live.object["spec"]["replicas"] != 0) {
        return Ok(None);
    }
    body["spec"]["replicas"] = 0.into();
    Ok(Some(format!("{key} is kept at 0 replicas, since it would write what wasmop writes; set that in the sources")))
}
