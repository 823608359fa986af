"""Every backward pass agrees with PyTorch's autograd and with finite differences, in float64."""

from functools import partial

import numpy as np
import pytest

import fastact
from fastact._bench.peers.problem import within
from fastact._catalogue import FUNCTIONS, KERNELS

RNG = np.random.default_rng(12)
X = RNG.uniform(-7, 7, (6, 8))
OTHER = RNG.standard_normal(X.shape)
UNIT = RNG.uniform(0.02, 0.98, X.shape)
MASK = (UNIT < 0.7) | np.eye(*X.shape, dtype=bool) | np.eye(*X.shape, 2, dtype=bool)
LABELS = RNG.integers(6, size=6)
OPTIONS = {"where": MASK, "bias": OTHER[0], "temperature": 1.7}
KINKS = np.array([-3.0, -1.0, -0.0, 0.0, 1.0, 3.0, 6.0])

#: (name, the operands that get a gradient, other arguments)
CALLS = [
    *[(name, [within(X, f.domain)], {}) for name, f in FUNCTIONS.items() if f.has_grad],
    ("hard_shrink", [X], {"lambd": 3.0}),
    ("soft_shrink", [X], {"lambd": 1.0}),
    ("squareplus", [X], {"b": 0.1}),
    ("leaky_relu", [X], {"negative_slope": 2.5}),
    ("elu", [X], {"alpha": 0.4}),
    ("celu", [X], {"alpha": 2.0}),  # PyTorch rounds 1 / alpha to float32.
    ("softplus", [X], {"beta": 1.9}),
    ("gelu", [X], {"approximate": "tanh"}),
]
CALLS = [call for call in CALLS if call[0] not in ("prelu", "logit", "gelu_tanh", "threshold")] + [
    ("threshold", [X], {"threshold": 1.0, "value": -2.0}),
    ("logaddexp", [X, OTHER], {}),
    ("logaddexp", [X[:, :1], OTHER[0]], {}),
    ("logsubexp", [X, X - 4 * UNIT], {}),
    ("reglu", [X, OTHER[0]], {}),
    ("logit", [UNIT], {}),
    *[("prelu", [X, weight], {}) for weight in (OTHER, OTHER[0], OTHER[:, :1], np.array(0.2))],
    ("swiglu", [X, OTHER], {}),
    ("swiglu", [X[:, :1], OTHER[0]], {}),
    ("geglu", [X, OTHER], {}),
    ("geglu", [X, OTHER], {"approximate": "tanh"}),
    *[("glu", [X], {"axis": axis}) for axis in (0, -1)],
    ("sigmoid_cross_entropy", [X], {"targets": UNIT}),
    ("sigmoid_cross_entropy", [X], {"targets": UNIT, "pos_weight": 5 * UNIT[0]}),
    ("sigmoid_cross_entropy", [X], {"targets": UNIT.round(), "pos_weight": 0.0}),
    ("softmax_cross_entropy", [X], {"labels": LABELS}),
    ("softmax_cross_entropy", [X.T], {"labels": LABELS, "axis": 0}),
    *[
        (name, [X], {"axis": axis, **options})
        for name in ("softmax", "log_softmax", "logsumexp")
        for axis, options in ((0, {}), (-1, {}), (None, {}), (0, OPTIONS), (1, OPTIONS))
    ],
    ("logsumexp", [X], {"axis": 1, "b": UNIT, "keepdims": True}),
]
each_call = pytest.mark.parametrize(
    ("name", "operands", "keywords"), CALLS, ids=[f"{c[0]}({', '.join(c[2])})" for c in CALLS]
)


def backward(name, operands, keywords):
    """Return a random gradient of the output, and what fastact makes of it."""
    y = getattr(fastact, name)(*operands, **keywords)
    grad = np.random.default_rng(13).standard_normal(y.shape) * np.isfinite(y)
    got = getattr(fastact, f"{name}_backward")(grad, *operands, **keywords)
    return grad, got if len(operands) == 2 else [got]


def in_pytorch(torch, name):
    functional = torch.nn.functional

    def over_rows(x, axis, where=True, bias=0.0, temperature=1.0, b=1.0, keepdims=False):
        z = (x + torch.tensor(np.array(bias))) / temperature + torch.tensor(np.log(b))
        z = z.masked_fill(~torch.tensor(where), -np.inf)
        z, axis = (z.reshape(-1), 0) if axis is None else (z, axis)
        if name == "logsumexp":
            return z.logsumexp(axis, keepdims)
        return getattr(torch, name)(z, axis).reshape(x.shape)

    return {
        "identity": torch.clone,
        "step": torch.sign,
        "prelu": lambda x, weight: torch.where(x > 0, x, weight * x),
        "hard_tanh": functional.hardtanh,
        # PyTorch's own hardsigmoid has a float32 slope of 1/6, even in float64.
        "hard_sigmoid": lambda x: functional.relu6(x + 3) / 6,
        "hard_swish": functional.hardswish,
        "log_sigmoid": functional.logsigmoid,
        "logit": torch.logit,
        "hard_shrink": functional.hardshrink,
        "soft_shrink": functional.softshrink,
        "tanh_shrink": functional.tanhshrink,
        "squareplus": lambda x, b=4.0: (x + (x * x + b).sqrt()) / 2,
        "sparse_plus": lambda x: torch.where(x < 1, (x + 1).relu() ** 2 / 4, x),
        "sparse_sigmoid": lambda x: (functional.hardtanh(x) + 1) / 2,
        "squared_relu": lambda x: x.relu() ** 2,
        "log1mexp": lambda x: (-x.expm1()).log(),
        "softplus_inverse": lambda y: y.expm1().log(),
        "logaddexp": torch.logaddexp,
        "logsubexp": lambda a, b: (a.exp() - b.exp()).log(),
        "reglu": lambda gate, up: gate.relu() * up,
        "swiglu": lambda gate, up: functional.silu(gate) * up,
        "geglu": lambda gate, up, **form: functional.gelu(gate, **form) * up,
        "glu": lambda x, axis: functional.glu(x, axis),
        "sigmoid_cross_entropy": lambda x, targets, pos_weight=1.0: (
            functional.binary_cross_entropy_with_logits(
                x,
                torch.tensor(targets),
                reduction="none",
                pos_weight=torch.tensor(np.array(pos_weight)),
            )
        ),
        "softmax_cross_entropy": lambda x, labels, axis=-1: functional.cross_entropy(
            x.movedim(axis, -1), torch.tensor(labels), reduction="none"
        ),
        **dict.fromkeys(("softmax", "log_softmax", "logsumexp"), over_rows),
    }.get(name) or getattr(functional, name)


def assert_matches_autograd(name, operands, keywords):
    torch = pytest.importorskip("torch")
    grad, got = backward(name, operands, keywords)
    leaves = [torch.tensor(operand, requires_grad=True) for operand in operands]
    y = in_pytorch(torch, name)(*leaves, **keywords)
    if name != "step":
        ours = getattr(fastact, name)(*operands, **keywords)
        np.testing.assert_allclose(ours, y.detach().numpy(), rtol=1e-12, atol=1e-13)
    for ours, theirs in zip(got, torch.autograd.grad(y, leaves, torch.tensor(grad)), strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-12, atol=1e-13, strict=True)


@each_call
def test_autograd(name, operands, keywords):
    assert_matches_autograd(name, operands, keywords)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [(name, keywords) for name, operands, keywords in CALLS if f"{name}_grad" in KERNELS
     and name != "prelu" and 0 not in FUNCTIONS[name].domain],
)  # fmt: skip
def test_autograd_at_the_kinks(name, keywords):
    assert_matches_autograd(name, [KINKS], keywords)


@each_call
def test_finite_differences(name, operands, keywords):
    grad, got = backward(name, operands, keywords)
    step = 1e-6

    def loss(which, index, shift):
        moved = [operand.copy() for operand in operands]
        moved[which][index] += shift
        y = getattr(fastact, name)(*moved, **keywords)
        return np.sum(grad * np.where(grad != 0, y, 0))

    for which, ours in enumerate(got):
        at = [partial(loss, which, index) for index in np.ndindex(operands[which].shape)]
        slopes = [(f(step) - f(-step)) / (2 * step) for f in at]
        np.testing.assert_allclose(np.ravel(ours), slopes, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "relu", "softmax", "log_softmax"])
def test_from_output_agrees_with_from_input(name):
    got = getattr(fastact, f"{name}_backward_from_output")(OTHER, getattr(fastact, name)(X))
    expected = getattr(fastact, f"{name}_backward")(OTHER, X)
    np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-14)
