/* Elementwise calls that bypass the ufunc.
 *
 * A ufunc takes several hundred nanoseconds to set up, more with a Python number among its inputs,
 * and hands a sliced or broadcast array over in pieces too small for threads. The shortcut takes
 * the calls that need no conversion, and passes all others, bad ones included, to Python. */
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

/* Fills `results` with new references, as far as it gets. */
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
    return out == Py_None || fa_check_overlap(call, call->present & -FA_BIT(inputs)) == FASTACT_OK;
}

/* Returns how many axes there are, if the layout suits fa_apply() and has at most three. */
static int arrange(fa_axis axes[FA_FEW_AXES], const fa_call *call, int inputs) {
    const int count = fa_collect_axes(axes, FA_FEW_AXES, call, false, FA_BIT(0));
    if (count < 2) return count;
    const fa_axis *inner = &axes[count - 1], *rows = inner - 1;
    const bool transposes = call->present >> inputs == 1 &&
                            inner->strides[inputs] != inner->strides[0] &&
                            labs(inner->strides[inputs]) > labs(rows->strides[inputs]);
    return count > 3 || inner->length < SHORT_RUN || transposes ? 0 : count;
}

static bool run(const fa_kernel *kernel, int dtype, const fa_call *call, size_t size) {
    static const fa_axis none = {.length = 1};
    fa_axis axes[FA_FEW_AXES];
    const int inputs = kernel->data + kernel->parameters, count = arrange(axes, call, inputs);
    const int backend = count ? fa_ready_backend(kernel, dtype, size) : -1;
    if (backend < 0) return false;
    const fa_axis *inner = &axes[count - 1], *rows = count > 1 ? inner - 1 : &none;
    const fa_axis *outer = count > 2 ? inner - 2 : &none;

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

/* Returns NULL without an exception to decline. */
static PyObject *attempt(const fa_kernel *kernel, PyObject *out, PyObject *const *given) {
    PyArrayObject *first = (PyArrayObject *)given[0];
    if (!PyArray_CheckExact(given[0]) || !PyArray_NDIM(first)) return NULL;
    const int dtype = fa_dtype_of(PyArray_TYPE(first));
    fa_number numbers[FA_MAX_OPERANDS];
    PyObject *results[2] = {NULL, NULL}, *result = NULL;
    fa_call call;
    if (fa_begin_call(&call, PyArray_NDIM(first), PyArray_DIMS(first)) == FASTACT_OK &&
        fa_is_float(dtype) && bind_inputs(&call, kernel, given, dtype, numbers) &&
        bind_outputs(&call, kernel, out, first, results) &&
        run(kernel, dtype, &call, (size_t)PyArray_SIZE(first)))
        result = results[1] ? PyTuple_Pack(2, results[0], results[1]) : Py_NewRef(results[0]);
    fa_end_call(&call);
    Py_XDECREF(results[0]);
    Py_XDECREF(results[1]);
    return result;
}

/* shortcut(out, *inputs); `self` is (kernel, general), and general takes the same arguments. */
static PyObject *shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    const fa_kernel *kernel = PyLong_AsVoidPtr(PyTuple_GetItem(self, 0));
    const bool complete = count == 1 + kernel->data + kernel->parameters;
    PyObject *result = complete ? attempt(kernel, args[0], args + 1) : NULL;
    return result || PyErr_Occurred() ? result : fa_pass_on(PyTuple_GetItem(self, 1), args, count);
}

/* make_shortcut(kernel, general) */
PyObject *fa_make_shortcut(PyObject *self, PyObject *args) {
    static PyMethodDef method = {"shortcut", (PyCFunction)(void (*)(void))shortcut, METH_FASTCALL,
                                 NULL};
    return PyCFunction_New(&method, args);
}
