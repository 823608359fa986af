"""What a small call costs, however its arguments are spelt and whoever's arrays they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import fastact
from fastact._bench.peers.problem import ordinary
from fastact._bench.peers.tables import Table, figure
from fastact._bench.peers.timing import Entry, best_seconds

from ..findings import Finding, bound
from ..track import Track

_REDUCE = "np.logaddexp.reduce(x, 1)"
_ROWS = [
    "softmax(x)",
    "softmax(x, 0, where=mask, bias=wide, scale=-1, temperature=2, return_logsumexp=True)",
    "softmax(w, where=mask, dtype=np.float16)",
    "log_softmax_backward(x, x, bias=w, temperature=column)",
    "logsumexp(x, 1, b=wide, return_sign=True)",
    "logsumexp_backward(1, x, 1, keepdims=True)",
    "logmeanexp(x, 1, where=mask)",
    "softmax_entropy_backward(1.0, x, scale=half)",
    "softmax_cross_entropy(x, labels, weight=w, label_smoothing=0.1, reduction='mean')",
    "softmax_cross_entropy_backward(1.0, x, labels, ignore_index=3)",
    "sigmoid_cross_entropy(x, mask, pos_weight=w)",
    "layer_norm(x, w, w, axis=1, eps=half)",
    "rms_norm_backward(x, x)",
    "layer_norm_backward(x, x, w, w)",
]
#: Each claim and its bound, with our calls and those that they are measured against.
_CLAIMS: dict[tuple[str, float], dict[str, str]] = {
    ("A number: time over `scipy.special.expit`'s", 2): {
        f"sigmoid({value})": f"expit({value})" for value in ("0.3", "half", "double")
    },
    ("A short list or integer array: time over `np.tanh`'s", 1.5): {
        f"tanh({value})": f"np.tanh({value})" for value in ("[0.1, 0.2, 0.3]", "labels")
    },
    ("A number of another type as an argument: time over the plain call's", 2): {
        "elu(x, half)": "elu(x)",
        "elu(x, 2)": "elu(x)",
        "tanh_backward(1.0, x)": "tanh_backward(x, x)",
    },
    ("8x10 rows with keywords: time over `np.logaddexp.reduce`'s", 1): dict.fromkeys(
        _ROWS, _REDUCE
    ),
    ("Short runs: time over copying first", 1.3): {
        f"{name}(long[:, :{n}])": f"{name}(long[:, :{n}].copy())"
        for name, n in (("relu", 3), ("relu", 50), ("gelu", 50), ("relu", 100))
    },
    ("A small tensor: time over PyTorch's own", 3): {
        "sigmoid(tensor)": "torch.sigmoid(tensor)",
        "softmax(tensor)": "torch.softmax(tensor, -1)",
    },
    ("A small tensor that requires grad: time over PyTorch's own", 5): {
        "sigmoid(leaf)": "torch.sigmoid(leaf)",
        "softmax(leaf)": "torch.softmax(leaf, -1)",
    },
    ("A small Series: time over SciPy's", 1): {"softmax(series)": "scipy_softmax(series)"},
    ("`prelu_backward`: time over the forward pass's", 2): {
        f"prelu_backward(grad_{x}, {x}, {weight})": f"prelu({x}, {weight})"
        for x, weight in (
            *(("x", "w"), ("long", "0.25"), ("long", "long[0]")),
            *(("large", "0.25"), ("large", "large[0, 0, 0]"), ("large", "large[0, :, :1, :1]")),
        )
    },
}


def _names(track: Track) -> dict[str, Any]:
    import pandas
    import scipy.special
    import torch

    x = ordinary((8, 10), "float32")
    arrays = {
        "x": x,
        "long": ordinary((track.draw(400, 600), 128), "float32"),
        "large": ordinary(
            (max(2, track.fitting(4_000_000, "float32") >> 17), 32, 16, 256), "float32"
        ),
    }
    return {
        **vars(fastact),
        **arrays,
        **{f"grad_{name}": array.copy() for name, array in arrays.items()},
        **{"np": np, "torch": torch, "expit": scipy.special.expit},
        **{"scipy_softmax": scipy.special.softmax, "series": pandas.Series(x[0])},
        **{"half": np.float32(0.5), "double": np.float64(0.5), "labels": np.arange(8)},
        **{"mask": x > 0, "wide": x.astype(float), "w": abs(x[0]), "column": abs(x[:, :1])},
        **{"tensor": torch.tensor(x), "leaf": torch.tensor(x, requires_grad=True)},
    }


def spellings(track: Track) -> Iterator[Finding]:
    _ = track.peers  # Importing them sets their threads.
    names, rows = _names(track), []
    ratios: dict[tuple[str, float], dict[str, float]] = {}
    for claim, pairs in _CLAIMS.items():
        for pair in pairs.items():
            # Ten calls in a row, so that the timer's own call does not flatter a short one.
            calls = (eval(f"lambda: ({' is None, '.join([text] * 10)})", names) for text in pair)
            entries = list(map(Entry, pair, calls))
            ours, other = np.multiply(best_seconds(entries, track.budget), 1e8)
            ratios.setdefault(claim, {})[pair[0]] = ours / other
            rows.append([f"`{pair[0]}`", figure(ours), f"`{pair[1]}`", figure(other)])
    yield Table("float32, in ns per call", ["Call", "Time", "Beside", "Its time"], rows)
    for (text, limit), found in ratios.items():
        yield from bound(text, found, "≤", limit)
