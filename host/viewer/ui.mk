# The page of `wasmop ui` has no build step. It is checked with the TypeScript SDK's linters.

.PHONY: ui-lint
lint: ui-lint

ui-lint: sdk/typescript/tests/node_modules
	cd host/viewer/ui && $(CURDIR)/$</.bin/biome ci --error-on-warnings
	$</.bin/tsc --project host/viewer/ui
