"""A norm's arguments, and the gradients of its weight and bias."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._catalogue import ROW_KERNELS, ROW_TOTAL, RowKernel
from . import arguments as _arguments
from . import dtypes as _dtypes
from . import routes
from .dtypes import Array
from .geometry import LAST, Geometry, normalise_axes
from .row_call import RowCall, deliver, parameters_of, shortcut
from .row_options import read_number
from .sums import Block, Walk, summed_axes

#: Bytes of a temporary that is no more than scratch.
_BLOCK = 1 << 20


def in_engine(kernel: RowKernel, given: Mapping[str, Any]) -> RowCall:
    """For arguments that `Norm` has checked."""
    call = RowCall(kernel, {k: given[k] for k in ("x", "grad", "axis", "dtype") if k in given})
    call.operands["temperature"] = np.asarray(given["eps"], _dtypes.working_type(call.dtype))
    for name in kernel.function.learns:
        if given.get(name) is not None and kernel.arrays[name] in kernel.takes:
            call.operands[kernel.arrays[name]] = given[name]
    return call


@functools.cache
def _checked(name: str, *names: str) -> Callable[..., Any]:
    """Return what runs a pass on these arguments, which `Norm` has checked."""
    kernel = ROW_KERNELS[name]
    make = in_engine if kernel.function.learns else RowCall
    return shortcut(kernel, names, lambda given: make(kernel, given).run(given.get("out")))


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
        if not 1e-30 < self.eps < 1e30:
            _arguments.positive(np.array(self.eps), self.working, "eps", or_zero=True)
        if "grad" in given:
            self.grad = self.rows.per_entry(_arguments.clean(np.asarray(arrays[1]), self.dtype))
            self.x = _arguments.clean(self.x, self.dtype)
        #: The weight and the bias with every axis, and the shapes that they were given in.
        self.learned, self.shapes = {}, {}
        for name in self.function.learns:
            if given.get(name) is not None:
                array = np.asarray(_arguments.as_array(given[name], name))
                stays = array.dtype == self.dtype and array.nbytes > _BLOCK // 2
                rounded = _arguments.clean(array, self.dtype if stays else self.working)
                self.learned[name], self.shapes[name] = self.rows.placed(rounded, name), array.shape

    def forward(self, out: Any) -> Any:
        names = self.function.learns
        run = _checked(self.function.name, "x", "axis", "eps", "dtype", "out", *names)
        return run(self.x, self.rows.axes, self.eps, self.dtype, out, *map(self.learned.get, names))

    def gradient(self, out: Any) -> Any:
        """That of x."""
        run = _checked(
            f"{self.function.name}_backward", "grad", "x", "weight", "axis", "eps", "out"
        )
        return run(self.grad, self.x, self.learned.get("weight"), self.rows.axes, self.eps, out)

    def gradients(self, out: Any) -> Any:
        """The sums come first, because `out` may be an input."""
        first, *others = outs = unpack(out, 1 + len(self.shapes))
        for target, shape in zip(outs, (self.x.shape, *self.shapes.values()), strict=True):
            if target is not None:
                _arguments.check_out(target, shape, self.dtype)
        _arguments.check_apart(outs)
        sums = list(map(self.summed, self.shapes))
        results = [self.gradient(first)]
        results += (s if o is None else deliver(s, o) for s, o in zip(sums, others, strict=True))
        return tuple(results) if sums else results[0]

    @np.errstate(all="ignore")
    def summed(self, name: str) -> Any:
        """The gradient of the weight or of the bias."""
        return self._summed(name).reshape(self.shapes[name])[()]

    def _summed(self, name: str) -> Array:
        shape = self.learned[name].shape
        axes = summed_axes(self.x.shape, shape)
        if not self.x.size:
            return np.zeros(shape, self.dtype)
        if name == "bias":
            return np.array(self._total(self.grad, axes), self.dtype, copy=None if axes else True)
        if axes and self.x.size * self.working.itemsize > _BLOCK:
            return self._in_blocks(np.empty(shape, self.dtype), axes)
        terms = self._terms(self.x, self.grad, self.rows.axes, self.working if axes else self.dtype)
        return np.asarray(self._total(terms, axes), self.dtype)

    def _total(self, terms: Array, axes: tuple[int, ...]) -> Any:
        run = _checked(ROW_TOTAL.name, "x", "axis", "keepdims", "dtype")
        return run(terms, axes, True, self.working) if axes else terms

    def _terms(self, x: Array, grad: Array, axes: Sequence[int], dtype: Any) -> Any:
        """Those of the weight's gradient are the norm of x, with grad as the weight."""
        run = _checked(self.function.name, "x", "weight", "axis", "eps", "dtype")
        return run(x, grad, axes, self.eps, dtype)

    def _in_blocks(self, result: Array, summed: tuple[int, ...]) -> Array:
        walk = Walk(self.x, _BLOCK // self.working.itemsize, self.rows.axes)
        x, grad = walk.align(self.x), walk.align(self.grad)
        axes, summed = (tuple(sorted(map(walk.order.index, k))) for k in (self.rows.axes, summed))

        @functools.cache
        def summarised() -> tuple[Any, dict[str, Array], Array]:
            given = {"x": x, "weight": grad, "axis": axes, "eps": self.eps}
            call = in_engine(ROW_KERNELS[self.function.name], given)
            steps, arrays = call.steps()._replace(dtype=self.working), call.spread()
            return steps, arrays, steps.summarise({k: arrays[k] for k in ("x", "temperature")})

        def sums(block: Block) -> Any:
            if math.prod(x[block].shape[k] for k in axes) == self.rows.length:
                return self._total(self._terms(x[block], grad[block], axes, self.working), summed)
            steps, arrays, summary = summarised()
            rows = tuple(slice(None) if k in axes else cut for k, cut in enumerate(block))
            parts = {k: a[rows if k == "temperature" else block] for k, a in arrays.items()}
            parts["out"] = _arguments.empty_like(x[block], self.working)
            steps.finish(parts, summary[rows])
            return self._total(parts["out"], summed)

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
        return norm.forward(out) if kernel.role == "forward" else norm.gradients(out)

    in_c = shortcut(kernel, names, general)
    axis, eps, forward = names.index("axis"), names.index("eps"), kernel.role == "forward"

    def call(*values: Any) -> Any:
        """The C core sums no gradient, and takes a weight to lie along the last axes."""
        last = values[axis] is LAST or (type(values[axis]) is int and values[axis] == -1)
        if forward and last and type(values[eps]) is float:
            return in_c(*values)
        return general(dict(zip(names, values, strict=True)))

    return call
