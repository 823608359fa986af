"""digest.py NAME...: prints a hash of each one's results in each dtype, to compare installs."""

import hashlib
import sys

import ml_dtypes
import numpy as np

import fastact
from fastact._calls.operation import OPERATIONS
from fastact._catalogue import NORM_FACTORS, NORM_SUMS, ROW_KERNELS, TARGET_LOSS

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-7, 6e4, -100, -740]


def results(name, x):
    if name in OPERATIONS:
        kernel = OPERATIONS[name].kernel
        data = [x, x[::-1], x[:, ::-1]][: len(kernel.data)]
        yield OPERATIONS[name].call(None, *data, *[0.7] * len(kernel.parameters))
        return
    if name == TARGET_LOSS.name:
        yield fastact.softmax_cross_entropy(x, abs(x[::-1]), temperature=0.7, return_grad=True)
        return
    if name in (NORM_FACTORS.name, NORM_SUMS.name):
        yield fastact.layer_norm_backward(x[1:], x[1:], x[1], x[2])
        return
    function = getattr(fastact, name)
    for axis in (0, 1):
        if learns := ROW_KERNELS[name].function.learns:
            data = [x[::-1]] * ("backward" in name) + [x]
            yield function(*data, *[x.take(-1, 1 - axis)] * len(learns), axis=axis)
            continue
        first = []
        if "backward" in name:
            first = [x[::-1] if "softmax_b" in name else x.take(1, axis)]
        if "cross_entropy" in name:
            yield function(*first, x, np.arange(x.shape[1 - axis]) % 5, axis)
            continue
        yield function(*first, x, axis)
        options = {"bias": x[2], "b": x[3], "where": x[4] > -3, "temperature": 0.7}
        takes = ROW_KERNELS[name].arrays
        yield function(*first, x, axis, **{k: v for k, v in options.items() if k in takes})


def digest(name, dtype):
    x = np.random.default_rng(0).integers(-(10**6), 10**6, (9, 333)) / 99_991
    x[0, : len(SPECIAL)] = SPECIAL
    total = hashlib.sha256()
    for result in results(name, x.astype(dtype)):
        for part in result if isinstance(result, tuple) else [result]:
            wide = part.astype(np.float64)
            total.update(
                part.dtype.name.encode() + np.where(np.isnan(wide), np.nan, wide).tobytes()
            )
    return total.hexdigest()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        for dtype in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64):
            print(name, dtype.__name__, digest(name, dtype))
