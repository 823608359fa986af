"""A norm's arguments, and the gradients of its weight and bias."""

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._catalogue import NORM_FACTORS, NORM_SUMS, ROW_KERNELS, RowFunction, RowKernel
from . import arguments as _arguments
from . import dtypes as _dtypes
from . import routes
from .dtypes import Array
from .geometry import LAST, Geometry, normalise_axes
from .row_call import SMALL, RowCall, deliver, parameters_of, shortcut
from .row_options import read_number
from .sums import Block, Walk, summed_axes

_NUMBERS = (float, int, np.float32, np.float64)
#: The arguments of three passes, as `_checked` takes them.
_FACTORS = NORM_FACTORS.name, "x", "axis", "keepdims", "eps", "dtype", "return_sign"
_SUMS = NORM_SUMS.name, "x", "grad", "b", "bias", "axis", "keepdims", "dtype", "return_sign"
_GRADIENT = "grad", "x", "weight", "axis", "eps", "out"


def in_engine(kernel: RowKernel, given: Mapping[str, Any]) -> RowCall:
    """For arguments that `Norm` has checked."""
    call = RowCall(kernel, {k: v for k, v in given.items() if k not in kernel.function.learns})
    call.operands["temperature"] = np.asarray(given["eps"], _dtypes.working_type(call.dtype))
    for name in kernel.function.learns:
        if given.get(name) is not None and kernel.arrays[name] in kernel.takes:
            call.operands[kernel.arrays[name]] = given[name]
    return call


@functools.cache
def _checked(name: str, *names: str) -> Callable[..., Any]:
    """Return what runs a pass on these arguments, which `Norm` has checked."""
    kernel = ROW_KERNELS[name]
    make = in_engine if "eps" in names else RowCall
    return shortcut(kernel, names, lambda given: make(kernel, given).run(given.get("out")))


def _factors(function: RowFunction, x: Array, axes: Any, eps: float, working: Any) -> Any:
    """Return (b, bias) with which each row's norm is (x + bias) b, or None if there are no such."""
    centred = "bias" in function.learns
    found = _checked(*_FACTORS)(x, axes, True, eps, working, centred)
    b, bias = found if centred else (found, 0.0)
    return None if np.count_nonzero(np.isnan(b)) else (b, bias)


def _usual_gradients(kernel: RowKernel, given: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """What `Norm.gradients` does along the last axis, if no argument needs a closer look."""
    grad, x, weight, eps = given["grad"], given["x"], given["weight"], float(given["eps"])
    bias, dtype, row = given.get("bias"), x.dtype, x.shape[-1:]
    if not (
        given["out"] is given["dim"] is None
        and type(grad) is type(weight) is np.ndarray
        and (grad.shape, grad.dtype, weight.shape, weight.dtype) == (x.shape, dtype, row, dtype)
        and (
            bias is None or (type(bias) is np.ndarray and (bias.shape, bias.dtype) == (row, dtype))
        )
        and dtype in (_dtypes.FLOAT32, _dtypes.FLOAT64)
        and weight.flags.aligned
        and x.size > row[0]
        and _arguments.is_moderate(eps)
        and (factors := _factors(kernel.function, x, -1, eps, dtype))
    ):
        return None
    pair, others = bias is not None, tuple(range(x.ndim - 1))
    sums = _checked(*_SUMS)(x, grad, *factors, others, False, dtype, pair)
    by_x = _checked(kernel.name, *_GRADIENT)(grad, x, weight, -1, eps, None)
    return (by_x, *sums) if pair else (by_x, sums)


class Norm:
    """One call of a norm or of its backward pass."""

    def __init__(self, kernel: RowKernel, given: Mapping[str, Any]) -> None:
        self.function = kernel.function
        data = {name: given[name] for name in ("x", "grad") if name in given}
        arrays, self.dtype = _arguments.as_data(data)
        if given.get("dtype") is not None:
            self.dtype = _dtypes.requested(given["dtype"])
        self.working = _dtypes.working_type(self.dtype)
        self.x = np.asarray(arrays[0])
        self.rows = Geometry(self.x.shape, normalise_axes(given["axis"], self.x.ndim))
        self.eps = read_number(given["eps"], "eps")
        if not _arguments.is_moderate(self.eps):
            _arguments.positive(np.array(self.eps), self.working, "eps", or_zero=True)
        if "grad" in given:
            self.grad = self.rows.per_entry(_arguments.clean(np.asarray(arrays[1]), self.dtype))
            self.x = _arguments.clean(self.x, self.dtype)
        #: The weight and the bias with every axis, and the shapes that they were given in.
        self.learned, self.shapes = {}, {}
        for name in self.function.learns:
            if given.get(name) is not None:
                array = np.asarray(_arguments.as_array(given[name], name))
                stays = array.dtype == self.dtype and array.size > SMALL
                rounded = _arguments.clean(array, self.dtype if stays else self.working)
                self.learned[name], self.shapes[name] = self.rows.placed(rounded, name), array.shape

    def forward(self, out: Any) -> Any:
        names = self.function.learns
        run = _checked(self.function.name, "x", "axis", "eps", "dtype", "out", *names)
        return run(self.x, self.rows.axes, self.eps, self.dtype, out, *map(self.learned.get, names))

    def gradient(self, out: Any) -> Any:
        """That of x."""
        run = _checked(f"{self.function.name}_backward", *_GRADIENT)
        return run(self.grad, self.x, self.learned.get("weight"), self.rows.axes, self.eps, out)

    def gradients(self, out: Any) -> Any:
        """The sums come first, because `out` may be an input."""
        first, *others = outs = unpack(out, 1 + len(self.shapes))
        for target, shape in zip(outs, (self.x.shape, *self.shapes.values()), strict=True):
            if target is not None:
                _arguments.check_out(target, shape, self.dtype)
        _arguments.check_apart(outs)
        sums = self.summed(self.shapes).values()
        results = [self.gradient(first)]
        results += (s if o is None else deliver(s, o) for s, o in zip(sums, others, strict=True))
        return tuple(results) if sums else results[0]

    @np.errstate(all="ignore")
    def summed(self, names: Collection[str]) -> dict[str, Any]:
        """The gradients of the weight and of the bias. One pass gives both if they are alike."""
        shapes = {name: array.shape for name, array in self.learned.items() if name in names}
        sums = {} if self.x.size else {name: np.zeros(shape) for name, shape in shapes.items()}
        if self.x.size and "weight" in shapes:
            shape = shapes["weight"]
            sums = dict(
                zip(shapes, self._by_weight(shape, shapes.get("bias") == shape), strict=False)
            )
        if "bias" in shapes and "bias" not in sums:
            axes = summed_axes(self.x.shape, shapes["bias"])
            ones = np.broadcast_to(np.ones((), self.dtype), self.x.shape)
            sums["bias"] = self._sums(ones, self.grad, axes) if axes else self.grad.copy()
        return {k: np.asarray(v, self.dtype).reshape(self.shapes[k])[()] for k, v in sums.items()}

    def _by_weight(self, shape: tuple[int, ...], pair: bool) -> Sequence[Any]:
        """The weight's gradient and, if that is wanted and comes free, the sums of grad."""
        axes = summed_axes(self.x.shape, shape)
        if not axes:
            return [self._norm(self.x, self.grad, self.rows.axes, self.dtype)]
        if not (factors := _factors(self.function, self.x, self.rows.axes, self.eps, self.working)):
            return [self._in_blocks(np.empty(shape, self.dtype), axes)]
        sums = self._sums(self.x, self.grad, axes, factors, pair)
        return sums if pair else [sums]

    def _sums(
        self,
        x: Array,
        grad: Array,
        axes: Sequence[int],
        factors: Any = (None, None),
        pair: bool = False,
    ) -> Any:
        return _checked(*_SUMS)(x, grad, *factors, axes, True, self.working, pair)

    def _norm(self, x: Array, weight: Array | None, axes: Sequence[int], dtype: Any) -> Any:
        run = _checked(self.function.name, "x", "weight", "axis", "eps", "dtype")
        return run(x, weight, axes, self.eps, dtype)

    def _in_blocks(self, result: Array, summed: tuple[int, ...]) -> Array:
        """The weight's gradient from the norm itself, which is made a block at a time."""
        walk = Walk(self.x, self.working, self.rows.axes)
        x, grad = walk.align(self.x), walk.align(self.grad)
        axes, summed = (tuple(sorted(map(walk.order.index, k))) for k in (self.rows.axes, summed))

        @functools.cache
        def summarised() -> tuple[Any, Array, Array]:
            call = in_engine(
                ROW_KERNELS[self.function.name], {"x": x, "axis": axes, "eps": self.eps}
            )
            steps, arrays = call.steps()._replace(dtype=self.working), call.spread()
            return steps, arrays["temperature"], steps.summarise(arrays)

        def sums(block: Block) -> Any:
            if math.prod(x[block].shape[k] for k in axes) == self.rows.length:
                norm = self._norm(x[block], None, axes, self.working)
            else:
                steps, eps, summary = summarised()
                rows = tuple(slice(None) if k in axes else cut for k, cut in enumerate(block))
                norm = _arguments.empty_like(x[block], self.working)
                steps.finish({"x": x[block], "temperature": eps[rows], "out": norm}, summary[rows])
            return self._sums(norm, grad[block], summed)

        walk.sum(sums, walk.align(result))
        return result


def unpack(out: Any, count: int) -> tuple[Any, ...]:
    """Return one for each gradient. One array is for that of x."""
    outs = out if type(out) is tuple else (out, *[None] * (count - 1))
    if len(outs) != count:
        raise ValueError(f"out must be one array or a tuple of {count}, not of {len(outs)}")
    return outs


def norm_call(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return what a public norm or backward pass gives all its arguments to, in order."""
    kernel, names = ROW_KERNELS[function.__name__], parameters_of(function)
    routed = [name for name in names if name in (*kernel.arrays, "eps")]

    def general(given: dict[str, Any]) -> Any:
        out = given["out"]
        outs = out if type(out) is tuple else (out,)
        if route := routes.find(*[given[name] for name in routed], *outs, dim=given["dim"]):
            return route.rows(function, *given.values())
        norm = Norm(kernel, given)
        return norm.forward(out) if forward else norm.gradients(out)

    in_c = shortcut(kernel, names, general)
    axis, eps, forward = names.index("axis"), names.index("eps"), kernel.role == "forward"
    subject, *learned = map(names.index, ("x", *kernel.function.learns))

    def call(*values: Any) -> Any:
        """The C core sums no gradient, and takes a weight to lie along the last axes."""
        if type(values[eps]) in _NUMBERS:
            along, x = values[axis], values[subject]
            rank = x.ndim if type(x) is np.ndarray else 0
            last = along is LAST or (type(along) is int and along in (-1, rank - 1))
            if (last and forward) or all(values[k] is None for k in learned):
                return in_c(*values)
            given = dict(zip(names, values, strict=True))
            return (last and rank > 1 and _usual_gradients(kernel, given)) or general(given)
        return general(dict(zip(names, values, strict=True)))

    return call
