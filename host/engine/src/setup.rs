//! A Reconciler as its passes see it.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use wasmop_cluster::{ApiError, Connection, Listener, Watch, crd};
use wasmop_model::interface::StatusWriter;
use wasmop_model::pass::{Clearance, Policy, Triggers};
use wasmop_model::reconciler::{Limits, ReconcilerMode, Spec};
use wasmop_model::{Declaration, Kind, Resource, Shard, conversion, marks, schema};
use wasmop_sandbox::Plugin;

use crate::effects::Capabilities;
use crate::loader::{LoadError, Loaded};
use crate::turns::Turns;

/// All that a pass needs of its Reconciler. A reload replaces it whole.
pub struct Setup {
    pub name: String,
    pub spec: Arc<Spec>,
    pub config: String,
    pub shard: Shard,
    pub capabilities: Arc<Capabilities>,
    /// The parents' cluster, as the Reconciler's service account if it has one.
    pub connection: Arc<Connection>,
    /// None if no plugin has ever loaded. Clean-up needs none.
    pub plugin: Option<Arc<Described>>,
    /// The parents' kind.
    pub resource: Arc<Resource>,
    /// The schema of the parents' kind, if it is a custom one.
    pub schema: Option<Value>,
    pub(crate) turns: Arc<Turns>,
    pub is_served: IsServed,
    pub(crate) crd: Option<CrdWatch>,
    /// Watches of the kinds that `manage` names, so that a missing right shows before there is any parent.
    pub(crate) managed_kinds: Vec<Arc<Watch>>,
}

/// Whether this host serves a Reconciler of some name.
pub type IsServed = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// The parents' CRD, and the hash of its content when the setup was made.
pub(crate) struct CrdWatch {
    pub watch: Arc<Watch>,
    pub content: u64,
}

/// Why a Reconciler cannot be set up.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{0}")]
    InvalidSpec(String),
    #[error("{0}")]
    PluginInvalid(String),
    #[error("{0}")]
    PluginUnavailable(String),
    #[error("{0}")]
    CrdRefused(String),
    #[error("{0}")]
    KindNotServed(String),
    #[error(transparent)]
    WatchFailed(#[from] ApiError),
}

/// A plugin, with what it says of itself.
pub struct Described {
    pub loaded: Loaded<Plugin>,
    pub declaration: Declaration,
    /// The kind that it names when it is told of none. Empty if it names none, or has not been asked.
    pub own_kind: String,
    /// What its CRDs have and the cluster's lack, where those are not wasmop's to upgrade.
    pub crd_lacks: Vec<String>,
}

impl Setup {
    pub(crate) fn policy<'a>(
        &'a self,
        clearance: &'a Clearance,
        triggers: Triggers,
        parents: &Connection,
    ) -> Policy<'a> {
        Policy {
            reconciler: &self.name,
            spec: &self.spec,
            plugin: self.plugin.as_ref().map(|plugin| &plugin.declaration),
            schema: self.schema.as_ref(),
            clearance,
            triggers,
            preview: parents.cluster.is_dry_run(),
        }
    }

    pub fn status_writer(&self) -> StatusWriter {
        self.plugin.as_ref().map_or(StatusWriter::Nobody, |plugin| plugin.status_writer)
    }

    pub fn digest(&self) -> &str {
        self.plugin.as_ref().map_or("", |plugin| &plugin.loaded.digest)
    }

    /// Selects this shard's children.
    pub fn child_selector(&self) -> String {
        let terms = [Some(format!("{}={}", marks::RECONCILER_LABEL, self.name)), self.shard.child_selector()];
        terms.into_iter().flatten().collect::<Vec<_>>().join(",")
    }

    pub fn observes(&self) -> bool {
        self.spec.mode == ReconcilerMode::Observe
    }

    /// Tells the listener when `crd_has_changed` or `forbidden_watch` may have a new answer.
    pub(crate) fn listen(&self, listener: &Listener) {
        if let Some(crd) = &self.crd {
            crd.watch.listen(listener);
        }
        for watch in &self.managed_kinds {
            watch.listen_to_state(listener);
        }
    }

    /// None for a built-in kind, or if the host may not read CRDs.
    pub fn crd_watch(&self) -> Option<&Arc<Watch>> {
        Some(&self.crd.as_ref()?.watch)
    }

    /// The versions of a converted kind differ, so a plugin that was written for another would misread every parent.
    /// That befalls an earlier plugin when `for` has moved on.
    pub fn check_version(&self) -> Result<(), SetupError> {
        let (kind, live) = (&self.resource.kind, self.crd_watch().and_then(|watch| watch.all().pop()));
        let (Some(plugin), Some(live)) = (&self.plugin, live.map(|live| live.value())) else { return Ok(()) };
        let (Some(own), Some(_)) = (plugin.crd_of(kind), conversion::converted_by(&live)) else { return Ok(()) };
        let spec = |crd| &schema::of_version(crd, kind.version())["properties"]["spec"];
        // The SDKs answer with whatever version they are told of, so the fields must fit too.
        if plugin.options.target.as_ref().is_none_or(|meant| meant.version() == kind.version())
            && schema::lost_fields(spec(own), spec(&live), "").is_empty()
        {
            return Ok(());
        }
        let Declaration { name, version, .. } = &plugin.declaration;
        Err(SetupError::PluginInvalid(format!("the plugin {name:.80} {version:.80} is not written for {kind}")))
    }

    pub fn crd_has_changed(&self) -> bool {
        let Some(CrdWatch { watch, content }) = &self.crd else { return false };
        watch.all().first().is_none_or(|crd| crd.content != *content && !crd.deleting)
    }

    pub fn forbidden_watch(&self) -> Option<ApiError> {
        self.managed_kinds.iter().filter_map(|watch| watch.failure()).find(|error| error.code() == 403)
    }
}

impl Described {
    pub async fn new(
        loaded: Loaded<Plugin>,
        target: Option<Kind>,
        config: String,
        limits: Limits,
    ) -> Result<Self, String> {
        let description = loaded.component.describe(target.map(Into::into), config, limits).await?;
        let (declaration, component) = (Declaration::parse(description)?, &loaded.component);
        let admits =
            declaration.options.admission.as_ref().is_some_and(|declared| declared.mutate || declared.validate);
        for (interface, is_lacking) in [
            ("admission", admits && !component.exports_admission()),
            ("conversion", declaration.options.converts && !component.exports_conversion()),
        ] {
            if is_lacking {
                return Err(format!(
                    "the plugin declares {interface}, but does not export wasmop:webhooks/{interface}@1.0.0; add that to its world"
                ));
            }
        }
        Ok(Self { declaration, loaded, own_kind: String::new(), crd_lacks: Vec::new() })
    }

    /// As it describes itself for a Reconciler's kind and config.
    pub async fn for_spec(loaded: Loaded<Plugin>, spec: &Spec) -> Result<Self, SetupError> {
        let describe = |target| Self::new(loaded.clone(), target, spec.config_json(), spec.limits());
        let invalid = |cause| SetupError::PluginInvalid(format!("{}: {cause}", spec.plugin.source));
        let described = describe(Some(spec.target.kind())).await.map_err(invalid)?;
        // The SDKs answer with whatever kind they are told of.
        let own = describe(None).await.map(|untold| untold.declaration.options).unwrap_or_default();
        let served = own.serves.into_iter().map(|served| served.kind).find(|kind| *kind == spec.target.kind().kind);
        Ok(Self { own_kind: served.or(own.target.map(|own| own.kind)).unwrap_or_default(), ..described })
    }

    /// A plugin for another kind would take every parent for empty, and want none of its children.
    /// The API group and version are the Reconciler's to choose.
    pub fn check_kind(&self, spec: &Spec) -> Result<(), SetupError> {
        match &self.options.target {
            Some(meant) if meant.kind != spec.target.kind().kind => Err(self.wrong_kind(&meant.kind, spec)),
            _ => Ok(()),
        }
    }

    pub fn wrong_kind(&self, meant: &str, spec: &Spec) -> SetupError {
        let (source, name, wanted) = (&spec.plugin.source, &self.name, spec.target.kind().kind);
        SetupError::PluginInvalid(format!(
            "spec.plugin.source: {source} is the plugin {name:.80}, for the kind {meant:.80}, but spec.for.kind is {wanted}; correct one of them"
        ))
    }

    pub fn check_crds(&self, kind: &Kind) -> Result<(), crd::Error> {
        let converted = self.converted_crd(kind);
        self.crds.iter().try_for_each(|manifest| crd::check(manifest, kind.group(), Some(manifest) == converted))
    }
}

impl SetupError {
    /// For the Reconciler's `Ready` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::InvalidSpec(_) => "InvalidSpec",
            Self::PluginInvalid(_) => "PluginInvalid",
            Self::PluginUnavailable(_) => "PluginUnavailable",
            Self::CrdRefused(_) => "CrdRefused",
            Self::KindNotServed(_) => "KindNotServed",
            Self::WatchFailed(_) => "WatchFailed",
        }
    }
}

impl From<LoadError> for SetupError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Invalid(cause) => Self::PluginInvalid(cause),
            LoadError::Unavailable(cause) => Self::PluginUnavailable(cause),
        }
    }
}

impl From<crd::Error> for SetupError {
    fn from(error: crd::Error) -> Self {
        Self::CrdRefused(error.to_string())
    }
}

impl Deref for Described {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        &self.declaration
    }
}
