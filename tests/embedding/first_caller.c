/* Calls two elementwise kernels and then every row function of 0.1.0's header, in its order, and
 * prints a line for each. */
#include <stdio.h>
#include <stdlib.h>

#include "fastact.h"

static const double x[] = {-1, 0, 2, 3, 1, -2}, grad[] = {1, -2, 4, 0.5, 3, -1}, row_grad[] = {2, -3};
static const unsigned char where[] = {1, 0, 1, 1, 1, 1};
static const int64_t labels[] = {2, 1};
static double out[6], signs[2];

static void show(fastact_status status, int count) {
    if (status != FASTACT_OK) exit(1);
    for (int i = 0; i < count; i++) printf("%.17g%c", out[i], i + 1 < count ? ' ' : '\n');
}

int main(void) {
    const fastact_api *api = fastact_get_api(FASTACT_API_VERSION);
    api->set_num_threads(2);
    if (api->get_num_threads() != 2 || !*api->message(FASTACT_OVERLAP)) return 1;
    show(api->map(api->find("sigmoid"), FASTACT_FLOAT64, 6, x, out), 6);
    const fastact_input inputs[] = {{x, sizeof *x}, {&(double){0.25}, 0}};
    const fastact_output output = {out, sizeof *out};
    show(api->apply(api->find("leaky_relu"), FASTACT_FLOAT64, 6, inputs, 2, &output, 1), 6);

    const fastact_row_call bare = {FASTACT_FLOAT64, 2, (ptrdiff_t[]){2, 3}, 2, 1, .x = {x}};
    fastact_row_call plain = bare, call;
    plain.out.data = out;
    fastact_row_call fused = plain;
    fused.bias.data = grad, fused.where.data = where, fused.temperature = 2;

    show(api->rows(FASTACT_SOFTMAX, &fused), 6);
    show(api->rows(FASTACT_LOG_SOFTMAX, &fused), 6);
    call = fused, call.out.data = NULL, call.b.data = grad, call.result.data = out, call.sign.data = signs;
    show(api->rows(FASTACT_LOGSUMEXP, &call), 2);
    call = bare, call.labels.data = labels, call.result.data = out;
    show(api->rows(FASTACT_SOFTMAX_CROSS_ENTROPY, &call), 2);
    call = fused, call.grad.data = grad;
    show(api->rows(FASTACT_SOFTMAX_BACKWARD, &call), 6);
    show(api->rows(FASTACT_LOG_SOFTMAX_BACKWARD, &call), 6);
    call = fused, call.row_grad.data = row_grad;
    show(api->rows(FASTACT_LOGSUMEXP_BACKWARD, &call), 6);
    call = plain, call.row_grad.data = row_grad, call.labels.data = labels;
    show(api->rows(FASTACT_SOFTMAX_CROSS_ENTROPY_BACKWARD, &call), 6);
    call = plain, call.grad.data = grad, call.x.data = (double[]){0.25, 0.25, 0.5, 0, 1, 0};
    show(api->rows(FASTACT_SOFTMAX_BACKWARD_FROM_OUTPUT, &call), 6);
    call.x.data = (double[]){-1, -2, -0.75, -3, -0.25, -1.5};
    show(api->rows(FASTACT_LOG_SOFTMAX_BACKWARD_FROM_OUTPUT, &call), 6);
    return 0;
}
