"""Estimate the error of every element of a run from seven exact values.

The reference costs a hundred times what a kernel does. But a run is so short that a cubic
through four exact values follows the function to far less than an ULP, and three more exact
values between them show whether it does. Runs where it does not are left to the reference.
"""

from typing import NamedTuple

import numba
import numpy as np

from fastact._bench.reference import Array, Target, ulp_of

#: Where along a run the reference is evaluated. The cubic passes through every other one.
NODES = np.array([0, 2, 4, 8, 12, 14, 16]) / 16
#: In ULP. Long double's own rounding leaves about a fifth of this.
TOLERANCE = 0.01


class Fit(NamedTuple):
    """For each run, the function as `centre` plus a cubic in ULP."""

    centre: Array
    #: Two factors whose product is 1 / ULP, which itself may overflow.
    scales: Array
    cubic: Array
    #: 1 if the function rises along the run, -1 if it falls, 0 if it is level.
    direction: Array
    residual: Array
    trusted: Array


def fit(wanted: Target, dtype: np.dtype[np.floating]) -> Fit:
    """Fit the exact values at NODES, one run to a row."""
    value = wanted.value
    unit = ulp_of(wanted.scale.min(axis=1, keepdims=True), dtype)
    centre = value[:, 3:4].astype(np.float64)
    offsets = ((value - centre) / unit).astype(np.float64)
    powers = np.vander(NODES, 4, increasing=True)
    cubic = offsets[:, ::2] @ np.linalg.inv(powers[::2]).T
    residual = np.abs(cubic @ powers.T - offsets).max(axis=1)

    noise = 32 * np.finfo(value.dtype).eps / np.finfo(dtype).eps
    steps = np.diff(offsets)
    rises, falls = (steps > noise).any(axis=1), (steps < -noise).any(axis=1)
    in_range = (np.abs(value) <= np.finfo(dtype).max).all(axis=1)
    undefined = np.isnan(value).all(axis=1)
    trusted = undefined | (in_range & (residual < TOLERANCE) & ~(rises & falls))

    exponent = 1 - np.frexp(unit)[1]
    scales = np.ldexp(1.0, np.hstack([exponent // 2, exponent - exponent // 2]))
    direction = rises.astype(np.int8) - falls
    return Fit(centre[:, 0], scales, cubic, direction, np.nan_to_num(residual), trusted)


# Maxima are taken over bit patterns: that vectorises without fast-math, and ranks NaN highest.
@numba.njit(fastmath={"contract"})  # type: ignore[untyped-decorator]
def inspect(got: Array, first: int, fits: Fit, along: Array, found: Array) -> None:
    """Fill `found` with each run's largest error, wrong-way steps and largest such step.

    The rows of `got` are the runs from `first` on, and `along` is each column's position.
    """
    for row in range(got.shape[0]):
        run, y = first + row, got[row]
        centre, up, down = fits.centre[run], fits.scales[run, 0], fits.scales[run, 1]
        c0, c1, c2, c3 = fits.cubic[run]
        if np.isnan(centre):
            numbers = 0
            for i in range(y.size):
                numbers += y[i] == y[i]
            found[run, 0] = np.inf if numbers else 0
            continue

        worst = 0
        for i in range(y.size):
            t = along[i]
            error = (y[i] - centre) * up * down - (c0 + t * (c1 + t * (c2 + t * c3)))
            worst = max(worst, int(np.float64(abs(error)).view(np.int64)))
        found[run, 0] = np.int64(worst).view(np.float64)

        before, after = y[:-1], y[1:]
        rises = falls = 0
        for i in range(before.size):
            rises += after[i] > before[i]
            falls += after[i] < before[i]
        # A level run may cross one rounding boundary, so its commoner direction is excused.
        direction = fits.direction[run] or (1 if rises > falls else -1)
        found[run, 1] = falls if direction > 0 else rises
        if found[run, 1]:
            worst = 0
            for i in range(before.size):
                step = np.float64(before[i] - after[i]) * direction
                worst = max(worst, int(np.float64(step).view(np.int64)))
            found[run, 2] = np.int64(worst).view(np.float64) * up * down
