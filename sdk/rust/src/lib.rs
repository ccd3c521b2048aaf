//! Write a wasmop plugin: a typed spec, a typed status and one function.
//!
//! ```
//! use wasmop_sdk::prelude::*;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Spec {
//!     text: String,
//! }
//!
//! #[derive(Serialize, Deserialize, JsonSchema)]
//! struct Status {
//!     length: usize,
//! }
//!
//! fn reconcile(note: &Parent<Spec, Status>, _: &Context) -> Result<Response<Status>> {
//!     let config_map = json!({
//!         "apiVersion": "v1",
//!         "kind": "ConfigMap",
//!         "metadata": {"name": note.name()},
//!         "data": {"text": note.spec.text},
//!     });
//!     Ok(Response::new().apply(config_map).status(Status { length: note.spec.text.len() }))
//! }
//!
//! wasmop_sdk::plugin!(Plugin::new("example.com/v1", "Note", reconcile).manages("", "configmaps"));
//!
//! let note = json!({"metadata": {"name": "a"}, "spec": {"text": "hi"}});
//! let response = wasmop_sdk::testing::Call::new(plugin(), note).reconcile().unwrap();
//! assert_eq!(response.objects[0].manifest["data"]["text"], "hi");
//! ```
//!
//! Every call runs in a fresh instance: keep state in the parent's status or in its children.
//!
//! The feature `k8s-openapi` adds the types of Kubernetes' own kinds, and reads that give them.

#![deny(missing_docs)]

mod action;
mod admission;
mod allocator;
mod children;
mod cluster;
mod context;
mod crd;
mod edits;
mod failure;
mod host;
mod http;
mod object;
mod parent;
mod plugin;
mod proposal;
mod references;
mod response;
mod schema;
mod sources;
pub mod testing;
mod version;
#[doc(hidden)]
pub mod wit;

pub use action::{DeclaredAction, DeclaredArgument};
pub use admission::{Operation, Review, User, Verdict, Webhook};
pub use allocator::Arena;
pub use children::Child;
pub use cluster::{Comparison, Discovery, PodLogOptions, Reader, ServedKind};
pub use context::{Action, Context, Outcome};
pub use crd::Crd;
pub use failure::{Failure, Result};
pub use http::{HttpRequest, HttpResponse};
#[cfg(feature = "k8s-openapi")]
pub use k8s_openapi;
pub use object::{ApplyAs, Fate, Object, ObjectOptions, Propagation, Subresource};
pub use parent::{Metadata, Parent};
pub use plugin::{Description, Plugin, Rule, Target};
pub use proposal::{Proposal, ProposedChange, ProposedObject};
pub use references::{Cluster, GitHubApp, SecretName, SecretValue};
pub use response::{Finalization, Response};
pub use sources::{Mount, Source, SourceCredentials, SourceOptions, SourceProxy, Tree};
pub use version::Version;
pub use wit::exports::wasmop::plugin::reconciler::{Effect, Event, StatusWriter};
pub use wit::wasmop::plugin::log::Level;
pub use wit::wasmop::plugin::sources::SourceKind;
pub use wit::wasmop::plugin::types::{Entry, EntryKind, Error, ErrorKind, Health, HealthState, Mode, ToolError};
pub use {schemars, serde, serde_json};

/// What nearly every plugin uses.
pub mod prelude {
    pub use crate::{Context, Failure, Finalization, Health, Object, Parent, Plugin, Response, Result};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};
}

/// Exports a [`Plugin`] under the crate's name and version, and defines `fn plugin() -> Plugin`
/// for use with [`testing::Call`].
#[macro_export]
macro_rules! plugin {
    ($plugin:expr) => {
        /// This crate's plugin.
        pub fn plugin() -> $crate::Plugin {
            $plugin.named(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
        }

        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            struct Exported;
            impl $crate::wit::Definition for Exported {
                fn plugin() -> $crate::Plugin {
                    plugin()
                }
            }
    $crate::wit::export!(Exported with_types_in $crate::wit);
        };
    };
}
