# Wheels, tested on other Pythons, which micromamba gets from conda-forge. PYTHON has a new pip.
CONDA_oldest := python=3.10
CONDA_newest := python=3.14 python-gil
CONDA_free-threaded := python=3.14 python-freethreading
CONDA_arm := python=3.11 --platform linux-aarch64

PIP := $(PYTHON) -m pip -q
TESTS := $(CURDIR)/tests
# The tests run in another folder, so that the checkout cannot stand in for the wheel.
PYTEST := -m pytest -q -p no:cacheprovider

build/%/done:
	$(RM) -r $(@D)
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge $(CONDA_$*)
	touch $@

# $(call wheel,options of pip itself,options of its command)
wheel = $(RM) -r build/$@ build/lib.* && $(PIP) $1 wheel $2 --no-deps -w build/$@ .

# Newer headers can assume what an older Python does not provide, so the newest builds for both.
# Builds share folders, so one waits for the other.
newest-wheel free-threaded-wheel: %-wheel: build/%/done
	$(call wheel,--python build/$*/bin/python)
free-threaded-wheel: newest-wheel

SUITES := accuracy api processes
newest: SUITES := accuracy api processes/test_pool.py
oldest newest: WHEEL := newest-wheel
free-threaded: WHEEL := free-threaded-wheel
oldest newest: newest-wheel
free-threaded: free-threaded-wheel

%-packages: build/%/done
	$(PIP) --python build/$*/bin/python install --group $(if $(filter oldest,$*),oldest,newest)

oldest newest free-threaded: %: %-packages
	$(PIP) --python build/$*/bin/python install --no-deps --force-reinstall build/$(WHEEL)/*.whl
	cd build/$* && bin/python $(PYTEST) --cases 3 $(addprefix $(TESTS)/,$(SUITES))
	cd build/$* && bin/python $(PYTEST) $(TESTS)/processes/test_references.py

# AArch64, under QEMU

ARM_PYTHON := cd build/arm && bin/arm-python
ARM_INSTALL := $(PIP) install --upgrade --target build/arm/lib/python3.11/site-packages \
	--python-version 3.11 --only-binary :all: \
	$(addprefix --platform ,linux_aarch64 manylinux2014_aarch64 manylinux_2_28_aarch64)

arm-wheel: build/arm/done
	export CC=aarch64-linux-gnu-gcc LDSHARED='aarch64-linux-gnu-gcc -shared' \
		CFLAGS="$$CFLAGS -Ibuild/arm/include/python3.11" _PYTHON_HOST_PLATFORM=linux-aarch64; \
		$(call wheel,,--no-build-isolation)

build/arm/packages.done: build/arm/done pyproject.toml
	$(ARM_INSTALL) --no-warn-conflicts --group newest
	touch $@

arm-install: arm-wheel build/arm/packages.done
	$(ARM_INSTALL) --no-deps build/arm-wheel/*.whl
	cp tests/cross/arm-python build/arm/bin
	$(ARM_PYTHON) -m fastact info | grep 'chosen *c-neon'

arm: arm-digest arm-accuracy arm-api arm-threads

# Words in the names of tests that take minutes there, or that QEMU cannot run: it aborts in the
# threads of a forked child, and ignores limits on memory.
SLOW := jit numba drawn scipys without_the_ext converted_copy long_rows origins \
	strided_sweep interpolation planted monoton
NOT_EMULATED := fork cannot_be_created
without = -k '$(foreach word,$1,not $(word) and) test'

arm-accuracy arm-api: arm-%: arm-install
	$(ARM_PYTHON) $(PYTEST) --cases 2 $(call without,$(SLOW)) $(TESTS)/$*

arm-threads: arm-install
	$(ARM_PYTHON) $(PYTEST) $(call without,$(NOT_EMULATED)) $(TESTS)/processes/test_pool.py

arm-digest: arm-install
	$(PYTHON) tests/embedding/digest.py > build/arm/expected.txt
	$(ARM_PYTHON) $(TESTS)/embedding/digest.py | diff expected.txt -
	echo "$@: the same bits"

.PRECIOUS: build/%/done
.PHONY: oldest newest free-threaded newest-wheel free-threaded-wheel \
	arm arm-wheel arm-install arm-accuracy arm-api arm-threads arm-digest
