PYTHON ?= python3
READY := .venv/.ready

.PHONY: setup run test lint

setup: $(READY)

$(READY): pyproject.toml envs/requirements.txt envs/requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "placeprobe needs Python 3.11 or later: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement envs/requirements-dev.txt --editable .
	touch $@

run: $(READY)
	.venv/bin/placeprobe run --preset quick results/tables.md

test: $(READY)
	.venv/bin/pytest --numprocesses 4

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	PATH="$(CURDIR)/.venv/bin:$$PATH" snakefmt --check Snakefile workflow/rules
	.venv/bin/snakemake --lint
