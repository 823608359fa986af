/* x86-64 with AVX2, FMA and F16C. one_quad.h says what each operation does. */
#define FA_VECTOR_BYTES 32
#define FA_FEW_REGISTERS
#define FA_TARGET __attribute__((target("avx2,fma,f16c")))
#define OP(name) FA_PASTE(_mm256_##name, FA_PICK(_ps, _pd))
#include "x86.h"

typedef U M;

FA_INLINE M v_lt(V a, V b) { return (M)OP(cmp)(a, b, _CMP_LT_OQ); }
FA_INLINE M v_le(V a, V b) { return (M)OP(cmp)(a, b, _CMP_LE_OQ); }
FA_INLINE M v_eq(V a, V b) { return (M)OP(cmp)(a, b, _CMP_EQ_OQ); }
FA_INLINE M u_eq(U a, U b) { return (M)(a == b); }
FA_INLINE V v_keep(M m, V a) { return (V)(m & (U)a); }

FA_INLINE V v_reload_one(const void *from) {
    V all;
    __asm__ volatile("vbroadcasts" FA_PICK("s", "d") " %1, %0" : "=x"(all) : "m"(*(const T *)from));
    return all;
}

FA_INLINE V v_select(M m, V a, V b) {
    __asm__("" : "+x"(m)); /* Or GCC turns the mask's sign bits into a mask once more. */
    return OP(blendv)(b, a, (V)m);
}

FA_INLINE U u_lookup(const UT *table, U index) {
#if FA_BITS == 32
    return (U)_mm256_permutevar8x32_epi32((__m256i)v_load(table), (__m256i)index);
#else /* Only 32-bit lanes can be picked from eight, so the halves are looked up apart. */
    typedef uint32_t Halves __attribute__((vector_size(32)));
    Halves lows = {0}, highs = {0};
    FA_UNROLLED for (int i = 0; i < 8; i++) lows[i] = (uint32_t)table[i], highs[i] = table[i] >> 32;
    const __m256i low = _mm256_permutevar8x32_epi32((__m256i)lows, (__m256i)index);
    const __m256i high = _mm256_permutevar8x32_epi32((__m256i)highs, (__m256i)index);
    return (U)_mm256_blend_epi32(low, _mm256_slli_epi64(high, 32), 0xaa);
#endif
}

FA_INLINE V v_load_quads(const char *from, ptrdiff_t stride) {
    return (V)_mm256_loadu2_m128((const float *)(from + stride), (const float *)from);
}

FA_INLINE void v_store_quads(char *to, ptrdiff_t stride, V value) {
    _mm256_storeu2_m128((float *)(to + stride), (float *)to, (__m256)value);
}

FA_INLINE U u_load_u8(const void *from) {
#if FA_BITS == 32
    return (U)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
#else
    int bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (U)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(bytes));
#endif
}

#if FA_BITS == 32
FA_INLINE U u_min(U a, U b) { return (U)_mm256_min_epu32((__m256i)a, (__m256i)b); }
FA_INLINE U u_max(U a, U b) { return (U)_mm256_max_epu32((__m256i)a, (__m256i)b); }

FA_INLINE V v_load_f16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }

FA_INLINE void v_store_f16(void *to, V value) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

FA_INLINE U u_load_u16(const void *from) { return (U)_mm256_cvtepu16_epi32(_mm_loadu_si128(from)); }

FA_INLINE void u_store_u16(void *to, U value) {
    const __m128i high = _mm256_extracti128_si256((__m256i)value, 1);
    _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)value), high));
}
#endif
