/* A kernel as a numpy.ufunc. Its tables and type rules are in fastact/_calls/c_ufunc.py. */
#include "glue.h"

static void inner_loop(char **operands, const npy_intp *count, const npy_intp *strides,
                       void *data) {
    const fa_ufunc_loop *loop = data;
    const int backend = fa_ready_backend(loop->kernel, loop->dtype, (size_t)*count);
    if (backend >= 0)
        fa_apply(loop->kernel, backend, loop->dtype, operands, NULL, (size_t)*count,
                 (const ptrdiff_t *)strides, 1, NULL);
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
    if (result < NPY_USERDEF || ufunc->userloops) return 0;
    return PyUFunc_RegisterLoopForType(ufunc, result, inner_loop, numbers, ufunc->data[3]);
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
