"""The loss's options, the entropy and logmeanexp on other libraries' arrays, and in jitted code."""

import numba
import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact import softmax_cross_entropy as loss_of

rng = np.random.default_rng(0)
X, SOFT = rng.normal(size=(6, 4)), rng.random((6, 4))
LABELS, WEIGHT, WHERE = np.array([0, 3, -100, 2, 1, 1]), rng.random(4), SOFT > 0.1
OPTIONS = {"ignore_index": -100, "label_smoothing": 0.1, "return_grad": True}
each_kind = pytest.mark.parametrize("labels", [LABELS, SOFT], ids=["classes", "probabilities"])
each_reduction = pytest.mark.parametrize("reduction", ["none", "sum", "mean"])


def wrapper(library):
    module = pytest.importorskip(library)

    def in_xarray(a):
        dims = [{6: "sample", 4: "class"}[n] for n in a.shape]
        return module.DataArray(a, {d: np.arange(n) for d, n in zip(dims, a.shape, strict=True)})

    return {
        "numpy.ma": lambda a: module.array(a),
        "dask.array": lambda a: module.from_array(a, 3),
        "pandas": lambda a: (module.Series if a.ndim == 1 else module.DataFrame)(a),
        "polars": lambda a: (module.Series if a.ndim == 1 else module.DataFrame)(a),
        "xarray": in_xarray,
        "torch": lambda a: module.tensor(a),
        "array_api_strict": lambda a: module.asarray(a),
    }[library]


each_library = pytest.mark.parametrize(
    "library", ["numpy.ma", "dask.array", "pandas", "polars", "xarray", "torch", "array_api_strict"]
)


def assert_close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), wanted, 1e-13, 1e-15, strict=True)


@each_library
@each_kind
@each_reduction
def test_the_loss_has_numpys_values(library, labels, reduction):
    wrap, options = wrapper(library), OPTIONS | {"reduction": reduction}
    arrays = {"logits": X, "labels": labels, "weight": WEIGHT, "where": WHERE}
    wrapped = {name: wrap(array) for name, array in arrays.items()}
    loss, gradient = loss_of(**wrapped, **options)
    wanted = loss_of(**arrays, **options)
    assert type(gradient) is type(wrapped["logits"])
    assert_close(loss, wanted[0])
    assert_close(gradient, wanted[1])
    assert_close(fastact.softmax_cross_entropy_backward(2.0, **wrapped, **options), 2 * wanted[1])
    assert_close(loss_of(wrap(X), wrap(SOFT)), loss_of(X, SOFT))


@each_library
@pytest.mark.parametrize("name", ["softmax_entropy", "logmeanexp"])
def test_the_others_have_numpys_values(library, name):
    wrap, forward, backward = (
        wrapper(library),
        *(getattr(fastact, name + s) for s in ("", "_backward")),
    )
    assert_close(forward(wrap(X), 1), forward(X, 1))
    assert_close(forward(wrap(X), 1, where=wrap(WHERE)), forward(X, 1, where=WHERE))
    assert_close(backward(wrap(X[:, 0].copy()), wrap(X), 1), backward(X[:, 0], X, 1))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_masked_label_is_ignored_and_a_masked_weight_is_0(lazy):
    wrap = wrapper("dask.array" if lazy else "numpy.ma")
    x = np.where(LABELS[:, None] < 0, np.nan, X)
    labels, weight = np.ma.masked_less(LABELS, 0), np.ma.array(WEIGHT, mask=[0, 0, 1, 0])
    options = OPTIONS | {"reduction": "mean"}
    got = loss_of(x, wrap(labels), weight=wrap(weight), **options | {"ignore_index": None})
    loss, gradient = (part.compute() if lazy else part for part in got)
    wanted = loss_of(X, LABELS, weight=weight.filled(0), **options)
    assert_close(loss, wanted[0])
    assert_close(gradient.data, wanted[1])
    assert gradient.mask.all(1).tolist() == labels.mask.tolist()


def test_a_polars_expression_of_probabilities():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"x": X[0], "y": SOFT[0], "w": WEIGHT})
    got = frame.select(loss_of(pl.col("x"), pl.col("y"), weight=pl.col("w"))).item()
    assert got == loss_of(X[0], SOFT[0], weight=WEIGHT)


def test_weights_are_matched_by_their_labels():
    pd = pytest.importorskip("pandas")
    frame, weight = pd.DataFrame(X, columns=list("abcd")), pd.Series(WEIGHT, list("dcba"))
    with pytest.raises(ValueError, match="labels of weight differ"):
        loss_of(frame, LABELS, weight=weight, **OPTIONS)


@each_kind
@each_reduction
def test_autograd_of_the_loss(labels, reduction):
    torch = pytest.importorskip("torch")
    x, arrays = torch.tensor(X, requires_grad=True), {"weight": torch.tensor(WEIGHT)}
    loss, gradient = loss_of(x, torch.tensor(labels), reduction=reduction, **arrays, **OPTIONS)
    loss.sum().backward()
    assert not gradient.requires_grad
    assert_close(x.grad, gradient.numpy())
    out = torch.empty(X.shape, dtype=torch.float64)
    assert loss_of(x.detach(), labels, out=out, **OPTIONS)[1] is out


def test_autograd_of_the_others():
    torch = pytest.importorskip("torch")
    x, bias = (torch.tensor(a, requires_grad=True) for a in (X, WEIGHT))
    assert torch.autograd.gradcheck(lambda x: fastact.logmeanexp(x, 0, where=WHERE), x)
    assert torch.autograd.gradcheck(
        lambda x, bias: fastact.softmax_entropy(x, bias=bias, scale=-2, temperature=3), (x, bias)
    )


def test_jitted_code():
    def calls(x, labels, soft, weight, where, out):
        loss, gradient = fastact.softmax_cross_entropy(
            x, labels, weight=weight, ignore_index=-100, reduction="mean", return_grad=True, out=out
        )
        return (
            loss,
            gradient,
            fastact.softmax_cross_entropy(x, soft),
            fastact.softmax_cross_entropy(x, labels % 4, label_smoothing=0.5),
            fastact.softmax_cross_entropy_backward(2.0, x, labels % 4, reduction="mean"),
            fastact.logmeanexp(x, 0),
            fastact.logmeanexp(x, where=where),
            fastact.softmax_entropy(x, temperature=2.0),
        )

    results = (f(X, LABELS, SOFT, WEIGHT, WHERE, X * 0) for f in (numba.njit(calls), calls))
    for got, wanted in zip(*results, strict=True):
        assert_same_bits(np.asarray(got), np.asarray(wanted))
