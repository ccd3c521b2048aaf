//! Which commands another cluster's credentials may run.

use wasmop_cluster::ExecPolicy;

#[derive(clap::Args)]
pub struct ExecFlags {
    /// A command with its first arguments that a cluster's credentials may run, such as "aws eks get-token"
    #[arg(long, value_name = "COMMAND")]
    allow_exec: Vec<String>,
    /// A variable that a cluster's credentials may set for that command
    #[arg(long, value_name = "NAME")]
    allow_exec_env: Vec<String>,
}

impl ExecFlags {
    pub fn policy(self) -> ExecPolicy {
        ExecPolicy { commands: self.allow_exec, variables: self.allow_exec_env }
    }
}
