"""The definitions in mpmath, and rows that are hard for them."""

import mpmath
import numpy as np
import pytest

floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])
#: Enough to tell 1 from 1 plus the least subnormal number.
precise = mpmath.workprec(1200)


def numbers(values):
    return [mpmath.mpf(float(value)) for value in values]


def logsumexp(values):
    top = max(values, default=-mpmath.inf)
    if mpmath.isinf(top):
        return top
    return top + mpmath.log(mpmath.fsum(mpmath.exp(value - top) for value in values))


def worst_ulps(got, exact, *scales):
    """The largest error, in ULP of the largest of the exact value and the scales."""
    info, worst = np.finfo(got.dtype), 0
    for value, wanted, *sizes in zip(numbers(got.ravel()), exact, *scales, strict=True):
        if mpmath.isinf(value) and abs(wanted) > float(info.max):
            wanted = mpmath.sign(wanted) * mpmath.inf
        if value != wanted:
            size = max(float(info.tiny), *map(abs, (wanted, *sizes)))
            assert mpmath.isfinite(value - wanted), (value, wanted)
            ulp = mpmath.ldexp(float(info.eps), mpmath.frexp(size)[1] - 1)
            worst = max(worst, abs(value - wanted) / ulp)
    return float(worst)


def hard_rows(length, dtype, seed=0):
    rng, ramp = np.random.default_rng(seed), np.arange(length)
    noise, info = rng.normal(size=length), np.finfo(dtype)
    depth = -np.log(float(info.smallest_subnormal))
    rows = {
        "ordinary": 2 * noise,
        "wide": 60 * noise,
        "wider": 600 * noise,
        "flat": np.full(length, 0.3),
        "a plateau below the first": np.where(ramp, -np.log(length) - 0.1, 0.3),
        "a confident zero": np.where(ramp, noise - 30, 0),
        "subnormal terms": np.where(ramp, noise - depth + 2, 0),
        "far down": noise - 12345.6,
        "rising slowly": ramp * 1e-3,
        "rising by ones": ramp * 1.01 - length / 2,
        "rising fast": ramp * 37.0,
        "falling": ramp * -0.7,
        "falling and back": np.where(ramp % 130 < 100, 0, -depth) + np.where(ramp % 120, 0, -depth),
        "spaced by about one": 2.0**info.nmant + 3 * noise,
        "huge": rng.uniform(-1, 1, length) * float(info.max),
        "the ends": rng.choice([-float(info.max), float(info.max)], length),
        "tiny": noise * float(info.tiny),
        "with -inf": np.where(ramp % 3 == 1, -np.inf, noise),
    }
    return {name: row.astype(dtype) for name, row in rows.items()}


def layouts(x):
    """The same values in other strides, byte order and alignment."""
    yield np.asfortranarray(x)
    yield np.flip(np.flip(x).copy())
    yield np.repeat(x, 2, -1)[..., ::2]
    yield x.astype(x.dtype.newbyteorder())
    yield np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    yield np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)
