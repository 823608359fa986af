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

/* Below this many elements, releasing the GIL costs more than it frees. */
#define FA_BRIEF 4096
/* Up to this many, a converted copy is no more than scratch. */
#define FA_SMALL 32768

/* ---- arrays.c ---- */

/* An argument or a result. It owns its array, or without one its type. */
typedef struct {
    PyArrayObject *array; /* NULL for a number. */
    PyArray_Descr *type;  /* NULL for a Python number, which has no say in the result's type. */
    fa_number number;
} fa_value;

/* A call from Python. The functions that fill it return false, perhaps with an exception, for all
 * that is unusual or wrong. Such a call goes to Python, which can convert more and explain. */
typedef struct {
    unsigned read; /* One bit for each of the values, which are numbered as the operands are. */
    int result_count, leader, dtype;
    fa_call *call;
    PyArray_Descr *type; /* That of the results. */
    size_t size;
    fa_value values[FA_MAX_OPERANDS], *results[2];
} fa_binding;

/* The fastact_dtype of a NumPy type, or FA_BYTE for bool, or FA_INT64, or -1. */
int fa_dtype_of(const PyArray_Descr *type);
/* Read real numbers. Whatever it returns, fa_release() must follow. */
bool fa_read(fa_value *value, PyObject *object, bool as_array);
void fa_release(fa_value *value);
static inline bool fa_read_operand(fa_binding *binding, int k, PyObject *object, bool as_array) {
    binding->read |= FA_BIT(k);
    return fa_read(&binding->values[k], object, as_array);
}
/* The results get the type that is `asked`, or else that of the `data` operands together. The
 * `leader` gives the call its shape, and new results their memory order. */
bool fa_begin(fa_binding *binding, fa_call *call, unsigned data, PyArray_Descr *asked, int leader);
/* What floats of another width may be left to the driver. Other arrays are converted if small. */
typedef enum { FA_EXACT, FA_WIDENED, FA_ROUNDED } fa_latitude;
/* Make operand k of what has been read for it. */
bool fa_take(fa_binding *binding, int k, int dtype, fa_latitude latitude, uint64_t lacks);
/* Make operand k the next result: `out`, or for None a new one. The `reduced` axes are left out, or
 * with `keepdims` are 1. */
bool fa_give(fa_binding *binding, int k, PyObject *out, uint64_t reduced, bool keepdims);
/* Release everything, and return the result or the pair if the call `ran`. */
PyObject *fa_end(fa_binding *binding, bool ran);

/* ---- The others ---- */

/* fa_choose(), which also compiles a Numba loop that is missing. It may be called without the GIL,
 * and returns -1 with an exception set if compiling fails. */
int fa_ready_backend(fa_kernel *kernel, int dtype, size_t count);

/* These return whether the call has run. `roles` has a byte for each argument. */
bool fa_try_elementwise(fa_binding *binding, fa_call *call, fa_kernel *kernel, PyObject *asked,
                        PyObject *const *args, Py_ssize_t count);
bool fa_try_rows(fa_binding *binding, fa_row_call *call, const fa_row_kernel *kernel,
                 PyObject *roles, PyObject *const *args, Py_ssize_t count);

typedef struct {
    fa_kernel *kernel;
    int dtype;
} fa_ufunc_loop;

PyObject *fa_make_ufunc(PyObject *self, PyObject *args);
int fa_export(void *exports);
