PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-backends lint

demo: .venv/.dev
	$(BIN)/foolbox-manifold demo

test: .venv/.dev
	$(BIN)/pytest

test-backends: .venv/.backends
	$(BIN)/pytest -m backends

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.dev: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/.backends: .venv/.dev
	$(BIN)/pip install --quiet --editable ".[dev,backends]"
	touch $@
