use std::path::Path;

use super::project::Project;
use super::{Error, Language, Names, embedded};

/// Writes a working plugin, or nothing if one of its files exists. Returns their paths in the folder.
pub fn create(folder: &Path, language: Language, names: &Names) -> Result<Vec<&'static str>, Error> {
    let filled = language.template().map(|(path, content)| (path, names.fill(&String::from_utf8_lossy(content))));
    let mut files: Vec<_> = filled.collect();
    files.push((".gitignore", language.gitignore()));
    // A repository often starts with these two.
    files.retain(|(path, _)| !(["README.md", ".gitignore"].contains(path) && is_taken(&folder.join(path))));
    let other_project = Language::of(folder).map(|other| other.manifest());
    let mut paths = other_project.into_iter().chain(files.iter().map(|(path, _)| *path)).map(|path| folder.join(path));
    if let Some(taken) = paths.find(|path| is_taken(path)) {
        return Err(Error::Exists(taken));
    }
    files.sort();
    files.iter().try_for_each(|(path, text)| embedded::write(&folder.join(path), text.as_bytes()))?;
    // So that an editor finds the SDK before the first build.
    Project::prepare(folder, language)?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

/// A link to nothing counts, since writing would follow it.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
