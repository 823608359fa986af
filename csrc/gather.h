/* The fa_movers: between the caller's arrays, of any type and strides, and contiguous lines. */

FA_INLINE T *line(fa_lines lines, size_t outer) {
    return (T *)(lines.at + (ptrdiff_t)outer * lines.pitch);
}

FA_INLINE char *element(fa_panel panel, size_t outer, size_t inner) {
    return panel.data + (ptrdiff_t)outer * panel.outer + (ptrdiff_t)inner * panel.inner;
}

/* One element at a time, along the panel's memory unless that side is short. */
FA_INLINE void move_each(fa_lines lines, fa_panel panel, size_t outer, size_t inner, size_t size,
                         bool gather) {
    const bool turned =
        FA_MIN(inner, outer) < 8 ? inner < outer : llabs(panel.outer) < llabs(panel.inner);
    const ptrdiff_t own_step = turned ? lines.pitch : (ptrdiff_t)size;
    const ptrdiff_t step = turned ? panel.outer : panel.inner, run = turned ? outer : inner;
    for (size_t j = 0; j < (turned ? inner : outer); j++) {
        char *own = turned ? lines.at + j * size : (char *)line(lines, j);
        char *other = turned ? element(panel, 0, j) : element(panel, j, 0);
        _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < run; i++) gather
            ? memcpy(own + i * own_step, other + i * step, size)
            : memcpy(other + i * step, own + i * own_step, size);
    }
}

/* ---- The working type ---- */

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

/* W entries of QUAD lines, from or to the first QUAD elements of W columns. */
FA_INLINE void transpose_step(char *own, ptrdiff_t pitch, char *column, ptrdiff_t stride,
                              bool gather) {
    V v[QUAD];
    FA_UNROLLED for (int q = 0; q < QUAD; q++) v[q] =
        gather ? v_load_quads(column + q * stride, QUAD * stride) : v_load(own + q * pitch);
    transpose_quads(v);
    FA_UNROLLED for (int q = 0; q < QUAD; q++) gather
        ? v_store(own + q * pitch, v[q])
        : v_store_quads(column + q * stride, QUAD * stride, v[q]);
}

/* For a panel that is contiguous down its columns, with outer >= QUAD and inner >= W. The last step
 * in each direction overlaps the one before. */
FA_INLINE void transpose(fa_lines lines, fa_panel panel, size_t outer, size_t inner, bool gather) {
    const ptrdiff_t last = (ptrdiff_t)outer - QUAD, pitch = lines.pitch;
    for (size_t next = 0; next < inner; next += W) {
        const size_t i = FA_MIN(next, inner - W);
        char *own = (char *)(line(lines, 0) + i), *column = element(panel, 0, i);
        for (ptrdiff_t o = 0; o < last; o += QUAD)
            transpose_step(own + o * pitch, pitch, column + o * sizeof(T), panel.inner, gather);
        transpose_step(own + last * pitch, pitch, column + last * sizeof(T), panel.inner, gather);
    }
}

/* With a constant `outer`, the compiler vectorises this for rows too short to transpose. */
FA_INLINE void weave(T *restrict lines, size_t pitch, T *restrict rows, size_t outer, size_t inner,
                     bool gather) {
    for (size_t i = 0; i < inner; i++) FA_UNROLLED for (size_t o = 0; o < outer; o++) {
            if (gather)
                lines[o * pitch + i] = rows[i * outer + o];
            else
                rows[i * outer + o] = lines[o * pitch + i];
        }
}

/* Stores are scarcer than loads, so the elements are put together first. */
FA_INLINE V v_load_strided(const char *from, ptrdiff_t stride) {
    V value = {0};
    FA_UNROLLED for (int i = 0; i < W; i++) value[i] = *(const T *)(from + i * stride);
    return value;
}

/* `stride` is panel.inner, as a constant where that helps. The last vector overlaps the others. */
FA_INLINE void move_lines(fa_lines lines, fa_panel panel, ptrdiff_t stride, size_t outer,
                          size_t inner, bool gather) {
    for (size_t o = 0; o < outer; o++) {
        T *own = line(lines, o);
        char *other = element(panel, o, 0);
        for (size_t next = 0; next < inner; next += W) {
            const ptrdiff_t i = (ptrdiff_t)FA_MIN(next, inner - W);
            if (!gather)
                v_store(other + i * stride, v_load(own + i));
            else if (stride == sizeof(T))
                v_store(own + i, v_load(other + i * stride));
            else
                v_store(own + i, v_load_strided(other + i * stride, stride));
        }
    }
}

FA_INLINE void move(fa_lines lines, fa_panel panel, size_t outer, size_t inner, bool gather) {
    const ptrdiff_t size = sizeof(T);
    const bool wide = inner >= W, columns = panel.outer == size && outer > 1;
    const bool dense = columns && panel.inner == (ptrdiff_t)outer * size;
    if (wide && panel.inner == size)
        move_lines(lines, panel, size, outer, inner, gather);
    else if (wide && gather && !panel.inner)
        move_lines(lines, panel, 0, outer, inner, true);
    else if (wide && columns && outer >= QUAD)
        transpose(lines, panel, outer, inner, gather);
    else if (dense && outer == 2 && QUAD > 2)
        weave((T *)lines.at, lines.pitch / size, (T *)panel.data, 2, inner, gather);
    else if (dense && outer == 3 && QUAD > 3)
        weave((T *)lines.at, lines.pitch / size, (T *)panel.data, 3, inner, gather);
    else if (wide && gather)
        move_lines(lines, panel, panel.inner, outer, inner, true);
    else
        move_each(lines, panel, outer, inner, size, gather);
}

/* ---- Other floating-point types ---- */

typedef FA_PICK(double, float) OtherWidth;

/* The `halves` are contiguous, and have room for a vector. The last vector overlaps the others. */
FA_INLINE void convert_halves(T *own, char *halves, int dtype, size_t count, bool gather) {
    const size_t part = FA_MIN(count, (size_t)W);
    for (size_t next = 0; next < count; next += W) {
        const size_t i = FA_MIN(next, count - part);
        V v = {0};
        if (gather) {
            load_as(dtype, &v, halves + 2 * i, 1, false);
            part == W ? v_store(own + i, v) : (void)memcpy(own, &v, part * sizeof(T));
        } else {
            part == W ? (void)(v = v_load(own + i)) : (void)memcpy(&v, own, part * sizeof(T));
            store_as(dtype, halves + 2 * i, &v, 1, false, true);
        }
    }
}

FA_INLINE void convert_line(T *own, char *other, ptrdiff_t stride, int dtype, size_t count,
                            bool gather) {
    if (FA_BITS == 64 || dtype == FASTACT_FLOAT64) { /* Only inputs have the other width. */
        if (stride == sizeof(OtherWidth))
            for (size_t i = 0; i < count; i++) own[i] = (T)((const OtherWidth *)other)[i];
        else
            for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
                own[i] = (T) * (OtherWidth *)(other + i * stride);
        return;
    }
    if (stride == 2 && count >= W) {
        /* With constants, each loop has no test in it. */
        if (dtype == FASTACT_FLOAT16)
            gather ? convert_halves(own, other, FASTACT_FLOAT16, count, true)
                   : convert_halves(own, other, FASTACT_FLOAT16, count, false);
        else
            gather ? convert_halves(own, other, FASTACT_BFLOAT16, count, true)
                   : convert_halves(own, other, FASTACT_BFLOAT16, count, false);
        return;
    }
    enum { RUN = 128 };
    uint16_t halves[RUN];
    memset(halves, 0, W * sizeof *halves);
    for (size_t i = 0; i < count; i += RUN, other += RUN * stride) {
        const size_t run = FA_MIN(count - i, RUN);
        if (gather) fa_copy_halves((char *)halves, 2, other, stride, run);
        convert_halves(own + i, (char *)halves, dtype, run, gather);
        if (!gather) fa_copy_halves(other, stride, (char *)halves, 2, run);
    }
}

FA_FUNCTION fa_mover gather, scatter;

/* Where the panel is contiguous down its columns: convert there, and transpose in T. */
FA_INLINE void convert_columns(fa_lines lines, fa_panel panel, size_t outer, size_t inner,
                               bool gathers) {
    enum { ROOM = 2560 / sizeof(T) };
    T converted[ROOM];
    const size_t height = FA_MIN(outer, ROOM / W), width = ROOM / height / W * W;
    const bool dense = height == outer && panel.inner == (ptrdiff_t)outer * panel.outer;
    for (size_t i = 0; i < inner; i += width)
        for (size_t o = 0; o < outer; o += height) {
            const size_t across = FA_MIN(width, inner - i), down = FA_MIN(height, outer - o);
            const fa_lines own = {(char *)(line(lines, o) + i), lines.pitch};
            const fa_panel between = {(char *)converted, sizeof(T), down * sizeof(T), FA_DTYPE};
            if (!gathers) scatter(own, &between, down, across);
            for (size_t j = 0; j < (dense ? 1 : across); j++)
                convert_line(converted + j * down, element(panel, o, i + j), panel.outer,
                             panel.dtype, dense ? down * across : down, gathers);
            if (gathers) gather(own, &between, down, across);
        }
}

/* Not inlined, so that only a call that converts has its room on the stack. */
FA_FUNCTION __attribute__((noinline)) void convert(fa_lines lines, fa_panel panel, size_t outer,
                                                   size_t inner, bool gathers) {
    const ptrdiff_t size = (ptrdiff_t)fa_itemsize(panel.dtype);
    if (outer > 1 && panel.outer == size && panel.inner != size)
        convert_columns(lines, panel, outer, inner, gathers);
    else
        for (size_t o = 0; o < outer; o++)
            convert_line(line(lines, o), element(panel, o, 0), panel.inner, panel.dtype, inner,
                         gathers);
}

/* ---- Bytes ---- */

typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef uint64_t Words __attribute__((vector_size(16)));

#define ZIP(a, b, i) a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]

/* Three perfect shuffles transpose eight by eight. */
FA_INLINE void transpose_bytes(char *to, ptrdiff_t pitch, const char *from, ptrdiff_t stride) {
    Bytes v[4];
    uint64_t pair[2];
    FA_UNROLLED for (int k = 0; k < 4; k++) {
        FA_UNROLLED for (int j = 0; j < 2; j++) memcpy(&pair[j], from + (2 * k + j) * stride, 8);
        v[k] = (Bytes)(Words){pair[0], pair[1]};
    }
    FA_UNROLLED for (int round = 0; round < 3; round++) {
        const Bytes a = v[0], b = v[1], c = v[2], d = v[3];
        v[0] = (Bytes){ZIP(a, c, 0), ZIP(a, c, 4)}, v[1] = (Bytes){ZIP(a, c, 8), ZIP(a, c, 12)};
        v[2] = (Bytes){ZIP(b, d, 0), ZIP(b, d, 4)}, v[3] = (Bytes){ZIP(b, d, 8), ZIP(b, d, 12)};
    }
    FA_UNROLLED for (int k = 0; k < 8; k++) {
        pair[0] = ((Words)v[k / 2])[k % 2];
        memcpy(to + k * pitch, pair, 8);
    }
}

FA_FUNCTION void gather_bytes(fa_lines lines, fa_panel panel, size_t outer, size_t inner) {
    if (inner >= 8 && (panel.inner == 0 || panel.inner == 1)) {
        for (size_t o = 0; o < outer; o++)
            panel.inner ? memcpy(line(lines, o), element(panel, o, 0), inner)
                        : memset(line(lines, o), *element(panel, o, 0), inner);
    } else if (inner >= 8 && outer >= 8 && panel.outer == 1) {
        for (size_t next_i = 0; next_i < inner; next_i += 8)
            for (size_t next_o = 0; next_o < outer; next_o += 8) {
                const size_t i = FA_MIN(next_i, inner - 8), o = FA_MIN(next_o, outer - 8);
                transpose_bytes((char *)line(lines, o) + i, lines.pitch, element(panel, o, i),
                                panel.inner);
            }
    } else {
        move_each(lines, panel, outer, inner, 1, true);
    }
}

/* ---- Any type ---- */

FA_FUNCTION void gather(fa_lines lines, const fa_panel *panel, size_t outer, size_t inner) {
    if (panel->dtype == FA_DTYPE)
        move(lines, *panel, outer, inner, true);
    else if (panel->dtype == FA_BYTE)
        gather_bytes(lines, *panel, outer, inner);
    else
        convert(lines, *panel, outer, inner, true);
}

FA_FUNCTION void scatter(fa_lines lines, const fa_panel *panel, size_t outer, size_t inner) {
    if (panel->dtype == FA_DTYPE)
        move(lines, *panel, outer, inner, false);
    else
        convert(lines, *panel, outer, inner, false);
}
