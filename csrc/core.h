/* What the parts of the C core know of each other. Nothing here needs Python. */
#ifndef FA_CORE_H
#define FA_CORE_H

#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "fastact.h"
#include "tables.h"

#define FA_EXPORT __attribute__((visibility("default")))
#define FA_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FA_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FA_CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define FA_ROUND_UP(a, b) (FA_CEIL_DIV(a, b) * (b))
#define FA_CACHE_LINE 64

static inline size_t fa_itemsize(int dtype) {
    return dtype == FASTACT_FLOAT64 ? 8 : dtype == FASTACT_FLOAT32 ? 4 : 2;
}

/* The type in which `dtype` is computed. It also indexes everything that exists per format. */
static inline int fa_working(int dtype) {
    return dtype == FASTACT_FLOAT64 ? FASTACT_FLOAT64 : FASTACT_FLOAT32;
}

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

/* What tuning chose, per working type and size class: a backend plus 1, or 0. */
typedef _Atomic unsigned char fa_choices[2][FA_SIZE_CLASSES];

bool fa_backend_runs(int backend);
int fa_best_c_backend(void);
/* The calling thread's pin, else the process's default, else FA_AUTO. */
int fa_pinned_backend(void);
/* Pin a backend, or FA_AUTO, for this thread; FA_BACKENDS lifts the pin. Returns the old one. */
int fa_pin_backend(int backend);
void fa_set_default_backend(int backend);

/* ---- elementwise.c ---- */

#define FA_MAX_OPERANDS 12
/* The `format` of a loop is a fastact_dtype, or this: the working type, with streaming stores. */
#define FA_STREAMING 4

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
    fa_choices choices;
    _Atomic(fa_loop *) numba[2];
} fa_kernel;

/* Numba's loops work on this many bytes of the working type at a time. */
#define FA_NUMBA_BLOCK_BYTES 256

extern fa_kernel fa_kernels[FA_KERNEL_COUNT];
extern const fa_elementwise_unit *const fa_elementwise_units[FA_NUMBA][2];

/* The backend that a call would use now. If that is Numba, its loop may have to be compiled. */
int fa_choose(const fa_kernel *kernel, int dtype, size_t count);

/* Apply a kernel to `rows` runs of `count` elements. The operands are the data, the parameters and
 * the outputs, all aligned; the parameters have the working type. Strides are in bytes.
 * With one row, an output may overlap an input as it may in NumPy's inner loops. */
void fa_apply(const fa_kernel *kernel, int backend, int dtype, char *const *operands, size_t count,
              const ptrdiff_t *strides, size_t rows, const ptrdiff_t *row_strides);

/* ---- rows.c ---- */

enum { FA_STORES_NOTHING, FA_STORES_ENTRIES, FA_STORES_OUTPUT };

typedef struct {
    int sweep, finish, parts, stores;
    bool tempers;
} fa_stage;

typedef struct {
    const char *name;
    double dropped;
    bool partner;
    int stage_count;
    fa_stage stages[FA_MAX_STAGES];
    fa_choices choices;
} fa_program;

/* The operands of a row call. Those from FA_ROW_GRAD on have one value per row. */
enum {
    FA_X, FA_PARTNER, FA_BIAS, FA_WHERE, FA_OUT,
    FA_ROW_GRAD, FA_ROW_PICKED, FA_RESULT, FA_SIGN, FA_ROW_OPERANDS
};

typedef struct {
    char *data; /* NULL if absent. */
    int dtype;  /* Any whose working type is x's. `where` is bytes. */
    ptrdiff_t strides[FASTACT_MAX_DIMS];
} fa_array;

/* All operands are aligned and broadcast to `shape`. An output may be an input, element for
 * element, and overlaps none otherwise. */
typedef struct {
    int ndim;
    ptrdiff_t shape[FASTACT_MAX_DIMS];
    uint64_t axes; /* One bit for each axis that a row runs along. */
    double temperature;
    fa_array operands[FA_ROW_OPERANDS];
} fa_row_call;

typedef struct {
    size_t length;
    ptrdiff_t strides[FA_ROW_OPERANDS];
} fa_axis;

static inline ptrdiff_t fa_x_stride(const fa_axis *axis) {
    return FA_MAX(axis->strides[FA_X], -axis->strides[FA_X]);
}

/* Collect the axes that rows run along, or the others: in x's memory order, slowest first, and
 * merged where every operand allows it. Returns how many, at least 1. */
int fa_collect_axes(fa_axis *axes, const fa_row_call *call, bool along);

extern fa_program fa_programs[FA_PROGRAM_COUNT];

/* Runs in C, whatever is pinned. No output has been touched if it fails. */
fastact_status fa_rows(const fa_program *program, const fa_row_call *call);
int fa_choose_for_rows(const fa_program *program, int dtype, size_t elements);

/* A matrix in memory, with strides in bytes. */
typedef struct {
    char *data;
    ptrdiff_t outer, inner;
    int dtype;
} fa_panel;

/* One sweep over `count` entries of each of `rows` rows. `state` and `totals` hold one line of
 * `width` values per slot. Going along, a row is contiguous and `outer` leads to the next one.
 * Going across, the entries are `count` lines of `width` values, `outer` apart. */
typedef struct {
    fa_panel z, w, stored;
    fa_panel warm[2]; /* To prefetch meanwhile, by the same indices. */
    size_t count, rows, width, lanes;
    bool opens, closes; /* Going across, a chunk may come in several pieces. */
    double dropped;
    const void *state;
    void *totals, *lane_totals;
} fa_sweep;

typedef struct {
    size_t vector; /* Elements per vector. */
    const struct fa_sweeper {
        void (*along)(const fa_sweep *), (*across)(const fa_sweep *);
        void (*merge)(void *totals, const void *more, size_t width);
    } *sweepers;
    void (*const *finishes)(void *state, const void *totals, size_t width);
    /* to = where ? x + bias : dropped. */
    void (*stage)(const fa_panel *to, const fa_panel *x, const fa_panel *bias,
                  const fa_panel *where, size_t outer, size_t inner, double dropped);
    /* The reverse, from the working type to any type and strides. */
    void (*scatter)(const fa_panel *to, const fa_panel *from, size_t outer, size_t inner);
    void (*fill)(void *to, double value, size_t count);
    bool (*all_zero)(const void *values, size_t count);
} fa_row_unit;

extern const fa_row_unit *const fa_row_units[FA_NUMBA][2];

#endif
