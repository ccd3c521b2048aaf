use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::output::print;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(wasmop completions bash)\n  \
    wasmop completions zsh > \"${fpath[1]}/_wasmop\"\n  \
    wasmop completions fish > ~/.config/fish/completions/wasmop.fish")]
pub struct Arguments {
    /// The shell to write it for
    #[arg(value_enum)]
    shell: Shell,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let whole = super::Arguments::command();
    // The generators would offer hidden verbs too.
    let mut visible = Command::new("wasmop")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments().cloned())
        .subcommands(whole.get_subcommands().filter(|verb| !verb.is_hide_set()).cloned());
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut visible, "wasmop", &mut script);
    print(&String::from_utf8_lossy(&script))
}
