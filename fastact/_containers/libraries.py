"""Which integration takes a type. No library is imported to find out.

A class can have an instance only once its module is loaded, so classes are looked up there.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._calls.routes import Nested

#: For each integration, its classes as "module: Class Class". The first match wins.
_CLASSES = {
    "xarray": ["xarray: DataArray Dataset Variable"],
    "pandas": [
        "pandas: DataFrame Index Series",
        "pandas.api.extensions: ExtensionArray",
        "pandas.api.typing: Expression NAType",
    ],
    "polars": ["polars: DataFrame Expr Series"],
    "arrow": ["pyarrow: Array ChunkedArray RecordBatch Scalar Table"],
    "dask": ["dask.array: Array"],
    "torch": ["torch: Tensor", "torch.fx: Proxy"],
    # The last are the literals that custom derivatives are handed.
    "jax": [
        "jax: Array",
        "jax.core: Tracer",
        "jax._src.literals: TypedFloat TypedInt TypedNdArray",
    ],
    "astropy": ["astropy.table: Column"],
    "masked": ["numpy.ma: MaskedArray"],
}

SPARSE = "is sparse, and fastact takes only dense arrays; use "
_NO_ARRAY = "must be an array or a number, not {}; use "
#: Objects that NumPy would misread, and what is said of each. {} is the name of its type.
_REFUSED = {
    "scipy.sparse: sparray spmatrix": SPARSE + ".toarray()",
    "sparse: SparseArray": SPARSE + ".todense()",
    "jax.experimental.sparse: JAXSparse": SPARSE + ".todense()",
    "dask.base: DaskMethodsMixin": "is a Dask {}, and fastact takes only Dask's arrays; use "
    ".to_dask_array(lengths=True) or dask.array.from_delayed",
    "pandas.api.typing: DataFrameGroupBy Resampler SeriesGroupBy": _NO_ARRAY + ".transform()",
    "pandas.api.typing: Expanding Rolling Window": _NO_ARRAY + ".apply()",
    "polars: LazyFrame": _NO_ARRAY + "an expression, or .collect()",
    "astropy.nddata: NDData": _NO_ARRAY + "its .data and .mask in a numpy.ma array",
    "xarray.namedarray.core: NamedArray": _NO_ARRAY + "a Variable or a DataArray",
}

#: These take their own wrapping off and route the call again, so they go beside any other.
_FIRST = ("array_likes", "astropy")
#: The libraries that can share a call, because each holds the arrays of the next.
_NESTED = ("xarray", "dask", "masked")


def _is_among(kind: type, classes: str) -> bool:
    module, names = classes.split(":")
    bases = (getattr(sys.modules.get(module), name, None) for name in names.split())
    return any(isinstance(base, type) and issubclass(kind, base) for base in bases)


def refusal(kind: type) -> str | None:
    """For a type that is known not to be a dense array, return the complaint and the way out."""
    return next((why for classes, why in _REFUSED.items() if _is_among(kind, classes)), None)


def library_of(kind: type) -> str | None:
    """Return the name of the integration for a type, or None if it is for NumPy to read."""
    return _look_up(kind)


@functools.lru_cache(maxsize=512)
def _look_up(kind: type) -> str | None:
    for library, listed in _CLASSES.items():
        if any(_is_among(kind, classes) for classes in listed):
            return library
    if refusal(kind) or hasattr(kind, "__cuda_array_interface__"):
        return "refused"
    foreign = not issubclass(kind, np.ndarray | np.generic)
    if foreign and hasattr(kind, "__array_namespace__") and hasattr(kind, "__dlpack__"):
        return "array_api"
    usual = np.ndarray.__array_ufunc__
    if getattr(kind, "__array_ufunc__", usual) is not usual:
        return "overrides"
    return "array_likes" if kind is Nested or (foreign and hasattr(kind, "__array__")) else None


def integration(kinds: Iterable[type]) -> Callable[[Any], Any] | None:
    """Return the `handle` for a call whose arguments have these types."""
    libraries = {library for library in map(library_of, kinds) if library}
    if not libraries:
        return None
    if libraries.intersection(_FIRST) or libraries.issubset(_NESTED):
        name = next(library for library in (*_FIRST, *_NESTED) if library in libraries)
    else:
        name = libraries.pop() if len(libraries) == 1 else "refused"
    handle: Callable[[Any], Any] = importlib.import_module(f"{__package__}.{name}").handle
    return handle
