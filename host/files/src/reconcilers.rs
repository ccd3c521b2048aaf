//! Reconcilers in a file or folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, bail};
use wasmop_model::json;
use wasmop_model::reconciler::{API_VERSION, KIND, Reconciler, Spec};

use crate::manifests;

/// Changes when a file is written or replaced.
pub type Stamp = Option<(SystemTime, u64)>;

pub fn stamp(path: &Path) -> Stamp {
    let metadata = std::fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// The file itself, or the YAML and JSON files directly in the folder, by name.
pub fn list(config: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !config.is_dir() {
        return Ok(vec![config.into()]);
    }
    let entries = std::fs::read_dir(config).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.with_context(|| config.display().to_string())?;
    // Editors and mounted ConfigMaps keep their own files behind a dot.
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
            && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    Ok(paths)
}

/// All the Reconcilers, or an error if any file cannot be read: a part would look like a removal.
pub fn read(config: &Path) -> anyhow::Result<Vec<Reconciler>> {
    let mut reconcilers = Vec::new();
    let mut defined_in = BTreeMap::new();
    for path in list(config)? {
        let file = path.display().to_string();
        // As while a shell's `>` waits for a command. Taking it at its word would remove Reconcilers.
        if stamp(&path).is_some_and(|(_, size)| size == 0) && path.is_file() {
            bail!("{file}: is empty; to serve nothing from it, leave a comment in it");
        }
        for object in manifests::read(&path)? {
            let (api_version, kind) = (json::text(&object["apiVersion"]), json::text(&object["kind"]));
            if (api_version, kind) != (API_VERSION, KIND) {
                bail!("{file}: holds the kind {api_version} {kind}; --config takes only {API_VERSION} {KIND}s");
            }
            let mut reconciler = Reconciler::parse(&object, path.parent());
            let name = &reconciler.name;
            if name.is_empty() {
                bail!("{file}: a Reconciler has no metadata.name");
            }
            if let Some(first) = defined_in.insert(name.clone(), file.clone()) {
                bail!("{file}: Reconciler {name} is also defined in {first}; rename one");
            }
            reconciler.spec = reconciler.spec.map_err(|error| format!("{file}: Reconciler {name}: {error}"));
            reconcilers.push(reconciler);
        }
    }
    Ok(reconcilers)
}

/// The name and spec of a file's only Reconciler.
pub fn read_one(path: &Path) -> anyhow::Result<(String, Arc<Spec>)> {
    match <[_; 1]>::try_from(read(path)?) {
        Ok([reconciler]) => Ok((reconciler.name, reconciler.spec.map_err(anyhow::Error::msg)?)),
        Err(all) => bail!("{}: holds {} Reconcilers; give a file with one", path.display(), all.len()),
    }
}
