PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test

run: .venv/installed
	$(BIN)/python train.py --out runs/sample
	$(BIN)/python evaluate.py runs/sample

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses=auto --maxprocesses=4

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
