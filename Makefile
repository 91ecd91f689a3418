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

test: lint types
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy takes a package's name from its folder, so it reads the checkout through a link.
types: install
	mkdir -p .venv/typed && ln -sfn ../.. .venv/typed/veilgrid
	cd .venv/typed && ../bin/mypy --config-file veilgrid/pyproject.toml -p veilgrid
