# The TypeScript SDK, its template and its conformance plugin. Paths start at the repository's root.

export WASMOP_TOOLCHAINS := $(CURDIR)/.toolchain/wasmop

.PHONY: typescript-toolchain typescript-lint typescript-test
lint: typescript-lint
test: typescript-test

typescript-toolchain: | toolchain
	node sdk/typescript/build/build.mjs --toolchain

sdk/typescript/tests/node_modules: sdk/typescript/tests/package-lock.json | toolchain
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

typescript-lint: sdk/typescript/tests/node_modules
	cd $(<D) && node_modules/.bin/biome ci --error-on-warnings .. ../../../tests/conformance/typescript
	cd $(<D) && node_modules/.bin/tsc

typescript-test: typescript-toolchain
	node --test 'sdk/typescript/tests/*.test.ts'
