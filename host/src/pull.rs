use std::path::{Path, PathBuf};

use anyhow::Context;
use wasmop_files::disk;
use wasmop_files::disk::Readers;
use wasmop_registry::{Credentials, PublicKey, Reference};

use crate::output;
use crate::progress::progress;
use crate::registry_flags::RegistryFlags;

/// Fetch a plugin or tool from an OCI registry, and print its reference with the digest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wasmop pull oci://registry.example.com/plugins/hello:1.0.0 -o hello.wasm")]
pub struct Arguments {
    /// What to fetch
    #[arg(value_name = "REF")]
    reference: Reference,
    /// Where to write the component
    #[arg(short, long, value_name = "FILE", value_parser = output::file)]
    output: PathBuf,
    /// Refuse it unless cosign signed it with this public key, or with one of several
    #[arg(long = "key", value_name = "FILE")]
    keys: Vec<PathBuf>,
    #[command(flatten)]
    registry: RegistryFlags,
}

pub async fn run(Arguments { reference, output, keys, registry }: Arguments) -> anyhow::Result<()> {
    let keys = keys.iter().map(|path| read_key(path).with_context(|| format!("--key {}", path.display())));
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    let artifact =
        registry.registry()?.pull(&reference, &Credentials::of_user(&reference)?, &keys, progress("Pulling")).await?;
    disk::replace(&output, &artifact.wasm, Readers::Anyone).with_context(|| output.display().to_string())?;
    output::print(&format!("oci://{}\n", reference.with_digest(&artifact.digest)))
}

fn read_key(path: &Path) -> anyhow::Result<PublicKey> {
    Ok(PublicKey::from_pem(&std::fs::read_to_string(path)?)?)
}
