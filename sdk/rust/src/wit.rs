//! The generated bindings, and the exports on top of them. Not part of the SDK's stable API.

#![allow(missing_docs, unsafe_code, clippy::too_many_arguments)]

wit_bindgen::generate!({
    path: "wit",
    world: "plugin",
    pub_export_macro: true,
    export_macro_name: "export",
    additional_derives: [PartialEq],
});

#[cfg(target_arch = "wasm32")]
mod exported;
#[cfg(target_arch = "wasm32")]
mod http;
#[cfg(target_arch = "wasm32")]
mod imported;

#[cfg(target_arch = "wasm32")]
pub use exported::Definition;
#[cfg(target_arch = "wasm32")]
pub(crate) use imported::Imports;
