# The Go tools. The root Makefile includes this file, so paths start at the repository's root.

TOOLS := kustomize helm gotemplate lua jsonnet
TOOLS_GO := GOOS=wasip1 GOARCH=wasm go -C plugins/tools
TOOLS_SOURCES := $(shell find plugins/tools -name '*.go' -o -name 'go.*')

.PHONY: tools tools-lint tools-unit tools-test

tools: $(TOOLS:%=dist/tools/%.wasm)

$(TOOLS:%=target/tools/%.wasm): target/tools/%.wasm: $(TOOLS_SOURCES) | toolchain
	$(TOOLS_GO) build -trimpath -buildvcs=false -buildmode=c-shared -ldflags='-s -w' -o $(CURDIR)/$@ ./$*

dist/tools/%.wasm: target/tools/%.wasm dist/wasmop
	dist/wasmop build $< -o $@

# -trimpath shares the build's cache.
tools-lint:
	gofmt -d plugins/tools
	$(TOOLS_GO) vet -trimpath ./...

# The packages that do not import the host run natively.
test: tools-unit
tools-unit: | toolchain
	go -C plugins/tools test ./helm/upgrade

# The rest is tested as components, so `make test` runs these with the other end-to-end tests.
tools-test: tools tools-unit
	pytest tests/e2e/test_tool_*.py
