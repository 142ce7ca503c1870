# Every target sets up what it needs, in a virtual environment inside the checkout.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

ENGINES := $(addprefix tests/,search eliminate buckets learn bdd gates backtrack optimise cnf simplify plan auto many api)

.PHONY: demo kernels test test-checked test-interpreted lint paper clean

demo: $(VENV)/.installed
	$(BIN)/aosolve cpe instances/sprinkler.uai instances/sprinkler.cnf

# With every kernel compiled, no run leaves a process behind to compile the rest.
kernels: $(VENV)/.installed-dev
	$(BIN)/python -m aosolve.jit.builder

test: kernels
	$(BIN)/pytest -n auto

test-checked: $(VENV)/.installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m aosolve.jit.builder
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n auto --hypothesis-profile short $(ENGINES) tests/core/test_checks.py

test-interpreted: $(VENV)/.installed-dev
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -n auto --hypothesis-profile sample -m "hypothesis and not heavy" \
		$(filter-out tests/optimise,$(ENGINES))

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# NETWORKS is a folder with the six named belief networks of Tables 1-3.
paper: $(VENV)/.installed-dev
	scripts/paper/all.sh $(NETWORKS)

clean:
	rm -rf $(VENV) dist results

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q aosolve
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q aosolve
	touch $@
