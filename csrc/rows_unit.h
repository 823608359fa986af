/* Every row loop, for one instruction set and one working type. */
#include FA_ISA

#ifdef FA_VECTOR_BYTES
#include "formats.h"
#include "row_copy.h"

enum { LANES = FA_LANE_BYTES / sizeof(T), PIECES = LANES / W };

FA_INLINE void warm(const fa_panel panels[2], size_t outer, size_t inner) {
    FA_UNROLLED for (int k = 0; k < 2; k++)
        __builtin_prefetch((const void *)((uintptr_t)panels[k].data + outer * panels[k].outer +
                                          inner * sizeof(T)), 0, 3);
}

#define DEFINE_FINISH(name)                                                         \
    FA_FUNCTION void name##_finish(void *state, const void *totals, size_t width) { \
        size_t i = 0;                                                               \
        for (; i + FA_UNROLL * W <= width; i += FA_UNROLL * W)                      \
            name##_group((T *)state + i, (const T *)totals + i, width);             \
        for (; i < width; i += W)                                                   \
            name##_single((T *)state + i, (const T *)totals + i, width);            \
    }
#define SWEEP(name) {name##_along, name##_across, name##_merge_all}

#include FA_FORMULAS

static const struct fa_sweeper sweepers[] = {SWEEPS};
static void (*const finishes[])(void *, const void *, size_t) = {FINISHES};

const fa_row_unit FA_UNIT = {
    .vector = W,
    .sweepers = sweepers,
    .finishes = finishes,
    .stage = stage,
    .scatter = scatter,
    .fill = fill,
    .all_zero = all_zero,
};
#else
typedef int another_architecture;
#endif
