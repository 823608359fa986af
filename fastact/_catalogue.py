"""Every function, with its operands and its error bound.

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


class RowFunction(NamedTuple):
    """A function of whole rows. Its formulas are in the module of its name in _formulas/rows/."""

    name: str
    ulp: float
    #: The numbers in fastact.h of the forward pass, the backward pass and, if there is one, the
    #: backward pass from the output. They never change.
    codes: tuple[int, ...]
    #: The operands that it fills: the first always, and the second on request.
    results: tuple[str, ...]
    takes: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    subject: str = "x"
    #: The function whose value the second result is, if that has a gradient.
    second: str | None = None
    #: Whether its forward pass gets, as `row_grad`, the number of entries that are kept.
    counts: bool = False
    #: The array arguments that are no operands of its own passes, and send a call to TARGET_LOSS.
    folds: tuple[str, ...] = ()
    #: A norm's array arguments, which have gradients too. Its eps is passed as the temperature.
    learns: tuple[str, ...] = ()


class RowKernel(NamedTuple):
    """One pass of a row function."""

    name: str
    function: RowFunction
    role: Literal["forward", "backward", "backward_from_output"]
    code: int
    #: From the name of each array argument to its operand, with the subject first.
    arrays: dict[str, str]
    needs: tuple[str, ...]
    results: tuple[str, ...]

    @property
    def counts(self) -> bool:
        return self.function.counts and self.role == "forward"

    @property
    def takes(self) -> tuple[str, ...]:
        """All the operands that it can be given."""
        if not self.function.learns:
            return tuple(self.arrays.values())
        unused = "bias" if self.role == "backward" else None
        return (*(name for name in self.arrays.values() if name != unused), "temperature")

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of all its array arguments."""
        return (*self.arrays, *self.function.folds)


#: The operands that have a value for each entry, and those that have one for each row.
PER_ENTRY = ("x", "grad", "b", "bias", "where", "out")
PER_ROW = ("row_grad", "labels", "temperature", "result", "sign", "shares", "summary")
#: What else an argument of a row call may be to the C core. `pair` asks for the second result,
#: what is `foreign` needs Python unless it is None, and only Python passes `checked`.
ROLES = (
    *(*PER_ENTRY, *PER_ROW, "axis", "keepdims", "pair", "scale", "dtype", "foreign", "checked"),
    *("class_weights", "ignore_index", "label_smoothing", "reduction"),
)

_FUSED = ("where", "bias", "temperature")
#: The cross entropy against targets `b`, labels with their `shares`, or both, and its gradient.
TARGET_LOSS = RowFunction(
    "target_loss",
    LOSS_ULP,
    (18,),
    ("result", "out"),
    ("b", "labels", "shares", "where", "temperature"),
    ("row_grad",),
)
#: The two steps to the gradients of a norm's weight and bias.
NORM_FACTORS = RowFunction("norm_factors", 8, (19,), ("result", "sign"), ("temperature",))
NORM_SUMS = RowFunction("norm_sums", 8, (20,), ("result", "sign"), ("b", "bias"), ("grad",))
#: These have no public names, in Python or C. Their codes come last, and so may change.
INTERNAL = (TARGET_LOSS, NORM_FACTORS, NORM_SUMS)

ROW_FUNCTIONS = {
    function.name: function
    for function in (
        RowFunction("softmax", ROW_ULP, (0, 4, 8), ("out", "result"), _FUSED, second="logsumexp"),
        RowFunction(
            "log_softmax", ROW_ULP, (1, 5, 9), ("out", "result"), _FUSED, second="logsumexp"
        ),
        RowFunction("logsumexp", ROW_ULP, (2, 6), ("result", "sign"), ("b", *_FUSED)),
        RowFunction(
            "softmax_cross_entropy",
            LOSS_ULP,
            (3, 7),
            ("result",),
            needs=("labels",),
            subject="logits",
            folds=("weight", "where", "temperature"),
        ),
        RowFunction("logmeanexp", ROW_ULP, (10, 11), ("result",), ("where",), counts=True),
        RowFunction("softmax_entropy", LOSS_ULP, (12, 13), ("result",), _FUSED),
        RowFunction("layer_norm", 8, (14, 15), ("out",), learns=("weight", "bias")),
        RowFunction("rms_norm", ROW_ULP, (16, 17), ("out",), learns=("weight",)),
        *INTERNAL,
    )
}


def row_kernels_of(function: RowFunction) -> list[RowKernel]:
    """Return the passes that a row function has."""
    grad = "grad" if function.results[0] == "out" else "row_grad"
    others = {name: name for name in (*function.needs, *function.takes)}
    others |= dict(zip(function.learns, ("b", "bias"), strict=False))
    forward = {function.subject: "x", **others}
    backward = {function.subject: "x", "grad": grad, **others}
    from_output = {"y": "x", "grad": grad, **{k: v for k, v in others.items() if k != "bias"}}
    needs, name = ("x", *function.needs), function.name
    first = (*needs, "row_grad") if function.counts else needs
    kernels = [
        RowKernel(name, function, "forward", function.codes[0], forward, first, function.results)
    ]
    roles: tuple[Literal["backward", "backward_from_output"], ...] = (
        "backward",
        "backward_from_output",
    )
    for role, code, arrays in zip(roles, function.codes[1:], (backward, from_output), strict=False):
        kernels.append(
            RowKernel(f"{name}_{role}", function, role, code, arrays, (*needs, grad), ("out",))
        )
    return kernels


ROW_KERNELS = {
    kernel.name: kernel
    for kernel in sorted(
        (kernel for f in ROW_FUNCTIONS.values() for kernel in row_kernels_of(f)),
        key=lambda kernel: kernel.code,
    )
}


class LoopFunction(NamedTuple):
    """A function whose loop is irregular, and so is written by hand in _backends/loops/."""

    name: str
    #: How its axes relate. A scan and a draw work along rows.
    kind: Literal["scan", "segment", "product", "draw"]
    ulp: float | None
    #: The arrays of logarithms, in which -inf counts for nothing.
    data: tuple[str, ...] = ("x",)
    #: Its other array arguments.
    takes: tuple[str, ...] = ()
    #: Whether a result stands for several entries.
    reduces: bool = False

    @property
    def passes(self) -> tuple[str, ...]:
        return (self.name, f"{self.name}_backward")[: 1 if self.kind == "draw" else 2]


_GROUPS = ("ids", "offsets")

#: By the name of each pass.
LOOP_FUNCTIONS = {
    name: function
    for function in (
        LoopFunction("logcumsumexp", "scan", ROW_ULP),
        LoopFunction("logmatmulexp", "product", None, ("a", "b"), reduces=True),
        LoopFunction("segment_softmax", "segment", ROW_ULP, takes=_GROUPS),
        LoopFunction("segment_log_softmax", "segment", ROW_ULP, takes=_GROUPS),
        LoopFunction("segment_logsumexp", "segment", ROW_ULP, takes=_GROUPS, reduces=True),
        LoopFunction(
            "categorical", "draw", None, ("logits",), ("where", "bias", "temperature"), True
        ),
    )
    for name in function.passes
}
