/* How a row call is cut into tiles: a few neighbouring rows that go through a program together. */
#ifndef FA_ROW_PLAN_H
#define FA_ROW_PLAN_H

#include "core.h"

/* Where a tile's sweeps find their entries. */
typedef struct {
    bool direct[FA_ROW_GRAD]; /* They can use the operand where it lies. */
    bool in_output;           /* The output serves as scratch. */
    /* Scratch holds whole rows. Otherwise it holds a piece, which every sweep fetches afresh. */
    bool resident;
} fa_access;

typedef struct {
    const fa_program *program;
    const fa_row_call *call;
    const fa_row_unit *unit;
    size_t size; /* Of the working type. */

    /* Merged axes, slowest first. `entries` run along a row. Tiles lie side by side on `beside`,
     * and that repeats for each index of `outer`. */
    fa_axis entries[FASTACT_MAX_DIMS], outer[FASTACT_MAX_DIMS], beside;
    int entry_axes, outer_axes;
    size_t length, chunks, lanes;
    size_t tile_rows, tiles_beside, tiles;

    bool across; /* Vector lanes hold different rows, not neighbouring entries. */
    /* Going across, only whole vectors can be used in place. The rows on `beside` after the first
     * `even_rows` then make one ragged tile, which goes through scratch. */
    size_t even_rows;
    fa_access even, ragged;
    size_t piece;         /* Entries of each row that a sweep takes at once, if not resident. */
    size_t pitch;         /* Going along: bytes from row to row in scratch. */
    size_t scratch_bytes; /* For a tile's entries, and again for their partners. */
    int threads;
    bool splits_rows; /* The threads share a tile's chunks, instead of taking whole tiles. */
} fa_row_plan;

void fa_plan_rows(fa_row_plan *plan, const fa_program *program, const fa_row_call *call);

#endif
