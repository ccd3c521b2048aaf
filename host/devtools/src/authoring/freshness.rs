//! Whether a project has been edited since it was built.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Language, Packing, bundled};

const BUILD_FOLDERS: [&str; 3] = ["target", "node_modules", "__pycache__"];
const MAX_DEPTH: usize = 6;

pub fn warn_if_stale(plugin: &Path) {
    if let Some(edited) = edited_since_build(plugin) {
        tracing::warn!("{} is newer than {}; run `wasmop build`", edited.display(), plugin.display());
    }
}

/// What is newer than the plugin, if the plugin is in a project's folder.
fn edited_since_build(plugin: &Path) -> Option<PathBuf> {
    let project = plugin.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if bundled::is_yaml_project(project) {
        return Packing::read(project, Some(plugin))
            .ok()?
            .differs_from(std::fs::read(plugin).ok()?)
            .then(|| project.into());
    }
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
