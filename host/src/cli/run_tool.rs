use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, bail};
use wasmop_sources::Tree;

use super::host_flags::HostFlags;
use super::output;
use crate::interface::ToolError;
use crate::mapping::{Artifact, Limits};
use crate::sandbox::{Mounted, Mounts};

const NEEDS_SOURCES: u8 = 3;

/// Run a tool on local folders. For a tool's authors; not a stable command
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE|REF")]
    tool: String,
    #[arg(long, value_name = "PATH=DIR")]
    mount: Vec<String>,
    #[arg(long, value_name = "JSON")]
    arguments: String,
    /// Run it this many times more in the warm instance, and print each time
    #[arg(long, default_value_t = 0)]
    repeat: u32,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let tool = arguments.host.users_loader()?.tool(&Artifact::from_argument(&arguments.tool)).await?.component;
    let open = |mount: &String| {
        let (path, folder) = mount.split_once('=').context("give --mount as PATH=DIR")?;
        anyhow::Ok((path.to_owned(), Arc::new(Tree::from_directory(Path::new(folder))?)))
    };
    let trees = arguments.mount.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let run_once = async |warm| {
        let mut mounts = Mounts::default();
        trees
            .iter()
            .try_for_each(|(path, tree)| mounts.insert(path, Mounted::Tree(tree.clone())))
            .map_err(anyhow::Error::msg)?;
        tool.run(warm, Limits::TOOL, mounts, arguments.arguments.clone()).await.context("the tool was stopped")
    };
    let (mut answer, mut warm) = run_once(None).await?;
    for _ in 0..arguments.repeat {
        let started = Instant::now();
        (answer, warm) = run_once(Some(warm)).await?;
        eprintln!("run: {:.1} ms", started.elapsed().as_secs_f64() * 1000.0);
    }
    match answer {
        Ok(bytes) => std::io::stdout().write_all(&bytes)?,
        Err(ToolError::Failed(message)) => bail!(message),
        Err(ToolError::Needs(sources)) => {
            return output::print(&format!("{}\n", sources.join("\n"))).map(|()| NEEDS_SOURCES.into());
        }
    }
    Ok(ExitCode::SUCCESS)
}
