/* Turns two rows of scores into probabilities, with no Python. From the top folder:
 *
 *     make library
 *     cc examples/c/classify.c -Ibuild/library build/library/libfastact.a -lm -pthread -o classify
 */
#include <stdio.h>
#include <stdlib.h>

#include "fastact.h"

enum { ROWS = 2, CLASSES = 3 };

static const fastact_api *api;

static void check(fastact_status status) {
    if (status == FASTACT_OK) return;
    fprintf(stderr, "fastact: %s\n", api->message(status));
    exit(EXIT_FAILURE);
}

int main(void) {
    api = fastact_get_api(FASTACT_API_VERSION);
    if (!api) {
        fputs("libfastact is older than its header\n", stderr);
        return EXIT_FAILURE;
    }

    float scores[ROWS][CLASSES] = {{-1, 0, 2}, {1000, 1001, -1000}}, probabilities[ROWS][CLASSES];
    check(api->map(api->find("gelu"), FASTACT_FLOAT32, ROWS * CLASSES, scores, scores));

    const fastact_row_call call = {
        .dtype = FASTACT_FLOAT32,
        .ndim = 2,
        .shape = (ptrdiff_t[]){ROWS, CLASSES},
        .axes = 1 << 1,
        .temperature = 1,
        .x.data = scores,
        .out.data = probabilities,
    };
    check(api->rows(FASTACT_SOFTMAX, &call));

    for (int row = 0; row < ROWS; row++)
        for (int k = 0; k < CLASSES; k++)
            printf("%.6f%c", probabilities[row][k], k < CLASSES - 1 ? ' ' : '\n');
    return EXIT_SUCCESS;
}
