/* Which backends this CPU runs, and which one a call takes. */
#include "core.h"

#if defined(__x86_64__)
#include <cpuid.h>

static unsigned detect(void) {
    unsigned a, b, c, d, saved;
    const unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
    /* The system must also save the registers: SSE and AVX, then the masks and both ZMM parts. */
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & 0x06) != 0x06 || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2))
        return 0;
    const bool wide = (saved & 0xe0) == 0xe0 && (b & bit_AVX512F) && (b & bit_AVX512DQ);
    return 1u << FA_AVX2 | (unsigned)wide << FA_AVX512;
}
#elif defined(__aarch64__)
static unsigned detect(void) { return 1u << FA_NEON; }
#else
static unsigned detect(void) { return 0; }
#endif

static _Atomic int default_backend = FA_AUTO;
static _Thread_local int pin = FA_BACKENDS;
static _Atomic bool any_pin; /* Until there is one, calls are spared the thread's storage. */

static unsigned running_backends(void) {
    static _Atomic unsigned found;
    if (!found) found = detect() | 1u << FA_PORTABLE | 1u << FA_NUMBA;
    return found;
}

bool fa_backend_runs(int backend) { return running_backends() >> backend & 1; }

int fa_best_c_backend(void) { return __builtin_ctz(running_backends()); }

static int size_class(size_t elements) { return (elements >= 1 << 10) + (elements >= 1 << 20); }

int fa_pinned_backend(void) { return !any_pin || pin == FA_BACKENDS ? default_backend : pin; }

int fa_pin_backend(int backend) {
    const int previous = pin;
    pin = backend;
    any_pin = true;
    return previous;
}

void fa_set_default_backend(int backend) { default_backend = backend; }

int fa_choose(const fa_kernel *kernel, int dtype, size_t count) {
    if (kernel->loop < 0) return FA_NUMBA;
    const int pinned = fa_pinned_backend(), working = fa_working(dtype);
    if (pinned != FA_AUTO) return pinned;
    const int size = size_class(count), best = fa_best_c_backend();
    const int tuned = __atomic_load_n(&kernel->choices[working][size], __ATOMIC_RELAXED) - 1;
    if (tuned != FA_AUTO && tuned != FA_NUMBA) return tuned;
    /* Numba targets this very CPU, which pays for compiling where there is no vector C. */
    if (best == FA_PORTABLE && size == FA_SIZE_CLASSES - 1) return FA_NUMBA;
    return tuned == FA_NUMBA && kernel->numba[working] ? FA_NUMBA : best;
}
