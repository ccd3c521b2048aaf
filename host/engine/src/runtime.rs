//! From a Reconciler's spec and plugin to a [`Setup`]. Every command that runs a pass gets its setup here.

use std::sync::Arc;

use serde_json::{Value, json};
use wasmop_cluster::{Address, ApiError, Connection, Filter, Watch, crd};
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler::Spec;
use wasmop_model::{Resource, Shard, message, schema};

use crate::effects::{Capabilities, Services, Toolbox};
use crate::loader::Loader;
use crate::pass::watch_children;
use crate::setup::{CrdWatch, Described, IsServed, Setup, SetupError};
use crate::turns::Turns;

/// What all the Reconcilers of a process share.
#[derive(Clone)]
pub struct Runtime {
    /// The parents' cluster, with the process's own identity.
    pub connection: Arc<Connection>,
    pub loader: Arc<Loader>,
    pub services: Arc<Services>,
    pub shard: Shard,
    pub is_served: IsServed,
}

impl Runtime {
    /// For all the parents, and with no other Reconciler in sight.
    pub fn new(connection: Arc<Connection>, loader: Arc<Loader>, services: Arc<Services>) -> Self {
        Self { connection, loader, services, shard: Shard::default(), is_served: Arc::new(|_| false) }
    }

    /// Writes nothing, so the parents' kind must be served already. The tools and the service account's connection of
    /// a `previous` setup are kept where the spec has not changed them.
    pub async fn setup(
        &self,
        name: &str,
        spec: &Arc<Spec>,
        plugin: Option<Arc<Described>>,
        previous: Option<&Setup>,
    ) -> Result<Arc<Setup>, SetupError> {
        self.setup_with_tools(name, spec, plugin, previous.map(|previous| &previous.capabilities.tools)).await
    }

    /// The same, keeping these tools where the spec names them.
    pub async fn setup_with_tools(
        &self,
        name: &str,
        spec: &Arc<Spec>,
        plugin: Option<Arc<Described>>,
        tools: Option<&Toolbox>,
    ) -> Result<Arc<Setup>, SetupError> {
        let kind = spec.target.kind();
        if let Some(plugin) = &plugin {
            plugin.check_kind(spec)?;
        }
        let resource = self.connection.discovery.resource(&kind, None).await?.filter(|resource| resource.watchable);
        let mut resource = resource.ok_or_else(|| SetupError::KindNotServed(message::not_served(&kind, "spec.for")))?;

        let (crd, live) = self.read_crd(&resource).await?.unzip();
        // Discovery may lag behind a change of the CRD.
        if let Some(live) = &live {
            let subresources = &schema::version(live, kind.version())["subresources"];
            Arc::make_mut(&mut resource).has_status = subresources.get("status").is_some();
        }
        // For a host that may not read CRDs, the plugin's stands in.
        let bundled = plugin.as_ref().and_then(|plugin| plugin.crd_of(&kind));
        let manifest = live.as_ref().or(bundled.filter(|crd| crd["spec"]["names"]["plural"] == *resource.plural));
        let schema = manifest.map(|manifest| status_schema(schema::of_version(manifest, kind.version())));
        if schema.is_none() && plugin.as_deref().is_some_and(needs_a_crd) {
            return Err(SetupError::PluginInvalid(format!(
                "{kind} is no custom kind, so its plugin can have neither the host's status nor finalizers of its own naming"
            )));
        }

        let capabilities = self.capabilities(spec, tools)?;
        let connection = capabilities.home.clone();
        let mut setup = Setup {
            name: name.into(),
            spec: spec.clone(),
            config: spec.config_json(),
            shard: self.shard,
            turns: Turns::new(capabilities.limits.instances),
            is_served: self.is_served.clone(),
            capabilities: Arc::new(capabilities),
            managed_kinds: Vec::new(),
            connection,
            plugin,
            resource,
            schema,
            crd,
        };
        setup.managed_kinds = watch_managed_kinds(&setup).await?;
        Ok(Arc::new(setup))
    }

    pub(crate) fn capabilities(&self, spec: &Spec, tools: Option<&Toolbox>) -> Result<Capabilities, SetupError> {
        Ok(Capabilities {
            services: self.services.clone(),
            permissions: spec.permissions.clone(),
            limits: spec.limits(),
            tools: Toolbox::new(&spec.tools, &self.loader, tools),
            home: self.connect(spec)?,
        })
    }

    async fn read_crd(&self, resource: &Resource) -> Result<Option<(CrdWatch, Value)>, ApiError> {
        let crds = Arc::new(crd::resource());
        let name = format!("{}.{}", resource.plural, resource.kind.group());
        let live = match self.connection.get(Address::new(&crds, "", &name)).await {
            Ok(Some(live)) => live,
            Err(error) if error.code() != 403 => return Err(error),
            Ok(None) | Err(_) => return Ok(None),
        };
        let watch = self.connection.watch(&crds, Filter { name: Some(name), ..Filter::default() });
        let content = watch.overlay(live.clone()).content;
        Ok(Some((CrdWatch { watch, content }, live)))
    }

    fn connect(&self, spec: &Spec) -> Result<Arc<Connection>, SetupError> {
        let connection = self.services.connections.home(&self.connection, spec.service_account.as_ref());
        connection.map_err(|cause| SetupError::InvalidSpec(format!("spec.serviceAccount: {cause}")))
    }
}

fn needs_a_crd(plugin: &Described) -> bool {
    plugin.status_writer == StatusWriter::Host
        || plugin.options.finalizer.is_some()
        || !plugin.options.user_finalizers.is_empty()
}

/// The part of a kind's schema that bears on its status; the rest can be large.
fn status_schema(root: &Value) -> Value {
    const OPEN: &str = "x-kubernetes-preserve-unknown-fields";
    let mut part = json!({OPEN: root[OPEN], "properties": {}});
    if let Some(status) = root["properties"].get("status") {
        part["properties"]["status"] = status.clone();
    }
    part
}

async fn watch_managed_kinds(setup: &Setup) -> Result<Vec<Arc<Watch>>, ApiError> {
    let mut watches = Vec::new();
    // An account, or a host for some namespaces, may well have rights only in those.
    if setup.spec.service_account.is_some() || setup.spec.target.exact_namespaces().is_some() {
        return Ok(watches);
    }
    let catalog = setup.connection.discovery.catalog().await?;
    for (group, plural) in setup.spec.permissions.named_for_managing() {
        if let Some(resource) = catalog.by_plural(group, plural).filter(|resource| resource.watchable) {
            watches.push(watch_children(&setup.connection, &resource, setup, "").await);
        }
    }
    futures::future::join_all(watches.iter().map(|watch| watch.synced(None))).await;
    Ok(watches)
}
