"""A conditional logit from a pandas frame, on fastact and by groupby: the same fit, and the times.

Run it with `python examples/conditional_logit.py [TRIPS]`. It needs pandas and scipy. The frame
has a row for each route that was on offer for a trip, and trips differ in how many there were.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.optimize

import fastact

#: From the Series of utilities and of trips to the log probability of each route.
Chances = Callable[[Any, Any], Any]

TRUTH = {"fare": -1.2, "minutes": -0.7, "comfort": 0.4}


def with_groupby(utility: Any, trip: Any) -> Any:
    shifted = utility - utility.groupby(trip).transform("max")
    return shifted - np.log(np.exp(shifted).groupby(trip).transform("sum"))


def simulate(trips: int) -> Any:
    rng = np.random.default_rng(0)
    trip = np.repeat(np.arange(trips), rng.integers(2, 13, trips))
    routes = pd.DataFrame({name: rng.normal(size=len(trip)) for name in TRUTH})
    liking = routes @ pd.Series(TRUTH) + rng.gumbel(size=len(trip))
    return routes.assign(trip=trip, chosen=liking == liking.groupby(trip).transform("max"))


def fit(routes: Any, log_chances: Chances) -> Any:
    """Return the coefficients that make the choices most likely."""
    features, chosen = routes[list(TRUTH)].to_numpy(), np.flatnonzero(routes["chosen"])
    of_chosen = features[chosen].mean(0)

    def loss(coefficients: Any) -> tuple[float, Any]:
        utility = pd.Series(features @ coefficients, routes.index, copy=False)
        logs = log_chances(utility, routes["trip"]).to_numpy()
        return -logs[chosen].mean(), np.exp(logs) @ features / len(chosen) - of_chosen

    best = scipy.optimize.minimize(loss, np.zeros(len(TRUTH)), jac=True, method="BFGS", tol=1e-7)
    return pd.Series(best.x, list(TRUTH))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trips", type=int, nargs="?", default=50_000)
    routes = simulate(parser.parse_args().trips)
    fits, seconds = {}, {}
    ways: dict[str, Chances] = {"groupby": with_groupby, "fastact": fastact.segment_log_softmax}
    for name, chances in 2 * list(ways.items()):
        start = time.perf_counter()
        fits[name] = fit(routes, chances)
        seconds[name] = time.perf_counter() - start  # The first round may have had to compile.
    for name in fits:
        print(f"{name}: {fits[name].round(3).to_dict()} in {seconds[name]:.3f} s")
    print(f"speed-up: {seconds['groupby'] / seconds['fastact']:.1f}x")
    print(f"largest difference: {(fits['groupby'] - fits['fastact']).abs().max():.1e}")


if __name__ == "__main__":
    main()
