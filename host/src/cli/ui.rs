use std::process::ExitCode;

/// Serve the web page
#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: Arguments) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
