PYTHON ?= python3
BIN := .venv/bin
UV := build/uv/bin/uv
# The newest pandas and anndata need a newer Python than the oldest that Equiloop supports.
NEWEST_PYTHON ?= python3.14
AT_THE_BOUNDS := tests/reading tests/front/test_library.py tests/stored

.PHONY: install demo serve test lint benchmark pins test-lowest test-newest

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

# One process more than CI has cores, since the tests of the service often wait.
test: install
	$(BIN)/python -m equiloop.warm
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# The lowest and the newest versions that pyproject.toml allows, each in an environment of its own.
test-lowest test-newest: test-%: build/%/installed
	build/$*/bin/python -m equiloop.warm
	build/$*/bin/pytest -p no:cacheprovider $(AT_THE_BOUNDS)

build/lowest/installed: HOW := --resolution lowest-direct
build/lowest/installed: INTERPRETER := $(PYTHON)
build/newest/installed: INTERPRETER := $(NEWEST_PYTHON)
build/%/installed: pyproject.toml $(UV)
	$(INTERPRETER) -m venv --clear --without-pip $(@D)
	$(UV) pip install --quiet --python $(@D) $(HOW) --requirements pyproject.toml --editable .
	$(UV) pip install --quiet --python $(@D) --requirements pyproject.toml --extra test
	touch $@

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet --constraint constraints.txt uv

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks.experiments --write
	$(BIN)/python -m benchmarks.screens --write
	$(BIN)/python -m benchmarks.reviewer --write
	$(BIN)/python -m benchmarks.peers --write

pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
