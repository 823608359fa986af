/* Elementwise calls that bypass the ufunc.
 *
 * A ufunc takes several hundred nanoseconds to set up, more with a Python number among its inputs,
 * and hands a sliced or broadcast array over in pieces too small for threads. */
#include "binding.h"

static npy_intp size_of(const fa_value *value) {
    return value->array ? PyArray_SIZE(value->array) : -1;
}

static bool bind_parameter(fa_binding *binding, const fa_kernel *kernel, int k) {
    const int working = fa_working(binding->dtype), bit = k - kernel->data;
    const fa_value *value = &binding->values[k];
    /* One that is read over and over is better converted first. */
    const bool positive = kernel->positive >> bit & 1;
    const bool repeats = binding->size >= 1024 && 4 * size_of(value) < (npy_intp)binding->size;
    if (!((positive || repeats) && fa_take(binding, k, working, FA_EXACT, 0)))
        return !positive && !(repeats && PyErr_Occurred()) &&
               fa_take(binding, k, working, FA_ROUNDED, 0);
    if (!positive) return true;
    PyArrayObject *array = value->array;
    const size_t count = array ? (size_t)PyArray_SIZE(array) : 1;
    bool valid = !array || (PyArray_ISONESEGMENT(array) && count <= FA_SMALL);
    for (size_t i = 0; valid && i < count; i++)
        valid = fa_is_positive(binding->call->data[k] + i * fa_itemsize(working), working,
                               kernel->or_zero >> bit & 1);
    return valid;
}

/* The slower axes are counted here. NumPy's buffering is the better way through many small
 * matrices, and into a large output of another memory order. */
FA_STEP bool apply(const fa_kernel *kernel, int backend, const fa_binding *binding) {
    static const fa_axis none = {.length = 1};
    const fa_call *call = binding->call;
    const int inputs = kernel->data + kernel->parameters;
    const int count =
        call->ndim < 2 ? 1 : fa_collect_axes(call->spare, call, false, FA_BIT(binding->leader));
    const fa_axis *axes = call->ndim < 2 ? call->ndim ? call->axes : &none : call->spare;
    const fa_axis *inner = &axes[count - 1], *rows = count > 1 ? inner - 1 : &none;
    const size_t matrix = inner->length * rows->length;
    const bool transposes = kernel->outputs == 1 && count > 1 &&
                            llabs(inner->strides[inputs]) > llabs(rows->strides[inputs]);
    if (binding->size >= FA_BRIEF && (matrix < 128 || transposes)) return false;
    for (size_t index = 0; index * matrix < binding->size; index++) {
        char *at[FA_MAX_OPERANDS];
        if (index) memcpy(at, call->data, sizeof at);
        size_t left = index;
        for (int d = count - 3; left; left /= axes[d--].length)
            FA_EACH_BIT(k, call->present)
                at[k] += (ptrdiff_t)(left % axes[d].length) * axes[d].strides[k];
        fa_apply(kernel, backend, binding->dtype, index ? at : call->data, call->dtypes,
                 inner->length, inner->strides, rows->length, rows->strides);
    }
    return true;
}

/* Find the operand of (grad, a, b) that is broadcast, and make rows of the axes along which it is.
 * The other one has the call's shape, or it is not a usual call. */
static bool find_sum(fa_binding *binding, uint64_t *lacks) {
    fa_call *call = binding->call;
    for (int k = 1; k < 3; k++) {
        PyArrayObject *array = binding->values[k].array;
        const int missing = call->ndim - (array ? PyArray_NDIM(array) : 0);
        uint64_t along = 0;
        for (int d = 0; d < call->ndim; d++)
            along |= (uint64_t)(d < missing ||
                                (size_t)PyArray_DIM(array, d - missing) != call->axes[d].length)
                     << d;
        if (!along) continue;
        if (call->along || !binding->size) return false;
        call->along = along;
        call->per_row = FA_BIT(2 + k);
        binding->leader = 3 - k;
        *lacks = missing ? ~(uint64_t)0 >> (64 - missing) : 0;
    }
    return true;
}

/* The arguments are `out` and the inputs. */
FA_STEP bool attempt(fa_binding *binding, fa_kernel *kernel, int data, int inputs, int outputs,
                     PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *out = count ? args[0] : Py_None;
    const bool pair = outputs == 2 && out != Py_None;
    if (count != 1 + inputs || (pair && !(PyTuple_CheckExact(out) && PyTuple_Size(out) == 2)))
        return false;
    const fa_value *values = binding->values;
    for (int k = 0; k < inputs; k++) {
        if (!fa_read(binding, k, args[1 + k], false)) return false;
        if (k && values[k].array && size_of(&values[k]) > size_of(&values[binding->leader]))
            binding->leader = k;
    }
    PyObject *asked = PyTuple_GetItem(self, 1);
    fa_call *call = binding->call;
    uint64_t lacks = 0;
    if (!fa_begin(binding, FA_BIT(data) - 1, -1, asked == Py_None ? NULL : (void *)asked) ||
        (outputs == 2 && PyTuple_Size(self) > 3 && !find_sum(binding, &lacks)))
        return false;
    /* The terms of a sum are made in the working type. */
    const int dtype = call->along ? fa_working(binding->dtype) : binding->dtype;
    if (asked != Py_None && dtype != binding->dtype) return false;
    for (int k = 0; k < inputs; k++)
        if (!(k < data ? fa_take(binding, k, dtype, FA_ROUNDED, 0)
                       : bind_parameter(binding, kernel, k)))
            return false;
    for (int k = inputs; k < inputs + outputs; k++) {
        const bool sum = call->per_row >> k & 1;
        if (!fa_give(binding, k, pair ? PyTuple_GetItem(out, k - inputs) : out,
                     sum ? call->along : 0, sum ? lacks : 0))
            return false;
    }
    if (out != Py_None && fa_check_overlap(call, -FA_BIT(inputs))) return false;
    const int backend = fa_ready_backend(kernel, dtype, binding->size);
    if (backend < 0) return false;
    PyThreadState *released = binding->size >= FA_BRIEF ? PyEval_SaveThread() : NULL;
    const bool ran = call->along ? fa_apply_and_sum(kernel, backend, call, binding->leader)
                                 : apply(kernel, backend, binding);
    if (released) PyEval_RestoreThread(released);
    return ran;
}

FA_STEP PyObject *run(fa_kernel *kernel, int data, int inputs, int outputs, fa_call *call,
                      fa_value *values, PyObject *self, PyObject *const *args, Py_ssize_t count) {
    fa_binding binding = {.call = call, .values = values};
    const fa_float_mode mode = fa_enter_float_mode();
    const bool ran = attempt(&binding, kernel, data, inputs, outputs, self, args, count);
    fa_leave_float_mode(mode);
    return fa_end(&binding, ran);
}

/* The commonest arrangement of operands is compiled apart, which takes its loops away. */
__attribute__((hot)) PyObject *fa_elementwise_shortcut(PyObject *self, PyObject *const *args,
                                                       Py_ssize_t count) {
    fa_kernel *kernel = (fa_kernel *)PyLong_AsSize_t(PyTuple_GetItem(self, 0));
    const int inputs = kernel->data + kernel->parameters;
    fa_call call;
    fa_value values[FA_MAX_OPERANDS];
    PyObject *result =
        inputs == 1 && kernel->outputs == 1
            ? run(kernel, 1, 1, 1, &call, values, self, args, count)
            : run(kernel, kernel->data, inputs, kernel->outputs, &call, values, self, args, count);
    return result ?: fa_pass_on(self, args, count);
}
