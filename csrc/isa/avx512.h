/* x86-64 with AVX-512 F and DQ. one_quad.h says what each operation does. */
#define FA_VECTOR_BYTES 64
#ifndef FA_TARGET /* Emulated intrinsics need none. */
#define FA_TARGET __attribute__((target("avx512f,avx512dq,fma")))
#endif
#define OP(name) FA_PASTE(_mm512_##name, FA_PICK(_ps, _pd))
#include "x86.h"

#define COMPARE FA_PICK(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)
typedef FA_PICK(__mmask16, __mmask8) M;

FA_INLINE M v_lt(V a, V b) { return COMPARE(a, b, _CMP_LT_OQ); }
FA_INLINE M v_le(V a, V b) { return COMPARE(a, b, _CMP_LE_OQ); }
FA_INLINE M v_eq(V a, V b) { return COMPARE(a, b, _CMP_EQ_OQ); }
FA_INLINE V v_select(M m, V a, V b) { return OP(mask_blend)(m, b, a); }
FA_INLINE V v_keep(M m, V a) { return OP(maskz_mov)(m, a); }

FA_INLINE M u_eq(U a, U b) {
    return FA_PICK(_mm512_cmpeq_epi32_mask, _mm512_cmpeq_epi64_mask)((__m512i)a, (__m512i)b);
}

FA_INLINE U u_lookup(const UT *table, U index) {
    U repeated = {0};
    FA_UNROLLED for (int i = 0; i < W; i++) repeated[i] = table[i % 8];
    return (U)OP(permutexvar)((__m512i)index, (V)repeated);
}

FA_INLINE V v_load_quads(const char *from, ptrdiff_t stride) {
    __m512 all = _mm512_castps128_ps512(_mm_loadu_ps((const float *)from));
    all = _mm512_insertf32x4(all, _mm_loadu_ps((const float *)(from + stride)), 1);
    all = _mm512_insertf32x4(all, _mm_loadu_ps((const float *)(from + 2 * stride)), 2);
    return (V)_mm512_insertf32x4(all, _mm_loadu_ps((const float *)(from + 3 * stride)), 3);
}

FA_INLINE void v_store_quads(char *to, ptrdiff_t stride, V value) {
    _mm_storeu_ps((float *)to, _mm512_castps512_ps128((__m512)value));
    _mm_storeu_ps((float *)(to + stride), _mm512_extractf32x4_ps((__m512)value, 1));
    _mm_storeu_ps((float *)(to + 2 * stride), _mm512_extractf32x4_ps((__m512)value, 2));
    _mm_storeu_ps((float *)(to + 3 * stride), _mm512_extractf32x4_ps((__m512)value, 3));
}

FA_INLINE U u_load_u8(const void *from) {
    return (U)FA_PICK(_mm512_cvtepu8_epi32(_mm_loadu_si128(from)),
                      _mm512_cvtepu8_epi64(_mm_loadl_epi64(from)));
}

#if FA_BITS == 32
FA_INLINE U u_min(U a, U b) { return (U)_mm512_min_epu32((__m512i)a, (__m512i)b); }
FA_INLINE U u_max(U a, U b) { return (U)_mm512_max_epu32((__m512i)a, (__m512i)b); }

FA_INLINE V v_load_f16(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }

FA_INLINE void v_store_f16(void *to, V value) {
    _mm256_storeu_si256(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

FA_INLINE U u_load_u16(const void *from) {
    return (U)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

FA_INLINE void u_store_u16(void *to, U value) {
    _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)value));
}
#endif
