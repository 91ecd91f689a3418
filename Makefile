PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint types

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

test: lint types
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy takes a package's name from its folder, so it reads the checkout through a link.
types: .venv/installed-dev
	link=$$(mktemp -d) && ln -s "$(CURDIR)" $$link/veilgrid && cd $$link && \
	"$(CURDIR)/$(BIN)/mypy" --config-file veilgrid/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" -p veilgrid; \
	status=$$?; rm -r $$link; exit $$status
