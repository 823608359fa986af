"""The sweep's worst inputs and a strided part of it still pass, and the sweep finds faults."""

import numpy as np
import pytest
import reference
from sweeping import report
from sweeping.check import NAMES, parameters_of, sweep
from sweeping.inputs import float32_runs, float64_runs

import fastact
from fastact._bench.reference import measurable, ulp_error

from .samples import FULL, call

BEST = fastact.available_backends()[:1]


def some_runs(name, dtype):
    if not measurable(dtype):
        pytest.skip("long double is no wider than float64 here")
    if dtype == "float64":
        return float64_runs(name, 200_000)
    return float32_runs().take(slice(0, None, 509))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", NAMES)
def test_strided_sweep(name, dtype):
    result = sweep(name, some_runs(name, dtype), BEST)
    assert result.passed, report.describe(result)


@pytest.mark.parametrize("result", report.load(), ids=lambda r: f"{r.name}-{r.dtype}")
def test_worst_input(result):
    operands = [
        np.array([v], result.dtype) for v in (result.worst_input, *parameters_of(result.name))
    ]
    got = call(result.name, *operands)
    reference.assert_keeps(got, reference.elementwise(result.name, *operands), *operands)
    error = ulp_error(result.name, got, *operands)[0]
    assert error == pytest.approx(result.error, abs=0.01), f"run tools/sweep.py {result.name}"


def test_the_published_table_is_complete_and_passes():
    results = report.load()
    assert {(r.name, r.dtype) for r in results} == {(n, d) for n in NAMES for d in FULL}
    assert all(result.passed for result in results)
    assert report.table(results) in report.PAGE.read_text(encoding="utf-8")


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ["sigmoid", "gelu_grad", "logit"])
def test_interpolation_finds_what_the_reference_does(name, dtype):
    runs = some_runs(name, dtype).take(slice(0, None, 3))
    x = runs.values()
    direct = ulp_error(name, call(name, x), x).max()
    assert sweep(name, runs, BEST).error == pytest.approx(direct, abs=0.01)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("fault", ["9 ULP", "NaN", "another backend"])
def test_one_planted_fault_is_found(fault, dtype):
    runs = some_runs("sigmoid", dtype)
    inputs = runs.values()[:, 100]
    victim = inputs[(inputs > 1) & (inputs < 2)][0]
    seen = []

    def kernel(x):
        y = fastact.sigmoid(x)
        seen.append((x == victim).any())
        if fault != "another backend":
            y[x == victim] += np.nan if fault == "NaN" else 4.5 * np.finfo(dtype).eps
        elif sum(seen) == 2:
            y[x == victim] = np.nextafter(y[x == victim], 1)
        return y

    result = sweep("sigmoid", runs, [*BEST, "auto"], kernel=kernel)
    assert not result.passed
    if fault == "another backend":
        assert result.differences["auto"] == 1
    else:
        assert result.worst_input == victim


@pytest.mark.parametrize("start", [0x3F801, 0xBF801, 0x20000, 0xA0000, 0x7E000])
def test_one_step_down_fails_a_monotone_function(start):
    """Also where it is level, and at the end of a run, from where no step leads back."""
    runs = float32_runs().take(np.array([start]))

    def kernel(x):
        y = fastact.sigmoid(x)
        y[:, -1] = np.nextafter(y[:, -2], -x[:, -1] * np.inf)
        return y

    result = sweep("sigmoid", runs, BEST, kernel=kernel)
    assert (result.wrong_steps, result.passed) == (1, False)
    assert result.error < 3


def test_steps_against_monotonicity_are_counted():
    runs = float32_runs().take(np.array([0x3F801, 0xBF801]))

    def kernel(x):
        y = x.copy()
        y[:, [10, 13]] = y[:, [13, 10]]
        return y

    result = sweep("identity", runs, BEST, kernel=kernel)
    assert (result.wrong_steps, result.largest_wrong_step, result.error) == (4, 2, 3)
    assert (result.least, result.greatest) == (runs.values().min(), runs.values().max())
