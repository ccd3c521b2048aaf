//! The plugin interface of `wit/`, as Rust types.

pub mod options;

pub use plugin_world::exports::wasmop::plugin::reconciler::{
    Child, Description, Effect, Event, Failure, Outcome, Request, Response, StatusWriter,
};
pub use plugin_world::wasmop::plugin::types::{
    Entry, EntryKind, Error, ErrorKind, Health, HealthState, Kind, Mode, Object, ObjectName, ToolError,
};
pub use plugin_world::wasmop::plugin::{clock, cluster, log, random, sources, tools, types};
pub use plugin_world::{Plugin, PluginPre};
pub use tool_world::Tool;
pub use tool_world::ToolPre;
pub use tool_world::wasmop::plugin::files;

mod plugin_world {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "plugin",
        imports: {
            "wasmop:plugin/cluster": async | trappable,
            "wasmop:plugin/sources": async | trappable,
            "wasmop:plugin/tools": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });
}

mod tool_world {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "tool",
        exports: { default: async },
        with: { "wasmop:plugin/types": super::types },
    });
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
