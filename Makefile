PYTHON ?= python3
PORT ?= 8000
VISITORS ?= 50
BIN := .venv/bin

.PHONY: run serve test

run: .venv/installed
	$(BIN)/python train.py --out runs/sample
	$(BIN)/python evaluate.py runs/sample

# On the packaged digits, or on your own pictures: make serve PHOTOS=folder
serve: .venv/installed-serve
	$(BIN)/python -m bandit_serve.demo $(if $(PHOTOS),"$(PHOTOS)") --port $(PORT) --visitors $(VISITORS)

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

.venv/installed-serve: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[serve]"
	touch $@ .venv/installed

.venv/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed .venv/installed-serve
