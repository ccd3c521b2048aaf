use std::path::{Path, PathBuf};

use anyhow::ensure;
use indicatif::HumanBytes;
use wasmop_devtools::authoring::{self, bundled};

use crate::host_flags::HostFlags;
use crate::packing;

/// Make a plugin: compile a project with its language's own toolchain, or pack a chart or a role
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop build\n  wasmop build greeter -o greeter.wasm\n  \
    wasmop build module.wasm -o plugin.wasm\n  wasmop build templates --plugin plugin.wasm -o packed.wasm")]
pub struct Arguments {
    /// A Rust, Go, Python or TypeScript project, a folder with watches.yaml, or a core WebAssembly module
    #[arg(value_name = "DIR|MODULE", default_value = ".")]
    input: PathBuf,
    /// Where to write the component [default: plugin.wasm in DIR, or beside MODULE]
    #[arg(short, long, value_name = "FILE", value_parser = super::output::file)]
    output: Option<PathBuf>,
    /// Pack the files of DIR with this plugin [default with watches.yaml: helm-operator or ansible, in plugins/ beside wasmop]
    #[arg(long, value_name = "FILE|REF")]
    plugin: Option<String>,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(Arguments { input, output, plugin, host }: Arguments) -> anyhow::Result<()> {
    let output = authoring::output_of(&input, output)?;
    let component = if plugin.is_some() || bundled::is_yaml_project(&input) {
        pack(&input, plugin.as_deref(), &output, &host).await?
    } else {
        tokio::task::spawn_blocking(move || authoring::build(&input)).await??
    };
    authoring::write(&output, &component)?;
    eprintln!("Built {} ({})", output.display(), HumanBytes(component.len() as u64));
    Ok(())
}

async fn pack(folder: &Path, plugin: Option<&str>, output: &Path, host: &HostFlags) -> anyhow::Result<Vec<u8>> {
    ensure!(folder.is_dir(), "{}: it is no folder; with --plugin, give the folder to pack", folder.display());
    let (component, _) = packing::pack(folder, plugin, Some(output), &*host.users_loader()?).await?;
    Ok(component)
}
