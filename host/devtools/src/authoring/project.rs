use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Error, Language, embedded};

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
