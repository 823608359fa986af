#include "plan.h"

/* A tile that is copied stays in the first cache, and one that is used in place in the second. */
#define COPIED_TILE_BYTES (16 << 10)
#define TILE_BYTES (64 << 10)
#define MOST_WIDTH_BYTES 2048
/* A strip of long columns is wide enough for memory to deliver it well, if its buffer allows. */
#define STRIP_WIDTH_BYTES 4096
#define STRIP_BUFFER_BYTES (1 << 20)
/* In smaller arrays, or beside as little arithmetic as a norm's, prefetching only costs. */
#define CACHED_BYTES (4 << 20)
/* The most that a buffer holds of a row, and the most pieces whose summaries are kept. */
#define HELD_BYTES (4 << 20)
#define HELD_PIECES 4096

#define PER_ENTRY (~FA_PER_ROW)

static size_t product(const fa_axis *axes, int count) {
    size_t total = 1;
    for (int d = 0; d < count; d++) total *= axes[d].length;
    return total;
}

/* The entries are numbered in the memory order of the first input that no row axis broadcasts. */
static unsigned numbering_operand(const fa_call *call) {
    FA_EACH_BIT(k, call->present & PER_ENTRY & ~FA_BIT(FA_OUT)) {
        bool stays = false;
        for (int d = 0; d < call->ndim; d++)
            stays |= call->along >> d & 1 && call->axes[d].length != 1 && !call->axes[d].strides[k];
        if (!stays) return FA_BIT(k);
    }
    return 0;
}

static bool is_one_run(const fa_axis *axes, int count, int k) {
    for (int d = 1; d < count; d++)
        if (axes[d - 1].strides[k] != axes[d].strides[k] * (ptrdiff_t)axes[d].length) return false;
    return true;
}

static size_t itemsize(const fa_plan *plan, int k) {
    return fa_itemsize(plan->call->operands.dtypes[k]);
}

/* Whether vectors can be read along an axis. One bias, mask or extra is spread over a vector. */
static bool suits_vectors(const fa_plan *plan, const fa_axis *axis, int k) {
    return axis->strides[k] == (ptrdiff_t)itemsize(plan, k) ||
           (!axis->strides[k] && (k == FA_BIAS || k == FA_WHERE || plan->program->extras >> k & 1));
}

/* How dear it is to have the vectors run along an axis: a transposition costs more than a fill. */
static int cost(const fa_plan *plan, const fa_axis *axis) {
    int total = 0;
    FA_EACH_BIT(k, plan->present & PER_ENTRY)
        if (!suits_vectors(plan, axis, k)) total += axis->strides[k] ? 3 : 1;
    return total;
}

/* Going across, a copy has the room for whole vectors that the caller's array lacks. */
static void find_access(fa_plan *plan, bool ragged) {
    const fa_axis *entry = &plan->entries[plan->entry_axes - 1],
                  *row = &plan->rows[plan->row_axes - 1];
    const fa_axis *inner = plan->across ? row : entry, *outer = plan->across ? entry : row;
    plan->flat = plan->direct = plan->turnable = 0;
    FA_EACH_BIT(k, plan->present) {
        if (!is_one_run(plan->entries, plan->entry_axes, k) ||
            !is_one_run(plan->rows + plan->beside, plan->row_axes - plan->beside, k))
            continue;
        const int dtype = plan->call->operands.dtypes[k];
        plan->flat |= FA_BIT(k);
        plan->outer[k] = outer->strides[k];
        plan->inner[k] = inner->strides[k];
        if (FA_BIT(k) & PER_ENTRY && (dtype == plan->call->working || dtype == FA_BYTE) &&
            suits_vectors(plan, inner, k) && !(ragged && inner->strides[k]))
            plan->direct |= FA_BIT(k);
        else if (plan->lanes == 1 && plan->length >= FA_GROUP && dtype == plan->call->working &&
                 outer->strides[k] == (ptrdiff_t)plan->size)
            plan->turnable |= FA_BIT(k);
    }
    const bool masked = fa_has(plan, FA_WHERE);
    const bool biased = plan->present & ~plan->program->extras & FA_BIT(FA_BIAS);
    plan->alters = masked || (biased && (!plan->across || plan->program->writes & FA_BIT(FA_OUT)));
    const int partner = plan->partner;
    plan->buffers_w = partner >= 0 && (masked || !(plan->direct >> partner & 1));
    plan->buffers_z = plan->alters || plan->program->keeps_terms ||
                      plan->present & ~plan->direct & (FA_BIT(FA_X) | FA_BIT(FA_OUT));
    /* A buffer is aligned, which pays while it is small. And the output may be an input that has
     * to outlast the first writes to it. */
    plan->z_in_output = plan->direct & FA_BIT(FA_OUT) && (plan->across || plan->pieces > 1);
    FA_EACH_BIT(k, plan->present & (FA_BIT(FA_GRAD) | FA_BIT(FA_B) | FA_BIT(FA_BIAS)))
        plan->z_in_output &= plan->data[k] != plan->data[FA_OUT];
}

static bool needs_own_buffer(const fa_plan *plan) {
    return plan->buffers_w || (plan->buffers_z && !plan->z_in_output);
}

/* How many rows a tile should have. */
static size_t wanted_rows(const fa_plan *plan, size_t count) {
    const size_t size = plan->size, bytes = FA_MAX(count, 1) * size;
    const unsigned copied = plan->present & PER_ENTRY & ~plan->direct;
    size_t rows = (copied ? COPIED_TILE_BYTES : TILE_BYTES) / bytes;
    if (plan->across && plan->lanes > 1) {
        if (!copied && !needs_own_buffer(plan)) return STRIP_WIDTH_BYTES / size;
        rows = STRIP_BUFFER_BYTES / bytes;
    }
    bool transposes = plan->across;
    FA_EACH_BIT(k, copied) {
        const ptrdiff_t step = llabs(plan->rows[plan->row_axes - 1].strides[k]);
        transposes |= step && step < FA_CACHE_LINE;
    }
    if (transposes) rows = FA_MAX(rows, FA_CACHE_LINE / size);
    if (plan->pieces == 1 && bytes * plan->routines->vector <= TILE_BYTES)
        rows = FA_MAX(rows, plan->routines->vector);
    return FA_MAX(1, FA_MIN(rows, MOST_WIDTH_BYTES / size));
}

static void size_tiles(fa_plan *plan) {
    const size_t vector = plan->routines->vector, size = plan->size;
    const size_t count = plan->pieces == 1 ? plan->length : FA_PIECE * 3 / 2;
    const size_t beside = plan->rows[plan->beside].length;
    size_t length = FA_MAX(1, wanted_rows(plan, count) / plan->inner_rows);
    length = length >= vector ? length & -vector : length;
    plan->tiles_beside = FA_CEIL_DIV(beside, length);
    if (length >= vector) length = (FA_CEIL_DIV(beside, plan->tiles_beside) + vector - 1) & -vector;
    plan->tile_length = FA_MIN(length, beside);
    plan->tiles = product(plan->rows, plan->beside) * plan->tiles_beside;

    const size_t rows = plan->tile_length * plan->inner_rows, width = (rows + vector - 1) & -vector;
    const bool fits = plan->length <= HELD_BYTES / size / (plan->across ? width : rows);
    plan->held = plan->pieces > 1 && fa_has(plan, FA_OUT) && !fa_has(plan, FA_SUMMARY) &&
                 (fits || !needs_own_buffer(plan)) &&
                 (plan->pieces <= HELD_PIECES || !plan->program->keeps_terms);
    if (plan->pieces > 1 && !plan->held) plan->z_in_output = false;
    const size_t entries = plan->held && needs_own_buffer(plan) ? plan->length : count;
    plan->buffer_pitch =
        plan->across ? width * size : FA_ROUND_UP(entries * size, FA_CACHE_LINE) | FA_CACHE_LINE;
    plan->buffer_bytes = plan->buffer_pitch * (plan->across ? entries : rows);

    const size_t all_rows = product(plan->rows, plan->row_axes);
    plan->prefetches = all_rows * plan->length > CACHED_BYTES / size && !plan->program->refines;
    plan->threads = fa_threads_for(0.08 * (double)all_rows * (double)((plan->length + 4) * size));
    plan->shares_pieces =
        plan->threads > 1 && plan->tiles < 4 * (size_t)plan->threads && plan->pieces * rows >= 32;
    if (!plan->shares_pieces) plan->threads = (int)FA_MIN((size_t)plan->threads, plan->tiles);
}

/* Returns how many rows at the end of the fastest axis are left for another part. */
static size_t plan_part(fa_plan *plan, bool may_split) {
    const size_t vector = plan->routines->vector;
    fa_axis *row = &plan->rows[plan->row_axes - 1];
    /* Going across, a few rows that do not fill whole vectors are copied, and lanes stay idle. */
    const int copies = 3 * __builtin_popcount(plan->present & PER_ENTRY);
    const int narrow = row->length > 4 * vector ? 0 : row->length & (vector - 1) ? copies : 1;
    plan->across = plan->lanes == 1 ||
                   (row->length >= vector &&
                    cost(plan, row) + narrow < cost(plan, &plan->entries[plan->entry_axes - 1]));
    plan->beside = plan->row_axes - 1;
    plan->inner_rows = 1;
    find_access(plan, false);
    /* The few that are left over walk the same memory again, which only many others make up for. */
    const size_t spare = plan->across ? row->length & (vector - 1) : 0;
    const bool splits = may_split && spare && row->length > 4 * vector &&
                        plan->direct & (FA_BIT(FA_X) | FA_BIT(FA_OUT));
    if (splits) row->length -= spare;

    /* A tile that would be too small to pay for itself takes in the next axis. */
    const bool ragged = spare && !splits;
    const size_t least = ragged ? 8 * vector : 1;
    for (size_t rows = row->length; plan->beside && (rows < least || rows * plan->length < 512) &&
                                    rows * plan->length <= FA_PIECE &&
                                    rows * plan->size <= MOST_WIDTH_BYTES / 2;) {
        plan->inner_rows = rows;
        rows *= plan->rows[--plan->beside].length;
    }
    if (ragged || plan->inner_rows > 1)
        find_access(plan, plan->across && (ragged || plan->inner_rows & (vector - 1)));
    /* There is one buffer for each extra, and the finish would find a later piece's in it. */
    plan->fused = !plan->across && plan->routines->fuses &&
                  !(plan->present & ~plan->direct & plan->program->extras);
    size_tiles(plan);
    return splits ? spare : 0;
}

int fa_plan_rows(fa_plan parts[2]) {
    fa_plan *plan = parts;
    const fa_call *call = &plan->call->operands;
    FA_EACH_BIT(k, call->present) plan->data[k] = call->data[k];
    plan->entries = call->spare;
    plan->entry_axes = fa_collect_axes(plan->entries, call, true, numbering_operand(call));
    plan->rows = plan->entries + plan->entry_axes;
    plan->row_axes = fa_collect_axes(plan->rows, call, false, call->present & PER_ENTRY);
    plan->length = product(plan->entries, plan->entry_axes);
    if (!plan->length) plan->entries[0] = (fa_axis){0}, plan->entry_axes = 1;
    plan->pieces = FA_MAX(1, (plan->length + FA_PIECE / 2) / FA_PIECE);
    plan->merges = plan->pieces > 1 || fa_has(plan, FA_SUMMARY);
    plan->lanes = plan->length < FA_SHORT_ROW_BYTES / plan->size ? 1 : FA_LANE_BYTES / plan->size;

    const size_t spare = plan_part(plan, true);
    if (!spare) return 1;
    fa_plan *rest_of = &parts[1];
    *rest_of = *plan;
    rest_of->rows =
        memcpy(plan->rows + plan->row_axes, plan->rows, (size_t)plan->row_axes * sizeof(fa_axis));
    fa_axis *row = &rest_of->rows[plan->row_axes - 1];
    FA_EACH_BIT(k, call->present) rest_of->data[k] += (ptrdiff_t)row->length * row->strides[k];
    row->length = spare;
    rest_of->row_axes -= spare == 1 && plan->row_axes > 1;
    plan_part(rest_of, false);
    return 2;
}

fa_tile fa_tile_at(const fa_plan *plan, size_t index) {
    const fa_axis *beside = &plan->rows[plan->beside];
    const size_t first = (plan->beside ? index % plan->tiles_beside : index) * plan->tile_length;
    fa_tile tile;
    tile.beside = FA_MIN(plan->tile_length, beside->length - first);
    tile.rows = tile.beside * plan->inner_rows;
    const size_t slower = plan->beside ? index / plan->tiles_beside : 0;
    FA_EACH_BIT(k, plan->present)
        tile.at[k] = plan->data[k] + (ptrdiff_t)first * beside->strides[k] +
                     fa_offset(plan->rows, plan->beside, -1, k, slower);
    return tile;
}
