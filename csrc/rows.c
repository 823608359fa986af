/* Runs a row program, tile by tile, as row_plan.c has laid it out. */
#include <stdlib.h>

#include "float_mode.h"
#include "row_plan.h"

/* Chunks whose totals are gathered side by side before they are merged in order. */
#define BATCH 128
#define CACHED_TILE_BYTES (512 << 10)

/* One thread's memory. */
typedef struct {
    char *z, *w, *state, *totals, *spare_totals, *lane_totals;
} Scratch;

typedef struct {
    fa_row_plan plan;
    char *memory, *batch_totals;
    size_t worker_bytes, line_bytes, share;
} Job;

typedef struct {
    const Job *job;
    const fa_row_plan *plan;
    const fa_access *access;
    char *at[FA_ROW_OPERANDS];
    size_t rows, width;
    char *state;
    bool tempered;
    int stage;
    size_t first_chunk; /* Of the batch, when threads share the chunks. */
} Tile;

/* Lay out a thread's memory from `base`, and return its size. */
static size_t lay_out(Scratch *scratch, const Job *job, uintptr_t base) {
    const fa_row_plan *plan = &job->plan;
    const size_t totals = FA_MAX_PARTS * job->line_bytes;
    const size_t sizes[] = {
        plan->scratch_bytes, plan->program->partner ? plan->scratch_bytes : 0,
        FA_SLOTS * job->line_bytes, totals, totals, plan->across ? plan->lanes * totals : 0,
    };
    char **const parts[] = {&scratch->z,      &scratch->w,            &scratch->state,
                            &scratch->totals, &scratch->spare_totals, &scratch->lane_totals};
    size_t used = 0;
    for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++) {
        *parts[k] = (char *)(base + used);
        used += FA_ROUND_UP(sizes[k], FA_CACHE_LINE);
    }
    return used;
}

static Scratch scratch_of(const Job *job, int worker) {
    Scratch scratch;
    lay_out(&scratch, job, (uintptr_t)job->memory + (size_t)worker * job->worker_bytes);
    return scratch;
}

/* ---- Finding things ---- */

static inline ptrdiff_t offset_of(const fa_axis *axes, int count, size_t index, int k) {
    ptrdiff_t offset = 0;
    for (int d = count - 1; d > 0; index /= axes[d--].length)
        offset += (ptrdiff_t)(index % axes[d].length) * axes[d].strides[k];
    return count ? offset + (ptrdiff_t)index * axes[0].strides[k] : 0;
}

/* Operand k of a tile from entry `first`, turned the way that scratch is. */
static inline fa_panel operand_panel(const Tile *tile, int k, size_t first) {
    const fa_row_plan *plan = tile->plan;
    const ptrdiff_t entry = plan->entries[plan->entry_axes - 1].strides[k];
    const ptrdiff_t row = plan->beside.strides[k];
    return (fa_panel){tile->at[k] + offset_of(plan->entries, plan->entry_axes, first, k),
                      plan->across ? entry : row, plan->across ? row : entry,
                      plan->call->operands[k].dtype};
}

static inline fa_panel scratch_panel(const Tile *tile, char *base, size_t first) {
    const fa_row_plan *plan = tile->plan;
    const size_t line = tile->width * plan->size,
                 held = tile->access->resident ? first : first & (plan->piece - 1);
    return (fa_panel){base + held * (plan->across ? line : plan->size),
                      (ptrdiff_t)(plan->across ? line : plan->pitch), (ptrdiff_t)plan->size,
                      fa_working(plan->call->operands[FA_X].dtype)};
}

/* Where the entries are, once they have been fetched or replaced. */
static inline fa_panel entries_panel(const Tile *tile, const Scratch *scratch, size_t first) {
    return tile->access->in_output ? operand_panel(tile, FA_OUT, first)
                                   : scratch_panel(tile, scratch->z, first);
}

static char *slot(const Tile *tile, int index) {
    return tile->state + (size_t)index * tile->width * tile->plan->size;
}

/* ---- Moving things ---- */

/* Fetch entries of x or its partner into scratch, or put entries of the output from there. */
static void transfer(const Tile *tile, int k, const Scratch *scratch, size_t first, size_t count) {
    const fa_row_plan *plan = tile->plan;
    const size_t run = plan->entries[plan->entry_axes - 1].length;
    for (size_t done; count; first += done, count -= done) {
        done = plan->entry_axes == 1 ? count : FA_MIN(count, run - first % run);
        const size_t outer = plan->across ? done : tile->rows,
                     inner = plan->across ? tile->rows : done;
        const fa_panel other = operand_panel(tile, k, first);
        const fa_panel own = k == FA_PARTNER ? scratch_panel(tile, scratch->w, first)
                                             : entries_panel(tile, scratch, first);
        if (k == FA_OUT) {
            plan->unit->scatter(&other, &own, outer, inner);
            continue;
        }
        const bool biased = k == FA_X && tile->at[FA_BIAS], masked = tile->at[FA_WHERE];
        const fa_panel bias = biased ? operand_panel(tile, FA_BIAS, first) : other;
        const fa_panel where = masked ? operand_panel(tile, FA_WHERE, first) : other;
        plan->unit->stage(&own, &other, biased ? &bias : NULL, masked ? &where : NULL, outer, inner,
                          k == FA_X ? plan->program->dropped : 0);
    }
}

/* The same for an operand with one value per row, and its slot of the state. */
static void transfer_slot(const Tile *tile, int k, int index) {
    if (!tile->at[k]) return;
    const fa_row_plan *plan = tile->plan;
    const fa_panel own = scratch_panel(tile, slot(tile, index), 0);
    const fa_panel other = {tile->at[k], 0, plan->beside.strides[k], plan->call->operands[k].dtype};
    if (k >= FA_RESULT)
        plan->unit->scatter(&other, &own, 1, tile->rows);
    else
        plan->unit->stage(&own, &other, NULL, NULL, 1, tile->rows, 0);
}

/* ---- Unusual rows ---- */

static bool keeps_any(const Tile *tile, size_t row) {
    const fa_row_plan *plan = tile->plan;
    const fa_axis *run = &plan->entries[plan->entry_axes - 1];
    const ptrdiff_t stride = run->strides[FA_WHERE];
    for (size_t first = 0; first < plan->length; first += run->length) {
        const char *keep = operand_panel(tile, FA_WHERE, first).data +
                           (ptrdiff_t)row * plan->beside.strides[FA_WHERE];
        char any = *keep;
        if (stride == 1)
            for (size_t i = 0; i < run->length; i++) any |= keep[i];
        else if (stride)
            for (size_t i = 0; i < run->length; i++) any |= keep[(ptrdiff_t)i * stride];
        if (any) return true;
    }
    return false;
}

static double slot_value(const Tile *tile, int index, size_t row) {
    const char *line = slot(tile, index);
    return tile->plan->size == 4 ? ((const float *)line)[row] : ((const double *)line)[row];
}

/* Note the rows that `where` empties, and whether the tile needs its tempering sweep. */
static void inspect_peaks(Tile *tile) {
    const fa_row_plan *plan = tile->plan;
    tile->tempered = plan->call->temperature != 1;
    if (tile->tempered && !tile->at[FA_WHERE]) return;
    if (plan->unit->all_zero(slot(tile, FA_SLOT_UNUSUAL), tile->rows)) return;
    for (size_t row = 0; row < tile->rows; row++) {
        tile->tempered |= slot_value(tile, FA_SLOT_ORIGIN, row) != 0;
        if (tile->at[FA_WHERE] && slot_value(tile, FA_SLOT_PEAK, row) == -INFINITY &&
            !keeps_any(tile, row))
            memset(slot(tile, FA_SLOT_KEPT) + row * plan->size, 0, plan->size);
    }
}

/* ---- Sweeping ---- */

/* While a sweep computes, it prefetches this tile's output and the next tile's input. In a tile
 * that is too large for that, it looks only a little ahead in both. */
static inline void aim_prefetch(fa_panel *aim, const Tile *tile, int k, size_t first) {
    const fa_row_plan *plan = tile->plan;
    const ptrdiff_t size = (ptrdiff_t)plan->size, row = plan->beside.strides[k];
    const ptrdiff_t entry = plan->entries[plan->entry_axes - 1].strides[k];
    /* Dense short rows may be taken in any order. */
    const bool dense = plan->across && entry == size && row == (ptrdiff_t)plan->length * size;
    aim->data = tile->state;
    aim->outer = 0;
    if (!tile->at[k] || (k == FA_OUT && !tile->access->resident)) return;
    if (!dense && (plan->across ? row : entry) != size) return;
    ptrdiff_t ahead = k == FA_OUT ? 0 : (ptrdiff_t)tile->rows * row;
    if (!tile->access->resident && !tile->access->direct[k])
        ahead = (ptrdiff_t)plan->piece * entry;
    else if (tile->rows * plan->length * plan->size > CACHED_TILE_BYTES)
        ahead = plan->across ? FA_MAX(2, 1024 / (ptrdiff_t)tile->width / size) * entry : 2048;
    ahead += offset_of(plan->entries, plan->entry_axes, first, k);
    aim->data = (char *)((uintptr_t)tile->at[k] + (uintptr_t)ahead);
    aim->outer = dense ? (ptrdiff_t)tile->width * size : plan->across ? entry : row;
}

static bool is_skipped(const Tile *tile, const fa_stage *stage) {
    return stage->tempers && !tile->tempered;
}

/* Take some entries of a chunk through the tile's current stage. */
static void sweep_piece(const Tile *tile, const Scratch *scratch, size_t first, size_t count,
                        char *totals) {
    const fa_row_plan *plan = tile->plan;
    const fa_program *program = plan->program;
    const fa_panel own = entries_panel(tile, scratch, first);
    fa_sweep sweep;
    sweep.count = count;
    sweep.opens = first % FA_CHUNK == 0;
    sweep.closes = (first + count) % FA_CHUNK == 0 || first + count == plan->length;
    sweep.rows = tile->rows;
    sweep.width = tile->width;
    sweep.lanes = plan->lanes;
    sweep.dropped = program->dropped;
    sweep.state = tile->state;
    sweep.totals = totals;
    sweep.lane_totals = scratch->lane_totals;
    sweep.z = tile->access->direct[FA_X] ? operand_panel(tile, FA_X, first) : own;
    sweep.w = own;
    if (program->partner)
        sweep.w = tile->access->direct[FA_PARTNER] ? operand_panel(tile, FA_PARTNER, first)
                                           : scratch_panel(tile, scratch->w, first);
    aim_prefetch(&sweep.warm[0], tile, FA_X, first);
    aim_prefetch(&sweep.warm[1], tile, FA_OUT, first);

    if (!tile->stage || !tile->access->resident) {
        if (!tile->access->direct[FA_X]) transfer(tile, FA_X, scratch, first, count);
        if (program->partner && !tile->access->direct[FA_PARTNER])
            transfer(tile, FA_PARTNER, scratch, first, count);
    }
    /* Entries that earlier stages replaced are still in scratch, or must be replaced again. */
    for (int index = 0; index <= tile->stage; index++) {
        const fa_stage *stage = &program->stages[index];
        const bool current = index == tile->stage, writes = stage->stores == FA_STORES_OUTPUT;
        if (!current && (stage->stores != FA_STORES_ENTRIES || is_skipped(tile, stage))) continue;
        if (current || !tile->access->resident) {
            const struct fa_sweeper *sweeper = &plan->unit->sweepers[stage->sweep];
            sweep.stored =
                writes && tile->access->direct[FA_OUT] ? operand_panel(tile, FA_OUT, first) : own;
            (plan->across ? sweeper->across : sweeper->along)(&sweep);
            if (writes && !tile->access->direct[FA_OUT])
                transfer(tile, FA_OUT, scratch, first, count);
        }
        sweep.z = own;
    }
}

/* The same for a whole chunk, whose totals are left in `totals`. */
static void sweep_chunk(const Tile *tile, const Scratch *scratch, size_t chunk, char *totals) {
    const size_t piece = tile->access->resident ? FA_CHUNK : tile->plan->piece;
    const size_t end = FA_MIN((chunk + 1) * FA_CHUNK, tile->plan->length);
    size_t first = chunk * FA_CHUNK;
    do sweep_piece(tile, scratch, first, FA_MIN(piece, end - first), totals);
    while ((first += piece) < end);
}

static void sweep_batch_chunk(void *context, size_t index, int worker) {
    const Tile *tile = context;
    const Scratch scratch = scratch_of(tile->job, worker);
    char *totals = tile->job->batch_totals + index * FA_MAX_PARTS * tile->job->line_bytes;
    sweep_chunk(tile, &scratch, tile->first_chunk + index, totals);
}

static void sweep_all_chunks(Tile *tile, const Scratch *scratch, const fa_stage *stage) {
    const fa_row_plan *plan = tile->plan;
    for (size_t chunk = 0; chunk < plan->chunks; chunk++) {
        char *totals = chunk ? scratch->spare_totals : scratch->totals;
        if (plan->splits_rows && chunk) {
            const size_t index = (chunk - 1) % BATCH;
            if (!index) {
                tile->first_chunk = chunk;
                fa_parallel(sweep_batch_chunk, tile, FA_MIN(BATCH, plan->chunks - chunk),
                            plan->threads);
            }
            totals = tile->job->batch_totals + index * FA_MAX_PARTS * tile->job->line_bytes;
        } else {
            sweep_chunk(tile, scratch, chunk, totals);
        }
        if (chunk && stage->parts)
            plan->unit->sweepers[stage->sweep].merge(scratch->totals, totals, tile->width);
    }
}

static void run_tile(const Job *job, const Scratch *scratch, const fa_access *access, size_t outer,
                     size_t first_row, size_t rows) {
    const fa_row_plan *plan = &job->plan;
    const size_t vector = plan->unit->vector;
    Tile tile = {.job = job, .plan = plan, .access = access, .rows = rows, .state = scratch->state};
    tile.width = (tile.rows + vector - 1) & -vector;
    for (int k = 0; k < FA_ROW_OPERANDS; k++)
        if (plan->call->operands[k].data)
            tile.at[k] = plan->call->operands[k].data +
                         (ptrdiff_t)first_row * plan->beside.strides[k] +
                         offset_of(plan->outer, plan->outer_axes, outer, k);

    plan->unit->fill(slot(&tile, FA_SLOT_TEMPERATURE), plan->call->temperature, tile.width);
    plan->unit->fill(slot(&tile, FA_SLOT_KEPT), 1, tile.width);
    transfer_slot(&tile, FA_ROW_GRAD, FA_SLOT_GRAD);
    transfer_slot(&tile, FA_ROW_PICKED, FA_SLOT_PICKED);
    for (; tile.stage < plan->program->stage_count; tile.stage++) {
        const fa_stage *stage = &plan->program->stages[tile.stage];
        if (stage->tempers) inspect_peaks(&tile);
        /* Entries that are not resident get tempered each time they are fetched. */
        if (is_skipped(&tile, stage) || (stage->tempers && !access->resident)) continue;
        sweep_all_chunks(&tile, scratch, stage);
        if (stage->finish >= 0)
            plan->unit->finishes[stage->finish](tile.state, scratch->totals, tile.width);
    }
    transfer_slot(&tile, FA_RESULT, FA_SLOT_RESULT);
    transfer_slot(&tile, FA_SIGN, FA_SLOT_SIGN);
}

static void run_share(void *context, size_t index, int worker) {
    const Job *job = context;
    const fa_row_plan *plan = &job->plan;
    const Scratch scratch = scratch_of(job, worker);
    const size_t first = index * job->share, end = FA_MIN(first + job->share, plan->tiles);
    size_t outer = first / plan->tiles_beside, beside = first % plan->tiles_beside;
    for (size_t tile = first; tile < end; tile++) {
        const size_t row = beside * plan->tile_rows, even = plan->even_rows;
        if (row < even)
            run_tile(job, &scratch, &plan->even, outer, row, FA_MIN(plan->tile_rows, even - row));
        else
            run_tile(job, &scratch, &plan->ragged, outer, even, plan->beside.length - even);
        if (++beside == plan->tiles_beside) beside = 0, outer++;
    }
}

static fastact_status run_job(Job *job) {
    const fa_row_plan *plan = &job->plan;
    Scratch measured;
    job->line_bytes = FA_ROUND_UP(plan->tile_rows * plan->size, FA_CACHE_LINE);
    job->worker_bytes = lay_out(&measured, job, 0);
    const size_t workers = (size_t)plan->threads * job->worker_bytes;
    const size_t batch = plan->splits_rows ? BATCH * FA_MAX_PARTS * job->line_bytes : 0;
    char *allocation = malloc(workers + batch + FA_CACHE_LINE);
    if (!allocation) return FASTACT_NO_MEMORY;
    job->memory = allocation + -(uintptr_t)allocation % FA_CACHE_LINE;
    job->batch_totals = job->memory + workers;

    const int threads = plan->splits_rows ? 1 : plan->threads;
    job->share = threads == 1 ? plan->tiles : FA_CEIL_DIV(plan->tiles, 16 * (size_t)threads);
    fa_parallel(run_share, job, FA_CEIL_DIV(plan->tiles, job->share), threads);
    free(allocation);
    return FASTACT_OK;
}

fastact_status fa_rows(const fa_program *program, const fa_row_call *call) {
    const fa_float_mode mode = fa_enter_float_mode();
    Job job;
    fa_plan_rows(&job.plan, program, call);
    const fastact_status status = job.plan.tiles ? run_job(&job) : FASTACT_OK;
    fa_leave_float_mode(mode);
    return status;
}
