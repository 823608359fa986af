"""The irregular loops on Dask arrays. A task sees whole rows, segments or sums."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from .._calls import segment_call
from .loop_call import SEGMENT, LoopCall


class _Drawn(np.random.Generator):
    """Hands out numbers that were drawn for the whole array, so that chunks change no draw."""

    def __init__(self, uniforms: Any) -> None:
        super().__init__(np.random.PCG64(0))
        self.uniforms = np.ravel(uniforms)

    def random(self, *size: Any, **options: Any) -> Any:
        return self.uniforms


def _on_blocks(call: LoopCall, position: int, names: tuple[str, ...], *blocks: Any) -> Any:
    arrays = dict(zip(names, blocks, strict=True))
    if "rng" in arrays:
        arrays["rng"] = _Drawn(arrays["rng"])
    return np.asanyarray(call.run(arrays)[position])


def _one_element(value: Any) -> Any:
    if isinstance(value, da.Array):
        return np.ones_like(value._meta, shape=(1,) * value.ndim)
    return np.ones_like(value, shape=(1,) * np.ndim(value)) if np.ndim(value) else value


def _count_segments(call: LoopCall) -> int:
    """Lazy ids are computed for this, unless the count is given."""
    ids, offsets = map(call.arrays.get, call.function.takes)
    count = call.options["num_segments"]
    if isinstance(offsets, da.Array):
        return len(offsets) - 1
    if isinstance(ids, da.Array) and (count is not None or not call.function.reduces):
        return int(count or 0)
    ids = ids if ids is None else np.ma.filled(da.compute(ids)[0], 0)
    return segment_call.grouping_of(np.shape(call.arrays["x"]), ids, offsets, count).segments


def handle(call: LoopCall) -> Sequence[Any]:
    arrays = {
        k: v if isinstance(v, da.Array) or not np.ndim(v) else np.asanyarray(v)
        for k, v in call.arrays.items()
    }
    axes = call.axes({name: np.shape(value) for name, value in arrays.items()})
    examples, keys = replace(call, arrays=arrays).rehearse(_one_element), dict(axes.arrays)
    lengths: dict[Hashable, int] = {}
    if call.function.kind == "segment":
        lengths[SEGMENT] = _count_segments(call)
    for name, value in arrays.items():
        for key, length in zip(keys[name], np.shape(value), strict=True):
            if lengths.setdefault(key, length) == 1 and key != SEGMENT:
                lengths[key] = length
            elif length not in (1, lengths[key]):
                raise ValueError(f"{name} has shape {value.shape}, which does not fit the others'")
    options = dict(call.options)
    if "rng" in options:
        keys["rng"] = axes.results[0]
        shape = [lengths[key] for key in keys["rng"]]
        arrays["rng"] = np.random.default_rng(options.pop("rng")).random(shape)

    arguments: list[Any] = []
    for name, value in arrays.items():
        if isinstance(value, da.Array) or np.ndim(value):
            value = (
                value if isinstance(value, da.Array) else da.from_array(value, -1, asarray=False)
            )
            whole = {k: -1 for k, key in enumerate(keys[name]) if key in axes.whole}
            arguments += value.rechunk(whole), tuple(map(str, keys[name]))
        else:
            arguments += value, None
    bare = replace(call, arrays={}, options=options)
    return [
        da.blockwise(
            functools.partial(_on_blocks, bare, position, tuple(arrays)),
            tuple(map(str, own)),
            *arguments,
            new_axes={SEGMENT: lengths[SEGMENT]} if SEGMENT in own else None,
            concatenate=True,
            meta=np.empty_like(example, shape=(0,) * len(own)),
            token=call.name,
        )
        for position, (own, example) in enumerate(zip(axes.results, examples, strict=True))
    ]
