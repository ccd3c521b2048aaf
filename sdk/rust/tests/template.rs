//! Lints the template of `wasmop new`, and runs its unit test.

include!("../template/src/lib.rs");
