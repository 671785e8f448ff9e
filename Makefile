PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo serve test lint benchmark pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Equiloop needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@echo "Compiling the kernels; this takes a minute or two, once."
	$(BIN)/python -m compileall -q core worker service
	$(BIN)/python -m equiloop.warm
	touch $@

demo: install
	$(BIN)/equiloop demo

serve: install
	$(BIN)/equiloop serve

test: install
	$(BIN)/python -m equiloop.warm
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks.peers --write

pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
