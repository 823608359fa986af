"""The norms on other libraries' arrays."""

import numpy as np
import pytest
from losses.test_libraries import each_library, wrapper
from numpy.testing import assert_allclose, assert_array_equal

from fastact import layer_norm, layer_norm_backward, rms_norm, rms_norm_backward

X, GRAD = np.random.default_rng(0).normal(1, size=(2, 6, 4))


def everything(grad, x, weight, bias, **options):
    forward = layer_norm(x, weight, bias, **options)
    return forward, *layer_norm_backward(grad, x, weight, bias, **options)


@each_library
@pytest.mark.parametrize("axis", [0, 1])
def test_each_result_takes_after_its_operand(library, axis):
    arrays = GRAD, X, X.take(0, 1 - axis), X.take(1, 1 - axis)
    wrapped = list(map(wrapper(library), arrays))
    results = everything(*wrapped, axis=axis), everything(*arrays, axis=axis)
    for got, wanted, model in zip(*results, wrapped, strict=True):
        assert type(got) is type(model)
        assert getattr(got, "dims", None) == getattr(model, "dims", None)
        assert_allclose(np.asarray(got), wanted, 1e-14, strict=True)


def test_labels_are_matched_and_kept():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X[:4], list("abcd"), list("wxyz"))
    weight = pd.Series(X[5], frame.index)
    assert rms_norm_backward(frame, frame, weight, axis=0)[1].index.equals(frame.index)
    with pytest.raises(ValueError, match="the labels of weight differ"):
        rms_norm(frame, weight)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_masked_entries_take_no_part(lazy, axis):
    mask = np.array(
        [[0, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 0], [1, 1, 1, 1], [0] * 4, [0] * 4], bool
    )
    x, weight = (
        np.ma.array(np.where(mask, np.nan, X), mask=mask),
        np.ma.array(X[0], mask=[0, 0, 0, 1]),
    )
    wanted = np.zeros((4, *X.shape))
    for k, kept in enumerate(~mask & ~weight.mask):
        wanted[:, k, kept] = everything(GRAD[k, kept], X[k, kept], X[0, kept], X[1, kept])

    x, grad = (each if axis else each.T for each in (x, GRAD))
    x = pytest.importorskip("dask.array").from_array(x, 3) if lazy else x
    results = [r.compute() if lazy else r for r in everything(grad, x, weight, X[1], axis=axis)]
    for got, right in zip(results[:2], wanted, strict=False):
        assert_array_equal((got if axis else got.T).mask, mask | weight.mask)
        assert_array_equal((got if axis else got.T).filled(0), right)
    for got, terms in zip(results[2:], wanted[2:], strict=True):
        assert_array_equal(got.mask, weight.mask)
        assert_allclose(got.data, terms.sum(0), 1e-14)


def test_dask_checks_at_once_and_keeps_the_dtype():
    x = pytest.importorskip("dask.array").from_array(X.astype(np.float16), 3)
    with pytest.raises(ValueError, match="weight has shape"):
        rms_norm(x, np.ones(5))
    with pytest.raises(ValueError, match="eps must be"):
        rms_norm(x, eps=-1)
    results = rms_norm(x, 2.0), *rms_norm_backward(1.0, x, X[0])
    assert {each.dtype for r in results for each in (r, r.compute())} == {x.dtype}
    assert rms_norm(x, dtype=np.float32).compute().dtype == np.float32
