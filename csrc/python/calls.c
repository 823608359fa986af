/* Calls on arrays that bypass the ufunc machinery: row programs, and the elementwise shortcut. */
#include "glue.h"

#include "float_mode.h"

/* Below this many elements, releasing the GIL costs more than it frees. */
#define BRIEF 4096
/* NumPy's buffering is the better way through rows shorter than this. */
#define SHORT_RUN 48

static void take_shape(fa_row_call *call, PyArrayObject *array) {
    call->ndim = PyArray_NDIM(array);
    for (int d = 0; d < call->ndim; d++) call->shape[d] = PyArray_DIM(array, d);
    for (int k = 0; k < FA_ROW_OPERANDS; k++) call->operands[k].data = NULL;
}

/* Make `array` operand k, if it broadcasts to the call's shape and can be read as it is. */
static bool bind(fa_row_call *call, int k, PyArrayObject *array) {
    const int missing = call->ndim - PyArray_NDIM(array);
    if (missing < 0 || !PyArray_ISALIGNED(array) || !PyArray_ISNOTSWAPPED(array)) return false;
    fa_array *operand = &call->operands[k];
    operand->data = PyArray_DATA(array);
    operand->dtype = fa_dtype_of(PyArray_TYPE(array));
    for (int d = 0; d < call->ndim; d++) {
        const npy_intp length = d < missing ? 1 : PyArray_DIM(array, d - missing);
        if (length != 1 && length != call->shape[d]) return false;
        operand->strides[d] = length == 1 ? 0 : PyArray_STRIDE(array, d - missing);
    }
    return true;
}

/* NumPy's allocator would make such an axis the fastest, which its ufuncs do not. */
static bool is_broadcast(PyArrayObject *array) {
    for (int d = 0; d < PyArray_NDIM(array); d++)
        if (!PyArray_STRIDE(array, d) && PyArray_DIM(array, d) > 1) return true;
    return false;
}

static void find_extent(const fa_row_call *call, const fa_array *array, intptr_t *low,
                        intptr_t *high) {
    *low = (intptr_t)array->data;
    *high = *low + (array->dtype < 0 ? 1 : (intptr_t)fa_itemsize(array->dtype));
    for (int d = 0; d < call->ndim; d++) {
        const ptrdiff_t reach = (call->shape[d] - 1) * array->strides[d];
        *(reach < 0 ? low : high) += reach;
    }
}

/* Whether each axis steps over all the faster ones, so that no element comes twice. With `copies`
 * of 2, the same for the array together with a copy of it `gap` bytes away. */
static bool is_nested(const fa_row_call *call, const fa_array *array, int copies, ptrdiff_t gap) {
    for (int d = -1; d < call->ndim; d++) {
        if ((d < 0 ? copies : call->shape[d]) < 2) continue;
        const ptrdiff_t step = labs(d < 0 ? gap : array->strides[d]);
        ptrdiff_t inside = (ptrdiff_t)fa_itemsize(array->dtype);
        for (int e = -1; e < call->ndim; e++) {
            const ptrdiff_t other = labs(e < 0 ? gap : array->strides[e]);
            if (e != d && other <= step) inside += other * ((e < 0 ? copies : call->shape[e]) - 1);
        }
        if (step < inside) return false;
    }
    return true;
}

/* Whether two outputs surely share no element. They may interleave, as the halves of an axis do. */
static bool are_apart(const fa_row_call *call, const fa_array *a, const fa_array *b) {
    intptr_t a_low, a_high, b_low, b_high;
    find_extent(call, a, &a_low, &a_high);
    find_extent(call, b, &b_low, &b_high);
    return a_high <= b_low || b_high <= a_low ||
           (!memcmp(a->strides, b->strides, call->ndim * sizeof(ptrdiff_t)) &&
            is_nested(call, a, 2, b_low - a_low));
}

/* Make the caller's `out` operand k, if it is like x, and is each of the first `inputs` operands
 * either exactly or not at all. */
static bool bind_out(fa_row_call *call, int k, int inputs, PyObject *object, PyArrayObject *x) {
    PyArrayObject *out = (PyArrayObject *)object;
    const fa_array *bound = &call->operands[k];
    if (!PyArray_CheckExact(object) || !PyArray_ISWRITEABLE(out) || !PyArray_SAMESHAPE(out, x) ||
        PyArray_TYPE(out) != PyArray_TYPE(x) || !bind(call, k, out) ||
        !is_nested(call, bound, 1, 0))
        return false;
    intptr_t low, high, input_low, input_high;
    find_extent(call, bound, &low, &high);
    for (const fa_array *input = call->operands; input < call->operands + inputs; input++) {
        if (!input->data) continue;
        find_extent(call, input, &input_low, &input_high);
        const bool same = input->data == bound->data && input->dtype == bound->dtype &&
                          !memcmp(input->strides, bound->strides, call->ndim * sizeof(ptrdiff_t));
        if (!same && input_low < high && low < input_high) return false;
    }
    return true;
}

static bool run_rows(const fa_program *program, const fa_row_call *call, PyArrayObject *x) {
    PyThreadState *released = PyArray_SIZE(x) >= BRIEF ? PyEval_SaveThread() : NULL;
    const fastact_status status = fa_rows(program, call);
    if (released) PyEval_RestoreThread(released);
    return status == FASTACT_OK || PyErr_NoMemory();
}

/* rows(program, axes, temperature, *operands), with None for those absent. The Python side has
 * checked the arguments. Returns False, having done nothing, if Numba is pinned. */
PyObject *fa_call_rows(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (fa_pinned_backend() == FA_NUMBA) return Py_NewRef(Py_False);
    const fa_program *program = &fa_programs[PyLong_AsLong(args[0])];
    PyArrayObject *const *arrays = (PyArrayObject *const *)args + 3;
    fa_row_call call;
    call.axes = 0;
    for (Py_ssize_t k = PyTuple_Size(args[1]); k--;)
        call.axes |= (uint64_t)1 << PyLong_AsLong(PyTuple_GetItem(args[1], k));
    call.temperature = PyFloat_AsDouble(args[2]);
    take_shape(&call, arrays[FA_X]);
    for (int k = 0; k < count - 3; k++) {
        if ((PyObject *)arrays[k] == Py_None) continue;
        if (PyArray_TYPE(arrays[k]) >= NPY_USERDEF) fa_bfloat16 = PyArray_TYPE(arrays[k]);
        if (!bind(&call, k, arrays[k]))
            return PyErr_Format(PyExc_SystemError, "bad row operand %d", k);
    }
    return run_rows(program, &call, arrays[FA_X]) ? Py_NewRef(Py_True) : NULL;
}

/* The axes of a call as bits, for an int or None. 0 for anything else. */
static uint64_t plain_axes(PyObject *axis, int ndim) {
    int overflow = 0;
    if (axis == Py_None) return ~(uint64_t)0 >> (64 - ndim);
    const long index = PyLong_CheckExact(axis) ? PyLong_AsLongAndOverflow(axis, &overflow) : ndim;
    if (index < -ndim || index >= ndim || overflow) return 0;
    return (uint64_t)1 << (index < 0 ? index + ndim : index);
}

/* Make the array of one result per row, for an x whose other axes are in C order. */
static PyObject *bind_result(fa_row_call *call, PyArrayObject *x) {
    npy_intp shape[FASTACT_MAX_DIMS];
    int kept = 0;
    for (int d = 0; d < call->ndim; d++)
        if (!(call->axes >> d & 1)) shape[kept++] = call->shape[d];
    PyObject *result = PyArray_SimpleNew(kept, shape, PyArray_TYPE(x));
    if (!result) return NULL;
    fa_array *operand = &call->operands[FA_RESULT];
    operand->data = PyArray_DATA((PyArrayObject *)result);
    operand->dtype = call->operands[FA_X].dtype;
    for (int d = call->ndim; d--;)
        operand->strides[d] =
            call->axes >> d & 1 ? 0 : PyArray_STRIDE((PyArrayObject *)result, --kept);
    return result;
}

static bool bind_optional(fa_row_call *call, int k, PyObject *object, int type_number) {
    PyArrayObject *array = (PyArrayObject *)object;
    return object == Py_None || (PyArray_CheckExact(object) && PyArray_TYPE(array) == type_number &&
                                 bind(call, k, array));
}

/* plain_rows(program, x, axis, where, bias, temperature, out, simple): the result of a call that
 * needs no conversion, if `simple` says that it has no other option. For any other call, None. */
PyObject *fa_call_plain_rows(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyArrayObject *x = (PyArrayObject *)args[1];
    PyObject *out = args[6];
    if (args[7] != Py_True || !PyArray_CheckExact(args[1]) || !PyArray_NDIM(x) || is_broadcast(x) ||
        !PyFloat_Check(args[5]) || fa_pinned_backend() == FA_NUMBA)
        return Py_NewRef(Py_None);
    const fa_program *program = &fa_programs[PyLong_AsLong(args[0])];
    const bool reduces = program->stages[program->stage_count - 1].stores != FA_STORES_OUTPUT;
    fa_row_call call;
    take_shape(&call, x);
    call.temperature = PyFloat_AsDouble(args[5]);
    call.axes = plain_axes(args[2], call.ndim);
    if (!call.axes || !isgreater(call.temperature, 1e-30) || call.temperature > 1e30 ||
        !bind(&call, FA_X, x) || call.operands[FA_X].dtype < 0 ||
        !bind_optional(&call, FA_WHERE, args[3], NPY_BOOL) ||
        !bind_optional(&call, FA_BIAS, args[4], PyArray_TYPE(x)) ||
        (reduces && call.ndim > 2 && !PyArray_IS_C_CONTIGUOUS(x)) ||
        (out != Py_None && (reduces || !bind_out(&call, FA_OUT, FA_OUT, out, x))))
        return Py_NewRef(Py_None);

    PyObject *result = out != Py_None ? Py_NewRef(out)
                       : reduces      ? bind_result(&call, x)
                                      : PyArray_NewLikeArray(x, NPY_KEEPORDER, NULL, 0);
    if (!result) return NULL;
    if (!reduces) bind(&call, FA_OUT, (PyArrayObject *)result);
    if (run_rows(program, &call, x)) return PyArray_Return((PyArrayObject *)result);
    Py_DECREF(result);
    return NULL;
}

/* ---- The shortcut ----
 *
 * A ufunc takes several hundred nanoseconds to set up, more with a Python number among its inputs,
 * and hands a sliced or broadcast array over in pieces too small for threads. The shortcut takes
 * the calls that need no conversion, and passes all others, bad ones included, to Python. */

typedef union {
    float single;
    double twice;
} Number;

static bool bind_number(fa_row_call *call, int k, PyObject *object, int working, bool positive,
                        Number *number) {
    const double value = PyFloat_AsDouble(object);
    if (value == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return false;
    }
    const fa_float_mode mode = fa_enter_float_mode();
    volatile double rounded = value;
    if (working == FASTACT_FLOAT32)
        rounded = number->single = (float)rounded;
    else
        number->twice = value;
    volatile bool valid = !positive || (rounded > 0 && rounded < INFINITY);
    fa_leave_float_mode(mode);
    call->operands[k].data = (char *)number;
    call->operands[k].dtype = working;
    for (int d = 0; d < call->ndim; d++) call->operands[k].strides[d] = 0;
    return valid;
}

static bool bind_inputs(fa_row_call *call, const fa_kernel *kernel, PyObject *const *inputs,
                        int dtype, Number *numbers) {
    for (int k = 0; k < kernel->data + kernel->parameters; k++) {
        const bool parameter = k >= kernel->data;
        const bool positive = parameter && kernel->positive >> (k - kernel->data) & 1;
        const int wanted = parameter ? fa_working(dtype) : dtype;
        if (parameter && (PyFloat_Check(inputs[k]) || PyLong_CheckExact(inputs[k]))) {
            if (!bind_number(call, k, inputs[k], wanted, positive, &numbers[k])) return false;
        } else if (positive || !PyArray_CheckExact(inputs[k]) ||
                   !bind(call, k, (PyArrayObject *)inputs[k]) ||
                   call->operands[k].dtype != wanted) {
            return false;
        }
    }
    return true;
}

static bool bind_outs(fa_row_call *call, const fa_kernel *kernel, PyObject *out, PyArrayObject *x) {
    const int inputs = kernel->data + kernel->parameters;
    if (kernel->outputs == 1) return bind_out(call, inputs, inputs, out, x);
    return PyTuple_CheckExact(out) && PyTuple_Size(out) == 2 &&
           bind_out(call, inputs, inputs, PyTuple_GetItem(out, 0), x) &&
           bind_out(call, inputs + 1, inputs, PyTuple_GetItem(out, 1), x) &&
           are_apart(call, &call->operands[inputs], &call->operands[inputs + 1]);
}

/* Returns whether the layout suits fa_apply(), in at most three axes. */
static bool run(const fa_kernel *kernel, int backend, int dtype, const fa_row_call *call,
                size_t size) {
    static const fa_axis none = {.length = 1};
    fa_axis axes[FASTACT_MAX_DIMS];
    const int count = fa_collect_axes(axes, call, false);
    const int operands = kernel->data + kernel->parameters + kernel->outputs;
    const fa_axis *inner = &axes[count - 1], *rows = count > 1 ? inner - 1 : &none;
    const fa_axis *outer = count > 2 ? inner - 2 : &none;
    if (count > 3 || (count > 1 && inner->length < SHORT_RUN)) return false;
    if (count > 1 && inner->strides[operands - 1] != inner->strides[0] && kernel->outputs == 1 &&
        labs(inner->strides[operands - 1]) > labs(rows->strides[operands - 1]))
        return false; /* A transposing copy. */

    PyThreadState *released = size >= BRIEF ? PyEval_SaveThread() : NULL;
    for (size_t index = 0; index < outer->length; index++) {
        char *at[FA_ROW_OPERANDS];
        for (int k = 0; k < operands; k++)
            at[k] = call->operands[k].data + (ptrdiff_t)index * outer->strides[k];
        fa_apply(kernel, backend, dtype, at, inner->length, inner->strides, rows->length,
                 rows->strides);
    }
    if (released) PyEval_RestoreThread(released);
    return true;
}

/* Returns NULL without an exception to decline. */
static PyObject *attempt(const fa_kernel *kernel, PyObject *out, PyObject *const *given) {
    const int inputs = kernel->data + kernel->parameters;
    PyArrayObject *first = (PyArrayObject *)given[0];
    if (inputs + kernel->outputs > FA_ROW_OPERANDS || !PyArray_CheckExact(given[0]) ||
        !PyArray_NDIM(first) || (out == Py_None && is_broadcast(first)))
        return NULL;
    const int dtype = fa_dtype_of(PyArray_TYPE(first));
    const size_t size = (size_t)PyArray_SIZE(first);
    Number numbers[FA_ROW_OPERANDS];
    fa_row_call call;
    call.axes = 0;
    take_shape(&call, first);
    if (dtype < 0 || !bind_inputs(&call, kernel, given, dtype, numbers) ||
        (out != Py_None && !bind_outs(&call, kernel, out, first)))
        return NULL;
    const int backend = fa_ready_backend(kernel, dtype, size);
    if (backend < 0) return NULL;

    PyObject *results[2] = {out == Py_None ? NULL : Py_NewRef(out), NULL}, *result = NULL;
    bool ready = true;
    for (int k = 0; ready && out == Py_None && k < kernel->outputs; k++) {
        results[k] = PyArray_NewLikeArray(first, NPY_KEEPORDER, NULL, 0);
        ready = results[k] && bind(&call, inputs + k, (PyArrayObject *)results[k]);
    }
    if (ready && run(kernel, backend, dtype, &call, size))
        result = results[1] ? PyTuple_Pack(2, results[0], results[1]) : Py_NewRef(results[0]);
    Py_XDECREF(results[0]);
    Py_XDECREF(results[1]);
    return result;
}

/* shortcut(out, *inputs); `self` is (kernel, general), and general takes the same arguments. */
static PyObject *shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    const fa_kernel *kernel = PyLong_AsVoidPtr(PyTuple_GetItem(self, 0));
    const bool complete = count == 1 + kernel->data + kernel->parameters;
    PyObject *result = complete ? attempt(kernel, args[0], args + 1) : NULL;
    if (result || PyErr_Occurred()) return result;
    PyObject *all = PyTuple_New(count);
    if (!all) return NULL;
    for (Py_ssize_t k = 0; k < count; k++) PyTuple_SetItem(all, k, Py_NewRef(args[k]));
    result = PyObject_CallObject(PyTuple_GetItem(self, 1), all);
    Py_DECREF(all);
    return result;
}

/* make_shortcut(kernel, general) */
PyObject *fa_make_shortcut(PyObject *self, PyObject *args) {
    static PyMethodDef method = {"shortcut", (PyCFunction)(void (*)(void))shortcut, METH_FASTCALL,
                                 NULL};
    return PyCFunction_New(&method, args);
}
