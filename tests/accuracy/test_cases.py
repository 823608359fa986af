"""Inputs of the kinds that bug reports against other libraries describe, with mpmath's values."""

import json
from pathlib import Path

import numpy as np
import pytest

import fastact
from fastact._bench.reference import ulp_bound, ulp_of
from fastact._catalogue import LOSS_ULP

from . import samples  # noqa: F401 (registers bfloat16)

CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("backend", fastact.available_backends())
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['fn']}, {case['kind']}")
def test_case(case, backend):
    name, keywords = case["fn"], dict(case["kwargs"])
    x = np.array(case["x"], float).astype(case["dtype"])
    dtype = np.dtype(float) if x.dtype.kind in "iu" else x.dtype
    grad = [np.array(keywords.pop("grad"), dtype)] if "grad" in keywords else []
    with fastact.use_backend(backend), np.errstate(all="raise"):
        got = np.asarray(getattr(fastact, name)(*grad, x, **keywords))

    expected = np.array(case["expected"], float)
    assert (got.dtype, got.shape) == (dtype, expected.shape)
    got, finite = got.astype(float), np.isfinite(expected)
    np.testing.assert_array_equal(got[~finite], expected[~finite])
    bound = 1 if dtype.itemsize == 2 else LOSS_ULP if grad else ulp_bound(name)
    error = np.abs(got[finite] - expected[finite]) / ulp_of(expected[finite], dtype)
    assert (error <= bound).all(), f"{got} is {error} ULP from {expected}"
