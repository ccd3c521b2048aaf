use std::path::{Path, PathBuf};

use wasmop_files::disk::{self, Readers};

use super::project::Project;
use super::{Error, Language, component, go, rust, script};

/// Compiles a project, or wraps a core module.
pub fn build(input: &Path) -> Result<Vec<u8>, Error> {
    if input.is_dir() { compile(input) } else { component::wrap(input, None) }
}

/// Where the component goes.
pub fn output_of(input: &Path, given: Option<PathBuf>) -> Result<PathBuf, Error> {
    let is_project = input.metadata().map_err(Error::at(input))?.is_dir();
    let beside = if is_project { input.join("plugin.wasm") } else { input.with_file_name("plugin.wasm") };
    let output = given.unwrap_or(beside);
    if output.is_dir() {
        return Err(Error::unfit(&output, "it is a folder; give -o the name of a file"));
    }
    Ok(output)
}

pub fn write(output: &Path, component: &[u8]) -> Result<(), Error> {
    let folder = output.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| disk::replace(output, component, Readers::Anyone)).map_err(Error::at(output))
}

fn compile(folder: &Path) -> Result<Vec<u8>, Error> {
    let language = Language::of(folder).ok_or_else(|| Error::NoProject(folder.into()))?;
    let project = || Project::prepare(folder, language);
    match language {
        Language::Rust => rust::compile(&project()?),
        Language::Go => go::compile(&project()?),
        Language::Python => script::PYTHON.compile(&project()?),
        Language::TypeScript => script::TYPESCRIPT.compile(&project()?),
        Language::Helm | Language::Ansible => Err(Error::unfit(folder, "a project in YAML is packed, not compiled")),
    }
}
