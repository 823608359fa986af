/* Row calls from Python. One that needs no conversion runs here from start to end. All others, bad
 * ones included, are passed on to Python, which checks and converts them and then comes back. */
#include "glue.h"

/* An argument's role is its operand or one of the FA_ROLE_s. These are the arguments by role. */
typedef PyObject *Roles[FA_ROLE_COUNT];

static bool is_given(PyObject *argument) { return argument && argument != Py_None; }

static bool read_flag(PyObject *argument, bool *flag) {
    *flag = argument == Py_True;
    return !argument || *flag || argument == Py_False;
}

/* Labels count through the axes as they are listed, so for them those must be `rising`. */
static bool read_axes(fa_call *call, PyObject *axis, bool rising) {
    const int ndim = call->ndim;
    const bool several = PyTuple_CheckExact(axis);
    if (axis == Py_None) call->along = ndim ? ~(uint64_t)0 >> (64 - ndim) : 0;
    for (Py_ssize_t k = 0; k < (several ? PyTuple_Size(axis) : axis != Py_None); k++) {
        PyObject *each = several ? PyTuple_GetItem(axis, k) : axis;
        int overflow = !PyLong_Check(each) || PyBool_Check(each);
        const long index = overflow ? 0 : PyLong_AsLongAndOverflow(each, &overflow);
        if (overflow || index < -ndim || index >= ndim) return false;
        const uint64_t bit = (uint64_t)1 << (index < 0 ? index + ndim : index);
        if (call->along & bit || (rising && call->along > bit)) return false;
        call->along |= bit;
    }
    return true;
}

/* Whether the movers can take this type to the working type, and may round it on the way. */
static bool is_readable(int dtype, int working, bool rounds) {
    if (!fa_is_float(dtype)) return false;
    return working == FASTACT_FLOAT64 ? fa_itemsize(dtype) > 2 : rounds || dtype != FASTACT_FLOAT64;
}

static bool bind_inputs(fa_row_call *call, Roles roles, bool keepdims, fa_number *row_grad) {
    fa_call *operands = &call->operands;
    const int working = call->working, *dtypes = operands->dtypes;
    const uint64_t lacks = keepdims ? 0 : operands->along;
#define OPTIONAL(k, lacks, valid) \
    (!is_given(roles[k]) || (fa_bind_array(operands, k, roles[k], lacks) && (valid)))
    return fa_bind_array(operands, FA_X, roles[FA_X], 0) &&
           is_readable(dtypes[FA_X], working, true) &&
           OPTIONAL(FA_GRAD, 0, dtypes[FA_GRAD] == dtypes[FA_X]) &&
           (!roles[FA_B] || fa_read_number(roles[FA_B], &call->weight) ||
            OPTIONAL(FA_B, 0,
                     is_readable(dtypes[FA_B], working, false) &&
                         (roles[FA_ROLE_CHECKED] || PyArray_NDIM((PyArrayObject *)roles[FA_B])))) &&
           OPTIONAL(FA_BIAS, 0, is_readable(dtypes[FA_BIAS], working, false)) &&
           OPTIONAL(FA_WHERE, 0, dtypes[FA_WHERE] == FA_BYTE) &&
           OPTIONAL(FA_LABELS, lacks, dtypes[FA_LABELS] == FA_INT64) &&
           (!roles[FA_ROW_GRAD] ||
            fa_bind_number(operands, FA_ROW_GRAD, roles[FA_ROW_GRAD], working, row_grad) ||
            OPTIONAL(FA_ROW_GRAD, lacks, is_readable(dtypes[FA_ROW_GRAD], working, true))) &&
           (!roles[FA_TEMPERATURE] || fa_read_number(roles[FA_TEMPERATURE], &call->temperature) ||
            (fa_bind_array(operands, FA_TEMPERATURE, roles[FA_TEMPERATURE], 0) &&
             dtypes[FA_TEMPERATURE] == working)) &&
           (!roles[FA_ROLE_SCALE] || fa_read_number(roles[FA_ROLE_SCALE], &call->scale));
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

bool fa_try_rows(const fa_row_kernel *kernel, PyObject *order, PyObject *const *args,
                 Py_ssize_t count, PyObject *results[2]) {
    const unsigned char *places = (const unsigned char *)PyBytes_AsString(order);
    if (count != PyBytes_Size(order)) return false;
    Roles roles;
    memset(roles, 0, sizeof roles);
    for (Py_ssize_t k = 0; k < count; k++) roles[places[k]] = args[k];
    PyArrayObject *x = (PyArrayObject *)roles[FA_X];
    PyObject *asked = roles[FA_ROLE_DTYPE], *out = roles[FA_OUT] ? roles[FA_OUT] : Py_None;
    bool keepdims, pair;
    if (!PyArray_CheckExact(roles[FA_X]) || is_given(roles[FA_ROLE_FOREIGN]) ||
        (is_given(asked) && !PyArray_DescrCheck(asked)) ||
        !read_flag(roles[FA_ROLE_KEEPDIMS], &keepdims) || !read_flag(roles[FA_ROLE_PAIR], &pair))
        return false;
    PyArray_Descr *type = is_given(asked) ? (PyArray_Descr *)asked : PyArray_DESCR(x);
    if (roles[FA_ROLE_CHECKED] && type->type_num >= NPY_USERDEF) fa_bfloat16 = type->type_num;
    const int dtype = fa_dtype_of(type->type_num);
    if (!fa_is_float(dtype) || (fa_itemsize(dtype) == 2 && type->type_num != PyArray_TYPE(x)))
        return false;

    fa_row_call call;
    call.working = fa_working(dtype);
    call.scale = call.weight = call.temperature = 1;
    fa_number row_grad;
    bool ready = fa_begin_call(&call.operands, PyArray_NDIM(x), PyArray_DIMS(x)) == FASTACT_OK &&
                 read_axes(&call.operands, roles[FA_ROLE_AXIS], is_given(roles[FA_LABELS]));
    call.operands.per_row = FA_PER_ROW;
    ready = ready && bind_inputs(&call, roles, keepdims, &row_grad) &&
            !(kernel->needs & ~call.operands.present & ~FA_BIT(kernel->results[0]));
    for (int k = 0; ready && k < 1 + (pair && kernel->results[1] >= 0); k++) {
        const int operand = kernel->results[k];
        const uint64_t reduced = FA_PER_ROW >> operand & 1 ? call.operands.along : 0;
        results[k] =
            fa_bind_output(&call.operands, operand, k ? Py_None : out, type, reduced, keepdims);
        ready = results[k];
    }
    ready = ready && run(kernel, &call, (size_t)PyArray_SIZE(x));
    fa_end_call(&call.operands);
    for (int k = out != Py_None; ready && k < 2 && results[k]; k++)
        ready = (results[k] = PyArray_Return((PyArrayObject *)results[k])) != NULL;
    return ready;
}
