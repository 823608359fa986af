"""A call of a segment function or of its backward pass, on NumPy arrays."""

import functools
import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._backends import loops
from .._backends.compiling import no_fork
from .._backends.loops.sizes import SPAN
from .._catalogue import LOOP_FUNCTIONS
from . import arguments as _arguments
from .dense import Dense, deliver, fitted, take_data
from .dtypes import FLOAT64, Array, DType

if TYPE_CHECKING:
    from .._formulas.irregular.groups import Steps


@functools.cache
def _steps(name: str) -> "Steps":
    with no_fork():  # The formulas would slow down `import fastact`.
        from .._formulas.irregular.groups import STEPS
    return STEPS[name]


class Grouping(NamedTuple):
    """Checked ids or offsets, contiguous, and how many segments there are."""

    values: Array
    segments: int
    #: Whether the values are offsets.
    in_runs: bool


def _integers(value: Any, name: str) -> Array:
    array = np.asarray(_arguments.read(value, name))
    if array.dtype.kind not in "iu" and array.size:
        remedy = "; np.unique(ids, return_inverse=True)[1] numbers any labels" * (name == "ids")
        raise TypeError(f"{name} must be integers, not {array.dtype}{remedy}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, not shape {array.shape}")
    return array


# The functions that take a `loop` are compiled into jitted code as well, and so is this one.


def most_segments(length: int) -> int:
    """With more, a table of them would be far larger than x."""
    return 4 * length + 1024


def sorted_offsets(loop: Any, ids: Array, segments: int) -> tuple[bool, Array]:
    """Return whether ids that start at 0 or above are sorted, and if so their offsets."""
    offsets = np.zeros(segments + 1, np.int64)
    return loop(ids, len(ids), offsets, segments) > 0, offsets


def _by_ids(given: Array, length: int, count: int | None, renumber: bool) -> Grouping:
    if len(given) != length:
        raise ValueError(f"ids has length {len(given)}, but x has length {length} on axis 0")
    ids = np.require(
        given, np.int32 if np.can_cast(given.dtype, np.int32) else np.int64, ["C", "A"]
    )
    first, last = (int(ids[0]), int(ids[-1])) if length else (0, -1)
    segments = last + 1 if count is None else count
    most = most_segments(length) if renumber else 2**48
    if 0 <= first <= segments <= most:
        loop = loops.load("segment_loops", "find_offsets", ids.dtype)
        is_sorted, offsets = sorted_offsets(loop, ids, segments)
        if is_sorted:
            return Grouping(offsets, segments, in_runs=True)
    unsigned = ids.view(f"u{ids.itemsize}")  # A negative id is then a huge one.
    needed = int(unsigned.max()) + 1 if length else 0
    limit = min(np.iinfo(ids.dtype).max + 1, math.inf if count is None else count)
    if needed > limit:
        rule = "not be negative" if count is None else f"lie in [0, {count})"
        raise ValueError(f"ids must {rule}, and one is {given[unsigned >= limit][0]}")
    segments = needed if count is None else count
    if renumber and segments > most:
        return _by_ids(np.unique(ids, return_inverse=True)[1], length, None, renumber)
    return Grouping(ids, segments, in_runs=False)


def _by_offsets(given: Array, length: int, count: int | None) -> Grouping:
    if not len(given) or given[0] != 0 or given[-1] != length:
        ends = f"go from {given[0]} to {given[-1]}" if len(given) else "are empty"
        raise ValueError(f"offsets must go from 0 to len(x), which is {length}, but they {ends}")
    if (falls := given[1:] < given[:-1]).any():
        k = falls.argmax()
        raise ValueError(f"offsets must not decrease, but {given[k + 1]} follows {given[k]}")
    if count not in (None, len(given) - 1):
        raise ValueError(f"num_segments is {count}, but offsets describes {len(given) - 1}")
    return Grouping(np.require(given, np.int64, ["C", "A"]), len(given) - 1, in_runs=True)


def grouping_of(
    shape: tuple[int, ...], ids: Any, offsets: Any, count: Any, renumber: bool = False
) -> Grouping:
    """With `renumber`, ids that are far apart, such as customer numbers, need no vast table."""
    if not shape:
        raise ValueError("x must have an axis 0 to divide into segments")
    if (ids is None) == (offsets is None):
        raise TypeError("pass either ids or offsets" + ", not both" * (ids is not None))
    if count is not None:
        if isinstance(count, bool) or not hasattr(count, "__index__"):
            raise TypeError(f"num_segments must be an integer, not {count!r}")
        if (count := operator.index(count)) < 0:
            raise ValueError(f"num_segments must not be negative, and is {count}")
    if ids is None:
        return _by_offsets(_integers(offsets, "offsets"), shape[0], count)
    return _by_ids(_integers(ids, "ids"), shape[0], count, renumber)


def in_runs(
    loop: Any, sizes: Any, arrays: Any, offsets: Array, segments: int, extents: tuple[int, ...]
) -> None:
    """`arrays` are x, grad and the result, and `sizes` is what `sizes_of` returns."""
    (x, grad, result), (outer, length, inner), (working, sums, lines, _) = arrays, extents, sizes
    table, scratch = np.empty((2 + 2 * sums) * SPAN), np.empty(lines * SPAN, working)
    staged, starts = np.empty(4 * SPAN, x.dtype), np.empty(SPAN, np.int64)
    loop(x, grad, result, offsets, segments, outer, length, inner, table, scratch, staged, starts)


def scattered(
    loop: Any, sizes: Any, arrays: Any, ids: Array, segments: int, extents: tuple[int, ...]
) -> None:
    (x, grad, result), (outer, length, inner), (working, _, lines, each) = arrays, extents, sizes
    table, scratch = np.empty(each * segments * inner), np.empty(lines * SPAN, working)
    widened = np.empty(SPAN, ids.dtype)
    loop(x, grad, result, ids, segments, outer, length, inner, table, scratch, widened)


@functools.cache
def sizes_of(name: str, real: DType) -> tuple[DType, int, int, int]:
    """The working type, a segment's sums, the lines of scratch, and a scattered one's numbers."""
    steps = _steps(name)
    working = FLOAT64 if steps.backward else real
    each = 1 + steps.steep + steps.sums * (2 if working == FLOAT64 else 1)
    return working, steps.sums, 2 + max(steps.sums, steps.states), each


def _walk(name: str, groups: Grouping, extents: tuple[int, int, int], *arrays: Array) -> None:
    real, (values, segments, _) = arrays[0].dtype, groups
    if groups.in_runs:
        loop = loops.load("segment_loops", "in_runs", real, name)
    else:
        values = values if segments * extents[2] < 2**31 else values.astype(np.int64, copy=False)
        loop = loops.load("segment_loops", "scattered", real, name, values.dtype.name)
    walk = in_runs if groups.in_runs else scattered
    walk(loop, sizes_of(name, real), arrays, values, segments, extents)


def run(
    name: str, data: dict[str, Any], ids: Any, offsets: Any, count: Any, dtype: Any, out: Any
) -> Any:
    """`data` holds x, and before it `grad` for a backward pass."""
    steps = _steps(name)
    (*grads, x), dtype = take_data(dtype, **data)
    groups = grouping_of(x.shape, ids, offsets, count, renumber=not LOOP_FUNCTIONS[name].reduces)
    dense, per_segment = Dense(x, 0, dtype), (groups.segments, *x.shape[1:])
    if steps.steep:
        grad = fitted(grads[0], x.shape)
        result = dense.target(out, x.shape, grad, x, apart=[groups.values])
        grad, x = dense.read_both(grad, x, result)
    elif steps.finish:
        grads = [dense.read(fitted(grad, per_segment)) for grad in grads]
        result = dense.target(out, x.shape, x, apart=[*grads, groups.values])
        x = dense.read(x, result)
        grad = grads[0] if grads else x
    else:
        result = dense.target(out, per_segment, apart=[x, groups.values])
        grad = x = dense.read(x)
    if result.size:
        _walk(name, groups, dense.extents(x.shape), x, grad, result)
    return deliver(result, dtype, out)
