"""scikit-learn's GaussianMixture with fastact's logsumexp: the same fit, and the time of each.

Run with `python examples/sklearn_mixture.py`. It needs scikit-learn.
"""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_sample_image
from sklearn.mixture import GaussianMixture

import fastact


class FastMixture(GaussianMixture):  # type: ignore[misc]
    def _estimate_log_prob_resp(self, X: NDArray[Any], **_: Any) -> tuple[Any, Any]:
        """The E step. This is a private method of scikit-learn, checked against version 1.9."""
        scores = self._estimate_weighted_log_prob(X)
        log_responsibility, total = fastact.log_softmax(scores, return_logsumexp=True, out=scores)
        return total, log_responsibility


def pixels(step: int = 4) -> NDArray[np.float64]:
    """The colours of every `step`-th pixel of a photograph that comes with scikit-learn."""
    return np.asarray(load_sample_image("china.jpg").reshape(-1, 3)[::step] / 255)


def fit(model: Any, colours: NDArray[np.float64]) -> Any:
    return model(16, covariance_type="diag", init_params="k-means++", random_state=0).fit(colours)


def main() -> None:
    colours = pixels()
    for name, model in 3 * [("scikit-learn", GaussianMixture), ("fastact", FastMixture)]:
        start = time.perf_counter()
        fitted = fit(model, colours)
        print(
            f"{name:>12}: {time.perf_counter() - start:.3f} s, {fitted.n_iter_} iterations, "
            f"mean log-likelihood {fitted.lower_bound_:.12f}"
        )


if __name__ == "__main__":
    main()
