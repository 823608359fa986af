/* x86-64 with AVX2, FMA and F16C. one_quad.h says what each operation does. */
#ifdef __x86_64__
#include <immintrin.h>

#define FA_VECTOR_BYTES 32
#define FA_FEW_REGISTERS
#define FA_TARGET __attribute__((target("avx2,fma,f16c")))
#include "../vector.h"

#define OP(name) FA_PASTE(_mm256_##name, FA_PICK(_ps, _pd))
typedef U M;

FA_INLINE V v_fma(V a, V b, V c) { return OP(fmadd)(a, b, c); }
FA_INLINE V v_sqrt(V a) { return OP(sqrt)(a); }
FA_INLINE V v_min(V a, V b) { return OP(min)(a, b); }
FA_INLINE V v_max(V a, V b) { return OP(max)(a, b); }
FA_INLINE M v_lt(V a, V b) { return (M)OP(cmp)(a, b, _CMP_LT_OQ); }
FA_INLINE M v_le(V a, V b) { return (M)OP(cmp)(a, b, _CMP_LE_OQ); }
FA_INLINE M v_eq(V a, V b) { return (M)OP(cmp)(a, b, _CMP_EQ_OQ); }
FA_INLINE V v_keep(M m, V a) { return (V)(m & (U)a); }

FA_INLINE V v_select(M m, V a, V b) {
    __asm__("" : "+x"(m)); /* Or GCC turns the mask's sign bits into a mask once more. */
    return OP(blendv)(b, a, (V)m);
}

FA_INLINE V v_load_partial(const T *from, size_t count, V fill) {
    const M inside = (M)_mm256_cmpgt_epi32(_mm256_set1_epi32((int)(count * sizeof(T))),
                                           _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    return (V)((U)OP(maskload)(from, (__m256i)inside) | (~inside & (U)fill));
}

/* In pieces, because masked stores are very slow on AMD. */
FA_INLINE void v_store_partial(T *to, size_t count, V value) {
    const size_t bytes = count * sizeof(T);
    char *at = (char *)to;
    __m128i piece = _mm256_castsi256_si128((__m256i)value);
    if (bytes & 16) {
        _mm_storeu_si128((void *)at, piece);
        piece = _mm256_extracti128_si256((__m256i)value, 1);
        at += 16;
    }
    if (bytes & 8) {
        _mm_storel_epi64((void *)at, piece);
        piece = _mm_srli_si128(piece, 8);
        at += 8;
    }
    if (bytes & 4) _mm_store_ss((float *)at, _mm_castsi128_ps(piece));
}

FA_INLINE void v_stream(void *to, V value) { OP(stream)((T *)to, value); }
FA_INLINE void v_stream_fence(void) { _mm_sfence(); }

FA_INLINE V v_zip_low(V a, V b) { return OP(unpacklo)(a, b); }
FA_INLINE V v_zip_high(V a, V b) { return OP(unpackhi)(a, b); }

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
#endif
