# The Go SDK. The root Makefile includes this file, so paths start at the repository's root.

# -trimpath shares the build cache with the other Go builds.
GO_SDK := GOWORK=$(CURDIR)/sdk/go/modules.work go -C sdk/go
GO_SDK_SOURCES := $(shell find sdk/go tests/plugins/go-stress -name '*.go' -o -name '*.wit')

.PHONY: go-lint go-test

build: dist/test-plugins/go-stress.wasm
lint: go-lint
test: go-test

target/go/stress.wasm: $(GO_SDK_SOURCES) | toolchain
	GOOS=wasip1 GOARCH=wasm $(GO_SDK) build -buildmode=c-shared -trimpath -buildvcs=false \
	  -ldflags='-s -w -checklinkname=0' -o $(CURDIR)/$@ example.com/go-stress

dist/test-plugins/go-stress.wasm: target/go/stress.wasm dist/wasmop
	@mkdir -p $(@D)
	dist/wasmop componentize $< -o $@ --wit sdk/go/wit --world go-plugin

go-lint: | toolchain
	gofmt -d sdk/go tests/conformance/go/*.go tests/plugins/go-stress
	GOOS=wasip1 GOARCH=wasm $(GO_SDK) vet -trimpath work

go-test: | toolchain
	$(GO_SDK) test -trimpath -vet=off work
