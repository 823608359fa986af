/* A row call: its checks, and the choice of its program. */
#include "float_mode.h"
#include "plan.h"

#define PARTNERS (FA_BIT(FA_GRAD) | FA_BIT(FA_B))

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
    char *scratch = fa_borrow(bytes + FA_CACHE_LINE);
    if (!scratch) return FASTACT_NO_MEMORY;
    for (const fa_plan *part = parts; part < parts + count; part++)
        fa_run_plan(part, scratch + -(uintptr_t)scratch % FA_CACHE_LINE);
    fa_give_back(scratch);
    return FASTACT_OK;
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

/* Whether every row's label is below `length`, or its temperature positive, which 0 may count as.
 */
static inline bool are_valid(const fa_call *call, int k, size_t rows, size_t length, bool or_zero) {
    if (!(call->present >> k & 1)) return true;
    const int count = fa_collect_axes(call->spare, call, false, FA_BIT(k));
    const fa_axis run = call->spare[count - 1];
    bool valid = true;
    for (size_t row = 0; row < rows; row += run.length) {
        const char *at = call->data[k] + fa_offset(call->spare, count, -1, k, row);
        for (size_t i = 0; i < run.length; i++, at += run.strides[k])
            valid &= k == FA_LABELS ? *(const uint64_t *)at < length
                                    : fa_is_positive(at, call->dtypes[k], or_zero);
    }
    return valid;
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
    if (!are_valid(operands, FA_TEMPERATURE, rows, 0, refines) ||
        !are_valid(operands, FA_LABELS, rows, length, false))
        return FASTACT_BAD_VALUE;

    static const fa_number no_bias[] = {{.single = -0.0f}, {.twice = -0.0}};
    if (implied & biased & ~operands->present)
        fa_bind(operands, FA_BIAS, &no_bias[call->working], call->working, 0, NULL, NULL, 0);
    return run(call);
}

int fa_rows(const fa_row_kernel *kernel, fa_row_call *call) {
    const fa_float_mode mode = fa_enter_float_mode();
    /* Through a pointer, so that no arithmetic moves ahead of the change of mode. */
    int (*volatile const checked)(const fa_row_kernel *, fa_row_call *) = check_and_run;
    const int status = checked(kernel, call);
    fa_leave_float_mode(mode);
    return status;
}
