"""The functions in JAX, each compiled whole by `jax.jit`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import nn
from jax import numpy as jnp
from jax.scipy import special

from ..._catalogue import FUNCTIONS
from .problem import ROW_FUNCTIONS, Call, Problem

_configure: Callable[[str, Any], None] = jax.config.update
_configure("jax_platforms", "cpu")
_configure("jax_enable_x64", True)
# Every call is waited for, so handing it to another thread would only add to its time.
_configure("jax_cpu_enable_async_dispatch", False)

_SAME_NAME = "relu leaky_relu relu6 hard_tanh hard_sigmoid hard_swish sigmoid elu celu selu"
_SAME_NAME += " softplus log_sigmoid silu mish glu squareplus sparse_plus sparse_sigmoid"
_FORMS: dict[str, Callable[..., Any]] = {
    **{name: getattr(nn, name) for name in _SAME_NAME.split()},
    "step": lambda x: (x >= 0).astype(x.dtype),
    "prelu": nn.leaky_relu,
    "softsign": nn.soft_sign,
    "tanh": jnp.tanh,
    "logit": special.logit,
    "gelu": functools.partial(nn.gelu, approximate=False),
    "gelu_tanh": nn.gelu,
    "hard_shrink": lambda x: jnp.where(jnp.abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - jnp.clip(x, -0.5, 0.5),
    "tanh_shrink": lambda x: x - jnp.tanh(x),
    "threshold": lambda x, at=0.3, value=0.3: jnp.where(x > at, x, value),
    "squared_relu": lambda x: nn.relu(x) ** 2,
    "log1mexp": lambda x: nn.log1mexp(-x),
    "softplus_inverse": lambda y: jnp.log(jnp.expm1(y)),
    "logaddexp": jnp.logaddexp,
    "logsubexp": lambda a, b: a + nn.log1mexp(a - b),
    "reglu": lambda gate, up: nn.relu(gate) * up,
    "swiglu": lambda gate, up: nn.silu(gate) * up,
    "geglu": lambda gate, up: nn.gelu(gate, approximate=False) * up,
    "geglu_tanh": lambda gate, up: nn.gelu(gate) * up,
    "sigmoid_cross_entropy": lambda x, targets: nn.softplus(x) - x * targets,
    "softmax_cross_entropy": lambda x, labels: (
        nn.logsumexp(x, -1) - jnp.take_along_axis(x, labels[:, None], -1)[:, 0]
    ),
}


def jitted(function: Callable[..., Any], *arrays: Any) -> Call:
    """Return a call that is compiled already, and waits for its result."""
    compiled = jax.jit(function)
    arguments = jax.block_until_ready([jnp.array(array) for array in arrays])
    compiled.lower(*arguments).compile()
    if isinstance(compiled.eval_shape(*arguments), tuple):
        return lambda: [part.block_until_ready() for part in compiled(*arguments)]
    return lambda: compiled(*arguments).block_until_ready()


def forms(problem: Problem) -> list[Call]:
    name = problem.name.removesuffix("_backward")
    scale, offsets = problem.affine()

    def rows(x: Any, *offset: Any) -> Any:
        return getattr(nn, name)(x * scale + offset[0] if offset else x, axis=problem.axis)

    def backward(grad: Any, *operands: Any) -> Any:
        count = FUNCTIONS[name].differentiable if name in FUNCTIONS else 1
        pull = jax.vjp(lambda *free: forward(*free, *operands[count:]), *operands[:count])[1]
        return pull(grad) if count > 1 else pull(grad)[0]

    if name not in (*_FORMS, *ROW_FUNCTIONS):
        return []
    forward: Callable[..., Any] = _FORMS.get(name, rows)
    return [jitted(forward if name == problem.name else backward, *problem.operands, *offsets)]
