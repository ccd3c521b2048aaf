//! What names and vouches for an artifact in a registry.

mod digest;
mod public_key;
mod reference;

pub use digest::{is_sha256, sha256, sha256_hex};
pub use public_key::{InvalidKey, PublicKey};
pub use reference::{DOCKER_HUB, InvalidReference, Reference, canonical_registry};
