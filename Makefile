# Needs only make and micromamba (or mamba or conda). Everything else comes from environment.yml.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.DEFAULT_GOAL := build

export PATH := $(CURDIR)/.toolchain/bin:$(PATH)
export CGO_ENABLED := 0
export GOTOOLCHAIN := local
unexport GOROOT CARGO_TARGET_DIR

CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
# One more than two cores can keep busy, since many tests wait for a timeout or a Lease.
WORKERS ?= 3

MANIFESTS := $(wildcard plugins/*/Cargo.toml sdk/rust/examples/*/Cargo.toml tests/plugins/*/Cargo.toml)
CDYLIBS := $(shell grep -l cdylib $(MANIFESTS) </dev/null)
packages = $(notdir $(1:/Cargo.toml=))
PLUGINS := $(call packages,$(filter plugins/%,$(CDYLIBS)))
TEST_PLUGINS := $(call packages,$(filter-out plugins/%,$(CDYLIBS)))
# Always selected together: another selection changes features, and cargo builds dependencies again.
GUESTS := $(addprefix -p ,$(call packages,$(MANIFESTS)))
MODULES := target/wasm32-unknown-unknown/plugin

.PHONY: build toolchain host plugins lint test compare-apply demo clean

build: host plugins tools

toolchain: .toolchain/environment.yml

.toolchain/environment.yml: environment.yml
	@if [ -z "$(CONDA)" ]; then \
	  echo "make needs micromamba, mamba or conda on PATH to create .toolchain/." >&2; \
	  echo "See https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2; \
	  exit 1; \
	fi
	cmp -s $< $@ || CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env \
	  $(if $(wildcard .toolchain/conda-meta),update,create) --prefix "$(CURDIR)/.toolchain" --file $<
	cp $< $@

host: dist/wasmop

# Cargo knows what changed. The copy keeps its date when nothing did.
dist/wasmop: FORCE | toolchain
	cargo build --locked --release
	@mkdir -p dist
	@cmp -s target/release/wasmop $@ || install target/release/wasmop $@

plugins: $(PLUGINS:%=dist/plugins/%.wasm) $(TEST_PLUGINS:%=dist/test-plugins/%.wasm)

.PHONY: modules FORCE
modules: | toolchain
	cargo build --locked --profile plugin --target wasm32-unknown-unknown $(GUESTS)

componentize = dist/wasmop build $(MODULES)/$(subst -,_,$*).wasm -o $@

dist/plugins/%.wasm: modules dist/wasmop
	$(componentize)

dist/test-plugins/%.wasm: modules dist/wasmop
	$(componentize)

include tests/packaging/packaging.mk
include tests/pulumi/pulumi.mk
include plugins/tools/tools.mk
include sdk/go/go.mk
include sdk/c/c.mk
include sdk/python/python.mk
include sdk/typescript/typescript.mk
include tests/conformance/conformance.mk
include tests/bench/bench.mk
include tests/argo_cd/argo_cd.mk
include tests/ansible/ansible.mk
include host/viewer/ui.mk
tools-lint: | toolchain

lint: tools-lint | toolchain
	cargo fmt --all --check
	ruff format --check
	ruff check
	mypy
	cargo clippy --locked --release --all-targets -- -D warnings
	cargo clippy --locked --all-targets -p wasmop-sdk $(GUESTS) -- -D warnings
	cargo clippy --locked --target wasm32-unknown-unknown -p wasmop-sdk -- -D warnings

# CNCF Distribution, for the tests of TLS and logins. Without optimisation it builds sooner.
.toolchain/bin/distribution: $(wildcard tests/distribution/*) | toolchain
	go -C tests/distribution build -buildvcs=false -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o $(CURDIR)/$@ .

# The host is tested in the release profile, so that wasmtime is compiled once. Its own crates are
# not optimised for that, which would take minutes; the end-to-end tests run the real build.
UNOPTIMISED := $(foreach crate,wasmop $(addprefix wasmop-,$(call packages,$(wildcard host/*/Cargo.toml))), \
  --config profile.release.package.$(crate).opt-level=0)
test: build .toolchain/bin/distribution
	cargo test --locked --release $(UNOPTIMISED)
	cargo test --locked -p wasmop-sdk $(GUESTS)
	pytest --numprocesses $(WORKERS) --dist loadfile

# After a change of Kubernetes' version, or of tests/e2e/cases/writes.yaml.
.PHONY: api-server-tables
api-server-tables: | toolchain
	python tests/api_server_tables.py

# Compares Application's syncs with kubectl over many seeds, of which `test` runs the first.
SEEDS ?= 0-50
compare-apply: build .toolchain/bin/distribution
	WASMOP_APPLY_SEEDS=$(SEEDS) pytest --numprocesses $(WORKERS) tests/e2e/applying/test_against_kubectl.py

# KEEP=1 leaves the cluster running until Ctrl-C.
demo: build
	@python tests/demo.py $(if $(filter-out 0,$(KEEP)),--keep)

clean:
	rm -rf dist target
