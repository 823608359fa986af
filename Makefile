# Each target does its own set-up, in a virtual environment of its own.
PYTHON ?= python3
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

cross: $(VENV)/cross.group ## The same bits from NEON, AVX-512, an old CPU, Clang and musl; macOS compiles
	$(C_MAKE) -f tests/cross/checks.mk cross

sanitizers: $(VENV)/build.group ## The C core under ASan, UBSan and TSan
	$(C_MAKE) -f tests/cross/checks.mk sanitizers

bochs: $(VENV)/build.group ## The AVX-512 machine code on an emulated CPU; takes minutes
	$(C_MAKE) -f tests/cross/checks.mk bochs

test-install: $(VENV)/fastact.done $(VENV)/test.group ## Install from a wheel, an sdist and git
	$(BIN)/pytest -n $(JOBS) --maxprocesses 4 -m install tests/embedding

test-huge: $(VENV)/fastact.done $(VENV)/test.group ## More than 2^31 elements; needs 5 GB
	$(BIN)/pytest -m huge

test-versions: $(VENV)/pip.done ## Wheels on Python 3.10, 3.14 and free-threaded 3.14
	$(C_MAKE) -O -f tests/cross/pythons.mk oldest newest free-threaded

test-arm: $(VENV)/fastact.done $(VENV)/test.group ## The AArch64 wheel under QEMU
	$(C_MAKE) -O -f tests/cross/pythons.mk arm

wheel-windows: $(VENV)/build.group ## The Windows wheel, cross-built into build/windows-wheel
	$(C_MAKE) -f tests/cross/windows.mk windows-wheel

test-windows: $(VENV)/fastact.done $(VENV)/test.group ## The Windows wheel under Wine
	$(C_MAKE) -O -f tests/cross/windows.mk windows

bench-windows: $(VENV)/fastact.done $(VENV)/build.group ## Its speed beside Linux's
	$(C_MAKE) -f tests/cross/windows.mk windows-bench

asv-quick: $(VENV)/fastact.done $(VENV)/bench.group ## Each asv benchmark, once
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --quick --show-stderr

help:
	@sed -n 's/^\([a-z-]*\):.* ## /\1:/p' $(MAKEFILE_LIST) | awk -F: '{printf "%-14s %s\n", $$1, $$2}'

# setuptools warns everyone who makes an editable install of folders with the package's name.
$(VENV)/fastact.done: $(VENV)/pip.done $(CORE)
	@echo "Installing fastact and compiling its kernels, which takes about a minute"
	PYTHONWARNINGS='ignore:Editable installation' $(BIN)/pip install -q --editable .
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
	test-install test-huge test-versions test-arm wheel-windows test-windows bench-windows
