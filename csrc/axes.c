#include "core.h"

int fa_collect_axes(fa_axis *axes, const fa_row_call *call, bool along) {
    int count = 0;
    for (int d = 0; d < call->ndim; d++) {
        if ((call->axes >> d & 1) != along || call->shape[d] == 1) continue;
        fa_axis axis = {.length = (size_t)call->shape[d]};
        for (int k = 0; k < (along ? FA_ROW_GRAD : FA_ROW_OPERANDS); k++)
            if (call->operands[k].data) axis.strides[k] = call->operands[k].strides[d];
        int at = count++;
        for (; at && fa_x_stride(&axes[at - 1]) < fa_x_stride(&axis); at--) axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    if (!count) axes[count++] = (fa_axis){.length = 1};

    int last = 0;
    for (int d = 1; d < count; d++) {
        bool joins = true;
        for (int k = 0; k < FA_ROW_OPERANDS; k++)
            joins &= axes[last].strides[k] == axes[d].strides[k] * (ptrdiff_t)axes[d].length;
        if (joins)
            axes[d].length *= axes[last].length;
        else
            last++;
        axes[last] = axes[d];
    }
    return last + 1;
}
