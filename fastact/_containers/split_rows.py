"""The tasks for rows that are split between chunks: summarise, merge and finish."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._backends.row_steps import Steps
from .._calls import arguments as _arguments
from .._calls.dtypes import Array, DType, working_type
from .._calls.geometry import Geometry
from .._calls.row_call import RowCall
from .._catalogue import ROW_KERNELS


class Tasks(NamedTuple):
    """They take matching chunks by name. An array with a value per row has the row's axes, as 1.

    With labels, the chunk under the number of each of the row's axes holds its positions there.
    """

    name: str
    options: Mapping[str, Any]
    rows: Geometry
    steps: Steps
    summary_type: DType
    #: If x is the only array: the temperature, which was checked when the graph was made.
    temperature: Array | None

    @staticmethod
    def of(example: RowCall, options: Mapping[str, Any], rows: Geometry) -> "Tasks":
        steps, working = example.steps(), working_type(example.dtype)
        fields = [(name, working) for name in ("temperature", "picked")]
        summary_type = np.dtype([("slots", working, (steps.slots,)), *fields, ("count", np.int64)])
        temperature = example.operands["temperature"]
        alone = example.operands.keys() == {"x", "temperature"} and not temperature.ndim
        return Tasks(
            example.kernel.name, options, rows, steps, summary_type, temperature if alone else None
        )

    def _operands(self, chunks: Mapping[Any, Any]) -> dict[str, Array]:
        kernel = ROW_KERNELS[self.name]
        given = {
            name: chunks[name] for name in kernel.arrays if name in chunks and name != "labels"
        }
        for name, chunk in given.items():
            if np.ma.isMaskedArray(chunk):  # Declared masks are taken off before the graph is made.
                raise TypeError(
                    f"{name} has masked chunks, but its meta is not a masked array; "
                    f"pass dask.array.ma.masked_array({name})"
                )
        x = next(iter(given.values()))
        if self.temperature is not None and type(x) is np.ndarray:
            shape = Geometry(x.shape, self.rows.axes).row_shape()
            return {"x": x, "temperature": np.broadcast_to(self.temperature, shape)}
        options = {"axis": self.rows.axes, "keepdims": True}
        return RowCall(kernel, {**self.options, **given, **options}).spread()

    def _labelled(self, chunks: Mapping[Any, Any], x: Array) -> tuple[tuple[Array, ...], Array]:
        """Return the index of an entry in each row of the chunk, and where that has the label."""
        own = Geometry(x.shape, self.rows.axes)
        labels = np.broadcast_to(self.rows.check_labels(chunks["labels"]), own.row_shape())
        positions = {k: at - chunks[k].flat[0] for k, at in self.rows.locate(labels).items()}
        inside = np.logical_and.reduce(
            [(at >= 0) & (at < x.shape[k]) for k, at in positions.items()]
        )
        return own.entries_at({k: at * inside for k, at in positions.items()}), inside

    def summarise(self, chunks: Mapping[Any, Any]) -> Array:
        operands = self._operands(chunks)
        summary = np.zeros(operands["temperature"].shape, self.summary_type)
        summary["slots"] = self.steps.summarise(operands)
        summary["temperature"] = operands["temperature"]
        if ROW_KERNELS[self.name].counts:
            summary["count"] = operands["row_grad"]
        if "labels" in chunks:
            index, inside = self._labelled(chunks, operands["x"])
            np.copyto(
                summary["picked"],
                _arguments.clean(operands["x"][index], self.steps.dtype),
                "unsafe",
                inside,
            )
        return summary

    @np.errstate(all="ignore")
    def merge(self, summaries: Array, axis: Any, keepdims: bool) -> Array:
        axes, shape = self.rows.axes, Geometry(summaries.shape, self.rows.axes).row_shape()
        parts = np.moveaxis(summaries, axes, range(len(axes))).reshape(
            Geometry(summaries.shape, axes).length, *shape
        )
        merged: Array = parts[0].copy()
        merged["slots"] = self.steps.merge(list(parts["slots"]), merged["temperature"])
        merged["picked"] = parts["picked"].sum(0)  # All but one are 0.
        merged["count"] = parts["count"].sum(0)
        return merged

    def _finish(self, total: Array, operands: Mapping[str, Array]) -> None:
        shape = next(iter(operands.values())).shape
        total = np.broadcast_to(total, Geometry(shape, self.rows.axes).row_shape())
        known = {name: total[name] for name in ("temperature", "picked")}
        if ROW_KERNELS[self.name].counts:
            known["row_grad"] = total["count"].astype(total["picked"].dtype)
        self.steps.finish(known | dict(operands), total["slots"])

    def per_row(self, operand: str, chunks: Mapping[Any, Any]) -> Array:
        result = np.empty(chunks["total"].shape, self.steps.dtype)
        self._finish(chunks["total"], {operand: result})
        return result

    def entries(self, chunks: Mapping[Any, Any]) -> Array:
        operands = self._operands(chunks)
        out = operands["out"] = _arguments.empty_like(operands["x"], self.steps.dtype)
        if "labels" in chunks:
            operands["sign"] = np.empty(operands["temperature"].shape, out.dtype)
        self._finish(chunks["total"], operands)
        if "labels" in chunks:
            index, inside = self._labelled(chunks, out)
            out[index] = np.where(inside, operands["sign"], out[index])
        return out
