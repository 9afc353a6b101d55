PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --editable
CONDA ?= micromamba
NEEDED := $(shell cat .python-version)
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < ($(subst .,$(shell echo ,),$(NEEDED))))' 2>/dev/null

.PHONY: run test test-cluster test-wheel lint bench FORCE

run: .venv/.installed
	$(BIN)/analogon run

test: .venv/.installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-cluster: .venv/.installed-test
	$(BIN)/pytest tests/cluster -m cluster

test-wheel: .venv/.installed-test
	$(BIN)/pytest tests/test_packaging.py -m wheel

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# One benchmark: make bench ONLY=ranking
bench: .venv/.installed-bench .gensim .engines
	$(BIN)/python -m benchmarks $(ONLY)

# gensim and ONNX Runtime are references of tests and benchmarks. They have no build for the project's Python.
.gensim: tests/gensim.yaml
.engines: benchmarks/engines.yaml
.gensim .engines:
	$(CONDA) env create --yes --quiet --prefix ./$@ --file $<
	touch $@

# A .venv that is missing, broken or of an older Python is made again.
.venv/pyvenv.cfg: $(shell $(BIN)/python $(NEW_ENOUGH) || echo FORCE)
	@$(PYTHON) $(NEW_ENOUGH) || { \
	  echo "Analogon needs Python $(NEEDED) or later, and '$(PYTHON)' is $$($(PYTHON) --version 2>/dev/null || echo not there)."; \
	  echo "Install it, and name it if need be: make PYTHON=python$(NEEDED)"; exit 1; } >&2
	$(PYTHON) -m venv --clear .venv
ifeq ($(TORCH),cpu)
	$(BIN)/python -m pip install --quiet --index-url https://download.pytorch.org/whl/cpu torch
else ifeq ($(shell uname),Linux)
	@{ command -v nvidia-smi || command -v sbatch; } >/dev/null || echo "No GPU is here. To spare 3 GB of CUDA, delete .venv and run: make TORCH=cpu" >&2
endif

.venv/.installed: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) .
	@! command -v nvidia-smi >/dev/null || $(BIN)/analogon doctor --only driver >&2 || true
	touch $@

.venv/.installed-%: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) '.[$*]'
	touch $@
