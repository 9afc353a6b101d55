PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test test-cluster test-wheel lint bench

run: .venv/.installed
	$(BIN)/analogon run

test: .venv/.installed-test
	$(BIN)/pytest

test-cluster: .venv/.installed-test
	$(BIN)/pytest tests/cluster -m cluster

test-wheel: .venv/.installed-test
	$(BIN)/pytest tests/test_packaging.py -m wheel

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

# One benchmark: make bench ONLY=ranking
bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
