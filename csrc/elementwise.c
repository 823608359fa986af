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
/* Rows shorter than this are laid end to end in the buffers. */
#define SHORT_RUN 128

typedef struct {
    fa_loop *loop;
    size_t block, buffered; /* Elements. */
    int format, inputs, total;
    /* Bits of operands: those that have one value along a row, and those that need a buffer. */
    unsigned constant, moved;
    bool apart; /* No output overlaps an input, so elements may be computed twice. */
    bool streams;
    struct operand {
        char *data;
        ptrdiff_t stride, row_stride, size;
        int dtype, buffer; /* Where its buffer starts. */
        bool converts;     /* The loop takes it in the working type. */
        size_t width;      /* If not 0, its rows have this length, and `count` runs through all. */
    } operands[FA_MAX_OPERANDS];
    ptrdiff_t steps[FA_MAX_OPERANDS];
    size_t count, rows, share;
} Job;

typedef struct operand Operand;

/* Fill a buffer, to a multiple of 16 bytes, with one value. */
static void repeat(char *to, const char *value, ptrdiff_t size, size_t count) {
    const uint64_t word = size == 8   ? *(const uint64_t *)value
                          : size == 4 ? *(const uint32_t *)value * 0x100000001ull
                                      : *(const uint16_t *)value * 0x1000100010001ull;
    const uint64_t __attribute__((vector_size(16))) pair = {word, word};
    for (size_t at = 0; at < count * (size_t)size; at += 16) memcpy(to + at, &pair, 16);
}

/* Move `rows` runs of operand k into its buffer, or out of it. Returns where they end there. */
static char *move(const Job *job, int k, char *at, char *buffer, size_t rows, size_t count) {
    const Operand *own = &job->operands[k];
    const bool input = k < job->inputs;
    const int working = fa_working(job->format);
    const ptrdiff_t pitch = (ptrdiff_t)(count * fa_itemsize(own->converts ? working : own->dtype));
    if (!own->converts && rows == 1 && (own->stride == own->size || count == 1)) {
        memcpy(input ? buffer : at, input ? at : buffer, (size_t)pitch);
    } else if (!own->converts && own->size == 2) {
        for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++, at += own->row_stride)
            input ? fa_copy_halves(buffer + row * pitch, 2, at, own->stride, count)
                  : fa_copy_halves(at, own->stride, buffer + row * pitch, 2, count);
    } else {
        const fa_row_unit *unit = fa_row_units[fa_best_c_backend()][working];
        const fa_panel panel = {at, own->row_stride, own->stride, own->dtype};
        (input ? unit->gather : unit->scatter)((fa_lines){buffer, pitch}, &panel, rows, count);
    }
    return buffer + (ptrdiff_t)rows * pitch;
}

static char *address(const Operand *own, size_t row, size_t index) {
    return own->data + (ptrdiff_t)row * own->row_stride + (ptrdiff_t)index * own->stride;
}

/* The same for any range of a row, which may span the operand's own rows. */
static void transfer(const Job *job, int k, char *buffer, size_t row, size_t first, size_t count) {
    const Operand *own = &job->operands[k];
    if (own->width) row = first / own->width, first %= own->width;
    for (size_t rows, run; count; count -= rows * run, row += rows, first = 0) {
        run = own->width ? FA_MIN(count, own->width - first) : count;
        rows = run == own->width ? count / run : 1;
        buffer = move(job, k, address(own, row, first), buffer, rows, run);
    }
}

/* `count` elements of one row, from element `first`. */
static __attribute__((noinline)) void run(const Job *job, size_t row, size_t first, size_t count) {
    _Alignas(FA_CACHE_LINE) char buffers[BUFFER_BYTES];
    char *at[FA_MAX_OPERANDS];
    FA_EACH_BIT(k, job->constant) {
        const Operand *own = &job->operands[k];
        at[k] = buffers + own->buffer;
        own->converts ? transfer(job, k, at[k], row, 0, job->block)
                      : repeat(at[k], address(own, row, 0), own->size, job->block);
    }
    const unsigned varying = (FA_BIT(job->total) - 1) & ~job->constant;
    const Operand *output = &job->operands[job->inputs];
    for (size_t end = first + count, done; first < end; first += done) {
        /* Stores that straddle cache lines are slow, and cannot stream. */
        size_t skew = -(uintptr_t)address(output, row, first) % FA_CACHE_LINE;
        done = end - first;
        if (!job->moved && skew && done >= LONG_RUN)
            done = skew / (size_t)output->size;
        else if (done >= job->block)
            done = (job->moved ? FA_MIN(done, job->buffered) : done) & -job->block;
        else if (!job->moved && job->apart && count >= job->block)
            first = end - (done = job->block), skew = 1; /* It overlaps the block before. */

        const size_t padded = (done + job->block - 1) & -job->block;
        const unsigned buffered = padded > done ? varying : job->moved;
        FA_EACH_BIT(k, varying & ~buffered) at[k] = address(&job->operands[k], row, first);
        FA_EACH_BIT(k, buffered) {
            at[k] = buffers + job->operands[k].buffer;
            if ((int)k >= job->inputs) continue;
            if (padded > done) memset(at[k], 0, padded * (size_t)job->steps[k]);
            transfer(job, k, at[k], row, first, done);
        }
        job->loop(padded, at, job->steps,
                  job->streams && !skew && !buffered ? FA_STREAMING : job->format);
        FA_EACH_BIT(k, buffered & -FA_BIT(job->inputs)) transfer(job, k, at[k], row, first, done);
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

static Overlap overlap(const Operand *input, const Operand *output, size_t count) {
    const intptr_t in = (intptr_t)input->data, in_end = (intptr_t)address(input, 0, count - 1);
    const intptr_t out = (intptr_t)output->data, out_end = (intptr_t)address(output, 0, count - 1);
    const intptr_t stride = output->stride;
    if (FA_MAX(in, in_end) + input->size <= FA_MIN(out, out_end) ||
        FA_MAX(out, out_end) + output->size <= FA_MIN(in, in_end))
        return APART;
    if (!stride || input->stride != stride) return ENTANGLED;
    if (in == out) return IN_PLACE;
    /* Interleaved, like two columns of a matrix. Alignment keeps the elements apart. */
    if ((in - out) % stride && input->size == output->size) return APART;
    return (in > out) == (stride > 0) ? READS_AHEAD : ENTANGLED;
}

/* The loop takes it as `wanted`. Its rows have `width` elements, of which the job's may hold many.
 */
static inline void add_operand(Job *job, char *data, int dtype, int wanted, ptrdiff_t stride,
                               ptrdiff_t row_stride, size_t width) {
    const int k = job->total++;
    const ptrdiff_t size = (ptrdiff_t)fa_itemsize(dtype);
    if (width == job->count || row_stride == (ptrdiff_t)width * stride) width = 0;
    job->operands[k] = (Operand){data, stride, row_stride, size, dtype, 0, dtype != wanted, width};
    job->steps[k] = (ptrdiff_t)fa_itemsize(wanted);
    if (!stride && !width && k < job->inputs)
        job->constant |= FA_BIT(k), job->steps[k] = 0;
    else if (stride != size || width || dtype != wanted)
        job->moved |= FA_BIT(k);
}

static char *one_in(int dtype) {
    static float single = 1;
    static double twice = 1;
    static uint16_t half = 0x3c00, brain = 0x3f80;
    return (char *[]){(char *)&single, (char *)&twice, (char *)&half, (char *)&brain}[dtype];
}

void fa_apply(const fa_kernel *kernel, int backend, int dtype, char *const *operands,
              const int *dtypes, size_t count, const ptrdiff_t *strides, size_t rows,
              const ptrdiff_t *row_strides) {
    if (!count || !rows) return;
    const int working = fa_working(dtype), inputs = kernel->data + kernel->parameters;
    const bool numba = backend == FA_NUMBA, unit_grad = kernel->unit_grad && !numba;
    const fa_elementwise_unit *unit = numba ? NULL : fa_elementwise_units[backend][working];
    const size_t elements = rows * count;
    Job job;
    job.loop = numba ? kernel->numba[working] : unit->loops[kernel->loop];
    job.block = numba ? FA_NUMBA_BLOCK_BYTES / fa_itemsize(working) : unit->block;
    job.format = numba ? working : dtype;
    job.inputs = unit_grad + inputs;
    job.total = job.constant = job.moved = 0;
    job.count = count < SHORT_RUN ? elements : count;
    job.rows = count < SHORT_RUN ? 1 : rows;
    if (unit_grad) add_operand(&job, one_in(dtype), dtype, dtype, 0, 0, count);
    for (int k = 0; k < inputs + kernel->outputs; k++) {
        const bool data = k < kernel->data || k >= inputs;
        add_operand(&job, operands[k],
                    dtypes ? dtypes[k]
                    : data ? dtype
                           : working,
                    data ? job.format : working, strides[k], rows > 1 ? row_strides[k] : 0, count);
    }
    /* Each operand has room for a block, and those that are moved share the rest. */
    int blocks = 1;
    if (job.moved && job.count > job.block)
        blocks += (FA_MAX_OPERANDS - job.total) / __builtin_popcount(job.moved);
    job.buffered = blocks * BLOCK_BYTES >> (working == FASTACT_FLOAT64 ? 3 : 2);

    Overlap worst = APART;
    for (int k = 0, offset = 0; k < job.total; k++) {
        job.operands[k].buffer = offset;
        offset += (job.moved >> k & 1 ? blocks : 1) * BLOCK_BYTES;
        for (int input = 0; k >= job.inputs && elements > 1 && input < job.inputs; input++) {
            const Overlap found = overlap(&job.operands[input], &job.operands[k], count);
            worst = FA_MAX(worst, found);
        }
    }
    job.apart = worst == APART;
    job.streams = job.apart && kernel->outputs == 1 && dtype == working &&
                  elements * fa_itemsize(dtype) >= STREAMING_BYTES;

    const fa_float_mode mode = fa_enter_float_mode();
    if (worst == ENTANGLED) { /* As in reduce and accumulate: each result may be the next input. */
        for (size_t row = 0; row < job.rows; row++)
            for (size_t i = 0; i < job.count; i++) run(&job, row, i, 1);
    } else if (elements < 2 * LEAST_SHARE) {
        for (size_t row = 0; row < job.rows; row++) run(&job, row, 0, job.count);
    } else {
        const double each = (8 + kernel->cost[working]) * (double)fa_itemsize(working) / 400;
        const int threads = worst == READS_AHEAD ? 1 : fa_threads_for(each * (double)elements);
        job.share = threads == 1 ? elements : FA_ROUND_UP(elements / 16 / threads + 1, LEAST_SHARE);
        fa_parallel(run_share, &job, FA_CEIL_DIV(elements, job.share), threads);
    }
    fa_leave_float_mode(mode);
}
