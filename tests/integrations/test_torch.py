import gc
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from processes.process import python
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import fastact
from fastact._calls.shortcuts import UNWRAPPERS
from fastact._containers.call import Route

from .calls import (
    BIAS,
    CALLS,
    LABELS,
    UNIT,
    UP,
    WHERE,
    X,
    as_tuple,
    every_call,
    extra_memory,
    repeat,
    scaled_sigmoid,
)

DIFFERENTIABLE = ("x", "y", "a", "logits", "weight", "gate", "up", "bias")
FORWARD = [call for call in CALLS if "backward" not in call.id and "_grad" not in call.id]


def leaf(array, dtype=torch.float64):
    return torch.tensor(array, dtype=dtype, requires_grad=True)


@every_call
def test_every_function(function, arrays, options):
    repeat(function, arrays, options, torch.tensor, torch.Tensor.numpy)


@pytest.mark.parametrize(("function", "arrays", "options"), FORWARD)
def test_gradcheck(function, arrays, options):
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    names = [name for name in arrays if name in DIFFERENTIABLE or "a" in arrays]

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


class Layer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x) + x


def with_a_tangent(function, x):
    with torch.autograd.forward_ad.dual_level():
        return function(torch.autograd.forward_ad.make_dual(x, x))


def functional(x):
    return torch._to_functional_tensor(x)


def faked(function, x):
    with FakeTensorMode(allow_non_fake_inputs=True):
        return function(x)


def backward_of(function, x):
    x = x.requires_grad_()
    y = function(x)
    return lambda grad: torch.autograd.grad(y, x, grad, retain_graph=True)[0]


TRANSFORMS = {
    "vmap": lambda f, x: torch.vmap(f)(x),
    "grad": lambda f, x: torch.func.grad(lambda v: f(v).sum())(x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x,)),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "a functional tensor": lambda f, x: f(functional(x)),
    "forward mode": with_a_tangent,
    "forward mode on out": lambda f, x: with_a_tangent(lambda dual: f(x, out=dual), x.clone()),
    "jit.trace": lambda f, x: torch.jit.trace(Layer(f), x),
    "make_fx": lambda f, x: make_fx(Layer(f))(x),
    "make_fx before dispatch": lambda f, x: make_fx(Layer(f), pre_dispatch=True)(x),
    "symbolic make_fx": lambda f, x: make_fx(Layer(f), tracing_mode="symbolic")(x),
    "symbolic_trace": lambda f, x: torch.fx.symbolic_trace(Layer(f)),
    "export": lambda f, x: torch.export.export(Layer(f), (x,)),
    "fake tensors": faked,
    "make_fx of backward": lambda f, x: make_fx(backward_of(f, x))(torch.ones_like(x)),
    "vmap of backward": lambda f, x: torch.vmap(backward_of(f, x))(torch.ones(2, *x.shape)),
    "forward mode on backward": lambda f, x: with_a_tangent(backward_of(f, x), torch.ones_like(x)),
    "vectorized jacobian": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
@pytest.mark.parametrize("function", [fastact.tanh, fastact.softmax])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_tracer_or_transform_is_refused_and_never_ignored(name, function):
    with pytest.raises(TypeError, match=r"torch\.|functionalized|forward-mode|^grad "):
        TRANSFORMS[name](function, torch.ones(2, 3))


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
@pytest.mark.parametrize("name", ["functionalize", "forward mode", "jit.trace", "make_fx"])
@pytest.mark.parametrize(
    "function", [lambda t: fastact.softmax(X, temperature=t), lambda t: fastact.relu([t, t])]
)
def test_so_is_one_that_reaches_only_a_temperature_or_a_lists_items(name, function):
    with pytest.raises(TypeError, match=r"torch\.|forward-mode"):
        TRANSFORMS[name](function, torch.tensor(2.0))


def test_what_only_watches_or_repeats_the_call_is_allowed():
    x = leaf(X)
    with FlopCounterMode(display=False):
        checkpoint(fastact.tanh, x, use_reentrant=False).sum().backward()
    assert_close(x.grad, 1 - torch.tanh(x) ** 2)


@pytest.mark.parametrize("wrap", [torch.tensor, np.asfortranarray])
@every_call
def test_compiled_code_gives_the_eager_result(function, arrays, options, wrap):
    def call(given):
        return function(**given, **options)

    torch.compiler.reset()
    given = {name: wrap(array) for name, array in arrays.items()}
    assert_close(torch.compile(call, backend="eager")(given), call(given), rtol=0, atol=0)


@pytest.mark.parametrize("imports", ["fastact, torch", "torch._dynamo, fastact"])
def test_a_compiled_training_step_is_the_first_use(imports):
    code = f"""
import {imports}
own = fastact.activation(lambda x: x * fastact.tanh(x))
def step(x, own, glu, loss):
    loss(glu(own(x * 2)) + 1, torch.tensor([0, 1])).sum().backward()
a, b = (torch.arange(8.0).reshape(2, 4).cos().requires_grad_() for _ in range(2))
torch.compile(step, backend="aot_eager")(a, own, fastact.glu, fastact.softmax_cross_entropy)
F = torch.nn.functional
step(b, lambda x: x * x.tanh(), F.glu, lambda *given: F.cross_entropy(*given, reduction="none"))
torch.testing.assert_close(a.grad, b.grad)
"""
    python("import warnings; warnings.filterwarnings('ignore', 'The .grad attribute')" + code)


#: A call, the argument that is overwritten after it, and its new contents.
CHANGES = {
    "where": (lambda x, v: fastact.softmax(x, where=v), WHERE, ~WHERE),
    "bias": (lambda x, v: fastact.log_softmax(x, bias=v), UP, -UP),
    "b": (lambda x, v: fastact.logsumexp(x, b=v), UNIT, 1 - UNIT),
    "labels": (fastact.softmax_cross_entropy, LABELS, LABELS[::-1].copy()),
    "temperature": (lambda x, v: fastact.softmax(x, temperature=v), np.array(1.0), np.array(0.1)),
    "targets": (fastact.sigmoid_cross_entropy, UNIT, 1 - UNIT),
    "up": (fastact.swiglu, UP, -UP),
    "alpha": (fastact.elu, np.array(1.0), np.array(3.0)),
    "slope": (scaled_sigmoid, BIAS, -BIAS),
}


@pytest.mark.parametrize("kind", [np.array, torch.tensor, np.ndarray.tolist])
@pytest.mark.parametrize("name", CHANGES)
def test_the_backward_pass_sees_an_argument_as_it_was_or_raises(name, kind):
    call, before, after = CHANGES[name]
    x, argument = leaf(X), kind(before)
    y = call(x, argument)
    grad = torch.arange(y.numel()).reshape(y.shape) + 1.0
    (expected,) = torch.autograd.grad(call(x, kind(before)), x, grad)
    if not isinstance(argument, float):
        argument[slice(None) if before.ndim else ()] = kind(after)
    if kind is torch.tensor and name != "temperature":
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.backward(grad)
    else:
        assert torch.equal(torch.autograd.grad(y, x, grad)[0], expected)


def test_a_list_of_axes_may_change_too():
    x, axes = leaf(X), [0]
    y = fastact.logsumexp(x, axes, keepdims=True)
    axes.append(1)
    y.sum().backward()
    assert_close(x.grad, x.softmax(0))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_zero_tensors_and_negated_views(dtype):
    zero, x = torch._efficientzerotensor(X.shape, dtype=dtype), leaf(X, dtype)
    assert_close(fastact.sigmoid(zero), torch.full_like(x, 0.5))
    fastact.relu(x).backward(zero)
    assert not x.grad.any()
    y = fastact.relu(torch._neg_view(x))
    assert_close(y, F.relu(-x))
    y.backward(torch._neg_view(torch.ones_like(x)))
    assert_close(x.grad, (x < 0).to(dtype))
    for out in (zero, torch._neg_view(torch.ones_like(x))):
        with pytest.raises(TypeError, match=r"^out "):
            fastact.relu(x.detach(), out=out)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("ours", "theirs", "second"),
    [
        (fastact.softmax_cross_entropy, F.cross_entropy, lambda dtype: torch.tensor(LABELS)),
        (
            fastact.sigmoid_cross_entropy,
            F.binary_cross_entropy_with_logits,
            lambda dtype: torch.tensor(UNIT, dtype=dtype),
        ),
    ],
)
def test_the_losses_under_autocast_are_pytorchs(ours, theirs, second, dtype):
    x = leaf(X, dtype)
    with torch.autocast("cpu"):
        losses = ours(x, second(dtype)), theirs(x, second(dtype), reduction="none")
        assert fastact.softmax(x).dtype == fastact.gelu(x).dtype == dtype
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss.sum(), x) for loss in losses))


def test_a_float32_operand_of_a_16_bit_call_gets_a_float32_gradient():
    x, weight = torch.full((3001, 2), -33.0, dtype=torch.float16), leaf([0.5, 2], torch.float32)
    fastact.prelu(x, weight).sum().backward()
    assert weight.grad.tolist() == [-99033, -99033]


def test_a_summed_gradient_keeps_its_digits():
    x = leaf([0.1, 0.2])
    fastact.leaky_relu(-x, np.full((10**6, 2), 0.1)).sum().backward()
    assert_close(x.grad, torch.full_like(x, -1e5), rtol=2e-15, atol=0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fastact.swiglu, lambda x, up: F.silu(x) * up),
        (
            lambda x, up, dtype: fastact.glu(x, dtype=dtype) * up[:3],
            lambda x, up: F.glu(x) * up[:3],
        ),
    ],
)
def test_dtype_reaches_the_backward_pass(ours, theirs):
    narrow = [leaf(X, torch.bfloat16), leaf(BIAS)]
    wide = [tensor.detach().double().requires_grad_() for tensor in narrow]
    ours(*narrow, dtype=np.float64).sum().backward()
    theirs(*wide).sum().backward()
    assert_close([t.grad for t in narrow], [wide[0].grad.bfloat16(), wide[1].grad])


@pytest.mark.parametrize("dtype", [None, np.float64])
def test_scale_and_a_temperature_for_each_row(dtype):
    x, bias = leaf(X, torch.float32 if dtype else torch.float64), leaf(BIAS)
    temperature = torch.tensor(UNIT[:, :1])
    options = {"bias": bias, "scale": -0.3, "temperature": temperature, "dtype": dtype}
    z = (-0.3 * x.double() + bias) / temperature
    ours = fastact.softmax(x, return_logsumexp=True, **options)
    grads = torch.tensor(UP), torch.tensor(UP[:, 0])
    pairs = ours, (z.softmax(1), z.logsumexp(1))
    assert_close(*(torch.autograd.grad(pair, (x, bias), grads) for pair in pairs))


def test_errors_name_the_public_function():
    with pytest.raises(TypeError, match="but sigmoid_cross_entropy has no gradient"):
        fastact.sigmoid_cross_entropy(leaf(X), leaf(UNIT))
    with pytest.raises(TypeError, match="number: softmax runs outside PyTorch"):
        make_fx(lambda t: torch.from_numpy(fastact.softmax(X, temperature=t)))(torch.tensor(2.0))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: fastact.elu(x, np.float32(0.5)),
        lambda x: fastact.prelu(x, x[0]),
        lambda x: fastact.tanh(x, dtype=np.float32),
        lambda x: fastact.softmax(x, where=WHERE, bias=x[0], scale=-2, temperature=3),
        lambda x: fastact.logsumexp(x, (1, 0)),
        lambda x: fastact.sigmoid_cross_entropy(x, UNIT, pos_weight=2),
        lambda x: fastact.softmax_cross_entropy(
            x, torch.tensor(LABELS), weight=UNIT[0], label_smoothing=0.1, reduction="mean"
        ),
    ],
)
def test_usual_calls_need_no_route_and_give_what_it_gives(function, dtype, monkeypatch):
    def outcome():
        x = leaf(X, dtype)
        y = function(x)
        return function(x.detach()), y, *torch.autograd.grad(y, x, torch.ones_like(y))

    outcome()  # This imports the integration.
    with monkeypatch.context() as patch:
        patch.delitem(UNWRAPPERS, torch.Tensor)
        wanted = outcome()
    monkeypatch.setattr(Route, "_finish", None)
    assert_close(outcome(), wanted, rtol=0, atol=0)
