# One build of hashes.c. It compiles the drivers and the instruction sets in ISAS, and takes the
# other sets from the archive REST, so that no time goes into code that it will not run.
include csrc/library.mk
vpath hashes.c tests/cross

UNITS := $(filter %_f32.o %_f64.o,$(OBJECTS))
OWN_UNITS := $(foreach isa,$(ISAS),$(filter %_$(isa)_f32.o %_$(isa)_f64.o,$(UNITS)))
$(OWN_UNITS): FLAGS += $(UNIT_FLAGS)

$(BUILD)/hashes: $(BUILD)/hashes.o $(filter-out $(UNITS),$(OBJECTS)) $(OWN_UNITS) $(REST)
	$(CC) $(CFLAGS) $(LDFLAGS) $(LINK_FLAGS) $^ -lm -o $@

compiled: $(OBJECTS)

# What the library leaves out: the Python glue, the example, and the header as C++.
PYTHON_FLAGS = $(shell $(PYTHON) -c "import numpy, sysconfig; \
	print('-isystem', numpy.get_include(), '-isystem', sysconfig.get_path('include'))")
warnings:
	for source in csrc/python/*.c examples/c/*.c; do \
		$(CC) -Werror $(FLAGS) $(PYTHON_FLAGS) -DPy_LIMITED_API=0x030A0000 \
			-c $$source -o /dev/null || exit; \
	done
	clang -fsyntax-only -Werror -Wall -Wextra -Wno-unused-function -pedantic -x c++ \
		$(PYTHON_FLAGS) -include Python.h fastact/include/fastact.h
.PHONY: compiled warnings
