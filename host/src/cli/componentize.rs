use std::path::PathBuf;

use anyhow::Context;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};

/// Wrap a compiler's core WebAssembly module as a component
#[derive(clap::Args)]
pub struct Arguments {
    /// The module
    module: PathBuf,
    /// Where to write the component
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The WIT of a module that does not carry its own
    #[arg(long, value_name = "DIR", requires = "world")]
    wit: Option<PathBuf>,
    /// The world in it: plugin or tool
    #[arg(long, requires = "wit")]
    world: Option<String>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let mut module = std::fs::read(&arguments.module).with_context(|| arguments.module.display().to_string())?;
    if let Some(wit) = &arguments.wit {
        let mut resolve = wit_parser::Resolve::default();
        let (package, _) = resolve.push_dir(wit)?;
        let world = resolve.select_world(&[package], arguments.world.as_deref())?;
        wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    }
    // The adapter is left out of a module that imports nothing from it.
    let mut encoder = ComponentEncoder::default()
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    std::fs::write(&arguments.output, encoder.encode()?).with_context(|| arguments.output.display().to_string())
}
