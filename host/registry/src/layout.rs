//! The CNCF Wasm artifact layout, and the other shapes in which a `.wasm` file gets published.

use std::collections::BTreeMap;

use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_TITLE as TITLE;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest, WASM_LAYER_MEDIA_TYPE};
use serde::Serialize;
use wasmop_model::message::quoted;

use crate::{Error, Reference, sha256};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const LAYER_TYPES: [&str; 3] = [LAYER_TYPE, WASM_LAYER_MEDIA_TYPE, "application/vnd.module.wasm.content.layer.v1+wasm"];
/// Fixed, like the time, so that the digest depends on the file's content alone. Without a title
/// `oras pull` writes nothing.
const FILE_NAME: &str = "plugin.wasm";
const CREATED: &str = "1970-01-01T00:00:00Z";

/// Everything that is pushed beside the Wasm file.
pub(crate) struct Package {
    pub layer_digest: String,
    pub config: Vec<u8>,
    pub manifest: Vec<u8>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Config<'a> {
    created: &'a str,
    architecture: &'a str,
    os: &'a str,
    layer_digests: [&'a str; 1],
    component: Component,
}

#[derive(Serialize)]
struct Component {
    exports: Vec<String>,
    imports: Vec<String>,
}

impl Package {
    pub fn new(wasm: &[u8], mut imports: Vec<String>, mut exports: Vec<String>) -> Self {
        imports.sort();
        exports.sort();
        let layer = OciDescriptor {
            annotations: Some(BTreeMap::from([(TITLE.to_owned(), FILE_NAME.to_owned())])),
            ..describe(LAYER_TYPE, wasm)
        };
        let layer_digest = layer.digest.clone();
        let config = to_json(&Config {
            created: CREATED,
            architecture: "wasm",
            os: "wasip2",
            layer_digests: [&layer_digest],
            component: Component { exports, imports },
        });
        let manifest = to_json(&OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
            config: describe(CONFIG_TYPE, &config),
            layers: vec![layer],
            ..Default::default()
        });
        Self { layer_digest, config, manifest }
    }
}

/// The one layer with a Wasm media type, or else the one named `*.wasm`, or else a lone file that
/// `oras push` was given under another name.
pub(crate) fn wasm_layer<'a>(
    manifest: &'a OciImageManifest,
    reference: &Reference,
) -> Result<&'a OciDescriptor, Error> {
    let not_wasm = |cause| Err(Error::NotWasm { reference: reference.to_string(), cause });
    let is_lone_file = |layer: &OciDescriptor| {
        manifest.layers.len() == 1 && title(layer).is_some() && !layer.media_type.ends_with("gzip")
    };
    let signs: [&dyn Fn(&OciDescriptor) -> bool; 3] = [&has_wasm_type, &has_wasm_name, &is_lone_file];
    for sign in signs {
        match manifest.layers.iter().filter(|layer| sign(layer)).collect::<Vec<_>>()[..] {
            [] => {}
            [layer] => return Ok(layer),
            ref several => return not_wasm(format!("it holds {} Wasm files", several.len())),
        }
    }
    not_wasm(format!("its layers are: {}", layer_types(manifest)))
}

/// Refuses a lone file that turns out to be something else. One that claims to be Wasm is left to
/// the sandbox, which can say what is wrong with it.
pub(crate) fn check_content(layer: &OciDescriptor, content: &[u8], reference: &Reference) -> Result<(), Error> {
    if has_wasm_type(layer) || has_wasm_name(layer) || content.starts_with(b"\0asm") {
        return Ok(());
    }
    Err(Error::NotWasm { reference: reference.to_string(), cause: "its only file is not WebAssembly".into() })
}

pub(crate) fn layer_types(manifest: &OciImageManifest) -> String {
    let mut types: Vec<&str> = manifest.layers.iter().map(|layer| layer.media_type.as_str()).collect();
    types.dedup();
    if types.is_empty() { "none".into() } else { quoted(&types.join(", ")) }
}

fn has_wasm_type(layer: &OciDescriptor) -> bool {
    LAYER_TYPES.contains(&layer.media_type.as_str())
}

fn has_wasm_name(layer: &OciDescriptor) -> bool {
    title(layer).is_some_and(|title| title.ends_with(".wasm"))
}

fn title(layer: &OciDescriptor) -> Option<&String> {
    layer.annotations.as_ref()?.get(TITLE)
}

fn describe(media_type: &str, content: &[u8]) -> OciDescriptor {
    OciDescriptor {
        media_type: media_type.to_owned(),
        digest: sha256(content),
        size: content.len() as i64,
        ..Default::default()
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("structs of strings and numbers serialize")
}
