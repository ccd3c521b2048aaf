# The Python SDK, its template and its conformance plugin. Paths start at the repository's root.

export WASMOP_TOOLCHAINS := $(CURDIR)/.toolchain/wasmop

PYTHON_CODE := . ../../tests/conformance/python
PYTHON_BINDINGS := $(CURDIR)/target/python-bindings

.PHONY: python-toolchain python-lint python-test
lint: python-lint
test: python-test

python-toolchain: | toolchain
	python3 sdk/python/build.py --toolchain

python-lint: python-toolchain
	rm -rf $(PYTHON_BINDINGS)
	PYTHONPATH=$$(python3 sdk/python/build.py --toolchain) python3 -c 'import componentize_py as c; c.script()' \
	  --quiet --wit-path sdk/python/wit --world guest bindings $(PYTHON_BINDINGS)
	cd sdk/python && ruff format --check --config pyproject.toml $(PYTHON_CODE)
	cd sdk/python && ruff check --config pyproject.toml $(PYTHON_CODE)
	cd sdk/python && MYPYPATH=$(PYTHON_BINDINGS) mypy wasmop build.py template examples tests
	cd sdk/python && mypy ../../tests/conformance/python

python-test: | toolchain
	cd sdk/python && pytest
