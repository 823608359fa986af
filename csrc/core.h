/* What the parts of the C core know of each other. Nothing here needs Python. */
#ifndef FA_CORE_H
#define FA_CORE_H

#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "fastact.h"
#include "system.h"
#include "tables.h"

#define FA_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FA_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FA_CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define FA_ROUND_UP(a, b) (FA_CEIL_DIV(a, b) * (b))
#define FA_CACHE_LINE 64
#define FA_UNUSED __attribute__((unused))
#define FA_BIT(k) (1u << (k))
#define FA_EACH_BIT(k, bits) \
    for (unsigned k, rest = (bits); rest && (k = __builtin_ctz(rest), true); rest &= rest - 1)

/* Beside those of fastact_dtype: the types of `where` and of `labels`. */
enum { FA_BYTE = FASTACT_BFLOAT16 + 1, FA_INT64 };

static inline size_t fa_itemsize(int dtype) {
    /* A digit for each type, from the right. A small call would wait for a table in memory. */
    return 0x812284 >> 4 * dtype & 15;
}

/* The type in which `dtype` is computed. It also indexes everything that exists per format. */
static inline int fa_working(int dtype) {
    return dtype == FASTACT_FLOAT64 ? FASTACT_FLOAT64 : FASTACT_FLOAT32;
}

/* A number of either working type. */
typedef union {
    float single;
    double twice;
} fa_number;

static inline double fa_get(const void *from, size_t size) {
    return size == 4 ? *(const float *)from : *(const double *)from;
}

static inline void fa_put(void *to, size_t size, double value) {
    size == 4 ? (void)(*(float *)to = (float)value) : (void)(*(double *)to = value);
}

static inline bool fa_is_float(int dtype) { return (unsigned)dtype <= FASTACT_BFLOAT16; }

/* ---- pool.c ---- */

#define FA_MAX_THREADS 256

typedef void fa_task(void *context, size_t index, int worker);

/* Call `task` for each index below `count`, with workers numbered below `threads`. */
void fa_parallel(fa_task *task, void *context, size_t count, int threads);
/* How many threads are worth waking for about this many nanoseconds of work. */
int fa_threads_for(double nanoseconds);
FA_EXPORT int fastact_get_num_threads(void);
FA_EXPORT void fastact_set_num_threads(int threads);

/* ---- dispatch.c ---- */

enum { FA_AVX512, FA_AVX2, FA_NEON, FA_PORTABLE, FA_NUMBA, FA_BACKENDS, FA_AUTO = -1 };
enum { FA_SIZE_CLASSES = 3 };

bool fa_backend_runs(int backend);
int fa_best_c_backend(void);
/* The calling thread's pin, else the process's default, else FA_AUTO. */
int fa_pinned_backend(void);
/* Pin a backend, or FA_AUTO, for this thread; FA_BACKENDS lifts the pin. Returns the old one. */
int fa_pin_backend(int backend);
void fa_set_default_backend(int backend);

/* ---- operands.c ---- */

#define FA_MAX_OPERANDS 13
/* The call's own axes, then what collecting them takes: for rows, twice as many and four more. */
#define FA_AXES_ROOM(ndim) (3 * (ndim) + 4)

typedef struct {
    size_t length;
    ptrdiff_t strides[FA_MAX_OPERANDS]; /* In bytes, and 0 where an operand does not move. */
} fa_axis;

/* Arrays that are broadcast to one shape. */
typedef struct {
    int ndim;
    fa_axis *axes, *spare;
    uint64_t along;   /* One bit for each axis that rows run along. */
    unsigned present; /* One bit for each operand, and the same for those with a value per row. */
    unsigned per_row;
    unsigned fresh; /* Outputs that were made for this call, and so overlap nothing. */
    char *data[FA_MAX_OPERANDS];
    int dtypes[FA_MAX_OPERANDS];
    fa_axis few[FA_AXES_ROOM(4)]; /* Or they are on the heap. */
} fa_call;

/* Where an index leads in operand k, if it counts in C order through the axes that are `chosen`. */
static inline ptrdiff_t fa_offset(const fa_axis *axes, int count, uint64_t chosen, int k,
                                  size_t index) {
    ptrdiff_t offset = 0;
    for (int d = count; index && d--;) {
        if (!(chosen >> d & 1)) continue;
        offset += (ptrdiff_t)(index % axes[d].length) * axes[d].strides[k];
        index /= axes[d].length;
    }
    return offset;
}

/* The entries in a row, or the rows. */
static inline size_t fa_count(const fa_call *call, bool along) {
    size_t count = 1;
    for (int d = 0; d < call->ndim; d++)
        if ((call->along >> d & 1) == along) count *= call->axes[d].length;
    return count;
}

/* Whatever it returns, fa_end_call() must follow. */
fastact_status fa_begin_call(fa_call *call, int ndim, const ptrdiff_t *shape);
void fa_end_call(fa_call *call);

/* Make an array operand k, unless it does not broadcast or is misaligned. Its axes are the call's
 * last ones, but for those that it `lacks`. With no `shape` it has the call's, and with no
 * `strides` it is in C order. */
bool fa_bind(fa_call *call, int k, const void *data, int dtype, int ndim, const ptrdiff_t *shape,
             const ptrdiff_t *strides, uint64_t lacks);
/* An operand that is `written` holds no element twice, and shares none with another operand,
 * unless that is an input with the very same elements. */
fastact_status fa_check_overlap(const fa_call *call, unsigned written);
/* Copy the axes that rows run along, or the others. They are sorted by the strides of the operands
 * in `deciding`, slowest first, and merged where all allow it. Returns their number, never 0. */
int fa_collect_axes(fa_axis *axes, const fa_call *call, bool along, unsigned deciding);
/* Whether a number of this working type is positive and finite, or else 0 of either sign. */
bool fa_is_positive(const void *value, int working, bool or_zero);
/* Copy 16-bit elements as they are. */
void fa_copy_halves(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t stride,
                    size_t count);

/* ---- gather.h ---- */

/* A matrix in the caller's memory, with strides in bytes. */
typedef struct {
    char *data;
    ptrdiff_t outer, inner;
    int dtype;
} fa_panel;

/* Copy from a panel into `outer` lines of `inner` contiguous elements, or back. The lines hold the
 * working type, or bytes if the panel does. */
typedef void fa_mover(fa_lines lines, const fa_panel *panel, size_t outer, size_t inner);

/* ---- elementwise.c ---- */

/* The `format` of a loop is a fastact_dtype, or this: the working type, with streaming stores. */
#define FA_STREAMING (-1)

/* `count` is a multiple of the block. An operand is contiguous, or one block read over and over;
 * `steps` holds its item size or 0 accordingly. */
typedef void fa_loop(size_t count, char *const *operands, const ptrdiff_t *steps, int format);

typedef struct {
    size_t block;
    fa_loop *const *loops;
} fa_elementwise_unit;

typedef struct {
    const char *name;
    int data, parameters, outputs;
    unsigned positive; /* One bit for each parameter that must be positive and finite. */
    unsigned or_zero;  /* Those of them that may be 0 as well. */
    int loop;          /* Its place in a unit, or -1 for a user's kernel, which has no C. */
    bool unit_grad;    /* The C loop is the backward pass, and takes grad = 1 first. */
    int cost[2];
    unsigned char choices[2][FA_SIZE_CLASSES]; /* What tuning chose: a backend plus 1, or 0. */
    _Atomic(fa_loop *) numba[2];
} fa_kernel;

/* Numba's loops work on this many bytes of the working type at a time. */
#define FA_NUMBA_BLOCK_BYTES 256

extern fa_kernel fa_kernels[FA_KERNEL_COUNT];
extern const fa_elementwise_unit *const fa_elementwise_units[FA_NUMBA][2];

/* The backend that a call would use now. If that is Numba, its loop may have to be compiled. */
int fa_choose(const fa_kernel *kernel, int dtype, size_t count);

/* Apply a kernel to `rows` runs of `count` elements. The operands are the data, the parameters and
 * the outputs, all aligned; the parameters have the working type. With `dtypes`, an input that is
 * to have the working type may have any that a mover reads. Strides are in bytes. An output is
 * apart from each input, or is its very elements. The caller sets the float mode. */
void fa_apply(const fa_kernel *kernel, int backend, int dtype, char *const *operands,
              const int *dtypes, size_t count, const ptrdiff_t *strides, size_t rows,
              const ptrdiff_t *row_strides);

/* ---- rows/ ---- */

/* Generated from a program's formulas. fastact/_codegen/row_kernels.py says what each does. */
typedef void fa_routine(fa_piece *first, fa_piece *second, fa_piece *third);
enum { FA_SURVEY, FA_SUM, FA_FINISH, FA_PHASES };

typedef struct {
    size_t vector; /* Elements in a vector. */
    size_t fuses;  /* Whether the walk that sums along a row can run the other phases too. */
    fa_routine *weigh, *heat, *locate, *refine, *merge, *conclude, *relate;
    fa_routine *walks[2][FA_PHASES]; /* Across, and along. */
} fa_row_routines;

typedef struct {
    const fa_row_routines *programs;
    fa_mover *gather, *scatter;
} fa_row_unit;

extern const fa_row_unit *const fa_row_units[FA_NUMBA][2];

typedef struct {
    unsigned partner, labelled, extras, writes; /* Bits of operands. */
    bool keeps_terms, refines;
    struct {
        int heat, summary, frame, shares, conclusion, ratio;
    } slots[2];
    _Atomic(const fa_row_routines *) numba[2];
} fa_program;

/* One for each fastact_row_function. */
typedef struct {
    unsigned needs, takes; /* Bits of operands. */
    int results[2];        /* Operands, or -1. */
    int first_program, programs;
} fa_row_kernel;

extern fa_program fa_programs[FA_PROGRAM_COUNT];
extern const fa_row_kernel fa_row_kernels[FA_ROW_KERNEL_COUNT];

/* A call's operands are numbered from FA_X, and FA_PER_ROW has the bits of those with a value per
 * row. The shares and the summary have several, side by side. The data are floats of any width, but
 * for 16-bit ones where the working type is float64. */
typedef struct {
    fa_call operands;
    int working, backend;
    double scale, weight, temperature; /* The last two count if there is no such operand. */
    int program;                       /* Set by fa_rows(). */
} fa_row_call;

/* Checks all that fa_bind() has not. No output has been touched if it fails. With Numba as the
 * backend, it returns one of these if the program, or one of its walks, has yet to be compiled.
 *
 * With no kernel it runs the call's `program` unchecked, with the labelled entries for the labels.
 * A summary is then the only output, or else stands for the whole rows that these are part of. */
enum { FA_UNCOMPILED = 1, FA_UNCOMPILED_ACROSS, FA_UNCOMPILED_ALONG };
int fa_rows(const fa_row_kernel *kernel, fa_row_call *call);

#endif
