use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use wasmop_files::disk;
use wasmop_files::disk::Readers;

use super::{Error, Language, component, embedded, go, rust, script};

/// A plugin's folder, with this binary's SDK in `.wasmop/`.
pub struct Project {
    pub root: PathBuf,
    /// Builds of one project take turns.
    _lock: File,
}

impl Project {
    pub fn prepare(folder: &Path, language: Language) -> Result<Self, Error> {
        let root = folder.canonicalize().map_err(Error::at(folder))?;
        let (own, lock) = (root.join(".wasmop"), root.join(".wasmop/lock"));
        embedded::write(&own.join(".gitignore"), b"*\n")?;
        let lock = File::create(&lock).and_then(|file| file.lock().map(|()| file)).map_err(Error::at(&lock))?;
        embedded::mirror(&own.join("sdk"), language.sdk())?;
        Ok(Self { root, _lock: lock })
    }

    /// A path in `.wasmop/`.
    pub fn own(&self, path: &str) -> PathBuf {
        self.root.join(".wasmop").join(path)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root);
        command
    }
}

/// Builds a project, or wraps a core module. Returns the component's path and size.
pub fn build(input: &Path, output: Option<&Path>) -> Result<(PathBuf, usize), Error> {
    let is_project = input.metadata().map_err(Error::at(input))?.is_dir();
    let beside = if is_project { input.join("plugin.wasm") } else { input.with_file_name("plugin.wasm") };
    let output = output.map_or(beside, Path::to_owned);
    if output.is_dir() {
        return Err(Error::unfit(&output, "it is a folder; give -o the name of a file"));
    }
    let component = if is_project { compile(input)? } else { component::wrap(input, None)? };
    let folder = output.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| disk::replace(&output, &component, Readers::Anyone)).map_err(Error::at(&output))?;
    Ok((output, component.len()))
}

fn compile(folder: &Path) -> Result<Vec<u8>, Error> {
    let language = Language::of(folder).ok_or_else(|| Error::NoProject(folder.into()))?;
    let project = Project::prepare(folder, language)?;
    match language {
        Language::Rust => rust::compile(&project),
        Language::Go => go::compile(&project),
        Language::Python => script::PYTHON.compile(&project),
        Language::TypeScript => script::TYPESCRIPT.compile(&project),
    }
}
