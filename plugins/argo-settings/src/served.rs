//! The namespaces in which a plugin serves its kind.

use wasmop_sdk::{Failure, Result};

use crate::Glob;

/// The globs of a Reconciler's `config.namespaces`.
pub struct Served<'a>(Vec<&'a str>);

impl<'a> Served<'a> {
    /// Without a list, only the control-plane namespace is served.
    pub fn new(listed: Option<&'a [String]>, control_plane: &'a str) -> Self {
        Self(listed.map_or_else(|| vec![control_plane], |listed| listed.iter().map(String::as_str).collect()))
    }

    /// Fails on the first pattern that is not a glob.
    pub fn check(&self) -> Result<()> {
        match self.0.iter().find_map(|pattern| Glob::or_regex(pattern).err()) {
            Some(error) => Err(Failure::permanent(format!("config.namespaces: {}", error.message))),
            None => Ok(()),
        }
    }

    /// Whether a pattern matches the namespace.
    pub fn contains(&self, namespace: &str) -> bool {
        self.0.iter().any(|pattern| Glob::or_regex(pattern).is_ok_and(|glob| glob.matches(namespace)))
    }

    /// For a message.
    pub fn patterns(&self) -> &[&'a str] {
        &self.0
    }
}
