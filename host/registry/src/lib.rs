//! Wasm artifacts in OCI registries: push, pull, cosign signatures and the host's disk cache.
//!
//! [`Registry`] is the entry point. Each of its operations opens its own connection with the
//! credentials it is given, so a rotated password takes effect at once and nothing stays in memory
//! between operations. Every manifest and blob is checked against its digest and a size limit.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

#![deny(missing_docs)]

mod artifact;
mod cache;
mod cosign;
mod credentials;
mod error;
pub mod guard;
mod last_pull;
mod layout;
mod proxy;
mod registry;
mod repository;
mod session;
mod settings;
mod transfer;
mod trust;

pub use artifact::Artifact;
pub use cache::Cache;
pub use credentials::Credentials;
pub use error::Error;
pub use proxy::{Proxy, Route};
pub use registry::Registry;
pub use settings::Settings;
pub use transfer::retry_after;
pub use trust::Authorities;
pub use wasmop_model::oci::{PublicKey, Reference, sha256};

/// The largest Wasm file that is pushed or pulled.
pub const MAX_ARTIFACT_BYTES: u64 = 256 << 20;

/// Told the bytes done and the total as a transfer advances. A retry starts again from zero.
pub type Progress = Option<std::sync::Arc<dyn Fn(u64, u64) + Send + Sync>>;

/// Runs hashing and disk work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down and is about to drop the caller.
        Err(_) => std::future::pending().await,
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
