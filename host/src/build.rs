use std::path::PathBuf;

use wasmop_devtools::authoring;

/// Compile a plugin to a component, with its language's own toolchain
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop build\n  wasmop build greeter -o greeter.wasm\n  \
    wasmop build module.wasm -o plugin.wasm")]
pub struct Arguments {
    /// A Rust, Go, Python or TypeScript project, or a core WebAssembly module from any other compiler
    #[arg(value_name = "DIR|MODULE", default_value = ".")]
    input: PathBuf,
    /// Where to write the component [default: plugin.wasm in DIR, or beside MODULE]
    #[arg(short, long, value_name = "FILE", value_parser = super::output::file)]
    output: Option<PathBuf>,
}

pub async fn run(Arguments { input, output }: Arguments) -> anyhow::Result<()> {
    let (path, size) = tokio::task::spawn_blocking(move || authoring::build(&input, output.as_deref())).await??;
    eprintln!("Built {} ({})", path.display(), indicatif::HumanBytes(size as u64));
    Ok(())
}
