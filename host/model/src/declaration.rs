//! What a plugin says of itself, checked.

use serde_json::Value;

use crate::interface::options::{self, DescriptionOptions};
use crate::interface::{Description, StatusWriter};
use crate::reconciler::Permissions;
use crate::{Kind, json, marks};

const MAX_CRDS: usize = 20;

pub struct Declaration {
    pub name: String,
    pub version: String,
    pub crds: Vec<Value>,
    /// What it asks for, which grants nothing.
    pub permissions: Permissions,
    pub finalizes: bool,
    pub status_writer: StatusWriter,
    pub options: DescriptionOptions,
}

impl Declaration {
    pub fn parse(description: Description) -> Result<Self, String> {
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
        crate::action::check_declared(&options).map_err(wrong)?;
        Ok(Self {
            name: description.name,
            version: description.version,
            crds: description.crds.iter().map(|text| parse("crds", text)).collect::<Result<_, _>>()?,
            permissions: json::typed("permissions", &parse("permissions", &description.permissions)?).map_err(wrong)?,
            finalizes: description.finalizes,
            status_writer: description.status_writer,
            options,
        })
    }

    /// The finalizers that the plugin names, for the host or for users to add.
    pub fn finalizers(&self) -> Vec<String> {
        self.options.finalizer.iter().chain(&self.options.user_finalizers).cloned().collect()
    }

    /// The kind's CRD, if it has several versions and the plugin converts between them.
    pub fn converted_crd(&self, kind: &Kind) -> Option<&Value> {
        self.crd_of(kind).filter(|crd| self.options.converts && crate::conversion::versions(crd).len() > 1)
    }

    pub fn crd_of(&self, kind: &Kind) -> Option<&Value> {
        self.crds.iter().find(|crd| crd["spec"]["group"] == kind.group() && crd["spec"]["names"]["kind"] == *kind.kind)
    }
}
