# Comparisons with Argo CD. The root Makefile includes this file, so paths start at the repository's root.

.PHONY: compare-health

compare-health: build
	python tests/argo_cd/health.py $(or $(ARGO_CD),$(error set ARGO_CD to the path of a checkout of Argo CD))
