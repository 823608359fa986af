/* A row call: its checks, its program, and its labels. */
#include "float_mode.h"
#include "plan.h"

#define OUTPUTS (FA_BIT(FA_OUT) | FA_BIT(FA_RESULT) | FA_BIT(FA_SIGN))
#define PARTNERS (FA_BIT(FA_GRAD) | FA_BIT(FA_B))

/* ---- Row by row ---- */

typedef struct Visit Visit;

/* Something to do for each row, in C order, which stops at the first false. */
struct Visit {
    const fa_call *call;
    int operands[3];
    bool (*each)(Visit *visit, char *const at[3]);
    char *cursor; /* In a dense array with a value for each row. */
};

static inline bool visit_rows(Visit *visit, int d, char *const start[3]) {
    const fa_call *call = visit->call;
    while (d < call->ndim && call->along >> d & 1) d++;
    if (d == call->ndim) return visit->each(visit, start);
    for (ptrdiff_t i = 0; i < (ptrdiff_t)call->axes[d].length; i++) {
        char *at[3];
        for (int j = 0; j < 3; j++)
            at[j] = start[j] + i * call->axes[d].strides[visit->operands[j]];
        if (!visit_rows(visit, d + 1, at)) return false;
    }
    return true;
}

static bool for_each_row(Visit visit) {
    char *const *data = visit.call->data;
    return visit_rows(
        &visit, 0,
        (char *[]){data[visit.operands[0]], data[visit.operands[1]], data[visit.operands[2]]});
}

static bool is_temperature(Visit *visit, char *const at[3]) {
    return fa_is_positive(at[0], visit->call->dtypes[FA_TEMPERATURE], false);
}

/* The entry of at[1] that the label at[0] names, or NULL. */
static char *labelled(const Visit *visit, char *const at[3]) {
    const fa_call *call = visit->call;
    uint64_t label = *(const uint64_t *)at[0];
    char *entry = at[1];
    for (uint64_t axes = call->along; axes;) {
        const int d = 63 - __builtin_clzll(axes);
        const size_t length = call->axes[d].length;
        axes ^= (uint64_t)1 << d;
        if (axes ? !length : label >= length) return NULL;
        entry +=
            (ptrdiff_t)(axes ? label % length : label) * call->axes[d].strides[visit->operands[1]];
        label = axes ? label / length : 0;
    }
    return label ? NULL : entry;
}

static bool copy_labelled(Visit *visit, char *const at[3]) {
    char *entry = labelled(visit, at);
    const bool picks = visit->operands[1] == FA_X;
    const size_t size = fa_itemsize(visit->call->dtypes[visit->operands[1]]);
    char *to = picks ? visit->cursor : entry, *from = picks ? entry : visit->cursor;
    if (entry)
        size == 4 ? memcpy(to, from, 4) : size == 8 ? memcpy(to, from, 8) : memcpy(to, from, 2);
    visit->cursor += size;
    return entry;
}

/* ---- Running ---- */

static int run(const fa_row_call *call) {
    const fa_call *operands = &call->operands;
    const fa_program *program = &fa_programs[call->program];
    const bool numba = call->backend == FA_NUMBA;
    fa_plan parts[2];
    parts->call = call;
    parts->program = program;
    parts->unit = fa_row_units[numba ? fa_best_c_backend() : call->backend][call->working];
    parts->routines = numba ? program->numba[call->working] : &parts->unit->programs[call->program];
    parts->size = fa_itemsize(call->working);
    parts->partner = program->partner ? __builtin_ctz(program->partner) : -1;
    if (!parts->routines) return FA_UNCOMPILED;

    fa_axis *axes = malloc((2 * (size_t)operands->ndim + 4) * sizeof *axes);
    if (!axes) return FASTACT_NO_MEMORY;
    const int count = fa_plan_rows(parts, axes);
    int status = FASTACT_OK;
    size_t bytes = 0;
    for (const fa_plan *part = parts; part < parts + count; part++) {
        const size_t needed = fa_scratch_bytes(part);
        bytes = FA_MAX(bytes, needed);
        if (!part->routines->walks[!part->across][FA_SUM])
            status = FA_UNCOMPILED_ACROSS + !part->across;
    }
    char *scratch = status == FASTACT_OK ? malloc(bytes + FA_CACHE_LINE) : NULL;
    if (status == FASTACT_OK && !scratch) status = FASTACT_NO_MEMORY;
    for (const fa_plan *part = parts; scratch && part < parts + count; part++)
        fa_run_plan(part, scratch + -(uintptr_t)scratch % FA_CACHE_LINE);
    free(scratch);
    free(axes);
    return status;
}

/* A program gets each row's labelled entry in place of its label. A backward pass returns that
 * entry's gradient as the row's result. The call is as it was afterwards. */
static int run_labelled(fa_row_call *call, size_t rows) {
    fa_call *operands = &call->operands;
    const bool backward = operands->present & FA_BIT(FA_OUT);
    const unsigned present = operands->present;
    char *const labels = operands->data[FA_LABELS], *picked = calloc(rows, 2 * sizeof(double));
    if (!picked) return FASTACT_NO_MEMORY;
    char *gradients = picked + rows * sizeof(double);
    ptrdiff_t strides[FASTACT_MAX_DIMS];
    for (int d = 0; d < operands->ndim; d++) strides[d] = operands->axes[d].strides[FA_LABELS];

    int status = FASTACT_BAD_VALUE;
    if (for_each_row((Visit){operands, {FA_LABELS, FA_X, FA_X}, copy_labelled, picked})) {
        fa_bind(operands, FA_LABELS, picked, operands->dtypes[FA_X], operands->ndim, NULL, NULL, 0);
        if (backward)
            fa_bind(operands, FA_RESULT, gradients, operands->dtypes[FA_OUT], operands->ndim, NULL,
                    NULL, 0);
        status = run(call);
        fa_bind(operands, FA_LABELS, labels, FA_INT64, operands->ndim, NULL, strides, 0);
        operands->present = present;
    }
    if (backward && status == FASTACT_OK)
        for_each_row((Visit){operands, {FA_LABELS, FA_OUT, FA_OUT}, copy_labelled, gradients});
    free(picked);
    return status;
}

static int choose_program(const fa_row_kernel *kernel, unsigned present) {
    if (kernel->needs & ~present || present & ~(kernel->needs | kernel->takes)) return -1;
    for (int index = kernel->first_program; index < kernel->first_program + kernel->programs;
         index++)
        if (fa_programs[index].partner == (present & PARTNERS) &&
            !(present & OUTPUTS & ~fa_programs[index].writes))
            return index;
    return -1;
}

static bool is_positive(double value, int working) {
    const float single = (float)value;
    return fa_is_positive(working == FASTACT_FLOAT32 ? (const void *)&single : &value, working,
                          false);
}

static int check_and_run(const fa_row_kernel *kernel, fa_row_call *call) {
    fa_call *operands = &call->operands;
    const unsigned tempered = FA_BIT(FA_TEMPERATURE), biased = FA_BIT(FA_BIAS);
    if (!is_positive(call->temperature, call->working) ||
        !is_positive(fabs(call->scale), call->working) ||
        !is_positive(fabs(call->weight), call->working))
        return FASTACT_BAD_VALUE;
    size_t rows = 1, length = 1;
    for (int d = 0; d < operands->ndim; d++)
        *(operands->along >> d & 1 ? &length : &rows) *= operands->axes[d].length;
    if (!rows) return FASTACT_OK;

    /* A scale needs what takes a bias, and a temperature is given one way or the other. */
    const unsigned implied =
        (call->scale != 1 ? biased : 0) | (call->temperature != 1 ? tempered : 0);
    call->program = choose_program(kernel, operands->present | implied);
    if (call->program < 0 || operands->present & implied & tempered) return FASTACT_BAD_ARGUMENT;
    const fastact_status status = fa_check_overlap(operands, OUTPUTS);
    if (status != FASTACT_OK) return status;
    if (!length && !(operands->present & (FA_BIT(FA_RESULT) | FA_BIT(FA_LABELS))))
        return FASTACT_OK;
    if (operands->present & tempered &&
        !for_each_row((Visit){operands, {FA_TEMPERATURE, FA_X, FA_X}, is_temperature, NULL}))
        return FASTACT_BAD_VALUE;

    static const float no_bias = -0.0f;
    static const double no_double_bias = -0.0;
    const void *zero = call->working == FASTACT_FLOAT32 ? (const void *)&no_bias : &no_double_bias;
    if (implied & biased & ~operands->present)
        fa_bind(operands, FA_BIAS, zero, call->working, 0, NULL, NULL, 0);
    return operands->present & FA_BIT(FA_LABELS) ? run_labelled(call, rows) : run(call);
}

int fa_rows(const fa_row_kernel *kernel, fa_row_call *call) {
    const fa_float_mode mode = fa_enter_float_mode();
    /* Through a pointer, so that no arithmetic moves ahead of the change of mode. */
    int (*volatile const checked)(const fa_row_kernel *, fa_row_call *) = check_and_run;
    const int status = checked(kernel, call);
    fa_leave_float_mode(mode);
    return status;
}
