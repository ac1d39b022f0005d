PYTHON ?= python3
PEER_PYTHON ?= python3.12
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run install test lint bench environment

run: install
	$(BIN)/separatrix run

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

environment: install
	$(BIN)/python -m separatrix._workflow.conda_environment

bench: install benchmarks/.peers/installed
	$(BIN)/python benchmarks/run.py $(ONLY)

# The peers have no builds for Python 3.15, and adelie needs a separate environment.
benchmarks/.peers/installed: benchmarks/peers.txt benchmarks/adelie.txt
	$(PEER_PYTHON) -m venv benchmarks/.peers
	benchmarks/.peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	$(PEER_PYTHON) -m venv benchmarks/.peers/adelie
	benchmarks/.peers/adelie/bin/python -m pip install --quiet --requirement benchmarks/adelie.txt
	touch $@
