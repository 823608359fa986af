"""Train a network on scikit-learn's digits with NumPy and fastact, once with each activation.

Run it with `python examples/digits_training.py`. scikit-learn supplies only the images.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import fastact

Array = NDArray[Any]

HIDDEN, CLASSES = 64, 10
EPOCHS, BATCH, RATE, MOMENTUM = 40, 32, 0.05, 0.9
SMOOTHING = 0.01
TEST_IMAGES = 450


@fastact.activation
def tanh_exp(x: Any) -> Any:
    """An activation of our own. fastact derives its backward pass."""
    return x * fastact.tanh(fastact.math.exp(x))


class Network:
    """One hidden layer. With prelu, it also learns a slope for each hidden unit."""

    def __init__(self, activation: fastact.Activation, pixels: int, rng: np.random.Generator):
        self.activation = activation
        start = [
            rng.normal(0, pixels**-0.5, (pixels, HIDDEN)),
            np.zeros(HIDDEN),
            rng.normal(0, HIDDEN**-0.5, (HIDDEN, CLASSES)),
            np.zeros(CLASSES),
        ]
        if activation is fastact.get("prelu"):
            start.append(np.full(HIDDEN, 0.25))
        self.parameters: list[Array] = [array.astype(np.float32) for array in start]

    def forward(self, images: Array) -> tuple[Array, Array, Array]:
        """Return the activation's input and output, and the logits."""
        w1, b1, w2, b2, *slopes = self.parameters
        x = images @ w1 + b1
        hidden = self.activation(x, *slopes)
        return x, hidden, hidden @ w2 + b2

    def gradients(self, images: Array, labels: Array) -> list[Array]:
        """Return the gradient of the mean loss for each parameter."""
        _, _, w2, _, *slopes = self.parameters
        x, hidden, logits = self.forward(images)
        _, by_logits = fastact.softmax_cross_entropy(
            logits,
            labels,
            label_smoothing=SMOOTHING,
            reduction="mean",
            return_grad=True,
            out=logits,
        )
        backward = self.activation.backward(by_logits @ w2.T, x, *slopes)
        by_x, *by_slopes = backward if slopes else [backward]
        return [images.T @ by_x, by_x.sum(0), hidden.T @ by_logits, by_logits.sum(0), *by_slopes]


def train(activation: fastact.Activation, images: Array, labels: Array) -> Network:
    """Stochastic gradient descent with momentum."""
    rng = np.random.default_rng(0)
    network = Network(activation, images.shape[1], rng)
    velocities = [np.zeros_like(parameter) for parameter in network.parameters]
    for _ in range(EPOCHS):
        for batch in np.array_split(rng.permutation(len(labels)), len(labels) // BATCH):
            gradients = network.gradients(images[batch], labels[batch])
            for k, gradient in enumerate(gradients):
                velocities[k] = MOMENTUM * velocities[k] - RATE * gradient
                network.parameters[k] += velocities[k]
    return network


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype(np.float32)
    test, seen = np.split(np.random.default_rng(0).permutation(len(labels)), [TEST_IMAGES])
    names = ["sigmoid", "tanh", "relu", "leaky_relu", "prelu", "elu", "gelu"]

    print("activation  test loss  test accuracy")
    for activation in [*map(fastact.get, names), tanh_exp]:
        *_, logits = train(activation, images[seen], labels[seen]).forward(images[test])
        loss = fastact.softmax_cross_entropy(logits, labels[test], reduction="mean")
        accuracy = np.mean(logits.argmax(axis=-1) == labels[test])
        print(f"{activation.__name__:<10}  {loss:9.3f}  {accuracy:13.1%}")


if __name__ == "__main__":
    main()
