/* Any CPU. Where the baseline has no fma instruction, the C library's keeps the bits the same. */
#define FA_VECTOR_BYTES 16
#define FA_TARGET
#ifdef __x86_64__
#define FA_ROOMY 0 /* The time goes to the library's fma, so the code may as well be small. */
#endif
#include "../vector.h"
#include "one_quad.h"

#if defined(FP_FAST_FMA) || defined(__FP_FAST_FMA)
#define FA_MAYBE_INLINE FA_INLINE
#define FA_FMA FA_PICK(fmaf, fma)
#else
#define FA_MAYBE_INLINE static __attribute__((noinline, unused))
/* musl's adds a zero to the rounded product, which loses the sign of one that underflows. */
#define FA_FMA(a, b, c) (c == 0 && a != 0 && b != 0 ? a * b : FA_PICK(fmaf, fma)(a, b, c))
#endif

FA_MAYBE_INLINE V v_fma(V a, V b, V c) {
    V sum = c;
    FA_UNROLLED for (int i = 0; i < W; i++) sum[i] = FA_FMA(a[i], b[i], c[i]);
    return sum;
}

FA_INLINE U u_lookup(const UT *table, U index) {
    FA_UNROLLED for (int i = 0; i < W; i++) index[i] = table[index[i] & 7];
    return index;
}

#if FA_BITS == 32
FA_MAYBE_INLINE V v_load_f16(const void *from) {
    const U half = u_load_u16(from), moved = (half & 0x7fff) << 13;
    const V size = (V)moved * 0x1p112f; /* The two biases differ by 112. */
    const V special = (V)(moved | 0x7f800000);
    return (V)((U)v_select(v_lt(size, v_splat(0x1p16f)), size, special) | (half >> 15 << 31));
}

FA_MAYBE_INLINE void v_store_f16(void *to, V value) {
    const V size = v_min(v_splat(0x1p16f), (V)((U)value & 0x7fffffff));
    /* Adding a number 2^13 times as large rounds to float16's spacing. */
    const V rounder = v_max((V)((U)size & 0x7f800000), v_splat(0x1p-14f)) * 0x1p13f;
    const U half = (U)(((size + rounder) - rounder) * 0x1p-112f) >> 13;
    const U chosen = (U)v_select(v_eq(value, value), (V)half, (V)u_splat(0x7e00));
    u_store_u16(to, chosen | ((U)value >> 31 << 15));
}
#endif
