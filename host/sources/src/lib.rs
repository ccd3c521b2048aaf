//! Git commits, chart archives and OCI artifacts as read-only trees.
//!
//! [`Sources`] is the entry point. It turns a revision into fixed content, from a listing that all
//! callers with the same credentials share and poll together, and opens that content as a [`Tree`].
//! It runs no program and reads no git or SSH configuration.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

#![deny(missing_docs)]

mod chart_index;
mod charts;
mod endpoint;
mod error;
mod fetcher;
mod file;
mod git;
mod github_app;
mod http;
mod interface;
mod limits;
mod oci;
mod open_trees;
mod pauses;
mod permits;
mod pushed;
mod question;
mod range;
mod remote;
mod shared_request;
mod source;
mod sources;
mod store;
mod submodules;
mod tree;

pub use error::{Error, ErrorKind};
pub use github_app::{GitHubApp, Tokens};
pub use remote::Watch;
pub use source::{Credentials, Kind, Source, UrlFilter};
pub use sources::Sources;
pub use tree::{Entry, EntryKind, Tree};
