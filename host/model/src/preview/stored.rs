//! The form in which a preview is stored. Whoever reads the parent can read all of it but the sealed diffs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::seal::Sealed;
use crate::children::ChildKey;
use crate::children::record::RecordedCluster;
use crate::json::is_default;
use crate::{Kind, json};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preview {
    /// Of all the rest, before anything was left out for its size.
    pub digest: String,
    /// The `spec_hash` of the parent that it was made for.
    pub spec: String,
    /// The plugin's word for what the changes lead to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Why there may be other changes than these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// How the host reaches other clusters. The parent's record names one only once it has children.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<RecordedCluster>,
    pub changes: Vec<Change>,
    /// How many changes there was no room to name.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub verb: Verb,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Empty for the parent's cluster.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    /// Why it would not be made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// The words of a refusal, which take the place of `held`. They may quote the object, so they are sealed as its diff is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Body>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub body: Body,
}

/// In the order in which changes are shown, and keep their names when there is no room for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    Prune,
    Update,
    Create,
    /// It is no longer wanted, and stays all the same.
    Keep,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Body {
    /// The live object says it all, as for a deletion.
    Live,
    /// Only before sealing.
    #[serde(skip)]
    Plain(String),
    Sealed(Sealed),
    /// There is no diff, for this cause.
    Absent(String),
}

impl Preview {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.unknown.is_none()
    }
}

impl Change {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    pub fn key(&self) -> ChildKey {
        ChildKey::new(&self.server, self.kind().object(&self.namespace, &self.name))
    }
}

/// Tells whether a parent was edited since. A generation cannot, as some kinds move it with their status. It comes
/// with the version, since one spec reads differently in another.
pub fn spec_hash(parent: &Value) -> String {
    format!("{} {}", json::text(&parent["apiVersion"]), json::short_hash(&json::to_text(&parent["spec"])))
}
