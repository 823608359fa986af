# The plain C library. From the top folder: make -f csrc/library.mk [CC=...] [BUILD=...]
# PYTHON only writes the generated sources, and needs NumPy for that.
PYTHON ?= python3
BUILD ?= build/library
GENERATED := build/generated

library: $(BUILD)/libfastact.a $(BUILD)/libfastact.so $(BUILD)/fastact.h

$(GENERATED)/recipe.mk: csrc/recipe.py fastact/_catalogue.py $(wildcard csrc/*.c csrc/rows/*.c) \
		$(wildcard fastact/_formulas/*.py fastact/_formulas/*/*.py fastact/_codegen/*.py)
	$(PYTHON) csrc/recipe.py $(GENERATED)

include $(GENERATED)/recipe.mk
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(notdir $(SOURCES)))
vpath %.c $(GENERATED) csrc csrc/rows

# The flags are setup.py's, in its order, so that ccache serves both.
$(BUILD)/%.o: %.c csrc/recipe.py $(wildcard csrc/*.h csrc/*/*.h fastact/include/*.h $(GENERATED)/*.h)
	@mkdir -p $(@D)
	$(CC) -fPIC $(FLAGS) $(CFLAGS:-Ofast=-O3) $(EXACT_FLAGS) -c $< -o $@

$(BUILD)/libfastact.a: $(OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/libfastact.so: $(OBJECTS)
	$(CC) -shared $(LDFLAGS) $(LINK_FLAGS) $^ -lm -o $@

$(BUILD)/fastact.h: fastact/include/fastact.h
	@mkdir -p $(@D)
	cp $< $@

.PHONY: library
.DELETE_ON_ERROR:
