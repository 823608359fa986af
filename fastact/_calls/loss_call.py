"""The cross entropy with its options. They make a target for each entry, a block at a time."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._backends.cutting import cuts
from .._catalogue import ROW_KERNELS, TARGET_LOSS
from . import arguments as _arguments
from . import dtypes as _dtypes
from . import loss_options, routes
from .dtypes import FLOAT64, Array
from .geometry import Geometry
from .row_call import RowCall, deliver, parameters_of, shortcut
from .row_options import COMPANIONS, read_temperature

#: The targets of one block stay in the second cache.
_BLOCK_BYTES = 1 << 19

_OPERANDS = ("x", "b", "row_grad", "axis", "where", "temperature", "out", "pair")
_target_loss = shortcut(
    ROW_KERNELS[TARGET_LOSS.name],
    _OPERANDS,
    lambda given: RowCall(ROW_KERNELS[TARGET_LOSS.name], given).run(given["out"]),
)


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
            factor = np.where(factor == 0, 0, factor.astype(FLOAT64) / divisor)
        factor = np.full(self.row_shape, factor, working)
        if self.live is not True:
            factor = np.where(self.live, factor, working.type(0))

        gradient = self._room(out) if wants_gradient else None
        losses = np.zeros(self.row_shape, working)
        if math.prod(rows.shape):
            self._fill(factor, losses, gradient)
        if out is not None:
            gradient = out if np.may_share_memory(gradient, out) else deliver(gradient, out)
        elif gradient is not None:
            gradient = gradient if gradient.ndim else gradient[()]
        loss = losses.squeeze(rows.axes) if self.reduction == "none" else _total(losses) / divisor
        return np.asarray(loss).astype(self.dtype, copy=False)[()], gradient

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

    def _blocks(self, arrays: Mapping[str, Any], most: int) -> Iterator[dict[str, Array]]:
        """Yield the parts for at most so many rows, with the classes on the last axes."""
        rows = self.rows
        strides = _spread(self.entries["logits"], rows.shape).strides
        others = sorted(set(range(rows.ndim)) - set(rows.axes), key=lambda k: -abs(strides[k]))
        views, order = {}, (*others, *rows.axes)
        for name, array in arrays.items():
            whole = name in self.entries or name == "gradient"
            view = _spread(array, rows.shape if whole else self.row_shape).transpose(order)[None]
            views[name] = (view if rows.axes else view[..., None]) if whole else view
        whole_call = most == math.prod(self.row_shape)
        for cut in [...] if whole_call else cuts((1, *(rows.shape[k] for k in others)), most):
            yield {name: view[cut] for name, view in views.items()}

    def _fill(self, factor: Array, losses: Array, gradient: Array | None) -> None:
        rows, working = self.rows, self.working
        arrays: dict[str, Any] = {**self.entries, "factor": factor, "losses": losses}
        if gradient is not None:
            arrays["gradient"] = gradient
        if self.temperature.ndim:
            arrays["temperature"] = self.temperature
        even = np.asarray(self.smoothing / np.maximum(self.classes, 1), working)
        if even.ndim and self.smoothing:
            arrays["even"] = even
        if self.labels is not None:
            arrays |= {"class": self.labels, "share": self.shares * (1 - self.smoothing)}
            if "where" in arrays:
                at_label = rows.entries_at(rows.locate(self.labels))
                arrays["lost"] = self.live & ~_spread(arrays["where"], rows.shape)[at_label]
        most = min(losses.size, max(1, _BLOCK_BYTES // working.itemsize // rows.length))
        logits = _spread(arrays["logits"], rows.shape)
        steps = [(abs(s), k) for k, s in enumerate(logits.strides) if s and rows.shape[k] > 1]
        targets = _Targets(self, most, across=bool(steps) and min(steps)[1] not in rows.axes)
        if self.labels is not None and "even" not in arrays:
            targets.table[...] = self.weight * even.flat[0]

        rank = max(1, len(rows.axes))
        for block in self._blocks(arrays, most):
            x = _arguments.clean(_arguments.clean(block["logits"], self.dtype), working)
            where, out = block.get("where"), block.get("gradient")
            shape = x.shape[: x.ndim - rank]
            t = targets.of(block, x.shape, block.get("even", even.flat[0]))
            if lost := "lost" in block and block["lost"].any():  # Such a label has p = 0.
                hole = targets.at_labels(block["lost"]).reshape(x.shape)
                x, where = np.where(hole, -np.inf, x), where | hole
            direct = out is not None and out.dtype == working
            temperature = block.get("temperature")
            pull, loss = _target_loss(
                x,
                t,
                block["factor"].reshape(shape),
                tuple(range(-rank, 0)),
                where,
                float(self.temperature)
                if temperature is None
                else temperature.reshape(*shape, *[1] * rank),
                out if direct else None,
                True,
            )
            block["losses"][...] = loss.reshape(block["losses"].shape)
            if lost:
                pull[hole] = 0
            if out is not None and not direct:
                out[...] = pull


class _Targets:
    """weight * ((1 - smoothing) * labels + even), in a table that is laid out as the logits are."""

    def __init__(self, call: LossCall, rows: int, across: bool) -> None:
        length = call.rows.length
        self.call, self.flat = call, np.empty(rows * length, call.working)
        self.table = self.flat.reshape(rows, length, order="F" if across else "C")
        self.starts, self.step = (
            (np.arange(rows), rows) if across else (np.arange(0, rows * length, length), 1)
        )
        #: Where the last block had its labels, and what the table held there before.
        self.places, self.before = self.starts[:0], self.flat[:0]

    def of(self, block: Mapping[str, Array], shape: tuple[int, ...], even: Any) -> Array:
        call, table = self.call, self.table[: block["losses"].size]
        targets, even = table.reshape(shape), even.reshape(-1, 1)
        if "labels" in block:
            if not call.smoothing and (call.weight == 1).all():
                return _arguments.clean(block["labels"], call.working)
            np.multiply(block["labels"], 1 - call.smoothing, out=targets, dtype=call.working)
            table += even
            table *= call.weight
            return targets
        if "even" in block:
            np.multiply(even, call.weight, out=table)
        else:
            self.flat[self.places] = self.before
        classes = block["class"].reshape(-1)
        self.places = self.starts[: len(table)] + (
            classes * self.step if self.step > 1 else classes
        )
        self.before = self.flat.take(self.places)
        spread = self.before * ~block["lost"].reshape(-1) if "lost" in block else self.before
        self.flat[self.places] = spread + block["share"].reshape(-1)
        return targets

    def at_labels(self, flags: Array) -> Array:
        """Return a table that has each row's flag at its label."""
        table = np.zeros_like(self.table, bool)
        table.ravel("K")[self.places] = flags.reshape(-1)
        return table[: flags.size]


def _spread(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _total(values: Array) -> Any:
    """In float64 and in C order, so that nothing but the values has a say in its bits."""
    return np.add.reduce(values.astype(FLOAT64, "C", copy=False).reshape(-1))


def loss_call(function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    """Make any call of the loss or its backward pass. `given` has every argument, by name."""
    kernel, out = ROW_KERNELS[function.__name__], given["out"]
    forward = kernel.role == "forward"
    if forward and out is not None and not given["return_grad"]:
        raise TypeError("out takes the gradient, so it needs return_grad=True")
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
