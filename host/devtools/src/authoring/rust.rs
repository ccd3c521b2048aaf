use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::program::Run;
use super::project::Project;
use super::{Error, component};

const TARGET: &str = "wasm32-unknown-unknown";
const REMEDY: &str = "a Rust plugin needs Rust 1.95 or later: install it from https://rustup.rs, \
                      then run `rustup target add wasm32-unknown-unknown`";

/// A line of cargo's, which knows where its target folder is.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub fn compile(project: &Project) -> Result<Vec<u8>, Error> {
    let library = project.command("rustc").args(["--print", "target-libdir", "--target", TARGET]).read(REMEDY)?;
    if !Path::new(&library).is_dir() {
        return Err(Error::NotInstalled {
            missing: format!("Rust's target {TARGET}"),
            remedy: format!("run `rustup target add {TARGET}`, or install conda-forge's rust-std-{TARGET}"),
        });
    }
    let arguments = ["build", "--release", "--target", TARGET, "--message-format", "json-render-diagnostics"];
    let messages = project.command("cargo").args(arguments).read(REMEDY)?;
    let manifest = project.root.join("Cargo.toml");
    let module = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path == manifest)
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .ok_or_else(|| Error::unfit(&manifest, r#"it made no module; put crate-type = ["cdylib"] under [lib]"#))?;
    component::wrap(&module, None)
}
