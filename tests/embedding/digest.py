"""digest.py [NAME...]: prints a hash of each public function's results in each dtype.

Installs and platforms must all print the same. The arguments follow from the signatures, so a new
function is covered at once, and a new keyword is an error until it has a value here.
"""

import hashlib
import inspect
import sys

import ml_dtypes
import numpy as np

import fastact
from fastact._calls.operation import OPERATIONS
from fastact._catalogue import LOOP_FUNCTIONS

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-7, 6e4, -100, -740]
NUMBERS = "alpha beta eps lambd negative_slope pos_weight scale temperature threshold top_p value"
OPTIONS = dict.fromkeys(NUMBERS.split(), 0.7) | {
    "approximate": "tanh",
    "ignore_index": 1,
    "label_smoothing": 0.1,
    "reverse": True,
    "top_k": 7,
}
#: These choose the form of the result, and leave its numbers alone.
FORMS = {"dim", "dtype", "keepdims", "num_segments", "offsets", "out", "reduction"}


def parameters(name):
    return inspect.signature(getattr(fastact, name)).parameters


def is_numerical(name):
    return inspect.isfunction(getattr(fastact, name)) and "out" in parameters(name)


NAMES = sorted(filter(is_numerical, fastact.__all__))


def operands(name, x, axis):
    line, other = x.take(-1, 1 - axis), x[::-1].copy()
    found = dict.fromkeys(("x", "y", "a", "gate", "logits"), x) | {
        "axis": axis,
        "b": 0.7 if "squareplus" in name else other,
        "bias": line if "norm" in name else x[-1],
        "ids": np.arange(len(x)) * 2 % 3,
        "labels": np.arange(x.shape[1 - axis]) % 4,
        "rng": 0,
        "targets": abs(other) / 10,
        "up": other,
        "weight": abs(line),
        "where": other > -7,
    }
    if name == "categorical":  # It refuses a NaN.
        found["logits"] = x[1:].repeat([2] + [1] * (len(x) - 2), 0)
    if "matmul" in name:  # A longer product has the bits of the BLAS.
        found |= {"a": x[..., None, None], "b": other[..., None, None]}
    return found


def call(name, given, with_options):
    arguments = {}
    wanted = parameters(name).keys() - FORMS if with_options else ("axis", "ids", "rng")
    for key, parameter in parameters(name).items():
        if key.startswith("return_"):
            arguments[key] = with_options and "backward" not in name
        elif parameter.default is parameter.empty or key in wanted:
            arguments[key] = given[key]
    bound = inspect.signature(getattr(fastact, name)).bind_partial()
    bound.arguments.update(arguments)
    result = getattr(fastact, name)(*bound.args, **bound.kwargs)
    return result if isinstance(result, tuple) else (result,)


def results(name, x, axis):
    if name not in NAMES:  # A kernel that a keyword selects.
        kernel = OPERATIONS[name].kernel
        data = [x, x[::-1], x[:, ::-1]][: len(kernel.data)]
        yield np.array(OPERATIONS[name].call(None, *data, *[0.7] * len(kernel.parameters)))
        return
    given = OPTIONS | operands(name, x, axis)
    forward, backward, from_output = name.partition("_backward")
    for with_options in (False, True):
        if backward:
            y = call(forward, given, False)[0]
            given |= {"grad": np.resize(x[:0:-1], y.shape)} | ({"y": y} if from_output else {})
        yield from call(name, given, with_options)
    if name == "softmax_cross_entropy":
        yield from call(name, given | {"labels": given["targets"]}, False)


def digest(name, dtype):
    total = hashlib.sha256()
    rows = name in NAMES and "axis" in parameters(name)
    for length, axis in [(334, 0), (334, 1), (9002, 1)] if rows else [(334, 1)]:
        x = np.random.default_rng(0).integers(-(10**6), 10**6, (10, length)) / 99_991
        x[0, : len(SPECIAL)] = SPECIAL
        for result in results(name, x.astype(dtype), axis):
            wide = result.astype(np.float64)
            total.update(result.dtype.name.encode())
            total.update(np.where(np.isnan(wide), np.nan, wide).tobytes())
    return total.hexdigest()


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        # Each type of a loop takes seconds to compile, and far longer under an emulator.
        for dtype in [np.float32] if name in LOOP_FUNCTIONS else FLOATS:
            print(name, dtype.__name__, digest(name, dtype))
