PYTHON ?= python3
BIN := .venv/bin
# The last release that runs on Node 20.
AZURITE_VERSION := 3.35.0

.PHONY: demo demo-app test lint azurite

# Starts afresh each time, replacing the last demo's folder.
demo: .venv/.installed
	rm -rf weaver-demo
	$(BIN)/weaver demo weaver-demo

demo-app: .venv/.installed-dev azurite
	$(BIN)/python -m tests.support.demo_app

test: .venv/.installed-dev azurite
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	$(BIN)/python -m compileall -q weaver
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/python -m compileall -q weaver
	touch $@ .venv/.installed

azurite:
	@test -x .tools/node_modules/.bin/azurite-queue \
	|| npm install --prefix .tools --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
		--loglevel error azurite@$(AZURITE_VERSION) \
	|| echo "Azurite could not be installed with npm, so the queue tests will not run."
