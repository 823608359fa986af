/* AVX-512 for a CPU that has only AVX2: SIMDe, and what SIMDe 0.7 lacks, as Intel documents it.
 *
 * Build with -mavx2 -mfma -mf16c. SIMDe then takes fma, min and max from the CPU, half a vector at
 * a time. Its own fma would round twice. */
#include_next <immintrin.h>

#ifndef FA_EMULATED_H
#define FA_EMULATED_H
#if !defined(__AVX2__) || !defined(__FMA__) || !defined(__F16C__) || defined(__AVX512F__)
#error "build with -mavx2 -mfma -mf16c"
#endif

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SIMDE_X86_AVX512F_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/blend.h>
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/cmpeq.h>
#include <simde/x86/avx512/extract.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/insert.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/mov.h>
#include <simde/x86/avx512/permutexvar.h>
#include <simde/x86/avx512/sqrt.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>

#define EMULATED static __attribute__((unused))

/* A streaming store faults unless it is aligned. */
#define STREAM(suffix, Vector)                                       \
    EMULATED void emulated_stream_##suffix(void *to, Vector value) { \
        if ((uintptr_t)to % 64) abort();                             \
        memcpy(to, &value, 64);                                      \
    }
STREAM(ps, simde__m512)
STREAM(pd, simde__m512d)

/* The lowest `lanes` unsigned integers, extended with zeros or truncated. */
#define CONVERSION(name, To, ToElement, From, FromElement, lanes) \
    EMULATED To emulated_##name(From value) {                     \
        FromElement from[lanes];                                  \
        ToElement to[lanes];                                      \
        To result;                                                \
        memcpy(from, &value, sizeof from);                        \
        for (int i = 0; i < lanes; i++) to[i] = (ToElement)from[i]; \
        memcpy(&result, to, sizeof result);                       \
        return result;                                            \
    }
CONVERSION(cvtepu8_epi32, simde__m512i, uint32_t, __m128i, uint8_t, 16)
CONVERSION(cvtepu8_epi64, simde__m512i, uint64_t, __m128i, uint8_t, 8)
CONVERSION(cvtepu16_epi32, simde__m512i, uint32_t, __m256i, uint16_t, 16)
CONVERSION(cvtepi32_epi16, __m256i, uint16_t, simde__m512i, uint32_t, 16)

typedef union {
    simde__m512 whole;
    __m256 halves[2];
} EmulatedHalves;

EMULATED simde__m512 emulated_cvtph_ps(__m256i value) {
    const EmulatedHalves result = {.halves = {_mm256_cvtph_ps(_mm256_castsi256_si128(value)),
                                              _mm256_cvtph_ps(_mm256_extracti128_si256(value, 1))}};
    return result.whole;
}

#define emulated_cvtps_ph(value, rounding)                                         \
    _mm256_setr_m128i(_mm256_cvtps_ph((EmulatedHalves){value}.halves[0], rounding), \
                      _mm256_cvtps_ph((EmulatedHalves){value}.halves[1], rounding))

#undef _mm512_cvtps_ph
#define _mm512_stream_ps emulated_stream_ps
#define _mm512_stream_pd emulated_stream_pd
#define _mm512_cvtepu8_epi32 emulated_cvtepu8_epi32
#define _mm512_cvtepu8_epi64 emulated_cvtepu8_epi64
#define _mm512_cvtepu16_epi32 emulated_cvtepu16_epi32
#define _mm512_cvtepi32_epi16 emulated_cvtepi32_epi16
#define _mm512_cvtph_ps emulated_cvtph_ps
#define _mm512_cvtps_ph emulated_cvtps_ph
#endif
