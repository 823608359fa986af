/* Shared by the files that know Python and NumPy. */
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL fa_array_api
#define PY_UFUNC_UNIQUE_SYMBOL fa_ufunc_api
#ifndef FA_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

/* In the headers of Python 3.12 and 3.13 these take no reference, whatever Py_LIMITED_API says, so
 * that a wheel built there would abort an older Python. Return Py_NewRef(Py_None), and so on. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE
#pragma GCC poison Py_RETURN_NONE Py_RETURN_TRUE Py_RETURN_FALSE
#pragma GCC poison Py_RETURN_NOTIMPLEMENTED Py_RETURN_RICHCOMPARE

#include "core.h"
#include "declarations.h"

/* The Python functions in `exports`: see fastact/_backends/extension.py. */
extern PyObject *fa_exports;
/* NumPy's number for ml_dtypes.bfloat16, once a call has brought one. */
extern int fa_bfloat16;

/* The fastact_dtype of a NumPy type number, or -1. */
int fa_dtype_of(int type_number);
/* fa_choose(), which also compiles a Numba loop that is missing. It may be called without the GIL,
 * and returns -1 with an exception set if compiling fails. */
int fa_ready_backend(const fa_kernel *kernel, int dtype, size_t count);

PyObject *fa_make_ufunc(PyObject *self, PyObject *args);
PyObject *fa_make_shortcut(PyObject *self, PyObject *args);
PyObject *fa_call_plain_rows(PyObject *self, PyObject *const *args, Py_ssize_t count);
PyObject *fa_call_rows(PyObject *self, PyObject *const *args, Py_ssize_t count);
