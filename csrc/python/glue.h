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

/* `low` gathers what the additions to `high` lose. */
static inline void fa_add(double *high, double *low, double term) {
    const double before = *high, total = *high = before + term, taken = total - before;
    *low += (before - (total - taken)) + (term - taken);
}

/* A module with what C and Python call of each other: see fastact/_backends/extension.py. */
extern PyObject *fa_exports;

/* fa_choose(), which also compiles a Numba loop that is missing. It may be called without the GIL,
 * and returns -1 with an exception set if compiling fails. */
int fa_ready_backend(fa_kernel *kernel, int dtype, size_t count);

/* These run the usual calls, and pass all others, bad ones included, to `general`. Their `self` is
 * (a kernel's address, a dtype or None, general), and (a fastact_row_function, roles, general).
 * A fourth item asks for a pair of gradients in the shapes of their operands. */
PyObject *fa_elementwise_shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count);
PyObject *fa_row_shortcut(PyObject *self, PyObject *const *args, Py_ssize_t count);
PyObject *fa_pass_on(PyObject *self, PyObject *const *args, Py_ssize_t count);

/* The operand with a value per row is summed along the rows. Returns whether the call has run. */
bool fa_apply_and_sum(const fa_kernel *kernel, int backend, fa_call *call, int leader);

typedef struct {
    fa_kernel *kernel;
    int dtype;
} fa_ufunc_loop;

PyObject *fa_make_ufunc(PyObject *self, PyObject *args);
int fa_export(void *exports);
