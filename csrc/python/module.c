/* Setting the extension up, and Python's handles on the dispatcher. */
#define FA_IMPORTS_NUMPY
#include "glue.h"

PyObject *fa_exports;

int fa_ready_backend(const fa_kernel *kernel, int dtype, size_t count) {
    const int backend = fa_choose(kernel, dtype, count), working = fa_working(dtype);
    if (backend != FA_NUMBA || kernel->numba[working]) return backend;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *done = NULL;
    if (!PyErr_Occurred()) /* NumPy carries on with the next buffer after a failure. */
        done = PyObject_CallFunction(PyDict_GetItemString(fa_exports, "compile"), "Ki",
                                     (unsigned long long)(uintptr_t)kernel, working);
    const int ready = done ? backend : -1;
    Py_XDECREF(done);
    PyGILState_Release(state);
    return ready;
}

static PyObject *api_capsule(PyObject *self, PyObject *unused) {
    return PyCapsule_New((void *)fastact_get_api(FASTACT_API_VERSION), "fastact_api", NULL);
}

static PyMethodDef functions[] = {
    {"api_capsule", api_capsule, METH_NOARGS, NULL},
    {"make_ufunc", fa_make_ufunc, METH_VARARGS, NULL},
    {"make_shortcut", fa_make_shortcut, METH_VARARGS, NULL},
    {"make_row_shortcut", fa_make_row_shortcut, METH_VARARGS, NULL},
};

static int export_functions(PyObject *exports) {
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0) return -1;
    Py_INCREF(exports);
    fa_exports = exports;
    for (size_t k = 0; k < sizeof functions / sizeof *functions; k++) {
        PyObject *function = PyCFunction_New(&functions[k], NULL);
        const int status =
            function ? PyDict_SetItemString(exports, functions[k].ml_name, function) : -1;
        Py_XDECREF(function);
        if (status < 0) return -1;
    }
    return 0;
}

int fa_export(void *exports) {
    const PyGILState_STATE state = PyGILState_Ensure(); /* cffi has released it. */
    const int status = export_functions(exports);
    if (status < 0) PyErr_WriteUnraisable(NULL);
    PyGILState_Release(state);
    return status;
}

uintptr_t fa_builtin_kernel(int index) { return (uintptr_t)&fa_kernels[index]; }

/* It lives as long as the process, like the code that Numba compiles for it. */
uintptr_t fa_new_kernel(const char *name, int data, int parameters, int outputs, int cost) {
    fa_kernel *kernel = calloc(1, sizeof *kernel + strlen(name) + 1);
    if (!kernel) return 0;
    kernel->name = strcpy((char *)(kernel + 1), name);
    kernel->data = data;
    kernel->parameters = parameters;
    kernel->outputs = outputs;
    kernel->loop = -1;
    kernel->cost[0] = kernel->cost[1] = cost;
    return (uintptr_t)kernel;
}

void fa_set_numba_loop(uintptr_t kernel, int dtype, uintptr_t loop) {
    ((fa_kernel *)kernel)->numba[dtype] = (fa_loop *)loop;
}

int fa_kernel_backend(uintptr_t kernel, int dtype, size_t elements) {
    return fa_choose((fa_kernel *)kernel, dtype, elements);
}

void fa_tune_kernel(uintptr_t kernel, int dtype, int size_class, int backend) {
    ((fa_kernel *)kernel)->choices[dtype][size_class] = (unsigned char)(backend + 1);
}

void fa_set_numba_routines(int program, int dtype, uintptr_t routines) {
    fa_programs[program].numba[dtype] = (const fa_row_routines *)routines;
}

uintptr_t fa_c_routines(int program, int dtype, int backend) {
    return (uintptr_t)&fa_row_units[backend][dtype]->programs[program];
}
