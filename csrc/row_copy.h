/* Moving a tile between the caller's arrays and scratch, whose lines are contiguous T. */

/* Elements in a temporary on the stack. No line of a tile is longer. */
enum { BLOCK = FA_CHUNK };

FA_INLINE T *line(const fa_panel *panel, size_t outer) {
    return (T *)(panel->data + (ptrdiff_t)outer * panel->outer);
}

FA_INLINE fa_panel lines_at(T *data, size_t pitch) {
    return (fa_panel){(char *)data, (ptrdiff_t)(pitch * sizeof(T)), sizeof(T), FA_DTYPE};
}

FA_INLINE fa_panel part_of(const fa_panel *panel, size_t outer, size_t inner) {
    fa_panel part = *panel;
    if (part.data) part.data += (ptrdiff_t)outer * part.outer + (ptrdiff_t)inner * part.inner;
    return part;
}

FA_INLINE fa_panel transposed(const fa_panel *panel) {
    return (fa_panel){panel->data, panel->inner, panel->outer, panel->dtype};
}

FA_FUNCTION void fill(void *to, double value, size_t count) {
    for (size_t i = 0; i < count; i += W) v_store((T *)to + i, v_splat((T)value));
}

FA_FUNCTION bool all_zero(const void *values, size_t count) {
    V sum = v_load_partial((const T *)values + count / W * W, count % W, v_splat(0));
    for (size_t i = 0; i + W <= count; i += W) sum = (V)((U)sum | (U)v_load((const T *)values + i));
    FA_UNROLLED for (int half = W / 2; half; half /= 2) sum = (V)((U)sum | (U)v_swap(sum, half));
    return !((U)sum)[0];
}

/* Hardware prefetchers do not follow a jump from one short line to the next. */
FA_INLINE void prefetch_ahead(const fa_panel *panel, size_t outer, size_t inner) {
    const size_t bytes = inner * sizeof(T);
    if (bytes > 1024 || panel->outer < 2048) return;
    const uintptr_t ahead = (uintptr_t)line(panel, outer) + 4 * (uintptr_t)panel->outer;
    for (size_t at = 0; at < bytes; at += FA_CACHE_LINE)
        __builtin_prefetch((const void *)(ahead + at));
}

/* ---- Between two panels of T ---- */

FA_INLINE void transpose_quads(V v[QUAD]) {
    FA_UNROLLED for (int round = 1; round < QUAD; round *= 2) {
        V zipped[QUAD];
        FA_UNROLLED for (int q = 0; q < QUAD / 2; q++) {
            zipped[2 * q] = v_zip_low(v[q], v[q + QUAD / 2]);
            zipped[2 * q + 1] = v_zip_high(v[q], v[q + QUAD / 2]);
        }
        FA_UNROLLED for (int q = 0; q < QUAD; q++) v[q] = zipped[q];
    }
}

/* Copy between `lines`, contiguous along inner, and `columns`, contiguous along outer, for
 * outer >= QUAD and inner >= W. The last step in each direction overlaps the one before. */
FA_INLINE void transpose(fa_panel lines, fa_panel columns, size_t outer, size_t inner,
                         bool gather) {
    for (size_t next_i = 0; next_i < inner; next_i += W) {
        const size_t i = FA_MIN(next_i, inner - W);
        for (size_t next_o = 0; next_o < outer; next_o += QUAD) {
            const size_t o = FA_MIN(next_o, outer - QUAD);
            char *column = columns.data + (ptrdiff_t)i * columns.inner + o * sizeof(T);
            V v[QUAD];
            FA_UNROLLED for (int q = 0; q < QUAD; q++)
                v[q] = gather ? v_load_quads(column + q * columns.inner, QUAD * columns.inner)
                              : v_load(line(&lines, o + q) + i);
            transpose_quads(v);
            FA_UNROLLED for (int q = 0; q < QUAD; q++) {
                if (gather)
                    v_store(line(&lines, o + q) + i, v[q]);
                else
                    v_store_quads(column + q * columns.inner, QUAD * columns.inner, v[q]);
            }
        }
    }
}

/* With a constant `outer`, the compiler vectorises this for rows too short to transpose. */
FA_INLINE void weave(T *restrict lines, size_t pitch, T *restrict rows, size_t outer, size_t inner,
                     bool gather) {
    for (size_t i = 0; i < inner; i++)
        FA_UNROLLED for (size_t o = 0; o < outer; o++) {
            if (gather)
                lines[o * pitch + i] = rows[i * outer + o];
            else
                rows[i * outer + o] = lines[o * pitch + i];
        }
}

FA_INLINE void move(fa_panel own, fa_panel other, size_t outer, size_t inner, bool gather) {
    const fa_panel to = gather ? own : other, from = gather ? other : own;
    const ptrdiff_t size = sizeof(T);
    const bool dense = other.outer == size && other.inner == (ptrdiff_t)outer * size;
    if (other.inner == size && inner >= W) {
        for (size_t o = 0; o < outer; o++) {
            T *target = line(&to, o);
            if (gather) prefetch_ahead(&from, o, inner);
            const T *source = line(&from, o);
            for (size_t i = 0; i + W < inner; i += W) v_store(target + i, v_load(source + i));
            v_store(target + inner - W, v_load(source + inner - W));
        }
    } else if (other.outer == size && outer >= QUAD && inner >= W) {
        transpose(own, other, outer, inner, gather);
    } else if (dense && outer == 2 && QUAD > 2) {
        weave((T *)own.data, own.outer / size, (T *)other.data, 2, inner, gather);
    } else if (dense && outer == 3 && QUAD > 3) {
        weave((T *)own.data, own.outer / size, (T *)other.data, 3, inner, gather);
    } else {
        for (size_t o = 0; o < outer; o++) {
            char *target = (char *)line(&to, o);
            const char *source = (const char *)line(&from, o);
            _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < (ptrdiff_t)inner; i++)
                *(T *)(target + i * to.inner) = *(const T *)(source + i * from.inner);
        }
    }
}

/* ---- Between T and a 16-bit type ---- */

FA_INLINE void convert_line(T *own, char *other, ptrdiff_t stride, int dtype, size_t count,
                            bool gather) {
    size_t i = 0;
    V v;
    for (; stride == 2 && i + W <= count; i += W) {
        if (gather) {
            load_as(dtype, &v, other + 2 * i, 1, false);
            v_store(own + i, v);
        } else {
            v = v_load(own + i);
            store_as(dtype, other + 2 * i, &v, 1, false, true);
        }
    }
    for (; i < count; i += W) {
        const size_t part = FA_MIN(count - i, (size_t)W);
        union {
            V aligned;
            uint16_t halves[W];
        } buffer = {0};
        if (gather) {
            for (size_t j = 0; j < part; j++)
                buffer.halves[j] = *(uint16_t *)(other + (ptrdiff_t)(i + j) * stride);
            load_as(dtype, &v, (char *)&buffer, 1, false);
            part == W ? v_store(own + i, v) : v_store_partial(own + i, part, v);
        } else {
            v = part == W ? v_load(own + i) : v_load_partial(own + i, part, v_splat(0));
            store_as(dtype, (char *)&buffer, &v, 1, false, true);
            for (size_t j = 0; j < part; j++)
                *(uint16_t *)(other + (ptrdiff_t)(i + j) * stride) = buffer.halves[j];
        }
    }
}

FA_FUNCTION void gather(const fa_panel *to, const fa_panel *from, size_t outer, size_t inner);
FA_FUNCTION void scatter(const fa_panel *to, const fa_panel *from, size_t outer, size_t inner);

FA_INLINE void copy(const fa_panel *own, const fa_panel *other, size_t outer, size_t inner,
                    bool gathers) {
    if (FA_BITS == 64 || other->dtype == FA_DTYPE) {
        move(*own, *other, outer, inner, gathers);
    } else if (other->outer == 2 && other->inner == 2 * (ptrdiff_t)outer && outer <= BLOCK / W) {
        /* Dense short rows: convert them where they are contiguous, and transpose in T. */
        T converted[BLOCK];
        const fa_panel lines = lines_at(converted, outer), rows = transposed(&lines);
        const size_t step = BLOCK / outer / W * W;
        for (size_t i = 0; i < inner; i += step) {
            const size_t count = FA_MIN(step, inner - i);
            const fa_panel mine = part_of(own, 0, i);
            if (!gathers) scatter(&rows, &mine, outer, count);
            convert_line(converted, part_of(other, 0, i).data, 2, other->dtype, count * outer,
                         gathers);
            if (gathers) gather(&mine, &rows, outer, count);
        }
    } else {
        for (size_t o = 0; o < outer; o++)
            convert_line(line(own, o), (char *)line(other, o), other->inner, other->dtype, inner,
                         gathers);
    }
}

FA_FUNCTION void gather(const fa_panel *to, const fa_panel *from, size_t outer, size_t inner) {
    copy(to, from, outer, inner, true);
}

FA_FUNCTION void scatter(const fa_panel *to, const fa_panel *from, size_t outer, size_t inner) {
    copy(from, to, outer, inner, false);
}

/* ---- Bias and mask ---- */

enum { NO_BIAS, ONE_BIAS, EACH_BIAS };

FA_INLINE V masked(V z, const uint8_t *keep, V dropped) {
    return v_select(v_eq((V)(u_load_u8(keep) << FA_PICK(23, 52)), v_splat(0)), dropped, z);
}

FA_INLINE void combine_line(T *to, const T *x, const T *bias, int biased, const uint8_t *keep,
                            size_t count, V dropped) {
    const V zero = v_splat(0), one_bias = biased == ONE_BIAS ? v_splat(*bias) : zero;
    /* The last vector may overlap the one before, so it is made first: `to` may be `x`. */
    const size_t last = count < W ? 0 : count - W;
    V z = count < W ? v_load_partial(x, count, zero) : v_load(x + last);
    if (biased == EACH_BIAS)
        z += count < W ? v_load_partial(bias, count, zero) : v_load(bias + last);
    if (biased == ONE_BIAS) z += one_bias;
    uint8_t few[W] = {0};
    for (size_t j = 0; keep && count < W && j < count; j++) few[j] = keep[j];
    const V end = keep ? masked(z, count < W ? few : keep + last, dropped) : z;

    for (size_t i = 0; i < last; i += W) {
        z = v_load(x + i);
        if (biased) z += biased == ONE_BIAS ? one_bias : v_load(bias + i);
        v_store(to + i, keep ? masked(z, keep + i, dropped) : z);
    }
    count < W ? v_store_partial(to, count, end) : v_store(to + last, end);
}

FA_INLINE void combine_lines(fa_panel to, fa_panel x, fa_panel bias, int biased, fa_panel where,
                             size_t outer, size_t inner, V dropped) {
    for (size_t o = 0; o < outer; o++) {
        prefetch_ahead(&x, o, inner);
        const T *added = biased ? line(&bias, o) : NULL;
        if (where.data) {
            const uint8_t *keep = (const uint8_t *)where.data + (ptrdiff_t)o * where.outer;
            if (!keep) __builtin_unreachable();
            combine_line(line(&to, o), line(&x, o), added, biased, keep, inner, dropped);
        } else {
            combine_line(line(&to, o), line(&x, o), added, biased, NULL, inner, dropped);
        }
    }
}

/* For outer * inner <= BLOCK. Whatever is not contiguous along a line is made so first. */
FA_FUNCTION void combine(fa_panel to, fa_panel x, fa_panel bias, fa_panel where, size_t outer,
                         size_t inner, V dropped) {
    T biases[BLOCK];
    uint8_t keeps[BLOCK];
    if (x.dtype != FA_DTYPE || x.inner != sizeof(T)) {
        gather(&to, &x, outer, inner);
        x = to;
    }
    if (bias.data && (bias.dtype != FA_DTYPE || (bias.inner && bias.inner != sizeof(T)))) {
        const fa_panel gathered = lines_at(biases, inner);
        gather(&gathered, &bias, outer, inner);
        bias = gathered;
    }
    if (where.data && where.inner != 1) {
        for (size_t o = 0; o < outer; o++) {
            const uint8_t *from = (const uint8_t *)where.data + (ptrdiff_t)o * where.outer;
            if (!where.inner)
                memset(keeps + o * inner, *from, inner);
            else
                _Pragma("GCC unroll 4") for (size_t i = 0; i < inner; i++)
                    keeps[o * inner + i] = from[(ptrdiff_t)i * where.inner];
        }
        where = (fa_panel){(char *)keeps, (ptrdiff_t)inner, 1, 0};
    }
    if (!bias.data)
        combine_lines(to, x, bias, NO_BIAS, where, outer, inner, dropped);
    else if (!bias.inner)
        combine_lines(to, x, bias, ONE_BIAS, where, outer, inner, dropped);
    else
        combine_lines(to, x, bias, EACH_BIAS, where, outer, inner, dropped);
}

FA_INLINE bool runs_down(const fa_panel *panel, ptrdiff_t size) {
    return panel->data && panel->outer == size && panel->inner && panel->inner != size;
}

FA_INLINE bool is_dense(const fa_panel *panel, size_t outer) {
    return !panel->data || panel->inner == panel->outer * (ptrdiff_t)outer;
}

/* For short rows with their own bias or mask: combine along the rows, and transpose just once. */
FA_FUNCTION void combine_turned(fa_panel to, fa_panel x, fa_panel bias, fa_panel where,
                                size_t outer, size_t inner, bool dense, V dropped) {
    T combined[BLOCK];
    const fa_panel lines = lines_at(combined, outer), rows = transposed(&lines);
    for (size_t i = 0, step = BLOCK / outer / W * W; i < inner; i += step) {
        const size_t count = FA_MIN(step, inner - i);
        const fa_panel target = part_of(&to, 0, i), x_part = part_of(&x, 0, i);
        const fa_panel bias_part = part_of(&bias, 0, i), where_part = part_of(&where, 0, i);
        combine(lines, transposed(&x_part), transposed(&bias_part), transposed(&where_part),
                dense ? 1 : count, dense ? count * outer : outer, dropped);
        gather(&target, &rows, outer, count);
    }
}

FA_FUNCTION void stage(const fa_panel *to, const fa_panel *x, const fa_panel *bias,
                       const fa_panel *where, size_t outer, size_t inner, double dropped) {
    static const fa_panel absent;
    if (!bias && !where) {
        gather(to, x, outer, inner);
        return;
    }
    if (!bias) bias = &absent;
    if (!where) where = &absent;
    const bool dense = is_dense(x, outer) && is_dense(bias, outer) && is_dense(where, outer);
    if ((runs_down(where, 1) || runs_down(bias, (ptrdiff_t)fa_itemsize(bias->dtype))) &&
        outer <= BLOCK / W && (dense || outer >= W)) {
        combine_turned(*to, *x, *bias, *where, outer, inner, dense, v_splat((T)dropped));
        return;
    }
    for (size_t o = 0, step = BLOCK / inner; o < outer; o += step)
        combine(part_of(to, o, 0), part_of(x, o, 0), part_of(bias, o, 0), part_of(where, o, 0),
                FA_MIN(step, outer - o), inner, v_splat((T)dropped));
}
