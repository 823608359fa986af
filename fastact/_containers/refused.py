"""Arrays that fastact does not take, each with the way out."""

from typing import NoReturn

from .call import Call
from .libraries import SPARSE, library_of, refusal


def sparse(name: str, way_out: str) -> TypeError:
    return TypeError(f"{name} {SPARSE}{way_out}")


def elsewhere(name: str, device: object, way_out: str) -> TypeError:
    return TypeError(f"{name} is on {device}, and fastact runs only on the CPU; use {way_out}")


def not_numbers(name: str, dtype: object, way_out: str) -> TypeError:
    if name == "ids":
        way_out = "integers that number the labels, as from pandas.factorize"
    return TypeError(f"{name} has dtype {dtype}, which fastact does not take; use {way_out}")


def mixed(sources: dict[str, str]) -> TypeError:
    listed = " and ".join(f"{name} from {source}" for name, source in sources.items())
    return TypeError(f"one call cannot mix {listed}; convert them to one library's arrays")


def handle(call: Call) -> NoReturn:
    given = [*call.arrays.items(), *(("out", out) for out in call.outs.values())]
    kinds = {name: type(value) for name, value in given if library_of(type(value))}
    for name, kind in kinds.items():
        if library_of(kind) != "refused":
            continue
        if why := refusal(kind):
            raise TypeError(f"{name} {why.format(kind.__name__)}")
        raise elsewhere(name, "a GPU", "a copy in host memory, such as CuPy's .get() makes")
    raise mixed({name: kind.__module__.partition(".")[0] for name, kind in kinds.items()})
