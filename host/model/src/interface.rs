//! The plugin interface of `wit/`, as plain Rust types. `wit/` says what each field means.
//!
//! Recordings store some of these by the names of their fields and cases, so none may be renamed.

pub mod operations;
pub mod options;
pub mod proposal;

use serde::{Deserialize, Serialize};

macro_rules! records {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

macro_rules! enums {
    ($($name:ident { $($case:ident),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name { $($case),* }
    )*};
}

records! {
    Kind { api_version: String, kind: String }
    ObjectName { kind: Kind, namespace: Option<String>, name: String }
    Health { state: HealthState, message: String }
    Object { manifest: String, mode: Mode, options: String }
    Error { kind: ErrorKind, message: String }
    Entry { path: String, kind: EntryKind }
    Description {
        name: String, version: String, crds: Vec<String>, permissions: String, finalizes: bool,
        status_writer: StatusWriter, options: String
    }
    Child { object: String, health: Option<Health>, options: String }
    Outcome { name: ObjectName, effect: Effect, message: String, options: String }
    Request { parent: String, config: String, children: Vec<Child>, last_pass: Option<Vec<Outcome>>, options: String }
    Event { warning: bool, reason: String, message: String }
    Response {
        objects: Vec<Object>, status: Option<String>, health: Option<Health>, events: Vec<Event>,
        requeue_after_millis: Option<u64>, parent_patch: Option<String>, options: String
    }
    Failure { message: String, permanent: bool, status: Option<String>, events: Vec<Event>, options: String }
    Comparison { exists: bool, changed: Vec<String>, health: Option<Health> }
    ServedKind { kind: Kind, plural: String, namespaced: bool }
    Discovery { version: String, kinds: Vec<ServedKind> }
    Source { kind: SourceKind, url: String, options: String }
    Mount { path: String, content: Content }
    Review {
        operation: String, object: Option<String>, old_object: Option<String>, user: String, dry_run: bool,
        config: String, options: String
    }
    Verdict { object: Option<String>, refusal: Option<String>, warnings: Vec<String>, options: String }
}

enums! {
    HealthState { Healthy, Suspended, Progressing, Missing, Degraded, Unknown }
    Mode { Apply, Create, Keep, Delete, Release }
    ErrorKind { Denied, NotFound, Invalid, Unavailable }
    EntryKind { File, Directory, OutsideLink, BrokenLink, Submodule }
    StatusWriter { Host, Plugin, Nobody }
    Effect { Applied, Unchanged, Waiting, Pruned, Refused }
    SourceKind { Git, Chart, Oci }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToolError {
    Failed(String),
    Needs(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Tree(String),
    File(Vec<u8>),
}

impl Error {
    pub fn denied(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Denied, message: message.to_string() }
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self { kind: ErrorKind::NotFound, message: message.to_string() }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Invalid, message: message.to_string() }
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self { kind: ErrorKind::Unavailable, message: message.to_string() }
    }
}

impl HealthState {
    /// The name that a `Ready` condition gives as its reason.
    pub fn name(self) -> &'static str {
        match self {
            Self::Healthy => "Healthy",
            Self::Suspended => "Suspended",
            Self::Progressing => "Progressing",
            Self::Missing => "Missing",
            Self::Degraded => "Degraded",
            Self::Unknown => "Unknown",
        }
    }

    /// Higher is worse.
    pub fn severity(self) -> u8 {
        self as u8
    }
}

impl Health {
    pub fn new(state: HealthState, message: impl Into<String>) -> Self {
        Self { state, message: message.into() }
    }
}

impl From<Kind> for crate::Kind {
    fn from(kind: Kind) -> Self {
        Self { api_version: kind.api_version, kind: kind.kind }
    }
}

impl From<crate::Kind> for Kind {
    fn from(kind: crate::Kind) -> Self {
        Self { api_version: kind.api_version, kind: kind.kind }
    }
}
