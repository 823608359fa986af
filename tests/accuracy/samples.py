"""Inputs for the accuracy tests."""

import itertools

import ml_dtypes
import numpy as np
from sweeping.inputs import landmarks, weighted

import fastact
from fastact._calls.operation import OPERATIONS
from fastact._catalogue import KERNELS

FULL = ["float32", "float64"]
HALF = ["float16", np.dtype(ml_dtypes.bfloat16).name]


def call(name, *operands):
    """Call a kernel's ufunc. A pair of results is stacked, as the reference's is."""
    return np.asarray(OPERATIONS[name].ufunc(*operands))


@np.errstate(all="ignore")
def edges(dtype):
    """Each landmark with its two neighbours, the infinities and NaN."""
    points = landmarks(dtype)
    beside = [np.nextafter(points, np.array(side, dtype)) for side in (-np.inf, np.inf)]
    return np.concatenate([points, *beside, np.array([np.nan], dtype)])


def specials(dtype):
    info = ml_dtypes.finfo(dtype)
    magnitudes = [0, float(info.smallest_subnormal), 0.5, 1, 3, 1000, float(info.max), np.inf]
    return np.array([np.nan, *magnitudes, *(-float(m) for m in magnitudes)], dtype)


def every_half(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def multipliers(rng, count, dtype):
    """Gradients and gated values: either sign, any mantissa, and several orders of magnitude."""
    return (rng.choice([-1, 1], count) * 2 ** rng.uniform(-8, 6, count)).astype(dtype)


def ordinary_parameters(name, dtype):
    defaults = [p.usual for p in KERNELS[name].parameters]
    return [np.array(value, np.float64 if dtype == "float64" else np.float32) for value in defaults]


@np.errstate(all="ignore")
def data_around(name, x, rng):
    """The data operands of a kernel whose main input is x."""

    def operand(role):
        if role == "targets":
            hard = rng.random(x.size) < 0.6
            return np.where(hard, rng.integers(0, 2, x.size), rng.random(x.size)).astype(x.dtype)
        if role == "b":  # Mostly the smaller operand, and near enough to count.
            return (
                x - multipliers(rng, x.size, float) ** 2 / 16 * rng.choice([1, 1, -1], x.size)
            ).astype(x.dtype)
        if name == "sigmoid_backward_from_output" and role == "y":
            return np.where(np.isinf(x), np.ones_like(x), x)  # No sigmoid is infinite.
        return multipliers(rng, x.size, x.dtype) if role in ("grad", "up") else x

    return [operand(role) for role in KERNELS[name].data]


def data(name, dtype, count):
    """The data operands of a kernel: the edges and `count` weighted inputs."""
    rng = np.random.default_rng(list(name.encode()))
    x = np.concatenate([edges(dtype), weighted(rng, count, dtype, name)])
    if name in ("sigmoid_backward_from_output", "tanh_backward_from_output"):
        x = getattr(fastact, KERNELS[name].function.name)(x)
    return data_around(name, x, rng)


def special_data(name, dtype):
    """Every combination of special values in the data operands."""
    columns = zip(*itertools.product(specials(dtype), repeat=len(KERNELS[name].data)), strict=True)
    return [np.array(column, dtype) for column in columns]


@np.errstate(all="ignore")
def logits(kind, shape, dtype, seed=0):
    """Rows along the last axis, of the kinds that defeat a plain softmax."""
    rng = np.random.default_rng([seed, *shape])
    noise = rng.standard_normal(shape)
    peak = np.arange(shape[-1]) == rng.integers(shape[-1], size=(*shape[:-1], 1))
    per_row = rng.random((*shape[:-1], 1))
    underflow = -np.log(float(ml_dtypes.finfo(dtype).smallest_subnormal))
    size = 10 ** (per_row * np.log10(float(ml_dtypes.finfo(dtype).max)) * 0.99)
    kinds = {
        "normal": lambda: 3 * noise,
        "flat": lambda: np.broadcast_to(40 * per_row - 20, shape),
        "nearly flat": lambda: 1 + noise / 1000,
        # Equal terms all round the same way, which is the worst case for a sum.
        "plateau": lambda: np.where(peak, 0.3, -18 * per_row),
        "peaked": lambda: noise + peak * (10 + 60 * per_row),
        "wide": lambda: underflow * (0.3 - 1.4 * rng.random(shape)),
        # Terms that each underflow, but whose sum does not.
        "underflow": lambda: np.where(peak, 0, noise - underflow * (0.8 + 0.3 * per_row)),
        "offset": lambda: 5 * noise + rng.choice([-1, 1], per_row.shape) * 10 ** (4.5 * per_row),
        "huge": lambda: size * rng.choice([-1, 1], per_row.shape) + noise * 5,
        "half -inf": lambda: np.where(peak | (rng.random(shape) < 0.5), 3 * noise, -np.inf),
        "rising": lambda: np.sort(20 * noise, axis=-1),
    }
    return np.ascontiguousarray(kinds[kind]()).astype(dtype)


KINDS = [
    *("normal", "flat", "nearly flat", "plateau", "peaked", "wide"),
    *("underflow", "offset", "huge", "half -inf", "rising"),
]


def mixed_logits(rows_of_each, length, dtype):
    return np.concatenate([logits(kind, (rows_of_each, length), dtype) for kind in KINDS])


def far_apart(length, dtype):
    """Yield (rows, temperature), where the peaks of a row's thirds lie around a huge number.

    The number is a power of two, so a frame's origin changes at it.
    """
    rng, info = np.random.default_rng(length), np.finfo(dtype)
    levels = [[-3, 2, -30], [-60, -1, 4], [5, -np.inf, -2], [-np.inf, -1e9, -0.5]]
    depths = np.repeat(levels, length // 3, axis=1)
    depths -= 20 * rng.random(depths.shape)
    extremes = info.smallest_subnormal * 64, 2.0**-70 / 3, 2.0**70 / 3, info.max * 2.0**-60
    for temperature in map(float, (1, 0.3, *extremes)):
        octaves = np.array([[13], [info.nmant - 10], [info.nmant - 2], [info.nmant + 5]])
        peaks = 2.0 ** (np.floor(np.log2(temperature)) + octaves)
        for sign in (1, -1):
            yield (sign * rng.permutation(peaks) + temperature * depths).astype(dtype), temperature
    yield (
        np.repeat([[info.min, 0, info.max], [info.max / 2, info.min, 1]], length // 3, 1).astype(
            dtype
        ),
        float(info.max),
    )
