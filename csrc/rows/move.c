/* Cuts part of an operand, which may have any number of axes, into matrices for the movers. */
#include "plan.h"

/* An axis of a box, with its strides in the lines and in the operand. */
typedef struct {
    size_t length;
    ptrdiff_t own, other;
} Side;

/* The sides that are longer than 1 multiply to at most 2^10 rows and 2^14 entries. */
enum { MOST_SIDES = 26 };

/* The mover takes the first two sides, of which the first is contiguous in the lines. */
static void move_box(fa_mover *mover, char *own, char *other, int dtype, const Side *sides,
                     int count) {
    if (count <= 2) {
        const fa_panel panel = {other, sides[1].other, sides[0].other, dtype};
        mover((fa_lines){own, sides[1].own}, &panel, sides[1].length, sides[0].length);
        return;
    }
    const Side *side = &sides[count - 1];
    for (ptrdiff_t i = 0; i < (ptrdiff_t)side->length; i++)
        move_box(mover, own + i * side->own, other + i * side->other, dtype, sides, count - 1);
}

/* Put the operand's fastest side second, unless that is too short to be worth a call. */
static void choose_second(Side *sides, int count) {
    if (count < 2) sides[1] = (Side){1, 0, 0};
    for (int d = 2; d < count; d++) {
        const Side side = sides[d], best = sides[1];
        if (FA_MIN(side.length, best.length) < 4 ? side.length > best.length
                                                 : llabs(side.other) < llabs(best.other))
            sides[1] = side, sides[d] = best;
    }
}

/* Append axes from the fastest, of which the slowest has `length`, as they lie in the lines. */
static int add_sides(Side *sides, int count, const fa_axis *axes, int axis_count, size_t length,
                     int k, ptrdiff_t own) {
    for (int d = axis_count; d--;) {
        const Side side = {d ? axes[d].length : length, own, axes[d].strides[k]};
        Side *last = &sides[FA_MAX(count - 1, 0)];
        const ptrdiff_t before = count ? (ptrdiff_t)last->length : 0;
        if (count && side.own == last->own * before && side.other == last->other * before)
            last->length *= side.length;
        else if (!count || side.length > 1)
            sides[count++] = side;
        own *= (ptrdiff_t)side.length;
    }
    return count;
}

void fa_move(const fa_plan *plan, const fa_tile *tile, int k, fa_lines lines, size_t first,
             size_t count) {
    const int dtype = plan->call->operands.dtypes[k];
    const bool per_row = FA_PER_ROW >> k & 1, across = plan->across || per_row;
    const bool output = fa_writes(plan, k);
    const size_t vector = plan->routines->vector;
    const ptrdiff_t size = dtype == FA_BYTE ? 1 : (ptrdiff_t)plan->size;
    fa_mover *mover = output ? plan->unit->scatter : plan->unit->gather;
    if (across && !output && tile->rows & (vector - 1)) { /* Lanes with no row compute on ones. */
        static const float one = 1;
        const fa_panel ones = {(char *)&one, 0, 0, dtype == FA_BYTE ? FA_BYTE : FASTACT_FLOAT32};
        mover((fa_lines){lines.at + (ptrdiff_t)(tile->rows & -vector) * size, lines.pitch}, &ones,
              count, vector);
    }

    const fa_axis *rows = plan->rows + plan->beside;
    const int row_axes = plan->row_axes - plan->beside;
    if (plan->flat >> k & 1) {
        const ptrdiff_t entry = plan->entries[plan->entry_axes - 1].strides[k],
                        row = rows[row_axes - 1].strides[k];
        const fa_panel panel = {tile->at[k] + (ptrdiff_t)first * entry, across ? entry : row,
                                across ? row : entry, dtype};
        mover(lines, &panel, across ? count : tile->rows, across ? tile->rows : count);
        return;
    }
    /* A range of entries is a few boxes: each has part of one axis, and all of the faster ones. */
    while (count) {
        const fa_axis *entries = plan->entries;
        int d = plan->entry_axes - 1;
        size_t block = 1, index = first, length = 1;
        for (; d && index % entries[d].length == 0 && block * entries[d].length <= count; d--)
            block *= entries[d].length, index /= entries[d].length;
        if (!per_row) length = FA_MIN(count / block, entries[d].length - index % entries[d].length);
        char *start = tile->at[k];
        for (int e = d; !per_row && e >= 0; index /= entries[e--].length)
            start += (ptrdiff_t)(index % entries[e].length) * entries[e].strides[k];

        Side sides[MOST_SIDES];
        int used = across ? add_sides(sides, 0, rows, row_axes, tile->beside, k, size) : 0;
        used = add_sides(sides, used, entries + d, plan->entry_axes - d, length, k,
                         across ? lines.pitch : size);
        if (!across) used = add_sides(sides, used, rows, row_axes, tile->beside, k, lines.pitch);
        choose_second(sides, used);
        move_box(mover, lines.at, start, dtype, sides, used);
        first += length * block;
        count -= length * block;
        lines.at += (ptrdiff_t)(length * block) * (across ? lines.pitch : size);
    }
}

/* If `plain`, there is one axis of entries and no mask. */
static inline __attribute__((always_inline)) void copy_labelled(const fa_plan *plan,
                                                                const fa_tile *tile, int k,
                                                                char *dense, size_t size,
                                                                bool plain) {
    static const union {
        uint64_t twice;
        uint32_t single;
        uint16_t half;
    } lowest[] = {{.single = 0xff800000}, {0xfffull << 52}, {.half = 0xfc00}, {.half = 0xff80}};
    const fa_call *call = &plan->call->operands;
    const fa_axis *rows = plan->rows + plan->beside;
    const int count = plan->row_axes - plan->beside;
    const fa_axis run = rows[count - 1];
    const ptrdiff_t step = plan->entries->strides[k];
#define ROW(k) (tile->at[k] + fa_offset(rows, count, -1, k, row))
#define ENTRY(k) \
    (ROW(k) + fa_offset(call->axes, call->ndim, call->along, k, *(const uint64_t *)labels))
    for (size_t row = 0; row < tile->rows;) {
        const char *labels = ROW(FA_LABELS);
        char *start = ROW(k);
        for (const size_t end = FA_MIN(row + run.length, tile->rows); row < end; row++) {
            char *entry = plain ? start + *(const int64_t *)labels * step : ENTRY(k);
            if (plain || !fa_has(plan, FA_WHERE) || *ENTRY(FA_WHERE))
                k == FA_X ? memcpy(dense, entry, size) : memcpy(entry, dense, size);
            else if (k == FA_X)
                memcpy(dense, &lowest[call->dtypes[k]], size);
            labels += run.strides[FA_LABELS], start += run.strides[k], dense += size;
        }
    }
}

void fa_move_labelled(const fa_plan *plan, const fa_tile *tile, int k, char *line, char *spare) {
    const fa_call *call = &plan->call->operands;
    const fa_panel unconverted = {spare, 0, (ptrdiff_t)fa_itemsize(call->dtypes[k]),
                                  call->dtypes[k]};
    if (call->dtypes[k] == plan->call->working && !(call->along & (call->along - 1)) &&
        !fa_has(plan, FA_WHERE)) {
#define PLAIN(k)                                                  \
    plan->size == 4 ? copy_labelled(plan, tile, k, line, 4, true) \
                    : copy_labelled(plan, tile, k, line, 8, true)
        k == FA_X ? PLAIN(FA_X) : PLAIN(FA_OUT);
        return;
    }
    if (k == FA_OUT) plan->unit->scatter((fa_lines){line, 0}, &unconverted, 1, tile->rows);
    copy_labelled(plan, tile, k, spare, (size_t)unconverted.inner, false);
    if (k == FA_X) plan->unit->gather((fa_lines){line, 0}, &unconverted, 1, tile->rows);
}
