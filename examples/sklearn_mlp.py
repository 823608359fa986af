"""scikit-learn's MLPClassifier on fastact's activations: the same fit, and the time of each.

Run with `python examples/sklearn_mlp.py`. It needs scikit-learn.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier
from sklearn.neural_network._base import ACTIVATIONS, DERIVATIVES

import fastact

FORWARD = {
    "logistic": lambda x: fastact.sigmoid(x, out=x),
    "tanh": lambda x: fastact.tanh(x, out=x),
    "relu": lambda x: fastact.relu(x, out=x),
    "softmax": lambda x: fastact.softmax(x, out=x),
}
BACKWARD = {
    "logistic": lambda y, grad: fastact.sigmoid_backward_from_output(grad, y, out=grad),
    "tanh": lambda y, grad: fastact.tanh_backward_from_output(grad, y, out=grad),
    "relu": lambda y, grad: fastact.relu_backward_from_output(grad, y, out=grad),
}


@contextlib.contextmanager
def swapped_in() -> Iterator[None]:
    """These two tables are private to scikit-learn, and were checked against version 1.9."""
    with patch.dict(ACTIVATIONS, FORWARD), patch.dict(DERIVATIVES, BACKWARD):
        yield


def fit(activation: str, digits: Any, epochs: int = 30) -> Any:
    model = MLPClassifier((256,), activation=activation, random_state=0)
    for _ in range(epochs):
        model.partial_fit(digits.data / 16, digits.target, classes=digits.target_names)
    return model


def main() -> None:
    digits = load_digits()
    routes: dict[str, Any] = {"scikit-learn": contextlib.nullcontext, "fastact": swapped_in}
    for activation in BACKWARD:
        for name, route in 3 * list(routes.items()):
            start = time.perf_counter()
            with route():
                loss = fit(activation, digits).loss_
            print(
                f"{activation:>8} {name:>12}: {time.perf_counter() - start:.3f} s, loss {loss:.12f}"
            )


if __name__ == "__main__":
    main()
