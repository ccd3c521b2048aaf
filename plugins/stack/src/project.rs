//! As much of Pulumi.yaml as `pulumi destroy` needs, in the same shape.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stack::text;

const LARGEST_FILE: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub runtime: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    pub url: String,
}

impl Project {
    /// None if the file cannot be understood. Pulumi will say why.
    pub fn parse(content: &[u8]) -> Option<Self> {
        if content.len() > LARGEST_FILE {
            return None;
        }
        let file: Value = serde_saphyr::from_slice(content).ok()?;
        let runtime = file["runtime"].as_str().unwrap_or(text(&file["runtime"]["name"]));
        let backend = Backend::deserialize(&file["backend"]).ok();
        let project = Self { name: file["name"].as_str()?.into(), runtime: runtime.into(), backend };
        // It must fit in an annotation.
        serde_json::to_string(&project).is_ok_and(|json| json.len() <= 4096).then_some(project)
    }
}
