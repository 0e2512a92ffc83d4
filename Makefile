PYTHON ?= python3
BIN := .venv/bin
TIME ?= 2m
OUT ?= relayfuzz-out

.PHONY: fuzz test lint

fuzz: .venv/installed
	$(BIN)/relayfuzz fuzz --time $(TIME) --out $(OUT)

# One worker more than there are cores, since some tests wait for time-outs.
test: lint
	$(BIN)/pytest -q -n $$(($$(nproc) + 1)) --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
