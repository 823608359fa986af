"""Classify scikit-learn's digits with a network in NumPy, on fastact's functions and on SciPy's.

Run it with `python examples/digits_inference.py`. It needs scikit-learn, which fits the weights.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import fastact

Array = NDArray[Any]


def probabilities(
    network: MLPClassifier,
    images: Array,
    sigmoid: Callable[..., Array],
    softmax: Callable[..., Array],
) -> Array:
    *hidden, (weights, bias) = zip(network.coefs_, network.intercepts_, strict=True)
    x = images
    for hidden_weights, hidden_bias in hidden:
        x = sigmoid(x @ hidden_weights + hidden_bias)
    return softmax(x @ weights + bias, axis=-1)


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(images / 16, labels, random_state=0)
    network = MLPClassifier(
        (64,), activation="logistic", learning_rate_init=0.02, tol=1e-2, random_state=0
    ).fit(train, train_labels)

    ours = probabilities(network, test, fastact.sigmoid, fastact.softmax)
    theirs = probabilities(network, test, scipy.special.expit, scipy.special.softmax)
    predicted = ours.argmax(axis=-1)
    print(f"accuracy: {np.mean(predicted == test_labels):.1%} of {len(test)} unseen images")
    print(f"predictions that differ from SciPy's: {np.sum(predicted != theirs.argmax(axis=-1))}")
    print(f"largest difference in a probability: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()
