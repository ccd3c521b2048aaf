//! The command line: one file for each verb, and one for each group of flags that verbs share.

mod action;
mod allocator;
mod build;
mod cluster_flags;
mod completions;
mod diff;
mod exec_flags;
mod host_flags;
mod inspect;
mod install;
mod logging;
mod new;
mod output;
mod packing;
mod parent_flags;
mod preview_flags;
mod process;
mod progress;
mod pull;
mod push;
mod push_flags;
mod record;
mod registry_flags;
mod render;
mod replay;
mod run;
mod run_tool;
mod status;
mod subject_flags;
mod test;
mod tool_flags;
mod tree;
mod ui;
mod view_flags;
mod webhook_flags;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs Kubernetes operators as sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(name = "wasmop", version)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    logging: logging::Flags,
}

#[derive(Subcommand)]
enum Verb {
    Run(Box<run::Arguments>),
    Install(install::Arguments),
    Status(status::Arguments),
    Tree(tree::Arguments),
    Ui(ui::Arguments),
    Action(action::Arguments),
    New(new::Arguments),
    Build(build::Arguments),
    Render(render::Arguments),
    Test(test::Arguments),
    Push(push::Arguments),
    Pull(pull::Arguments),
    Inspect(inspect::Arguments),
    Diff(diff::Arguments),
    Record(record::Arguments),
    Replay(replay::Arguments),
    Completions(completions::Arguments),
    #[command(hide = true)]
    RunTool(run_tool::Arguments),
    /// The host's own compiling child.
    #[command(hide = true)]
    Compile,
}

/// Runs the command that the process was started with.
fn main() -> ExitCode {
    let Arguments { verb, logging } = Arguments::parse();
    if matches!(verb, Verb::Run(_)) {
        allocator::give_back_large_blocks();
    }
    logging.install(matches!(verb, Verb::Render(_) | Verb::Test(_)));
    // Deprecated for lacking post-quantum key exchange; the other provider needs more than a C compiler.
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().install_default().ok();
    // As with diff(1), 1 says that there are differences.
    let failure = if matches!(verb, Verb::Diff(_) | Verb::Replay(_)) { ExitCode::from(2) } else { ExitCode::FAILURE };
    match perform(verb) {
        Ok(code) => code,
        // As when the output goes to `head`.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            logging.report(&error);
            failure
        }
    }
}

fn perform(verb: Verb) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let code = runtime.block_on(async {
        match verb {
            Verb::Run(arguments) => run::run(*arguments).await?,
            Verb::Install(arguments) => install::run(arguments)?,
            Verb::Status(arguments) => status::run(arguments).await?,
            Verb::Tree(arguments) => tree::run(arguments).await?,
            Verb::Ui(arguments) => ui::run(arguments).await?,
            Verb::Action(arguments) => action::run(arguments).await?,
            Verb::New(arguments) => new::run(arguments)?,
            Verb::Build(arguments) => build::run(arguments).await?,
            Verb::Render(arguments) => render::run(arguments).await?,
            Verb::Push(arguments) => push::run(arguments).await?,
            Verb::Pull(arguments) => pull::run(arguments).await?,
            Verb::Inspect(arguments) => inspect::run(arguments).await?,
            Verb::Record(arguments) => record::run(arguments).await?,
            Verb::Completions(arguments) => completions::run(arguments)?,
            Verb::Test(arguments) => return test::run(arguments).await,
            Verb::Diff(arguments) => return diff::run(arguments).await,
            Verb::Replay(arguments) => return replay::run(arguments).await,
            Verb::RunTool(arguments) => return run_tool::run(arguments).await,
            Verb::Compile => wasmop_sandbox::compile_standard_input()?,
        }
        Ok(ExitCode::SUCCESS)
    });
    // A guest or a fetch may still be running on a thread of its own.
    runtime.shutdown_background();
    code
}
