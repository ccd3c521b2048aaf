//! Whether a project has been edited since it was built.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Language, Packing, bundled};

const BUILD_FOLDERS: [&str; 3] = ["target", "node_modules", "__pycache__"];
const MAX_DEPTH: usize = 6;

/// For a plugin that is in a project's folder.
pub fn warn_if_stale(plugin: &Path) {
    let project = plugin.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if bundled::is_yaml_project(project) {
        if let (Ok(packing), Ok(built)) = (Packing::read(project, Some(plugin)), std::fs::read(plugin))
            && packing.differs_from(built)
        {
            tracing::warn!("the files beside {} have changed since it was built; run `wasmop build`", plugin.display());
        }
    } else if let Some(edited) = edited_since_build(project, plugin) {
        tracing::warn!("{} is newer than {}; run `wasmop build`", edited.display(), plugin.display());
    }
}

fn edited_since_build(project: &Path, plugin: &Path) -> Option<PathBuf> {
    let built = plugin.metadata().ok()?.modified().ok()?;
    newer_source(project, Language::of(project)?, built, MAX_DEPTH)
}

fn newer_source(folder: &Path, language: Language, built: SystemTime, depth: usize) -> Option<PathBuf> {
    std::fs::read_dir(folder).ok()?.flatten().find_map(|entry| {
        let (path, name, metadata) = (entry.path(), entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        if name.starts_with('.') || BUILD_FOLDERS.contains(&&*name) || is_a_test(&name) {
            return None;
        }
        if metadata.is_dir() {
            return newer_source(&path, language, built, depth.checked_sub(1)?);
        }
        let is_source = path.extension() == Path::new(language.source()).extension();
        (is_source && metadata.modified().ok()? > built).then_some(path)
    })
}

fn is_a_test(name: &str) -> bool {
    name.split(['.', '_']).any(|word| matches!(word, "test" | "tests"))
}
