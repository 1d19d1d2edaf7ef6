PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-more docs

demo: .venv/runtime
	$(BIN)/python examples/demo.py

test: .venv/dev
	.ci/programs $(BIN)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile
	$(BIN)/mkdocs build --strict

# The kernels with numba's bounds checks on, and a quick part on the oldest and newest libraries.
test-more: .venv/dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist loadfile tests/engines tests/released \
		tests/near_optimal/test_against_brute_force.py --ignore tests/engines/mio
	.ci/stack floors
	.ci/stack newest

docs: .venv/dev
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
