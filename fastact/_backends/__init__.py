"""The two backends: the C extension, and kernels that Numba compiles on first use."""

#: In the order of csrc/core.h, which is best first.
NAMES = ("c-avx512", "c-avx2", "c-neon", "c-portable", "numba")
