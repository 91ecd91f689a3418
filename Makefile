PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint types layers

run: install
	$(BIN)/veilgrid app

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install -r requirements-dev.txt
	command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	touch $@

test: lint types layers
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# These tools take a package's name from its folder, so they read the checkout through a link.
as_package = link=$$(mktemp -d) && ln -s "$(CURDIR)" $$link/veilgrid && cd $$link && \
	"$(abspath $(BIN))"/$(1); status=$$?; rm -r $$link; exit $$status

types: .venv/installed-dev
	$(call as_package,mypy --config-file veilgrid/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" -p veilgrid)

layers: .venv/installed-dev
	$(call as_package,lint-imports veilgrid/pyproject.toml --no-cache --no-logo)
