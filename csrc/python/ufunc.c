/* A kernel as a numpy.ufunc. */
#include "glue.h"

typedef struct {
    const fa_kernel *kernel;
    int dtype;
} Loop;

/* What a ufunc keeps by pointer. Like its kernel, it lives as long as the process. */
typedef struct {
    Loop loops[4];
    void *data[3];
    char types[3 * FA_MAX_OPERANDS];
    char doc[];
} Tables;

static void inner_loop(char **operands, const npy_intp *count, const npy_intp *strides,
                       void *data) {
    const Loop *loop = data;
    const int backend = fa_ready_backend(loop->kernel, loop->dtype, (size_t)*count);
    if (backend >= 0)
        fa_apply(loop->kernel, backend, loop->dtype, operands, (size_t)*count,
                 (const ptrdiff_t *)strides, 1, NULL);
}

static int operand_type(const fa_kernel *kernel, int k, int result) {
    const bool parameter = k >= kernel->data && k < kernel->data + kernel->parameters;
    return parameter && result != NPY_DOUBLE ? NPY_FLOAT : result;
}

/* bfloat16 has no type number until ml_dtypes is imported, which we leave to the caller. */
static int add_bfloat16_loop(PyUFuncObject *ufunc, int type_number) {
    Loop *loop = (Loop *)ufunc->data[0] + 3;
    int types[FA_MAX_OPERANDS];
    fa_bfloat16 = type_number;
    if (ufunc->userloops) return 0;
    for (int k = 0; k < ufunc->nargs; k++) types[k] = operand_type(loop->kernel, k, type_number);
    return PyUFunc_RegisterLoopForType(ufunc, type_number, inner_loop, types, loop);
}

/* Python's `promote` holds the rule. NumPy asks once for each `given`, and keeps the answer for
 * calls with any other `required`, so that must have no say. An output is in `given` only if the
 * caller has fixed its type. NumPy refuses an answer that is not as required. */
static int promote(PyObject *self, PyArray_DTypeMeta *const given[],
                   PyArray_DTypeMeta *const required[], PyArray_DTypeMeta *chosen[]) {
    PyUFuncObject *ufunc = (PyUFuncObject *)self;
    const fa_kernel *kernel = ((Loop *)ufunc->data[0])->kernel;
    PyArray_DTypeMeta *fixed = given[ufunc->nin] ? given[ufunc->nin] : given[ufunc->nargs - 1];
    const int count = fixed ? 1 : kernel->data;
    PyObject *deciding = PyTuple_New(count);
    for (int k = 0; deciding && k < count; k++) {
        PyArray_DTypeMeta *type = fixed ? fixed : given[k];
        /* The first input of a reduction has no type yet. */
        PyTuple_SetItem(deciding, k, Py_NewRef((PyObject *)(type ? type : given[1])));
    }
    PyObject *number =
        PyObject_CallFunction(PyDict_GetItemString(fa_exports, "promote"), "(N)", deciding);
    if (!number) return -1;
    const int result = (int)PyLong_AsLong(number);
    Py_DECREF(number);
    if (result >= NPY_USERDEF && add_bfloat16_loop(ufunc, result) < 0) return -1;
    for (int k = 0; k < ufunc->nargs; k++) {
        PyArray_Descr *descr = PyArray_DescrFromType(operand_type(kernel, k, result));
        chosen[k] = NPY_DTYPE(descr);
        Py_INCREF((PyObject *)chosen[k]);
        Py_DECREF((PyObject *)descr);
    }
    return 0;
}

static int add_promoter(PyObject *ufunc, int operands) {
    PyObject *any = PyTuple_New(operands);
    PyObject *capsule = PyCapsule_New((void *)promote, "numpy._ufunc_promoter", NULL);
    for (int k = 0; any && k < operands; k++) PyTuple_SetItem(any, k, Py_NewRef(Py_None));
    const int status = any && capsule ? PyUFunc_AddPromoter(ufunc, any, capsule) : -1;
    Py_XDECREF(any);
    Py_XDECREF(capsule);
    return status;
}

/* make_ufunc(kernel, doc) */
PyObject *fa_make_ufunc(PyObject *self, PyObject *args) {
    static PyUFuncGenericFunction functions[] = {inner_loop, inner_loop, inner_loop};
    static const int numbers[] = {NPY_HALF, NPY_FLOAT, NPY_DOUBLE};
    unsigned long long address;
    const char *doc;
    if (!PyArg_ParseTuple(args, "Ks", &address, &doc)) return NULL;
    const fa_kernel *kernel = (const fa_kernel *)(uintptr_t)address;
    const int inputs = kernel->data + kernel->parameters, operands = inputs + kernel->outputs;

    Tables *tables = malloc(sizeof *tables + strlen(doc) + 1);
    if (!tables) return PyErr_NoMemory();
    for (int t = 0; t < 3; t++) {
        tables->loops[t] = (Loop){kernel, fa_dtype_of(numbers[t])};
        tables->data[t] = &tables->loops[t];
        for (int k = 0; k < operands; k++)
            tables->types[t * operands + k] = (char)operand_type(kernel, k, numbers[t]);
    }
    tables->loops[3] = (Loop){kernel, FASTACT_BFLOAT16};
    PyObject *ufunc = PyUFunc_FromFuncAndData(functions, tables->data, tables->types, 3, inputs,
                                              kernel->outputs, PyUFunc_None, kernel->name,
                                              strcpy(tables->doc, doc), 0);
    if (!ufunc) {
        free(tables);
        return NULL;
    }
    if (add_promoter(ufunc, operands) < 0) Py_CLEAR(ufunc);
    return ufunc;
}
