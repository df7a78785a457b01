# Each target builds what it needs in .venv, with nothing but Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS := latency throughput scale agents report viewer cluster batches media bootstrap quota faults coverage stopping peers
# The tests start many processes, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-real lint bench

demo: $(VENV)/.local
	$(BIN)/evaluator demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --dist worksteal

test-slow: $(VENV)/.test
	$(BIN)/pytest -q -m 'slow and not real' -n auto --dist worksteal

# Also needs llama-server, chromium and ip on PATH, and downloads a small model.
test-real: $(VENV)/.test $(VENV)/.local $(VENV)/.ray $(VENV)/.lm-eval $(VENV)/.test-real
	$(BIN)/pytest -q -m real -n auto --dist worksteal --durations 10

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.test $(VENV)/.ray
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m bench.$$name; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A file such as .venv/.test records that this extra is installed.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
