"""The examples that need only NumPy, SciPy, pandas and scikit-learn's data do what they say."""

import ctypes
import functools
import re
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastact

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def output_of(capsys, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def sinkhorn():
    return runpy.run_path(str(EXAMPLES / "sinkhorn.py"))


def figure(label, output):
    return float(re.search(rf"{label}: ([-+.e\d]+)", output)[1])


def test_inference_predicts_the_same_as_scipy(output_of):
    output = output_of("digits_inference.py")
    assert figure("accuracy", output) >= 95
    assert figure("differ from SciPy's", output) == 0
    assert figure("difference in a probability", output) < 1e-13


def test_training_reaches_95_percent_with_each_activation(output_of):
    rows = [line.split() for line in output_of("digits_training.py").splitlines()[1:]]
    accuracies = {name: float(accuracy.rstrip("%")) for name, _, accuracy in rows}
    builtins = {"sigmoid", "tanh", "relu", "leaky_relu", "prelu", "elu", "gelu"}
    assert accuracies.keys() == builtins | {"tanh_exp"}
    assert min(accuracies.values()) >= 95, accuracies


def test_sinkhorn_agrees_with_scipy(output_of):
    assert figure("difference in a potential", output_of("sinkhorn.py", "150")) < 1e-14


def test_sinkhorns_plan_has_even_margins(sinkhorn):
    gain = sinkhorn["gains"](100)[:60]
    f, g = sinkhorn["solve"](gain, sinkhorn["with_fastact"], steps=1000)
    plan = np.exp((gain + f[:, None] + g) / sinkhorn["EPSILON"])
    assert_allclose(plan.sum(1), 1 / 60, rtol=1e-6)
    assert_allclose(plan.sum(0), 1 / 100, rtol=1e-6)


def test_a_sinkhorn_step_takes_under_a_megabyte_malloc_included(sinkhorn, request):
    peak_extra_bytes, libc = sinkhorn["peak_extra_bytes"], ctypes.CDLL(None)
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

    def hold_two_megabytes():
        block = libc.malloc(2_000_000)
        time.sleep(0.2)
        libc.free(block)

    if (seen := peak_extra_bytes(hold_two_megabytes)) is None:
        pytest.skip("the measure needs glibc")
    assert seen > 1_500_000
    # Each thread has scratch memory of its own.
    request.addfinalizer(functools.partial(fastact.set_num_threads, fastact.get_num_threads()))
    fastact.set_num_threads(2)
    gain = sinkhorn["gains"](600)
    assert peak_extra_bytes(lambda: sinkhorn["solve"](gain, sinkhorn["with_fastact"])) < 1_000_000


@pytest.mark.parametrize("name", ["cox.py", "conditional_logit.py", "crf.py"])
def test_a_model_gives_the_answer_of_the_usual_code(name, output_of):
    assert figure("largest difference", output_of(name, "100")) < 1e-9


def test_cox_finds_the_true_coefficients_in_spite_of_ties():
    cox = runpy.run_path(str(EXAMPLES / "cox.py"))
    covariates, times, observed = cox["simulate"](20_000)
    found = cox["fit"](covariates, np.log(times).round(2), observed, cox["with_fastact"])
    assert_allclose(found, cox["TRUTH"], atol=0.04)


def test_the_conditional_logit_finds_the_true_coefficients_in_any_order():
    logit = runpy.run_path(str(EXAMPLES / "conditional_logit.py"))
    routes = logit["simulate"](10_000).sample(frac=1, random_state=0)
    found = logit["fit"](routes, fastact.segment_log_softmax)
    assert_allclose(found, list(logit["TRUTH"].values()), atol=0.05)


def test_the_crfs_marginals_are_sums_over_all_paths():
    crf = runpy.run_path(str(EXAMPLES / "crf.py"))
    emissions, transitions = crf["simulate"](1)
    first, second, third = emissions[:3, 0]
    paths = np.exp((first[:, None] + transitions + second)[..., None] + transitions + third)
    wanted = [paths.sum(others) / paths.sum() for others in ((1, 2), (0, 2), (0, 1))]
    assert_allclose(
        crf["marginals"](emissions[:3], transitions, fastact.logmatmulexp)[:, 0], wanted
    )
