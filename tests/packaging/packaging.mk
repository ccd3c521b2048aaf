# Checks of what users install. Each builds the host again, so neither is part of `make test`.

# Outside the checkout, and kept, so that the dependencies are compiled once.
SCRATCH ?= $(HOME)/.cache/wasmop-packaging
# 0 builds in a fraction of the time.
OPT_LEVEL ?= 3

PACKAGING := SCRATCH=$(abspath $(SCRATCH)) OPT_LEVEL=$(OPT_LEVEL)
MAIN_JOB := tests/e2e/test_main_job.py::test_the_examples_go_from_push_to_delete

.PHONY: check-packages check-image

check-packages: plugins
	$(PACKAGING) tests/packaging/install-with-cargo
	for way in package git; do \
	  WASMOP_TEST_BIN=$(abspath $(SCRATCH))/from-$$way/bin pytest $(MAIN_JOB) tests/packaging/test_binary.py; \
	done

check-image: plugins
	$(PACKAGING) tests/packaging/build-image
	WASMOP_TEST_IMAGE=$(abspath $(SCRATCH))/image pytest tests/packaging/test_image.py
