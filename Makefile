PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test

.PHONY: demo test lint

demo: $(VENV)/installed-$(EXTRAS)
	$(VENV)/bin/adaptive demo

# One BLAS thread a worker: the tests, not the matrices, are what runs in parallel.
test: $(VENV)/installed-$(EXTRAS)
	OPENBLAS_NUM_THREADS=1 $(VENV)/bin/pytest -q -n auto

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/installed-%: pyproject.toml
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
