"""xarray's DataArrays, Variables and Datasets. Arguments are matched by dimension name."""

import copy
import operator
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from .._calls.geometry import normalise_axes
from .call import Call
from .loop_call import SEGMENT, LoopCall, labels_by_key

_NAMED = (xr.DataArray, xr.Variable)


def handle(call: Call) -> Sequence[Any]:
    call.require_numpy_out()
    if any(isinstance(value, xr.Dataset) for value in call.arrays.values()):
        return _by_variable(call)
    named = {k: v for k, v in call.arrays.items() if isinstance(v, _NAMED)}
    first = named[call.subject] if call.subject in named else next(iter(named.values()))
    if isinstance(call, LoopCall) and not call.has_rows:
        return _by_keys(call, named, first)
    dims = tuple(dict.fromkeys(d for value in (first, *named.values()) for d in value.dims))
    for name, value in call.arrays.items():
        if name not in named and np.ndim(value) > len(dims):
            raise ValueError(f"{name} has axes beyond {dims}; make it a DataArray to name them")
    along = _row_dims(call, first, dims) if call.options else ()
    row_dims = tuple(d for d in dims if call.keepdims or d not in along)
    coords = _coords(call, named, along)

    arrays = call.arrays | {
        name: _data(name, value, row_dims if call.takes_per_row(name) else dims)
        for name, value in named.items()
    }
    options: dict[str, Any] = {}
    if call.options:
        axes = tuple(map(dims.index, along))
        options = {"axis": axes[0] if call.halves and len(axes) == 1 else axes, "dim": None}

    def wrap(position: int, result: Any) -> Any:
        if call.summed or call.model(position) != call.subject:
            return _like_operand(result, call.arrays[call.model(position)], dims)
        per_row = call.returns_per_row(position)
        if len(named) == 1 and not per_row and result.shape == first.shape:
            return _like(first, result)
        attrs, own_dims = copy.deepcopy(first.attrs), row_dims if per_row else dims
        own_dims = () if call.returns_total(position) else own_dims
        if isinstance(first, xr.Variable) and coords is None:
            return xr.Variable(own_dims, result, attrs)
        own = coords if coords is not None else first.coords.to_dataset()
        if per_row:
            own = own.drop_dims(dims if call.returns_total(position) else along, errors="ignore")
        elif call.name == "glu":
            own = own.isel({along[0]: slice(result.shape[axes[0]])}, missing_dims="ignore")
        labelled = xr.DataArray(result, own.coords, own_dims, attrs=attrs)
        labelled.name = getattr(first, "name", None)  # The constructor takes Dask's key for None.
        return labelled

    return call.wrap(call.run(arrays, **options), wrap)


def _by_keys(call: LoopCall, named: dict[str, Any], first: Any) -> list[Any]:
    """These functions go by position, so the names and the labels of matching axes must agree."""
    arrays = call.arrays | {name: value.data for name, value in named.items()}
    axes = call.axes({name: np.shape(value) for name, value in arrays.items()})
    own = {name: value.dims for name, value in named.items()}
    dims = {SEGMENT: SEGMENT} | labels_by_key(
        axes, own, operator.eq, "use .transpose() or .rename()"
    )
    indexes = {k: list(map(getattr(v, "indexes", {}).get, v.dims)) for k, v in named.items()}
    labels_by_key(axes, indexes, lambda a, b: a.equals(b), "use xarray.align")
    for keys in axes.results:
        if not dims.keys() >= set(keys) or len({dims[key] for key in keys}) < len(keys):
            raise ValueError(
                f"the result of {call.name} needs a name of its own for each axis; "
                "pass DataArrays with such names, or their .values"
            )

    def wrap(position: int, result: Any) -> Any:
        keys, model = axes.results[position], named.get(call.model(position), first)
        variable = xr.Variable([dims[key] for key in keys], result, copy.deepcopy(model.attrs))
        coords: dict[Hashable, Any] = {}
        for name, value in named.items():
            kept = {dims[key] for key in axes.arrays[name] if key in keys}
            for label, coord in getattr(value, "coords", {}).items():
                if kept >= set(coord.dims) and coord.sizes.items() <= variable.sizes.items():
                    coords.setdefault(label, coord.variable)
        if not any(isinstance(value, xr.DataArray) for value in named.values()):
            return variable
        labelled = xr.DataArray(variable, coords)
        labelled.name = getattr(model, "name", None)
        return labelled

    return call.wrap(call.run(arrays), wrap)


def _by_variable(call: Call) -> list[Any]:
    if call.outs:
        raise TypeError("out cannot be used with a Dataset")
    sets = {k: v for k, v in call.arrays.items() if isinstance(v, xr.Dataset)}
    first = next(iter(sets.values()))
    if any(set(each.data_vars) != set(first.data_vars) for each in sets.values()):
        raise ValueError(f"{' and '.join(sets)} must have the same data variables")
    if not first.data_vars:
        raise ValueError(f"{next(iter(sets))} is a Dataset with no data variables")
    results = [
        handle(replace(call, arrays=call.arrays | {k: v[variable] for k, v in sets.items()}))
        for variable in first.data_vars
    ]
    return [_dataset_like(first, each) for each in zip(*results, strict=True)]


def _dataset_like(model: Any, arrays: Sequence[Any]) -> Any:
    """A Dataset may have coordinates that belong to none of its variables."""
    variables = dict(zip(model.data_vars, arrays, strict=True))
    result = xr.Dataset(variables, attrs=copy.deepcopy(model.attrs))
    used = {dim for variable in model.data_vars.values() for dim in variable.dims}
    changed = [dim for dim in used if result.sizes.get(dim) != model.sizes[dim]]
    coords = model.coords.to_dataset().drop_dims(changed, errors="ignore")
    return result.assign_coords(coords.drop_vars(result.coords, errors="ignore").copy().coords)


def _row_dims(call: Call, first: Any, dims: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """A number counts the dimensions of the first array, whatever the others add to them."""
    axis, dim = call.options["axis"], call.options.get("dim")
    if dim is None and axis is not None:
        return tuple(first.dims[k] for k in normalise_axes(axis, first.ndim))
    if axis not in (-1, None):
        raise ValueError("pass either dim or axis, not both")
    if dim is None or dim is ...:
        return dims
    along = tuple(dim) if isinstance(dim, list | tuple) and dim not in dims else (dim,)
    if not set(along) <= set(dims) or len(set(along)) < len(along):
        raise ValueError(f"dim must name distinct dimensions among {dims}, not {dim!r}")
    return along


def _coords(call: Call, named: dict[str, Any], along: tuple[Hashable, ...]) -> Any:
    """Check that several arrays agree, and return a Dataset of all their coordinates."""
    if len(named) == 1:
        return None
    sizes: dict[Hashable, int] = {}
    sets = []
    for name, value in named.items():
        apart = () if call.spans_rows(name) else along
        for dim, size in value.sizes.items():
            if dim not in apart and sizes.setdefault(dim, size) != size:
                raise ValueError(f"{name} has {size} entries along {dim!r}, not {sizes[dim]}")
        if isinstance(value, xr.DataArray):
            sets.append(value.coords.to_dataset().drop_dims(apart, errors="ignore"))
    try:
        return xr.merge(sets, compat="minimal", join="exact") if sets else None
    except ValueError as error:
        listed = " and ".join(named)
        raise ValueError(f"the labels of {listed} differ; use xarray.align: {error}") from None


def _data(name: str, value: Any, dims: tuple[Hashable, ...]) -> Any:
    """Return a view whose axes are `dims`, with length 1 for those that it lacks."""
    if value.dims == dims:
        return value.data
    if not set(value.dims) <= set(dims):
        raise ValueError(f"{name} has dimensions {value.dims}, but there is a row for each {dims}")
    data = value.data.transpose([value.dims.index(d) for d in dims if d in value.dims])
    return data[(..., *(slice(None) if d in value.dims else None for d in dims))]


def _like(model: Any, data: Any) -> Any:
    if isinstance(model, xr.Variable):
        return xr.Variable(model.dims, data, copy.deepcopy(model.attrs))
    if isinstance(model.variable, xr.IndexVariable):  # A coordinate, whose copy would be read-only.
        model = xr.DataArray(model.variable.to_base_variable(), model.coords, name=model.name)
    result = model.copy(deep=False, data=data)
    result.attrs = copy.deepcopy(model.attrs)
    result.encoding = {}  # It says how the input was packed on disk, which may not suit the result.
    return result


def _like_operand(gradient: Any, operand: Any, dims: tuple[Hashable, ...]) -> Any:
    """Undo _data()."""
    if not isinstance(operand, _NAMED):
        return gradient
    own = [d for d in dims if d in operand.dims]
    data = gradient[tuple(slice(None) if d in own else 0 for d in dims)]
    return _like(operand, data.transpose([own.index(d) for d in operand.dims]))
