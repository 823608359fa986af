/* Elementwise calls that bypass the ufunc.
 *
 * A ufunc takes several hundred nanoseconds to set up, more with a Python number among its inputs,
 * and hands a sliced or broadcast array over in pieces too small for threads. */
#include "glue.h"

/* NumPy's buffering is the better way through rows shorter than this. */
#define SHORT_RUN 48

static bool bind_inputs(fa_call *call, const fa_kernel *kernel, PyObject *const *inputs, int dtype,
                        fa_number *numbers) {
    for (int k = 0; k < kernel->data + kernel->parameters; k++) {
        const bool parameter = k >= kernel->data;
        const bool positive = parameter && kernel->positive >> (k - kernel->data) & 1;
        const int wanted = parameter ? fa_working(dtype) : dtype;
        if (parameter && fa_bind_number(call, k, inputs[k], wanted, &numbers[k])) {
            if (positive && !fa_is_positive(&numbers[k], wanted, false)) return false;
        } else if (positive || !fa_bind_array(call, k, inputs[k], 0) || call->dtypes[k] != wanted) {
            return false;
        }
    }
    return true;
}

static bool bind_outputs(fa_call *call, const fa_kernel *kernel, PyObject *out, PyArrayObject *like,
                         PyObject **results) {
    const int inputs = kernel->data + kernel->parameters;
    const bool pair = kernel->outputs == 2;
    if (pair && out != Py_None && (!PyTuple_CheckExact(out) || PyTuple_Size(out) != 2))
        return false;
    for (int k = 0; k < kernel->outputs; k++) {
        PyObject *given = pair && out != Py_None ? PyTuple_GetItem(out, k) : out;
        results[k] = fa_bind_output(call, inputs + k, given, PyArray_DESCR(like), 0, false);
        if (!results[k]) return false;
    }
    return fa_check_overlap(call, -FA_BIT(inputs)) == FASTACT_OK;
}

/* Declines a layout that has more than three axes, or does not suit fa_apply(). */
static bool run(fa_kernel *kernel, int dtype, const fa_call *call, size_t size) {
    static const fa_axis none = {.length = 1};
    const int inputs = kernel->data + kernel->parameters;
    const int count = fa_collect_axes(call->spare, call, false, FA_BIT(0));
    const fa_axis *inner = &call->spare[count - 1], *rows = count > 1 ? inner - 1 : &none;
    const fa_axis *outer = count > 2 ? inner - 2 : &none;
    const bool transposes = kernel->outputs == 1 && inner->strides[inputs] != inner->strides[0] &&
                            labs(inner->strides[inputs]) > labs(rows->strides[inputs]);
    if (count > 1 && (count > 3 || inner->length < SHORT_RUN || transposes)) return false;
    const int backend = fa_ready_backend(kernel, dtype, size);
    if (backend < 0) return false;

    PyThreadState *released = size >= FA_BRIEF ? PyEval_SaveThread() : NULL;
    for (size_t index = 0; size && index < outer->length; index++) {
        char *at[FA_MAX_OPERANDS];
        for (int k = 0; k < inputs + kernel->outputs; k++)
            at[k] = call->data[k] + (ptrdiff_t)index * outer->strides[k];
        fa_apply(kernel, backend, dtype, at, inner->length, inner->strides, rows->length,
                 rows->strides);
    }
    if (released) PyEval_RestoreThread(released);
    return true;
}

/* The arguments are `out` and the inputs. */
bool fa_try_elementwise(fa_kernel *kernel, PyObject *const *args, Py_ssize_t count,
                        PyObject *results[2]) {
    if (count != 1 + kernel->data + kernel->parameters || !PyArray_CheckExact(args[1]))
        return false;
    PyArrayObject *first = (PyArrayObject *)args[1];
    const int dtype = fa_dtype_of(PyArray_TYPE(first));
    if (!PyArray_NDIM(first) || !fa_is_float(dtype)) return false;
    fa_number numbers[FA_MAX_OPERANDS];
    fa_call call;
    const bool ran = fa_begin_call(&call, PyArray_NDIM(first), PyArray_DIMS(first)) == FASTACT_OK &&
                     bind_inputs(&call, kernel, args + 1, dtype, numbers) &&
                     bind_outputs(&call, kernel, args[0], first, results) &&
                     run(kernel, dtype, &call, (size_t)PyArray_SIZE(first));
    fa_end_call(&call);
    return ran;
}
