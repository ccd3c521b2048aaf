# The conformance plugins, built as a user builds a project. Paths start at the repository's root.

LANGUAGES := rust go python typescript
sources_of = $(shell find $(1) -name '.?*' -prune -o -name node_modules -prune -o -name __pycache__ -prune -o -name target -prune -o -type f -print)

.PHONY: conformance conformance-lint
conformance: $(LANGUAGES:%=dist/test-plugins/conformance-%.wasm)
test: conformance
lint: conformance-lint

$(foreach language,$(LANGUAGES),$(eval \
  dist/test-plugins/conformance-$(language).wasm: $(call sources_of,tests/conformance/$(language))))

dist/test-plugins/conformance-python.wasm: | python-toolchain
dist/test-plugins/conformance-typescript.wasm: | typescript-toolchain

# The SDKs are inside dist/wasmop. The tests of `wasmop new` share this target folder.
$(LANGUAGES:%=dist/test-plugins/conformance-%.wasm): dist/test-plugins/conformance-%.wasm: dist/wasmop | toolchain
	CARGO_TARGET_DIR=$(CURDIR)/target/projects dist/wasmop build tests/conformance/$* -o $@

# These two crates are outside the workspace. A template is formatted as a user's rustfmt would.
conformance-lint: | toolchain
	rustfmt --check --edition 2024 tests/conformance/rust/src/lib.rs
	rustfmt --check --edition 2024 --config-path /dev/null sdk/rust/template/src/lib.rs
