/* fastact's kernels for C and Cython. */
#ifndef FASTACT_H
#define FASTACT_H

#include <stddef.h>
#include <stdint.h>

#define FASTACT_MAX_DIMS 64

typedef enum {
    FASTACT_FLOAT32,
    FASTACT_FLOAT64,
    FASTACT_FLOAT16,
    FASTACT_BFLOAT16
} fastact_dtype;

typedef enum {
    FASTACT_OK = 0,
    FASTACT_BAD_ARGUMENT = -1,
    FASTACT_NO_MEMORY = -2
} fastact_status;

#endif
