import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import fastact

from .calls import BIAS, CALLS, LABELS, UP, X, as_tuple, every_call, extra_memory, repeat

DIFFERENTIABLE = ("x", "logits", "weight", "gate", "up", "bias")
FORWARD = [call for call in CALLS if "backward" not in call.id and "_grad" not in call.id]


def leaf(array, dtype=torch.float64):
    return torch.tensor(array, dtype=dtype, requires_grad=True)


@every_call
def test_every_function(function, arrays, options):
    repeat(function, arrays, options, torch.tensor, torch.Tensor.numpy)


@pytest.mark.parametrize(("function", "arrays", "options"), FORWARD)
def test_gradcheck(function, arrays, options):
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    names = [name for name in arrays if name in DIFFERENTIABLE]

    def finite_results(*values):
        results = function(**tensors | dict(zip(names, values, strict=True)), **options)
        return tuple(r.nan_to_num(neginf=0) for r in as_tuple(results))

    assert torch.autograd.gradcheck(finite_results, [leaf(arrays[name]) for name in names])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fastact.prelu, F.prelu),
        (fastact.swiglu, lambda x, up: F.silu(x) * up),
        (lambda x, bias: fastact.softmax(x, bias=bias), lambda x, bias: F.softmax(x + bias, 1)),
    ],
)
def test_narrow_types_agree_with_autograd_in_float64(ours, theirs, dtype):
    narrow = [leaf(X, dtype), leaf(BIAS, dtype)]
    wide = [tensor.detach().double().requires_grad_() for tensor in narrow]
    grad = torch.tensor(UP, dtype=dtype)
    y, expected = ours(*narrow), theirs(*wide)
    y.mul_(1).backward(grad)
    expected.backward(grad.double())
    margin = {"rtol": 4 * torch.finfo(dtype).eps, "atol": torch.finfo(dtype).eps}
    assert_close(y, expected.to(dtype), **margin)
    assert_close([t.grad for t in narrow], [t.grad.to(dtype) for t in wide], **margin)


def test_x_and_bias_accumulate_apart():
    x, bias = leaf(X), leaf(UP)
    for _ in range(2):
        fastact.logsumexp(x, bias=bias).backward()
    expected = 2 * torch.softmax((x + bias).detach().flatten(), 0).reshape(X.shape)
    assert_close([x.grad, bias.grad], [expected, expected])


def test_a_scalar_tensor():
    x = leaf(0.0, torch.float32)
    fastact.sigmoid(x).backward()
    assert x.grad == 0.25


def test_a_second_derivative_is_an_error_and_never_zero():
    x = leaf(X)
    (first,) = torch.autograd.grad((fastact.tanh(x) + x**3).sum(), x, create_graph=True)
    assert_close(first, 1 - torch.tanh(x) ** 2 + 3 * x**2)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        first.sum().backward()
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.functional.hessian(fastact.logsumexp, x)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("alpha", lambda t: fastact.elu(t.detach(), t)),
        ("targets", lambda t: fastact.sigmoid_cross_entropy(t, t)),
        ("b", lambda t: fastact.logsumexp(t, b=t)),
        ("temperature", lambda t: fastact.softmax(t, temperature=t[0])),
        ("x", fastact.sigmoid_grad),
        ("grad", lambda t: fastact.softmax_backward(t, t.detach())),
        ("out", lambda t: fastact.relu(t, out=torch.empty(2))),
        ("out", lambda t: fastact.relu(t.detach(), out=t)),
    ],
)
def test_other_arguments_must_not_require_grad(name, call):
    with pytest.raises(TypeError, match=f"^{name} .*requires grad"):
        call(leaf([0.5, 1.0]))
    with torch.no_grad():
        assert not call(leaf([0.5, 1.0])).grad_fn


def test_out_is_written_and_autograd_notices():
    factor = torch.tensor(X)
    product = (leaf(X) * factor).sum()
    assert fastact.tanh(factor, out=factor) is factor
    assert_close(factor, torch.tensor(X).tanh())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    with pytest.raises(ValueError, match="out is an expanded tensor"):
        fastact.tanh(factor, out=torch.zeros(6).expand(4, 6))


def test_the_backward_pass_frees_the_input():
    hidden = leaf(X) * 2
    loss, alive = fastact.softmax_cross_entropy(hidden, LABELS).sum(), weakref.ref(hidden)
    del hidden
    loss.backward()
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_no_copy(dtype):
    x = torch.ones(400, 500, dtype=dtype).T
    out = torch.empty_like(x)
    assert extra_memory(lambda: fastact.sigmoid(x, out=out)) < x.nbytes / 4
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        result = fastact.softmax(x)
    assert sum(event.cpu_memory_usage for event in profile.events()) == 0
    assert result.stride() == x.stride()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(2, device="meta"), "x is on meta"),
        (lambda: torch.ones(2).to_sparse(), "x is sparse"),
        (lambda: torch.ones(2, dtype=torch.complex64), "x has dtype complex64"),
        (lambda: torch.ones(2).to(torch.float8_e5m2), r"x \(torch.float8_e5m2\)"),
    ],
)
def test_refused_tensors(make, message):
    with pytest.raises(TypeError, match=message):
        fastact.relu(make())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")
def test_transforms_are_refused_and_never_ignored():
    x = torch.ones(3)
    with pytest.raises(TypeError, match=r"torch\.func"):
        torch.vmap(fastact.tanh)(x)
    with pytest.raises(TypeError, match=r"torch\.func"):
        torch.func.grad(fastact.logsumexp)(x)
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(TypeError, match="forward-mode"):
        fastact.tanh(forward.make_dual(x, x))
