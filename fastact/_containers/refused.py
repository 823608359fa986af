"""Arrays that fastact does not take, each with the way out."""

from typing import NoReturn

from . import library_of
from .call import Call


def sparse(name: str, way_out: str) -> TypeError:
    return TypeError(f"{name} is sparse, and fastact takes only dense arrays; use {way_out}")


def elsewhere(name: str, device: object, way_out: str) -> TypeError:
    return TypeError(f"{name} is on {device}, and fastact runs only on the CPU; use {way_out}")


def handle(call: Call) -> NoReturn:
    given = [*call.arrays.items(), *(("out", out) for out in call.outs.values())]
    kinds = {name: type(value) for name, value in given if library_of(type(value))}
    for name, kind in kinds.items():
        if library_of(kind) != "refused":
            continue
        if hasattr(kind, "__cuda_array_interface__"):
            raise elsewhere(name, "a GPU", "a copy in host memory, such as CuPy's .get() makes")
        if "sparse" in kind.__module__:
            raise sparse(name, ".toarray()" if hasattr(kind, "toarray") else ".todense()")
        raise TypeError(
            f"{name} is a Dask {kind.__name__}, and fastact takes only Dask's arrays; "
            "use .to_dask_array(lengths=True) or dask.array.from_delayed"
        )
    listed = " and ".join(f"{name} from {library_of(kind)}" for name, kind in kinds.items())
    raise TypeError(f"one call cannot mix {listed}; convert all but one with np.asarray")
