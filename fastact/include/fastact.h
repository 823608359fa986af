/* fastact's kernels for C, C++ and Cython, as one table of functions.
 *
 * In a Python extension, include Python.h first and call fastact_import(); nothing is linked.
 * Without Python, link libfastact and call fastact_get_api().
 *
 * Memory.  Strides are in bytes, and may be negative or, for inputs, 0. Elements are aligned and
 *   in native byte order. Parameters, `bias`, `b` and `temperatures` have the working type: float64
 *   for float64 data, float32 for all other data.
 * Overlap. An output may be an input, element for element. Otherwise its range of addresses meets
 *   that of no other operand, and it holds no element twice.
 * Threads. Any thread may call any function in the table at any time, with or without the GIL.
 *   A large call shares its work with the pool, or runs alone if the pool is busy.
 * Errors.  A call that fails has written nothing. None changes the floating-point mode or flags.
 */
#ifndef FASTACT_H
#define FASTACT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later version only appends to the table and to the enums, so it serves older callers. */
#define FASTACT_API_VERSION 2
#define FASTACT_MAX_DIMS 64

typedef enum {
    FASTACT_FLOAT32,
    FASTACT_FLOAT64,
    FASTACT_FLOAT16,
    FASTACT_BFLOAT16
} fastact_dtype;

typedef enum {
    FASTACT_OK = 0,
    FASTACT_BAD_ARGUMENT = -1, /* An unknown kernel or dtype; a missing or surplus operand. */
    FASTACT_NO_MEMORY = -2,
    FASTACT_BAD_LAYOUT = -3, /* An impossible shape or axis; a misaligned element. */
    FASTACT_BAD_VALUE = -4,  /* A parameter, scale, temperature or label that is out of range. */
    FASTACT_OVERLAP = -5
} fastact_status;

/* ---- Elementwise kernels ---- */

typedef struct fastact_kernel fastact_kernel;

typedef struct {
    const void *data;
    ptrdiff_t stride;
} fastact_input;

typedef struct {
    void *data;
    ptrdiff_t stride;
} fastact_output;

/* ---- Row kernels ---- */

/* What each one needs beside x, then [what it also takes]. For those named FROM_OUTPUT, x is the
 * forward output. tools/write_row_enum.py writes this list. */
typedef enum {
    FASTACT_SOFTMAX = 0, /* out [where, bias, temperature, result] */
    FASTACT_LOG_SOFTMAX = 1, /* out [where, bias, temperature, result] */
    FASTACT_LOGSUMEXP = 2, /* result [b, where, bias, temperature, sign] */
    FASTACT_SOFTMAX_CROSS_ENTROPY = 3, /* labels, result */
    FASTACT_SOFTMAX_BACKWARD = 4, /* grad, out [where, bias, temperature] */
    FASTACT_LOG_SOFTMAX_BACKWARD = 5, /* grad, out [where, bias, temperature] */
    FASTACT_LOGSUMEXP_BACKWARD = 6, /* row_grad, out [b, where, bias, temperature] */
    FASTACT_SOFTMAX_CROSS_ENTROPY_BACKWARD = 7, /* labels, row_grad, out */
    FASTACT_SOFTMAX_BACKWARD_FROM_OUTPUT = 8, /* grad, out [where, temperature] */
    FASTACT_LOG_SOFTMAX_BACKWARD_FROM_OUTPUT = 9, /* grad, out [where, temperature] */
    FASTACT_LOGMEANEXP = 10, /* row_grad, result [where] */
    FASTACT_LOGMEANEXP_BACKWARD = 11, /* row_grad, out [where] */
    FASTACT_SOFTMAX_ENTROPY = 12, /* result [where, bias, temperature] */
    FASTACT_SOFTMAX_ENTROPY_BACKWARD = 13, /* row_grad, out [where, bias, temperature] */
    FASTACT_LAYER_NORM = 14, /* out [b, bias, temperature] */
    FASTACT_LAYER_NORM_BACKWARD = 15, /* grad, out [b, temperature] */
    FASTACT_RMS_NORM = 16, /* out [b, temperature] */
    FASTACT_RMS_NORM_BACKWARD = 17, /* grad, out [b, temperature] */
} fastact_row_function;

/* `data` is NULL for an absent operand. `strides` has `ndim` entries, or is NULL for C order. */
typedef struct {
    const void *data;
    const ptrdiff_t *strides;
} fastact_input_array;

typedef struct {
    void *data;
    const ptrdiff_t *strides;
} fastact_output_array;

/* Start from all zeros. */
typedef struct {
    fastact_dtype dtype;
    int ndim;
    const ptrdiff_t *shape;
    uint64_t axes;      /* Bit d is set if rows run along axis d. */
    double temperature; /* Positive and finite: 1 for none. */

    /* A value per entry. `where` holds bytes, and 0 drops the entry. */
    fastact_input_array x, grad, b, bias, where;
    fastact_output_array out;

    /* A value per row: their strides along `axes` are ignored. `labels` holds int64_t, and counts
     * through `axes` in C order. `result` is the logsumexp, or the loss. */
    fastact_input_array row_grad, labels;
    fastact_output_array result, sign;
} fastact_row_call;

/* Start from all zeros. A later version may append members, which `size` then announces. */
typedef struct {
    size_t size;  /* sizeof(fastact_row_options) */
    double scale; /* Multiplies x, for a function that takes `bias`. Finite and not 0: 1 for none. */
    /* One for each row, in place of the call's `temperature`, which must then be 1. */
    fastact_input_array temperatures;
} fastact_row_options;

/* ---- The table ---- */

typedef struct {
    int version;

    /* A kernel by its name in fastact.ufuncs, or NULL. It stays valid, so look it up once. */
    const fastact_kernel *(*find)(const char *name);
    /* Any kernel. Its operands are those of the ufunc, in the same order. */
    fastact_status (*apply)(const fastact_kernel *kernel, fastact_dtype dtype, size_t count,
                            const fastact_input *inputs, int input_count,
                            const fastact_output *outputs, int output_count);
    /* The same for a kernel with one input, on contiguous arrays. */
    fastact_status (*map)(const fastact_kernel *kernel, fastact_dtype dtype, size_t count,
                          const void *x, void *out);
    fastact_status (*rows)(fastact_row_function function, const fastact_row_call *call);

    const char *(*message)(fastact_status status);
    /* The most threads that one call may use, for the whole process. It is held to 1...256. */
    int (*get_num_threads)(void);
    void (*set_num_threads)(int threads);

    /* From version 2. */
    fastact_status (*rows_with)(fastact_row_function function, const fastact_row_call *call,
                                const fastact_row_options *options);
} fastact_api;

/* Pass FASTACT_API_VERSION. Returns NULL if libfastact is older than that. */
const fastact_api *fastact_get_api(int version);

#ifdef Py_PYTHON_H
/* Needs the GIL. Returns NULL, with an exception set, if fastact has no table for this header. */
static inline const fastact_api *fastact_import(void) {
    PyObject *module = PyImport_ImportModule("fastact");
    PyObject *capsule = module ? PyObject_CallMethod(module, "_c_api", NULL) : NULL;
    const fastact_api *api =
        capsule ? (const fastact_api *)PyCapsule_GetPointer(capsule, "fastact_api") : NULL;
    Py_XDECREF(module);
    Py_XDECREF(capsule);
    if (!api || api->version >= FASTACT_API_VERSION) return api;
    PyErr_Format(PyExc_ImportError, "fastact has version %d of its C table, not %d: upgrade it",
                 api->version, FASTACT_API_VERSION);
    return NULL;
}
#endif

#ifdef __cplusplus
}
#endif
#endif
