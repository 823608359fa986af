"""The logistic loss has two kernels, and which one serves a call does not show in its bits."""

import ml_dtypes
import numpy as np
import pytest
from reference import assert_same_bits

import fastact


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_weight_of_one_changes_nothing(dtype):
    rng = np.random.default_rng(0)
    ends = [0, -0.0, np.inf, -np.inf, np.nan, 6e4, -6e4]
    logits = np.r_[rng.normal(size=3000) * np.geomspace(1e-3, 400, 3000), ends].astype(dtype)
    targets = np.r_[rng.random(20), 0, -0.0, 1, 1e-7, -1, 2, np.nan].astype(dtype)
    logits, targets = np.meshgrid(logits, targets)
    grad = rng.choice(np.r_[rng.normal(size=20), ends], logits.shape).astype(dtype)
    for function, arrays in (
        (fastact.sigmoid_cross_entropy, (logits, targets)),
        (fastact.sigmoid_cross_entropy_backward, (grad, logits, targets)),
    ):
        assert_same_bits(function(*arrays), function(*arrays, pos_weight=np.ones(1)))
