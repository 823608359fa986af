"""Cox's proportional hazards model, on fastact and on NumPy: the same fit, and the time of each.

Run it with `python examples/cox.py [SUBJECTS]`. It needs scipy. With the longest survivors first,
those at risk at an event are a prefix, so the partial likelihood is one `logcumsumexp`.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize
from numpy.typing import NDArray

import fastact

Array = NDArray[Any]
#: From the log hazards and the events to log(sum of the hazards at risk), and its gradient.
RiskSets = Callable[[Array, Array], tuple[Array, Array]]

TRUTH = np.array([0.8, -0.5, 0.3, 0.0, 1.1])


def with_fastact(hazards: Array, events: Array) -> tuple[Array, Array]:
    return fastact.logcumsumexp(hazards), fastact.logcumsumexp_backward(events, hazards)


def with_numpy(hazards: Array, events: Array) -> tuple[Array, Array]:
    at_risk = np.logaddexp.accumulate(hazards)
    with np.errstate(divide="ignore"):
        weights = np.log(events) - at_risk
    later = np.logaddexp.accumulate(weights[::-1])[::-1]
    return at_risk, np.exp(hazards + later)


def simulate(subjects: int) -> tuple[Array, Array, Array]:
    """Return the covariates, the times, and whether each time is an event or a censoring."""
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(subjects, len(TRUTH)))
    event, censoring = rng.exponential(np.exp(-covariates @ TRUTH)), rng.exponential(3, subjects)
    return covariates, np.minimum(event, censoring), event <= censoring


def fit(covariates: Array, times: Array, observed: Array, risk_sets: RiskSets) -> Any:
    """Return the coefficients. Tied events share a risk set, as in Breslow's method."""
    order = np.argsort(-times)
    covariates, observed, earliness = covariates[order], observed[order], -times[order]
    last_tied = np.searchsorted(earliness, earliness, "right") - 1
    events = np.bincount(last_tied, observed, len(times))
    of_events = observed @ covariates

    def loss(coefficients: Array) -> tuple[float, Array]:
        at_risk, by_hazard = risk_sets(covariates @ coefficients, events)
        value = events @ at_risk - of_events @ coefficients
        return value / len(times), (by_hazard @ covariates - of_events) / len(times)

    start = np.zeros(covariates.shape[1])
    return scipy.optimize.minimize(loss, start, jac=True, method="BFGS", tol=1e-7).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", type=int, nargs="?", default=200_000)
    data = simulate(parser.parse_args().subjects)
    fits, seconds = {}, {}
    for name, risk_sets in 2 * [("NumPy", with_numpy), ("fastact", with_fastact)]:
        start = time.perf_counter()
        fits[name] = fit(*data, risk_sets)
        seconds[name] = time.perf_counter() - start  # The first round may have had to compile.
    for name in fits:
        print(f"{name:>7}: {fits[name].round(3)} in {seconds[name]:.3f} s")
    print(f"speed-up: {seconds['NumPy'] / seconds['fastact']:.1f}x")
    print(f"largest difference: {np.abs(fits['NumPy'] - fits['fastact']).max():.1e}")


if __name__ == "__main__":
    main()
