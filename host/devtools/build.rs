//! Lists the SDKs, templates and WIT that the binary carries.
//!
//! `embedded/` holds links to them, since `cargo package` takes only what is under this folder. It
//! also leaves out any folder with a `Cargo.toml`, so those are linked as `Cargo.toml.in`.

use std::io;
use std::path::{Path, PathBuf};

fn main() -> io::Result<()> {
    let mut paths = Vec::new();
    collect("embedded", &mut paths)?;
    paths.sort();
    let rows = paths.iter().map(|path| {
        println!("cargo::rerun-if-changed={path}");
        let name = path.trim_start_matches("embedded/").trim_end_matches(".in");
        format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n")
    });
    let table = format!("&[\n{}]", rows.collect::<String>());
    std::fs::write(PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default()).join("embedded.rs"), table)
}

/// Only files are watched: cargo would watch a folder with all its caches, and a test run would rebuild the host.
/// So a new file is noticed only once another has changed; touch this one if none has.
fn collect(folder: &str, paths: &mut Vec<String>) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let path = format!("{folder}/{name}");
        if is_clutter(&name) || (is_for_contributors(&name) && !path.contains("/template/")) {
            continue;
        }
        if Path::new(&path).is_dir() { collect(&path, paths)? } else { paths.push(path) }
    }
    Ok(())
}

fn is_clutter(name: &str) -> bool {
    name.starts_with('.')
        || name.ends_with(['~', '#'])
        || name.ends_with(".wasm")
        || ["node_modules", "__pycache__"].contains(&name)
}

fn is_for_contributors(name: &str) -> bool {
    ["tests", "test", "examples"].contains(&name)
        || ["_test.go", ".test.ts", ".mk", ".work"].iter().any(|end| name.ends_with(end))
}
