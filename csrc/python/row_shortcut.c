/* Row calls from Python. The usual ones run here from start to end. All others, bad ones
 * included, are passed on to Python, which checks and converts them and then comes back. */
#include "binding.h"

/* An argument's role is its operand or one of the FA_ROLE_s. These are the arguments by role. */
typedef PyObject *Roles[FA_ROLE_COUNT];

static bool is_given(PyObject *argument) { return argument && argument != Py_None; }

static bool read_flag(PyObject *argument, bool *flag) {
    if (argument && !PyBool_Check(argument) && !PyLong_CheckExact(argument) &&
        !PyArray_IsScalar(argument, Bool))
        return false;
    *flag = argument && argument != Py_False && PyObject_IsTrue(argument);
    return true;
}

/* Labels count through the axes as they are listed, so for them those must be `rising`. */
static bool read_axes(fa_call *call, PyObject *axis, bool rising) {
    const int ndim = call->ndim;
    const bool several = PyTuple_CheckExact(axis);
    if (axis == Py_None) call->along = ndim ? ~(uint64_t)0 >> (64 - ndim) : 0;
    for (Py_ssize_t k = 0; k < (several ? PyTuple_Size(axis) : axis != Py_None); k++) {
        PyObject *each = several ? PyTuple_GetItem(axis, k) : axis;
        if (PyBool_Check(each) || !(PyLong_Check(each) || PyArray_IsScalar(each, Integer)))
            return false;
        const int64_t index = PyLong_AsLongLong(each);
        if (index < -ndim || index >= ndim || (index == -1 && PyErr_Occurred())) return false;
        const uint64_t bit = (uint64_t)1 << (index < 0 ? index + ndim : index);
        if (call->along & bit || (rising && call->along > bit)) return false;
        call->along |= bit;
    }
    return true;
}

static bool bind_input(fa_binding *binding, fa_row_call *call, int k, bool keepdims, bool checked) {
    const fa_value *value = &binding->values[k];
    const uint64_t lacks = keepdims ? 0 : call->operands.along;
    const int working = call->working;
    const char kind = value->type ? value->type->kind : 'f';
    double *number = k == FA_B             ? &call->weight
                     : k == FA_TEMPERATURE ? &call->temperature
                     : k == FA_ROLE_SCALE  ? &call->scale
                                           : NULL;
    if (number && !value->array) return *number = value->number.twice, true;
    switch (k) {
    case FA_X:
    case FA_GRAD: return fa_take(binding, k, binding->dtype, FA_ROUNDED, 0);
    case FA_ROLE_SCALE: return false;
    case FA_WHERE: return kind == 'b' && fa_take(binding, k, FA_BYTE, FA_EXACT, 0);
    case FA_LABELS:
        return (kind == 'i' || kind == 'u') && fa_take(binding, k, FA_INT64, FA_EXACT, lacks);
    case FA_ROW_GRAD: return fa_take(binding, k, working, FA_ROUNDED, lacks);
    case FA_TEMPERATURE: return fa_take(binding, k, working, FA_EXACT, 0);
    case FA_BIAS: return kind != 'b' && fa_take(binding, k, working, FA_WIDENED, 0);
    default:
        return (k != FA_B || checked || PyArray_NDIM(value->array)) &&
               fa_take(binding, k, working, FA_WIDENED, 0);
    }
}

static void add_kept(const fa_axis *axis, int ndim, const char *where, int k, char *counts) {
    for (size_t i = 0; ndim && i < axis->length; i++)
        add_kept(axis + 1, ndim - 1, where + (ptrdiff_t)i * axis->strides[FA_WHERE], k,
                 counts + (ptrdiff_t)i * axis->strides[k]);
    if (!ndim) *(double *)counts += *where != 0;
}

/* Make operand k of how many entries each row keeps. */
static bool bind_counts(fa_binding *binding, int k, int working) {
    fa_call *call = binding->call;
    const bool masked = call->present & FA_BIT(FA_WHERE);
    fa_value *counts = &binding->values[k];
    npy_intp shape[FASTACT_MAX_DIMS];
    *counts = (fa_value){.number.twice = (double)fa_count(call, true)};
    for (int d = 0; d < call->ndim; d++)
        shape[d] = call->along >> d & 1 ? 1 : (npy_intp)call->axes[d].length;
    if (masked) {
        if (binding->size > FA_BRIEF) return false;
        if (!(counts->array = (void *)PyArray_ZEROS(call->ndim, shape, NPY_DOUBLE, 0)))
            return false;
        counts->type = PyArray_DESCR(counts->array);
        binding->read |= FA_BIT(k);
    }
    if (!fa_take(binding, k, working, FA_ROUNDED, 0)) return false;
    if (masked) add_kept(call->axes, call->ndim, call->data[FA_WHERE], k, call->data[k]);
    return true;
}

/* Returns false, which may come with an exception, if it has not run. */
static bool run(const fa_row_kernel *kernel, fa_row_call *call, size_t size) {
    const int pinned = fa_pinned_backend();
    call->backend = pinned == FA_AUTO ? fa_best_c_backend() : pinned;
    for (;;) {
        PyThreadState *released = size >= FA_BRIEF ? PyEval_SaveThread() : NULL;
        const int status = fa_rows(kernel, call);
        if (released) PyEval_RestoreThread(released);
        if (status == FASTACT_NO_MEMORY) PyErr_NoMemory();
        if (status < FA_UNCOMPILED) return status == FASTACT_OK;
        PyObject *address = PyObject_CallMethod(fa_exports, "compile_rows", "iii", call->program,
                                                call->working, status - FA_UNCOMPILED);
        if (!address) return false;
        fa_programs[call->program].numba[call->working] = PyLong_AsVoidPtr(address);
        Py_DECREF(address);
    }
}

#include "losses.h"

static FA_APART bool attempt(fa_binding *binding, fa_row_call *call, const fa_row_kernel *kernel,
                             PyObject *order, PyObject *const *args, Py_ssize_t count) {
    const unsigned char *places = (const unsigned char *)PyBytes_AsString(order);
    if (count != PyBytes_Size(order)) return false;
    Roles roles = {NULL};
    for (Py_ssize_t i = 0; i < count; i++) {
        const int k = places[i];
        roles[k] = args[i];
        const bool numeric = (k < FA_ROLE_AXIS && k != FA_OUT && args[i] != Py_None) ||
                             k == FA_TEMPERATURE || k == FA_ROLE_SCALE;
        if (numeric && !fa_read(binding, k, args[i], k == FA_WHERE || k == FA_LABELS)) return false;
    }
    const bool checked = roles[FA_ROLE_CHECKED];
    bool keepdims, pair;
    PyArray_Descr *asked = NULL;
    call->scale = call->weight = call->temperature = 1;
    if (!is_given(roles[FA_X]) || is_given(roles[FA_ROLE_FOREIGN]) ||
        !read_flag(roles[FA_ROLE_KEEPDIMS], &keepdims) || !read_flag(roles[FA_ROLE_PAIR], &pair) ||
        (is_given(roles[FA_ROLE_DTYPE]) && !PyArray_DescrConverter(roles[FA_ROLE_DTYPE], &asked)))
        return false;
    fa_call *operands = &call->operands;
    /* A norm's weight must fit x. */
    const unsigned shaping = fa_programs[kernel->first_program].refines
                                 ? FA_BIT(FA_X)
                                 : ~FA_PER_ROW | FA_BIT(FA_TEMPERATURE);
    const bool begun =
        (!asked || (fa_is_float(fa_dtype_of(asked)) && PyDataType_ISNOTSWAPPED(asked))) &&
        fa_begin(binding, FA_BIT(FA_X) | FA_BIT(FA_GRAD), shaping, asked);
    Py_XDECREF((PyObject *)asked);
    /* Without entries, the core would not check every value. */
    if (!begun || !(binding->size || checked) ||
        !read_axes(operands, roles[FA_ROLE_AXIS], is_given(roles[FA_LABELS])))
        return false;

    call->working = fa_working(binding->dtype);
    operands->per_row = FA_PER_ROW;
    FA_EACH_BIT(k, binding->read)
        if (!bind_input(binding, call, k, keepdims, checked)) return false;
    if (roles[FA_ROLE_REDUCTION] && !checked) return run_loss(binding, call, kernel, roles, pair);
    /* A function that needs a `row_grad` and has no such argument gets the counts. */
    if ((kernel->needs & FA_BIT(FA_ROW_GRAD) && !roles[FA_ROW_GRAD] &&
         !bind_counts(binding, FA_ROW_GRAD, call->working)) ||
        kernel->needs & ~operands->present & ~FA_BIT(kernel->results[0]))
        return false;
    for (int k = 0; k < 1 + (pair && kernel->results[1] >= 0); k++) {
        const int operand = kernel->results[k];
        const uint64_t reduced = FA_PER_ROW >> operand & 1 ? operands->along : 0;
        PyObject *out = !k && roles[FA_OUT] ? roles[FA_OUT] : Py_None;
        if (!fa_give(binding, operand, out, reduced, keepdims ? 0 : reduced)) return false;
    }
    return run(kernel, call, binding->size);
}

PyObject *fa_row_shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    fa_row_call call;
    fa_value values[FA_ROLE_COUNT];
    fa_binding binding = {.call = &call.operands, .leader = FA_X, .values = values};
    const fa_float_mode mode = fa_enter_float_mode();
    const bool ran =
        attempt(&binding, &call, &fa_row_kernels[PyLong_AsSize_t(PyTuple_GetItem(self, 0))],
                PyTuple_GetItem(self, 1), args, count);
    fa_leave_float_mode(mode);
    return fa_end(&binding, ran) ?: fa_pass_on(self, args, count);
}
