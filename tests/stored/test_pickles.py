"""What a release pickled opens in this one, and computes the same."""

import io
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from processes.process import python

import fastact

from .write import X, callables, outcome

PUBLIC_MODULES = {"fastact", "fastact.math", "fastact.special", "fastact.ufuncs"}
STORED = {
    f"{file.stem}: {label}": entry
    for file in Path(__file__).parent.glob("*.pickle")
    for label, entry in pickle.loads(file.read_bytes()).items()
}


def test_the_first_release_is_recorded():
    assert sum(label.startswith("0.1.0") for label in STORED) > 100


def check(function, arguments, expected):
    assert callable(function)
    got = outcome(function, arguments)
    if expected is None or expected is TypeError:
        assert got is expected
    else:  # A release may round differently, within the bounds.
        np.testing.assert_allclose(got, expected, rtol=1e-14, atol=1e-15)


def modules_named(pickled):
    """Up to protocol 3, an opcode holds the module and the name of a global."""
    opcodes = pickletools.genops(pickled)
    return {text.split()[0] for opcode, text, _ in opcodes if opcode.name == "GLOBAL"}


@fastact.activation
def importable(x, slope=1.0):
    return fastact.sigmoid(slope * x)


@pytest.mark.parametrize("label", STORED)
def test_it_opens_and_computes_the_same(label):
    pickled, *call = STORED[label]
    check(pickle.loads(pickled), *call)


def test_what_was_opened_is_saved_again_under_public_names():
    for label, (pickled, *call) in STORED.items():
        if not label.startswith("0.1.0-numba"):
            again = pickle.dumps(pickle.loads(pickled), 3)
            assert modules_named(again) <= PUBLIC_MODULES, label
            check(pickle.loads(again), *call)


@pytest.mark.parametrize("label", ["nested.grad", "get_num_threads", "tanh"])
def test_it_opens_before_fastact_is_imported(label):
    pickled = STORED[f"0.1.0: {label}"][0]
    assert python(f"import pickle; print(callable(pickle.loads({pickled!r})))") == "True\n"


def test_it_opens_wherever_the_private_names_have_gone(monkeypatch):
    monkeypatch.delattr("fastact._catalogue.Parameter")
    monkeypatch.delattr("fastact._functions.sigmoids.tanh")
    for label in ("0.1.0: nested", "0.1.0: tanh"):
        pickled, *call = STORED[label]
        check(pickle.loads(pickled), *call)


def test_pickles_name_only_public_modules():
    for label, function, _ in callables():
        assert modules_named(pickle.dumps(function, 3)) <= PUBLIC_MODULES, label
    for name in fastact.ufuncs.__all__:
        assert modules_named(pickle.dumps(getattr(fastact.ufuncs, name), 3)) == {"fastact.ufuncs"}


@pytest.mark.parametrize("library", ["pickle", "cloudpickle", "joblib"])
def test_a_round_trip(library):
    library = pytest.importorskip(library)
    for label, function, arguments in callables():
        library.dump(function, file := io.BytesIO())
        assert b"fastact._" not in file.getvalue(), label
        file.seek(0)
        check(library.load(file), arguments, outcome(function, arguments))


@pytest.mark.parametrize("named", [importable, fastact.get("swish"), fastact.get("gelu_tanh")])
def test_what_has_a_name_pickles_by_it(named):
    assert pickle.loads(pickle.dumps(named)) is named


def test_a_formula_opens_without_the_module_that_defined_it():
    made = fastact.activation(lambda x, /, k=np.float32(2), *, by=1: by * k * importable(x))  # noqa: B008
    pickled = pickle.dumps((made, importable.grad), 3)
    assert modules_named(pickled) == {"fastact"}
    code = f"import pickle; f, g = pickle.loads({pickled!r}); print(f(0), f(0, 3, by=2), g(0))"
    assert python(code) == "1.0 3.0 0.25\n"


def test_a_later_releases_formula_says_to_upgrade():
    restore, (version, data) = importable.grad.__reduce__()
    with pytest.raises(pickle.UnpicklingError, match=f"format {version + 1} .* upgrade fastact"):
        restore(version + 1, "more", "data")
    pickled = pickle.dumps(importable.grad).replace(b"sigmoid", b"sigmoud")
    with pytest.raises(pickle.UnpicklingError, match=r"'sigmoud' is unknown.* upgrade fastact"):
        pickle.loads(pickled)
    assert restore(version, data)(X).tolist() == importable.grad(X).tolist()
