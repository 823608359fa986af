/* What AVX2 and AVX-512 share: OP(name) is the intrinsic of that name for V. */
#include <immintrin.h>

#include "../vector.h"

FA_INLINE V v_fma(V a, V b, V c) { return OP(fmadd)(a, b, c); }
FA_INLINE V v_sqrt(V a) { return OP(sqrt)(a); }
FA_INLINE V v_min(V a, V b) { return OP(min)(a, b); }
FA_INLINE V v_max(V a, V b) { return OP(max)(a, b); }
FA_INLINE V v_zip_low(V a, V b) { return OP(unpacklo)(a, b); }
FA_INLINE V v_zip_high(V a, V b) { return OP(unpackhi)(a, b); }
FA_INLINE void v_stream(void *to, V value) { OP(stream)((T *)to, value); }
FA_INLINE void v_stream_fence(void) { _mm_sfence(); }
