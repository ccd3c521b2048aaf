use serde::Serialize;
use serde_json::Value;

use crate::{Mode, Object, ObjectOptions};

/// What the plugin would do if it were asked, as in a sync that waits for a person. The host writes none of it, and
/// shows it in `wasmop diff`, `tree` and `ui`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// What the changes lead to, such as a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Why the plugin cannot tell all that it would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// Only those that would change.
    pub objects: Vec<ProposedObject>,
}

/// One object of a [`Proposal`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProposedObject {
    /// The Kubernetes object.
    pub manifest: Value,
    /// What would be done with it.
    pub change: ProposedChange,
    /// As of an [`Object`].
    pub options: ObjectOptions,
    /// Why the change would not be made without more being done first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// Anything else that its reader should know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// What would be done with a [`ProposedObject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ProposedChange {
    /// It is created or updated. One that is as wanted already is not shown.
    Apply,
    /// It is made anew whether or not it exists, as a hook is.
    Create,
    /// It is created or updated, and the manifest only names it.
    Name,
    /// It is deleted.
    Delete,
    /// It is no longer wanted, and would stay all the same.
    Keep,
}

impl Proposal {
    /// Says only why the plugin cannot tell what it would do.
    pub fn unknown(why: impl Into<String>) -> Self {
        Self { unknown: Some(why.into()), ..Self::default() }
    }
}

impl From<Object> for ProposedObject {
    fn from(Object { manifest, mode, options }: Object) -> Self {
        let change = match mode {
            Mode::Apply => ProposedChange::Apply,
            Mode::Create => ProposedChange::Create,
            Mode::Delete => ProposedChange::Delete,
            Mode::Keep | Mode::Release => ProposedChange::Keep,
        };
        Self { manifest, change, options, held: None, note: None }
    }
}
