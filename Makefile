PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench soak

demo: .venv/.installed
	$(BIN)/gdlab sweep experiment=batch_vs_sgd

# Stores and configs are written more quickly in memory.
test: export TMPDIR ?= $(or $(shell df -Pk /dev/shm 2>/dev/null | awk '$$4 + 0 > 2e6 { print $$6 }'),/tmp)
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev .venv/.installed-bench
	$(BIN)/python -m benchmarks $(PARTS)

soak: .venv/.installed-dev
	$(BIN)/python scripts/soak.py

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	touch $@

.SECONDARY:
