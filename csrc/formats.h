/* Loads and stores of a vector in any type whose working type is T. */

#if FA_BITS == 32
FA_INLINE V v_load_bf16(const void *from) { return (V)(u_load_u16(from) << 16); }

/* Rounds the upper 16 bits to nearest even. A NaN must be spared if its lower bits may be set. */
FA_INLINE U round_bf16(V value, bool spare_nan) {
    const U exact = (U)value, rounded = exact + 0x7fff + ((exact >> 16) & 1);
    return spare_nan ? (U)v_select(v_eq(value, value), (V)rounded, value) : rounded;
}

FA_INLINE void v_store_bf16(void *to, V value) { u_store_u16(to, round_bf16(value, true) >> 16); }

/* Where order does not matter, bfloat16 needs no shuffle: one vector takes the even elements, and
 * the next the odd ones. */
FA_INLINE void load_bf16_pairs(V *to, const char *from, int count) {
    FA_UNROLLED for (int i = 0; i < count; i += 2) {
        const U both = (U)v_load(from + i * 2 * W);
        to[i] = (V)(both << 16);
        to[i + 1] = (V)(both & 0xffff0000);
    }
}

FA_INLINE void store_bf16_pairs(char *to, const V *from, int count, bool spare_nan) {
    FA_UNROLLED for (int i = 0; i < count; i += 2) {
        const U even = round_bf16(from[i], spare_nan), odd = round_bf16(from[i + 1], spare_nan);
        v_store(to + i * 2 * W, (V)(even >> 16 | (odd & 0xffff0000)));
    }
}
#endif

/* `count` consecutive vectors. `unordered` allows any order that store_as() undoes. */
FA_INLINE void load_as(int format, V *to, const char *from, int count, bool unordered) {
    if (FA_BITS == 64 ||
        __builtin_expect(format != FASTACT_FLOAT16 && format != FASTACT_BFLOAT16, 1)) {
        FA_UNROLLED for (int i = 0; i < count; i++) to[i] = v_load(from + i * sizeof(V));
#if FA_BITS == 32
    } else if (format == FASTACT_FLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) to[i] = v_load_f16(from + i * 2 * W);
    } else if (unordered) {
        load_bf16_pairs(to, from, count);
    } else {
        FA_UNROLLED for (int i = 0; i < count; i++) to[i] = v_load_bf16(from + i * 2 * W);
#endif
    }
}

/* `mixed` says that a NaN may have come from a wider operand. */
FA_INLINE void store_as(int format, char *to, const V *from, int count, bool unordered,
                        bool mixed) {
    if (__builtin_expect(format == FA_DTYPE, 1)) {
        FA_UNROLLED for (int i = 0; i < count; i++) v_store(to + i * sizeof(V), from[i]);
#if FA_BITS == 32
    } else if (format == FASTACT_FLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) v_store_f16(to + i * 2 * W, from[i]);
    } else if (format == FASTACT_BFLOAT16 && unordered) {
        store_bf16_pairs(to, from, count, mixed);
    } else if (format == FASTACT_BFLOAT16) {
        FA_UNROLLED for (int i = 0; i < count; i++) v_store_bf16(to + i * 2 * W, from[i]);
#endif
    } else {
        FA_UNROLLED for (int i = 0; i < count; i++) v_stream(to + i * sizeof(V), from[i]);
    }
}
