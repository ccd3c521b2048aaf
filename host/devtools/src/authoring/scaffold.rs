use std::io::Write;
use std::path::Path;

use serde_json::json;
use wasmop_model::{Kind, manifests};

use super::project::Project;
use super::{Error, Language, Names, embedded};

/// Writes a working plugin, or nothing if one of its files exists. Returns their paths in the folder.
pub fn create(folder: &Path, language: Language, names: &Names) -> Result<Vec<&'static str>, Error> {
    if let Some(built_in) = names.built_in().filter(|_| !language.is_compiled()) {
        let rule =
            "a kind of your own for a chart or a role: give --group, and name a built-in kind in watches.yaml later";
        return Err(Error::Name { what: "--kind", value: built_in.kind.clone(), rule });
    }
    let mut files = Vec::new();
    for (path, content) in language.template(names.built_in().is_some()) {
        let mut text = names.fill(&String::from_utf8_lossy(content));
        if path == "sample.yaml" {
            text.extend(names.built_in().and_then(sample_spec));
        }
        files.push((path, text));
    }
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
    ignore_builds(&folder.join(".gitignore"), language)?;
    if language.is_compiled() {
        // So that an editor finds the SDK before the first build.
        Project::prepare(folder, language)?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

fn sample_spec(kind: &Kind) -> Option<String> {
    let (_, specs) = embedded::under("decorator").find(|(path, _)| *path == "specs.yaml")?;
    let specs = manifests::documents(&String::from_utf8_lossy(specs)).ok()?;
    manifests::to_yaml(&json!({"spec": specs.first()?.get(&kind.kind)?})).ok()
}

/// Adds to a repository's own file the lines that it lacks. A link is left alone, since git follows none.
fn ignore_builds(path: &Path, language: Language) -> Result<(), Error> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(());
    }
    let (own, wanted) = (std::fs::read(path).map_err(Error::at(path))?, language.gitignore());
    let own = String::from_utf8_lossy(&own);
    let lacking: Vec<_> = wanted.lines().filter(|line| !own.lines().any(|present| present == *line)).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let gap = if own.is_empty() || own.ends_with('\n') { "" } else { "\n" };
    let file = std::fs::File::options().append(true).open(path);
    file.and_then(|mut file| writeln!(file, "{gap}{}", lacking.join("\n"))).map_err(Error::at(path))
}

/// A link to nothing counts, since writing would follow it.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
