# The benchmarks. The root Makefile includes this file, so paths start at the repository's root.

# The comparison comes first, and the churn, which takes longest to say anything, last.
BENCH_FIRST := tests/bench/side_by_side.py
BENCH_LAST := tests/bench/churn.py tests/bench/report.py
BENCH_SCRIPTS := $(BENCH_FIRST) $(filter-out $(BENCH_FIRST) $(BENCH_LAST),$(wildcard tests/bench/*.py)) $(BENCH_LAST)

.PHONY: bench bench-programs bench-lint

lint: bench-lint

# Compiling controller-runtime takes minutes, so the operator is vetted only when it is built.
bench-lint: | toolchain
	gofmt -d tests/bench/peer
	go -C tests/bench/peer vet -trimpath ./floor

bench-programs: dist/bench/floor dist/bench/operator

dist/bench/%: $(wildcard tests/bench/peer/go.* tests/bench/peer/*/*.go) | toolchain
	go -C tests/bench/peer build -trimpath -buildvcs=false -ldflags='-s -w' -o $(CURDIR)/$@ ./$*
	go -C tests/bench/peer vet -trimpath ./$*

# Old rows go first, so that none stands in for one that fails. A failure stops no other script.
bench: export WASMOP_BENCH_RESULTS := target/bench
bench: build conformance bench-programs dist/ansible/requirements.txt
	rm -rf target/bench
	failed=; \
	for script in $(BENCH_SCRIPTS); do \
	  PYTHONPATH=tests python $$script || failed="$$failed $$script"; \
	done; \
	[ -z "$$failed" ] || { echo "These failed:$$failed" >&2; exit 1; }
