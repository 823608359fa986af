"""The formula of each kernel in the catalogue.

An activation `f` is the function of that name in one of the modules below, beside either its
derivative `f_grad` or a whole `f_backward`. The other kernels follow from those.
"""

from collections.abc import Callable

from .._catalogue import KERNELS, Kernel
from . import exponential_units, log_space, piecewise, remainders, self_gated, sigmoids
from .graph import Expr, Format, Graph, constant, schedule, select, symbol

_WRITTEN: dict[str, Callable[..., Expr]] = {
    name: formula
    for module in (piecewise, sigmoids, exponential_units, self_gated, log_space, remainders)
    for name, formula in vars(module).items()
    if name in KERNELS
}

#: Each gate, and a form of it that shares its work with the derivative.
_GATES = {
    "swiglu": (self_gated.silu, self_gated.silu_with_grad),
    "geglu": (self_gated.gelu, self_gated.gelu_with_grad),
    "geglu_tanh": (self_gated.gelu_tanh, self_gated.gelu_tanh_with_grad),
    "_sigmoid_gate": (sigmoids.sigmoid_factor, sigmoids.sigmoid_with_grad),
}


def evaluate(name: str, *inputs: Expr) -> tuple[Expr, ...]:
    """Apply the kernel `name` to traced values, and return its outputs."""
    kernel = KERNELS[name]
    function = kernel.function.name
    if name in _WRITTEN:
        outputs = _WRITTEN[name](*inputs)
        return outputs if isinstance(outputs, tuple) else (outputs,)
    if function in _GATES:
        *grad, gate, up = inputs
        alone, with_grad = _GATES[function]
        if not grad:
            return (piecewise.times(alone(gate), up),)
        value, slope = with_grad(gate)
        # The larger factor goes first, so that a small slope cannot underflow on the way.
        larger = abs(grad[0]) > abs(up)
        by_gate = (slope * select(larger, grad[0], up)) * select(larger, up, grad[0])
        return by_gate, grad[0] * value
    if kernel.role == "grad":
        return evaluate(f"{function}_backward", constant(1, inputs[0].fmt), *inputs)[:1]
    return (inputs[0] * _WRITTEN[f"{function}_grad"](*inputs[1:]),)


def trace(kernel: Kernel, fmt: Format) -> Graph:
    inputs = [symbol(fmt) for _ in (*kernel.data, *kernel.parameters)]
    return Graph(inputs, evaluate(kernel.name, *inputs))


def cost(graph: Graph) -> int:
    """The number of instructions per vector, roughly."""
    free = ("input", "const", "bits", "real", "neg")
    return sum(node.op not in free for node in schedule(graph.outputs))
