//! The generated bindings, and the exports on top of them. Not part of the SDK's stable API.

#![allow(missing_docs, unsafe_code, clippy::too_many_arguments)]

wit_bindgen::generate!({
    path: "wit",
    inline: "package wasmop:rust; world guest {
        include wasmop:plugin/plugin@1.0.0;
        include wasmop:webhooks/admitting@1.0.0;
        include wasmop:webhooks/converting@1.0.0;
    }",
    world: "wasmop:rust/guest",
    generate_all,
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
mod webhooks;

#[cfg(target_arch = "wasm32")]
pub use exported::Definition;
#[cfg(target_arch = "wasm32")]
pub(crate) use imported::Imports;
