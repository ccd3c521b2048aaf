# The Go SDK. The root Makefile includes this file, so paths start at the repository's root.

# -trimpath shares the build cache with the other Go builds.
GO_SDK := GOWORK=$(CURDIR)/sdk/go/modules.work go -C sdk/go

.PHONY: go-lint go-test

build: dist/test-plugins/go-stress.wasm
lint: go-lint
test: go-test

dist/test-plugins/go-stress.wasm: $(wildcard tests/plugins/go-stress/*) dist/wasmop | toolchain
	dist/wasmop build tests/plugins/go-stress -o $@

go-lint: | toolchain
	gofmt -d sdk/go tests/conformance/go/*.go tests/plugins/go-stress
	GOOS=wasip1 GOARCH=wasm $(GO_SDK) vet -trimpath work

go-test: | toolchain
	$(GO_SDK) test -trimpath -vet=off work
