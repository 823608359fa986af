/* The two walks of the sweep NAME, in the order that fastact/_formulas/reductions.py lays down.
 *
 * The sweep reads the SLOT_COUNT state slots in SLOTS, and keeps PARTS running values that begin
 * as STARTS. It may read a PARTNER, and it STORES a value per entry or not. A HEAVY one has time to
 * prefetch. Arrays have one spare element, since C has no empty ones. */

#define MY(suffix) FA_PASTE(NAME, suffix)
#define EACH(k, limit) FA_UNROLLED for (int k = 0; k < (limit); k++)

static const int MY(_slots)[] = SLOTS;
static const T MY(_starts)[] = STARTS;

/* One group: FA_GROUP vectors, each `spans` bytes after the last in z, w and stored. */
FA_INLINE void MY(_take_group)(const T *const *state, V *totals, const T *z, const T *w,
                               T *stored, size_t at, const ptrdiff_t spans[3]) {
    V entries[FA_GROUP], partners[FA_GROUP];
    EACH(g, FA_GROUP) {
        entries[g] = v_load((const char *)(z + at) + g * spans[0]);
        partners[g] = PARTNER ? v_load((const char *)(w + at) + g * spans[1]) : entries[g];
    }
    MY(_group)(state, totals, entries, partners);
    if (STORES) EACH(g, FA_GROUP) v_store((char *)(stored + at) + g * spans[2], entries[g]);
}

/* One vector, of which `count` elements exist. The others count as dropped. */
FA_INLINE void MY(_take_single)(const T *const *state, V *totals, const T *z, const T *w,
                                T *stored, size_t at, size_t count, T dropped) {
    V entry, partner = v_splat(0);
    if (count >= W) {
        entry = v_load(z + at);
        if (PARTNER) partner = v_load(w + at);
    } else {
        entry = v_load_partial(z + at, count, v_splat(dropped));
        if (PARTNER) partner = v_load_partial(w + at, count, partner);
    }
    MY(_single)(state, totals, &entry, &partner);
    if (STORES && count >= W) v_store(stored + at, entry);
    if (STORES && count < W) v_store_partial(stored + at, count, entry);
}

/* The lanes hold neighbouring entries of one row. */
FA_FUNCTION void MY(_along)(const fa_sweep *sweep) {
    const fa_sweep s = *sweep;
    const ptrdiff_t spans[] = {FA_LANE_BYTES, FA_LANE_BYTES, FA_LANE_BYTES};
    for (size_t row = 0; row < s.rows; row++) {
        const T *z = line(&s.z, row), *w = PARTNER ? line(&s.w, row) : z;
        T *stored = STORES ? line(&s.stored, row) : NULL;
        V splats[SLOT_COUNT + 1], totals[PIECES][PARTS + 1];
        const T *state[SLOT_COUNT + 1];
        EACH(k, SLOT_COUNT) {
            splats[k] = v_splat(((const T *)s.state)[MY(_slots)[k] * s.width + row]);
            state[k] = (const T *)&splats[k];
        }
        EACH(piece, PIECES) EACH(k, PARTS) totals[piece][k] = v_splat(MY(_starts)[k]);

        size_t i = 0;
        for (; i + FA_GROUP * LANES <= s.count; i += FA_GROUP * LANES) {
#if HEAVY
            EACH(g, FA_GROUP) warm(s.warm, row, i + g * LANES);
            _Pragma("GCC unroll 1")
#else
            FA_UNROLLED
#endif
            for (int piece = 0; piece < PIECES; piece++)
                MY(_take_group)(state, totals[piece], z, w, stored, i + piece * W, spans);
        }
        for (; i < s.count; i += W) {
            if (HEAVY) warm(s.warm, row, i);
            MY(_take_single)(state, totals[i / W % PIECES], z, w, stored, i, s.count - i,
                             (T)s.dropped);
        }

        FA_UNROLLED for (int half = PIECES / 2; half; half /= 2)
            EACH(piece, half) MY(_fold)(totals[piece], totals[piece + half]);
        FA_UNROLLED for (int half = W / 2; half; half /= 2) {
            V upper[PARTS + 1];
            EACH(k, PARTS) upper[k] = v_swap(totals[0][k], half);
            MY(_fold)(totals[0], upper);
        }
        EACH(k, PARTS) ((T *)s.totals)[k * s.width + row] = totals[0][k][0];
    }
}

FA_INLINE void MY(_find_state)(const T **state, const fa_sweep *s, size_t column) {
    EACH(k, SLOT_COUNT) state[k] = (const T *)s->state + MY(_slots)[k] * s->width + column;
}

/* The lanes hold different rows, and each of a row's logical lanes has its own line of totals. */
FA_FUNCTION void MY(_across)(const fa_sweep *sweep) {
    const fa_sweep s = *sweep;
    const ptrdiff_t apart = (ptrdiff_t)s.lanes;
    const ptrdiff_t spans[] = {apart * s.z.outer, apart * s.w.outer, apart * s.stored.outer};
    const size_t span = s.lanes * s.width;
    V *const lanes = s.lane_totals;
    const T *state[SLOT_COUNT + 1];
    for (size_t v = 0; s.opens && v < span / W; v++)
        EACH(k, PARTS) lanes[v * PARTS + k] = v_splat(MY(_starts)[k]);

    size_t i = 0;
    for (; i + FA_GROUP * s.lanes <= s.count; i += FA_GROUP * s.lanes) {
        V *totals = lanes;
        for (size_t at = i; at < i + s.lanes; at++)
            for (size_t column = 0; column < s.width; column += W, totals += PARTS) {
                if (HEAVY && column % LANES == 0)
                    EACH(g, FA_GROUP) warm(s.warm, at + g * s.lanes, column);
                MY(_find_state)(state, &s, column);
                MY(_take_group)(state, totals, line(&s.z, at), line(&s.w, at), line(&s.stored, at),
                                column, spans);
            }
    }
    for (; i < s.count; i++) {
        V *totals = lanes + (i & (s.lanes - 1)) * (s.width / W) * PARTS;
        for (size_t column = 0; column < s.width; column += W, totals += PARTS) {
            if (HEAVY) warm(s.warm, i, column);
            MY(_find_state)(state, &s, column);
            MY(_take_single)(state, totals, line(&s.z, i), line(&s.w, i), line(&s.stored, i),
                             column, W, 0);
        }
    }

    if (!s.closes) return;
    for (size_t half = span / W / 2; half >= s.width / W; half /= 2)
        for (size_t v = 0; v < half; v++) MY(_fold)(lanes + v * PARTS, lanes + (v + half) * PARTS);
    for (size_t v = 0; v < s.width / W; v++)
        EACH(k, PARTS) v_store((T *)s.totals + k * s.width + v * W, lanes[v * PARTS + k]);
}

FA_FUNCTION void MY(_merge_all)(void *totals, const void *more, size_t width) {
    for (size_t column = 0; column < width; column += W) {
        V a[PARTS + 1], b[PARTS + 1];
        EACH(k, PARTS) {
            a[k] = v_load((T *)totals + k * width + column);
            b[k] = v_load((const T *)more + k * width + column);
        }
        MY(_merge)(a, b);
        EACH(k, PARTS) v_store((T *)totals + k * width + column, a[k]);
    }
}

#undef EACH
#undef MY
