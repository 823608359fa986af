/* A row call: its checks, its program, and its labels. */
#include "float_mode.h"
#include "plan.h"

#define PARTNERS (FA_BIT(FA_GRAD) | FA_BIT(FA_B))

/* ---- Row by row ---- */

/* Where an index into some `axes`, which counts in C order, leads in operand k. */
static ptrdiff_t offset_of(const fa_call *call, int k, uint64_t axes, size_t index) {
    ptrdiff_t offset = 0;
    for (int d = call->ndim; index && d--;) {
        if (!(axes >> d & 1)) continue;
        offset += (ptrdiff_t)(index % call->axes[d].length) * call->axes[d].strides[k];
        index /= call->axes[d].length;
    }
    return offset;
}

static char *row_of(const fa_call *call, int k, size_t row) {
    return call->data[k] + offset_of(call, k, ~call->along, row);
}

/* From each row's labelled entry of x into `dense`, or from there into that of the output. One that
 * `where` drops is -infinity in x, and stays as it is in the output. */
static bool copy_labelled(const fa_call *call, int k, char *dense, size_t rows, size_t length) {
    static const union { uint64_t wide; uint32_t single; uint16_t half; } lowest[] = {
        {.single = 0xff800000}, {.wide = 0xfffull << 52}, {.half = 0xfc00}, {.half = 0xff80}};
    const size_t size = fa_itemsize(call->dtypes[k]);
    const uint64_t along = call->along;
    const bool masked = call->present & FA_BIT(FA_WHERE), one_axis = along && !(along & (along - 1));
    const ptrdiff_t step = one_axis ? call->axes[__builtin_ctzll(along)].strides[k] : 0;
    fa_axis run = {.length = 1};
    for (int d = 0; d < call->ndim; d++)
        if (!(along >> d & 1)) run = call->axes[d];
    for (size_t row = 0; row < rows; row += run.length) {
        char *labels = row_of(call, FA_LABELS, row), *start = row_of(call, k, row);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)run.length; i++, dense += size) {
            const uint64_t label = *(const uint64_t *)(labels + i * run.strides[FA_LABELS]);
            if (label >= length) return false;
            char *entry = start + i * run.strides[k] +
                          (one_axis ? (ptrdiff_t)label * step : offset_of(call, k, along, label));
            const void *from = k == FA_X ? entry : dense;
            if (masked && !row_of(call, FA_WHERE, row + i)[offset_of(call, FA_WHERE, along, label)])
                from = k == FA_X ? (void *)&lowest[call->dtypes[k]] : entry;
            char *to = k == FA_X ? dense : entry;
            size == 4 ? memmove(to, from, 4) : size == 8 ? memmove(to, from, 8) : memmove(to, from, 2);
        }
    }
    return true;
}

/* ---- Running ---- */

static int run(const fa_row_call *call) {
    const fa_program *program = &fa_programs[call->program];
    const bool numba = call->backend == FA_NUMBA;
    fa_plan parts[2];
    parts->call = call;
    parts->present = call->operands.present;
    parts->program = program;
    parts->unit = fa_row_units[numba ? fa_best_c_backend() : call->backend][call->working];
    parts->routines = numba ? program->numba[call->working] : &parts->unit->programs[call->program];
    parts->size = fa_itemsize(call->working);
    parts->partner = program->partner ? __builtin_ctz(program->partner) : -1;
    if (!parts->routines) return FA_UNCOMPILED;

    const int count = fa_plan_rows(parts);
    size_t bytes = 0;
    for (const fa_plan *part = parts; part < parts + count; part++) {
        const size_t needed = fa_scratch_bytes(part);
        bytes = FA_MAX(bytes, needed);
        if (!part->routines->walks[!part->across][FA_SUM])
            return FA_UNCOMPILED_ACROSS + !part->across;
    }
    char *scratch = malloc(bytes + FA_CACHE_LINE);
    if (!scratch) return FASTACT_NO_MEMORY;
    for (const fa_plan *part = parts; part < parts + count; part++)
        fa_run_plan(part, scratch + -(uintptr_t)scratch % FA_CACHE_LINE);
    free(scratch);
    return FASTACT_OK;
}

/* A program gets each row's labelled entry in place of its label. It returns that entry's
 * output as the row's sign. The call is as it was afterwards. */
static int run_labelled(fa_row_call *call, size_t rows, size_t length) {
    fa_call *operands = &call->operands;
    const bool backward = operands->present & FA_BIT(FA_OUT);
    const unsigned present = operands->present;
    char *const labels = operands->data[FA_LABELS], *picked = malloc(rows * 2 * sizeof(double));
    if (!picked) return FASTACT_NO_MEMORY;
    char *gradients = picked + rows * sizeof(double);
    ptrdiff_t strides[FASTACT_MAX_DIMS];
    for (int d = 0; d < operands->ndim; d++) strides[d] = operands->axes[d].strides[FA_LABELS];

    int status = FASTACT_BAD_VALUE;
    if (copy_labelled(operands, FA_X, picked, rows, length)) {
        fa_bind(operands, FA_LABELS, picked, operands->dtypes[FA_X], operands->ndim, NULL, NULL, 0);
        if (backward)
            fa_bind(operands, FA_SIGN, gradients, operands->dtypes[FA_OUT], operands->ndim, NULL,
                    NULL, 0);
        status = run(call);
        fa_bind(operands, FA_LABELS, labels, FA_INT64, operands->ndim, NULL, strides, 0);
        operands->present = present;
    }
    if (backward && status == FASTACT_OK) copy_labelled(operands, FA_OUT, gradients, rows, length);
    free(picked);
    return status;
}

static int choose_program(const fa_row_kernel *kernel, unsigned present) {
    if (kernel->needs & ~present || present & ~(kernel->needs | kernel->takes)) return -1;
    for (int k = kernel->first_program; k < kernel->first_program + kernel->programs; k++)
        if (fa_programs[k].partner == (present & PARTNERS & ~fa_programs[k].extras) &&
            fa_programs[k].labelled == (present & (FA_BIT(FA_LABELS) | FA_BIT(FA_SHARES))) &&
            !(present & FA_OUTPUTS & ~fa_programs[k].writes))
            return k;
    return -1;
}

static bool is_positive(double value, int working, bool or_zero) {
    const fa_number rounded[] = {{.single = (float)value}, {.twice = value}};
    return fa_is_positive(&rounded[working], working, or_zero);
}

static int check_and_run(const fa_row_kernel *kernel, fa_row_call *call) {
    if (!kernel) return run(call);
    fa_call *operands = &call->operands;
    const unsigned tempered = FA_BIT(FA_TEMPERATURE), biased = FA_BIT(FA_BIAS);
    const bool refines = fa_programs[kernel->first_program].refines;
    if (!is_positive(call->temperature, call->working, refines) ||
        !is_positive(fabs(call->scale), call->working, false) ||
        !is_positive(fabs(call->weight), call->working, false) ||
        (refines && (call->scale != 1 || call->weight != 1)))
        return FASTACT_BAD_VALUE;
    const size_t rows = fa_count(operands, false), length = fa_count(operands, true);
    if (!rows) return FASTACT_OK;

    /* A scale needs what takes a bias, and a temperature is given one way or the other. */
    const unsigned implied =
        (call->scale != 1 ? biased : 0) | (call->temperature != 1 ? tempered : 0);
    call->program = choose_program(kernel, operands->present | implied);
    if (call->program < 0 || operands->present & implied & tempered) return FASTACT_BAD_ARGUMENT;
    const fastact_status status = fa_check_overlap(operands, FA_OUTPUTS);
    if (status != FASTACT_OK) return status;
    if (!length && !(operands->present & (FA_BIT(FA_RESULT) | FA_BIT(FA_LABELS))))
        return FASTACT_OK;
    for (size_t row = 0; operands->present & tempered && row < rows; row++)
        if (!fa_is_positive(row_of(operands, FA_TEMPERATURE, row), call->working, refines))
            return FASTACT_BAD_VALUE;

    static const fa_number no_bias[] = {{.single = -0.0f}, {.twice = -0.0}};
    if (implied & biased & ~operands->present)
        fa_bind(operands, FA_BIAS, &no_bias[call->working], call->working, 0, NULL, NULL, 0);
    return operands->present & FA_BIT(FA_LABELS) ? run_labelled(call, rows, length) : run(call);
}

int fa_rows(const fa_row_kernel *kernel, fa_row_call *call) {
    const fa_float_mode mode = fa_enter_float_mode();
    /* Through a pointer, so that no arithmetic moves ahead of the change of mode. */
    int (*volatile const checked)(const fa_row_kernel *, fa_row_call *) = check_and_run;
    const int status = checked(kernel, call);
    fa_leave_float_mode(mode);
    return status;
}
