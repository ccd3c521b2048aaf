//! Lints the template of `wasmop new` for a built-in kind, and runs its unit test.

include!("../../decorator/rust/template/src/lib.rs");
