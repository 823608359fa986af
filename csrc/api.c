/* The table in fastact.h. The rest of the core trusts its arguments, so this checks them all. */
#include <stdlib.h>

#include "core.h"

/* ---- Operands ---- */

typedef struct {
    const void *data; /* NULL if absent. */
    const ptrdiff_t *strides;
    size_t size;
    bool written;
    uint64_t flat; /* Axes that it does not have. */
    intptr_t low, high;
} View;

static bool spans(const View *view, const ptrdiff_t *shape, int d) {
    return shape[d] != 1 && !(view->flat >> d & 1);
}

/* Find its range of addresses. Returns whether it has one, and is aligned. */
static bool measure(View *view, int ndim, const ptrdiff_t *shape) {
    uintptr_t offsets = (uintptr_t)view->data;
    bool empty = false;
    view->low = (intptr_t)view->data;
    view->high = view->low + (intptr_t)view->size;
    for (int d = 0; d < ndim; d++) {
        if (!spans(view, shape, d)) continue;
        intptr_t reach, *end = view->strides[d] < 0 ? &view->low : &view->high;
        if (view->strides[d] == PTRDIFF_MIN ||
            __builtin_mul_overflow(FA_MAX(shape[d] - 1, 0), view->strides[d], &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
        offsets |= (uintptr_t)view->strides[d];
        empty |= !shape[d];
    }
    if (empty) view->low = view->high = 0;
    return !(offsets & (view->size - 1));
}

/* Whether each axis steps over all the faster ones, so that no element comes twice. */
static bool is_nested(const View *view, int ndim, const ptrdiff_t *shape) {
    for (int d = 0; d < ndim; d++) {
        if (!spans(view, shape, d)) continue;
        const size_t step = (size_t)labs(view->strides[d]);
        size_t inside = view->size;
        for (int e = 0; e < ndim; e++)
            if (e != d && spans(view, shape, e) && (size_t)labs(view->strides[e]) <= step)
                inside += (size_t)labs(view->strides[e]) * (size_t)(shape[e] - 1);
        if (step < inside) return false;
    }
    return true;
}

static bool coincide(const View *a, const View *b, int ndim, const ptrdiff_t *shape) {
    bool same = a->data == b->data && a->size == b->size && a->flat == b->flat;
    for (int d = 0; d < ndim; d++) same &= !spans(a, shape, d) || a->strides[d] == b->strides[d];
    return same;
}

static fastact_status check_views(View *views, int count, int ndim, const ptrdiff_t *shape) {
    const View *end = views + count;
    for (View *view = views; view < end; view++)
        if (view->data && !measure(view, ndim, shape)) return FASTACT_BAD_LAYOUT;
    for (const View *output = views; output < end; output++) {
        if (!output->data || !output->written || output->low == output->high) continue;
        if (!is_nested(output, ndim, shape)) return FASTACT_OVERLAP;
        for (const View *other = views; other < end; other++)
            if (other != output && other->data && other->low < output->high &&
                output->low < other->high &&
                (other->written || !coincide(output, other, ndim, shape)))
                return FASTACT_OVERLAP;
    }
    return FASTACT_OK;
}

/* Numbers are compared by their bits, which neither raises a flag nor heeds flush-to-zero. */
static uint64_t bits_of(const void *value, size_t size) {
    uint32_t single;
    uint64_t twice;
    memcpy(size == 4 ? (void *)&single : &twice, value, size == 4 ? 4 : 8);
    return size == 4 ? single : twice;
}

static bool is_positive(const void *value, size_t size) {
    const uint64_t bits = bits_of(value, size);
    return bits && bits < (size == 4 ? 0x7f800000u : 0x7ff0000000000000u);
}

static bool is_dtype(fastact_dtype dtype) { return (unsigned)dtype <= FASTACT_BFLOAT16; }

/* ---- Elementwise kernels ---- */

static const fastact_kernel *find(const char *name) {
    for (int k = 0; name && k < FA_KERNEL_COUNT; k++)
        if (!strcmp(name, fa_kernels[k].name)) return (const fastact_kernel *)&fa_kernels[k];
    return NULL;
}

static fastact_status apply(const fastact_kernel *found, fastact_dtype dtype, size_t count,
                            const fastact_input *inputs, int input_count,
                            const fastact_output *outputs, int output_count) {
    const fa_kernel *kernel = (const fa_kernel *)found;
    if (!kernel || !is_dtype(dtype) || !inputs || !outputs ||
        input_count != kernel->data + kernel->parameters || output_count != kernel->outputs)
        return FASTACT_BAD_ARGUMENT;
    if (count > PTRDIFF_MAX) return FASTACT_BAD_LAYOUT;
    if (!count) return FASTACT_OK;

    char *operands[FA_MAX_OPERANDS];
    ptrdiff_t strides[FA_MAX_OPERANDS], length = (ptrdiff_t)count;
    View views[FA_MAX_OPERANDS];
    for (int k = 0; k < input_count + output_count; k++) {
        const bool written = k >= input_count, parameter = !written && k >= kernel->data;
        const size_t size = fa_itemsize(parameter ? fa_working(dtype) : (int)dtype);
        operands[k] = written ? outputs[k - input_count].data : (char *)inputs[k].data;
        strides[k] = written ? outputs[k - input_count].stride : inputs[k].stride;
        if (count == 1) strides[k] = (ptrdiff_t)size;
        if (!operands[k]) return FASTACT_BAD_ARGUMENT;
        views[k] = (View){.data = operands[k], .strides = &strides[k], .size = size};
        views[k].written = written;
    }
    const fastact_status status = check_views(views, input_count + output_count, 1, &length);
    if (status != FASTACT_OK) return status;
    for (int k = kernel->data; k < input_count; k++) {
        if (!(kernel->positive >> (k - kernel->data) & 1)) continue;
        const bool or_zero = kernel->or_zero >> (k - kernel->data) & 1;
        for (ptrdiff_t i = strides[k] ? length : 1; i--;) {
            const char *value = operands[k] + i * strides[k];
            const size_t size = views[k].size;
            const bool zero = !(bits_of(value, size) << (65 - 8 * size)); /* Of either sign. */
            if (!is_positive(value, size) && !(or_zero && zero)) return FASTACT_BAD_VALUE;
        }
    }

    /* Numba's loops are compiled under the GIL, which the caller need not have. */
    const int backend = fa_choose(kernel, dtype, count);
    fa_apply(kernel, backend == FA_NUMBA ? fa_best_c_backend() : backend, dtype, operands, count,
             strides, 1, NULL);
    return FASTACT_OK;
}

static fastact_status map(const fastact_kernel *kernel, fastact_dtype dtype, size_t count,
                          const void *x, void *out) {
    const ptrdiff_t size = (ptrdiff_t)fa_itemsize(dtype);
    return apply(kernel, dtype, count, &(fastact_input){x, size}, 1, &(fastact_output){out, size},
                 1);
}

/* ---- Row kernels ---- */

enum { X, GRAD, B, BIAS, WHERE, OUT, ROW_GRAD, LABELS, RESULT, SIGN, OPERANDS };
#define HAS(operand) (1u << (operand))
/* A temperature other than 1 counts as an operand. */
#define FUSED (HAS(WHERE) | HAS(OPERANDS))

/* The first form that fits a call names its program. */
static const struct {
    fastact_row_function function;
    unsigned needs, takes;
    int program;
} forms[] = {
#define FORM(function, needs, takes, program) \
    {FASTACT_##function, HAS(X) | (needs), (takes), FA_PROGRAM_##program}
    FORM(SOFTMAX, HAS(OUT), FUSED | HAS(BIAS), SOFTMAX),
    FORM(SOFTMAX, HAS(OUT) | HAS(RESULT), FUSED | HAS(BIAS), SOFTMAX_AND_LOGSUMEXP),
    FORM(LOG_SOFTMAX, HAS(OUT), FUSED | HAS(BIAS) | HAS(RESULT), LOG_SOFTMAX),
    FORM(LOGSUMEXP, HAS(RESULT), FUSED | HAS(BIAS), LOGSUMEXP),
    FORM(LOGSUMEXP, HAS(RESULT) | HAS(SIGN), FUSED | HAS(BIAS), LOGSUMEXP_AND_SIGN),
    FORM(LOGSUMEXP, HAS(RESULT) | HAS(B), FUSED | HAS(BIAS), LOGSUMEXP_WEIGHTED),
    FORM(LOGSUMEXP, HAS(RESULT) | HAS(B) | HAS(SIGN), FUSED | HAS(BIAS), LOGSUMEXP_SIGNED),
    FORM(SOFTMAX_CROSS_ENTROPY, HAS(LABELS) | HAS(RESULT), 0, CROSS_ENTROPY),
    FORM(SOFTMAX_BACKWARD, HAS(GRAD) | HAS(OUT), FUSED | HAS(BIAS), SOFTMAX_BACKWARD),
    FORM(LOG_SOFTMAX_BACKWARD, HAS(GRAD) | HAS(OUT), FUSED | HAS(BIAS), LOG_SOFTMAX_BACKWARD),
    FORM(LOGSUMEXP_BACKWARD, HAS(ROW_GRAD) | HAS(OUT), FUSED | HAS(BIAS), LOGSUMEXP_BACKWARD),
    FORM(LOGSUMEXP_BACKWARD, HAS(ROW_GRAD) | HAS(OUT) | HAS(B), FUSED | HAS(BIAS),
         LOGSUMEXP_WEIGHTED_BACKWARD),
    FORM(SOFTMAX_CROSS_ENTROPY_BACKWARD, HAS(ROW_GRAD) | HAS(LABELS) | HAS(OUT), 0,
         CROSS_ENTROPY_BACKWARD),
    FORM(SOFTMAX_BACKWARD_FROM_OUTPUT, HAS(GRAD) | HAS(OUT), FUSED, SOFTMAX_BACKWARD_FROM_OUTPUT),
    FORM(LOG_SOFTMAX_BACKWARD_FROM_OUTPUT, HAS(GRAD) | HAS(OUT), FUSED,
         LOG_SOFTMAX_BACKWARD_FROM_OUTPUT),
};

static const fa_program *program_for(fastact_row_function function, unsigned given) {
    for (size_t k = 0; k < sizeof forms / sizeof *forms; k++)
        if (forms[k].function == function && (given & ~forms[k].takes) == forms[k].needs)
            return &fa_programs[forms[k].program];
    return NULL;
}

/* Copy strides, or make those of C order. Axes that the operand does not span get 0. */
static void bind(fa_row_call *call, int k, View *view, int dtype) {
    fa_array *operand = &call->operands[k];
    ptrdiff_t dense = (ptrdiff_t)view->size;
    operand->data = (char *)view->data;
    operand->dtype = dtype;
    for (int d = call->ndim; d--;) {
        const bool spanned = spans(view, call->shape, d);
        operand->strides[d] = !spanned ? 0 : view->strides ? view->strides[d] : dense;
        if (spanned) dense *= call->shape[d];
    }
    view->strides = operand->strides;
}

/* Where an operand has entry `entry` of row `row`, both counted in C order. Past the end of the
 * row, NULL. */
static char *locate(const fa_row_call *call, const fa_array *operand, size_t row, uint64_t entry) {
    char *at = operand->data;
    for (int d = call->ndim; d--;) {
        const size_t length = (size_t)call->shape[d];
        if (!length) return NULL;
        const bool along = call->axes >> d & 1;
        at += (ptrdiff_t)((along ? entry : row) % length) * operand->strides[d];
        if (along)
            entry /= length;
        else
            row /= length;
    }
    return entry ? NULL : at;
}

/* The programs for cross entropy take each row's labelled logit. The backward one returns that
 * entry's gradient as the row's result. */
static fastact_status run_labelled(const fa_program *program, fa_row_call *call, size_t rows) {
    const fa_array labels = call->operands[FA_ROW_PICKED], *x = &call->operands[FA_X];
    const bool backward = call->operands[FA_OUT].data;
    const size_t size = fa_itemsize(x->dtype);
    char *picked = calloc(rows, backward ? 2 * size : size);
    if (!picked) return FASTACT_NO_MEMORY;
    char *gradients = picked + rows * size;

    fastact_status status = FASTACT_OK;
    for (size_t row = 0; row < rows && status == FASTACT_OK; row++) {
        const char *label = locate(call, &labels, row, 0);
        const char *logit = label ? locate(call, x, row, bits_of(label, 8)) : NULL;
        if (logit)
            memcpy(picked + row * size, logit, size);
        else
            status = FASTACT_BAD_VALUE;
    }
    View per_row = {.data = picked, .size = size, .flat = call->axes};
    bind(call, FA_ROW_PICKED, &per_row, x->dtype);
    per_row = (View){.data = gradients, .size = size, .flat = call->axes};
    if (backward) bind(call, FA_RESULT, &per_row, x->dtype);
    if (status == FASTACT_OK) status = fa_rows(program, call);
    for (size_t row = 0; backward && row < rows && status == FASTACT_OK; row++) {
        const uint64_t label = bits_of(locate(call, &labels, row, 0), 8);
        memcpy(locate(call, &call->operands[FA_OUT], row, label), gradients + row * size, size);
    }
    free(picked);
    return status;
}

/* Whether it is still positive and finite once it is rounded to the working type. */
static bool is_temperature(const double *value, int working) {
    static const double zero = 0x1p-150, infinite = 0x1.ffffffp127;
    const uint64_t bits = bits_of(value, 8);
    return working == FASTACT_FLOAT64 ? is_positive(value, 8)
                                      : bits_of(&zero, 8) < bits && bits < bits_of(&infinite, 8);
}

/* Returns whether the shape is possible, and counts the rows. */
static bool take_shape(fa_row_call *call, const fastact_row_call *given, size_t *rows) {
    if ((unsigned)given->ndim > FASTACT_MAX_DIMS || (given->ndim && !given->shape) ||
        (given->ndim < FASTACT_MAX_DIMS && given->axes >> given->ndim))
        return false;
    call->ndim = given->ndim;
    call->axes = given->axes;
    ptrdiff_t bytes = sizeof(double);
    *rows = 1;
    for (int d = 0; d < call->ndim; d++) {
        const ptrdiff_t length = call->shape[d] = given->shape[d];
        if (length < 0 || __builtin_mul_overflow(bytes, FA_MAX(length, 1), &bytes)) return false;
        if (!(call->axes >> d & 1)) *rows *= (size_t)length;
    }
    return true;
}

static fastact_status rows(fastact_row_function function, const fastact_row_call *given) {
    /* The labels stay in the place of the logits that they pick, until run_labelled(). */
    static const int places[OPERANDS] = {FA_X,   FA_PARTNER,  FA_PARTNER,    FA_BIAS,   FA_WHERE,
                                         FA_OUT, FA_ROW_GRAD, FA_ROW_PICKED, FA_RESULT, FA_SIGN};
    static const double one = 1;
    if (!given || !is_dtype(given->dtype)) return FASTACT_BAD_ARGUMENT;
    const int dtype = given->dtype, working = fa_working(dtype);
    fa_row_call call;
    size_t row_count;
    if (!take_shape(&call, given, &row_count)) return FASTACT_BAD_LAYOUT;
    if (!is_temperature(&given->temperature, working)) return FASTACT_BAD_VALUE;
    if (!row_count) return FASTACT_OK;
    call.temperature = given->temperature;

    const size_t size = fa_itemsize(dtype);
#define VIEW(name) {.data = given->name.data, .strides = given->name.strides, .size = size}
    View views[OPERANDS] = {VIEW(x),   VIEW(grad),     VIEW(b),      VIEW(bias),   VIEW(where),
                            VIEW(out), VIEW(row_grad), VIEW(labels), VIEW(result), VIEW(sign)};
    views[B].size = views[BIAS].size = fa_itemsize(working);
    views[WHERE].size = 1;
    views[LABELS].size = sizeof(int64_t);
    views[OUT].written = views[RESULT].written = views[SIGN].written = true;
    unsigned present = bits_of(&given->temperature, 8) == bits_of(&one, 8) ? 0 : HAS(OPERANDS);
    for (int k = 0; k < FA_ROW_OPERANDS; k++) call.operands[k].data = NULL;
    for (int k = 0; k < OPERANDS; k++) {
        if (!views[k].data) continue;
        present |= HAS(k);
        views[k].flat = k >= ROW_GRAD ? call.axes : 0;
        bind(&call, places[k], &views[k], k == B || k == BIAS ? working : dtype);
    }
    const fa_program *program = program_for(function, present);
    if (!program) return FASTACT_BAD_ARGUMENT;
    const fastact_status status = check_views(views, OPERANDS, call.ndim, call.shape);
    if (status != FASTACT_OK) return status;
    if (!views[LABELS].data) return fa_rows(program, &call);
    if (views[LABELS].data == views[OUT].data) return FASTACT_OVERLAP; /* They are read last. */
    return run_labelled(program, &call, row_count);
}

/* ---- The table ---- */

static const char *message(fastact_status status) {
    switch (status) {
    case FASTACT_OK: return "no error";
    case FASTACT_BAD_ARGUMENT: return "unknown kernel or dtype, or the wrong operands for it";
    case FASTACT_NO_MEMORY: return "out of memory";
    case FASTACT_BAD_LAYOUT: return "impossible shape or axis, or a misaligned element";
    case FASTACT_BAD_VALUE: return "a parameter, the temperature or a label is out of range";
    case FASTACT_OVERLAP: return "an output overlaps itself or another operand";
    }
    return "unknown status";
}

FA_EXPORT const fastact_api *fastact_get_api(int version) {
    static const fastact_api api = {
        .version = FASTACT_API_VERSION,
        .find = find,
        .apply = apply,
        .map = map,
        .rows = rows,
        .message = message,
        .get_num_threads = fastact_get_num_threads,
        .set_num_threads = fastact_set_num_threads,
    };
    return version <= FASTACT_API_VERSION ? &api : NULL;
}
