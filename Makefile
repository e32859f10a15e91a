PYTHON ?= python3
BIN := .venv/bin

# Where a ROS is sourced, build on it and keep its NumPy, which its message libraries were compiled against.
ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
PINS := "numpy==$$($(PYTHON) -c 'import numpy; print(numpy.__version__)')"
EXTRAS := dev
else
PINS := --constraint constraints.txt
EXTRAS := ros,dev
endif

.PHONY: setup demo test lint bench

setup: .venv/installed

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	$(BIN)/python -m pip install $(PINS) --editable ".[$(EXTRAS)]"
	touch $@

demo: setup
	$(BIN)/lfd demo

test: setup
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m pip install --quiet $(PINS) --editable ".[bench]"
	$(BIN)/python benchmarks/run.py $(ONLY)
