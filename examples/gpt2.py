"""distilgpt2 in NumPy, on SciPy and on fastact: the same perplexity and text, and the time of each.

Run with `python examples/gpt2.py`. It needs scipy, huggingface_hub, safetensors and
tokenizers 1.0 or later, and downloads the model (about 350 MB) on its first run.
"""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.special
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import fastact

Array = NDArray[Any]

#: The opening of Jane Austen's Pride and Prejudice.
TEXT = (
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, "
    "must be in want of a wife. However little known the feelings or views of such a man may be on "
    "his first entering a neighbourhood, this truth is so well fixed in the minds of the "
    "surrounding families, that he is considered as the rightful property of some one or other of "
    'their daughters. "My dear Mr. Bennet," said his lady to him one day, "have you heard that '
    'Netherfield Park is let at last?" Mr. Bennet replied that he had not.'
)
TEMPERATURE, TOP_P = 0.7, 0.9


class Functions(NamedTuple):
    """All that differs between the two runs."""

    norm: Callable[..., Array]
    gelu: Callable[[Array], Array]
    attention: Callable[[Array, Array, float], Array]
    loss: Callable[[Array, Array], Array]
    draw: Callable[[Array, np.random.Generator], Any]


def norm_by_hand(x: Array, weight: Array, bias: Array, eps: float) -> Any:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) * weight + bias


def draw_with_a_sort(logits: Array, rng: np.random.Generator) -> Any:
    shares = scipy.special.softmax(logits.astype(float) / TEMPERATURE)
    order = np.argsort(-shares)
    shares[order[np.searchsorted(shares[order].cumsum(), TOP_P) + 1 :]] = 0
    return rng.choice(len(shares), p=shares / shares.sum())


ON_SCIPY = Functions(
    norm_by_hand,
    lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
    lambda scores, seen, scale: scipy.special.softmax(np.where(seen, scores / scale, -np.inf), -1),
    lambda logits, labels: scipy.special.logsumexp(logits, -1) - logits[range(len(labels)), labels],
    draw_with_a_sort,
)
ON_FASTACT = Functions(
    fastact.layer_norm,
    lambda x: fastact.gelu(x, "tanh", out=x),
    lambda scores, seen, scale: fastact.softmax(scores, where=seen, temperature=scale, out=scores),
    fastact.softmax_cross_entropy,
    lambda logits, rng: fastact.categorical(logits, rng=rng, temperature=TEMPERATURE, top_p=TOP_P),
)


class Model:
    def __init__(self, name: str = "distilbert/distilgpt2") -> None:
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).compile()
        weights = load_file(hf_hub_download(name, "model.safetensors"))
        self.weights = {key.removeprefix("transformer."): value for key, value in weights.items()}

    def _linear(self, x: Array, name: str) -> Any:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def _norm(self, x: Array, name: str, functions: Functions) -> Any:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functions.norm(x, weight, bias, eps=self.config["layer_norm_epsilon"])

    def _states(self, tokens: list[int], functions: Functions) -> Any:
        n, heads = len(tokens), self.config["n_head"]
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][:n]
        seen = np.tri(n, dtype=bool)
        for layer in (f"h.{k}" for k in range(self.config["n_layer"])):
            mixed = self._linear(self._norm(x, f"{layer}.ln_1", functions), f"{layer}.attn.c_attn")
            query, key, value = mixed.reshape(n, 3, heads, -1).transpose(1, 2, 0, 3)
            shares = functions.attention(query @ key.mT, seen, math.sqrt(key.shape[-1]))
            x += self._linear(
                (shares @ value).swapaxes(0, 1).reshape(n, -1), f"{layer}.attn.c_proj"
            )
            hidden = self._linear(self._norm(x, f"{layer}.ln_2", functions), f"{layer}.mlp.c_fc")
            x += self._linear(functions.gelu(hidden), f"{layer}.mlp.c_proj")
        return self._norm(x, "ln_f", functions)

    def perplexity(self, text: str, functions: Functions) -> float:
        tokens = self.tokenizer.encode(text).ids
        logits = self._states(tokens[:-1], functions) @ self.weights["wte.weight"].T
        return math.exp(functions.loss(logits, np.array(tokens[1:])).mean())

    def continuation(self, prompt: str, count: int, functions: Functions) -> str:
        """Return the `count` tokens that top-p sampling adds, from a fixed seed."""
        tokens, rng = self.tokenizer.encode(prompt).ids, np.random.default_rng(0)
        for _ in range(count):
            logits = self.weights["wte.weight"] @ self._states(tokens, functions)[-1]
            tokens.append(int(functions.draw(logits, rng)))
        return str(self.tokenizer.decode(tokens[-count:]))


def main() -> None:
    model = Model()
    print(f"The text has {len(model.tokenizer.encode(TEXT).ids)} tokens.")
    for name, functions in 3 * [("SciPy", ON_SCIPY), ("fastact", ON_FASTACT)]:
        start = time.perf_counter()
        perplexity = model.perplexity(TEXT, functions)
        middle = time.perf_counter()
        text = model.continuation("The capital of France is", 8, functions)
        print(
            f"{name:>7}: perplexity {perplexity:.4f} in {middle - start:.3f} s, "
            f"{text!r} in {time.perf_counter() - middle:.3f} s"
        )


if __name__ == "__main__":
    main()
