//! A preview as it is shown.

use serde::Serialize;
use tokio::time::Instant;
use wasmop_model::preview::{self as stored, Body, Verb};
use wasmop_model::{Kind, ObjectId, PreviewNote};

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Preview {
    /// It changes whenever what would be applied or deleted does. Empty if nothing would be.
    pub digest: String,
    /// The plugin's word for what the changes lead to, such as a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub changes: Vec<Change>,
    /// The objects that are no longer wanted, and would stay all the same.
    pub kept: Vec<Change>,
    /// How many more there are than the parent has room to name.
    pub omitted: usize,
    /// Why the changes may not be all, or not the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale: Option<String>,
    /// The caller may not see the Reconciler or the Leases, and so cannot tell whether a host is running.
    pub unverified: bool,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The server's URL, unless it is the parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// `create`, `update` or `prune`, and among those that are kept `keep`.
    pub change: &'static str,
    /// Why it would not be made without more being done first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The hunks of a unified diff of its YAML.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Why there is no diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<String>,
}

/// What a reader keeps from one reading to the next.
pub(crate) struct Opened {
    pub notes: Vec<PreviewNote>,
    pub content: u64,
    pub at: Instant,
    pub preview: Preview,
}

impl Preview {
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty() || self.omitted > 0
    }

    /// Adds one Reconciler's. What is sealed must have been opened.
    pub fn add(&mut self, found: stored::Preview) {
        self.digest += &found.digest;
        self.revision = self.revision.take().or(found.revision);
        self.stale = self.stale.take().or(found.unknown);
        self.omitted = self.omitted.saturating_add(found.omitted);
        for change in found.changes {
            let list = if change.verb == Verb::Keep { &mut self.kept } else { &mut self.changes };
            list.push(change.into());
        }
    }
}

impl Change {
    pub fn id(&self) -> ObjectId {
        Kind::new(&self.api_version, &self.kind).object(&self.namespace, &self.name)
    }
}

impl From<stored::Change> for Change {
    fn from(
        stored::Change { verb, api_version, kind, namespace, name, server, held, refusal, note, body }: stored::Change,
    ) -> Self {
        let change = match verb {
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Prune => "prune",
            Verb::Keep => "keep",
        };
        let (diff, hidden) = match body {
            Body::Plain(text) => (Some(text), None),
            Body::Absent(cause) => (None, Some(cause)),
            Body::Live | Body::Sealed(_) => (None, None),
        };
        let held = if let Some(Body::Plain(words)) = refusal { Some(words) } else { held };
        let cluster = Some(server).filter(|server| !server.is_empty());
        Self { api_version, kind, namespace, name, cluster, change, held, note, diff, hidden }
    }
}
