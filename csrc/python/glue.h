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

#include "core.h"
#include "declarations.h"

/* The Python functions in `exports`: see fastact/_backends/c.py. */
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
