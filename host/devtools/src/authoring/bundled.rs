//! The plugins and tools that come with the binary, in `plugins/` and `tools/` beside it.

use std::path::{Path, PathBuf};

use serde_json::Value;
use wasmop_model::{json, manifests};

use super::Error;

/// A folder with this file is an operator in YAML, laid out as operator-sdk's are.
pub const WATCHES: &str = "watches.yaml";

pub fn is_yaml_project(folder: &Path) -> bool {
    folder.join(WATCHES).is_file()
}

/// The file of the plugin that runs a project in YAML.
pub fn plugin_for(project: &Path) -> Result<PathBuf, Error> {
    let name = plugin_name(&project.join(WATCHES))?;
    let path = beside_binary("plugins", name);
    if path.is_file() {
        return Ok(path);
    }
    Err(Error::NotInstalled {
        missing: format!("the plugin {name}"),
        remedy: format!("put it at {}, or name it with `wasmop build --plugin FILE|REF`", path.display()),
    })
}

pub fn tool(name: &str) -> Option<PathBuf> {
    // A plugin chooses the name, and must not choose the folder.
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    Some(beside_binary("tools", name)).filter(|path| is_plain && path.is_file())
}

/// Links each tool that the project's Reconciler expects in `.wasmop/`, so that it names no path of one machine's.
pub fn link_tools(project: &Path, names: &[String]) -> Result<(), Error> {
    let reconciler = std::fs::read_to_string(project.join("reconciler.yaml")).unwrap_or_default();
    for (name, tool) in names.iter().filter_map(|name| Some((name, tool(name)?))) {
        let path = format!(".wasmop/{name}.wasm");
        let link = project.join(&path);
        if !reconciler.contains(&path) || link.read_link().is_ok_and(|found| found == tool) {
            continue;
        }
        super::embedded::write(&project.join(".wasmop/.gitignore"), b"*\n")?;
        std::fs::remove_file(&link).ok();
        std::os::unix::fs::symlink(tool, &link).map_err(Error::at(&link))?;
    }
    Ok(())
}

fn beside_binary(folder: &str, name: &str) -> PathBuf {
    let binary = std::env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
    binary.with_file_name(folder).join(format!("{name}.wasm"))
}

fn plugin_name(watches: &Path) -> Result<&'static str, Error> {
    let text = std::fs::read_to_string(watches).map_err(Error::at(watches))?;
    let documents = manifests::documents(&text).map_err(|cause| Error::unfit(watches, cause))?;
    let entries: Vec<&Value> = documents.iter().flat_map(json::items).collect();
    let any_has = |key: &str| entries.iter().any(|entry| !entry[key].is_null());
    match (any_has("chart"), any_has("role") || any_has("playbook")) {
        (true, false) => Ok("helm-operator"),
        (false, true) => Ok("ansible"),
        (true, true) => Err(Error::unfit(watches, "it has both charts and roles or playbooks; make a project of each")),
        (false, false) => Err(Error::unfit(
            watches,
            "it must list each kind, as in `- {group: example.com, version: v1, kind: Cache, chart: DIR}`, \
             with a chart, a role or a playbook",
        )),
    }
}
