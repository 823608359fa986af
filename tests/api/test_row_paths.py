"""Every way in which csrc/rows/plan.c may cut an array gives the bits of plain contiguous rows.

tests/embedding/test_builds.py checks that each case takes the path that it is named after.
"""

import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from reference import assert_same_bits

import fastact

from .calls import values

BACKENDS = [name for name in fastact.available_backends() if name != "numba"]
pytestmark = pytest.mark.skipif(not BACKENDS, reason="only the C core has a planner")

F32, F64, F16, BF16 = np.float32, np.float64, np.float16, ml_dtypes.bfloat16
CANARY = 123

#: name: (shape, axes, dtype, elements from one line to the next; negative to run backwards).
#: With None in place of that pitch, the middle one of three axes is the fastest. A name's words
#: are those that plans.c prints, for vectors of 16, 32 and 64 bytes alike; the rest is a remark.
CASES = {
    "short across copied": ((700, 3), (1,), F32, 3),
    "short across copied, 16-bit": ((300, 21), (1,), BF16, 21),
    "short across copied, backwards": ((70, 50), (1,), F64, -53),
    "short across direct two-parts": ((126, 67), (0,), F32, 67),
    "short across direct two-parts, colliding": ((9, 301), (0,), F64, 512),
    "short across scattered stacked": ((90, 5, 3), (1,), F32, 3),
    "short across scattered stacked, whole vectors": ((90, 3, 16), (1,), F32, 16),
    "short across scattered": ((3, 40, 5), (0, 2), F32, 7),
    "along direct": ((37, 201), (1,), F32, 210),
    "along copied, 16-bit": ((3, 4099), (1,), F16, -4100),
    "along copied, narrow columns": ((3000, 3), (0,), F32, 3),
    "along scattered": ((50, 3, 101), (0, 2), F64, 101),
    "along direct pieces held": ((3, 30_001), (1,), F64, 30_011),
    "along copied pieces held": ((2, 30_001), (1,), F16, 30_001),
    "along direct pieces held shared": ((1, 533_000), (1,), F32, 533_000),
    "along scattered pieces held": ((1400, 101), (0, 1), F64, 103),
    "along scattered pieces refetched shared": ((5300, 101), (0, 1), F64, 103),
    "across direct two-parts": ((500, 67), (0,), F32, 70),
    "across direct two-parts, colliding": ((500, 35), (0,), F64, -512),
    "across direct two-parts threaded": ((100, 6211), (0,), F64, 6211),
    "across direct, with an outer axis": ((3, 200, 32), (1,), F32, 32),
    "across copied, 16-bit": ((4200, 32), (0,), F16, 32),
    "across scattered": ((43, 32, 101), (0, 2), F32, None),
    "across direct pieces held shared": ((33_000, 8), (0,), F64, 8),
    "across direct pieces two-parts": ((13_000, 33), (0,), F64, -33),
    "across copied pieces refetched": ((70_000, 16), (0,), F16, 16),
    "across scattered pieces": ((130, 16, 101), (0, 2), F32, None),
}


def surrounded(array, pitch):
    """Return a copy with this pitch, and the memory around it, which is full of canaries."""
    shape = array.shape
    if pitch is None:
        memory = np.full((shape[0] + 2, shape[2] + 1, shape[1] + 1), CANARY, array.dtype)
        view = memory[1:-1, 1:, 1:].swapaxes(1, 2)
    else:
        memory = np.full((math.prod(shape[:-1]) + 2, abs(pitch)), CANARY, array.dtype)
        view = memory[1:-1, : shape[-1]][:: np.sign(pitch)].reshape(shape)
    view[...] = array
    return view, memory


def calls_on(shape, axes, dtype):
    """Yield (function, arrays, options, the operand that `out` is, if any)."""
    x, other = values(shape, dtype), values(shape, dtype, seed=1)
    per_row = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
    per_entry = tuple(n if axis in axes else 1 for axis, n in enumerate(shape))
    # The last row's peak makes its whole tile shift its entries.
    last_row = tuple(slice(None) if axis in axes else -1 for axis in range(len(shape)))
    x[last_row] += dtype(2e12 if dtype is F64 else 2e4)
    special = x.copy()
    special.flat[0] = np.inf if math.prod(per_row) > 1 else -np.inf
    rows_kept, entries_kept = values(per_row, seed=1) > -1, values(per_entry) > -1

    yield fastact.softmax, {"x": special}, {}, None
    yield fastact.softmax, {"x": x, "bias": other}, {"temperature": 0.7}, "bias"
    yield fastact.logsumexp, {"x": x, "b": other}, {"return_sign": True}, None
    if x.size > 500_000:
        return
    yield fastact.softmax, {"x": other, "where": other < 3}, {"return_logsumexp": True}, "x"
    heats = 0.5 + np.abs(values(per_row))
    yield fastact.log_softmax, {"x": x, "temperature": heats}, {"scale": -0.3}, None
    yield fastact.softmax, {"x": values(per_row, dtype), "bias": other}, {}, "bias"
    yield fastact.log_softmax, {"x": x, "bias": values(per_row, dtype)}, {}, "x"
    yield fastact.log_softmax, {"x": special, "where": rows_kept}, {"temperature": 3.0}, None
    yield fastact.logsumexp, {"x": x, "where": entries_kept, "bias": values(per_entry)}, {}, None
    yield fastact.softmax_backward, {"grad": other, "x": x}, {}, "grad"
    yield fastact.softmax_backward, {"grad": other, "x": x, "bias": values(per_entry)}, {}, None
    yield fastact.log_softmax_backward, {"grad": other, "x": x, "where": entries_kept}, {}, "x"


def as_rows(array, shape, axes):
    moved = np.moveaxis(np.broadcast_to(array, shape), axes, range(-len(axes), 0))
    return moved.copy().reshape(*moved.shape[: -len(axes)], -1)


def results(function, **arguments):
    got = function(**arguments)
    return list(got) if isinstance(got, tuple) else [got]


@pytest.mark.usefixtures("restored_threads")
@pytest.mark.parametrize("case", CASES)
def test_the_plan_does_not_change_the_bits(case):
    shape, axes, dtype, pitch = CASES[case]
    for function, arrays, options, alias in calls_on(shape, axes, dtype):
        fastact.set_num_threads(1)
        rows = {key: as_rows(array, shape, axes) for key, array in arrays.items()}
        if "temperature" in rows:
            rows["temperature"] = rows["temperature"][..., :1]
        expected = results(function, **rows, axis=-1, **options)

        fastact.set_num_threads(3)
        # Portable code may have no fused multiply-add in hardware, and is then slow.
        for backend in BACKENDS if math.prod(shape) < 150_000 else BACKENDS[:1]:
            context = f"{backend}: {function.__name__}{list(arrays)}, {options}"
            full = {key: surrounded(a, pitch) for key, a in arrays.items() if a.shape == shape}
            if function is not fastact.logsumexp:
                full["out"] = full[alias] if alias else surrounded(np.zeros(shape, dtype), pitch)
            views = arrays | {key: view for key, (view, _) in full.items()}
            with fastact.use_backend(backend):
                got = results(function, **views, axis=axes, **options)

            if "out" in full:
                out, memory = full["out"]
                got[0] = as_rows(out, shape, axes)
                out[...] = CANARY
                assert (memory == CANARY).all(), context
            for result, wanted in zip(got, expected, strict=True):
                assert_same_bits(result, wanted, context)
            for key in arrays.keys() - {alias}:
                assert np.array_equal(views[key], arrays[key]), context


def test_empty_rows_over_axes_that_do_not_merge():
    """An empty slice keeps its strides. A process of its own survives a division by zero."""
    script = """if True:
        import numpy as np, fastact
        full = np.zeros((4, 5, 3))
        for x, axes in [(full[0, :, :0], None), (full[:, :0], (0, 1)), (full[..., :0], (1, 2))]:
            assert (fastact.logsumexp(x, axes) == -np.inf).all()
            assert fastact.softmax(x, axes, where=x > 0, out=x) is x
    """
    subprocess.run([sys.executable, "-c", script], check=True)
