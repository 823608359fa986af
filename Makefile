# Each target does its own set-up, in a virtual environment of its own.
PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
NEWEST_PYTHON ?= python3.13
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

BIN := $(abspath $(VENV))/bin
PYTEST := pytest -n $(JOBS) --maxprocesses 8 --dist loadfile
C_MAKE = $(MAKE) -s -j$(JOBS) PYTHON=$(BIN)/python
CORE := setup.py pyproject.toml fastact/_catalogue.py $(wildcard csrc/*.[ch] csrc/*.py csrc/*/*.[ch] \
	fastact/include/* fastact/_formulas/*.py fastact/_formulas/*/*.py fastact/_codegen/*.py)

# Here a build that fails is an error, and not a reason to fall back on Numba.
export FASTACT_REQUIRE_C := 1

run: $(VENV)/fastact.done ## Speed and error, beside the peers that are installed
	$(BIN)/python -m fastact

test: $(VENV)/fastact.done $(VENV)/test.group ## The tests
	$(BIN)/$(PYTEST)

lint: $(VENV)/fastact.done $(VENV)/lint.group ## ruff, mypy and the layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

library: $(VENV)/build.group ## The plain C library, in build/library
	$(C_MAKE) -f csrc/library.mk

cross: $(VENV)/build.group ## The same bits from NEON, AVX-512, an old CPU and Clang; no warnings
	$(C_MAKE) -f tests/cross/checks.mk cross

sanitizers: $(VENV)/build.group ## The C core under ASan, UBSan and TSan
	$(C_MAKE) -f tests/cross/checks.mk sanitizers

bochs: $(VENV)/build.group ## The AVX-512 machine code on an emulated CPU; takes minutes
	$(C_MAKE) -f tests/cross/checks.mk bochs

test-install: $(VENV)/fastact.done $(VENV)/test.group ## Install from a wheel, an sdist and git
	$(BIN)/pytest -m install

test-huge: $(VENV)/fastact.done $(VENV)/test.group ## More than 2^31 elements; needs 5 GB
	$(BIN)/pytest -m huge

test-versions: test-oldest test-newest ## The newest Python's wheel, on the oldest and newest Python

# From another folder, so that the checkout cannot stand in for the wheel.
test-oldest test-newest: test-%: dist/wheel.done
	$(if $(filter oldest,$*),$(OLDEST_PYTHON),$(NEWEST_PYTHON)) -m venv --clear --without-pip build/$*
	$(BIN)/pip --python build/$*/bin/python install -q --group $* dist/*.whl
	cd build/$* && bin/$(PYTEST) $(addprefix ../../tests/,accuracy api processes)

asv-quick: $(VENV)/fastact.done $(VENV)/bench.group ## Each asv benchmark, once
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --quick --show-stderr

help:
	@sed -n 's/^\([a-z-]*\):.* ## /\1:/p' Makefile | awk -F: '{printf "%-14s %s\n", $$1, $$2}'

# Newer headers can assume what an older Python does not provide, so the newest builds it.
dist/wheel.done: $(VENV)/pip.done $(CORE) $(wildcard fastact/*.* fastact/*/*.py)
	$(RM) -r dist build/lib.*
	$(NEWEST_PYTHON) -m venv --clear --without-pip build/builder
	$(BIN)/pip --python build/builder/bin/python wheel -q --no-deps --wheel-dir dist .
	touch $@

$(VENV)/fastact.done: $(VENV)/pip.done $(CORE)
	@echo "Installing fastact and compiling its kernels, which takes about a minute"
	$(BIN)/pip install -q --editable .
	touch $@

$(VENV)/%.group: $(VENV)/pip.done pyproject.toml
	$(BIN)/pip install -q --group $*
	touch $@

# Dependency groups need this pip.
$(VENV)/pip.done:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q 'pip>=25.1'
	touch $@

.NOTPARALLEL:
.PHONY: run test lint library cross sanitizers bochs asv-quick help \
	test-install test-huge test-versions test-oldest test-newest
