# Builds hashes.c in several ways, and requires the same output from each. It needs x86-64 Linux
# with AVX2, and the Debian packages that .ci/run installs.
ALL := avx512 avx2 neon portable
NATIVE := build/library/libfastact.a
# Inlined and instrumented, the formulas would take many minutes to compile.
NO_INLINING := -O0 -Dalways_inline=unused -Wno-frame-larger-than
SANITIZE := $(NO_INLINING) -g1 -fno-sanitize-recover=all -fsanitize
# Unless it is told not to, Zig adds a sanitizer at -O0.
ZIG = $(PYTHON) -m ziglang cc -fno-sanitize=undefined
EMULATE := -DFA_TARGET= -mavx2 -mfma -mf16c -isystem tests/cross/emulated

# $(call build,NAME,CC,ISAS,CFLAGS,flags for the units alone)
build = $(MAKE) -f tests/cross/variant.mk build/$1/hashes BUILD=build/$1 CC='$2' ISAS='$3' \
	CFLAGS='-Werror $4' UNIT_FLAGS='$5' $(if $(filter-out $3,$(ALL)),REST=$(NATIVE))
# $(call compare,NAME,BACKEND,launcher)
compare = $3 build/$1/hashes $2 > build/$1/$@-$2.txt && \
	diff build/library/expected.txt build/$1/$@-$2.txt && echo "$@ $2: the same bits"

cross: warnings portable no-avx2 clang neon musl macos simde
sanitizers: address thread

expected:
	+$(call build,library,gcc,$(ALL))
	$(MAKE) -f csrc/library.mk $(NATIVE) CC=gcc CFLAGS=-Werror
	build/library/hashes avx2 > build/library/expected.txt

warnings: expected
	$(MAKE) -f tests/cross/variant.mk warnings CC=gcc
	$(MAKE) -f tests/cross/variant.mk warnings CC=clang

portable: expected
	$(call compare,library,portable)
	$(call compare,library,best)

# Sandy Bridge has AVX, but neither AVX2 nor FMA: detection must fall back, or this dies.
no-avx2: expected
	$(call compare,library,best,qemu-x86_64 -cpu SandyBridge$(,)check=off)

# With a flag that the build must undo. The Windows wheel has Clang's portable code.
clang: expected
	+$(call build,clang,clang,avx512 avx2,-ffast-math)
	$(call compare,clang,best)

neon: expected
	+$(call build,neon,aarch64-linux-gnu-gcc,$(ALL)) LDFLAGS=-static
	$(call compare,neon,best,qemu-aarch64)

# The portable units are the ones that call the C library, for fma.
musl: expected
	+$(call build,musl,musl-gcc,portable,,$(NO_INLINING)) LDFLAGS=-static
	$(call compare,musl,portable)
	$(call compare,musl,best)

macos: aarch64-macos x86_64-macos

%-macos: expected
	$(MAKE) -f tests/cross/variant.mk compiled BUILD=build/$@ CC='$(ZIG) -target $@' \
		ISAS='$(ALL)' CFLAGS=-Werror UNIT_FLAGS='$(NO_INLINING)'
	echo "$@: compiled"

# The AVX-512 machine code that ships, as detection chooses it. Bochs 2.7 rounds a rare float64
# result wrongly, with AVX2 too, so the comparison is with AVX2 under Bochs.
bochs: bochs-best bochs-avx2
	sed 's/running avx2/running avx512/' build/library/bochs-avx2.txt | \
		diff - build/library/bochs-best.txt && echo "$@: the same bits"

bochs-%: expected
	tests/cross/bochs/run build/library $* > build/library/$@.txt

# AVX-512 from SIMDe, under the sanitizers, since no other run of theirs has the widest vectors.
simde: expected
	+$(call build,simde,clang,avx512,$(SANITIZE)=address$(,)undefined,$(EMULATE))
	$(call compare,simde,avx512)

address: expected
	+$(call build,address,clang,avx2 portable,$(SANITIZE)=address$(,)undefined)
	$(call compare,address,avx2)
	$(call compare,address,portable)

thread: expected
	+$(call build,thread,clang,avx2,$(SANITIZE)=thread)
	$(call compare,thread,avx2)

, := ,
.PHONY: cross sanitizers expected warnings portable no-avx2 clang neon musl macos simde bochs address thread
