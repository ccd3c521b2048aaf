use std::path::PathBuf;

use anyhow::anyhow;
use wasmop_devtools::authoring;
use wasmop_engine::loader;
use wasmop_registry::{Credentials, Reference};
use wasmop_sandbox::{Role, Shape};

use crate::output;
use crate::progress::progress;
use crate::registry_flags::RegistryFlags;

/// Publish a plugin or tool to an OCI registry, and print its reference with the digest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wasmop push hello.wasm oci://registry.example.com/plugins/hello:1.0.0")]
pub struct Arguments {
    /// The component
    file: PathBuf,
    /// Where it goes
    #[arg(value_name = "REF")]
    reference: Reference,
    #[command(flatten)]
    registry: RegistryFlags,
}

pub async fn run(Arguments { file, reference, registry }: Arguments) -> anyhow::Result<()> {
    let wasm = loader::read_file(&file).await?.component;
    let shape = Shape::of(&wasm)
        .and_then(|shape| if shape.has(Role::Tool) { Ok(shape) } else { shape.check(Role::Plugin).map(|()| shape) });
    let Shape { imports, exports } = shape.map_err(|cause| anyhow!("{}: {cause}", file.display()))?;
    authoring::warn_if_stale(&file);
    let digest = registry
        .registry()?
        .push(&reference, &Credentials::of_user(&reference)?, wasm, imports, exports, progress("Pushing"))
        .await?;
    output::print(&format!("oci://{}\n", reference.with_digest(&digest)))
}
