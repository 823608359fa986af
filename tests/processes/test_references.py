"""No route keeps a reference, or gives away one that it does not own.

`make test-oldest` runs this on a wheel that the newest Python built, whose headers take None, True
and False to be immortal.
"""

import gc
import sys

import numba
import numpy as np
import pytest

import fastact

X, OUT, SLOPE = np.ones((2, 8)), np.ones((2, 8)), float("0.25")
INTEGERS, WHERE, LABELS = np.arange(4), X > 0, np.zeros(2, int)
SCALAR = np.float32(0.5)
OWN = fastact.activation(lambda x: x * x)
JITTED = numba.njit(lambda x: fastact.glu(x))
CALLS = 1000


def refused(function, *args, **kwargs):
    with pytest.raises((TypeError, ValueError)):
        function(*args, **kwargs)


def on_numba(function):
    with fastact.use_backend("numba"):
        function(X)


ROUTES = {
    "shortcut": lambda: fastact.sigmoid(X),
    "shortcut with out": lambda: fastact.leaky_relu(X, SLOPE, out=OUT),
    "two results": lambda: fastact.swiglu_backward(X, X, X),
    "summed": lambda: fastact.prelu_backward(X, X, SLOPE, out=(OUT, None)),
    "converted": lambda: fastact.elu(INTEGERS, SLOPE),
    "scalars": lambda: fastact.elu(SCALAR, SLOPE),
    "a scalar in 16 bits": lambda: fastact.tanh(SLOPE, dtype=np.float16),
    "a list": lambda: fastact.swiglu([SLOPE, SCALAR, 1], SCALAR),
    "a ragged list": lambda: refused(fastact.tanh, [SLOPE, [SCALAR]]),
    "a converted list": lambda: fastact.softmax(X, bias=[SCALAR] * 8, scale=SCALAR, dtype="f"),
    "counted": lambda: fastact.logmeanexp(X, 1, where=WHERE),
    "a pair of numbers": lambda: fastact.softmax(SLOPE, None, return_logsumexp=True),
    "dtype": lambda: fastact.tanh(X, dtype=np.float32),
    "refused parameter": lambda: refused(fastact.softplus, X, -SLOPE, out=OUT),
    "ufunc": lambda: fastact.ufuncs.tanh(X),
    "refused by the promoter": lambda: refused(fastact.ufuncs.tanh, 1j),
    "own activation": lambda: OWN(X),
    "elementwise on Numba": lambda: on_numba(fastact.relu),
    "rows": lambda: fastact.softmax(X),
    "rows with out": lambda: fastact.softmax(X, where=WHERE, bias=X, out=OUT),
    "rows converted": lambda: fastact.logsumexp(INTEGERS, b=SLOPE),
    "labels": lambda: fastact.softmax_cross_entropy(X, LABELS),
    "refused temperature": lambda: refused(fastact.softmax, X, temperature=-SLOPE),
    "rows on Numba": lambda: on_numba(fastact.logsumexp),
    "jitted": lambda: JITTED(X),
}


@pytest.mark.parametrize("route", ROUTES)
def test_reference_counts(route):
    dtypes = [np.dtype(code) for code in "efd?l"]
    watched = [X, OUT, SLOPE, SCALAR, INTEGERS, WHERE, LABELS, *dtypes, *map(type, dtypes)]
    if sys.version_info < (3, 12):  # Later they are immortal, and their counts mean nothing.
        watched += [None, True, False]

    def counts_after(calls):
        for _ in range(calls):
            ROUTES[route]()
        gc.collect()
        return np.array([sys.getrefcount(value) for value in watched])

    before = counts_after(10)
    # Python's own caches account for a few.
    assert abs(counts_after(CALLS) - before).max() < CALLS / 2
