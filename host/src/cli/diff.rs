use std::process::ExitCode;

/// Preview a plugin
#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: Arguments) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
