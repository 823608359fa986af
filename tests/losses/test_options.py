"""The cross entropy's options, against PyTorch and against exact arithmetic."""

import itertools
import tracemalloc

import ml_dtypes
import mpmath
import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact import softmax_cross_entropy as loss_of
from fastact import softmax_cross_entropy_backward as backward
from fastact._backends import row_core
from fastact._calls import loss_call

rng = np.random.default_rng(0)
X, LABELS, WEIGHT = rng.normal(0, 2, (9, 5)), rng.integers(5, size=9), rng.random(5) + 0.2
OPTIONS = {"weight": WEIGHT, "label_smoothing": 0.1}


@pytest.fixture(params=[None, 100], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(loss_call, "_BLOCK_BYTES", request.param)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("shape", [(9, 5), (3, 5, 7), (5,)])
def test_every_combination_agrees_with_pytorch(shape):
    torch = pytest.importorskip("torch")
    x, axis = rng.normal(0, 2, shape), int(len(shape) > 1)
    hard = rng.integers(5, size=x.sum(axis).shape)
    soft = fastact.softmax(rng.normal(size=shape), axis)
    for (labels, ignored), weight, smoothing, temperature, reduction in itertools.product(
        [(hard, None), (hard, 2), (np.where(hard == 1, -100, hard), -100), (soft, None)],
        [None, WEIGHT, WEIGHT * [1, 1, 1, 0, 1]],
        [0.0, 0.2, 1.0],
        [1.0, 0.7],
        ["none", "sum", "mean"],
    ):
        shared = {"label_smoothing": smoothing, "reduction": reduction}
        leaf = torch.tensor(x, requires_grad=True)
        wanted = torch.nn.functional.cross_entropy(
            leaf / temperature,
            torch.tensor(labels),
            None if weight is None else torch.tensor(weight),
            ignore_index=ignored or -100,
            **shared,
        )
        shared |= {"weight": weight, "ignore_index": ignored, "temperature": temperature}
        loss, gradient = loss_of(x, labels, axis, return_grad=True, **shared)
        for got in loss, loss_of(x, labels, axis, **shared):
            np.testing.assert_allclose(got, wanted.detach().numpy(), 1e-13, 1e-15, strict=True)
        if not np.isfinite(loss).all():
            continue
        grad = rng.normal(size=loss.shape)
        pairs = (gradient, np.ones(loss.shape)), (backward(grad, x, labels, axis, **shared), grad)
        for got, given in pairs:
            (theirs,) = torch.autograd.grad(wanted, leaf, torch.tensor(given), retain_graph=True)
            np.testing.assert_allclose(got, theirs, 1e-12, 1e-14)


def exact(x, label, weight, smoothing, temperature):
    """Return a row's loss, its gradient, and the larger of the two terms of each of those."""
    z = [mpmath.mpf(float(value)) / temperature for value in x]
    z = [value - peak for peak in [max(z)] for value in z]
    log_total = mpmath.log(mpmath.fsum(map(mpmath.exp, z)))
    even = mpmath.mpf(smoothing) / len(z)
    t = [
        float(w) * (even + (k == label) * (1 - mpmath.mpf(smoothing))) for k, w in enumerate(weight)
    ]
    total = mpmath.fsum(t)
    pulls = [total * mpmath.exp(value - log_total) for value in z]
    gradient = [(a - b) / temperature for a, b in zip(pulls, t, strict=True)]
    scale = [max(a, b) / temperature for a, b in zip(pulls, t, strict=True)]
    loss = mpmath.fsum(b * (log_total - value) for b, value in zip(t, z, strict=True))
    return float(loss), np.array(gradient, float), np.array(scale if smoothing else gradient, float)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("smoothing", [0.0, 0.125])
@mpmath.workprec(200)
def test_the_bound_holds(dtype, smoothing):
    big = float(np.finfo(dtype).max) / 1e4
    cases = [(n, mean, 1.0) for n in (2, 17, 300) for mean in (0, -3e4, 1e6)]
    for n, mean, temperature in [
        *cases,
        (17, 0, 2.0**-60),
        (17, 0, 2.0**60),
        (17, big, 1),
        (13_000, 4090, 1),
    ]:
        for lead in (0, 40)[: 1 + (n < 1000)]:
            x = (rng.normal(mean, 3, n) + lead * (np.arange(n) == 1)) * temperature
            x, weight = x.astype(dtype), (rng.random(n) + 0.1).astype(dtype)
            options = {"weight": weight, "label_smoothing": smoothing, "temperature": temperature}
            loss, gradient = loss_of(x, 1, return_grad=True, **options)
            wanted, slope, scale = exact(x, 1, weight, smoothing, temperature)
            assert abs(float(loss) - wanted) <= 8 * np.spacing(dtype(wanted))
            assert (abs(gradient - slope) <= 8 * np.spacing(abs(scale).astype(dtype))).all()


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_where_removes_classes(soft, order):
    where = (rng.random(X.shape) < 0.6) | (np.arange(5) == LABELS[:, None])
    where[3] = False
    labels, heat = rng.random(X.shape) if soft else LABELS, rng.random((9, 1)) + 0.5
    x = np.asarray(np.where(where, X, np.nan), order=order)
    options = OPTIONS | {"where": where, "temperature": heat}
    loss, gradient = loss_of(x, labels, return_grad=True, **options)
    assert loss[3] == 0 and not gradient[~where].any()
    for k in np.flatnonzero(where.any(1)):
        kept = where[k]
        own = labels[k, kept] if soft else kept[: labels[k]].sum()
        alone = {"weight": WEIGHT[kept], "label_smoothing": 0.1, "temperature": heat[k, 0]}
        wanted = loss_of(X[k, kept], own, return_grad=True, **alone)
        np.testing.assert_allclose(loss[k], wanted[0], 1e-14)
        np.testing.assert_allclose(gradient[k, kept], wanted[1], 1e-13, 1e-15)
    divisor = 8 if soft else np.delete(WEIGHT[LABELS], 3).sum()
    assert loss_of(x, labels, reduction="mean", **options) == pytest.approx(loss.sum() / divisor)


def test_limits():
    inf = np.inf
    loss, gradient = loss_of([[0.0, 0, 5]], [2], where=[True, True, False], return_grad=True)
    assert loss == inf and gradient.tolist() == [[0.5, 0.5, 0]]
    x = [[0, -inf], [0, -inf], [inf, 0], [inf, inf], [-inf, -inf], [np.nan, 0]]
    soft = np.array([[1.0, 0], [0.5, 0.5], *[[1, 0]] * 4])
    loss, gradient = loss_of(x, soft, return_grad=True)
    np.testing.assert_equal(loss, [0, inf, 0, np.nan, np.nan, np.nan])
    np.testing.assert_equal(gradient[:3], [[0, 0], [0.5, -0.5], [0, 0]])
    loss, gradient = loss_of(x, [7] * 6, ignore_index=7, label_smoothing=0.1, return_grad=True)
    assert_same_bits(loss, np.zeros(6))
    assert_same_bits(gradient, np.zeros((6, 2)))
    loss, gradient = loss_of(x, [7] * 6, ignore_index=7, reduction="mean", return_grad=True)
    assert np.isnan(loss) and not gradient.any()
    assert not backward(0.0, x, soft).any()
    assert not backward(1e300, [1.0, 0], 0, temperature=1e-300).any()  # grad / T overflows.
    assert loss_of(np.empty((0, 5)), [], reduction="sum", **OPTIONS) == 0
    assert loss_of(3.0, 0, return_grad=True) == (0, 0)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_layouts_types_and_out(dtype):
    x, options = X.astype(dtype), OPTIONS | {"reduction": "mean", "return_grad": True}
    wide = loss_of(x.astype(np.float64 if dtype is np.float64 else np.float32), LABELS, **options)
    wanted = loss_of(x, LABELS, **options)
    assert_same_bits(wanted[1], wide[1].astype(dtype))
    assert wanted[0].dtype == dtype and float(wanted[0]) == pytest.approx(wide[0], rel=0.01)
    own, shifted = x.copy(), np.concatenate([x, x[:1]])
    for got in (
        loss_of(np.asfortranarray(x), LABELS, **options),
        loss_of(x.astype(np.float64), LABELS, dtype=dtype, **options),
        loss_of(own, LABELS, out=own, **options),
        loss_of(shifted[:-1], LABELS, out=shifted[1:], **options),
    ):
        assert_same_bits(got[0], wanted[0])
        assert_same_bits(got[1], wanted[1])
    assert_same_bits(own, wanted[1])
    assert_same_bits(shifted[1:], wanted[1])


def test_classes_count_through_several_axes():
    x, weight, labels = rng.normal(size=(2, 4, 3)), rng.random(6), np.array([0, 5, 3, 2])
    options = {"weight": weight, "label_smoothing": 0.3, "return_grad": True}
    loss, gradient = loss_of(x, labels, (2, 0), **options)
    wanted = loss_of(x.transpose(1, 2, 0).reshape(4, 6), labels, **options)
    np.testing.assert_allclose(loss, wanted[0], 1e-14)
    np.testing.assert_allclose(gradient.transpose(1, 2, 0).reshape(4, 6), wanted[1], 1e-13)


def test_the_same_bits_everywhere():
    x, labels = rng.normal(size=(900, 300)).astype(np.float32), rng.integers(300, size=900)
    options = {"label_smoothing": 0.1, "reduction": "mean", "return_grad": True}
    wanted, before = loss_of(x, labels, **options), fastact.get_num_threads()
    try:
        for threads, backend in enumerate(fastact.available_backends(), 1):
            fastact.set_num_threads(threads)
            with fastact.use_backend(backend):
                for pair in zip(loss_of(x, labels, **options), wanted, strict=True):
                    assert_same_bits(*pair, backend)
    finally:
        fastact.set_num_threads(before)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((70, 3), 1), ((1100, 17), 1), ((3, 300, 4), 1), ((2, 13_000), 1), ((6, 7, 5), (0, 2))],
)
def test_the_three_drivers_give_the_same_bits(shape, axis, dtype, monkeypatch):
    x = rng.normal(0, 3, shape).astype(dtype)
    x.flat[:: x.size // 4 + 1] = -np.inf
    count = x.size // x.sum(axis).size
    labels, weight = rng.integers(count, size=x.sum(axis).shape), rng.integers(5, size=count) / 3
    labels.flat[1] = -1
    for smoothing, reduction, where, temperature in [
        (0.0, "mean", None, 1.0),
        (0.1, "none", None, 0.3),
        (0.3, "sum", rng.random(shape) < 0.7, 1.0),
        (0.0, "none", rng.random(shape) < 0.3, 2.0),
    ]:
        given = {"logits": x, "labels": labels, "axis": axis, "weight": weight, "where": where}
        given |= {"label_smoothing": smoothing, "temperature": temperature}
        given |= {"ignore_index": -1, "reduction": reduction}
        wanted = loss_call.LossCall(given).run(1.0, None, True)
        with monkeypatch.context() as patch:
            patch.setattr(row_core, "run", lambda *_: False)
            in_python = loss_call.LossCall(given).run(1.0, None, True)
        with monkeypatch.context() as patch:
            if len(fastact.available_backends()) > 1 and (where is None or x.size < 4096):
                patch.delattr(loss_call, "LossCall")
            copy = x.copy()
            in_place = loss_of(**given | {"logits": copy}, return_grad=True, out=copy)
            apart = loss_of(**given), backward(1.0, **given)
        for got in in_python, in_place, apart:
            for pair in zip(got, wanted, strict=True):
                assert_same_bits(*map(np.asarray, pair), f"{smoothing} {reduction}")


@pytest.mark.parametrize("soft", [False, True])
def test_no_temporary_of_the_logits_size(soft):
    x = np.zeros((8000, 500), np.float32)
    labels = np.full(x.shape, 0.002) if soft else np.arange(8000) % 500
    tracemalloc.start()
    loss_of(x, labels, weight=np.ones(500), label_smoothing=0.1, return_grad=True, out=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "ignore_index=-100", {"labels": LABELS * 0 - 100}),
        (ValueError, "one is 5", {"labels": LABELS * 0 + 5, "ignore_index": -100}),
        (ValueError, "probabilities need", {"labels": X[:, :1]}),
        (TypeError, "integers, or probabilities", {"labels": LABELS * 1.0}),
        (ValueError, "ignore_index names", {"labels": X, "ignore_index": 0}),
        (TypeError, "ignore_index must", {"ignore_index": 1.5}),
        (ValueError, "5 classes", {"weight": np.ones(9)}),
        (ValueError, "weight must", {"weight": -WEIGHT}),
        (ValueError, "label_smoothing must", {"label_smoothing": 1.5}),
        (ValueError, "reduction must", {"reduction": None}),
        (ValueError, "temperature must", {"temperature": 0}),
        (TypeError, "where must", {"where": 1}),
        (TypeError, "needs return_grad", {"return_grad": False}),
    ],
)
def test_a_bad_argument_is_named_and_leaves_out_alone(error, message, options):
    out = np.full(X.shape, 7.0)
    with pytest.raises(error, match=message):
        loss_of(X, **{"labels": LABELS, "return_grad": True, "out": out} | options)
    assert (out == 7).all()


@pytest.mark.parametrize("options", [{"where": np.ones(300, bool)}, {"label_smoothing": 0.1}])
def test_grad_may_lie_in_out(options):
    x, labels = rng.normal(size=(300, 300)), np.zeros(300, int)
    wanted = backward(x[::-1, 0].copy(), x, labels, **options)
    assert_same_bits(backward(x[::-1, 0], x, labels, out=x, **options), wanted)


@pytest.mark.parametrize("smoothing", [0.0, 0.25])
@pytest.mark.parametrize(("grad", "weight"), [(65536.0, 1e-35), (1e-10, 1e35), (3e38, 0.1)])
def test_a_mean_does_not_depend_on_the_weights_scale(grad, weight, smoothing):
    options = {"weight": [weight] * 2, "label_smoothing": smoothing, "reduction": "mean"}
    pull = grad * (1 / (1 + np.exp(-1)) - smoothing / 2)
    got = backward(grad, np.float32([[0, 1]]), [0], **options)
    np.testing.assert_allclose(got, [[-pull, pull]], 1e-6)
