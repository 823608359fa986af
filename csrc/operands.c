/* Lining arrays up with a call's shape, and checking that its outputs are safe to write. */
#include "core.h"

fastact_status fa_begin_call(fa_call *call, int ndim, const ptrdiff_t *shape) {
    call->ndim = ndim;
    call->along = call->present = call->per_row = call->fresh = 0;
    const size_t bytes = FA_AXES_ROOM(ndim) * sizeof(fa_axis);
    call->axes = bytes <= sizeof call->few ? call->few : malloc(bytes);
    if (!call->axes) return FASTACT_NO_MEMORY;
    call->spare = call->axes + ndim;
    ptrdiff_t elements = 1;
    for (int d = 0; d < ndim; d++) {
        if (shape[d] < 0 || __builtin_mul_overflow(elements, FA_MAX(shape[d], 1), &elements))
            return FASTACT_BAD_LAYOUT;
        call->axes[d].length = (size_t)shape[d];
    }
    return FASTACT_OK;
}

void fa_end_call(fa_call *call) {
    if (call->axes != call->few) free(call->axes);
}

/* The axes along which operand k has one value by its nature. */
static uint64_t flat_axes(const fa_call *call, int k) {
    return call->per_row >> k & 1 ? call->along : 0;
}

bool fa_bind(fa_call *call, int k, const void *data, int dtype, int ndim, const ptrdiff_t *shape,
             const ptrdiff_t *strides, uint64_t lacks) {
    const uint64_t flat = flat_axes(call, k);
    ptrdiff_t dense = (ptrdiff_t)fa_itemsize(dtype);
    uintptr_t offsets = (uintptr_t)data;
    for (int d = call->ndim; d--;) {
        fa_axis *axis = &call->axes[d];
        axis->strides[k] = 0;
        if (lacks >> d & 1 || !ndim) continue;
        const size_t wanted = flat >> d & 1 ? 1 : axis->length;
        const size_t length = shape ? (size_t)shape[ndim - 1] : wanted;
        const ptrdiff_t stride = strides ? strides[ndim - 1] : dense;
        ndim--;
        if (length == 1) continue;
        if (length != wanted || stride == PTRDIFF_MIN) return false;
        if (!strides && __builtin_mul_overflow(dense, (ptrdiff_t)length, &dense)) return false;
        offsets |= (uintptr_t)(axis->strides[k] = stride);
    }
    call->data[k] = (char *)data;
    call->dtypes[k] = dtype;
    call->present |= FA_BIT(k);
    return !ndim && !(offsets & (fa_itemsize(dtype) - 1));
}

/* ---- Overlap ---- */

typedef struct {
    intptr_t low, high;
} Extent;

static inline size_t length_for(const fa_call *call, int k, int d) {
    return flat_axes(call, k) >> d & 1 ? 1 : call->axes[d].length;
}

/* Returns whether its addresses exist. */
static bool measure(Extent *extent, const fa_call *call, int k) {
    intptr_t low = (intptr_t)call->data[k], high = low + (intptr_t)fa_itemsize(call->dtypes[k]);
    bool empty = false;
    for (int d = 0; d < call->ndim; d++) {
        intptr_t reach, length = (intptr_t)length_for(call, k, d);
        empty |= !length;
        if (__builtin_mul_overflow(FA_MAX(length - 1, 0), call->axes[d].strides[k], &reach) ||
            __builtin_add_overflow(low, FA_MIN(reach, 0), &low) ||
            __builtin_add_overflow(high, FA_MAX(reach, 0), &high))
            return false;
    }
    *extent = empty ? (Extent){0, 0} : (Extent){low, high};
    return true;
}

/* Whether each axis steps over all the faster ones, so that no element comes twice. With `copies`
 * of 2, the same for the operand together with a copy of it `gap` bytes away. */
static inline bool is_nested(const fa_call *call, int k, size_t copies, ptrdiff_t gap) {
    const int first = copies > 1 ? -1 : 0; /* The copies are one more axis. */
    for (int d = first; d < call->ndim; d++) {
        if ((d < 0 ? copies : length_for(call, k, d)) < 2) continue;
        const size_t step = (size_t)llabs(d < 0 ? gap : call->axes[d].strides[k]);
        size_t inside = fa_itemsize(call->dtypes[k]);
        for (int e = first; e < call->ndim; e++) {
            const size_t other = (size_t)llabs(e < 0 ? gap : call->axes[e].strides[k]);
            if (e != d && other <= step)
                inside += other * ((e < 0 ? copies : length_for(call, k, e)) - 1);
        }
        if (step < inside) return false;
    }
    return true;
}

static bool move_alike(const fa_call *call, int a, int b) {
    bool same = call->dtypes[a] == call->dtypes[b] && flat_axes(call, a) == flat_axes(call, b);
    for (int d = 0; d < call->ndim; d++)
        same &= call->axes[d].strides[a] == call->axes[d].strides[b];
    return same;
}

fastact_status fa_check_overlap(const fa_call *call, unsigned written) {
    Extent extents[FA_MAX_OPERANDS];
    if (!(written & call->present & ~call->fresh)) return FASTACT_OK;
    FA_EACH_BIT(k, call->present)
        if (!measure(&extents[k], call, k)) return FASTACT_BAD_LAYOUT;
    FA_EACH_BIT(out, written & call->present) {
        if (extents[out].low == extents[out].high) continue;
        if (!is_nested(call, out, 1, 0)) return FASTACT_OVERLAP;
        FA_EACH_BIT(k, call->present & ~FA_BIT(out)) {
            if (extents[k].high <= extents[out].low || extents[out].high <= extents[k].low)
                continue;
            /* Two outputs may interleave, as the halves of an axis do. */
            const ptrdiff_t gap = extents[k].low - extents[out].low;
            if (!move_alike(call, out, k) ||
                (written >> k & 1 ? !is_nested(call, out, 2, gap) : gap != 0))
                return FASTACT_OVERLAP;
        }
    }
    return FASTACT_OK;
}

/* ---- Axes and values ---- */

static size_t pace(const fa_axis *axis, unsigned deciding) {
    size_t total = 0;
    FA_EACH_BIT(k, deciding) total += (size_t)llabs(axis->strides[k]);
    return total - 1; /* An axis along which nothing moves is the slowest. */
}

int fa_collect_axes(fa_axis *axes, const fa_call *call, bool along, unsigned deciding) {
    int count = 0;
    for (int d = 0; d < call->ndim; d++) {
        const fa_axis *axis = &call->axes[d];
        if ((call->along >> d & 1) != along || axis->length == 1) continue;
        int at = count++;
        for (; at && pace(&axes[at - 1], deciding) < pace(axis, deciding); at--)
            axes[at] = axes[at - 1];
        axes[at] = *axis;
    }
    if (!count) axes[count++] = (fa_axis){.length = 1};

    int last = 0;
    for (int d = 1; d < count; d++) {
        bool joins = true;
        FA_EACH_BIT(k, call->present)
            joins &= (size_t)axes[last].strides[k] == (size_t)axes[d].strides[k] * axes[d].length;
        if (joins) axes[d].length *= axes[last].length;
        axes[joins ? last : ++last] = axes[d];
    }
    return last + 1;
}

/* By its bits, which neither raises a flag nor heeds flush-to-zero. */
bool fa_is_positive(const void *value, int working, bool or_zero) {
    const bool narrow = working == FASTACT_FLOAT32;
    uint32_t single;
    uint64_t bits;
    narrow ? memcpy(&single, value, 4) : memcpy(&bits, value, 8);
    if (narrow) bits = (uint64_t)single << 32;
    return bits << 1 ? bits < (narrow ? 0x7f80ull : 0x7ff0ull) << 48 : or_zero;
}

/* Stores are scarcer than loads, so contiguous elements are put together first. */
void fa_copy_halves(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t stride,
                    size_t count) {
    for (; to_stride == 2 && count >= 8; count -= 8, to += 16, from += 8 * stride) {
        uint16_t __attribute__((vector_size(16))) packed = {0};
        _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++)
            packed[i] = *(const uint16_t *)(from + i * stride);
        memcpy(to, &packed, 16);
    }
    _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memcpy(to + i * to_stride, from + i * stride, 2);
}
