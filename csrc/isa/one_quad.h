/* What NEON and portable code share: vectors of 16 bytes, with no streaming moves. */
typedef U M;

FA_INLINE M v_lt(V a, V b) { return (M)(a < b); }
FA_INLINE M v_le(V a, V b) { return (M)(a <= b); }
FA_INLINE M v_eq(V a, V b) { return (M)(a == b); }
FA_INLINE M u_eq(U a, U b) { return (M)(a == b); }
FA_INLINE V v_select(M m, V a, V b) { return (V)((m & (U)a) | (~m & (U)b)); }
/* v_select(m, a, 0). */
FA_INLINE V v_keep(M m, V a) { return (V)(m & (U)a); }
/* If either is NaN, these return b, as x86 does. NEON's own would return the NaN. */
FA_INLINE V v_min(V a, V b) { return v_select(v_lt(a, b), a, b); }
FA_INLINE V v_max(V a, V b) { return v_select(v_lt(b, a), a, b); }

FA_INLINE V v_sqrt(V a) {
    FA_UNROLLED for (int i = 0; i < W; i++) a[i] = FA_PICK(__builtin_sqrtf, __builtin_sqrt)(a[i]);
    return a;
}

FA_INLINE U u_min(U a, U b) { return (U)v_select((M)(a < b), (V)a, (V)b); }
FA_INLINE U u_max(U a, U b) { return (U)v_select((M)(b < a), (V)a, (V)b); }

/* An aligned store that may bypass the cache, and what makes it visible to other threads. */
FA_INLINE void v_stream(void *to, V value) { v_store(to, value); }
FA_INLINE void v_stream_fence(void) {}

/* Within each 16 bytes, a quad: the lower or upper halves of a and b, interleaved. */
#if FA_BITS == 32
FA_INLINE V v_zip_low(V a, V b) { return (V){a[0], b[0], a[1], b[1]}; }
FA_INLINE V v_zip_high(V a, V b) { return (V){a[2], b[2], a[3], b[3]}; }
#else
FA_INLINE V v_zip_low(V a, V b) { return (V){a[0], b[0]}; }
FA_INLINE V v_zip_high(V a, V b) { return (V){a[1], b[1]}; }
#endif

/* Quad j of the vector lies at j * stride. */
FA_INLINE V v_load_quads(const char *from, ptrdiff_t stride) { return v_load(from); }
FA_INLINE void v_store_quads(char *to, ptrdiff_t stride, V value) { v_store(to, value); }

/* W narrow integers, widened or narrowed. */
FA_INLINE U u_load_u8(const void *from) {
    uint8_t __attribute__((vector_size(W))) narrow;
    memcpy(&narrow, from, sizeof narrow);
    return __builtin_convertvector(narrow, U);
}

typedef uint16_t Halves __attribute__((vector_size(2 * W)));

FA_INLINE U u_load_u16(const void *from) {
    Halves narrow;
    memcpy(&narrow, from, sizeof narrow);
    return __builtin_convertvector(narrow, U);
}

FA_INLINE void u_store_u16(void *to, U value) {
    const Halves narrow = __builtin_convertvector(value, Halves);
    memcpy(to, &narrow, sizeof narrow);
}
