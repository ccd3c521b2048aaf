//! Packing a folder with a plugin, for `build`, `test` and `render`.

use std::path::Path;

use anyhow::anyhow;
use wasmop_devtools::authoring::{Packing, bundled};
use wasmop_engine::Described;
use wasmop_engine::loader::{Loaded, Loader};
use wasmop_model::reconciler::{Artifact, Limits};

/// The component, and what it says of itself. The plugin may refuse the files.
pub async fn pack(
    folder: &Path,
    plugin: Option<&str>,
    output: Option<&Path>,
    loader: &Loader,
) -> anyhow::Result<(Vec<u8>, Described)> {
    let plugin = match plugin {
        Some(given) => given.to_owned(),
        None => bundled::plugin_for(folder)?.display().to_string(),
    };
    let packing = Packing::read(folder, output)?;
    for path in &packing.credentials {
        tracing::warn!("{} looks like a credential, and is not packed", path.display());
    }
    let code = loader.fetch(&Artifact::from_argument(&plugin)).await?;
    let wasm = packing.with(code.component);
    let component = loader.sandbox.plugin(wasm.clone()).await.map_err(|cause| anyhow!("{plugin}: {cause}"))?;
    let loaded = Loaded { component, digest: wasmop_model::oci::sha256(&wasm), origin: code.origin };
    let described = Described::new(loaded, None, "{}".into(), Limits::PLUGIN).await;
    let described = described.map_err(|cause| anyhow!("{}: {cause}", folder.display()))?;
    bundled::link_tools(folder, &described.options.tools)?;
    Ok((wasm, described))
}
