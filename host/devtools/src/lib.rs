//! What authors and installers use: `new`, `build`, `render`, `test`, `diff`, `record`, `replay` and `install`.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

pub mod authoring;
pub mod cases;
pub mod difference;
pub mod install;
pub mod preview;
pub mod recording;
