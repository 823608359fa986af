/* Kernels run in IEEE's default mode, whatever the caller has set, and leave no trace in the
 * caller's mode or flags. */
#ifndef FA_FLOAT_MODE_H
#define FA_FLOAT_MODE_H

#if defined(__x86_64__)
#include <xmmintrin.h>

/* fegetenv() would also save the x87 unit, which takes longer than a small call. */
typedef unsigned fa_float_mode;

static inline fa_float_mode fa_enter_float_mode(void) {
    const unsigned flags = 0x3f, standard = 0x1f80, saved = _mm_getcsr();
    if ((saved & ~flags) != standard) _mm_setcsr(standard);
    return saved;
}

static inline void fa_leave_float_mode(fa_float_mode saved) { _mm_setcsr(saved); }

#else
#include <fenv.h>

typedef fenv_t fa_float_mode;

static inline fa_float_mode fa_enter_float_mode(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void fa_leave_float_mode(fa_float_mode saved) { fesetenv(&saved); }

#endif
#endif
