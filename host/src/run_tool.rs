use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use wasmop_model::interface::ToolError;
use wasmop_model::message::printable;
use wasmop_model::reconciler::{Artifact, Limits};
use wasmop_sandbox::{Mounted, Mounts, WarmTool};
use wasmop_sources::Tree;

use crate::host_flags::HostFlags;
use crate::output;

const NEEDS_SOURCES: u8 = 3;

/// Run a tool on local folders. For a tool's authors; not a stable command
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE|REF")]
    tool: String,
    /// Show a folder to the tool at an absolute path
    #[arg(long, value_name = "PATH=DIR")]
    mount: Vec<String>,
    /// `-` runs each line of standard input in one instance, and exits as the last run does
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
    let run_once = async |warm: &mut Option<WarmTool>, text: &str| {
        let mut mounts = Mounts::default();
        for (path, tree) in &trees {
            mounts.insert(path, Mounted::Tree(tree.clone())).map_err(anyhow::Error::msg)?;
        }
        let ran = tool.run(warm.take(), Limits::TOOL, mounts, text.to_owned()).await;
        let (answer, instance) = ran.context("the tool was stopped")?;
        *warm = Some(instance);
        anyhow::Ok(answer)
    };
    let runs = match arguments.arguments.as_str() {
        "-" => std::io::stdin().lines().collect::<Result<_, _>>().context("reading standard input")?,
        text => vec![text.to_owned()],
    };
    let (mut warm, mut status) = (None, ExitCode::SUCCESS);
    for text in &runs {
        let mut answer = run_once(&mut warm, text).await;
        for _ in 0..arguments.repeat {
            let started = Instant::now();
            answer = run_once(&mut warm, text).await;
            eprintln!("run: {:.1} ms", started.elapsed().as_secs_f64() * 1000.0);
        }
        status = report(answer)?;
    }
    Ok(status)
}

fn report(answer: anyhow::Result<Result<Vec<u8>, ToolError>>) -> anyhow::Result<ExitCode> {
    let message = match answer {
        Ok(Ok(bytes)) => {
            let mut stdout = std::io::stdout();
            stdout.write_all(&bytes)?;
            stdout.flush()?;
            return Ok(ExitCode::SUCCESS);
        }
        Ok(Err(ToolError::Needs(sources))) => {
            output::print(&format!("{}\n", sources.join("\n")))?;
            return Ok(NEEDS_SOURCES.into());
        }
        Ok(Err(ToolError::Failed(message))) => message,
        Err(error) => format!("{error:#}"),
    };
    eprintln!("error: {}", printable(&message));
    Ok(ExitCode::FAILURE)
}
