//! From a Reconciler's spec to a setup that can be served: load, describe, install CRDs, connect.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Semaphore;
use wasmop_cluster::{ApiError, Connection, Filter, Watch, crd};
use wasmop_engine::effects::{Capabilities, Toolbox, View};
use wasmop_engine::loader::{LoadError, Loaded};
use wasmop_engine::{Described, Setup, watch_children};
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler::{ReconcilerMode, Spec};
use wasmop_model::{Resource, message, schema};
use wasmop_sandbox::Plugin;

use crate::Host;
use crate::claims::Claims;

const CONFLICT: &str = "StatusConflict";

/// Why a Reconciler is not as its spec says.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: &'static str,
    pub cause: String,
}

/// A setup, and what it was made from that may change.
#[derive(Clone)]
pub struct Active {
    pub setup: Arc<Setup>,
    pub resource: Arc<Resource>,
    /// What a CRD that is not ours to upgrade lacks.
    pub lacks: Vec<String>,
    /// The parents' CRD and its content when it was read.
    crd: Option<(Arc<Watch>, u64)>,
    /// Of the kinds that `manage` names, so that a missing right shows before there is any parent.
    child_watches: Vec<Arc<Watch>>,
}

pub struct Activation<'a> {
    pub host: &'a Host,
    pub claims: &'a Arc<Claims>,
    pub name: &'a str,
    pub previous: Option<&'a Active>,
}

impl Problem {
    pub fn new(reason: &'static str, cause: impl ToString) -> Self {
        Self { reason, cause: cause.to_string() }
    }

    pub fn is_conflict(&self) -> bool {
        self.reason == CONFLICT
    }

    /// Whether pulling it again might help.
    pub fn is_about_the_plugin(&self) -> bool {
        matches!(self.reason, "PluginInvalid" | "PluginUnavailable")
    }

    pub fn is_unavailable(&self) -> bool {
        self.reason == "PluginUnavailable"
    }

    pub fn of_tool(name: &str, error: &LoadError) -> Self {
        Self::new("ToolRefused", format!("spec.tools.{name}: {error}"))
    }

    pub fn wrong_kind(plugin: &Described, meant: &str, spec: &Spec) -> Self {
        let (source, name, wanted) = (&spec.plugin.source, &plugin.name, spec.target.kind().kind);
        let cause = format!(
            "spec.plugin.source: {source} is the plugin {name:.80}, for the kind {meant:.80}, but spec.for.kind is {wanted}; correct one of them"
        );
        Self::new("PluginInvalid", cause)
    }

    pub fn conflict(earlier: &str) -> Self {
        let remedy = "remove one, or keep them apart with spec.for.selector or spec.for.namespaces";
        Self::new(CONFLICT, format!("the earlier Reconciler {earlier} writes the status of the same parents; {remedy}"))
    }
}

impl From<LoadError> for Problem {
    fn from(error: LoadError) -> Self {
        Self::new(if matches!(error, LoadError::Invalid(_)) { "PluginInvalid" } else { "PluginUnavailable" }, error)
    }
}

impl From<crd::Error> for Problem {
    fn from(error: crd::Error) -> Self {
        Self::new("CrdRefused", error)
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        Self::new("WatchFailed", error)
    }
}

impl Active {
    /// Refuses a plugin that does not fit its kind.
    pub fn checked(self) -> Result<Self, Problem> {
        let kind = &self.resource.kind;
        let needs_a_crd = |plugin: &Described| {
            plugin.status_writer == StatusWriter::Host
                || plugin.options.finalizer.is_some()
                || !plugin.options.user_finalizers.is_empty()
        };
        if self.setup.schema.is_none() && self.setup.plugin.as_deref().is_some_and(needs_a_crd) {
            let cause = format!(
                "{kind} is no custom kind, so its plugin can have neither the host's status nor finalizers of its own naming"
            );
            return Err(Problem::new("PluginInvalid", cause));
        }
        Ok(self)
    }

    pub fn crd_has_changed(&self) -> bool {
        self.crd.as_ref().is_some_and(|(watch, content)| {
            watch.all().first().is_none_or(|crd| crd.content != *content && !crd.deleting)
        })
    }

    pub fn forbidden_watch(&self) -> Option<ApiError> {
        self.child_watches.iter().filter_map(|watch| watch.failure()).find(|error| error.code() == 403)
    }
}

impl Activation<'_> {
    pub async fn with_plugin(&self, spec: &Arc<Spec>, plugin: Described) -> Result<Active, Problem> {
        let kind = spec.target.kind();
        check_kind(&plugin, spec)?;
        plugin.check_crds(kind.group())?;
        let writes_status = plugin.status_writer != StatusWriter::Nobody;
        self.claims.declare(self.name, writes_status);
        if writes_status {
            self.claims.await_turn(self.name).await.map_err(|earlier| Problem::conflict(&earlier))?;
        }
        let mut lacks = Vec::new();
        for manifest in &plugin.crds {
            lacks.extend(
                crd::install(&self.host.connection, manifest, &kind.kind, spec.mode == ReconcilerMode::Active).await?,
            );
        }
        if lacks.is_empty() && plugin.crd_of(&kind).is_some_and(|crd| !schema::version(crd, kind.version()).is_null()) {
            self.host.connection.discovery.await_resource(&kind).await?;
        }
        let active = self.assemble(spec, Some(Arc::new(plugin)), lacks).await?.checked()?;
        active.setup.capabilities.tools.load_polled().await;
        Ok(active)
    }

    pub async fn describe(&self, spec: &Spec, loaded: Loaded<Plugin>) -> Result<Described, Problem> {
        let describe = |target| Described::new(loaded.clone(), target, spec.config_json(), spec.limits());
        let invalid = |cause| Problem::new("PluginInvalid", format!("{}: {cause}", spec.plugin.source));
        let described = describe(Some(spec.target.kind())).await.map_err(invalid)?;
        // The SDKs answer with whatever kind they are told of.
        let own = describe(None).await.ok().and_then(|untold| untold.declaration.options.target);
        Ok(Described { own_kind: own.map(|own| own.kind).unwrap_or_default(), ..described })
    }

    pub async fn assemble(
        &self,
        spec: &Arc<Spec>,
        plugin: Option<Arc<Described>>,
        lacks: Vec<String>,
    ) -> Result<Active, Problem> {
        let (kind, own) = (spec.target.kind(), &self.host.connection);
        let resource = own.discovery.resource(&kind, None).await?;
        let not_served = || Problem::new("KindNotServed", message::not_served(&kind, "spec.for"));
        let mut resource = resource.filter(|resource| resource.watchable).ok_or_else(not_served)?;

        let crd = self.read_crd(&resource).await?;
        // For a host that may not read CRDs, the plugin's stands in.
        let brought = plugin
            .as_ref()
            .and_then(|plugin| plugin.crd_of(&kind))
            .filter(|crd| crd["spec"]["names"]["plural"] == *resource.plural);
        let manifest = crd.as_ref().map(|(_, _, manifest)| manifest).or(brought);
        // Discovery may lag behind a change of the CRD.
        if let Some((_, _, manifest)) = &crd {
            Arc::make_mut(&mut resource).has_status =
                schema::version(manifest, kind.version())["subresources"].get("status").is_some();
        }
        let connection = self.connect(spec)?;
        let claims = self.claims.clone();
        let capabilities = Capabilities {
            services: self.host.services.clone(),
            permissions: spec.permissions.clone(),
            limits: spec.limits(),
            tools: Toolbox::new(
                &spec.tools,
                &self.host.loader,
                self.previous.map(|previous| &previous.setup.capabilities.tools),
            ),
            home: View::Live(connection.clone()),
        };
        let setup = Setup {
            name: self.name.into(),
            spec: spec.clone(),
            config: spec.config_json(),
            shard: self.host.role.shard,
            schema: manifest.map(|manifest| status_schema(schema::of_version(manifest, kind.version()))),
            instances: Semaphore::new(capabilities.limits.instances.into()),
            is_served: Arc::new(move |name| claims.is_served(name)),
            capabilities: Arc::new(capabilities),
            connection,
            plugin,
        };
        let child_watches = watch_named_kinds(&setup).await?;
        Ok(Active {
            setup: Arc::new(setup),
            resource,
            lacks,
            crd: crd.map(|(watch, content, _)| (watch, content)),
            child_watches,
        })
    }

    async fn read_crd(&self, resource: &Resource) -> Result<Option<(Arc<Watch>, u64, Value)>, Problem> {
        let (crds, name) = (Arc::new(crd::resource()), format!("{}.{}", resource.plural, resource.kind.group()));
        let connection = &self.host.connection;
        let live = match connection.get(wasmop_cluster::Address::new(&crds, "", &name)).await {
            Err(error) if error.code() == 403 => None,
            answer => answer?,
        };
        let Some(live) = live else { return Ok(None) };
        let watch = connection.watch(&crds, Filter { name: Some(name), ..Filter::default() });
        let content = watch.overlay(live.clone()).content;
        Ok(Some((watch, content, live)))
    }

    fn connect(&self, spec: &Spec) -> Result<Arc<Connection>, Problem> {
        let Some(account) = &spec.service_account else { return Ok(self.host.connection.clone()) };
        if let Some(previous) =
            self.previous.filter(|previous| previous.setup.spec.service_account == spec.service_account)
        {
            return Ok(previous.setup.connection.clone());
        }
        let mut config = self.host.config.clone();
        config.auth_info.impersonate = Some(format!("system:serviceaccount:{}:{}", account.namespace, account.name));
        config.auth_info.impersonate_groups = None;
        Connection::open(config, String::new(), self.host.watch_timeout)
            .map_err(|cause| Problem::new("InvalidSpec", format!("spec.serviceAccount: {cause}")))
    }
}

/// A plugin for another kind would take every parent for empty, and want none of its children.
/// The API group and version are the Reconciler's to choose.
pub fn check_kind(plugin: &Described, spec: &Spec) -> Result<(), Problem> {
    let meant = plugin.options.target.as_ref().filter(|meant| meant.kind != spec.target.kind().kind);
    meant.map_or(Ok(()), |meant| Err(Problem::wrong_kind(plugin, &meant.kind, spec)))
}

/// The part of a kind's schema that bears on its status; the rest can be large.
fn status_schema(root: &Value) -> Value {
    let mut part = serde_json::json!({"x-kubernetes-preserve-unknown-fields": root["x-kubernetes-preserve-unknown-fields"], "properties": {}});
    root["properties"].get("status").inspect(|status| part["properties"]["status"] = (*status).clone());
    part
}

/// An account, or a host for some namespaces, may well have rights only in those.
async fn watch_named_kinds(setup: &Setup) -> Result<Vec<Arc<Watch>>, ApiError> {
    let mut watches = Vec::new();
    if setup.spec.service_account.is_none() && setup.spec.target.exact_namespaces().is_none() {
        let catalog = setup.connection.discovery.catalog().await?;
        for resource in setup
            .capabilities
            .permissions
            .named_for_managing()
            .filter_map(|(group, plural)| catalog.by_plural(group, plural))
        {
            watches.extend(resource.watchable.then_some(watch_children(&setup.connection, &resource, setup, "").await));
        }
    }
    futures::future::join_all(watches.iter().map(|watch| watch.synced(None))).await;
    Ok(watches)
}
