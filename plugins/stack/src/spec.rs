//! A Stack's spec: the fields of the original's versions 1 and 2.

mod credentials;
pub mod security;
mod workspace;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::prerequisites::Prerequisite;
use crate::source::flux::FluxSource;
use crate::source::program::ProgramRef;
use crate::trouble::Trouble;
pub use credentials::{GitAuth, Reference, Referent, SecretKey};
pub use workspace::{CONTAINER, Container, FETCH, Metadata, Template};

/// Fields that the original has, and that change nothing here.
const WITHOUT_EFFECT: [&str; 2] = ["retryOnUpdateConflict", "workspaceReclaimPolicy"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub stack: String,
    pub backend: String,
    pub use_local_stack_only: bool,
    pub secrets_provider: String,

    pub project_repo: String,
    pub repo_dir: String,
    pub branch: String,
    pub commit: String,
    pub shallow: bool,
    pub git_auth: GitAuth,
    pub git_auth_secret: String,
    pub flux_source: Option<FluxSource>,
    pub program_ref: Option<ProgramRef>,

    pub env_refs: BTreeMap<String, Reference>,
    pub envs: Vec<String>,
    pub env_secrets: Vec<String>,
    pub access_token_secret: String,
    pub config: Map<String, Value>,
    pub config_ref: BTreeMap<String, ConfigMapKey>,
    pub environment: Vec<String>,
    pub secrets: BTreeMap<String, String>,
    pub secrets_ref: BTreeMap<String, Reference>,

    pub preview: bool,
    pub refresh: bool,
    pub expect_no_refresh_changes: bool,
    pub targets: Vec<String>,
    pub target_dependents: bool,
    pub destroy_on_finalize: bool,
    pub run_program: bool,

    pub resync_frequency_seconds: i64,
    pub continue_resync_on_commit_match: bool,
    pub retry_max_backoff_duration_seconds: u32,
    pub prerequisites: Vec<Prerequisite>,

    pub service_account_name: String,
    pub workspace_template: Template,

    #[serde(flatten)]
    other: Others,
}

#[derive(Deserialize)]
pub struct ConfigMapKey {
    pub name: String,
    pub key: String,
    #[serde(default)]
    pub json: bool,
}

/// The fields that a type does not know.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Others(Map<String, Value>);

impl Spec {
    pub fn of(stack: &Value) -> Result<Self, Trouble> {
        let spec: Self = serde_path_to_error::deserialize(&stack["spec"]).map_err(|error| {
            let path = format!("spec.{}", error.path());
            Trouble::Spec(format!("{}: {}", path.trim_end_matches('.'), error.inner()))
        })?;
        spec.check()?;
        Ok(spec)
    }

    fn check(&self) -> Result<(), Trouble> {
        self.other.refuse("spec", &WITHOUT_EFFECT)?;
        self.workspace_template.check()?;
        self.prerequisites.iter().try_for_each(|each| each.check())?;
        let is_name = |part: &str| {
            !part.is_empty() && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        };
        if !self.stack.split('/').all(is_name) || self.stack.split('/').count() > 3 {
            return Err(Trouble::Spec(
                "spec.stack must be STACK, ORG/STACK or ORG/PROJECT/STACK, each part of letters, digits, `.`, `_` and `-`".into(),
            ));
        }
        let plain = self.config.keys().chain(self.config_ref.keys());
        let mut keys = plain.chain(self.secrets.keys()).chain(self.secrets_ref.keys());
        match keys.find(|key| key.is_empty() || key.contains(['=', '"', '\''])) {
            Some(key) => Err(Trouble::Spec(format!(
                "the configuration key {key:?} is empty or holds `=` or a quote; rename it in spec.config, configRef, secrets or secretsRef"
            ))),
            None => Ok(()),
        }
    }

    pub fn names_git(&self) -> bool {
        [&self.project_repo, &self.branch, &self.commit].iter().any(|field| !field.is_empty())
    }

    /// Other than in `workspaceTemplate`.
    pub fn names_source(&self) -> bool {
        self.names_git() || self.flux_source.is_some() || self.program_ref.is_some()
    }

    /// Both how often the branch is polled, and how often an unchanged Stack may run again.
    pub fn resync_seconds(&self, minimum: u32) -> u32 {
        let given = if self.resync_frequency_seconds > 0 { self.resync_frequency_seconds } else { 60 };
        u32::try_from(given).unwrap_or(u32::MAX).max(minimum)
    }
}

impl Others {
    /// Refuses the first field that says something, unless it is among the `accepted`.
    pub fn refuse(&self, path: &str, accepted: &[&str]) -> Result<(), Trouble> {
        match self.0.iter().find(|(name, value)| !accepted.contains(&name.as_str()) && !is_unset(value)) {
            Some((name, _)) => Err(Trouble::unsupported(&format!("{path}.{name}"))),
            None => Ok(()),
        }
    }

    /// The fields among `names`.
    pub fn only<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = (String, Value)> + 'a {
        self.0.clone().into_iter().filter(|(name, _)| names.contains(&name.as_str()))
    }
}

/// Go writes the fields that nobody set as their zero values.
fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_unset),
        Value::Bool(true) | Value::Number(_) => false,
    }
}
