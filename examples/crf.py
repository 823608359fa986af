"""A CRF's forward-backward pass, on fastact and on SciPy: the same marginals, and the times.

Run it with `python examples/crf.py [SENTENCES]`. It needs scipy. Each step of either pass is a
matrix product in the log domain, for the whole batch at once.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray

import fastact

Array = NDArray[np.float64]
Product = Callable[[Array, Array], Any]

WORDS, TAGS = 40, 17


def with_scipy(a: Array, b: Array) -> Any:
    return scipy.special.logsumexp(a[:, :, None] + b, axis=1)


def simulate(sentences: int) -> tuple[Array, Array]:
    """Return the scores of (word, sentence, tag) and of (tag, next tag). Some pairs are barred."""
    rng = np.random.default_rng(0)
    transitions = np.where(rng.random((TAGS, TAGS)) < 0.2, -np.inf, rng.normal(size=(TAGS, TAGS)))
    return 3 * rng.normal(size=(WORDS, sentences, TAGS)), transitions


def marginals(emissions: Array, transitions: Array, product: Product) -> Any:
    """Return the probability of each tag at each word."""
    before, after = emissions.copy(), np.zeros_like(emissions)
    for t in range(1, len(emissions)):
        before[t] += product(before[t - 1], transitions)
        after[-t - 1] = product(after[-t] + emissions[-t], transitions.T)
    log_partition = product(before[-1], np.zeros((len(transitions), 1)))
    return np.exp(before + after - log_partition)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=int, nargs="?", default=256)
    scores = simulate(parser.parse_args().sentences)
    found, seconds = {}, {}
    for name, product in 2 * [("SciPy", with_scipy), ("fastact", fastact.logmatmulexp)]:
        start = time.perf_counter()
        found[name] = marginals(*scores, product)
        seconds[name] = time.perf_counter() - start  # The first round may have had to compile.
    for name in found:
        print(f"{name:>7}: {seconds[name]:.4f} s")
    print(f"speed-up: {seconds['SciPy'] / seconds['fastact']:.1f}x")
    print(f"largest difference: {np.abs(found['SciPy'] - found['fastact']).max():.1e}")


if __name__ == "__main__":
    main()
