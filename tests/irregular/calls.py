"""One call of each irregular function, on small matrices."""

from typing import Any, NamedTuple

import numpy as np
import pytest

import fastact
from fastact._catalogue import LOOP_FUNCTIONS

X, OTHER, GRAD = np.random.default_rng(0).normal(size=(3, 4, 4))
IDS = np.array([2, 0, 2, 3])


class Example(NamedTuple):
    name: str
    #: The float operands, in the order of the signature.
    data: dict[str, Any]
    options: dict[str, Any]

    def __call__(self, convert=lambda array: array, **more):
        """Return the results as a tuple."""
        results = getattr(fastact, self.name)(
            *map(convert, self.data.values()), **self.options | more
        )
        return results if isinstance(results, tuple) else (results,)


def _example(name, function):
    data = {"grad": GRAD} if name != function.name else {}
    data |= dict(zip(function.data, (X, OTHER), strict=False))
    options = {"segment": {"ids": IDS}, "draw": {"rng": 4, "top_k": 3}}.get(function.kind, {})
    return Example(name, data, options)


EXAMPLES = [_example(*pair) for pair in LOOP_FUNCTIONS.items()]


def each(condition=lambda example: True):
    chosen = list(filter(condition, EXAMPLES))
    return pytest.mark.parametrize("call", chosen, ids=lambda example: example.name)


every = each()
in_floats = each(lambda call: "rng" not in call.options)
forwards = each(lambda call: "rng" not in call.options and "grad" not in call.data)
