import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import fastact


@pytest.fixture(autouse=True)
def one_thread():
    """BLAS threads make these small products many times slower on a busy machine."""
    with threadpool_limits(1):
        yield


def example(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples" / name)))


def watch(monkeypatch, name):
    """Record calls, since scikit-learn would give the same fit if it ignored the swap."""
    calls, function = [], getattr(fastact, name)
    monkeypatch.setattr(fastact, name, lambda *a, **k: calls.append(name) or function(*a, **k))
    return calls


def test_gaussian_mixture_has_the_same_fit(monkeypatch):
    mixture, calls = example("sklearn_mixture.py"), watch(monkeypatch, "log_softmax")
    colours = mixture.pixels(100)
    ours, theirs = (mixture.fit(model, colours) for model in (mixture.FastMixture, GaussianMixture))
    assert len(calls) >= ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.means_, theirs.means_, rtol=1e-9)


@pytest.mark.parametrize(
    ("activation", "name"), [("logistic", "sigmoid"), ("tanh", "tanh"), ("relu", "relu")]
)
def test_mlp_has_the_same_fit(activation, name, monkeypatch):
    mlp, digits = example("sklearn_mlp.py"), load_digits()
    calls = [watch(monkeypatch, n) for n in (name, f"{name}_backward_from_output", "softmax")]
    theirs = mlp.fit(activation, digits, epochs=3)
    with mlp.swapped_in():
        ours = mlp.fit(activation, digits, epochs=3)
    assert all(calls)
    assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-9)


@pytest.mark.skipif(
    not os.environ.get("FASTACT_TEST_DOWNLOADS"), reason="set FASTACT_TEST_DOWNLOADS=1 to download"
)
def test_distilgpt2_has_the_same_perplexity_and_tokens():
    gpt2 = example("gpt2.py")
    model, both = gpt2.Model(), (gpt2.ON_FASTACT, gpt2.ON_SCIPY)
    ours, theirs = (model.perplexity(gpt2.TEXT, functions) for functions in both)
    assert ours == pytest.approx(theirs, rel=1e-4)
    assert ours < 100  # A wrongly wired model is in the thousands.
    ours, theirs = (model.continuation("The capital of France is", 12, each) for each in both)
    assert ours == theirs
