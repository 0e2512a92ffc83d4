PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
TIME ?= 2m
OUT ?= relayfuzz-out
MARKS := not thorough
PACKAGES := corpus fuzzer generators harness minimizer oracles program

# Container images often set this, and each of a campaign's processes would then compile us anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: fuzz test test-all setup lint pytest

fuzz: .venv/installed
	$(BIN)/relayfuzz fuzz --time $(TIME) --out $(OUT)

test:
	$(MAKE) --no-print-directory --jobs 3 lint pytest

test-all:
	$(MAKE) --no-print-directory test MARKS=

setup: .venv/installed .venv/toolchains/made

# One worker more than there are cores, since some tests wait for time-outs.
pytest: setup
	$(BIN)/pytest -q -n $$(($$(nproc) + 1)) --dist loadgroup -m '$(MARKS)'

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip would compile on one core, with the test suites of NumPy and SciPy and without us. Like pip, pass
# over a file that does not compile.
.venv/installed: setup.cfg setup.py pyproject.toml $(wildcard harness/startup/relayfuzz_*)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev]"
	$(BIN)/python -m compileall -qq -j 0 -x '/(tests|3rdparty)/' .venv/lib $(PACKAGES) || true
	touch $@

# This needs only the standard library, so it does not wait for the install.
.venv/toolchains/made: harness/toolchains.py tests/toolchains.py
	$(PYTHON) -m tests.toolchains
	touch $@
