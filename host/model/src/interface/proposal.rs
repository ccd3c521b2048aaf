//! What a plugin would do if it were asked, such as in a sync that waits for a person.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// It is only shown. Nothing in it is written.
#[derive(Clone, Default, Hash, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Proposal {
    /// What the changes lead to, such as a commit.
    pub revision: Option<String>,
    /// Why the plugin cannot tell all that it would do.
    pub unknown: Option<String>,
    pub objects: Vec<ProposedObject>,
}

#[derive(Clone, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposedObject {
    pub manifest: Map<String, Value>,
    #[serde(default)]
    pub change: ProposedChange,
    /// As of an `object`.
    #[serde(default)]
    pub options: Map<String, Value>,
    /// Why the change would not be made without more being done first.
    pub held: Option<String>,
    /// Anything else that its reader should know.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProposedChange {
    /// It is created or updated. One that is as wanted already is not shown.
    #[default]
    Apply,
    /// It is made anew whether or not it exists, as a hook is.
    Create,
    /// It is created or updated, and the manifest only names it.
    Name,
    Delete,
    /// It is no longer wanted, and would stay all the same.
    Keep,
}
