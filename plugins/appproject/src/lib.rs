//! AppProject: Argo CD's finalizer holds a deleted project for as long as an Application uses it.
//!
//! The `application` plugin enforces projects. A Reconciler serves one kind, so this part is apart.

use argo_settings::names::{API_VERSION, RESOURCES_FINALIZER};
use wasmop_sdk::prelude::*;
use wasmop_sdk::{Description, Event};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {}

#[derive(Deserialize)]
struct Application {
    metadata: Name,
    spec: Spec,
}

#[derive(Deserialize)]
struct Name {
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct Spec {
    #[serde(default)]
    project: String,
}

fn reconcile(_: &Parent, _: &Context) -> Result<Response> {
    Ok(Response::new())
}

fn finalize(project: &Parent, context: &Context) -> Result<Finalization> {
    let is_shared = project.spec["sourceNamespaces"].as_array().is_some_and(|others| !others.is_empty());
    let place = if is_shared { "*" } else { project.namespace() };
    let applications: Vec<Application> =
        context.cluster().namespace(place).list_kind(API_VERSION, "Application", "")?;
    let uses = |spec: &Spec| spec.project == project.name() || spec.project.is_empty() && project.name() == "default";
    let Some(Application { metadata, .. }) = applications.iter().find(|application| uses(&application.spec)) else {
        return Ok(Finalization::done());
    };
    let mut response = Response::new();
    let message = format!("the Application {}/{} uses the project", metadata.namespace, metadata.name);
    response.events.push(Event::warning("DeletionHeld", message));
    Ok(Finalization::pending(response))
}

fn describe(description: &mut Description, _: Config) -> Result<()> {
    let applications = json!({"apiGroups": ["argoproj.io"], "resources": ["applications"], "namespaces": ["*"]});
    description.permissions = json!({"read": [applications]});
    description.finalizes = false;
    description.options["userFinalizers"] = json!([RESOURCES_FINALIZER]);
    Ok(())
}

wasmop_sdk::plugin!(Plugin::for_existing(API_VERSION, "AppProject", reconcile).finalize(finalize).amend(describe));

#[cfg(test)]
mod tests {
    use wasmop_sdk::testing::Call;

    use super::*;

    #[test]
    fn a_project_goes_unless_an_application_uses_it() {
        for (name, shared_with, namespace, used, goes) in [
            ("team", json!([]), "argocd", "other", true),
            ("team", json!([]), "argocd", "team", false),
            ("default", json!([]), "argocd", "", false),
            ("team", json!([]), "dev", "team", true),
            ("team", json!(["dev"]), "dev", "team", false),
        ] {
            let project =
                json!({"metadata": {"name": name, "namespace": "argocd"}, "spec": {"sourceNamespaces": shared_with}});
            let application = json!({
                "apiVersion": API_VERSION, "kind": "Application",
                "metadata": {"name": "shop", "namespace": namespace}, "spec": {"project": used},
            });
            let step = Call::new(plugin(), project).readable(application).finalize().unwrap();
            assert_eq!(step.done, goes, "{name} {namespace} {used}");
        }
    }
}
