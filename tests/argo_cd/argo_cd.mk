# Comparisons with Argo CD. The root Makefile includes this file, so paths start at the repository's root.

.PHONY: compare-health example-apps example-sets

compare-health: build
	python tests/argo_cd/health.py $(or $(ARGO_CD),$(error set ARGO_CD to the path of a checkout of Argo CD))

example-apps: build
	PYTHONPATH=tests python tests/argo_cd/example_apps.py \
	  $(or $(EXAMPLES),$(error set EXAMPLES to the path of a checkout of argoproj/argocd-example-apps)) \
	  $(or $(CHARTS),$(error set CHARTS to the path of a checkout of helm/charts))

example-sets: build
	PYTHONPATH=tests python tests/argo_cd/example_sets.py $(or $(ARGO_CD),$(error set ARGO_CD to the path of a checkout of Argo CD))
