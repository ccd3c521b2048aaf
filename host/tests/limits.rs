//! Limits that no well-meaning compiler's output would reach, from a few lines of WebAssembly text.

use std::process::Command;

/// A plugin whose exports point at zeroed memory, which is an empty success, unless `reconcile` fills it in.
fn module(memories: &str, reconcile: &str) -> String {
    format!(
        r#"(module
          (memory (export "memory") 64)
          {memories}
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 0x300000))
          (func (export "wasmop:plugin/reconciler@1.0.0#describe") (param i32 i32 i32 i32 i32 i32 i32) (result i32)
            (i32.const 0))
          (func $reconcile (export "wasmop:plugin/reconciler@1.0.0#reconcile")
            (export "wasmop:plugin/reconciler@1.0.0#finalize")
            (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32) (local $at i32)
            {reconcile}
            (i32.const 0)))"#
    )
}

/// What `wasmop render` makes of it: its error, if it has one.
fn render(module: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("core.wasm"), wat::parse_str(module).unwrap()).unwrap();
    std::fs::write(folder.path().join("parent.yaml"), "{apiVersion: a.test/v1, kind: A, metadata: {name: a}}").unwrap();
    let wasmop = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wasmop"));
        let output = command.args(arguments).current_dir(&folder).env("WASMOP_CACHE_DIR", "cache").output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    };
    wasmop(&["build", "core.wasm", "--output", "plugin.wasm"]).unwrap();
    wasmop(&["render", "--plugin", "plugin.wasm", "--filename", "parent.yaml"])
}

#[test]
fn the_memory_limit_counts_all_memories_together() {
    let forty_mebibytes = "(memory 640)";
    assert_eq!(render(&module(forty_mebibytes, "")), Ok(()));
    let error = render(&module(&forty_mebibytes.repeat(2), "")).unwrap_err();
    assert!(error.contains("limits.memory"), "{error}");
}

#[test]
fn a_growing_table_counts_as_memory() {
    let grow = "(drop (table.grow (ref.null func) (i32.const 100_000_000)))";
    let error = render(&module("(table 1 funcref)", grow)).unwrap_err();
    assert!(error.contains("limits.memory"), "{error}");
}

#[test]
fn a_gigabyte_made_of_one_megabyte_returned_a_thousand_times_is_refused() {
    // 1,024 object records of 20 bytes, whose manifests are all the same mebibyte.
    let fill = "
        (i32.store (i32.const 8) (i32.const 0x1000))
        (i32.store (i32.const 12) (i32.const 1024))
        (loop $next
          (i32.store offset=0x1000 (local.get $at) (i32.const 0x100000))
          (i32.store offset=0x1004 (local.get $at) (i32.const 0x100000))
          (local.set $at (i32.add (local.get $at) (i32.const 20)))
          (br_if $next (i32.lt_u (local.get $at) (i32.const 20480))))";
    let error = render(&module("", fill)).unwrap_err();
    assert!(error.contains("limits.resultSize"), "{error}");
}
