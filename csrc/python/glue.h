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

/* A module with what C and Python call of each other: see fastact/_backends/extension.py. */
extern PyObject *fa_exports;
/* NumPy's number for ml_dtypes.bfloat16, once a call has brought one. */
extern int fa_bfloat16;

/* Below this many elements, releasing the GIL costs more than it frees. */
#define FA_BRIEF 4096

/* ---- arrays.c ---- */

/* The fastact_dtype of a NumPy type number, or FA_BYTE for bool, or FA_INT64, or -1. */
int fa_dtype_of(int type_number);
/* Read a Python float or int. */
bool fa_read_number(PyObject *object, double *value);
/* These make operand k of a plain array that can be read as it is, or of a number, if it is one. */
bool fa_bind_array(fa_call *call, int k, PyObject *object, uint64_t lacks);
bool fa_bind_number(fa_call *call, int k, PyObject *object, int working, fa_number *room);
/* Make operand k of `given`, if it has this type and the call's shape, or for None of a new array
 * in the memory order of operand 0. The `reduced` axes are left out, or with `keepdims` are 1.
 * Returns a new reference, or NULL, which may have an exception. */
PyObject *fa_bind_output(fa_call *call, int k, PyObject *given, PyArray_Descr *type,
                         uint64_t reduced, bool keepdims);

/* ---- The others ---- */

/* fa_choose(), which also compiles a Numba loop that is missing. It may be called without the GIL,
 * and returns -1 with an exception set if compiling fails. */
int fa_ready_backend(fa_kernel *kernel, int dtype, size_t count);

/* These return whether the call has run. If not, there may be an exception. Either way they fill
 * `results` with new references, as far as they get. `roles` has a byte for each argument. */
bool fa_try_elementwise(fa_kernel *kernel, PyObject *const *args, Py_ssize_t count,
                        PyObject *results[2]);
bool fa_try_rows(const fa_row_kernel *kernel, PyObject *roles, PyObject *const *args,
                 Py_ssize_t count, PyObject *results[2]);

typedef struct {
    fa_kernel *kernel;
    int dtype;
} fa_ufunc_loop;

PyObject *fa_make_ufunc(PyObject *self, PyObject *args);
int fa_export(void *exports);
