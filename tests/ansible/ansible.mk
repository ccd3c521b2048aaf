# Comparisons with real Ansible. The root Makefile includes this file, so paths start at the repository's root.

.PHONY: compare-ansible

dist/ansible/requirements.txt: tests/ansible/requirements.txt | toolchain
	python -m venv --clear dist/ansible
	dist/ansible/bin/pip install --quiet --requirement $<
	cp $< $@

compare-ansible: build dist/ansible/requirements.txt
	dist/ansible/bin/python tests/ansible/compare_table.py </dev/null
	PYTHONPATH=tests python tests/ansible/compare_roles.py
