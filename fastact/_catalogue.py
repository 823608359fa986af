"""Every elementwise function, with its operands and its error bound.

The build, both backends, the tests, the benchmarks and the reference tables all read this.
"""

import math
from typing import Literal, NamedTuple


class Parameter(NamedTuple):
    """A numeric argument. It broadcasts, but never sets the dtype of the result."""

    name: str
    default: float | None = None
    #: Whether it must be positive and finite, and whether it may then be 0 as well.
    positive: bool = False
    or_zero: bool = False

    @property
    def usual(self) -> float:
        """The value at which it is measured, raced and drawn."""
        return 0.3 if self.default is None else self.default


class Function(NamedTuple):
    """An activation. `ulp` bounds its error; 0.5 means correctly rounded."""

    name: str
    ulp: float
    family: Literal["piecewise", "smooth", "gated", "loss", "log"]
    parameters: tuple[Parameter, ...] = ()
    data: tuple[str, ...] = ("x",)
    from_output: bool = False
    #: The operands that the backward pass returns a gradient for.
    differentiable: int = 1
    #: Outside this range of its first operand it is NaN.
    domain: tuple[float, float] = (-math.inf, math.inf)

    @property
    def has_grad(self) -> bool:
        """Whether it is a curve: a function of one input, whose derivative is a kernel too."""
        return len(self.data) == 1 and self.family != "loss"


class Kernel(NamedTuple):
    """One ufunc. Its inputs are `data`, then `parameters`."""

    name: str
    function: Function
    role: Literal["forward", "grad", "backward", "backward_from_output"]
    data: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    outputs: int = 1


GRAD_ULP = 6
#: What a backward pass or a gate may add to the bound of its factor.
PRODUCT_ULP = 2
ROW_ULP = 6
LOSS_ULP = 8

_GATED = ("gate", "up")
_LOGS = ("a", "b")
_POS_WEIGHT = Parameter("pos_weight", 1.0, positive=True, or_zero=True)

FUNCTIONS = {
    function.name: function
    for function in (
        Function("identity", 0.5, "piecewise"),
        Function("step", 0.5, "piecewise", (Parameter("threshold", 0.0),)),
        Function("relu", 0.5, "piecewise", from_output=True),
        Function("leaky_relu", 0.5, "piecewise", (Parameter("negative_slope", 0.01),)),
        Function("prelu", 0.5, "piecewise", (Parameter("weight"),), differentiable=2),
        Function("relu6", 0.5, "piecewise"),
        Function("hard_tanh", 0.5, "piecewise"),
        Function("hard_sigmoid", 4, "piecewise"),
        Function("hard_swish", 4, "piecewise"),
        Function("softsign", 4, "smooth"),
        Function("sigmoid", 3, "smooth", from_output=True),
        Function("tanh", 3, "smooth", from_output=True),
        Function("elu", 4, "smooth", (Parameter("alpha", 1.0),)),
        Function("celu", 4, "smooth", (Parameter("alpha", 1.0, positive=True),)),
        Function("selu", 4, "smooth"),
        Function("softplus", 4, "smooth", (Parameter("beta", 1.0, positive=True),)),
        Function("log_sigmoid", 4, "smooth"),
        Function("logit", 4, "smooth", domain=(0, 1)),
        Function("silu", 4, "smooth"),
        Function("mish", 4, "smooth"),
        Function("gelu", 4, "smooth"),
        Function("gelu_tanh", 4, "smooth"),
        Function("hard_shrink", 0.5, "piecewise", (Parameter("lambd", 0.5),)),
        Function("soft_shrink", 0.5, "piecewise", (Parameter("lambd", 0.5, True, or_zero=True),)),
        Function("tanh_shrink", 4, "smooth"),
        Function("threshold", 0.5, "piecewise", (Parameter("threshold"), Parameter("value"))),
        Function("squareplus", 4, "smooth", (Parameter("b", 4.0, positive=True, or_zero=True),)),
        Function("sparse_plus", 4, "piecewise"),
        Function("sparse_sigmoid", 0.5, "piecewise"),
        Function("squared_relu", 0.5, "piecewise"),
        Function("log1mexp", 4, "log", domain=(-math.inf, 0)),
        Function("softplus_inverse", 4, "log", data=("y",), domain=(0, math.inf)),
        Function("logaddexp", 4, "log", data=_LOGS, differentiable=2),
        Function("logsubexp", 4, "log", data=_LOGS, differentiable=2),
        Function("reglu", 0.5, "piecewise", data=_GATED, differentiable=2),
        Function("swiglu", 4 + PRODUCT_ULP, "gated", data=_GATED, differentiable=2),
        Function("geglu", 4 + PRODUCT_ULP, "gated", data=_GATED, differentiable=2),
        Function("geglu_tanh", 4 + PRODUCT_ULP, "gated", data=_GATED, differentiable=2),
        # glu applies this to the two halves of an axis.
        Function("_sigmoid_gate", 3 + PRODUCT_ULP, "gated", data=_GATED, differentiable=2),
        Function("sigmoid_cross_entropy", LOSS_ULP, "loss", data=("logits", "targets")),
        # The public function's form: with a weight, and targets that have no say in the dtype.
        Function(
            "_sigmoid_cross_entropy",
            LOSS_ULP,
            "loss",
            (Parameter("targets"), _POS_WEIGHT),
            ("logits",),
        ),
    )
}

ALIASES = {"linear": "identity", "swish": "silu"}
#: What `approximate="tanh"` selects.
TANH_FORMS = {"gelu": "gelu_tanh", "geglu": "geglu_tanh"}


def kernels_of(function: Function) -> list[Kernel]:
    """Return the ufuncs that a function has."""
    name, data, parameters = function.name, function.data, function.parameters
    pair = function.differentiable
    kernels = [
        Kernel(name, function, "forward", data, parameters),
        Kernel(f"{name}_backward", function, "backward", ("grad", *data), parameters, pair),
    ]
    if function.has_grad:
        kernels.append(Kernel(f"{name}_grad", function, "grad", data, parameters))
    if function.from_output:
        role: Literal["backward_from_output"] = "backward_from_output"
        kernels.append(Kernel(f"{name}_{role}", function, role, ("grad", "y"), ()))
    return kernels


KERNELS = {kernel.name: kernel for f in FUNCTIONS.values() for kernel in kernels_of(f)}

#: The row programs of _formulas/programs.py, in the order in which the C core holds them.
ROW_PROGRAMS = (
    "softmax",
    "softmax_and_logsumexp",
    "log_softmax",
    "logsumexp",
    "logsumexp_and_sign",
    "logsumexp_weighted",
    "logsumexp_signed",
    "cross_entropy",
    "softmax_backward",
    "log_softmax_backward",
    "logsumexp_backward",
    "logsumexp_weighted_backward",
    "cross_entropy_backward",
    "softmax_backward_from_output",
    "log_softmax_backward_from_output",
)
