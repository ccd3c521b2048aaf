//! ApplicationSet: generators give sets of parameters, and a template makes an Application of each.
//!
//! The steps are `generate`, `render`, `validate`, `plan` with its `rollout`, and `status`. A problem in
//! the first two fails the call, so that no Application is created, changed or deleted.

mod controller;
mod existing;
mod generate;
mod hash;
mod hold;
mod overwrite;
mod parameters;
mod plan;
mod problem;
mod render;
mod rollout;
mod services;
mod spec;
mod status;
mod template;
mod validate;

use std::time::Duration;

use argo_settings::names::{API_VERSION, RESOURCES_FINALIZER};
use argo_settings::{DEFAULT_NAMESPACE, Served, Settings};
use jiff::Timestamp;
use wasmop_sdk::prelude::*;
use wasmop_sdk::{Crd, Description, Event, StatusWriter};

use controller::Controller;
use existing::Existing;
use plan::Plan;
use problem::{Problem, Reason};
use rollout::Strategy;
use services::Services;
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
    let mut services = Services::new(set, context);
    let planned = Controller::read(&settings).and_then(|controller| {
        config.check_served(set.namespace(), &controller)?;
        let mut planned = plan(set, &settings, &controller, &mut services, &mut existing, context)?;
        // A deletion must not rest on one reading of a paged list.
        if planned.deletes && services.confirm() {
            planned = plan(set, &settings, &controller, &mut services, &mut existing, context)?;
        }
        Ok((planned, controller.warning))
    });
    match planned {
        Ok((plan, warning)) => {
            let mut response = respond(set, &existing, plan, services, context);
            response.events.extend(warning.map(|message| Event::warning("SettingsNotFollowed", message)));
            Ok(response)
        }
        Err(problem) => {
            let mut failure = problem.failure().status(Status::failed(set, &existing, &problem, context));
            // The host cannot watch a service, whose next answer may mend it.
            failure.permanent &= !services.is_used();
            failure.memo = services.memo_of_failure().map(Into::into);
            Err(failure)
        }
    }
}

fn respond(
    set: &ApplicationSet,
    existing: &Existing,
    plan: Plan,
    services: Services,
    context: &Context,
) -> Response<Status> {
    let (status, unconfirmed) = Status::planned(set, existing, &plan, context);
    let mut response = Response::new().health(status.verdict()).status(status);
    response
        .events
        .extend(plan.skipped.iter().map(|message| Event::warning(Reason::Validation.name(), message)).take(1));
    response.events.extend(plan.held.iter().map(|message| Event::warning(Reason::Held.name(), message)));
    response.parent_patch = own_changes(set, &plan);
    response.objects = plan.objects;
    response.prune = plan.prune;
    let waits =
        [unconfirmed.then_some(Duration::from_secs(1)), services.next_poll(), plan.rollout.and_then(|it| it.wait)];
    response.requeue_after = waits.into_iter().flatten().min();
    response.memo = services.memo_of_success();
    response
}

fn plan(
    set: &ApplicationSet,
    settings: &Settings,
    controller: &Controller,
    services: &mut Services,
    existing: &mut Existing,
    context: &Context,
) -> Result<Plan, Problem> {
    controller.check()?;
    let mut spec = Spec::parse(&set.spec)?;
    spec.set_policy(controller.policy(spec.own_policy())?);
    spec.preserve(controller.preserved("labels"), controller.preserved("annotations"));
    if !controller.follows_strategies() {
        spec.strategy = Strategy::default();
    }
    let mut generators = generate::Generators::new(set, &spec, settings, controller, services, context);
    let applications = render::applications(&spec, &mut generators)?;
    let validated = validate::validate(applications, settings)?;
    existing.find_inherited()?;
    Plan::new(set, &spec, validated, generators.yields, existing, now(context))
}

/// The patch of the set itself.
fn own_changes(set: &ApplicationSet, plan: &Plan) -> Option<Value> {
    let (mut metadata, mut annotations) = (serde_json::Map::new(), plan.annotations.clone());
    if refresh_request(set).is_some() {
        annotations.insert(REFRESH.into(), Value::Null);
    }
    if !annotations.is_empty() {
        metadata.insert("annotations".into(), annotations.into());
    }
    if plan.needs_finalizer && !has_finalizer(set, RESOURCES_FINALIZER) {
        let finalizers = set.metadata.finalizers.iter().flatten().map(String::as_str).chain([RESOURCES_FINALIZER]);
        metadata.insert("finalizers".into(), finalizers.collect());
    }
    (!metadata.is_empty()).then(|| json!({"metadata": metadata}))
}

fn refresh_request(set: &ApplicationSet) -> Option<&str> {
    set.metadata.annotations.as_ref()?.get(REFRESH).map(String::as_str)
}

fn has_finalizer(set: &ApplicationSet, name: &str) -> bool {
    set.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == name)
}

fn now(context: &Context) -> Timestamp {
    Timestamp::try_from(context.now()).unwrap_or_default()
}

/// Called only for a set that holds the resources finalizer. Under a policy that forbids deletion,
/// that is how a user asks for the Applications to outlive the set. Reverse deletion adds it too.
fn finalize(set: &ApplicationSet, context: &Context) -> Result<Finalization<Status>> {
    let config: Config = context.config()?;
    let mut response = Response::new();
    response.objects = last_steps(set, &config, context).map_err(|problem| problem.failure())?;
    // Not done until the set owns none: the garbage collector would take one that was missed.
    Ok(if response.objects.is_empty() { Finalization::done() } else { Finalization::pending(response) })
}

fn last_steps(set: &ApplicationSet, config: &Config, context: &Context) -> Result<Vec<Object>, Problem> {
    if context.orphaning() {
        return Ok(Vec::new());
    }
    let policy = &set.spec["syncPolicy"]["applicationsSync"];
    // One that cannot be understood deletes nothing.
    let own = Option::<ApplicationsSync>::deserialize(policy).unwrap_or(Some(ApplicationsSync::CreateOnly));
    let controller = Controller::read(&Settings::new(context, config.control_plane()))?;
    let deletes = controller.policy(own)?.is_none_or(ApplicationsSync::deletes);
    let mut existing = Existing::of(set, context);
    if !deletes && !has_finalizer(set, "foregroundDeletion") {
        existing.find_inherited()?;
        return Ok(plan::release(&existing));
    }
    let strategy = spec::strategy_of(&set.spec)?;
    if !strategy.deletes_in_reverse() || !controller.follows_strategies() {
        return Ok(Vec::new());
    }
    existing.find_inherited()?;
    Ok(plan::delete_in_reverse(&strategy, &existing))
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
        "http": [services::github::root("") + "*", services::gitlab::root("") + "*"],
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
