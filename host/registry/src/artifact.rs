/// A pulled Wasm file. Whether it is a valid component is for the caller to find out.
#[derive(Clone, PartialEq, Eq)]
pub struct Artifact {
    /// The manifest's digest, which references pin and signatures cover.
    pub digest: String,
    /// The file.
    pub wasm: Vec<u8>,
    /// The digest of `wasm`.
    pub layer_digest: String,
}
