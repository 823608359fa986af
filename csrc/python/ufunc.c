/* A kernel as a numpy.ufunc. Its tables and type rules are in fastact/_calls/c_ufunc.py. */
#include "glue.h"

#include "float_mode.h"

#ifdef Py_GIL_DISABLED
static PyMutex registering;
#define FA_MUTEX(action) PyMutex_##action(&registering)
#else
#define FA_MUTEX(action)
#endif

/* How many elements may be computed at once. An output may lie behind an input that is read in
 * order, and in reduce and accumulate each result may be the next input. */
static size_t most_at_once(const fa_kernel *kernel, char *const *operands, const npy_intp *strides,
                           size_t count) {
    const int inputs = kernel->data + kernel->parameters;
    size_t most = count;
    for (int k = inputs; k < inputs + kernel->outputs; k++)
        for (int input = 0; input < inputs; input++) {
            const intptr_t gap = (intptr_t)operands[input] - (intptr_t)operands[k];
            const intptr_t stride = strides[k], own = strides[input], last = (intptr_t)count - 1;
            const intptr_t reach = last * stride, own_reach = gap + last * own;
            /* Alignment keeps elements apart that start in different places. */
            if (FA_MAX(gap, own_reach) < FA_MIN(0, reach) ||
                FA_MAX(0, reach) < FA_MIN(gap, own_reach))
                continue;
            if (!stride || own != stride) return 1;
            if (!gap || gap % stride) continue;
            if ((gap > 0) != (stride > 0) || count < 64) return 1;
            /* Whole blocks, too few to be aligned or shared, are computed once and in order. */
            most = FA_MIN(count & -64, 1024);
        }
    return most;
}

static void inner_loop(char **operands, const npy_intp *count, const npy_intp *strides,
                       void *data) {
    const fa_ufunc_loop *loop = data;
    const fa_kernel *kernel = loop->kernel;
    const fa_float_mode mode = fa_enter_float_mode(); /* Compiling can raise flags too. */
    const int backend = fa_ready_backend(loop->kernel, loop->dtype, (size_t)*count);
    for (npy_intp first = 0, some; backend >= 0 && first < *count; first += some) {
        char *at[FA_MAX_OPERANDS];
        for (int k = 0; k < kernel->data + kernel->parameters + kernel->outputs; k++)
            at[k] = operands[k] + first * strides[k];
        some = (npy_intp)most_at_once(kernel, at, strides, (size_t)(*count - first));
        fa_apply(kernel, backend, loop->dtype, at, NULL, (size_t)some, (const ptrdiff_t *)strides,
                 1, NULL);
    }
    fa_leave_float_mode(mode);
}

/* NumPy asks once for each `given`, and keeps the answer for calls with any other `required`, so
 * that must have no say. NumPy refuses an answer that is not as required. */
static int promote(PyObject *self, PyArray_DTypeMeta *const given[],
                   PyArray_DTypeMeta *const required[], PyArray_DTypeMeta *chosen[]) {
    PyUFuncObject *ufunc = (PyUFuncObject *)self;
    PyObject *classes = PyTuple_New(ufunc->nargs);
    for (int k = 0; classes && k < ufunc->nargs; k++)
        PyTuple_SetItem(classes, k, Py_NewRef(given[k] ? (PyObject *)given[k] : Py_None));
    PyObject *dtypes = PyObject_CallMethod(fa_exports, "promote", "NN",
                                           PyLong_FromVoidPtr((void *)ufunc->data), classes);
    if (!dtypes) return -1;
    int numbers[FA_MAX_OPERANDS];
    for (int k = 0; k < ufunc->nargs; k++) {
        PyArray_Descr *type = (PyArray_Descr *)PyTuple_GetItem(dtypes, k);
        numbers[k] = type->type_num;
        chosen[k] = (PyArray_DTypeMeta *)Py_NewRef((PyObject *)NPY_DTYPE(type));
    }
    Py_DECREF(dtypes);
    /* bfloat16 has no type number until ml_dtypes is imported, which we leave to the caller. */
    const int result = numbers[ufunc->nin];
    if (result < NPY_USERDEF) return 0;
    /* If another thread met the loop half registered, NumPy would choose float32's for good. */
    FA_MUTEX(Lock);
    const bool failed = !ufunc->userloops && PyUFunc_RegisterLoopForType(ufunc, result, inner_loop,
                                                                         numbers, ufunc->data[3]);
    FA_MUTEX(Unlock);
    return -failed;
}

/* make_ufunc(loops, types, name, doc, a None for each operand). The ufunc keeps the first
 * four by pointer: like its kernel, they live as long as the process. */
PyObject *fa_make_ufunc(PyObject *self, PyObject *args) {
    static PyUFuncGenericFunction functions[] = {inner_loop, inner_loop, inner_loop};
    PyObject *address, *any;
    const char *types, *name, *doc;
    if (!PyArg_ParseTuple(args, "OyssO", &address, &types, &name, &doc, &any)) return NULL;
    Py_INCREF(args);
    void **loops = PyLong_AsVoidPtr(address);
    const fa_kernel *kernel = ((fa_ufunc_loop *)loops[0])->kernel;
    PyObject *ufunc =
        PyUFunc_FromFuncAndData(functions, loops, types, 3, kernel->data + kernel->parameters,
                                kernel->outputs, PyUFunc_None, name, doc, 0);
    PyObject *capsule = ufunc ? PyCapsule_New(promote, "numpy._ufunc_promoter", NULL) : NULL;
    if (!capsule || PyUFunc_AddPromoter(ufunc, any, capsule) < 0) Py_CLEAR(ufunc);
    Py_XDECREF(capsule);
    return ufunc;
}
