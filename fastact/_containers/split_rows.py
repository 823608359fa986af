"""The row functions on rows that are split between chunks.

A piece of a row is summarised by its top entry and by sums over its other entries, so that the
summaries merge, and a confident row keeps its small loss and gradient. Merging the pieces'
logsumexps would be simpler, but rounding those costs hundreds of ULP in a probability.

Everything is computed in float64, which is ample for the narrower types. For float64 itself, the
differences and the sums are compensated.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._calls.dtypes import Array, DType, working_type
from .._functions.exponential_units import elu_grad

#: With z an entry, w its partner (a gradient or a weight) and t = e^((z - peak) / temperature):
SUMMARY = np.dtype(
    [
        ("peak", "f8"),  # z of the top entry
        ("partner", "f8"),  # w of the top entry
        ("terms", "f8"),  # the sum of t * _ONE over the others
        ("products", "f8"),  # the sum of t * w over the others
        ("partners", "f8"),  # the sum of w over the others
        ("kept", "f8"),  # 1 if `where` keeps any entry
    ]
)

#: Headroom, so that many underflowing terms still count.
_ONE = 2.0**64
_DEEP = 700.0


class Plan(NamedTuple):
    """The tasks of one call. They see the row's axes as one last axis."""

    name: str
    axes: tuple[int, ...]
    dtype: DType
    options: Mapping[str, Any]

    @property
    def temperature(self) -> float:
        return float(working_type(self.dtype).type(self.options.get("temperature", 1)))

    def _flat(self, block: Any, shape: tuple[int, ...]) -> Array:
        kept = len(shape) - len(self.axes)
        moved = np.moveaxis(np.broadcast_to(block, shape), self.axes, range(kept, len(shape)))
        return moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))

    def _unflat(self, rows: Array, shape: tuple[int, ...]) -> Array:
        whole = rows.reshape(*rows.shape[:-1], *(shape[k] for k in self.axes))
        return np.moveaxis(whole, range(rows.ndim - 1, len(shape)), self.axes)

    def _read(self, blocks: Mapping[str, Any]) -> tuple[Array, Any, Any]:
        """Return (z, w, kept). A dropped entry has z = -inf and w = 0."""
        working = working_type(self.dtype)
        z = np.asarray(next(iter(blocks.values())), self.dtype).astype(working, copy=False)
        if "bias" in blocks:
            z = z + np.asarray(blocks["bias"], working)
        kept = blocks.get("where", True)
        w: Any = None
        if "labels" in blocks:
            w = np.where(blocks["labels"], z, 0)
        elif "b" in blocks:
            w = np.asarray(blocks["b"], working).astype(np.float64)
            kept = kept & (w != 0)
        elif "grad" in blocks and self.name != "logsumexp_backward":
            w = np.asarray(blocks["grad"], self.dtype).astype(np.float64)
        if kept is not True:
            z = np.where(kept, z, 0 if self.name == "softmax_backward_from_output" else -np.inf)
            w = w if w is None else np.where(kept, w, 0)
        if "b" in blocks:
            w = np.where(z == -np.inf, 0, w)
        return z, w, kept

    # Arithmetic

    def _shifted(self, z: Array, peak: Array) -> Array:
        """(z - peak) / temperature, with its limit at an infinite peak."""
        if self.temperature == 1:
            u = z - peak
        else:  # The difference may overflow where the quotient does not.
            half = 0.5 if self.temperature > 1 else 1
            u = (z * np.float64(half) - peak * half) / (self.temperature * half)
        if np.isinf(peak).any():
            u = np.where(z == np.inf, 0, np.where(z == -np.inf, z, u))
        return np.asarray(u)

    def _weigh(self, z: Array, peak: Array, *factors: Any) -> list[Array]:
        """Return t times each factor. A large factor lifts a t that would underflow."""
        t, deep = self._shifted(z, peak), None
        if self.dtype != np.float64:
            _exp_in_place(t)
        else:
            lost = _rounding_error(z, peak, t if self.temperature == 1 else z - peak)
            if self.temperature != 1:
                lost /= self.temperature
            if not t.min(initial=0) >= -_DEEP:
                deep = t < -_DEEP
                t += deep * _DEEP
                lost[~(np.abs(lost) < 1)] = 0
            elif not np.isfinite(lost.sum()):
                lost[~np.isfinite(lost)] = 0
            _exp_in_place(t)
            t += np.multiply(lost, t, out=lost)
        products = [*(t * factor for factor in factors[:-1]), np.multiply(t, factors[-1], out=t)]
        if deep is not None:
            for product in products:
                product *= np.where(deep, math.exp(-_DEEP), 1)
        return products

    def _sum(self, values: Array) -> Any:
        plain = values.sum(-1, keepdims=True)
        if self.dtype != np.float64:
            return plain
        # Rounded to a common grid, the leading parts add up exactly in any order.
        parts = np.abs(values)
        bound = parts.sum(-1, keepdims=True)
        grid = np.ldexp(2.0, np.frexp(bound)[1])
        np.subtract(np.add(values, grid, out=parts), grid, out=parts)
        exact = parts.sum(-1, keepdims=True)
        exact += np.subtract(values, parts, out=parts).sum(-1, keepdims=True)
        return np.where(np.isfinite(exact) & np.isfinite(bound), exact, plain)

    # Summaries

    def _combine(self, z: Array, w: Any, kept: Array, below: Any = None) -> Array:
        """Summarise entries. When they are the tops of pieces, `below` has those summaries."""
        summary = np.zeros((*z.shape[:-1], 1), SUMMARY)
        summary["peak"] = -np.inf
        summary["kept"] = (kept if kept.strides[-1] else kept[..., :1]).any(-1, keepdims=True)
        if not z.shape[-1]:
            return summary
        top = z.argmax(-1, keepdims=True)  # A NaN counts as the largest.
        peak = summary["peak"] = np.take_along_axis(z, top, -1).astype(np.float64)
        own = {"terms": _ONE} if w is None else {"terms": _ONE, "products": w}
        if below is not None:
            own = {field: below[field] + value for field, value in own.items()}
        sums = dict(zip(own, self._weigh(z, peak, *own.values()), strict=True))
        if w is not None:
            summary["partner"] = np.take_along_axis(w, top, -1)
            sums["partners"] = w.copy() if below is None else w + below["partners"]
        for field, values in sums.items():
            under_top = 0 if below is None else np.take_along_axis(below[field], top, -1)
            np.put_along_axis(values, top, under_top, -1)
            summary[field] = self._sum(values)
        return summary

    def _row_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(1 if k in self.axes else n for k, n in enumerate(shape))

    @np.errstate(all="ignore")
    def summarise(self, blocks: Mapping[str, Any]) -> Array:
        for name, block in blocks.items():
            if np.ma.isMaskedArray(block):  # Declared masks are taken off before the graph is made.
                raise TypeError(
                    f"{name} has masked chunks, but its meta is not a masked array; "
                    f"pass dask.array.ma.masked_array({name})"
                )
        shape = np.broadcast_shapes(*map(np.shape, blocks.values()))
        z, w, kept = self._read(blocks)
        if self.name == "softmax_backward_from_output":
            w = z * w
        flat: list[Any] = [v if v is None else self._flat(v, shape) for v in (z, w, kept)]
        return self._unflat(self._combine(*flat), self._row_shape(shape))

    @np.errstate(all="ignore")
    def merge(self, summaries: Array, axis: Any, keepdims: bool) -> Array:
        flat = self._flat(summaries, summaries.shape)
        merged = self._combine(flat["peak"], flat["partner"], flat["kept"], flat)
        return self._unflat(merged, self._row_shape(summaries.shape))

    # Results

    def _rest(self, total: Array) -> Array:
        """The sum of t but the top one: 0 for an emptied row, and NaN for a row with no limit."""
        peak, rest = total["peak"], total["terms"] / _ONE
        undefined = (peak == -np.inf) | ((peak == np.inf) & (rest > 0)) | np.isnan(peak)
        return np.where(total["kept"] == 0, 0, np.where(undefined, np.nan, rest))

    @np.errstate(all="ignore")
    def per_row(self, position: int, blocks: Mapping[str, Any]) -> Array:
        total = blocks["total"]
        peak = total["peak"]
        if self.name == "softmax_cross_entropy":
            picked = total["partner"] + total["partners"]
            result = np.log1p(self._rest(total)) - self._shifted(picked, peak)
        elif self.options.get("weighted"):
            weighted = np.where(np.isnan(peak), peak, total["partner"] + total["products"])
            size = np.abs(weighted) if self.options["return_sign"] else weighted
            result = np.sign(weighted) if position else peak / self.temperature + np.log(size)
        else:
            result = peak / self.temperature + np.log1p(total["terms"] / _ONE)
            if position and self.name == "logsumexp":
                result = np.where(np.isnan(result), result, result > -np.inf)
        return np.asarray(result, self.dtype)

    @np.errstate(all="ignore")
    def entries(self, blocks: Mapping[str, Any]) -> Array:
        shape = np.broadcast_shapes(*map(np.shape, blocks.values()))
        z, w, _ = self._read(blocks)
        result = self._entries(np.broadcast_to(z, shape), w, blocks)
        if "backward" in self.name:
            result /= self.temperature
        return np.asarray(result, self.dtype)

    def _entries(self, z: Array, w: Any, blocks: Mapping[str, Any]) -> Any:
        total = blocks["total"]
        peak, top, others = total["peak"], total["partner"], total["partners"]
        if self.name == "softmax_backward_from_output":
            return z * ((w - top) - others)
        if self.name == "log_softmax_backward_from_output":
            z = z.astype(np.float64)
            return _minus_share(w, np.exp(z), -np.expm1(z), top, others)
        rest = self._rest(total)
        if self.name == "log_softmax":
            return self._shifted(z, peak) - np.log1p(rest)
        grad = np.asarray(blocks.get("grad", 1), working_type(self.dtype))
        if self.name == "logsumexp_backward":
            weight, whole = (1, 1 + rest) if w is None else (w, top + total["products"] + 0 * rest)
            share = self._weigh(z, peak, weight)[0] / whole
            return np.where(peak == -np.inf, 0, share * grad)
        (p,) = self._weigh(z, peak, 1)
        if self.name == "softmax_cross_entropy_backward":
            return np.where(blocks["labels"], (p - 1) - rest, p) / (1 + rest) * grad
        p /= 1 + rest
        if self.name == "softmax_backward":
            return p * (((w - top) + (w * rest - total["products"])) / (1 + rest))
        if self.name == "log_softmax_backward":
            return _minus_share(w, p, rest / (1 + rest), top, others)
        return p


def _exp_in_place(u: Array) -> None:
    """For u <= 0, where it is elu's derivative. np.exp is scalar on most CPUs."""
    elu_grad(u, out=u)


def _rounding_error(a: Array, b: Array, difference: Array) -> Array:
    """(a - b) - difference, exactly."""
    part = difference - a
    error = part - difference
    error += a
    part += b
    error -= part
    return np.asarray(error)


def _minus_share(grad: Array, p: Array, complement: Array, top: Array, others: Array) -> Array:
    """grad - p * (sum of grad). `complement` is 1 - p, and need only be right where p > 1/2."""
    whole = top + others
    confident = complement * whole + ((grad - top) - others)
    return np.asarray(np.where(p > 0.5, confident, grad - p * whole))
