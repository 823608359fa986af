/* How a row call is cut into tiles: a few neighbouring rows that go through a program together. */
#ifndef FA_ROW_PLAN_H
#define FA_ROW_PLAN_H

#include "core.h"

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
    bool direct[FA_ROW_OPERANDS]; /* Sweeps can use the operand where it lies. */
    /* Scratch holds whole rows. Otherwise it holds a chunk, which every sweep fetches afresh. */
    bool resident;
    size_t pitch;         /* Going along: bytes from row to row in scratch. */
    size_t scratch_bytes; /* For a tile's entries, and again for their partners. */
    int threads;
    bool splits_rows; /* The threads share a tile's chunks, instead of taking whole tiles. */
} fa_row_plan;

void fa_plan_rows(fa_row_plan *plan, const fa_program *program, const fa_row_call *call);

#endif
