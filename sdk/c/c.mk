# The C example. The root Makefile includes this file, so paths start at the repository's root.

build: dist/test-plugins/c-note.wasm

target/c/note.wasm: sdk/c/note.c sdk/c/plugin.h | toolchain
	@mkdir -p $(@D)
	clang-22 --target=wasm32 -std=c23 -O2 -Wall -Wextra -Werror -nostdlib -Wl,--no-entry $< -o $@

dist/test-plugins/c-note.wasm: target/c/note.wasm dist/wasmop
	dist/wasmop build $< -o $@
