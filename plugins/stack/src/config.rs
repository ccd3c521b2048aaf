//! The Reconciler's `config`.

use serde::Deserialize;
use wasmop_sdk::{Failure, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Config {
    pub image: String,
    /// For a Stack that names none.
    pub service_account_name: String,
    pub deadline_seconds: u32,
    /// 0 for no limit.
    pub max_concurrent_runs: u32,
    /// How many finished Jobs stay, for their logs.
    pub job_history: u32,
    pub minimum_resync_seconds: u32,
    /// SSH host keys, for both the host and the Job.
    pub known_hosts: Option<String>,
    pub submodules: bool,
    /// The cluster chooses each Pod's user and groups, as OpenShift does.
    pub assigned_user_ids: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            image: "pulumi/pulumi:3.245.0-nonroot".into(),
            service_account_name: "default".into(),
            deadline_seconds: 3600,
            max_concurrent_runs: 25,
            job_history: 3,
            minimum_resync_seconds: 60,
            known_hosts: None,
            submodules: true,
            assigned_user_ids: false,
        }
    }
}

impl Config {
    pub fn check(&self) -> Result<()> {
        let unset = [
            ("image", self.image.is_empty()),
            ("serviceAccountName", self.service_account_name.is_empty()),
            ("deadlineSeconds", self.deadline_seconds == 0),
            ("minimumResyncSeconds", self.minimum_resync_seconds == 0),
        ];
        match unset.into_iter().find(|(_, unset)| *unset) {
            Some((key, _)) => {
                Err(Failure::permanent(format!("config.{key} cannot be empty or 0; leave it out for the default")))
            }
            None => Ok(()),
        }
    }
}
