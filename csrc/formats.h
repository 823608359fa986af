/* Loads and stores of a vector in any type whose working type is T. */

#if FA_BITS == 32
FA_INLINE V v_load_bf16(const void *from) { return (V)(u_load_u16(from) << 16); }

FA_INLINE void v_store_bf16(void *to, V value) {
    const U exact = (U)value, rounded = exact + 0x7fff + ((exact >> 16) & 1);
    u_store_u16(to, (U)v_select(v_eq(value, value), (V)rounded, value) >> 16);
}
#endif

/* `count` consecutive vectors. */
FA_INLINE void load_as(int format, V *to, const char *from, int count) {
#if FA_BITS == 32
    if (format == FASTACT_FLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) to[i] = v_load_f16(from + i * 2 * W);
        return;
    }
    if (format == FASTACT_BFLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) to[i] = v_load_bf16(from + i * 2 * W);
        return;
    }
#endif
    FA_UNROLLED for (int i = 0; i < count; i++) to[i] = v_load(from + i * sizeof(V));
}

FA_INLINE void store_as(int format, char *to, const V *from, int count) {
    if (__builtin_expect(format == FA_DTYPE, 1)) {
        FA_UNROLLED for (int i = 0; i < count; i++) v_store(to + i * sizeof(V), from[i]);
#if FA_BITS == 32
    } else if (format == FASTACT_FLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) v_store_f16(to + i * 2 * W, from[i]);
    } else if (format == FASTACT_BFLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) v_store_bf16(to + i * 2 * W, from[i]);
#endif
    } else {
        FA_UNROLLED for (int i = 0; i < count; i++) v_stream(to + i * sizeof(V), from[i]);
    }
}
