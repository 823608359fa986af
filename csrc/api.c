/* The table in fastact.h. The rest of the core trusts its arguments, so this checks them all. */
#include "core.h"
#include "float_mode.h"

/* Numba's code is compiled under the GIL, which the caller need not have. */
static int in_c(int backend) {
    return backend == FA_AUTO || backend == FA_NUMBA ? fa_best_c_backend() : backend;
}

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
    if (!kernel || !fa_is_float(dtype) || !inputs || !outputs ||
        input_count != kernel->data + kernel->parameters || output_count != kernel->outputs)
        return FASTACT_BAD_ARGUMENT;
    if (count > PTRDIFF_MAX) return FASTACT_BAD_LAYOUT;
    if (!count) return FASTACT_OK;

    fa_call call;
    fastact_status status = fa_begin_call(&call, 1, &(ptrdiff_t){(ptrdiff_t)count});
    for (int k = 0; k < input_count + output_count && status == FASTACT_OK; k++) {
        const int output = k - input_count;
        const void *data = output < 0 ? inputs[k].data : outputs[output].data;
        const ptrdiff_t *stride = output < 0 ? &inputs[k].stride : &outputs[output].stride;
        const int type = output < 0 && k >= kernel->data ? fa_working(dtype) : (int)dtype;
        if (!data)
            status = FASTACT_BAD_ARGUMENT;
        else if (!fa_bind(&call, k, data, type, 1, NULL, stride, 0))
            status = FASTACT_BAD_LAYOUT;
    }
    if (status == FASTACT_OK) status = fa_check_overlap(&call, -FA_BIT(input_count));
    const ptrdiff_t *strides = call.axes[0].strides;
    for (int k = kernel->data; k < input_count && status == FASTACT_OK; k++) {
        if (!(kernel->positive >> (k - kernel->data) & 1)) continue;
        const bool or_zero = kernel->or_zero >> (k - kernel->data) & 1;
        for (ptrdiff_t i = strides[k] ? (ptrdiff_t)count : 1; i--;)
            if (!fa_is_positive(call.data[k] + i * strides[k], call.dtypes[k], or_zero))
                status = FASTACT_BAD_VALUE;
    }
    const fa_float_mode mode = fa_enter_float_mode();
    if (status == FASTACT_OK)
        fa_apply(kernel, in_c(fa_choose(kernel, dtype, count)), dtype, call.data, NULL, count,
                 strides, 1, NULL);
    fa_leave_float_mode(mode);
    fa_end_call(&call);
    return status;
}

static fastact_status map(const fastact_kernel *kernel, fastact_dtype dtype, size_t count,
                          const void *x, void *out) {
    const ptrdiff_t size = (ptrdiff_t)fa_itemsize(dtype);
    return apply(kernel, dtype, count, &(fastact_input){x, size}, 1, &(fastact_output){out, size},
                 1);
}

/* ---- Row kernels ---- */

static bool bind_all(fa_call *call, const fastact_row_call *given,
                     const fastact_input_array *temperatures) {
    const int dtype = given->dtype, working = fa_working(dtype);
    bool bound = true;
#define BIND(k, array, type)  \
    bound &= !(array).data || \
             fa_bind(call, k, (array).data, type, call->ndim, NULL, (array).strides, 0)
    BIND(FA_X, given->x, dtype);
    BIND(FA_GRAD, given->grad, dtype);
    BIND(FA_B, given->b, working);
    BIND(FA_BIAS, given->bias, working);
    BIND(FA_WHERE, given->where, FA_BYTE);
    BIND(FA_OUT, given->out, dtype);
    BIND(FA_ROW_GRAD, given->row_grad, dtype);
    BIND(FA_LABELS, given->labels, FA_INT64);
    BIND(FA_TEMPERATURE, *temperatures, working);
    BIND(FA_RESULT, given->result, dtype);
    BIND(FA_SIGN, given->sign, dtype);
    return bound;
}

static fastact_status rows_with(fastact_row_function function, const fastact_row_call *given,
                                const fastact_row_options *options) {
    if (!given || !fa_is_float(given->dtype) || (unsigned)function >= FA_PUBLIC_ROW_KERNELS ||
        !options || options->size != sizeof *options)
        return FASTACT_BAD_ARGUMENT;
    if ((unsigned)given->ndim > FASTACT_MAX_DIMS || (given->ndim && !given->shape) ||
        (given->ndim < FASTACT_MAX_DIMS && given->axes >> given->ndim))
        return FASTACT_BAD_LAYOUT;
    fa_row_call call;
    call.working = fa_working(given->dtype);
    call.backend = in_c(fa_pinned_backend());
    call.scale = options->scale;
    call.weight = 1;
    call.temperature = given->temperature;
    fastact_status status = fa_begin_call(&call.operands, given->ndim, given->shape);
    call.operands.along = given->axes;
    call.operands.per_row = FA_PER_ROW;
    if (status == FASTACT_OK)
        status = bind_all(&call.operands, given, &options->temperatures)
                     ? (fastact_status)fa_rows(&fa_row_kernels[function], &call)
                     : FASTACT_BAD_LAYOUT;
    fa_end_call(&call.operands);
    return status;
}

static fastact_status rows(fastact_row_function function, const fastact_row_call *given) {
    static const fastact_row_options none = {.size = sizeof none, .scale = 1};
    return rows_with(function, given, &none);
}

/* ---- The table ---- */

static const char *message(fastact_status status) {
    switch (status) {
    case FASTACT_OK: return "no error";
    case FASTACT_BAD_ARGUMENT: return "unknown kernel or dtype, or the wrong operands for it";
    case FASTACT_NO_MEMORY: return "out of memory";
    case FASTACT_BAD_LAYOUT: return "impossible shape or axis, or a misaligned element";
    case FASTACT_BAD_VALUE:
        return "a parameter, the scale, a temperature or a label is out of range";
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
        .rows_with = rows_with,
    };
    return version <= FASTACT_API_VERSION ? &api : NULL;
}
