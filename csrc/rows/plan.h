/* How a row call is cut into tiles of neighbouring rows, and where their entries are meanwhile. */
#ifndef FA_PLAN_H
#define FA_PLAN_H

#include "core.h"

#define FA_OUTPUTS (FA_BIT(FA_OUT) | FA_BIT(FA_RESULT) | FA_BIT(FA_SIGN))

typedef struct {
    const fa_row_call *call;
    unsigned present; /* The call's operands. */
    const fa_program *program;
    const fa_row_routines *routines;
    const fa_row_unit *unit; /* For its movers. */
    size_t size;             /* Of the working type. */
    int partner;             /* An operand, or -1. */
    char *data[FA_MAX_OPERANDS];

    /* Merged axes, slowest first. A tile has part of rows[beside], and all of the faster ones. */
    fa_axis *entries, *rows;
    int entry_axes, row_axes, beside;
    size_t length, pieces, lanes;
    size_t inner_rows, tile_length, tiles_beside, tiles;
    bool merges;        /* A row is several pieces, or has a summary. */
    bool across, fused; /* If fused, three pieces are on their way at once. */

    /* For each operand that is a matrix over a tile, its strides as the walk sees them. Those that
     * are `direct` too need no copy, and the walk can transpose short rows that are `turnable`. */
    unsigned flat, direct, turnable;
    ptrdiff_t outer[FA_MAX_OPERANDS], inner[FA_MAX_OPERANDS];

    /* The entries and their partners may need a buffer, and the output may serve as the first. A
     * row of several pieces is `held` whole, or else fetched again to be finished. */
    bool alters; /* The survey stores the entries with their bias and mask. */
    bool buffers_z, buffers_w, z_in_output, held;
    size_t buffer_pitch, buffer_bytes;

    bool prefetches;
    int threads;
    bool shares_pieces; /* The threads share each tile, instead of taking whole ones. */
} fa_plan;

static inline bool fa_has(const fa_plan *plan, int k) { return plan->present >> k & 1; }

static inline bool fa_writes(const fa_plan *plan, int k) {
    return (plan->present & FA_OUTPUTS ? FA_OUTPUTS : FA_BIT(FA_SUMMARY)) >> k & 1;
}

/* `parts[0]` has its members up to `partner` set. Returns how many parts there are: rows that do
 * not fill a vector may be a part of their own. */
int fa_plan_rows(fa_plan parts[2]);

/* A tile, or some entries of its rows. */
typedef struct {
    char *at[FA_MAX_OPERANDS];
    size_t beside, rows;
} fa_tile;

fa_tile fa_tile_at(const fa_plan *plan, size_t index);
/* Fill `lines` with `count` entries of an input from entry `first`, or put them into an output. An
 * operand with a value per row has one entry. */
void fa_move(const fa_plan *plan, const fa_tile *tile, int k, fa_lines lines, size_t first,
             size_t count);
/* The same for each row's labelled entry of x or the output. `spare` has 8 bytes for each row. One
 * that `where` drops is -infinity in x, and stays as it is in the output. */
void fa_move_labelled(const fa_plan *plan, const fa_tile *tile, int k, char *line, char *spare);

/* The bytes of scratch that a plan needs, and running it with them. */
size_t fa_scratch_bytes(const fa_plan *plan);
void fa_run_plan(const fa_plan *plan, char *scratch);

#endif
