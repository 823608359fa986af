"""The cross entropy with its options, as the operands of TARGET_LOSS.

csrc/python/losses.h does the same for the usual calls, to the same bits.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._backends.compiling import no_fork
from .._backends.cutting import cuts
from .._catalogue import PER_ENTRY, ROW_KERNELS, TARGET_LOSS
from . import arguments as _arguments
from . import dtypes as _dtypes
from . import loss_options, routes, sum_order
from .dtypes import FLOAT64, Array
from .geometry import Geometry
from .row_call import RowCall, deliver, parameters_of, shortcut
from .row_options import COMPANIONS, read_temperature

#: The targets of one block stay in the second cache.
_BLOCK_BYTES = 1 << 19
#: The arguments whose roles in the shortcut have other names.
_ROLES = {"logits": "x", "weight": "class_weights", "return_grad": "pair"}


class LossCall:
    """The arguments of one call. Those with a value per row have the row's axes, as 1."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        (logits,), self.dtype = _arguments.as_data({"logits": given["logits"]})
        if given.get("dtype") is not None:
            self.dtype = _dtypes.requested(given["dtype"])
        self.working = working = _dtypes.working_type(self.dtype)
        self.temperature = read_temperature(given["temperature"], working)
        self.entries = {"logits": np.asarray(logits)}
        if given.get("where") is not None:
            self.entries["where"] = COMPANIONS["where"](given["where"], working)
        rows = Geometry.of({**self.entries, "temperature": self.temperature}, given["axis"])
        self.rows, self.reduction = rows, loss_options.read_reduction(given["reduction"])
        self.row_shape = rows.row_shape()
        self.smoothing = loss_options.read_smoothing(given["label_smoothing"])
        self.weight = loss_options.read_weight(given.get("weight"), rows, working)

        #: How many classes each row has, and whether it counts at all.
        self.classes: Any = rows.count(self.entries.get("where"))
        self.live: Any = self.classes > 0
        self.labels: Array | None = None
        labels = np.asarray(_arguments.read(given["labels"], "labels"))
        ignored = loss_options.read_ignored(given["ignore_index"])
        if not loss_options.are_probabilities(labels, logits):
            self.labels = rows.per_row(rows.check_labels(labels, ignored), "labels")
            if ignored is not None:
                self.live = self.live & rows.per_row(labels != ignored, "labels")
        elif labels.shape != logits.shape:
            raise ValueError(
                f"labels has shape {labels.shape}, but probabilities need {logits.shape}, as logits"
            )
        elif ignored is not None and ignored >= 0:
            raise ValueError("ignore_index names a class, but labels holds probabilities")
        else:
            self.entries["labels"] = labels

    @functools.cached_property
    def shares(self) -> Array:
        """What each row adds to the divisor of the mean."""
        shares = np.ones(self.row_shape, self.working)
        if self.labels is not None and self.rows.length:
            self.weight.take(self.labels, out=shares, mode="clip")
        if self.live is not True:
            shares *= self.live
        return shares

    @np.errstate(all="ignore")
    def run(self, grad: Any, out: Any, wants_gradient: bool) -> tuple[Any, Any]:
        """Return the loss, and the gradient of its sum when that is weighted by `grad`."""
        rows, working = self.rows, self.working
        grad = np.asarray(_arguments.as_array(grad, "grad"))
        if self.reduction != "none" and grad.size != 1:
            raise ValueError(f"grad has shape {grad.shape}, but the {self.reduction} is one number")
        divisor = _total(self.shares) if self.reduction == "mean" else 1
        single = self.reduction != "none" or not grad.ndim
        factor = grad.reshape(()) if single else rows.per_row(grad, "grad")
        if wants_gradient and self.reduction == "mean":
            limits, size = np.finfo(working), abs(factor.astype(FLOAT64) / divisor)
            if self.labels is not None and factor and not limits.tiny <= size <= limits.max:
                # A mean is the same with all weights scaled, and this brings grad / divisor back.
                divisor, exponent = np.frexp(divisor / 2)
                self.weight = np.ldexp(self.weight.astype(FLOAT64), -exponent)
                divisor *= 2
            factor = np.where(factor == 0, 0, factor.astype(FLOAT64) / divisor)
        factor = np.array(factor, working)  # A copy, because `out` may overlap it.
        gradient = self._room(out) if wants_gradient else None
        losses = np.zeros(self.row_shape, working)
        if math.prod(rows.shape):
            self._fill(factor, losses, gradient)
        if out is not None:
            gradient = out if np.may_share_memory(gradient, out) else deliver(gradient, out)
        elif gradient is not None:
            gradient = gradient if gradient.ndim else gradient[()]
        loss = losses.squeeze(rows.axes) if self.reduction == "none" else _total(losses) / divisor
        return np.asarray(loss, working).astype(self.dtype, copy=False)[()], gradient

    def _room(self, out: Any) -> Array:
        """Return `out`, if writing a block of it leaves the inputs' later blocks as they are."""
        shape = self.rows.shape
        if out is not None:
            _arguments.check_out(out, shape, self.dtype)
            room = np.asarray(out)
            entries = (_spread(array, shape) for array in self.entries.values())
            inputs = [array for array in entries if not _arguments.coincide(array, room)]
            inputs += self.temperature, self.weight, np.asarray(self.labels)
            if room.dtype == self.dtype and not any(np.may_share_memory(a, room) for a in inputs):
                return room
        return _arguments.empty_like(_spread(self.entries["logits"], shape), self.dtype)

    def _fill(self, factor: Array, losses: Array, gradient: Array | None) -> None:
        given = {"x": self.entries["logits"], "where": self.entries.get("where"), "out": gradient}
        given |= {"temperature": self.temperature, "row_grad": factor, "result": losses}
        arrays = {
            name: _spread(array, self.rows.shape if name in PER_ENTRY else self.row_shape)
            for name, array in given.items()
            if array is not None
        }
        if self.labels is not None:
            self._against_labels(self.labels, arrays)
            return
        arrays["row_grad"] = np.where(self.live, arrays["row_grad"], 0)
        arrays["b"] = _spread(self.entries["labels"], self.rows.shape)
        plain = not self.smoothing and (self.weight == 1).all()
        for block in [arrays] if plain else self._weighed_blocks(arrays):
            self._run(block)

    def _run(self, arrays: Mapping[str, Array]) -> None:
        with no_fork():
            from .._backends.row_steps import Steps, choose_program

        operands = {name.replace("picked", "labels") for name in arrays}
        Steps(choose_program(TARGET_LOSS.name, operands), self.rows.axes, self.dtype).run(arrays)

    def _against_labels(self, labels: Array, arrays: dict[str, Array]) -> None:
        rows, weight = self.rows, self.weight.astype(FLOAT64)
        spread = (weight * (self.smoothing / rows.length)).astype(self.working)
        if self.smoothing:
            arrays["b"] = _spread(rows.per_class(spread), rows.shape)
        shares = arrays["shares"] = np.empty((*self.row_shape, 3), self.working)
        shares[..., 0] = (weight * (1 - self.smoothing)).take(labels)
        shares[..., 1] = self.live * (rows.length / np.maximum(self.classes, 1))
        shares[..., 2] = spread.take(labels)

        index = rows.entries_at(rows.locate(labels))
        kept = arrays["where"][index] if "where" in arrays else True
        picked = _arguments.clean(np.array(arrays["x"][index]), self.dtype)
        arrays["picked"] = np.where(kept, picked, self.dtype.type(-np.inf))
        if "out" in arrays:
            arrays["sign"] = np.empty(self.row_shape, self.dtype)
        self._run(arrays)
        if "out" in arrays:
            arrays["out"][index] = np.where(kept, arrays["sign"], arrays["out"][index])

    def _weighed_blocks(self, arrays: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
        """Yield some rows at a time, with weight * ((1 - smoothing) * b + even) in place of b."""
        rows, working, strides = self.rows, self.working, arrays["x"].strides
        even = np.asarray(self.smoothing / np.maximum(self.classes, 1), working)
        even, weight = _spread(even, self.row_shape), rows.per_class(self.weight)
        others = sorted(set(range(rows.ndim)) - set(rows.axes), key=lambda k: -abs(strides[k]))
        most = max(1, _BLOCK_BYTES // working.itemsize // rows.length)
        for cut in cuts((1, *(rows.shape[k] for k in others)), most):
            spans = (at if isinstance(at, slice) else slice(at, at + 1) for at in cut[1:])
            parts = dict(zip(others, spans, strict=False))
            index: Any = (*(parts.get(k, slice(None)) for k in range(rows.ndim)), ...)
            block = {name: array[index] for name, array in arrays.items()}
            targets = np.multiply(block["b"], 1 - self.smoothing, dtype=working)
            targets += even[index]
            targets *= weight
            yield block | {"b": targets}


def _spread(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _total(values: Array) -> Any:
    """In float64 and in C order, with compensation."""
    return sum_order.total([values.astype(FLOAT64, "C", copy=False).reshape(-1, 1)], 1, 1)[0]


def loss_call(function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    """Make any call of the loss or its backward pass. `given` has every argument, by name."""
    kernel, out = ROW_KERNELS[function.__name__], given["out"]
    forward = kernel.role == "forward"
    if forward and out is not None and not given["return_grad"]:
        raise TypeError("out takes the gradient, so it needs return_grad=True")
    given = given if forward else {**given, "return_grad": False}
    if route := routes.find(*[given[name] for name in kernel.arguments], out, dim=given["dim"]):
        return route.rows(function, *[given[name] for name in parameters_of(function)])
    if loss_options.is_plain(given):
        return RowCall(kernel, given).run(out)
    if not forward:
        return LossCall(given).run(given["grad"], out, True)[1]
    results = LossCall(given).run(1.0, out, bool(given["return_grad"]))
    return results if given["return_grad"] else results[0]


def plain_call(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
    """Return what takes these arguments, in order, when all the others have their defaults."""
    return shortcut(
        ROW_KERNELS[function.__name__],
        names,
        lambda given: loss_call(function, {**(function.__kwdefaults__ or {}), **given}),
    )


def full_call(function: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """Return what takes the grad, and then the forward pass's arguments, `names`.

    It returns what the forward pass does, with the gradient weighted by that grad.
    """

    def general(given: dict[str, Any]) -> Any:
        result = loss_call(function, dict(zip(("grad", *names), given.values(), strict=True)))
        return result if ROW_KERNELS[function.__name__].role == "forward" else (None, result)

    roles = ("row_grad", *(_ROLES.get(name, name) for name in names))
    public = ROW_KERNELS[function.__name__], ("", *names)
    return shortcut(ROW_KERNELS[TARGET_LOSS.name], roles, general, public)
