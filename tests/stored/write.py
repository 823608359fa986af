"""Writes the fixtures: `python tests/stored/write.py FILE`, with the release to be recorded.

A fixture maps a label to (pickle, the arguments to call it with, the result). It never changes.
0.1.0-numba.pickle has the same form, and holds the kinds of object that cache=True stored.
"""

import pickle
import sys

import numpy as np

import fastact

X = np.linspace(-3, 3, 8).reshape(2, 4)
GRAD = np.cos(X)
LABELS = np.array([0, 3])


def arguments_of(name):
    if name.startswith(("glu", "get(glu")):
        return (GRAD[:, :2], X) if "backward" in name else (X,)
    second = ()
    if "softmax_cross" in name:
        second = (LABELS,)
    elif "sigmoid_cross" in name:
        second = (GRAD**2,)
    elif "glu" in name or "prelu" in name:
        second = (GRAD,)
    per_row = any(part in name for part in ("softmax_cross", "softmax_ent", "logsumexp", "logmean"))
    return (*([0.5 if per_row else GRAD] if "backward" in name else []), X, *second)


def callables():
    settings = {"Activation", "activation", "available_backends", "get", "get_include", "tune"}
    settings |= {"get_num_threads", "set_num_threads", "show_config", "use_backend"}
    for name in fastact.__all__:
        if name in settings:
            yield name, getattr(fastact, name), None
        elif callable(getattr(fastact, name)):
            yield name, getattr(fastact, name), arguments_of(name)
    for name in fastact.special.__all__:
        yield f"special.{name}", getattr(fastact.special, name), (X,)
    for name in fastact.math.__all__:
        count = {"minimum": 2, "maximum": 2, "where": 3}.get(name, 1)
        yield f"math.{name}", getattr(fastact.math, name), (X + 4, GRAD, X)[:count]
    for name in ("sigmoid", "gelu_tanh", "relu_grad"):
        yield f"ufuncs.{name}", getattr(fastact.ufuncs, name), (X,)

    inner = fastact.activation(lambda x, beta=2.0: fastact.softplus(x, beta) ** 2)
    activations = {
        **{f"get({n})": fastact.get(n) for n in ("relu", "swish", "gelu_tanh", "softmax", "glu")},
        "lambda": fastact.activation(lambda x: x * fastact.tanh(x)),
        "with a parameter": inner,
        "nested": fastact.activation(
            lambda x, *, scale=0.5: fastact.math.where(x > 0, inner(x) * scale, x**-2)
        ),
        "no derivative": fastact.activation(lambda x: fastact.gelu_grad(x)),
    }
    for label, activation in activations.items():
        yield label, activation, (X,)
        for part in ("grad", "backward"):
            name = f"{label}.{part}"
            yield name, getattr(activation, part), arguments_of(name)


def outcome(function, arguments):
    try:
        return None if arguments is None else function(*arguments)
    except TypeError:
        return TypeError


if __name__ == "__main__":
    stored = {
        label: (pickle.dumps(function, 4), arguments, outcome(function, arguments))
        for label, function, arguments in callables()
    }
    with open(sys.argv[1], "wb") as file:
        pickle.dump(stored, file, 4)
