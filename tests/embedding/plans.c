/* plans DTYPE AXES LENGTH... STRIDE...: prints in words how softmax is planned for that layout of x
 * and out, on three threads. There is a line for each vector width in the library.
 *
 * This stands in for rows/run.c, so nothing runs and the arrays need not exist. */
#include <stdio.h>

#include "plan.h"

static int parts;

size_t fa_scratch_bytes(const fa_plan *plan) { return 0; }

static void say(bool holds, const char *word) {
    if (holds) printf(" %s", word);
}

void fa_run_plan(const fa_plan *plan, char *scratch) {
    say(parts, "two-parts");
    if (parts++) return;
    const bool flat = plan->flat & FA_BIT(FA_X), direct = plan->direct & FA_BIT(FA_X);
    printf("%zu lanes:", plan->routines->vector);
    say(plan->lanes == 1, "short");
    say(true, plan->across ? "across" : "along");
    say(true, direct ? "direct" : flat ? "copied" : "scattered");
    say(plan->inner_rows > 1, "stacked");
    say(plan->pieces > 1, plan->held ? "pieces held" : "pieces refetched");
    say(plan->threads > 1, plan->shares_pieces ? "shared" : "threaded");
}

int main(int argc, char **argv) {
    const int ndim = (argc - 3) / 2;
    ptrdiff_t numbers[2 * FASTACT_MAX_DIMS];
    for (int k = 0; k < 2 * ndim; k++) numbers[k] = atol(argv[3 + k]);
    const fastact_row_call call = {
        .dtype = atoi(argv[1]),
        .ndim = ndim,
        .shape = numbers,
        .axes = (uint64_t)atoi(argv[2]),
        .temperature = 1,
        .x = {(void *)(1ul << 32), numbers + ndim},
        .out = {(void *)(2ul << 32), numbers + ndim},
    };
    const fastact_api *api = fastact_get_api(FASTACT_API_VERSION);
    api->set_num_threads(3);
    for (int backend = 0; backend < FA_NUMBA; backend++) {
        if (!fa_row_units[backend][0]) continue;
        fa_set_default_backend(backend);
        parts = 0;
        if (api->rows(FASTACT_SOFTMAX, &call) != FASTACT_OK) return 1;
        puts("");
    }
    return 0;
}
