# The Windows wheel, cross-built with Clang and MinGW-w64's headers, and run under Wine.
include tests/cross/pythons.mk
CONDA_windows := python=3.11 --platform win-64

SITE := build/windows/Lib/site-packages
WINE_PYTHON := cd build/windows && $(TESTS)/cross/wine-python
WINE_INSTALL := $(PIP) install --upgrade --no-compile --target $(SITE) \
	--python-version 3.11 --only-binary :all: --platform win_amd64

CLANG := clang --target=x86_64-w64-mingw32
# Windows probes the pages of a large frame, so there one does no harm.
WINDOWS_CFLAGS := -Werror -Wno-error=frame-larger-than -D_UCRT \
	-Ibuild/windows/include -I$(SITE)/numpy/_core/include
# Python's own C runtime goes first, also because MinGW's fma() is not exact.
WINDOWS_LDFLAGS = -s -fuse-ld=lld -lucrt build/windows/libs/python3.lib \
	-L$(dir $(shell x86_64-w64-mingw32-gcc -print-libgcc-file-name))

# pip goes by this system's markers, and so misses pytest's need of colorama.
build/windows/packages.done: build/windows/done pyproject.toml
	$(WINE_INSTALL) --no-warn-conflicts --group newest colorama
	touch $@

build/windows-wheel/done: build/windows/packages.done setup.py \
		$(shell find csrc fastact -name '*.[ch]' -o -name '*.py' -o -name '*.pxd')
	export CC='$(CLANG)' LDSHARED='$(CLANG) -shared' _PYTHON_HOST_PLATFORM=win-amd64 \
		CFLAGS='$(WINDOWS_CFLAGS)' LDFLAGS='$(WINDOWS_LDFLAGS)'; \
		$(RM) -r $(@D) build/lib.win* && $(PIP) wheel --no-build-isolation --no-deps -w $(@D) .
	touch $@

windows-wheel: build/windows-wheel/done
	ls build/$@/*.whl

windows-install: windows-wheel
	$(WINE_INSTALL) --no-deps build/windows-wheel/*.whl
	$(WINE_PYTHON) -m fastact info | grep 'chosen *c-avx'

windows: windows-api windows-processes windows-digest windows-accuracy

windows-accuracy windows-api: windows-%: windows-install
	$(WINE_PYTHON) $(PYTEST) --cases 4 $(TESTS)/$*

windows-processes: windows-install
	$(WINE_PYTHON) $(PYTEST) $(addprefix $(TESTS)/,processes/test_pool.py processes/test_start.py \
		processes/test_loops.py embedding/test_table.py) -k 'not neither_the_cpu'

windows-digest: windows-install
	$(PYTHON) tests/embedding/digest.py > build/windows/expected.txt
	$(WINE_PYTHON) $(TESTS)/embedding/digest.py | diff --strip-trailing-cr expected.txt -
	echo "$@: the same bits"

windows-bench: windows-install
	$(PYTHON) benchmarks/windows.py

.PHONY: windows $(addprefix windows-,wheel install accuracy api processes digest bench)
