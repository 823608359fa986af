/* Takes the pieces of a plan through the phases of its program, three pieces at a time. */
#include "plan.h"

/* Pieces whose summaries are made side by side before they are merged in order. */
#define BATCH 128
/* How far the prefetches run ahead along a row. */
#define AHEAD_BYTES 4096

/* A piece on its way, with memory of its own. */
typedef struct {
    fa_piece piece;
    fa_tile tile;
    size_t first; /* Its first entry. */
    char *z, *w, *summary, *labelled;
    const char *w_source; /* With `w_rows`: what was last copied into w. */
    size_t w_rows;
} Slot;

/* One thread's memory. `whole` stands for a tile whose rows have several pieces. */
typedef struct {
    Slot slots[FA_PHASES], whole;
    char *b, *bias, *where, *summaries;
    size_t summary_bytes, summary_count;
} Worker;

/* ---- Memory ---- */

static char *take(uintptr_t *cursor, size_t bytes) {
    char *start = (char *)*cursor;
    *cursor += FA_ROUND_UP(bytes, FA_CACHE_LINE);
    return start;
}

/* Divide the memory from `cursor` among a worker's parts, and return where it ends. */
static uintptr_t lay_out(Worker *worker, const fa_plan *plan, uintptr_t cursor) {
    const size_t vector = plan->routines->vector;
    const size_t rows = plan->tile_length * plan->inner_rows;
    const size_t line = ((rows + vector - 1) & -vector) * plan->size;
    const __typeof__(plan->program->slots[0]) slots = plan->program->slots[plan->call->working];
    const bool tempered = fa_has(plan, FA_TEMPERATURE), several = plan->merges;
    const unsigned copied = plan->present & ~plan->direct;
    worker->summary_bytes = (size_t)slots.summary * line;
    const bool relates = several && plan->program->keeps_terms, keeps_all = relates && plan->held;
    worker->summary_count = !several ? 0 : keeps_all ? plan->pieces : FA_MIN(plan->pieces, BATCH);
    worker->summaries = take(&cursor, worker->summary_count * worker->summary_bytes);
    worker->b =
        take(&cursor, (copied & plan->program->extras) >> FA_B & 1 ? plan->buffer_bytes : 0);
    worker->bias = take(&cursor, copied >> FA_BIAS & 1 ? plan->buffer_bytes : 0);
    worker->where = take(&cursor, copied >> FA_WHERE & 1 ? plan->buffer_bytes : 0);
    char *work = take(&cursor, (size_t)slots.summary * plan->lanes *
                                   (plan->across ? line : vector * plan->size));
    char *numbers = take(&cursor, 3 * vector * plan->size);
    char *heat = take(&cursor, tempered ? 0 : (size_t)slots.heat * vector * plan->size);

    const size_t moving = !plan->fused ? 1 : FA_MIN(plan->tiles * plan->pieces, FA_PHASES);
    for (size_t s = 0; s < moving + several; s++) {
        Slot *slot = s < moving ? &worker->slots[s] : &worker->whole;
        const size_t buffer = plan->held == (s == moving) ? plan->buffer_bytes : 0;
        slot->z = take(&cursor, plan->buffers_z && !plan->z_in_output ? buffer : 0);
        slot->w = take(&cursor, plan->buffers_w ? buffer : 0);
        slot->summary = take(&cursor, worker->summary_bytes);
        fa_piece *piece = memset(&slot->piece, 0, sizeof *piece);
        piece->lanes = (ptrdiff_t)plan->lanes;
        piece->slots = slots.summary;
        piece->numbers = numbers;
        piece->work = work;
        piece->heat = tempered ? take(&cursor, (size_t)slots.heat * line) : heat;
        piece->heat_step = tempered;
        piece->summary = slot->summary;
        piece->frame = take(&cursor, (size_t)slots.frame * line);
        piece->shares = take(&cursor, (size_t)slots.shares * line);
        piece->conclusion = take(&cursor, (size_t)slots.conclusion * line);
        piece->ratio = relates ? take(&cursor, (size_t)slots.ratio * line) : NULL;
        piece->temperature = take(&cursor, line);
        piece->row_grad = take(&cursor, fa_has(plan, FA_ROW_GRAD) ? line : 0);
        piece->picked = take(&cursor, fa_has(plan, FA_LABELS) ? line : 0);
        slot->labelled = take(&cursor, fa_has(plan, FA_LABELS) ? rows * sizeof(double) : 0);
        slot->w_source = NULL;
        piece->result = take(&cursor, line);
        piece->sign = take(&cursor, line);
    }
    return cursor;
}

static void set_up(Worker *worker, const fa_plan *plan) {
    lay_out(worker, plan, (uintptr_t)worker + FA_ROUND_UP(sizeof *worker, FA_CACHE_LINE));
    fa_piece *piece = &worker->slots[0].piece;
    const fa_row_call *call = plan->call;
    const size_t size = plan->size, bytes = plan->routines->vector * size;
    for (size_t at = 0; at < bytes; at += size) {
        fa_put(piece->temperature + at, size, call->temperature);
        fa_put(piece->numbers + at, size, call->scale);
        fa_put(piece->numbers + bytes + at, size, call->weight);
        fa_put(piece->numbers + 2 * bytes + at, size, 0);
    }
    piece->rows = 1;
    if (call->weight != 1) plan->routines->weigh(piece, NULL, NULL);
    if (!fa_has(plan, FA_TEMPERATURE)) plan->routines->heat(piece, NULL, NULL);
}

/* ---- One piece ---- */

static void move_line(const fa_plan *plan, const Slot *slot, int k, char *line) {
    if (fa_has(plan, k)) fa_move(plan, &slot->tile, k, (fa_lines){line, 0}, 0, 1);
}

/* Between a block and an operand that has a row's `slots` side by side. */
static void move_block(const fa_plan *plan, const Slot *slot, int k, char *block, size_t slots) {
    const size_t bytes = plan->routines->vector * plan->size;
    const fa_lines line = {slot->piece.sign, (ptrdiff_t)bytes};
    const size_t vectors = FA_CEIL_DIV(slot->tile.rows, plan->routines->vector);
    fa_tile tile = slot->tile;
    for (size_t j = 0; j < slots; j++, tile.at[k] += plan->size) {
        const fa_panel panel = {block + j * bytes, slots * bytes, plan->size, plan->call->working};
        if (fa_writes(plan, k)) plan->unit->gather(line, &panel, vectors, plan->routines->vector);
        fa_move(plan, &tile, k, line, 0, 1);
        if (!fa_writes(plan, k)) plan->unit->scatter(line, &panel, vectors, plan->routines->vector);
    }
}

/* Take up a tile, with what the caller has for each of its rows. */
static void open_tile(const fa_plan *plan, Slot *slot, size_t index) {
    slot->tile = fa_tile_at(plan, index);
    slot->piece.rows = (ptrdiff_t)slot->tile.rows;
    move_line(plan, slot, FA_ROW_GRAD, slot->piece.row_grad);
    if (fa_has(plan, FA_SHARES)) move_block(plan, slot, FA_SHARES, slot->piece.shares, 3);
    move_line(plan, slot, FA_TEMPERATURE, slot->piece.temperature);
    if (fa_has(plan, FA_TEMPERATURE)) plan->routines->heat(&slot->piece, NULL, NULL);
}

static void conclude(const fa_plan *plan, Slot *slot) {
    plan->routines->conclude(&slot->piece, NULL, NULL);
    move_line(plan, slot, FA_RESULT, slot->piece.result);
    move_line(plan, slot, FA_SIGN, slot->piece.sign);
}

/* Pick the labelled entries of x before the sums can replace them, or put in those of the output.
 */
static void move_labelled(const fa_plan *plan, const Slot *slot, int k) {
    char *line = k == FA_X ? slot->piece.picked : slot->piece.sign;
    if (fa_has(plan, FA_LABELS) && plan->call->operands.dtypes[FA_LABELS] == FA_INT64)
        fa_move_labelled(plan, &slot->tile, k, line, slot->labelled);
    else if (k == FA_X)
        move_line(plan, slot, FA_LABELS, line);
}

/* Where the walk finds operand k: in the caller's memory, or else in `buffer`. */
static fa_lines reach(const fa_plan *plan, const Slot *slot, int k, fa_lines buffer, bool fetch) {
    if (plan->direct >> k & 1) {
        const ptrdiff_t entry = plan->across ? plan->outer[k] : plan->inner[k];
        return (fa_lines){slot->tile.at[k] + (ptrdiff_t)slot->first * entry, plan->outer[k]};
    }
    if (fetch) fa_move(plan, &slot->tile, k, buffer, slot->first, (size_t)slot->piece.count);
    return buffer;
}

/* What to prefetch of operand k while a piece is summed: for an input, what will be surveyed next.
 * Rows that lie end to end may be prefetched in any order. */
static fa_lines warm(const fa_plan *plan, const Slot *slot, int k, size_t tiles_on) {
    const ptrdiff_t size = (ptrdiff_t)fa_itemsize(plan->call->operands.dtypes[k]),
                    rows = slot->piece.rows;
    if (!(plan->flat >> k & 1)) return (fa_lines){slot->piece.work, 0};
    const ptrdiff_t entry = plan->across ? plan->outer[k] : plan->inner[k];
    const ptrdiff_t row = plan->across ? plan->inner[k] : plan->outer[k];
    const ptrdiff_t step = plan->pieces > 1 ? FA_PIECE * entry : rows * row;
    const ptrdiff_t ahead = (ptrdiff_t)slot->first * entry + (ptrdiff_t)tiles_on * step +
                            (plan->across ? 0 : AHEAD_BYTES);
    char *at = (char *)((uintptr_t)slot->tile.at[k] + (uintptr_t)ahead);
    if (plan->inner[k] == size) return (fa_lines){at, plan->outer[k]};
    const ptrdiff_t run = plan->across ? slot->piece.count : rows;
    if (plan->outer[k] == size && plan->inner[k] == run * size)
        return (fa_lines){at, (plan->across ? rows : slot->piece.count) * size};
    return (fa_lines){slot->piece.work, 0};
}

/* Say where the piece's entries are. `owner` has the buffers. */
static void open_piece(const fa_plan *plan, Worker *worker, Slot *slot, const Slot *owner,
                       size_t index, bool fetch) {
    fa_piece *piece = &slot->piece;
    const ptrdiff_t pitch = (ptrdiff_t)plan->buffer_pitch;
    slot->first = index * FA_PIECE;
    piece->count = (ptrdiff_t)(index + 1 < plan->pieces ? FA_PIECE : plan->length - slot->first);
    const size_t offset =
        owner == slot ? 0 : slot->first * (plan->across ? plan->buffer_pitch : plan->size);
    const bool has_z = plan->buffers_z && !plan->z_in_output;
    fa_lines z = {has_z ? owner->z + offset : NULL, pitch};
    const fa_lines w = {plan->buffers_w ? owner->w + offset : NULL, pitch};
    if (fa_has(plan, FA_OUT)) piece->out = reach(plan, slot, FA_OUT, z, false);
    if (plan->z_in_output) z = piece->out;
    const unsigned turned = slot->tile.rows & (plan->routines->vector - 1) ? 0 : plan->turnable;
    piece->x_turned = turned >> FA_X & 1;
    piece->out_turned = turned >> FA_OUT & 1;
    if (piece->out_turned) piece->out = (fa_lines){slot->tile.at[FA_OUT], plan->inner[FA_OUT]};
    piece->x = piece->x_turned ? (fa_lines){slot->tile.at[FA_X], plan->inner[FA_X]}
                               : reach(plan, slot, FA_X, z, fetch);
    if (plan->partner >=
        0) { /* One that all tiles share is copied once, unless a mask changes it. */
        const char *source =
            plan->merges || fa_has(plan, FA_WHERE) ? NULL : slot->tile.at[plan->partner];
        const bool there = source && source == slot->w_source && slot->tile.rows <= slot->w_rows;
        piece->partner = reach(plan, slot, plan->partner, w, fetch && !there);
        slot->w_source = source, slot->w_rows = slot->tile.rows;
    }
#define SPREAD(name, k, pitch)                                                      \
    piece->name = reach(plan, slot, k, (fa_lines){worker->name, pitch},             \
                        fetch || plan->program->extras >> k & 1), /* Never held. */ \
        piece->name##_step = !(plan->direct >> k & 1) || plan->inner[k]
    if (fa_has(plan, FA_B) && plan->partner != FA_B) SPREAD(b, FA_B, pitch);
    if (fa_has(plan, FA_BIAS)) SPREAD(bias, FA_BIAS, pitch);
    if (fa_has(plan, FA_WHERE)) SPREAD(where, FA_WHERE, pitch / (ptrdiff_t)plan->size);
    piece->z = plan->alters || piece->x_turned ? z : piece->x;
    piece->w = piece->where.at ? w : piece->partner;
    piece->terms = z;
    if (!plan->prefetches) return;
    piece->warm_in = warm(plan, slot, FA_X, 1);
    if (fa_has(plan, FA_OUT)) piece->warm_out = warm(plan, slot, FA_OUT, 0);
}

/* Run each phase that has a piece: in one loop, as far as the pieces have one shape. */
static void walk(const fa_plan *plan, Slot *const slots[FA_PHASES]) {
    static fa_piece none;
    fa_routine *const *walks = plan->routines->walks[!plan->across];
    fa_piece *pieces[FA_PHASES], *const main = slots[FA_SUM] ? &slots[FA_SUM]->piece : &none;
    for (int phase = 0; phase < FA_PHASES; phase++) {
        fa_piece *piece = pieces[phase] = slots[phase] ? &slots[phase]->piece : &none;
        if (piece == &none || phase == FA_SUM ||
            (piece->rows == main->rows && piece->count == main->count &&
             !(phase == FA_FINISH && piece->ratio)))
            continue;
        walks[phase](piece, piece, piece);
        pieces[phase] = &none;
    }
    if (main != &none) walks[FA_SUM](pieces[FA_SURVEY], main, pieces[FA_FINISH]);
}

/* ---- Many pieces ---- */

/* Either whole tiles, or the pieces of `owner->whole`. */
typedef struct {
    const fa_plan *plan;
    char *scratch;
    size_t worker_bytes;
    Worker *owner;
    bool runs[FA_PHASES];
    size_t first, end, share;
} Stream;

static Worker *worker_at(const Stream *stream, int index) {
    return (Worker *)(stream->scratch + (size_t)index * stream->worker_bytes);
}

static char *summary_of(const Worker *owner, size_t index) {
    return owner->summaries + index % owner->summary_count * owner->summary_bytes;
}

static void begin(const Stream *stream, Worker *worker, Slot *slot, size_t index) {
    const fa_plan *plan = stream->plan;
    if (!stream->owner) {
        open_tile(plan, slot, index);
        open_piece(plan, worker, slot, slot, 0, true);
        return;
    }
    const Slot *whole = &stream->owner->whole;
    slot->tile = whole->tile;
    slot->piece.rows = whole->piece.rows;
    slot->piece.heat = whole->piece.heat;
    slot->piece.conclusion = whole->piece.conclusion;
    slot->piece.summary =
        plan->held || !stream->runs[FA_FINISH] ? summary_of(stream->owner, index) : slot->summary;
    open_piece(plan, worker, slot, plan->held ? whole : slot, index, stream->runs[FA_SURVEY]);
}

/* Take up to three pieces one phase further. */
static void advance(const Stream *stream, Slot *survey, Slot *sum, Slot *finish) {
    const fa_plan *plan = stream->plan;
    if (!stream->runs[FA_SURVEY]) survey = NULL;
    if (!stream->runs[FA_SUM]) sum = NULL;
    if (!stream->runs[FA_FINISH]) finish = NULL;
    if (finish && stream->owner) {
        finish->piece.shifted = stream->owner->whole.piece.shifted;
        if (finish->piece.ratio)
            plan->routines->relate(&finish->piece, &stream->owner->whole.piece, NULL);
    }
    walk(plan, (Slot *[]){survey, sum, finish});
    if (survey) plan->routines->locate(&survey->piece, NULL, NULL);
    if (survey && !stream->owner) move_labelled(plan, survey, FA_X);
    for (int left = sum && plan->program->refines ? FA_RETRIES : 0; left; left--) {
        plan->routines->refine(&sum->piece, NULL, NULL);
        if (!sum->piece.unsettled) break;
        walk(plan, (Slot *[]){NULL, sum, NULL});
    }
    if (sum && !stream->owner) conclude(plan, sum);
    if (finish && !(plan->direct & FA_BIT(FA_OUT)) && !finish->piece.out_turned)
        fa_move(plan, &finish->tile, FA_OUT, finish->piece.out, finish->first,
                (size_t)finish->piece.count);
    if (finish && !stream->owner) move_labelled(plan, finish, FA_OUT);
}

static void run_share(void *context, size_t share, int worker_index) {
    const Stream *stream = context;
    Worker *worker = worker_at(stream, worker_index);
    const size_t first = stream->first + share * stream->share,
                 end = FA_MIN(first + stream->share, stream->end);
    Slot *summed = NULL, *surveyed = NULL, *slot = worker->slots;
    for (size_t index = first; index < end; index++) {
        begin(stream, worker, slot, index);
        advance(stream, slot, surveyed, summed);
        if (!stream->plan->fused) {
            advance(stream, NULL, slot, NULL);
            advance(stream, NULL, NULL, slot);
        } else {
            summed = surveyed, surveyed = slot;
            slot = slot == &worker->slots[FA_PHASES - 1] ? worker->slots : slot + 1;
        }
    }
    if (surveyed) advance(stream, NULL, surveyed, summed);
    if (surveyed) advance(stream, NULL, NULL, surveyed);
}

/* `threads` is 1 where the caller is itself the worker `own`. */
static void share_out(Stream *stream, size_t first, size_t end, fa_task *task, int threads,
                      int own) {
    stream->first = first;
    stream->end = end;
    const size_t shares = (stream->owner ? 2 : 8) * (size_t)threads;
    stream->share = threads == 1 ? end - first : FA_CEIL_DIV(end - first, shares);
    if (threads == 1)
        task(stream, 0, own);
    else
        fa_parallel(task, stream, FA_CEIL_DIV(end - first, stream->share), threads);
}

/* Summarise the pieces of each tile, merge those, and finish each piece. */
static void run_long_rows(void *context, size_t share, int worker_index) {
    const Stream *tiles = context;
    const fa_plan *plan = tiles->plan;
    const int threads = plan->shares_pieces ? plan->threads : 1;
    Worker *owner = worker_at(tiles, worker_index);
    fa_piece *whole = &owner->whole.piece;
    const bool given = fa_has(plan, FA_SUMMARY) && !fa_writes(plan, FA_SUMMARY);
    const size_t last = FA_MIN((share + 1) * tiles->share, tiles->end);
    for (size_t tile = share * tiles->share; tile < last; tile++) {
        Stream pieces = *tiles;
        pieces.owner = owner;
        pieces.runs[FA_FINISH] = false;
        open_tile(plan, &owner->whole, tile);
        move_labelled(plan, &owner->whole, FA_X);
        for (size_t first = 0; first < plan->pieces && !given; first += owner->summary_count) {
            const size_t end = FA_MIN(first + owner->summary_count, plan->pieces);
            share_out(&pieces, first, end, run_share, threads, worker_index);
            if (!first) memcpy(whole->summary, owner->summaries, owner->summary_bytes);
            for (size_t index = FA_MAX(first, 1); index < end; index++)
                plan->routines->merge(whole, &(fa_piece){.summary = summary_of(owner, index)},
                                      NULL);
        }
        if (fa_has(plan, FA_SUMMARY))
            move_block(plan, &owner->whole, FA_SUMMARY, whole->summary,
                       (size_t)plan->program->slots[plan->call->working].summary);
        plan->routines->locate(whole, NULL, NULL);
        conclude(plan, &owner->whole);
        if (!fa_has(plan, FA_OUT)) continue;
        pieces.runs[FA_SURVEY] = !plan->held;
        pieces.runs[FA_SUM] = !plan->held && plan->program->keeps_terms;
        pieces.runs[FA_FINISH] = true;
        share_out(&pieces, 0, plan->pieces, run_share, threads, worker_index);
        move_labelled(plan, &owner->whole, FA_OUT);
    }
}

static size_t worker_bytes(const fa_plan *plan) {
    Worker measured;
    return lay_out(&measured, plan, FA_ROUND_UP(sizeof measured, FA_CACHE_LINE));
}

size_t fa_scratch_bytes(const fa_plan *plan) { return (size_t)plan->threads * worker_bytes(plan); }

void fa_run_plan(const fa_plan *plan, char *scratch) {
    Stream tiles = {.plan = plan, .scratch = scratch, .runs = {true, true, fa_has(plan, FA_OUT)}};
    if (plan->threads > 1) tiles.worker_bytes = worker_bytes(plan);
    for (int index = 0; index < plan->threads; index++) set_up(worker_at(&tiles, index), plan);
    share_out(&tiles, 0, plan->tiles, plan->merges ? run_long_rows : run_share,
              plan->shares_pieces ? 1 : plan->threads, 0);
}
