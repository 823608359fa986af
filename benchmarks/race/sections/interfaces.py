"""The same kernels through each interface."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import fastact
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import Call, Problem, ordinary
from fastact._bench.peers.timing import Entry
from fastact._bench.reference import Array

from ..findings import Finding, Result, each, ratio, table
from ..track import Track

_SCIPY_NAMES = {"sigmoid": "expit"}
_NJIT_LOOP = "`@njit`, a loop over elements"


class _Api(ctypes.Structure):
    """The start of fastact.h's table."""

    _fields_ = (
        ("version", ctypes.c_int),
        ("find", ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)),
        ("apply", ctypes.c_void_p),
        (
            "map",
            ctypes.CFUNCTYPE(
                ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t, *[ctypes.c_void_p] * 2
            ),
        ),
    )


def _through_c_table(name: str, x: Array) -> Call:
    """Return a call into an existing output, as a C program makes it, plus ctypes' own cost."""
    from fastact._backends.c_table import _c_api

    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    api = _Api.from_address(
        unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(_c_api(), b"fastact_api")
    )
    out, kernel = np.zeros_like(x), api.find(name.encode())
    arguments = kernel, int(x.dtype == np.float64), x.size, x.ctypes.data, out.ctypes.data

    def call() -> Array:
        if status := api.map(*arguments):
            raise RuntimeError(f"the C table returned status {status}")
        return out

    return call


def _through_numba(name: str, x: Array) -> dict[str, Call]:
    import numba

    function = getattr(fastact, name)

    def loop(x: Array) -> Array:
        flat, y = x.ravel(), np.empty(x.size, x.dtype)
        for i in range(x.size):
            y[i] = function(flat[i])
        return y.reshape(x.shape)

    bodies: dict[str, Callable[..., Any]] = {"`@njit`, on the array": lambda x: function(x)}
    if name != "softmax":
        bodies[_NJIT_LOOP] = loop
    return {route: functools.partial(numba.njit(body), x) for route, body in bodies.items()}


def _routes(name: str, x: Array) -> dict[str, Call]:
    import dask.array
    import jax
    import pandas
    import scipy.special
    import xarray

    from fastact._bench.peers.with_torch import tensor

    function, along = getattr(fastact, name), {"axis": -1} if name == "softmax" else {}
    containers = {
        "PyTorch tensor": tensor(x),
        "JAX array": jax.numpy.array(x),
        "pandas DataFrame": pandas.DataFrame(x, copy=False),
        "xarray DataArray": xarray.DataArray(x),
    }
    special, theirs = (
        getattr(m, _SCIPY_NAMES.get(name, name)) for m in (fastact.special, scipy.special)
    )
    tracked, lazy = tensor(x).requires_grad_(), dask.array.from_array(x, (len(x) // 4 + 1, -1))
    routes: dict[str, Call] = {
        "`fastact.special`": functools.partial(special, x, **along),
        "`scipy.special`, for scale": functools.partial(theirs, x, **along),
        **_through_numba(name, x),
        **{route: functools.partial(function, array) for route, array in containers.items()},
        "PyTorch tensor that requires grad": lambda: function(tracked).detach(),
        "Dask array of four chunks": lambda: function(lazy).compute(scheduler="synchronous"),
    }
    if name == "softmax":
        return routes
    bare = functools.partial(getattr(fastact.ufuncs, name), x)
    return {"bare ufunc": bare, "C table": _through_c_table(name, x), **routes}


def interfaces(track: Track) -> Iterator[Finding]:
    _ = track.peers  # Importing them sets their threads, and lets JAX hold float64.
    results: list[Result] = []
    for name, dtype in track.pairs(["sigmoid", "softmax"]):
        x = ordinary((track.in_cache(name, dtype) // 512, track.draw(400, 600)), dtype)
        problem = Problem(name, (x,))
        for route, call in _routes(name, x).items():
            entries = [Entry(OURS, problem.call()), Entry("this route", call)]
            results.append(track.run(problem, f"{x.size:,}, {route}", entries))
    over_public = ratio("this route", OURS)
    yield from table("Beside the public function on an array", results, {"Over it": over_public})
    loops = [result for result in results if result.case.endswith(_NJIT_LOOP)]
    claim = "A user's `@njit` loop over `sigmoid`: time over the array call's"
    yield from each(claim, loops, over_public, "≤", 1.5)
