PYTHON ?= python3
BASE := .venv
DEV := .venv-dev

.PHONY: demo test lint benchmark

demo: $(BASE)/installed
	$(BASE)/bin/edgegastro demo --output build/demo.mp4 --overwrite

test: $(DEV)/installed
	$(DEV)/bin/pytest

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

benchmark: $(DEV)/installed
	$(DEV)/bin/pytest benchmarks

$(BASE)/installed: pyproject.toml
	$(PYTHON) -m venv $(BASE)
	$(BASE)/bin/pip install --quiet --editable .
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
