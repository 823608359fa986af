#include "row_plan.h"

/* A tile of short rows stays in the first cache, and a strip of long columns in the second. */
#define TILE_BYTES (12 << 10)
#define STRIP_BYTES (256 << 10)
#define LEAST_STRIP_WIDTH_BYTES 128
#define MOST_TILE_ROW_BYTES 1024
#define RESIDENT_BYTES (1 << 20)

static size_t product(const fa_axis *axes, int count) {
    size_t total = 1;
    for (int d = 0; d < count; d++) total *= axes[d].length;
    return total;
}

/* The fastest outer axis, unless it is too short to fill half a vector and another is longer. */
static void choose_beside(fa_row_plan *plan) {
    int chosen = --plan->outer_axes;
    for (int d = chosen - 1; d >= 0 && 2 * plan->outer[chosen].length < plan->unit->vector; d--)
        if (plan->outer[d].length > plan->outer[chosen].length) chosen = d;
    plan->beside = plan->outer[chosen];
    for (int d = chosen; d < plan->outer_axes; d++) plan->outer[d] = plan->outer[d + 1];
}

static bool is_direct(const fa_row_plan *plan, int k) {
    const fa_array *operands = plan->call->operands;
    const bool altered = (k != FA_OUT && operands[FA_WHERE].data) || (k == FA_X && operands[FA_BIAS].data);
    return !plan->across && !altered && plan->entry_axes == 1 && operands[k].data &&
           operands[k].dtype == fa_working(operands[FA_X].dtype) &&
           plan->entries[0].strides[k] == (ptrdiff_t)plan->size;
}

static void size_tiles(fa_row_plan *plan) {
    const size_t size = plan->size, vector = plan->unit->vector;
    const size_t most_rows = FA_MIN(MOST_TILE_ROW_BYTES / size, plan->beside.length);
    if (plan->across) {
        plan->resident = plan->chunks == 1;
        const size_t held = FA_MAX(1, FA_MIN(plan->length, FA_CHUNK));
        const size_t budget = plan->lanes == 1 ? TILE_BYTES : STRIP_BYTES;
        const size_t width = FA_MAX(budget / held & -(size_t)FA_CACHE_LINE, LEAST_STRIP_WIDTH_BYTES);
        plan->tile_rows = FA_MIN(width / size, most_rows);
        plan->scratch_bytes = held * FA_ROUND_UP(plan->tile_rows, vector) * size;
    } else {
        plan->resident = plan->length * size <= RESIDENT_BYTES;
        const size_t held = plan->resident ? plan->length : FA_CHUNK;
        plan->pitch = FA_ROUND_UP(held * size, FA_CACHE_LINE) + FA_CACHE_LINE;
        plan->tile_rows = FA_MIN(FA_MAX(1, TILE_BYTES / (plan->length * size)), most_rows);
        plan->scratch_bytes = plan->tile_rows * plan->pitch;
    }
}

void fa_plan_rows(fa_row_plan *plan, const fa_program *program, const fa_row_call *call) {
    const int working = fa_working(call->operands[FA_X].dtype);
    plan->program = program;
    plan->call = call;
    plan->size = fa_itemsize(working);
    plan->entry_axes = fa_collect_axes(plan->entries, call, true);
    plan->outer_axes = fa_collect_axes(plan->outer, call, false);
    plan->length = product(plan->entries, plan->entry_axes);
    const size_t rows = product(plan->outer, plan->outer_axes), elements = rows * plan->length;
    plan->tiles = 0;
    if (!rows) return;

    plan->unit = fa_row_units[fa_choose_for_rows(program, working, elements)][working];
    plan->chunks = FA_MAX(1, FA_CEIL_DIV(plan->length, FA_CHUNK));
    plan->lanes = plan->length * plan->size <= FA_SHORT_ROW_BYTES ? 1 : FA_LANE_BYTES / plan->size;
    choose_beside(plan);
    plan->across = plan->lanes == 1 ||
                   (2 * plan->beside.length >= plan->unit->vector && fa_x_stride(&plan->beside) &&
                    fa_x_stride(&plan->beside) < fa_x_stride(&plan->entries[plan->entry_axes - 1]));
    for (int k = 0; k < FA_ROW_OPERANDS; k++)
        plan->direct[k] = (k == FA_X || k == FA_PARTNER || k == FA_OUT) && is_direct(plan, k);

    size_tiles(plan);
    plan->tiles_beside = FA_CEIL_DIV(plan->beside.length, plan->tile_rows);
    plan->tiles = rows / plan->beside.length * plan->tiles_beside;
    plan->threads = fa_threads_for(0.1 * (double)((elements + 4 * rows) * plan->size));
    plan->splits_rows = !plan->resident && plan->threads > 1 && plan->tiles < 4 * (size_t)plan->threads;
    if (!plan->splits_rows) plan->threads = (int)FA_MIN((size_t)plan->threads, plan->tiles);
}
