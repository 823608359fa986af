/* hashes BACKEND: prints a hash of the outputs of every kernel and row program, for each dtype.
 * Every backend, compiler and CPU must print the same. "best" is what the CPU is found to run.
 *
 * Inputs are made with integer arithmetic alone. Each array is an allocation of exactly its size,
 * for AddressSanitizer, and is hashed whole, so a store between its elements shows too. */
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "core.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const fastact_api *api;
static _Thread_local uint64_t seed, hash;

static const struct {
    const char *name;
    int exponent_bits, fraction_bits;
} formats[] = {{"float32", 8, 23}, {"float64", 11, 52}, {"float16", 5, 10}, {"bfloat16", 8, 7}};

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "hashes: %s\n", what);
    exit(1);
}

static void succeed(fastact_status status) { require(status == FASTACT_OK, api->message(status)); }

/* ---- Values ---- */

static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15u;
    return bits ^ bits >> 29;
}

static uint64_t draw(void) { return mix(mix(++seed)); }

static uint64_t infinity_of(int dtype) {
    return ((1ull << formats[dtype].exponent_bits) - 1) << formats[dtype].fraction_bits;
}

/* SPARSE is ordinary but for one special value in many, so that most rows stay finite. */
typedef enum { ORDINARY, WIDE, SPARSE, ANYTHING, POSITIVE, UNIT } Kind;

static uint64_t value_of(Kind kind, int dtype) {
    const int fraction_bits = formats[dtype].fraction_bits;
    const uint64_t infinity = infinity_of(dtype), step = 1ull << fraction_bits;
    const uint64_t one = infinity >> 1 & infinity, minus = infinity + step;
    const uint64_t fraction = draw() & (step - 1), sign = draw() & 1 ? minus : 0, dice = draw();
    const uint64_t special[] = {0, 1, step, one, infinity - 1, infinity, infinity | step >> 1};
    if (kind == UNIT) return (one - (1 + dice % 8) * step) | fraction;
    if (kind == POSITIVE) return (one - 2 * step + dice % 4 * step) | fraction;
    if ((kind == ANYTHING && dice % 8 == 0) || (kind == SPARSE && dice % 128 == 0))
        return sign | special[draw() % COUNT(special)];
    if (kind == ANYTHING && dice % 8 == 1) return sign | (draw() & (minus - 1));
    if (kind == WIDE && dice % 4 == 0) return minus | infinity;
    const uint64_t binades = kind == WIDE || kind == ANYTHING ? 15 : 7;
    return sign | (one - 4 * step + draw() % binades * step) | fraction;
}

typedef struct {
    char *memory;
    size_t size, count;
    int dtype;
} Block;

static Block allocate(size_t count, size_t size, int dtype) {
    const Block block = {calloc(FA_MAX(count, 1), size), size, count, dtype};
    require(block.memory, "out of memory");
    return block;
}

static void put(const Block *block, size_t index, uint64_t bits) {
    void *memory = block->memory;
    if (block->size == 1) ((uint8_t *)memory)[index] = (uint8_t)bits;
    if (block->size == 2) ((uint16_t *)memory)[index] = (uint16_t)bits;
    if (block->size == 4) ((uint32_t *)memory)[index] = (uint32_t)bits;
    if (block->size == 8) ((uint64_t *)memory)[index] = bits;
}

static Block values(size_t count, Kind kind, int dtype) {
    const Block block = allocate(count, fa_itemsize(dtype), dtype);
    const size_t period = FA_MIN(count, 40009); /* Drawing is slow under an emulator. */
    for (size_t i = 0; i < period; i++) put(&block, i, value_of(kind, dtype));
    for (size_t i = period; i < count; i += period)
        memcpy(block.memory + i * block.size, block.memory, FA_MIN(period, count - i) * block.size);
    return block;
}

static Block integers(size_t count, size_t size, uint64_t limit) {
    const Block block = allocate(count, size, 0);
    for (size_t i = 0; i < count; i++) put(&block, i, draw() % limit);
    return block;
}

static void absorb(const Block *block) {
    const uint64_t infinity = infinity_of(block->dtype), sign = 1ull << (8 * block->size - 1);
    const void *memory = block->memory;
    uint64_t total = hash;
    for (size_t i = 0; i < block->count; i++) {
        const uint64_t bits = block->size == 2   ? ((const uint16_t *)memory)[i]
                              : block->size == 4 ? ((const uint32_t *)memory)[i]
                                                 : ((const uint64_t *)memory)[i];
        total = mix(total + ((bits & ~sign) > infinity ? infinity + 1 : bits) + 1);
    }
    hash = total;
}

/* ---- Elementwise kernels ---- */

/* `step` counts elements. In place, the first output is the first input. */
static void run_kernel(const fa_kernel *kernel, int dtype, size_t count, ptrdiff_t step,
                       bool uniform, bool in_place) {
    const int input_count = kernel->data + kernel->parameters;
    const size_t span = count ? (count - 1) * (size_t)labs(step) + 1 : 0;
    fastact_input inputs[FA_MAX_OPERANDS];
    fastact_output outputs[FA_MAX_OPERANDS];
    Block blocks[FA_MAX_OPERANDS];
    for (int k = 0; k < input_count + kernel->outputs; k++) {
        const bool parameter = k >= kernel->data && k < input_count, single = parameter && uniform;
        const Kind kind = parameter && (single || kernel->positive) ? POSITIVE : ANYTHING;
        blocks[k] = values(single ? 1 : span, kind, parameter ? fa_working(dtype) : dtype);
        const Block *block = &blocks[in_place && k == input_count ? 0 : k];
        char *start = block->memory + (step < 0 && count ? block->count - 1 : 0) * block->size;
        const ptrdiff_t stride = single ? 0 : step * (ptrdiff_t)block->size;
        if (k < input_count)
            inputs[k] = (fastact_input){start, stride};
        else
            outputs[k - input_count] = (fastact_output){start, stride};
    }
    succeed(api->apply(api->find(kernel->name), dtype, count, inputs, input_count, outputs,
                       kernel->outputs));
    for (int k = 0; k < input_count + kernel->outputs; k++) {
        if (k >= input_count || (in_place && !k)) absorb(&blocks[k]);
        free(blocks[k].memory);
    }
}

static void run_tails(const fa_kernel *kernel, int dtype) {
    static const ptrdiff_t steps[] = {1, 1, 3, 1, -1};
    for (size_t count = 0; count <= 66; count++)
        run_kernel(kernel, dtype, count, steps[count % COUNT(steps)], count % 2, count % 3 == 0);
    run_kernel(kernel, dtype, 2111, 1, true, false);
    run_kernel(kernel, dtype, 300, 1, false, true);
    run_kernel(kernel, dtype, 300, -2, false, false);
}

/* Every 16-bit number is widened, and their products are rounded. */
static void run_conversions(int dtype) {
    const Block x = allocate(1 << 16, 2, dtype), out = allocate(1 << 16, 2, dtype);
    for (size_t i = 0; i < x.count; i++) put(&x, i, i);
    const fastact_input inputs[] = {{x.memory, 2}, {&(float){0.75f}, 0}};
    succeed(api->apply(api->find("leaky_relu"), dtype, x.count, inputs, 2,
                       &(fastact_output){out.memory, 2}, 1));
    absorb(&out);
    free(x.memory);
    free(out.memory);
}

/* ---- Row programs ---- */

enum { GRAD = 1, B = 2, OUT = 4, ROW_GRAD = 8, LABELS = 16, RESULT = 32, SIGN = 64, OUTPUT = 128 };
enum { NO_BIAS = 256, ONLY_WHERE = 512, NORM = 1024, SHARES = 2048 };

typedef struct {
    const char *name;
    int function;
    unsigned operands; /* With OUTPUT, x is a forward output. */
} Form;

static const Form forms[] = {
    {"softmax", FASTACT_SOFTMAX, OUT},
    {"softmax_and_logsumexp", FASTACT_SOFTMAX, OUT | RESULT},
    {"log_softmax", FASTACT_LOG_SOFTMAX, OUT},
    {"log_softmax_and_logsumexp", FASTACT_LOG_SOFTMAX, OUT | RESULT},
    {"logmeanexp", FASTACT_LOGMEANEXP, ROW_GRAD | RESULT | ONLY_WHERE},
    {"logmeanexp_backward", FASTACT_LOGMEANEXP_BACKWARD, ROW_GRAD | OUT | ONLY_WHERE},
    {"entropy", FASTACT_SOFTMAX_ENTROPY, RESULT},
    {"entropy_backward", FASTACT_SOFTMAX_ENTROPY_BACKWARD, ROW_GRAD | OUT},
    {"target_loss", FA_TARGET_LOSS, B | ROW_GRAD | OUT | RESULT | NO_BIAS},
    {"label_loss", FA_TARGET_LOSS, LABELS | SHARES | ROW_GRAD | OUT | RESULT},
    {"smooth_loss", FA_TARGET_LOSS, LABELS | SHARES | B | ROW_GRAD | OUT | RESULT},
    {"logsumexp", FASTACT_LOGSUMEXP, RESULT},
    {"logsumexp_and_sign", FASTACT_LOGSUMEXP, RESULT | SIGN},
    {"logsumexp_weighted", FASTACT_LOGSUMEXP, B | RESULT},
    {"logsumexp_signed", FASTACT_LOGSUMEXP, B | RESULT | SIGN},
    {"cross_entropy", FASTACT_SOFTMAX_CROSS_ENTROPY, LABELS | RESULT},
    {"softmax_backward", FASTACT_SOFTMAX_BACKWARD, GRAD | OUT},
    {"log_softmax_backward", FASTACT_LOG_SOFTMAX_BACKWARD, GRAD | OUT},
    {"logsumexp_backward", FASTACT_LOGSUMEXP_BACKWARD, ROW_GRAD | OUT},
    {"logsumexp_weighted_backward", FASTACT_LOGSUMEXP_BACKWARD, ROW_GRAD | B | OUT},
    {"cross_entropy_backward", FASTACT_SOFTMAX_CROSS_ENTROPY_BACKWARD, ROW_GRAD | LABELS | OUT},
    {"softmax_backward_from_output", FASTACT_SOFTMAX_BACKWARD_FROM_OUTPUT, GRAD | OUT | OUTPUT},
    {"log_softmax_backward_from_output", FASTACT_LOG_SOFTMAX_BACKWARD_FROM_OUTPUT,
     GRAD | OUT | OUTPUT},
    {"layer_norm", FASTACT_LAYER_NORM, B | OUT | NORM},
    {"layer_norm_backward", FASTACT_LAYER_NORM_BACKWARD, GRAD | B | OUT | NORM | NO_BIAS},
    {"rms_norm", FASTACT_RMS_NORM, B | OUT | NORM | NO_BIAS},
    {"rms_norm_backward", FASTACT_RMS_NORM_BACKWARD, GRAD | OUT | NORM | NO_BIAS},
    {"rms_factors", FA_NORM_FACTORS, RESULT | NORM | NO_BIAS},
    {"layer_factors", FA_NORM_FACTORS, RESULT | SIGN | NORM | NO_BIAS},
    {"norm_sums", FA_NORM_SUMS, GRAD | B | RESULT | SIGN | NORM | ONLY_WHERE},
};
_Static_assert(COUNT(forms) == FA_PROGRAM_COUNT, "every row program needs a form here");

/* C order, with `step` elements from one to the next along the last axis. */
typedef struct {
    ptrdiff_t shape[3];
    uint64_t axes;
    ptrdiff_t step;
} Layout;

/* Returns the elements that the strides span. The axes in `repeated` get stride 0. */
static size_t lay_out(ptrdiff_t *strides, const Layout *layout, size_t size, unsigned repeated) {
    size_t count = (size_t)layout->step;
    for (int d = 3; d--;) {
        strides[d] = repeated >> d & 1 ? 0 : (ptrdiff_t)(count * size);
        if (!(repeated >> d & 1)) count *= (size_t)layout->shape[d];
    }
    return count;
}

/* What the table does, for the kernels that it keeps to itself. */
static fastact_status run_internal(int function, const fastact_row_call *given,
                                   const fastact_row_options *options, const void *shares) {
    const int dtype = given->dtype, working = fa_working(dtype);
    fa_row_call call = {.working = working, .backend = fa_pinned_backend()};
    if (call.backend == FA_AUTO) call.backend = fa_best_c_backend();
    call.scale = call.weight = 1;
    call.temperature = given->temperature;
    fa_call *operands = &call.operands;
    succeed(fa_begin_call(operands, 3, given->shape));
    operands->along = given->axes;
    operands->per_row = FA_PER_ROW;
#define BIND(k, array, type) \
    require(!(array).data || fa_bind(operands, k, (array).data, type, 3, NULL, (array).strides, 0), #k)
    BIND(FA_X, given->x, dtype), BIND(FA_GRAD, given->grad, dtype), BIND(FA_OUT, given->out, dtype);
    BIND(FA_B, given->b, working), BIND(FA_BIAS, given->bias, working);
    BIND(FA_WHERE, given->where, FA_BYTE), BIND(FA_LABELS, given->labels, FA_INT64);
    BIND(FA_ROW_GRAD, given->row_grad, dtype), BIND(FA_TEMPERATURE, options->temperatures, working);
    BIND(FA_RESULT, given->result, dtype), BIND(FA_SIGN, given->sign, dtype);
    BIND(FA_SHARES, (fastact_input_array){.data = shares}, working);
    for (int d = 0; shares && d < 3; d++) operands->axes[d].strides[FA_SHARES] *= 3;
    const int status = fa_rows(&fa_row_kernels[function], &call);
    fa_end_call(operands);
    return status;
}

static void run_rows(const Form *form, int dtype, Layout layout) {
    const int working = fa_working(dtype);
    const unsigned has = form->operands;
    const bool fused = !(has & (LABELS | ONLY_WHERE)), in_place = draw() % 4 == 0;
    ptrdiff_t strides[3], bias_strides[3], where_strides[3], b_strides[3];
    size_t length = 1, rows = 1;
    for (int d = 0; d < 3; d++) *(layout.axes >> d & 1 ? &length : &rows) *= layout.shape[d];
    if (!length && (has & LABELS || (has & NORM && has & RESULT))) return;
    const size_t count = lay_out(strides, &layout, fa_itemsize(dtype), 0);
    const Kind drawn = draw() % (length > 200 ? 2 : 3), kind = has & OUTPUT ? UNIT : drawn;

    const Block x = values(count, kind, dtype), grad = values(count, ORDINARY, dtype);
    const Block out = values(count, ORDINARY, dtype), row_grad = values(rows, ORDINARY, dtype);
    const Block result = values(rows, ORDINARY, dtype), sign = values(rows, ORDINARY, dtype);
    const Block labels = integers(rows, 8, FA_MAX(length, 1));
    const size_t weights = lay_out(b_strides, &layout, fa_itemsize(working), draw() % 2);
    const Block b = values(weights, has & SIGN ? ORDINARY : POSITIVE, working);
    const size_t biases = lay_out(bias_strides, &layout, fa_itemsize(working), draw() % 8);
    const Block bias = values(biases, ORDINARY, working);
    const Block where = integers(lay_out(where_strides, &layout, 1, draw() % 8), 1, 5);
    const Block temperatures = values(rows, POSITIVE, working);
    const Block shares = values(has & SHARES ? 3 * rows : 0, POSITIVE, working);

    fastact_row_call call = {.dtype = dtype, .ndim = 3, .shape = layout.shape, .axes = layout.axes};
    fastact_row_options options = {.size = sizeof options, .scale = 1};
    /* Under the last two, the pieces of a row have frames with different origins. */
    static const double heats[] = {1, 1, 1, 0.75, 0x1p-12, 0x1p-40};
    call.temperature = fused ? heats[draw() % COUNT(heats)] : 1;
    if (fused && call.temperature == 1 && draw() % 3 == 0)
        options.temperatures.data = temperatures.memory;
    const bool biased = fused && !(has & (OUTPUT | NO_BIAS));
    if (biased && !(has & NORM) && draw() % 4 == 0) options.scale = -0.3;
    call.x = (fastact_input_array){x.memory, strides};
    if ((has & SHARES || !(has & (LABELS | NORM))) && draw() % 3 == 0)
        call.where = (fastact_input_array){where.memory, where_strides};
    if (biased && draw() % 3 == 0) call.bias = (fastact_input_array){bias.memory, bias_strides};
    if (has & GRAD) call.grad = (fastact_input_array){grad.memory, strides};
    if (has & B) call.b = (fastact_input_array){b.memory, b_strides};
    if (has & OUT) call.out = (fastact_output_array){in_place ? x.memory : out.memory, strides};
    if (has & ROW_GRAD) call.row_grad.data = row_grad.memory;
    if (has & LABELS) call.labels.data = labels.memory;
    if (has & RESULT) call.result.data = result.memory;
    if (has & SIGN) call.sign.data = sign.memory;
    succeed(form->function < FA_PUBLIC_ROW_KERNELS
                ? api->rows_with(form->function, &call, &options)
                : run_internal(form->function, &call, &options, has & SHARES ? shares.memory : NULL));

    const Block blocks[] = {in_place ? x : out, result, sign, in_place ? out : x, grad, row_grad,
                            labels, b, bias, where, temperatures, shares};
    for (size_t k = 0; k < COUNT(blocks); k++) {
        if (k < 3) absorb(&blocks[k]);
        free(blocks[k].memory);
    }
}

static void run_layouts(const Form *form, int dtype) {
    static const Layout layouts[] = {
        {{1, 3, 0}, 4, 1},    {{1, 300, 2}, 4, 1},  {{1, 300, 3}, 4, 1}, {{1, 70, 10}, 4, 2},
        {{1, 2, 1024}, 4, 1}, {{1, 1, 13000}, 4, 2}, {{1, 3, 190}, 4, 3}, {{3, 21, 19}, 2, 1},
        {{1, 170, 35}, 2, 1}, {{1, 190, 3}, 2, 1},  {{1, 170, 9}, 2, 2}, {{1, 130, 83}, 2, 1},
        {{5, 4, 43}, 5, 1},   {{0, 3, 5}, 5, 1},    {{5, 3, 0}, 5, 1},
        {{5, 9, 17}, 3, 1},   {{3, 5, 7}, 7, 1},    {{2, 3, 5}, 0, 1},   {{1, 2100, 9}, 2, 1},
    };
    for (size_t k = 0; k < COUNT(layouts); k++) run_rows(form, dtype, layouts[k]);
    if (dtype == fa_working(dtype)) { /* Rows and columns of several pieces. */
        run_rows(form, dtype, (Layout){{1, 2, 3 * FA_PIECE + 77}, 4, 1});
        run_rows(form, dtype, (Layout){{1, 3 * FA_PIECE / 2 + 5, 17}, 2, 1});
    }
    for (ptrdiff_t length = 1; length <= 33; length++)
        run_rows(form, dtype, (Layout){{1, 1 + length * 7 % 20, length}, 4, 1});
    for (ptrdiff_t length = 34; length <= 160; length += 21)
        run_rows(form, dtype, (Layout){{1, 17, length}, 4, 1});
    for (ptrdiff_t tail = 0; tail < 16; tail++) /* Too long to go side by side. */
        run_rows(form, dtype, (Layout){{1, 2, FA_SHORT_ROW_BYTES / 4 + 1 + 9 * tail}, 4, 1});
}

/* ---- Streaming stores, long rows, and the pool ---- */

static const fa_kernel *kernel_named(const char *name) { return (const void *)api->find(name); }

static void run_large(int dtype) {
    const size_t streamed = (25 << 20) / fa_itemsize(dtype) + 5; /* See STREAMING_BYTES. */
    if (dtype == fa_working(dtype))
        run_kernel(kernel_named("relu"), dtype, streamed, 1, true, false);
    for (ptrdiff_t step = 1; step <= 2; step++) /* Held whole, and then too long for that. */
        run_rows(&forms[1], dtype, (Layout){{1, 1, 270001}, 4, step});
}

/* Several callers compete for the pool, change its size, and have their own rounding mode. */
static void *compete(void *argument) {
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO};
    uint64_t *slot = argument;
    const int mode = modes[*slot % COUNT(modes)];
    fesetround(mode);
    for (int round = 0; round < 4; round++) {
        api->set_num_threads(2 + (int)(*slot + round) % 3);
        run_kernel(kernel_named("hard_swish"), FASTACT_FLOAT64, 300007, 1, true, round % 2);
        run_rows(&forms[COUNT(forms) - 2], FASTACT_FLOAT64, (Layout){{1, 400, 301}, round % 2 ? 2 : 4, 1});
    }
    require(fegetround() == mode && !fetestexcept(FE_ALL_EXCEPT), "the caller's mode has changed");
    *slot = hash;
    return NULL;
}

static void run_callers(void) {
    pthread_t threads[3];
    uint64_t slots[COUNT(threads)];
    for (size_t k = 0; k < COUNT(threads); k++) {
        slots[k] = k;
        require(!pthread_create(&threads[k], NULL, compete, &slots[k]), "cannot start a thread");
    }
    for (size_t k = 0; k < COUNT(threads); k++) {
        pthread_join(threads[k], NULL);
        require(slots[k] == slots[0], "competing callers disagree");
    }
    hash = slots[0];
}

static void report(const char *name, int dtype) {
    printf("%s %s %016llx\n", name, formats[dtype].name, (unsigned long long)hash);
    hash = 0;
}

int main(int argc, char **argv) {
    static const char *const names[] = {
        [FA_AVX512] = "avx512", [FA_AVX2] = "avx2", [FA_NEON] = "neon", [FA_PORTABLE] = "portable"};
    require(argc == 2, "name a backend");
    int backend = fa_best_c_backend();
    if (strcmp(argv[1], "best"))
        for (backend = 0; backend < FA_NUMBA && strcmp(argv[1], names[backend]);) backend++;
    require(backend < FA_NUMBA && fa_row_units[backend][0], "no such backend in this build");
    fprintf(stderr, "hashes: running %s\n", names[backend]);
    fa_set_default_backend(backend);
    api = fastact_get_api(FASTACT_API_VERSION);
    api->set_num_threads(3);

    for (int dtype = 0; dtype < (int)COUNT(formats); dtype++) {
        for (int k = 0; k < FA_KERNEL_COUNT; k++) {
            run_tails(&fa_kernels[k], dtype);
            report(fa_kernels[k].name, dtype);
        }
        for (size_t k = 0; k < COUNT(forms); k++) {
            run_layouts(&forms[k], dtype);
            report(forms[k].name, dtype);
        }
        if (dtype != fa_working(dtype)) {
            run_conversions(dtype);
            report("conversions", dtype);
        }
        run_large(dtype);
        report("large", dtype);
    }
    run_callers();
    report("callers", FASTACT_FLOAT64);
    return 0;
}
