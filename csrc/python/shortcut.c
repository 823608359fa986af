/* Elementwise calls that bypass the ufunc.
 *
 * A ufunc takes several hundred nanoseconds to set up, more with a Python number among its inputs,
 * and hands a sliced or broadcast array over in pieces too small for threads. */
#include "glue.h"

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
        call->ndim == 1 ? 1 : fa_collect_axes(call->spare, call, false, FA_BIT(leader));
    const fa_axis *axes = call->ndim == 1 ? call->axes : call->spare;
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
bool fa_try_elementwise(fa_binding *binding, fa_call *call, fa_kernel *kernel, PyObject *asked,
                        PyObject *const *args, Py_ssize_t count) {
    const int inputs = kernel->data + kernel->parameters;
    PyObject *out = count ? args[0] : Py_None;
    const bool pair = kernel->outputs == 2 && out != Py_None;
    if (count != 1 + inputs || (pair && !(PyTuple_CheckExact(out) && PyTuple_Size(out) == 2)))
        return false;
    int leader = 0;
    for (int k = 0; k < inputs; k++) {
        if (!fa_read_operand(binding, k, args[1 + k], false)) return false;
        const fa_value *value = &binding->values[k];
        if (k && value->array && size_of(value) > size_of(&binding->values[leader])) leader = k;
    }
    if (!fa_begin(binding, call, FA_BIT(kernel->data) - 1, asked == Py_None ? NULL : (void *)asked,
                  leader))
        return false;
    for (int k = 0; k < inputs; k++)
        if (!(k < kernel->data ? fa_take(binding, k, binding->dtype, FA_ROUNDED, 0)
                               : bind_parameter(binding, kernel, k)))
            return false;
    for (int k = 0; k < kernel->outputs; k++)
        if (!fa_give(binding, inputs + k, pair ? PyTuple_GetItem(out, k) : out, 0, false))
            return false;
    return fa_check_overlap(call, -FA_BIT(inputs)) == FASTACT_OK &&
           run(kernel, binding->dtype, call, leader, binding->size);
}
