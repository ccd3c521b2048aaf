//! Starting a plugin's project, and building it: with its language's own toolchain, or by packing its files.

mod build;
pub mod bundled;
mod component;
mod embedded;
mod freshness;
mod go;
mod language;
mod names;
mod pack;
mod program;
mod project;
mod rust;
mod scaffold;
mod script;
mod selection;

use std::path::{Path, PathBuf};

pub use build::{build, output_of, write};
pub use freshness::warn_if_stale;
pub use language::Language;
pub use names::Names;
pub use pack::Packing;
pub use scaffold::create;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{what} {value:?} must be {rule}")]
    Name { what: &'static str, value: String, rule: &'static str },
    #[error("{} exists already, so nothing was written; choose another folder", .0.display())]
    Exists(PathBuf),
    #[error("{} holds no Cargo.toml, go.mod, pyproject.toml or package.json, and no watches.yaml; start a plugin with `wasmop new`", .0.display())]
    NoProject(PathBuf),
    #[error("{missing} is not installed; {remedy}")]
    NotInstalled { missing: String, remedy: String },
    #[error("{program} failed ({status}); its messages are above")]
    Failed { program: String, status: std::process::ExitStatus },
    #[error("{}: {problem}", path.display())]
    Unfit { path: PathBuf, problem: String },
}

impl Error {
    fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }

    fn unfit(path: &Path, problem: impl Into<String>) -> Self {
        Self::Unfit { path: path.into(), problem: problem.into() }
    }
}
