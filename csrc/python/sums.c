/* A result that is summed to its operand's shape, a block of terms at a time. It is in the order
 * that fastact/_calls/sum_order.py defines, for the usual shapes. */
#include "glue.h"

enum { GROUP = 8, LINE = 64, STRIP = 4096, BLOCK_BYTES = 16384 };

#define PAIR(t, i) (t[(i) * line] + t[(i) * line + line])
#define TREE(t) ((PAIR(t, 0) + PAIR(t, 2)) + (PAIR(t, 4) + PAIR(t, 6)))

static void fold(const void *group, size_t line, size_t count, int working, double *restrict high,
                 double *restrict low) {
    if (working == FASTACT_FLOAT32)
        for (size_t i = 0; i < count; i++) high[i] += TREE(((const float *)group + i));
    else
        for (size_t i = 0; i < count; i++)
            fa_add(high + i, low + i, TREE(((const double *)group + i)));
}

bool fa_apply_and_sum(const fa_kernel *kernel, int backend, fa_call *call, int leader) {
    const int k = __builtin_ctz(call->per_row), dtype = call->dtypes[k],
              working = fa_working(dtype);
    const int axes = fa_collect_axes(call->spare, call, true, FA_BIT(leader));
    const fa_axis *slow = call->spare, *fast = slow + axes - 1, *kept = fast + 1;
    if (axes > 2 || fa_collect_axes(call->spare + axes, call, false, FA_BIT(leader)) > 1)
        return false;
    const size_t pace = llabs(fast->strides[leader]), across = llabs(kept->strides[leader]);
    const bool columns = kept->length > 1 && across < pace;
    if (!pace || pace == across || (columns && (axes > 1 || !across))) return false;

    /* A strip of sums is made at once. The terms of columns share a buffer, and others have one
     * each. */
    const size_t size = fa_itemsize(working), run = fast->length,
                 total = run * (axes > 1 ? slow->length : 1);
    const size_t strip = FA_MIN(kept->length, columns ? STRIP : FA_MIN(1 + 1024 / run, 16));
    const size_t lanes = FA_MAX(LINE / (columns ? strip : 1), 1), group = GROUP * lanes;
    const size_t block = FA_MAX(BLOCK_BYTES / size / strip / group, 1) * group;
    const size_t bytes = strip * (block * size + 2 * lanes * sizeof(double));
    char *room = malloc(bytes + FA_CACHE_LINE), *at[FA_MAX_OPERANDS];
    if (!room) return false;
    char *terms = (char *)FA_ROUND_UP((uintptr_t)room, FA_CACHE_LINE);
    double *high = (double *)(terms + strip * block * size), *low = high + strip * lanes;
    fa_axis inner = columns ? *kept : *fast, outer = columns ? *fast : *kept;
    call->dtypes[k] = working;
    inner.strides[k] = (ptrdiff_t)size;
    for (size_t first = 0; first < kept->length; first += strip) {
        const size_t width = FA_MIN(strip, kept->length - first), side = columns ? width : 1;
        const size_t used = FA_MIN(lanes, total);
        outer.strides[k] = (ptrdiff_t)((columns ? width : block) * size);
        memset(high, 0, 2 * strip * lanes * sizeof *high);
        for (size_t start = 0; start < total; start += block) {
            const size_t filled = FA_MIN(block, total - start);
            for (size_t done = 0, count; done < filled; done += count) {
                const ptrdiff_t row = (start + done) / run, column = (start + done) % run;
                count = FA_MIN(filled - done, run - column);
                FA_EACH_BIT(j, call->present)
                    at[j] = call->data[j] + (ptrdiff_t)first * kept->strides[j] +
                            row * slow->strides[j] + column * fast->strides[j];
                at[k] = terms + done * size;
                fa_apply(kernel, backend, working, at, call->dtypes, columns ? width : count,
                         inner.strides, columns ? count : width, outer.strides);
            }
            for (size_t i = 0; i < width; i += side) {
                char *own = terms + i * block * size;
                memset(own + filled * side * size, 0,
                       (FA_ROUND_UP(filled, group) - filled) * side * size);
                for (size_t done = 0; done < filled; done += group)
                    fold(own + done * side * size, lanes * side, used * side, working,
                         high + i * lanes, low + i * lanes);
            }
        }
        for (size_t i = 0; i < width; i++) {
            double sum = 0, lost = 0, lows = 0;
            for (size_t lane = 0, j = columns ? i : i * lanes; lane < used; lane++, j += side)
                fa_add(&sum, &lost, high[j]), lows += low[j];
            sum += isfinite(lost + lows) ? lost + lows : 0;
            size == 4 ? (void)(((float *)terms)[i] = (float)sum)
                      : (void)(((double *)terms)[i] = sum);
        }
        const fa_panel sums = {call->data[k] + (ptrdiff_t)first * kept->strides[k], 0,
                               kept->strides[k], dtype};
        fa_row_units[fa_best_c_backend()][working]->scatter((fa_lines){terms, 0}, &sums, 1, width);
    }
    free(room);
    return true;
}
