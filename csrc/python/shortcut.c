/* Elementwise calls that bypass the ufunc.
 *
 * A ufunc takes several hundred nanoseconds to set up, more with a Python number among its inputs,
 * and hands a sliced or broadcast array over in pieces too small for threads. */
#include "binding.h"

static bool bind_parameter(fa_binding *binding, const fa_kernel *kernel, int k) {
    const int working = fa_working(binding->dtype), bit = k - kernel->data;
    if (!(kernel->positive >> bit & 1)) return fa_take(binding, k, working, FA_ROUNDED, 0);
    if (!fa_take(binding, k, working, FA_EXACT, 0)) return false;
    PyArrayObject *array = binding->values[k].array;
    const size_t count = array ? (size_t)PyArray_SIZE(array) : 1;
    bool valid = !array || (PyArray_ISONESEGMENT(array) && count <= FA_SMALL);
    for (size_t i = 0; valid && i < count; i++)
        valid = fa_is_positive(binding->call->data[k] + i * fa_itemsize(working), working,
                               kernel->or_zero >> bit & 1);
    return valid;
}

/* The slower axes are counted here. NumPy's buffering is the better way through many small
 * matrices, and into a large output of another memory order. */
static bool run(fa_kernel *kernel, int dtype, const fa_call *call, int leader, size_t size) {
    static const fa_axis none = {.length = 1};
    const int inputs = kernel->data + kernel->parameters;
    const int count =
        call->ndim < 2 ? 1 : fa_collect_axes(call->spare, call, false, FA_BIT(leader));
    const fa_axis *axes = call->ndim < 2 ? call->ndim ? call->axes : &none : call->spare;
    const fa_axis *inner = &axes[count - 1], *rows = count > 1 ? inner - 1 : &none;
    const size_t matrix = inner->length * rows->length;
    const bool transposes = kernel->outputs == 1 && count > 1 &&
                            labs(inner->strides[inputs]) > labs(rows->strides[inputs]);
    if (size >= FA_BRIEF && (matrix < 128 || transposes)) return false;
    const int backend = fa_ready_backend(kernel, dtype, size);
    if (backend < 0) return false;

    PyThreadState *released = size >= FA_BRIEF ? PyEval_SaveThread() : NULL;
    for (size_t index = 0; index * matrix < size; index++) {
        char *at[FA_MAX_OPERANDS];
        FA_EACH_BIT(k, call->present) at[k] = call->data[k];
        size_t left = index;
        for (int d = count - 3; left; left /= axes[d--].length)
            FA_EACH_BIT(k, call->present)
                at[k] += (ptrdiff_t)(left % axes[d].length) * axes[d].strides[k];
        fa_apply(kernel, backend, dtype, at, call->dtypes, inner->length, inner->strides,
                 rows->length, rows->strides);
    }
    if (released) PyEval_RestoreThread(released);
    return true;
}

static npy_intp size_of(const fa_value *value) {
    return value->array ? PyArray_SIZE(value->array) : -1;
}

/* The arguments are `out` and the inputs. */
static FA_APART bool attempt(fa_binding *binding, fa_kernel *kernel,
                                              PyObject *asked, PyObject *const *args,
                                              Py_ssize_t count) {
    const int inputs = kernel->data + kernel->parameters;
    PyObject *out = count ? args[0] : Py_None;
    const bool pair = kernel->outputs == 2 && out != Py_None;
    if (count != 1 + inputs || (pair && !(PyTuple_CheckExact(out) && PyTuple_Size(out) == 2)))
        return false;
    const fa_value *values = binding->values;
    for (int k = 0; k < inputs; k++) {
        if (!fa_read(binding, k, args[1 + k], false)) return false;
        if (k && values[k].array && size_of(&values[k]) > size_of(&values[binding->leader]))
            binding->leader = k;
    }
    if (!fa_begin(binding, FA_BIT(kernel->data) - 1, asked == Py_None ? NULL : (void *)asked))
        return false;
    for (int k = 0; k < inputs; k++)
        if (!(k < kernel->data ? fa_take(binding, k, binding->dtype, FA_ROUNDED, 0)
                               : bind_parameter(binding, kernel, k)))
            return false;
    for (int k = 0; k < kernel->outputs; k++)
        if (!fa_give(binding, inputs + k, pair ? PyTuple_GetItem(out, k) : out, 0, false))
            return false;
    return (out == Py_None || !fa_check_overlap(binding->call, -FA_BIT(inputs))) &&
           run(kernel, binding->dtype, binding->call, binding->leader, binding->size);
}

PyObject *fa_elementwise_shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    fa_call call;
    fa_value values[FA_MAX_OPERANDS];
    fa_binding binding = {.call = &call, .values = values};
    const fa_float_mode mode = fa_enter_float_mode();
    const bool ran = attempt(&binding, (fa_kernel *)PyLong_AsSize_t(PyTuple_GetItem(self, 0)),
                             PyTuple_GetItem(self, 1), args, count);
    fa_leave_float_mode(mode);
    return fa_end(&binding, ran) ?: fa_pass_on(self, args, count);
}
