"""What a release pickled opens in this one, and computes the same."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from .write import outcome

STORED = {
    f"{file.stem}: {label}": entry
    for file in Path(__file__).parent.glob("*.pickle")
    for label, entry in pickle.loads(file.read_bytes()).items()
}


def test_the_first_release_is_recorded():
    assert sum(label.startswith("0.1.0") for label in STORED) > 100


@pytest.mark.parametrize("label", STORED)
def test_it_opens_and_computes_the_same(label):
    pickled, arguments, expected = STORED[label]
    function = pickle.loads(pickled)
    assert callable(function)
    got = outcome(function, arguments)
    if expected is None or expected is TypeError:
        assert got is expected
    else:  # A release may round differently, within the bounds.
        np.testing.assert_allclose(got, expected, rtol=1e-14, atol=1e-15)
