//! Ansible's templating, on minijinja. docs/ansible-templates.md lists what it has and where it differs.
//!
//! [`yaml::load`] reads a project's files, [`Variables`] holds what they define, and a [`Templar`] evaluates
//! them. Only the project's own text is ever evaluated: a result is data, and is stored with [`Layer::data`].

mod arguments;
mod check;
mod condition;
mod engine;
mod error;
mod filters;
mod host;
mod json;
mod lookups;
mod manifest;
mod predicates;
mod python;
mod rewrite;
mod source;
mod templar;
mod undefined;
mod variables;
mod versions;
pub mod yaml;

pub use check::{Report, check, check_condition, check_file, check_lookup};
pub use error::{Error, Result};
pub use filters::config_hash;
pub use host::{Host, Query};
pub use json::{from_json, to_json};
pub use manifest::to_manifest;
pub use minijinja::value::{Value, ValueKind};
pub use python::print::to_text;
pub use python::types::{entries, to_bool};
pub use source::is_template;
pub use templar::{Templar, is_omit};
pub use variables::{Layer, Variables};
