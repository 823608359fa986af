/* The loop around NAME_formula, which has DATA and PARAMETERS inputs and OUTPUTS outputs.
 * A BRIEF formula would feel the tests of the format, so the usual one gets a loop of its own. */

#define INPUTS (DATA + PARAMETERS)

/* With `uniform` parameters, the compiler lifts out whatever depends on them alone. */
FA_INLINE void FA_PASTE(NAME, _run)(size_t count, char *const *operands, const ptrdiff_t *steps,
                                    int format, bool uniform) {
    const int loaded = uniform ? DATA : INPUTS;
    char *at[INPUTS + OUTPUTS];
    ptrdiff_t advance[INPUTS + OUTPUTS];
    V in[INPUTS * FA_UNROLL], out[OUTPUTS * FA_UNROLL];
    FA_UNROLLED for (int k = 0; k < INPUTS + OUTPUTS; k++) {
        at[k] = operands[k];
        advance[k] = steps[k] * FA_UNROLL * W;
    }
    FA_UNROLLED for (int i = DATA * FA_UNROLL; i < INPUTS * FA_UNROLL; i++)
        in[i] = v_load(at[i / FA_UNROLL]);

    for (; count; count -= FA_UNROLL * W) {
        FA_UNROLLED for (int k = 0; k < loaded; k++)
            load_as(k < DATA ? format : FA_DTYPE, in + k * FA_UNROLL, at[k], FA_UNROLL, uniform);
        FA_PASTE(NAME, _formula)(in, out);
        FA_UNROLLED for (int k = 0; k < OUTPUTS; k++)
            store_as(format, at[INPUTS + k], out + k * FA_UNROLL, FA_UNROLL, uniform, PARAMETERS);
        FA_UNROLLED for (int k = 0; k < INPUTS + OUTPUTS; k++) at[k] += advance[k];
    }
    if (format == FA_STREAMING) v_stream_fence();
}

FA_FUNCTION void FA_PASTE(NAME, _loop)(size_t count, char *const *operands, const ptrdiff_t *steps,
                                       int format) {
    bool uniform = true;
    for (int k = DATA; k < INPUTS; k++) uniform &= !steps[k];
    if (FA_ROOMY && BRIEF && uniform && format == FA_DTYPE)
        FA_PASTE(NAME, _run)(count, operands, steps, FA_DTYPE, true);
    else if (uniform)
        FA_PASTE(NAME, _run)(count, operands, steps, format, true);
    else
        FA_PASTE(NAME, _run)(count, operands, steps, format, false);
}

#undef INPUTS
