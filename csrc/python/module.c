/* Setting the extension up, and the functions that it gives to Python. */
#define FA_IMPORTS_NUMPY
#include "glue.h"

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

PyObject *fa_pass_on(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *all = PyErr_Occurred() ? NULL : PyTuple_New(count);
    if (!all) return NULL;
    for (Py_ssize_t k = 0; k < count; k++) PyTuple_SetItem(all, k, Py_NewRef(args[k]));
    PyObject *result = PyObject_CallObject(PyTuple_GetItem(self, 2), all);
    Py_DECREF(all);
    return result;
}

static PyObject *make_shortcut(PyObject *self, PyObject *args) {
    static PyMethodDef methods[] = {
        {"shortcut", (PyCFunction)(void (*)(void))fa_elementwise_shortcut, METH_FASTCALL, NULL},
        {"shortcut", (PyCFunction)(void (*)(void))fa_row_shortcut, METH_FASTCALL, NULL},
    };
    return PyCFunction_New(&methods[PyBytes_CheckExact(PyTuple_GetItem(args, 1))], args);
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
