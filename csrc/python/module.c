/* Setting the extension up, and the functions that it gives to Python. */
#define FA_IMPORTS_NUMPY
#include "glue.h"

#include "float_mode.h"

PyObject *fa_exports;

int fa_ready_backend(fa_kernel *kernel, int dtype, size_t count) {
    const int backend = fa_choose(kernel, dtype, count), working = fa_working(dtype);
    if (backend != FA_NUMBA || kernel->numba[working]) return backend;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *address = NULL;
    if (!PyErr_Occurred()) /* NumPy carries on with the next buffer after a failure. */
        address =
            PyObject_CallMethod(fa_exports, "compile", "Ni", PyLong_FromVoidPtr(kernel), working);
    if (address) kernel->numba[working] = (fa_loop *)PyLong_AsVoidPtr(address);
    const int ready = address ? backend : -1;
    Py_XDECREF(address);
    PyGILState_Release(state);
    return ready;
}

/* Runs the usual calls, and passes all others, bad ones included, to `general`. `self` is
 * (a kernel's address, a dtype or None, general), or (a fastact_row_function, roles, general). */
static PyObject *shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    const size_t kernel = PyLong_AsSize_t(PyTuple_GetItem(self, 0));
    PyObject *detail = PyTuple_GetItem(self, 1);
    fa_row_call call;
    fa_binding binding;
    binding.read = binding.result_count = 0;
    binding.call = NULL;
    const fa_float_mode mode = fa_enter_float_mode();
    const bool ran =
        PyBytes_CheckExact(detail)
            ? fa_try_rows(&binding, &call, &fa_row_kernels[kernel], detail, args, count)
            : fa_try_elementwise(&binding, &call.operands, (void *)kernel, detail, args, count);
    fa_leave_float_mode(mode);
    PyObject *result = fa_end(&binding, ran);
    /* What could not be read is for Python to explain. */
    if (!result && !binding.result_count && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    if (result || PyErr_Occurred()) return result;

    PyObject *all = PyTuple_New(count);
    if (!all) return NULL;
    for (Py_ssize_t k = 0; k < count; k++) PyTuple_SetItem(all, k, Py_NewRef(args[k]));
    result = PyObject_CallObject(PyTuple_GetItem(self, 2), all);
    Py_DECREF(all);
    return result;
}

static PyObject *make_shortcut(PyObject *self, PyObject *args) {
    static PyMethodDef method = {"shortcut", (PyCFunction)(void (*)(void))shortcut, METH_FASTCALL,
                                 NULL};
    return PyCFunction_New(&method, args);
}

static PyObject *api_capsule(PyObject *self, PyObject *unused) {
    return PyCapsule_New((void *)fastact_get_api(FASTACT_API_VERSION), "fastact_api", NULL);
}

int fa_export(void *exports) {
    static PyMethodDef functions[] = {
        {"api_capsule", api_capsule, METH_NOARGS, NULL},
        {"make_ufunc", fa_make_ufunc, METH_VARARGS, NULL},
        {"make_shortcut", make_shortcut, METH_VARARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    const PyGILState_STATE state = PyGILState_Ensure(); /* cffi has released it. */
    fa_exports = Py_NewRef(exports);
    const bool failed = PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0 ||
                        PyModule_AddFunctions(exports, functions) < 0;
    if (failed) PyErr_WriteUnraisable(NULL);
    PyGILState_Release(state);
    return failed;
}
