//! How a description tells viewers of actions that take time.
//!
//! Each text here is a JSON pointer or, unless it starts with `/`, a CEL expression over `self`. One that gives
//! nothing counts as not given.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::is_default;

/// Where a parent tells of one operation. Each text is a JSON pointer or a CEL expression over the parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct DeclaredOperation {
    /// `Succeeded`, `Failed`, `Error`, or any other word while it runs. With none, there is no operation.
    pub phase: String,
    /// The `id` of the action that started it.
    #[serde(skip_serializing_if = "is_default")]
    pub request: String,
    /// What tells it from other operations of the same request.
    #[serde(skip_serializing_if = "is_default")]
    pub id: String,
    /// What it is, such as `Sync`.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// What it waits for, or how it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub user: String,
    /// A text, or a list with one for each source.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    #[serde(skip_serializing_if = "is_default")]
    pub started_at: String,
    #[serde(skip_serializing_if = "is_default")]
    pub finished_at: String,
    /// Whether it changes nothing, so that its steps are what would be done.
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: String,
    /// Whether its failure no longer matters.
    #[serde(skip_serializing_if = "is_default")]
    pub mended: String,
    /// A list of items with a `kind`, `namespace`, `name` and `message`.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: String,
    /// Over such an item, its phase.
    #[serde(skip_serializing_if = "is_default")]
    pub step_phase: String,
}

/// Where a parent lists the operations that succeeded. Each text but `list` is a JSON pointer or CEL expression over an entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeclaredHistory {
    /// A JSON pointer or CEL expression over the parent. The current entry is the last.
    pub list: String,
    /// The value for an argument with the role `history`.
    pub id: String,
    /// The `id` that its operation had.
    #[serde(skip_serializing_if = "is_default")]
    pub operation: String,
    #[serde(skip_serializing_if = "is_default")]
    pub time: String,
    #[serde(skip_serializing_if = "is_default")]
    pub user: String,
    /// A text, or a list with one for each source.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// A list with an item for each revision.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: String,
    /// Over such an item, its name.
    #[serde(skip_serializing_if = "is_default")]
    pub source: String,
}

/// What a viewer shows before it asks for an action. Each text is a JSON pointer or a CEL expression over the parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Confirmation {
    /// The action makes the changes of the parent's preview, so they are listed.
    #[serde(skip_serializing_if = "is_default")]
    pub preview: bool,
    /// The revision that it leads to, or a list with one for each source.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: String,
    /// A list of what it deletes, each with a `kind`, `namespace` and `name`.
    #[serde(skip_serializing_if = "is_default")]
    pub deletes: String,
    /// A list of the same form, of what an argument with the role `objects` may name.
    #[serde(skip_serializing_if = "is_default")]
    pub objects: String,
    /// The host refuses the action if one of these, or `deletes`, has changed since it was shown.
    #[serde(skip_serializing_if = "is_default")]
    pub unchanged: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OperationEffect {
    Starts,
    Resumes,
    Ends,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ArgumentRole {
    Revision,
    History,
    Objects,
    Prune,
    Deletions,
    DryRun,
}
