PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

# For `make benchmark`; docs/baselines.md explains them.
SIZE = quick
MODEL =
DATA =
OUT = runs/benchmark-$(SIZE)
ARGS =

.PHONY: demo benchmark test test-backends lint

demo: .venv/.dev
	$(BIN)/foolbox-manifold demo

benchmark: .venv/.dev
	$(BIN)/python -m benchmarks.queries --size "$(SIZE)" --out "$(OUT)" \
		$(if $(MODEL),--model "$(MODEL)") $(if $(DATA),--data "$(DATA)") $(ARGS)

test: .venv/.dev
	$(BIN)/pytest

test-backends: .venv/.backends
	$(BIN)/pytest -m backends

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.dev: setup.cfg .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/.backends: .venv/.dev
	$(BIN)/pip install --quiet --editable ".[dev,backends]"
	touch $@
