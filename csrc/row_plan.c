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
    if (!operands[k].data || plan->entry_axes > 1 ||
        operands[k].dtype != fa_working(operands[FA_X].dtype) ||
        (k != FA_OUT && operands[FA_WHERE].data) || (k == FA_X && operands[FA_BIAS].data))
        return false;
    if (!plan->across) return plan->entries[0].strides[k] == (ptrdiff_t)plan->size;
    /* A ragged tile walks the same memory again, which only many even rows make up for. */
    const size_t rows = plan->beside.length, vector = plan->unit->vector;
    return plan->beside.strides[k] == (ptrdiff_t)plan->size &&
           (rows % vector == 0 || rows > 4 * vector);
}

/* Lines that lie a multiple of 4096 bytes apart share a few sets of each cache, and evict each
 * other. */
static bool collides(const fa_row_plan *plan, int k) {
    return plan->across && plan->length > 4 && plan->entries[0].strides[k] % 4096 == 0;
}

/* Whether fetching the entries again would mean computing their exponentials again. */
static bool keeps_terms(const fa_program *program) {
    bool keeps = false;
    for (int index = 0; index < program->stage_count; index++)
        keeps |=
            !program->stages[index].tempers && program->stages[index].stores == FA_STORES_ENTRIES;
    return keeps && program->stages[program->stage_count - 1].stores == FA_STORES_OUTPUT;
}

static bool fits_scratch(const fa_row_plan *plan) {
    if (!plan->across) return plan->length * plan->size <= RESIDENT_BYTES;
    /* Long columns only fit in narrow strips, which memory delivers slowly. */
    return keeps_terms(plan->program) ? plan->chunks == 1 : plan->length <= STRIP_BYTES / 512;
}

static void choose_access(fa_row_plan *plan) {
    fa_access *even = &plan->even;
    *even = plan->ragged = (fa_access){.resident = fits_scratch(plan)};
    even->direct[FA_OUT] = is_direct(plan, FA_OUT);
    /* The output may be the partner or the bias, which are read after scratch is written. */
    even->in_output = even->direct[FA_OUT] && plan->lanes > 1 && !plan->program->partner &&
                      plan->call->operands[FA_BIAS].data != plan->call->operands[FA_OUT].data;
    const bool compacts = even->resident && !even->in_output;
    for (int k = FA_X; k <= FA_PARTNER; k++)
        even->direct[k] = is_direct(plan, k) && !(compacts && collides(plan, k));
    even->resident |= even->in_output;
    plan->even_rows = plan->beside.length;
    if (plan->across && (even->direct[FA_X] || even->direct[FA_PARTNER] || even->direct[FA_OUT]))
        plan->even_rows &= -plan->unit->vector;
}

static void size_tiles(fa_row_plan *plan) {
    const size_t size = plan->size, vector = plan->unit->vector;
    const bool in_output = plan->even.in_output, fits = fits_scratch(plan);
    plan->tile_rows = FA_MIN(MOST_TILE_ROW_BYTES / size, plan->even_rows);
    if (!plan->across) {
        plan->piece = FA_CHUNK;
        plan->pitch =
            FA_ROUND_UP((fits ? plan->length : FA_CHUNK) * size, FA_CACHE_LINE) + FA_CACHE_LINE;
        plan->tile_rows = FA_MIN(FA_MAX(1, TILE_BYTES / (plan->length * size)), plan->tile_rows);
        plan->scratch_bytes = in_output ? 0 : plan->tile_rows * plan->pitch;
        return;
    }
    if (fits && !in_output) {
        const size_t budget = plan->lanes == 1 ? TILE_BYTES : STRIP_BYTES;
        const size_t width = budget / FA_MAX(1, plan->length) & -(size_t)FA_CACHE_LINE;
        plan->tile_rows = FA_MIN(FA_MAX(width, LEAST_STRIP_WIDTH_BYTES) / size, plan->tile_rows);
    }
    const size_t line = (in_output ? vector : FA_ROUND_UP(plan->tile_rows, vector)) * size;
    plan->piece = FA_GROUP * plan->lanes;
    while (2 * plan->piece * line <= TILE_BYTES && plan->piece < FA_CHUNK) plan->piece *= 2;
    plan->scratch_bytes = (fits ? plan->length : plan->piece) * line;
}

void fa_plan_rows(fa_row_plan *plan, const fa_program *program, const fa_row_call *call) {
    const int working = fa_working(call->operands[FA_X].dtype);
    plan->program = program;
    plan->call = call;
    plan->size = fa_itemsize(working);
    plan->entry_axes = fa_collect_axes(plan->entries, call, true);
    plan->outer_axes = fa_collect_axes(plan->outer, call, false);
    plan->length = product(plan->entries, plan->entry_axes);
    if (!plan->length) plan->entries[0] = (fa_axis){0}, plan->entry_axes = 1;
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
    choose_access(plan);
    size_tiles(plan);
    plan->tiles_beside = FA_CEIL_DIV(plan->even_rows, plan->tile_rows);
    plan->tiles_beside += plan->even_rows < plan->beside.length;
    plan->tiles = rows / plan->beside.length * plan->tiles_beside;

    plan->threads = fa_threads_for(0.1 * (double)((elements + 4 * rows) * plan->size));
    /* Threads can only share a row that does not live in one thread's scratch. */
    plan->splits_rows = (plan->even.in_output || !plan->even.resident) && plan->threads > 1 &&
                        plan->tiles < 4 * (size_t)plan->threads &&
                        plan->chunks > (plan->across ? 8 : 32);
    if (!plan->splits_rows) plan->threads = (int)FA_MIN((size_t)plan->threads, plan->tiles);
}
