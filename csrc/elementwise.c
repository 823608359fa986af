/* Feeds a loop, which only knows whole blocks of contiguous elements, from any strides. */
#include "core.h"
#include "float_mode.h"

/* Elements that are buffered at a time: a multiple of every block. */
#define PIECE 256
/* Outputs of this many bytes would only push the input out of the cache. */
#define STREAMING_BYTES (24 << 20)
/* A thread takes at least this many elements at a time. */
#define LEAST_SHARE 16384

typedef struct {
    fa_loop *loop;
    size_t block;
    int dtype, data, inputs, total;
    bool widens;  /* The loop only takes the working type, and the data is narrower. */
    bool apart;   /* No output overlaps an input, so elements may be computed twice. */
    bool streams;
    char *operands[FA_MAX_OPERANDS];
    ptrdiff_t sizes[FA_MAX_OPERANDS], strides[FA_MAX_OPERANDS], row_strides[FA_MAX_OPERANDS];
    size_t count, rows, share;
} Job;

typedef struct {
    _Alignas(FA_CACHE_LINE) char bytes[PIECE * sizeof(double)];
} Buffer;

/* Stores are scarcer than loads, so contiguous elements are put together before they are stored. */
#define COPY(type)                                                               \
    do {                                                                         \
        ptrdiff_t i = 0;                                                         \
        enum { PACKED = 16 / sizeof(type) };                                     \
        for (; to_stride == size && i + PACKED <= count; i += PACKED) {          \
            type __attribute__((vector_size(16))) packed = {0};                  \
            _Pragma("GCC unroll 8") for (int j = 0; j < PACKED; j++)             \
                packed[j] = *(const type *)(from + (i + j) * from_stride);       \
            memcpy(to + i * sizeof(type), &packed, 16);                          \
        }                                                                        \
        _Pragma("GCC unroll 4") for (; i < count; i++)                           \
            memcpy(to + i * to_stride, from + i * from_stride, sizeof(type));    \
    } while (0)

typedef uint16_t __attribute__((may_alias)) Bits16;
typedef uint32_t __attribute__((may_alias)) Bits32;
typedef uint64_t __attribute__((may_alias)) Bits64;

static void copy(char *restrict to, ptrdiff_t to_stride, const char *restrict from,
                 ptrdiff_t from_stride, ptrdiff_t size, ptrdiff_t count) {
    if (to_stride == size && from_stride == size)
        memcpy(to, from, (size_t)(count * size));
    else if (size == 4)
        COPY(Bits32);
    else if (size == 8)
        COPY(Bits64);
    else
        COPY(Bits16);
}

/* Fill a buffer, to a multiple of 16 bytes, with one value. */
static void repeat(char *to, const char *value, ptrdiff_t size, size_t count) {
    uint64_t word;
    for (ptrdiff_t at = 0; at < 8; at += 2)
        memcpy((char *)&word + at, value + (at & (size - 1)), 2);
    const uint64_t __attribute__((vector_size(16))) pair = {word, word};
    for (size_t at = 0; at < count * (size_t)size; at += 16) memcpy(to + at, &pair, 16);
}

static bool is_data(const Job *job, int k) { return k < job->data || k >= job->inputs; }

static void convert(const Job *job, char *narrow, ptrdiff_t stride, char *wide, size_t count,
                    bool widen) {
    const fa_row_unit *unit = fa_row_units[fa_best_c_backend()][FASTACT_FLOAT32];
    const fa_panel own = {wide, 0, 4, FASTACT_FLOAT32}, other = {narrow, 0, stride, job->dtype};
    if (widen)
        unit->stage(&own, &other, NULL, NULL, 1, count, 0);
    else
        unit->scatter(&other, &own, 1, count);
}

/* Up to PIECE elements. An operand goes through its buffer unless the loop can take it as it is. */
static void run_piece(const Job *job, char *const *start, size_t count, Buffer *buffers) {
    const size_t padded = (count + job->block - 1) & -job->block;
    char *at[FA_MAX_OPERANDS];
    ptrdiff_t steps[FA_MAX_OPERANDS];
    for (int k = 0; k < job->total; k++) {
        const bool widened = job->widens && is_data(job, k), input = k < job->inputs;
        const bool direct = !widened && job->strides[k] == job->sizes[k] && padded == count;
        at[k] = direct ? start[k] : buffers[k].bytes;
        steps[k] = widened ? 4 : input && !job->strides[k] ? 0 : job->sizes[k];
        if (direct || !input || !steps[k]) continue;
        if (padded > count)
            memset(at[k] + (padded - job->block) * steps[k], 0, job->block * steps[k]);
        if (widened)
            convert(job, start[k], job->strides[k], at[k], count, true);
        else
            copy(at[k], steps[k], start[k], job->strides[k], steps[k], count);
    }
    job->loop(padded, at, steps, job->widens ? FASTACT_FLOAT32 : job->dtype);
    for (int k = job->inputs; k < job->total; k++) {
        if (job->widens)
            convert(job, start[k], job->strides[k], at[k], count, false);
        else if (at[k] != start[k])
            copy(start[k], job->strides[k], at[k], steps[k], steps[k], count);
    }
}

/* `count` elements of one row, from element `first`. */
static void run(const Job *job, size_t row, size_t first, size_t count) {
    Buffer buffers[FA_MAX_OPERANDS];
    char *start[FA_MAX_OPERANDS], *at[FA_MAX_OPERANDS];
    bool direct = !job->widens;
    for (int k = 0; k < job->total; k++) {
        start[k] = job->operands[k] + (ptrdiff_t)row * job->row_strides[k] +
                   (ptrdiff_t)first * job->strides[k];
        if (k < job->inputs && !job->strides[k])
            repeat(buffers[k].bytes, start[k], job->sizes[k], job->block);
        else
            direct &= job->strides[k] == job->sizes[k];
    }
    const bool repeatable = direct && job->apart && count >= job->block;
    while (count) {
        size_t done = FA_MIN(count, (size_t)PIECE), whole = 0, back = 0;
        /* Stores that straddle cache lines are slow, and cannot stream. */
        const size_t skew = -(uintptr_t)start[job->inputs] % FA_CACHE_LINE;
        if (direct && skew && count >= 8 * PIECE)
            done = skew / (size_t)job->sizes[job->inputs];
        else if (direct && count >= job->block)
            done = whole = count & -job->block;
        else if (repeatable) /* The last block overlaps the one before. */
            whole = job->block, back = whole - count;

        if (whole) {
            for (int k = 0; k < job->total; k++)
                at[k] = job->strides[k] ? start[k] - (ptrdiff_t)back * job->strides[k]
                                        : buffers[k].bytes;
            job->loop(whole, at, job->strides,
                      job->streams && !skew && !back ? FA_STREAMING : job->dtype);
        } else {
            run_piece(job, start, done, buffers);
        }
        count -= done;
        for (int k = 0; count && k < job->total; k++) start[k] += (ptrdiff_t)done * job->strides[k];
    }
}

/* Share `index` of all rows laid end to end. */
static void run_share(void *context, size_t index, int worker) {
    const Job *job = context;
    size_t first = index * job->share, left = FA_MIN(job->share, job->rows * job->count - first);
    size_t row = first / job->count;
    for (first %= job->count; left; first = 0, row++) {
        const size_t count = FA_MIN(left, job->count - first);
        run(job, row, first, count);
        left -= count;
    }
}

typedef enum { APART, IN_PLACE, READS_AHEAD, ENTANGLED } Overlap;

static Overlap overlap(const Job *job, int input, int output) {
    const intptr_t last = (intptr_t)job->count - 1;
    const intptr_t in = (intptr_t)job->operands[input], in_stride = job->strides[input];
    const intptr_t out = (intptr_t)job->operands[output], stride = job->strides[output];
    const intptr_t in_end = in + last * in_stride, out_end = out + last * stride;
    if (FA_MAX(in, in_end) + job->sizes[input] <= FA_MIN(out, out_end) ||
        FA_MAX(out, out_end) + job->sizes[output] <= FA_MIN(in, in_end))
        return APART;
    if (!stride || in_stride != stride) return ENTANGLED;
    if (in == out) return IN_PLACE;
    /* Interleaved, like two columns of a matrix. Alignment keeps the elements apart. */
    if ((in - out) % stride && job->sizes[input] == job->sizes[output]) return APART;
    return (in > out) == (stride > 0) ? READS_AHEAD : ENTANGLED;
}

static void add_operand(Job *job, char *data, size_t size, ptrdiff_t stride, ptrdiff_t row_stride) {
    job->operands[job->total] = data;
    job->sizes[job->total] = (ptrdiff_t)size;
    job->strides[job->total] = stride;
    job->row_strides[job->total++] = row_stride;
}

static char *one_in(int dtype) {
    static float single = 1;
    static double twice = 1;
    static uint16_t half = 0x3c00, brain = 0x3f80;
    return (char *[]){(char *)&single, (char *)&twice, (char *)&half, (char *)&brain}[dtype];
}

void fa_apply(const fa_kernel *kernel, int backend, int dtype, char *const *operands, size_t count,
              const ptrdiff_t *strides, size_t rows, const ptrdiff_t *row_strides) {
    if (!count || !rows) return;
    const int working = fa_working(dtype), inputs = kernel->data + kernel->parameters;
    const size_t size = fa_itemsize(dtype), elements = rows * count;
    Job job;
    job.total = 0;
    if (backend == FA_NUMBA) {
        job.loop = kernel->numba[working];
        job.block = FA_NUMBA_BLOCK_BYTES / fa_itemsize(working);
    } else {
        job.loop = fa_elementwise_units[backend][working]->loops[kernel->loop];
        job.block = fa_elementwise_units[backend][working]->block;
        if (kernel->unit_grad) add_operand(&job, one_in(dtype), size, 0, 0);
    }
    job.dtype = dtype;
    job.widens = backend == FA_NUMBA && dtype != working;
    job.data = job.total + kernel->data;
    job.inputs = job.total + inputs;
    job.count = count;
    job.rows = rows;
    for (int k = 0; k < inputs + kernel->outputs; k++)
        add_operand(&job, operands[k], is_data(&job, job.total) ? size : fa_itemsize(working),
                    strides[k], rows > 1 ? row_strides[k] : 0);

    Overlap worst = APART;
    for (int output = job.inputs; output < job.total; output++)
        for (int input = 0; input < job.inputs; input++) {
            const Overlap found = overlap(&job, input, output);
            worst = FA_MAX(worst, found);
        }
    job.apart = worst == APART;
    job.streams = job.apart && kernel->outputs == 1 && dtype == working &&
                  elements * size >= STREAMING_BYTES;

    const fa_float_mode mode = fa_enter_float_mode();
    if (worst == ENTANGLED) { /* As in reduce and accumulate: each result may be the next input. */
        for (size_t row = 0; row < rows; row++)
            for (size_t i = 0; i < count; i++) run(&job, row, i, 1);
    } else if (elements < 2 * LEAST_SHARE) {
        for (size_t row = 0; row < rows; row++) run(&job, row, 0, count);
    } else {
        const double each = (8 + kernel->cost[working]) * (double)fa_itemsize(working) / 400;
        const int threads = worst == READS_AHEAD ? 1 : fa_threads_for(each * (double)elements);
        job.share = threads == 1 ? elements : FA_ROUND_UP(elements / 16 / threads + 1, LEAST_SHARE);
        fa_parallel(run_share, &job, FA_CEIL_DIV(elements, job.share), threads);
    }
    fa_leave_float_mode(mode);
}
