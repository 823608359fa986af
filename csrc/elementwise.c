/* Feeds a loop, which only knows whole blocks of contiguous elements, from any strides. */
#include "core.h"

/* The operands share this much of the stack. Each gets whole blocks, of at most this size. */
#define BLOCK_BYTES FA_NUMBA_BLOCK_BYTES
#define BUFFER_BYTES (FA_MAX_OPERANDS * BLOCK_BYTES)
/* Rows shorter than this are laid end to end in the buffers. */
#define SHORT_RUN 128
/* From this many elements on, it pays to align the stores. */
#define LONG_RUN 2048
/* Outputs of this many bytes would only push the input out of the cache. */
#define STREAMING_BYTES (24 << 20)
/* A thread takes at least this many elements at a time. */
#define LEAST_SHARE 16384

typedef struct {
    ptrdiff_t stride, row_stride;
    int dtype, wanted; /* What it is, and what the loop takes. */
    size_t width; /* If not 0, its own rows have this length, and the job's runs through all. */
} Operand;

typedef struct {
    fa_loop *loop;
    size_t block, count, share, elements;
    int format, inputs, total;
    unsigned moved; /* One bit for each operand that the loop cannot take where it lies. */
    bool in_place, streams;
    char *data[FA_MAX_OPERANDS];
    ptrdiff_t steps[FA_MAX_OPERANDS];
    Operand operands[FA_MAX_OPERANDS];
} Job;

/* Fill a buffer, to a multiple of 32 bytes, with one value. */
static inline void repeat(char *to, const char *value, size_t size, size_t count) {
    const uint64_t word = size == 8   ? *(const uint64_t *)value
                          : size == 4 ? *(const uint32_t *)value * 0x100000001ull
                                      : *(const uint16_t *)value * 0x1000100010001ull;
    const uint64_t __attribute__((vector_size(32))) words = {word, word, word, word};
    for (size_t at = 0; at < count * size; at += 32) memcpy(to + at, &words, 32);
}

/* One number needs no call. */
static inline void copy(char *to, const char *from, size_t bytes) {
    bytes == 8 ? memcpy(to, from, 8) : bytes == 4 ? memcpy(to, from, 4) : memcpy(to, from, bytes);
}

/* Each operand is contiguous, or one value. */
static __attribute__((noinline)) void run_dense(const Job *job, char *const *data, size_t count,
                                                int format) {
    _Alignas(FA_CACHE_LINE) char buffers[FA_MAX_OPERANDS][BLOCK_BYTES];
    char *at[FA_MAX_OPERANDS];
    at[0] = NULL; /* For GCC, which cannot tell that there is an operand. */
    const ptrdiff_t *steps = job->steps;
    const size_t whole = count & -job->block, rest = count - whole;
    /* The last block overlaps the one before, or else goes through the buffers. */
    const bool padded = rest && (!whole || job->in_place);
    for (int k = 0; k < job->total; k++) {
        at[k] = steps[k] ? data[k] : buffers[k];
        if (k < job->inputs && (padded || !steps[k]))
            repeat(buffers[k], data[k], fa_itemsize(job->operands[k].wanted), job->block);
    }
    if (whole) job->loop(whole, at, steps, format);
    if (!rest) return;
    for (int k = 0; k < job->total; k++) {
        if (padded && k < job->inputs && steps[k])
            memcpy(buffers[k], data[k] + whole * steps[k], rest * steps[k]);
        at[k] = padded ? buffers[k] : at[k] + (count - job->block) * steps[k];
    }
    job->loop(job->block, at, steps, job->format);
    for (int k = job->inputs; padded && k < job->total; k++)
        copy(data[k] + whole * steps[k], buffers[k], rest * steps[k]);
}

static char *address(const Job *job, int k, size_t row, size_t index) {
    const Operand *own = &job->operands[k];
    return job->data[k] + (ptrdiff_t)row * own->row_stride + (ptrdiff_t)index * own->stride;
}

/* Move a range of a row of operand k into its buffer, or out of it. */
static void transfer(const Job *job, int k, char *buffer, size_t row, size_t first, size_t count) {
    const Operand *own = &job->operands[k];
    const bool input = k < job->inputs;
    const fa_row_unit *unit = fa_row_units[fa_best_c_backend()][fa_working(job->format)];
    if (own->width) row = first / own->width, first %= own->width;
    for (size_t rows, run; count; count -= rows * run, row += rows, first = 0) {
        run = own->width ? FA_MIN(count, own->width - first) : count;
        rows = run == own->width ? count / run : 1;
        const fa_panel panel = {address(job, k, row, first), own->row_stride, own->stride,
                                own->dtype};
        const fa_lines lines = {buffer, (ptrdiff_t)run * job->steps[k]};
        /* The movers make only the working type, and take narrow lines a column at a time. */
        const bool dense = own->dtype == own->wanted && own->stride == job->steps[k];
        const bool by_line =
            job->steps[k] == 2 || (dense && run < 8 && llabs(panel.outer) > FA_CACHE_LINE);
        if (!by_line) (input ? unit->gather : unit->scatter)(lines, &panel, rows, run);
        for (ptrdiff_t i = 0; by_line && i < (ptrdiff_t)rows; i++) {
            char *line = buffer + i * lines.pitch, *other = panel.data + i * panel.outer;
            dense   ? (void)memcpy(input ? line : other, input ? other : line, (size_t)lines.pitch)
            : input ? fa_copy_halves(line, 2, other, own->stride, run)
                    : fa_copy_halves(other, own->stride, line, 2, run);
        }
        buffer += (ptrdiff_t)rows * lines.pitch;
    }
}

/* Share `index` of all rows laid end to end. */
static void run_share(void *context, size_t index, int worker) {
    const Job *job = context;
    _Alignas(FA_CACHE_LINE) char buffers[BUFFER_BYTES];
    const size_t room = BUFFER_BYTES / FA_MAX(__builtin_popcount(job->moved), 1) & -BLOCK_BYTES;
    const size_t most = job->moved ? room / fa_itemsize(fa_working(job->format)) : SIZE_MAX;
    size_t first = index * job->share, left = FA_MIN(job->share, job->elements - first);
    size_t row = first / job->count;
    for (first %= job->count; left;) {
        char *at[FA_MAX_OPERANDS], *buffer = buffers;
        size_t count = FA_MIN(FA_MIN(left, most), job->count - first);
        for (int k = 0; k < job->total; k++) at[k] = address(job, k, row, first);
        /* Stores that straddle cache lines are slow, and cannot stream. */
        const size_t skew = -(uintptr_t)at[job->inputs] % FA_CACHE_LINE;
        if (skew && count >= LONG_RUN) count = skew / (size_t)job->steps[job->inputs];
        FA_EACH_BIT(k, job->moved) {
            at[k] = (buffer += room) - room;
            if ((int)k < job->inputs)
                transfer(job, k, at[k], row, first, job->steps[k] ? count : 1);
        }
        run_dense(job, at, count, job->streams && !skew ? FA_STREAMING : job->format);
        FA_EACH_BIT(k, job->moved & -FA_BIT(job->inputs))
            transfer(job, k, at[k], row, first, count);
        left -= count;
        if ((first += count) == job->count) first = 0, row++;
    }
}

static inline void add_operand(Job *job, char *data, Operand own) {
    const int k = job->total++;
    const ptrdiff_t step =
        own.stride || own.width || k >= job->inputs ? (ptrdiff_t)fa_itemsize(own.wanted) : 0;
    job->data[k] = data;
    job->operands[k] = own;
    job->steps[k] = step;
    if ((own.stride != step && job->count > 1) || own.width || own.dtype != own.wanted)
        job->moved |= FA_BIT(k);
    for (int input = 0; k >= job->inputs && input < job->inputs; input++)
        job->in_place |= job->data[input] == data;
}

void fa_apply(const fa_kernel *kernel, int backend, int dtype, char *const *operands,
              const int *dtypes, size_t count, const ptrdiff_t *strides, size_t rows,
              const ptrdiff_t *row_strides) {
    static const union {
        fa_number number;
        uint16_t bits;
    } ones[] = {{{.single = 1}}, {{.twice = 1}}, {.bits = 0x3c00}, {.bits = 0x3f80}};
    const int working = fa_working(dtype), inputs = kernel->data + kernel->parameters;
    const bool numba = backend == FA_NUMBA, unit_grad = kernel->unit_grad && !numba;
    const fa_elementwise_unit *unit = numba ? NULL : fa_elementwise_units[backend][working];
    const size_t elements = rows * count;
    if (!elements) return;
    Job job;
    job.loop = numba ? kernel->numba[working] : unit->loops[kernel->loop];
    job.block = numba ? FA_NUMBA_BLOCK_BYTES / fa_itemsize(working) : unit->block;
    job.format = numba ? working : dtype;
    job.inputs = unit_grad + inputs;
    job.total = job.moved = job.in_place = false;
    job.count = count < SHORT_RUN ? elements : count;
    if (unit_grad) add_operand(&job, (char *)&ones[dtype], (Operand){0, 0, dtype, dtype, 0});
    for (int k = 0; k < inputs + kernel->outputs; k++) {
        const bool data = k < kernel->data || k >= inputs;
        const ptrdiff_t row_stride = rows > 1 ? row_strides[k] : 0;
        const bool folded = job.count > count && row_stride != (ptrdiff_t)count * strides[k];
        add_operand(&job, operands[k],
                    (Operand){strides[k], row_stride,
                              dtypes ? dtypes[k]
                              : data ? dtype
                                     : working,
                              data ? job.format : working, folded ? count : 0});
    }
    if (!job.moved && job.count == elements && elements < LONG_RUN) {
        run_dense(&job, job.data, elements, job.format);
        return;
    }
    job.streams = !job.in_place && !job.moved && kernel->outputs == 1 && dtype == working &&
                  elements * fa_itemsize(dtype) >= STREAMING_BYTES;
    const double each = (8 + kernel->cost[working]) * (double)fa_itemsize(working) / 400;
    const int threads = elements < 2 * LEAST_SHARE ? 1 : fa_threads_for(each * (double)elements);
    job.elements = elements;
    job.share = threads == 1 ? elements : FA_ROUND_UP(elements / 16 / threads + 1, LEAST_SHARE);
    fa_parallel(run_share, &job, FA_CEIL_DIV(elements, job.share), threads);
}
