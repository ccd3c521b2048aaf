//! ApplicationSet: generators give sets of parameters, and a template makes an Application of each.
//!
//! The steps are `generate`, `render`, `validate`, `plan` and `status`. A problem in the first
//! two fails the call, so that no Application is created, changed or deleted.

mod controller;
mod existing;
mod generate;
mod hold;
mod overwrite;
mod parameters;
mod plan;
mod problem;
mod render;
mod spec;
mod status;
mod template;
mod validate;

use argo_settings::names::{API_VERSION, RESOURCES_FINALIZER};
use argo_settings::{DEFAULT_NAMESPACE, Served, Settings};
use wasmop_sdk::prelude::*;
use wasmop_sdk::{Crd, Description, Event, StatusWriter};

use controller::Controller;
use existing::Existing;
use plan::Plan;
use problem::{Problem, Reason};
use spec::{ApplicationsSync, Spec};
use status::Status;

const REFRESH: &str = "argocd.argoproj.io/application-set-refresh";

/// The spec stays JSON here, so that one that does not fit is reported in the status too.
type ApplicationSet = Parent<Value, Status>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Config {
    control_plane_namespace: Option<String>,
    /// Globs. Writing a set is as good as writing Applications, so few namespaces are served.
    namespaces: Option<Vec<String>>,
}

impl Config {
    fn control_plane(&self) -> &str {
        self.control_plane_namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    fn served(&self) -> Served<'_> {
        Served::new(self.namespaces.as_deref(), self.control_plane())
    }

    fn check_served(&self, namespace: &str, controller: &Controller) -> Result<(), Problem> {
        let inherited: Vec<String> = controller.namespaces().chain([self.control_plane()]).map(Into::into).collect();
        let served = Served::new(Some(self.namespaces.as_ref().unwrap_or(&inherited)), self.control_plane());
        if served.contains(namespace) {
            return Ok(());
        }
        let message = format!(
            "ApplicationSets are served only in the namespaces [{}], and this one is in {namespace}; apply it there, \
             or add {namespace} to config.namespaces of the ApplicationSet and Application Reconcilers",
            served.patterns().join(", ")
        );
        Err(Problem::new(Reason::NamespaceNotServed, message))
    }
}

fn reconcile(set: &ApplicationSet, context: &Context) -> Result<Response<Status>> {
    let config: Config = context.config()?;
    let mut existing = Existing::of(set, context);
    let settings = Settings::new(context, config.control_plane());
    let planned = Controller::read(&settings).and_then(|controller| {
        Ok((plan(set, &config, &settings, &controller, &mut existing, context)?, controller.warning))
    });
    let (plan, warning) = match planned {
        Ok(planned) => planned,
        Err(problem) => return Err(problem.failure().status(Status::failed(set, &existing, &problem, context))),
    };
    let (status, unconfirmed) = Status::planned(set, &existing, &plan, context);
    let mut response = Response::new().health(status.verdict()).status(status);
    response
        .events
        .extend(plan.skipped.iter().map(|message| Event::warning(Reason::Validation.name(), message)).take(1));
    response.events.extend(plan.held.iter().map(|message| Event::warning(Reason::Held.name(), message)));
    response.events.extend(warning.map(|message| Event::warning("SettingsNotFollowed", message)));
    response.objects = plan.objects;
    response.prune = plan.prune;
    response.requeue_after = unconfirmed.then_some(std::time::Duration::from_secs(1));
    let mut annotations = plan.annotations;
    if wants_refresh(set) {
        annotations.insert(REFRESH.into(), Value::Null);
    }
    response.parent_patch = (!annotations.is_empty()).then(|| json!({"metadata": {"annotations": annotations}}));
    Ok(response)
}

fn plan(
    set: &ApplicationSet,
    config: &Config,
    settings: &Settings,
    controller: &Controller,
    existing: &mut Existing,
    context: &Context,
) -> Result<Plan, Problem> {
    config.check_served(set.namespace(), controller)?;
    controller.check()?;
    let mut spec = Spec::parse(&set.spec)?;
    spec.set_policy(controller.policy(spec.own_policy())?);
    spec.preserve(controller.preserved("labels"), controller.preserved("annotations"));
    let mut generators = generate::Generators::new(&spec, set.namespace(), wants_refresh(set), settings, context);
    let applications = render::applications(&spec, &mut generators)?;
    let validated = validate::validate(applications, settings)?;
    existing.find_inherited()?;
    Plan::new(set, &spec, validated, generators.yields, existing)
}

fn wants_refresh(set: &ApplicationSet) -> bool {
    set.metadata.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(REFRESH))
}

/// Called only for a set that holds the resources finalizer. Under a policy that forbids deletion,
/// that is how a user asks for the Applications to outlive the set.
fn finalize(set: &ApplicationSet, context: &Context) -> Result<Finalization<Status>> {
    let policy = &set.spec["syncPolicy"]["applicationsSync"];
    // One that cannot be understood deletes nothing.
    let own = Option::<ApplicationsSync>::deserialize(policy).unwrap_or(Some(ApplicationsSync::CreateOnly));
    let config: Config = context.config()?;
    let policy = Controller::read(&Settings::new(context, config.control_plane())).and_then(|it| it.policy(own));
    let deletes = policy.map_err(|problem| problem.failure())?.is_none_or(ApplicationsSync::deletes);
    let foreground = set.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == "foregroundDeletion");
    if deletes || foreground || context.orphaning() {
        return Ok(Finalization::done());
    }
    let mut existing = Existing::of(set, context);
    existing.find_inherited().map_err(|problem| problem.failure())?;
    let mut response = Response::new();
    response.objects = plan::release(&existing);
    // Not done until the set owns none: the garbage collector would take one that was missed.
    Ok(if response.objects.is_empty() { Finalization::done() } else { Finalization::pending(response) })
}

fn describe(description: &mut Description, config: Config) -> Result<()> {
    config.served().check()?;
    let crd = Crd::of::<Spec, Status>()
        .short_name("appset")
        .short_name("appsets")
        .column("Applications", "integer", ".status.resourcesCount")
        .column("Status", "string", r#".status.conditions[?(@.type=="ResourcesUpToDate")].reason"#);
    description.crds = vec![crd.manifest(API_VERSION, "ApplicationSet", StatusWriter::Plugin)];
    let settings = [config.control_plane()];
    let applications = json!({"apiGroups": ["argoproj.io"], "resources": ["applications"]});
    description.permissions = json!({
        "manage": [applications],
        "read": [
            applications,
            {"apiGroups": ["argoproj.io"], "resources": ["appprojects"], "namespaces": settings},
            {"apiGroups": [""], "resources": ["secrets"], "namespaces": settings},
            {"apiGroups": [""], "resources": ["configmaps"], "namespaces": settings, "resourceNames": argo_settings::CONFIG_MAPS},
            {"apiGroups": [""], "resources": ["configmaps"], "namespaces": settings, "resourceNames": [argo_settings::CMD_PARAMS_CM]},
        ],
        "sources": ["*"],
    });
    description.finalizes = false;
    description.options["userFinalizers"] = json!([RESOURCES_FINALIZER]);
    description.options["view"] = json!({"health": "/status/health/status"});
    Ok(())
}

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

wasmop_sdk::plugin!(
    Plugin::for_existing(API_VERSION, "ApplicationSet", reconcile)
        .status_writer(StatusWriter::Plugin)
        .finalize(finalize)
        .amend(describe)
);

#[cfg(test)]
mod tests;
