"""The public piecewise functions: the ReLU family and the hard functions."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in
from .._calls.sums import SUMS
from .shared import checked_weight


def identity(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``x``, in a new array. Also called `linear`.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.identity([-2.0, 0.0, 2.0])
    array([-2.,  0.,  2.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).identity(out, x)


def identity_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `identity`: 1.

    Examples
    --------
    >>> fastact.identity_grad([-2.0, 0.0, 2.0])
    array([1., 1., 1.])
    """
    return CALLS.identity_grad(out, x)


def identity_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * identity_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.identity_backward(10.0, [-2.0, 0.0, 2.0])
    array([10., 10., 10.])
    """
    return CALLS.identity_backward(out, grad, x)


def step(
    x: ArrayLike, threshold: ArrayLike = 0.0, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """The perceptron's step: 1 where ``x >= threshold``, else 0.

    Parameters
    ----------
    x : array_like
    threshold : array_like
        Where the step is.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.step([-2.0, 0.0, 2.0])
    array([0., 1., 1.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).step(out, x, threshold)


def step_grad(x: ArrayLike, threshold: ArrayLike = 0.0, *, out: Any = None) -> Any:
    """The derivative of `step`: 0, at the threshold too.

    Examples
    --------
    >>> fastact.step_grad([-2.0, 0.0, 2.0])
    array([0., 0., 0.])
    """
    return CALLS.step_grad(out, x, threshold)


def step_backward(
    grad: ArrayLike, x: ArrayLike, threshold: ArrayLike = 0.0, *, out: Any = None
) -> Any:
    """``grad * step_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.step_backward(10.0, [-2.0, 0.0, 2.0])
    array([0., 0., 0.])
    """
    return CALLS.step_backward(out, grad, x, threshold)


def relu(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The rectified linear unit, ``max(x, 0)``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.relu([-2.0, 0.0, 2.0])
    array([0., 0., 2.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).relu(out, x)


def relu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `relu`: 1 where ``x > 0``, else 0.

    Examples
    --------
    >>> fastact.relu_grad([-2.0, 0.0, 2.0])
    array([0., 0., 1.])
    """
    return CALLS.relu_grad(out, x)


def relu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * relu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.relu_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 0.,  0., 10.])
    """
    return CALLS.relu_backward(out, grad, x)


def relu_backward_from_output(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """`relu_backward` from the output ``y = relu(x)``: ``grad`` where ``y > 0``, else 0.

    Examples
    --------
    >>> fastact.relu_backward_from_output(10.0, [0.0, 2.0])
    array([ 0., 10.])
    """
    return CALLS.relu_backward_from_output(out, grad, y)


def leaky_relu(
    x: ArrayLike,
    negative_slope: ArrayLike = 0.01,
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """``x`` where ``x > 0``, else ``negative_slope * x``.

    Parameters
    ----------
    x : array_like
    negative_slope : array_like
        The slope below zero: any number.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.leaky_relu([-2.0, 0.0, 2.0])
    array([-0.02,  0.  ,  2.  ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).leaky_relu(out, x, negative_slope)


def leaky_relu_grad(x: ArrayLike, negative_slope: ArrayLike = 0.01, *, out: Any = None) -> Any:
    """The derivative of `leaky_relu`: 1 where ``x > 0``, else `negative_slope`.

    Examples
    --------
    >>> fastact.leaky_relu_grad([-2.0, 0.0, 2.0])
    array([0.01, 0.01, 1.  ])
    """
    return CALLS.leaky_relu_grad(out, x, negative_slope)


def leaky_relu_backward(
    grad: ArrayLike, x: ArrayLike, negative_slope: ArrayLike = 0.01, *, out: Any = None
) -> Any:
    """``grad * leaky_relu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.leaky_relu_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 0.1,  0.1, 10. ])
    """
    return CALLS.leaky_relu_backward(out, grad, x, negative_slope)


def prelu(
    x: ArrayLike, weight: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """The parametric ReLU: ``x`` where ``x > 0``, else ``weight * x``.

    Parameters
    ----------
    x : array_like
    weight : array_like
        The slopes below zero. PyTorch puts a 1-D weight on axis 1 and NumPy on the last axis, so
        one that fits axis 1 of an `x` with more axes is a ValueError. Reshape it.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.prelu([[-2.0, -2.0], [3.0, -4.0]], [0.25, 0.5])
    array([[-0.5, -1. ],
           [ 3. , -2. ]])
    """
    return (CALLS if dtype is None else calls_in(dtype)).prelu(out, x, checked_weight(x, weight))


def prelu_grad(x: ArrayLike, weight: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `prelu`: 1 where ``x > 0``, else `weight`.

    Examples
    --------
    >>> fastact.prelu_grad([[-2.0, -2.0], [3.0, -4.0]], [0.25, 0.5])
    array([[0.25, 0.5 ],
           [1.  , 0.5 ]])
    """
    return CALLS.prelu_grad(out, x, checked_weight(x, weight))


def prelu_backward(grad: ArrayLike, x: ArrayLike, weight: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `prelu`: ``grad * prelu_grad(x, weight)`` and ``grad * min(x, 0)``.

    Returns
    -------
    by_x, by_weight : ndarray
        Each is summed to its operand's shape. `out` is a pair too.

    Examples
    --------
    >>> by_x, by_weight = fastact.prelu_backward(1.0, [[-2.0, -2.0], [3.0, -4.0]], [0.25, 0.5])
    >>> by_weight
    array([-2., -6.])
    """
    return SUMS.prelu_backward(out, grad, x, checked_weight(x, weight))


def relu6(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``min(max(x, 0), 6)``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.relu6([-2.0, 3.0, 8.0])
    array([0., 3., 6.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).relu6(out, x)


def relu6_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `relu6`: 1 where ``0 < x < 6``, else 0.

    Examples
    --------
    >>> fastact.relu6_grad([-2.0, 3.0, 8.0])
    array([0., 1., 0.])
    """
    return CALLS.relu6_grad(out, x)


def relu6_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * relu6_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.relu6_backward(10.0, [-2.0, 3.0, 8.0])
    array([ 0., 10.,  0.])
    """
    return CALLS.relu6_backward(out, grad, x)


def hard_tanh(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``min(max(x, -1), 1)``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.hard_tanh([-2.0, 0.5, 2.0])
    array([-1. ,  0.5,  1. ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).hard_tanh(out, x)


def hard_tanh_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `hard_tanh`: 1 where ``-1 < x < 1``, else 0.

    Examples
    --------
    >>> fastact.hard_tanh_grad([-2.0, 0.5, 2.0])
    array([0., 1., 0.])
    """
    return CALLS.hard_tanh_grad(out, x)


def hard_tanh_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * hard_tanh_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.hard_tanh_backward(10.0, [-2.0, 0.5, 2.0])
    array([ 0., 10.,  0.])
    """
    return CALLS.hard_tanh_backward(out, grad, x)


def hard_sigmoid(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``relu6(x + 3) / 6``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.hard_sigmoid([-4.0, 1.5, 4.0])
    array([0.  , 0.75, 1.  ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).hard_sigmoid(out, x)


def hard_sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `hard_sigmoid`: 1/6 where ``-3 < x < 3``, else 0.

    Examples
    --------
    >>> fastact.hard_sigmoid_grad([-4.0, 1.5, 4.0])
    array([0.        , 0.16666667, 0.        ])
    """
    return CALLS.hard_sigmoid_grad(out, x)


def hard_sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * hard_sigmoid_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.hard_sigmoid_backward(10.0, [-4.0, 1.5, 4.0])
    array([0.        , 1.66666667, 0.        ])
    """
    return CALLS.hard_sigmoid_backward(out, grad, x)


def hard_swish(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``x * hard_sigmoid(x)``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.hard_swish([-4.0, 1.5, 4.0])
    array([-0.   ,  1.125,  4.   ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).hard_swish(out, x)


def hard_swish_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `hard_swish`: ``x / 3 + 1 / 2`` where ``-3 < x < 3``, else 0 or 1.

    Examples
    --------
    >>> fastact.hard_swish_grad([-4.0, 1.5, 4.0])
    array([0., 1., 1.])
    """
    return CALLS.hard_swish_grad(out, x)


def hard_swish_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * hard_swish_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.hard_swish_backward(10.0, [-4.0, 1.5, 4.0])
    array([ 0., 10., 10.])
    """
    return CALLS.hard_swish_backward(out, grad, x)


linear = identity
linear_grad = identity_grad
linear_backward = identity_backward
