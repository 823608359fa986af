"""A call of every public function, for each integration to repeat on its own arrays."""

import tracemalloc

import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact._bench.peers.problem import within
from fastact._catalogue import KERNELS

SHAPE = (4, 6)
_rng = np.random.default_rng(0)
X, UP, GRAD = _rng.normal(size=(3, *SHAPE))
UNIT = _rng.uniform(0.1, 0.9, SHAPE)
WHERE = _rng.random(SHAPE) > 0.3
BIAS, ROW_GRAD, LABELS = X[0] / 2, UP[:, 0].copy(), np.array([0, 5, 2, 3])


@fastact.activation
def scaled_sigmoid(x, slope=1.5):
    return fastact.sigmoid(slope * x)


def _calls():
    data = {"grad": GRAD, "x": X, "y": UNIT, "gate": X, "up": UP, "logits": X, "targets": UNIT}
    data |= {"a": X, "b": X - UNIT}
    for name, kernel in KERNELS.items():
        if hasattr(fastact, name):
            arrays = {key: data[key] for key in kernel.data}
            if 0 in kernel.function.domain:
                arrays[kernel.data[-1]] = within(X, kernel.function.domain)
            yield name, arrays | {p.name: BIAS for p in kernel.parameters if p.default is None}, {}
    yield "sigmoid_cross_entropy", {"logits": X, "targets": UNIT, "pos_weight": UNIT[0]}, {}
    yield "gelu", {"x": X}, {"approximate": "tanh"}
    yield "geglu_backward", {"grad": GRAD, "gate": X, "up": BIAS}, {"approximate": "tanh"}
    yield "glu", {"x": X}, {}
    yield "glu", {"x": X}, {"axis": 0}
    yield "glu_backward", {"grad": GRAD[:, :3].copy(), "x": X}, {}
    fused = {"x": X, "where": WHERE, "bias": BIAS}
    for name in ("softmax", "log_softmax"):
        yield name, {"x": X}, {}
        yield name, {"x": X}, {"axis": 0, "return_logsumexp": True}
        yield name, fused, {"temperature": 0.5, "return_logsumexp": True}
        yield f"{name}_backward", {"grad": GRAD, **fused}, {"temperature": 0.5}
        y = getattr(fastact, name)(X)
        yield f"{name}_backward_from_output", {"grad": GRAD, "y": y}, {}
    yield "logsumexp", {"x": X}, {}
    yield "logsumexp", fused, {"axis": 1, "keepdims": True}
    yield "logsumexp", {"x": X, "b": UP}, {"axis": 0, "return_sign": True}
    yield "logsumexp_backward", {"grad": ROW_GRAD, "x": X, "b": UNIT}, {"axis": 1}
    yield "softmax_cross_entropy", {"logits": X, "labels": LABELS}, {}
    yield "softmax_cross_entropy_backward", {"grad": ROW_GRAD, "logits": X, "labels": LABELS}, {}


CALLS = [pytest.param(getattr(fastact, name), *rest, id=name) for name, *rest in _calls()] + [
    pytest.param(scaled_sigmoid, {"x": X}, {}, id="own"),
    pytest.param(scaled_sigmoid.backward, {"grad": GRAD, "x": X}, {}, id="own_backward"),
]
every_call = pytest.mark.parametrize(("function", "arrays", "options"), CALLS)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def repeat(function, arrays, options, wrap, unwrap=np.asarray, compare=assert_same_bits):
    """Assert that wrapped arrays give NumPy's values, which the accuracy tests vouch for."""
    results = as_tuple(function(**{k: wrap(v) for k, v in arrays.items()}, **options))
    for result, expected in zip(results, as_tuple(function(**arrays, **options)), strict=True):
        compare(unwrap(result), expected)
    return results


def extra_memory(function):
    """Return the most bytes that NumPy and Python held at once during a second call."""
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
