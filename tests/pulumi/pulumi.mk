# The Pulumi CLI and its YAML language host, for the tests of Stack. One module lets them share
# their packages, and without optimisation they build sooner.
PULUMI_BUILD := build -buildvcs=false -gcflags='all=-N -l -dwarf=false'
PULUMI_VERSION := $(shell awk '$$1 == "github.com/pulumi/pulumi/pkg/v3" { print $$2 }' tests/pulumi/go.mod)
PULUMI_PROVIDER := .toolchain/bin/pulumi-resource-kubernetes

.toolchain/bin/pulumi: tests/pulumi/go.mod | toolchain
	go -C tests/pulumi $(PULUMI_BUILD) -o $(CURDIR)/$(@D)/ \
	  -ldflags='-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(PULUMI_VERSION)' tool
	touch $@

tests/pulumi/typescript/node_modules: tests/pulumi/typescript/package-lock.json | toolchain
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

test: .toolchain/bin/pulumi tests/pulumi/typescript/node_modules

# The Kubernetes provider takes too long to build for `make test`.
$(PULUMI_PROVIDER): $(wildcard tests/pulumi/kubernetes/*) | toolchain
	go -C tests/pulumi/kubernetes $(PULUMI_BUILD) -ldflags='-s -w' -o $(CURDIR)/$@ .
	install -m 644 "$$(go -C tests/pulumi/kubernetes list -m -f '{{.Dir}}' \
	  github.com/pulumi/pulumi-kubernetes/provider/v4)/cmd/$(@F)/schema.json" $@.json

.PHONY: test-pulumi-kubernetes
test-pulumi-kubernetes: build .toolchain/bin/pulumi $(PULUMI_PROVIDER)
	pytest tests/e2e/stack/with_kubernetes_provider.py
