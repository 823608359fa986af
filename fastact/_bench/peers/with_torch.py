"""The functions in PyTorch's eager mode."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional as nn

from ..._backends.threads import get_num_threads
from ..reference import Array
from .problem import ROW_FUNCTIONS, Call, Problem

torch.set_num_threads(get_num_threads())
_aten = torch.ops.aten

_FORMS: dict[str, Callable[..., Any]] = {
    "identity": torch.clone,
    "step": lambda x: (x >= 0).to(x.dtype),
    "relu": torch.relu,
    "leaky_relu": nn.leaky_relu,
    "prelu": torch.prelu,
    "relu6": nn.relu6,
    "hard_tanh": nn.hardtanh,
    "hard_sigmoid": nn.hardsigmoid,
    "hard_swish": nn.hardswish,
    "softsign": nn.softsign,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "elu": nn.elu,
    "celu": torch.celu,
    "selu": torch.selu,
    "softplus": nn.softplus,
    "log_sigmoid": nn.logsigmoid,
    "logit": torch.logit,
    "silu": nn.silu,
    "mish": nn.mish,
    "gelu": nn.gelu,
    "gelu_tanh": functools.partial(nn.gelu, approximate="tanh"),
    "hard_shrink": nn.hardshrink,
    "soft_shrink": nn.softshrink,
    "tanh_shrink": nn.tanhshrink,
    "threshold": lambda x, at=0.3, value=0.3: torch.threshold(x, float(at), float(value)),
    "squareplus": lambda x: (x * x).add_(4).sqrt_().add_(x).mul_(0.5),
    "squared_relu": lambda x: torch.relu(x).square_(),
    "log1mexp": lambda x: torch.expm1(x).neg_().log_(),
    "softplus_inverse": lambda y: torch.expm1(y).log_(),
    "logaddexp": torch.logaddexp,
    "logsubexp": lambda a, b: (b - a).expm1_().neg_().log_().add_(a),
    "reglu": lambda gate, up: torch.relu(gate).mul_(up),
    "glu": nn.glu,
    "swiglu": lambda gate, up: nn.silu(gate).mul_(up),
    "geglu": lambda gate, up: nn.gelu(gate).mul_(up),
    "geglu_tanh": lambda gate, up: nn.gelu(gate, approximate="tanh").mul_(up),
    "sigmoid_cross_entropy": functools.partial(
        nn.binary_cross_entropy_with_logits, reduction="none"
    ),
    "softmax_cross_entropy": functools.partial(nn.cross_entropy, reduction="none"),
    # The kernels that autograd calls, without autograd's own cost.
    "relu_backward": lambda g, x: _aten.threshold_backward(g, x, 0),
    "relu_backward_from_output": lambda g, y: _aten.threshold_backward(g, y, 0),
    "leaky_relu_backward": lambda g, x: _aten.leaky_relu_backward(g, x, 0.01, False),
    "relu6_backward": lambda g, x: _aten.hardtanh_backward(g, x, 0, 6),
    "hard_tanh_backward": lambda g, x: _aten.hardtanh_backward(g, x, -1, 1),
    "hard_sigmoid_backward": _aten.hardsigmoid_backward,
    "hard_swish_backward": _aten.hardswish_backward,
    "sigmoid_backward": lambda g, x: _aten.sigmoid_backward(g, torch.sigmoid(x)),
    "sigmoid_backward_from_output": _aten.sigmoid_backward,
    "tanh_backward": lambda g, x: _aten.tanh_backward(g, torch.tanh(x)),
    "tanh_backward_from_output": _aten.tanh_backward,
    "elu_backward": lambda g, x: _aten.elu_backward(g, 1, 1, 1, False, x),
    "celu_backward": lambda g, x: _aten.elu_backward(g, 1, 1, 1, False, x),
    "selu_backward": lambda g, x: _aten.elu_backward(
        g, 1.6732632423543772, 1.0507009873554805, 1, False, x
    ),
    "softplus_backward": lambda g, x: _aten.softplus_backward(g, x, 1, 20),
    "logit_backward": _aten.logit_backward,
    "silu_backward": _aten.silu_backward,
    "mish_backward": _aten.mish_backward,
    "gelu_backward": _aten.gelu_backward,
    "gelu_tanh_backward": functools.partial(_aten.gelu_backward, approximate="tanh"),
    "hard_shrink_backward": lambda g, x: _aten.hardshrink_backward(g, x, 0.5),
    "soft_shrink_backward": lambda g, x: _aten.softshrink_backward(g, x, 0.5),
    "threshold_backward": lambda g, x, at=0.3, value=0.3: _aten.threshold_backward(g, x, float(at)),
    "glu_backward": lambda g, x: _aten.glu_backward(g, x, -1),
    "softmax_backward_from_output": lambda g, y: _aten._softmax_backward_data(g, y, -1, y.dtype),
    "log_softmax_backward_from_output": lambda g, y: _aten._log_softmax_backward_data(
        g, y, -1, y.dtype
    ),
}


def tensor(array: Array) -> torch.Tensor:
    """Return a tensor in PyTorch's own aligned memory, or a view where the array has gaps."""
    if array.dtype.name == "bfloat16":
        return tensor(array.view(np.int16)).view(torch.bfloat16)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About read-only arrays, which nothing here writes to.
        view = torch.from_numpy(array)
    return view.clone() if array.flags.forc else view


def forms(problem: Problem) -> list[Call]:
    if problem.name in _FORMS:
        return [functools.partial(_FORMS[problem.name], *map(tensor, problem.operands))]
    if problem.name not in ROW_FUNCTIONS:
        return []
    function, x, axis = getattr(torch, problem.name), tensor(problem.x), problem.axis
    scale, offsets = problem.affine()
    if not offsets:
        return [functools.partial(function, x, axis)]
    offset = tensor(*offsets)
    return [lambda: function(torch.add(offset, x, alpha=scale), axis)]
