use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::failure::typed;
use crate::{Context, Crd, DeclaredAction, Finalization, Parent, Response, Result, StatusWriter};
use crate::{Review, Verdict, Version, Webhook, admission, version};

type Function<Output> = Box<dyn Fn(&Context) -> Result<Output>>;
type Conversion = fn(Value, &str, &Context) -> Result<Value>;
type Amendment = Box<dyn Fn(&mut Description, Target, &Value) -> Result<()>>;

/// The `apiVersion` and `kind` that a Reconciler maps a plugin to. None asks for the plugin's own.
pub type Target<'a> = Option<(&'a str, &'a str)>;

/// A plugin's functions and what it says of itself. Export it with [`plugin!`](crate::plugin!).
pub struct Plugin {
    name: &'static str,
    version: &'static str,
    api_version: &'static str,
    kind: &'static str,
    crd: Option<Crd>,
    manage: Vec<Rule>,
    patch: Vec<Rule>,
    read: Vec<Rule>,
    actions: Vec<DeclaredAction>,
    status_writer: StatusWriter,
    reconcile: Function<Response>,
    finalize: Option<Function<Finalization>>,
    amendments: Vec<Amendment>,
    tools: Vec<&'static str>,
    admit: Vec<Rule>,
    webhooks: Vec<Webhook>,
    versions: Vec<Version>,
    convert: Option<Conversion>,
}

/// What the host learns when it loads a plugin.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// The crate's name.
    pub name: String,
    /// The crate's version.
    pub version: String,
    /// CustomResourceDefinitions, all in the parent's API group.
    pub crds: Vec<Value>,
    /// What it asks for, shaped like a Reconciler's `permissions`.
    pub permissions: Value,
    /// Whether the host holds each parent until the plugin has finalized it.
    pub finalizes: bool,
    /// Who writes the status.
    pub status_writer: StatusWriter,
    /// `DescriptionOptions` of `wit/options.schema.json`. `for` is the kind being served.
    pub options: Value,
    /// Logged when the plugin is loaded, and printed by `wasmop build` when it packs files.
    pub warnings: Vec<String>,
}

/// A resource that a plugin asks to manage or read, in the parent's namespace unless widened.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    api_groups: [&'static str; 1],
    resources: [&'static str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    namespaces: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_names: Vec<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cluster_scoped: bool,
}

impl Rule {
    /// A resource by API group and plural name, as in RBAC.
    pub fn new(group: &'static str, resource: &'static str) -> Self {
        Self {
            api_groups: [group],
            resources: [resource],
            namespaces: Vec::new(),
            resource_names: Vec::new(),
            cluster_scoped: false,
        }
    }

    /// Also in the namespaces that match this glob.
    pub fn namespace(mut self, glob: &'static str) -> Self {
        self.namespaces.push(glob);
        self
    }

    /// Only objects of this name. Repeat it for several.
    pub fn resource_name(mut self, name: &'static str) -> Self {
        self.resource_names.push(name);
        self
    }

    /// Also cluster-scoped objects.
    pub fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }
}

impl Plugin {
    /// A plugin for a kind of its own, whose CRD is made from `Spec` and `Status`. A Reconciler
    /// may map it under any API group and version.
    pub fn new<Spec, Status>(
        api_version: &'static str,
        kind: &'static str,
        reconcile: fn(&Parent<Spec, Status>, &Context) -> Result<Response<Status>>,
    ) -> Self
    where
        Spec: DeserializeOwned + JsonSchema + 'static,
        Status: Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        Self {
            crd: Some(Crd::of::<Spec, Status>()),
            status_writer: StatusWriter::Host,
            ..Self::for_existing(api_version, kind, reconcile)
        }
    }

    /// A plugin for a kind that exists already. It brings no CRD, and by default writes no status.
    pub fn for_existing<Spec, Status>(
        api_version: &'static str,
        kind: &'static str,
        reconcile: fn(&Parent<Spec, Status>, &Context) -> Result<Response<Status>>,
    ) -> Self
    where
        Spec: DeserializeOwned + 'static,
        Status: Serialize + DeserializeOwned + 'static,
    {
        Self {
            name: "",
            version: "",
            api_version,
            kind,
            crd: None,
            manage: Vec::new(),
            patch: Vec::new(),
            read: Vec::new(),
            actions: Vec::new(),
            status_writer: StatusWriter::Nobody,
            reconcile: Box::new(move |context| Ok(reconcile(&Parent::parse(&context.parent)?, context)?.erase())),
            finalize: None,
            amendments: Vec::new(),
            tools: Vec::new(),
            admit: Vec::new(),
            webhooks: Vec::new(),
            versions: Vec::new(),
            convert: None,
        }
    }

    /// Adjusts the CRD, if the plugin brings one: printer columns, scaling, scope, names.
    pub fn crd(self, adjust: impl FnOnce(Crd) -> Crd) -> Self {
        Self { crd: self.crd.map(adjust), ..self }
    }

    /// Asks to return objects of this resource in the parent's namespace.
    pub fn manages(self, group: &'static str, resource: &'static str) -> Self {
        self.manages_rule(Rule::new(group, resource))
    }

    /// Asks to return what this rule covers.
    pub fn manages_rule(mut self, rule: Rule) -> Self {
        self.manage.push(rule);
        self
    }

    /// Asks to set fields of other people's objects of this resource in the parent's namespace.
    pub fn patches(self, group: &'static str, resource: &'static str) -> Self {
        self.patches_rule(Rule::new(group, resource))
    }

    /// Asks to set fields of what this rule covers.
    pub fn patches_rule(mut self, rule: Rule) -> Self {
        self.patch.push(rule);
        self
    }

    /// Asks to look up objects of this resource in the parent's namespace.
    pub fn reads(self, group: &'static str, resource: &'static str) -> Self {
        self.reads_rule(Rule::new(group, resource))
    }

    /// Asks to look up what this rule covers.
    pub fn reads_rule(mut self, rule: Rule) -> Self {
        self.read.push(rule);
        self
    }

    /// Offers users an action, which one call then sees as [`Context::action`].
    pub fn action(mut self, action: DeclaredAction) -> Self {
        self.actions.push(action);
        self
    }

    /// Says that it runs the Reconciler's tool of this name.
    pub fn runs_tool(mut self, name: &'static str) -> Self {
        self.tools.push(name);
        self
    }

    /// Says who writes the status.
    pub fn status_writer(self, status_writer: StatusWriter) -> Self {
        Self { status_writer, ..self }
    }

    /// Holds each deleted parent until this function says that it is done.
    pub fn finalize<Spec, Status>(
        self,
        finalize: fn(&Parent<Spec, Status>, &Context) -> Result<Finalization<Status>>,
    ) -> Self
    where
        Spec: DeserializeOwned + 'static,
        Status: Serialize + DeserializeOwned + 'static,
    {
        let erased = move |context: &Context| {
            let step = finalize(&Parent::parse(&context.parent)?, context)?;
            Ok(Finalization { response: step.response.erase(), done: step.done })
        };
        Self { finalize: Some(Box::new(erased)), ..self }
    }

    /// Fills in defaults when an object of its kind is created or updated. See [`Webhook::mutate`].
    pub fn mutate<T: Serialize + DeserializeOwned + 'static>(
        self,
        mutate: fn(&mut Review<T>, &Context) -> Result<Verdict>,
    ) -> Self {
        self.webhook(Webhook::mutate(mutate))
    }

    /// May refuse the creation or update of an object of its kind.
    pub fn validate<T: DeserializeOwned + 'static>(
        self,
        validate: fn(&Review<T>, &Context) -> Result<Verdict>,
    ) -> Self {
        self.webhook(Webhook::validate(validate))
    }

    /// Adds a webhook, which may be for another kind or for deletions. Those that match a request run in order.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        self.webhooks.push(webhook);
        self
    }

    /// Asks to see requests for what this rule covers, which a webhook for another kind needs.
    pub fn admits(mut self, rule: Rule) -> Self {
        self.admit.push(rule);
        self
    }

    /// Serves another version of its kind.
    pub fn version(mut self, version: Version) -> Self {
        self.versions.push(version);
        self
    }

    /// Converts whole objects to the given `apiVersion`, for a CRD whose versions come from [`amend`](Self::amend).
    pub fn convert(self, convert: fn(Value, &str, &Context) -> Result<Value>) -> Self {
        Self { convert: Some(convert), ..self }
    }

    /// Refuses, when the plugin is loaded, a `config` that does not fit this type.
    pub fn config<Config: DeserializeOwned + 'static>(self) -> Self {
        self.amend(|_, _: Config| Ok(()))
    }

    /// Changes the description, in the light of the `config`: further CRDs, permissions, options.
    pub fn amend<Config: DeserializeOwned + 'static>(
        mut self,
        amend: fn(&mut Description, Config) -> Result<()>,
    ) -> Self {
        self.amendments.push(Box::new(move |description, _, config| amend(description, typed("config", config)?)));
        self
    }

    /// As [`amend`](Self::amend), for a plugin that learns its kinds at run time, such as from
    /// [`Tree::packed`](crate::Tree::packed). It sets the options `for` and `serves` itself.
    pub fn amend_for<Config: DeserializeOwned + 'static>(
        mut self,
        amend: fn(&mut Description, Target, Config) -> Result<()>,
    ) -> Self {
        self.amendments
            .push(Box::new(move |description, target, config| amend(description, target, typed("config", config)?)));
        self
    }

    #[doc(hidden)]
    pub fn named(self, name: &'static str, version: &'static str) -> Self {
        Self { name, version, ..self }
    }

    /// What the plugin says when mapped to this `apiVersion` and `kind`, or with None to its own.
    pub fn describe(&self, target: Target, config: &Value) -> Result<Description> {
        let (api_version, kind) = target.unwrap_or((self.api_version, self.kind));
        let mut description = Description {
            name: self.name.into(),
            version: self.version.into(),
            crds: self.crd.iter().map(|crd| crd.manifest(api_version, kind, self.status_writer)).collect(),
            permissions: json!({"manage": self.manage, "read": self.read}),
            finalizes: self.finalize.is_some(),
            status_writer: self.status_writer,
            options: json!({"for": {"apiVersion": api_version, "kind": kind}}),
            warnings: Vec::new(),
        };
        if !self.patch.is_empty() {
            description.permissions["patch"] = json!(self.patch);
        }
        if !self.actions.is_empty() {
            description.options["actions"] = json!(self.actions);
        }
        if !self.tools.is_empty() {
            description.options["tools"] = json!(self.tools);
        }
        self.describe_webhooks(&mut description, (api_version, kind))?;
        self.amendments.iter().try_for_each(|amend| amend(&mut description, target, config))?;
        Ok(description)
    }

    fn describe_webhooks(&self, description: &mut Description, served: (&str, &str)) -> Result<()> {
        if !self.admit.is_empty() {
            description.permissions["admit"] = json!(self.admit);
        }
        if !self.webhooks.is_empty() {
            description.options["admission"] = admission::declaration(&self.webhooks, served);
        }
        if !self.versions.is_empty() || self.convert.is_some() {
            description.options["converts"] = json!(true);
        }
        if let (Some(own), Some(manifest)) = (&self.crd, description.crds.first_mut()) {
            for version in &self.versions {
                version.add_to(manifest, own, self.status_writer)?;
            }
        }
        Ok(())
    }

    pub(crate) fn call_admission(&self, mutating: bool, review: Review, context: &Context) -> Result<Verdict> {
        admission::answer(&self.webhooks, (self.api_version, self.kind), mutating, review, context)
    }

    pub(crate) fn call_convert(&self, api_version: &str, context: &Context) -> Result<Value> {
        match self.convert {
            Some(convert) => convert(context.parent.clone(), api_version, context),
            None => version::convert(&self.versions, context.parent.clone(), api_version),
        }
    }

    pub(crate) fn call_reconcile(&self, context: &Context) -> Result<Response> {
        let response = (self.reconcile)(context);
        context.children.check().and(response)
    }

    pub(crate) fn call_finalize(&self, context: &Context) -> Result<Finalization> {
        let step = self.finalize.as_ref().map_or_else(|| Ok(Finalization::done()), |finalize| finalize(context));
        context.children.check().and(step)
    }
}
