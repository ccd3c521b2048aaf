//! Wrapping a compiler's core module as a component.

use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{PackageId, Resolve, SourceMap};

use super::{Error, embedded};

/// A world, in a folder of WIT.
pub struct World<'a> {
    pub folder: &'a Path,
    pub name: &'a str,
}

/// With no `world`, and none inside the module, its exports choose among the binary's own worlds.
pub fn wrap(path: &Path, world: Option<World>) -> Result<Vec<u8>, Error> {
    let wasm = std::fs::read(path).map_err(Error::at(path))?;
    if Parser::is_component(&wasm) {
        return Ok(wasm);
    }
    if !Parser::is_core_wasm(&wasm) {
        return Err(Error::unfit(
            path,
            "it is no WebAssembly module; give a project's folder, or a compiler's .wasm file",
        ));
    }
    encode(wasm, world).map_err(|cause| Error::unfit(path, format!("{cause:#}")))
}

fn encode(mut module: Vec<u8>, world: Option<World>) -> anyhow::Result<Vec<u8>> {
    let (mut carries_world, mut names) = (false, Vec::new());
    for payload in Parser::new(0).parse_all(&module) {
        match payload? {
            Payload::CustomSection(section) => carries_world |= section.name().starts_with("component-type"),
            Payload::ExportSection(exports) => {
                for export in exports {
                    names.push(export?.name);
                }
            }
            _ => {}
        }
    }
    let worlds = worlds_of(&names);
    if !worlds.iter().any(|world| world.starts_with("wasmop:plugin/")) {
        anyhow::bail!(
            "it exports neither wasmop:plugin/reconciler nor wasmop:plugin/transform; in Rust, call `wasmop_sdk::plugin!`"
        );
    }
    if world.is_some() || !carries_world {
        let mut resolve = Resolve::default();
        let (package, name) = match world {
            Some(world) => (resolve.push_dir(world.folder)?.0, world.name),
            None => (push_own_wit(&mut resolve, &worlds)?, "guest"),
        };
        let world = resolve.select_world(&[package], Some(name))?;
        wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    }
    // The adapter is left out of a module that imports nothing from it.
    ComponentEncoder::default()
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}

fn worlds_of(exports: &[&str]) -> Vec<&'static str> {
    let worlds = [
        ("wasmop:plugin/reconciler", "wasmop:plugin/plugin"),
        ("wasmop:plugin/transform", "wasmop:plugin/tool"),
        ("wasmop:webhooks/admission", "wasmop:webhooks/admitting"),
        ("wasmop:webhooks/conversion", "wasmop:webhooks/converting"),
    ];
    let is_exported = |interface| exports.iter().any(|export| export.contains(interface));
    worlds.into_iter().filter_map(|(interface, world)| is_exported(interface).then_some(world)).collect()
}

/// Gives a package whose world `guest` includes `worlds`.
fn push_own_wit(resolve: &mut Resolve, worlds: &[&str]) -> anyhow::Result<PackageId> {
    let (mut plugin, mut webhooks) = (SourceMap::new(), SourceMap::new());
    for (path, content) in embedded::under("wit").filter(|(path, _)| path.ends_with(".wit")) {
        let package = if path.ends_with("webhooks.wit") { &mut webhooks } else { &mut plugin };
        package.push(Path::new(path), String::from_utf8_lossy(content));
    }
    for package in [plugin, webhooks] {
        resolve.push_group(package.parse().map_err(|(_, error)| error)?)?;
    }
    let includes: String = worlds.iter().map(|world| format!("include {world}@1.0.0;")).collect();
    resolve.push_str("guest.wit", &format!("package wasmop:build; world guest {{ {includes} }}"))
}
