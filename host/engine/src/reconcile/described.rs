//! A plugin, with what it says of itself checked.

use serde_json::Value;

use wasmop_model::Kind;
use wasmop_cluster::crd;
use wasmop_model::marks;
use wasmop_model::interface::StatusWriter;
use wasmop_model::interface::options;
use wasmop_model::interface::options::DescriptionOptions;
use wasmop_model::json;
use crate::loader::Loaded;
use wasmop_model::reconciler::Limits;
use wasmop_model::reconciler::Permissions;
use wasmop_sandbox::Plugin;

const MAX_CRDS: usize = 20;

pub struct Described {
    pub loaded: Loaded<Plugin>,
    pub name: String,
    pub version: String,
    pub crds: Vec<Value>,
    /// What it asks for, which grants nothing.
    pub permissions: Permissions,
    pub finalizes: bool,
    pub status_writer: StatusWriter,
    pub options: DescriptionOptions,
    /// The kind that it names when it is told of none. Empty if it names none, or has not been asked.
    pub own_kind: String,
}

impl Described {
    pub async fn new(
        loaded: Loaded<Plugin>,
        target: Option<Kind>,
        config: String,
        limits: Limits,
    ) -> Result<Self, String> {
        let description = loaded.component.describe(target.map(Into::into), config, limits).await?;
        let wrong = |cause: String| format!("the plugin's description: {cause}");
        let parse = |field: &str, text: &str| {
            json::parse(if text.is_empty() { "{}" } else { text }).map_err(|error| wrong(format!("{field}: {error}")))
        };
        if description.crds.len() > MAX_CRDS {
            return Err(wrong(format!("it has more than the limit of {MAX_CRDS} CRDs")));
        }
        let options: DescriptionOptions = options::parse(&description.options).map_err(wrong)?;
        if let Some(name) =
            options.finalizer.iter().chain(&options.user_finalizers).find(|name| marks::is_reserved(name))
        {
            return Err(wrong(format!("the finalizer {name} is wasmop's own")));
        }
        Ok(Self {
            loaded,
            name: description.name,
            version: description.version,
            crds: description.crds.iter().map(|text| parse("crds", text)).collect::<Result<_, _>>()?,
            permissions: json::typed("permissions", &parse("permissions", &description.permissions)?).map_err(wrong)?,
            finalizes: description.finalizes,
            status_writer: description.status_writer,
            options,
            own_kind: String::new(),
        })
    }

    pub fn check_crds(&self, group: &str) -> Result<(), crd::Error> {
        self.crds.iter().try_for_each(|manifest| crd::check(manifest, group))
    }

    pub fn crd_of(&self, kind: &Kind) -> Option<&Value> {
        self.crds.iter().find(|crd| crd["spec"]["group"] == kind.group() && crd["spec"]["names"]["kind"] == *kind.kind)
    }
}
