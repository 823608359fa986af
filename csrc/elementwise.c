/* Feeds a loop, which only knows whole blocks of contiguous elements, from any strides. */
#include "core.h"
#include "float_mode.h"

/* The operands share this much of the stack. Each gets whole blocks, of at most this size. */
#define BLOCK_BYTES FA_NUMBA_BLOCK_BYTES
#define BUFFER_BYTES (FA_MAX_OPERANDS * BLOCK_BYTES)
/* From this many elements on, it pays to align the stores. */
#define LONG_RUN 2048
/* Outputs of this many bytes would only push the input out of the cache. */
#define STREAMING_BYTES (24 << 20)
/* A thread takes at least this many elements at a time. */
#define LEAST_SHARE 16384

typedef struct {
    fa_loop *loop;
    size_t block, buffer_bytes;
    int dtype, data, inputs, total;
    bool widens; /* The data has 16 bits, and the loop is Numba's, which takes only float32. */
    bool apart;  /* No output overlaps an input, so elements may be computed twice. */
    bool streams;
    char *operands[FA_MAX_OPERANDS];
    ptrdiff_t sizes[FA_MAX_OPERANDS], strides[FA_MAX_OPERANDS], row_strides[FA_MAX_OPERANDS];
    size_t count, rows, share;
} Job;

/* Fill a buffer, to a multiple of 16 bytes, with one value. */
static void repeat(char *to, const char *value, ptrdiff_t size, size_t count) {
    uint64_t word;
    for (ptrdiff_t at = 0; at < 8; at += 2)
        memcpy((char *)&word + at, value + (at & (size - 1)), 2);
    const uint64_t __attribute__((vector_size(16))) pair = {word, word};
    for (size_t at = 0; at < count * (size_t)size; at += 16) memcpy(to + at, &pair, 16);
}

static bool is_data(const Job *job, int k) { return k < job->data || k >= job->inputs; }

/* Move `count` elements of operand k into its buffer, or out of it. */
static void transfer(const Job *job, int k, char *operand, char *buffer, size_t count) {
    const bool input = k < job->inputs, widened = job->widens && is_data(job, k);
    const ptrdiff_t stride = job->strides[k];
    if (!widened && stride == job->sizes[k]) {
        memcpy(input ? buffer : operand, input ? operand : buffer, count * (size_t)stride);
    } else if (!widened && job->sizes[k] == 2) {
        input ? fa_copy_halves(buffer, 2, operand, stride, count)
              : fa_copy_halves(operand, stride, buffer, 2, count);
    } else {
        const int working = fa_working(job->dtype);
        const fa_row_unit *unit = fa_row_units[fa_best_c_backend()][working];
        const fa_panel panel = {operand, 0, stride, widened ? job->dtype : working};
        (input ? unit->gather : unit->scatter)((fa_lines){buffer, 0}, &panel, 1, count);
    }
}

/* What fits the buffers. An operand goes through its own unless the loop can take it as it is. */
static void run_buffered(const Job *job, char *const *start, size_t count, char *buffers) {
    const size_t padded = (count + job->block - 1) & -job->block;
    char *at[FA_MAX_OPERANDS];
    ptrdiff_t steps[FA_MAX_OPERANDS];
    for (int k = 0; k < job->total; k++) {
        const bool widened = job->widens && is_data(job, k), input = k < job->inputs;
        const bool direct = !widened && job->strides[k] == job->sizes[k] && padded == count;
        at[k] = direct ? start[k] : buffers + k * job->buffer_bytes;
        steps[k] = widened ? 4 : input && !job->strides[k] ? 0 : job->sizes[k];
        if (direct || !input || !steps[k]) continue;
        if (padded > count)
            memset(at[k] + (padded - job->block) * steps[k], 0, job->block * steps[k]);
        transfer(job, k, start[k], at[k], count);
    }
    job->loop(padded, at, steps, job->widens ? FASTACT_FLOAT32 : job->dtype);
    for (int k = job->inputs; k < job->total; k++)
        if (at[k] != start[k]) transfer(job, k, start[k], at[k], count);
}

/* `count` elements of one row, from element `first`. */
static __attribute__((noinline)) void run(const Job *job, size_t row, size_t first, size_t count) {
    _Alignas(FA_CACHE_LINE) char buffers[BUFFER_BYTES];
    const size_t buffered = job->buffer_bytes >> (job->dtype == FASTACT_FLOAT64 ? 3 : 2);
    char *start[FA_MAX_OPERANDS], *at[FA_MAX_OPERANDS];
    bool direct = !job->widens;
    for (int k = 0; k < job->total; k++) {
        start[k] = job->operands[k] + (ptrdiff_t)row * job->row_strides[k] +
                   (ptrdiff_t)first * job->strides[k];
        if (k < job->inputs && !job->strides[k])
            repeat(buffers + k * job->buffer_bytes, start[k], job->sizes[k], job->block);
        else
            direct &= job->strides[k] == job->sizes[k];
    }
    const bool repeatable = direct && job->apart && count >= job->block;
    while (count) {
        size_t done = FA_MIN(count, buffered), whole = 0, back = 0;
        /* Stores that straddle cache lines are slow, and cannot stream. */
        const size_t skew = -(uintptr_t)start[job->inputs] % FA_CACHE_LINE;
        if (direct && skew && count >= LONG_RUN)
            done = skew / (size_t)job->sizes[job->inputs];
        else if (direct && count >= job->block)
            done = whole = count & -job->block;
        else if (repeatable) /* The last block overlaps the one before. */
            whole = job->block, back = whole - count;

        if (whole) {
            for (int k = 0; k < job->total; k++)
                at[k] = job->strides[k] ? start[k] - (ptrdiff_t)back * job->strides[k]
                                        : buffers + k * job->buffer_bytes;
            job->loop(whole, at, job->strides,
                      job->streams && !skew && !back ? FA_STREAMING : job->dtype);
        } else {
            run_buffered(job, start, done, buffers);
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
    job.data = job.total + kernel->data;
    job.inputs = job.total + inputs;
    job.count = count;
    job.rows = rows;
    for (int k = 0; k < inputs + kernel->outputs; k++)
        add_operand(&job, operands[k], is_data(&job, job.total) ? size : fa_itemsize(working),
                    strides[k], rows > 1 ? row_strides[k] : 0);

    job.buffer_bytes = BUFFER_BYTES / (unsigned)job.total & -BLOCK_BYTES;
    job.widens = dtype != working && backend == FA_NUMBA;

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
