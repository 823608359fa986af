/* The cross entropy's options, as the operands of target_loss: what _calls/loss_call.py does. */

enum { UNREDUCED, SUM, MEAN, REDUCTIONS };

typedef struct {
    int reduction;
    bool ignores;
    int64_t ignored;
    double smoothing;
    size_t rows, length;
    const char *weights;
    ptrdiff_t weight_step;
} Loss;

static double value_of(double high, double low) { return isfinite(high) ? high + low : high; }

static bool read_loss(Loss *loss, fa_binding *binding, Roles roles, int working) {
    static const char *const names[] = {"none", "sum", "mean"};
    static const fa_number one[] = {{.single = 1}, {.twice = 1}};
    PyObject *name = roles[FA_ROLE_REDUCTION], *ignored = roles[FA_ROLE_IGNORE_INDEX];
    fa_value *smoothing = &binding->values[FA_ROLE_LABEL_SMOOTHING];
    fa_value *weights = &binding->values[FA_ROLE_CLASS_WEIGHTS];
    *loss = (Loss){.ignores = is_given(ignored), .weights = (const char *)&one[working]};
    if (!PyUnicode_CheckExact(name) || (loss->ignores && !PyLong_CheckExact(ignored)) ||
        !fa_read(binding, FA_ROLE_LABEL_SMOOTHING, roles[FA_ROLE_LABEL_SMOOTHING], false))
        return false;
    while (loss->reduction < REDUCTIONS &&
           PyUnicode_CompareWithASCIIString(name, names[loss->reduction]))
        loss->reduction++;
    loss->ignored = loss->ignores ? PyLong_AsLongLong(ignored) : 0;
    loss->smoothing = smoothing->number.twice;
    loss->length = fa_count(binding->call, true);
    loss->rows = binding->size / loss->length;
    if (PyErr_Occurred()) return false;
    if (is_given(roles[FA_ROLE_CLASS_WEIGHTS])) {
        if (!fa_read(binding, FA_ROLE_CLASS_WEIGHTS, roles[FA_ROLE_CLASS_WEIGHTS], true) ||
            PyArray_NDIM(weights->array) != 1 ||
            (size_t)PyArray_SIZE(weights->array) != loss->length ||
            !(fa_dtype_of(weights->type) == working || convert(weights, working, NULL)) ||
            !PyArray_ISALIGNED(weights->array))
            return false;
        loss->weights = PyArray_DATA(weights->array);
        loss->weight_step = PyArray_STRIDE(weights->array, 0);
    }
    PyArrayObject *labels = binding->values[FA_LABELS].array,
                  *grad = binding->values[FA_ROW_GRAD].array;
    return loss->reduction < REDUCTIONS && !smoothing->array && loss->smoothing >= 0 &&
           loss->smoothing <= 1 && PyArray_IS_C_CONTIGUOUS(labels) &&
           (size_t)PyArray_SIZE(labels) == loss->rows &&
           !(loss->reduction && grad && PyArray_NDIM(grad));
}

/* `labels` has room for a word for each row, and the call's shares and b for their numbers. */
FA_STEP bool weigh(const Loss *loss, fa_call *call, size_t size, int64_t *labels, char *shares,
                   const double *kept, double *divisor) {
    const Loss own = *loss;
    const int64_t *given = (const int64_t *)call->data[FA_LABELS];
    const double even = own.smoothing / (double)own.length;
    double high = 0, low = 0;
    for (size_t row = 0; row < own.rows; row++, shares += 3 * size) {
        const bool skipped = own.ignores && given[row] == own.ignored;
        const bool live = !skipped && (!kept || kept[row]);
        const uint64_t label = labels[row] = skipped ? 0 : given[row];
        if (label >= own.length) return false;
        const double weight = fa_get(own.weights + (ptrdiff_t)label * own.weight_step, size);
        fa_add(&high, &low, weight * live);
        fa_put(shares, size, weight * (1 - own.smoothing));
        fa_put(shares + size, size, live && kept ? (double)own.length / kept[row] : live);
        fa_put(shares + 2 * size, size, weight * even);
    }
    *divisor = own.reduction == MEAN ? value_of(high, low) : 1;
    return true;
}

static FA_APART bool run_loss(fa_binding *binding, fa_row_call *call, const fa_row_kernel *kernel,
                              Roles roles, bool pair) {
    fa_call *operands = binding->call;
    const int working = call->working, ndim = operands->ndim;
    const size_t size = fa_itemsize(working);
    const bool masked = operands->present & FA_BIT(FA_WHERE);
    Loss loss;
    if (!(operands->present & FA_BIT(FA_LABELS) && operands->present & FA_BIT(FA_ROW_GRAD)) ||
        (is_given(roles[FA_OUT]) && !pair) || !read_loss(&loss, binding, roles, working) ||
        (masked && !bind_counts(binding, FA_SHARES, FASTACT_FLOAT64)))
        return false;
    const double *kept = masked ? (const double *)operands->data[FA_SHARES] : NULL;
    const size_t classes = loss.weight_step ? loss.length : 1;
    int64_t *labels = malloc(loss.rows * (8 + 4 * size) + classes * size);
    if (!labels) return false;
    char *shares = (char *)(labels + loss.rows), *losses = shares + 3 * size * loss.rows;
    char *spread = losses + size * loss.rows;

    double divisor = 1;
    bool ran = size == 4 ? weigh(&loss, operands, 4, labels, shares, kept, &divisor)
                         : weigh(&loss, operands, 8, labels, shares, kept, &divisor);
    for (size_t k = 0; k < classes; k++) {
        const char *weight = loss.weights + (ptrdiff_t)k * loss.weight_step;
        ran &= fa_is_positive(weight, working, true);
        fa_put(spread + k * size, size,
               fa_get(weight, size) * (loss.smoothing / (double)loss.length));
    }
    fa_number factor;
    if (ran && loss.reduction) {
        const double grad = PyFloat_AsDouble(roles[FA_ROW_GRAD]);
        fa_put(&factor, size, grad ? grad / divisor : 0);
        ran = !grad || (size == 4 ? isnormal(factor.single) : isnormal(factor.twice));
        fa_bind(operands, FA_ROW_GRAD, &factor, working, 0, NULL, NULL, 0);
    }
    fa_bind(operands, FA_LABELS, labels, FA_INT64, ndim, NULL, NULL, 0);
    fa_bind(operands, FA_SHARES, shares, working, ndim, NULL, NULL, 0);
    for (int d = 0; d < ndim; d++) operands->axes[d].strides[FA_SHARES] *= 3;
    if (loss.smoothing)
        fa_bind(operands, FA_B, spread, working,
                classes > 1 ? __builtin_popcountll(operands->along) : 0, NULL, NULL,
                ~operands->along);

    const uint64_t reduced = loss.reduction ? ~(uint64_t)0 : operands->along;
    ran = ran && fa_give(binding, FA_RESULT, Py_None, reduced, reduced) &&
          (!pair || fa_give(binding, FA_OUT, roles[FA_OUT], 0, 0));
    const fa_panel result = {operands->data[FA_RESULT], 0, 0, binding->dtype};
    if (loss.reduction) fa_bind(operands, FA_RESULT, losses, working, ndim, NULL, NULL, 0);
    ran = ran && run(kernel, call, binding->size);
    if (ran && loss.reduction) {
        double high = 0, low = 0;
        for (size_t row = 0; row < loss.rows; row++)
            fa_add(&high, &low, fa_get(losses + row * size, size));
        fa_put(losses, size, value_of(high, low) / divisor);
        fa_row_units[fa_best_c_backend()][working]->scatter((fa_lines){losses, 0}, &result, 1, 1);
    }
    free(labels);
    return ran;
}
