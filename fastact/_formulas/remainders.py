"""Functions whose definition cancels where they are small, in forms that subtract nothing there."""

from . import coefficients
from .elementary import polynomial, tiny_product
from .graph import Expr, fma, maximum, select, sqrt
from .sigmoids import tanh, tanh_grad


def _tanh_shrink_near_zero(x: Expr) -> Expr:
    z = x * x
    return tiny_product(x, z) / polynomial(z, (3.0, *coefficients.SHRINK[x.fmt.bits]))


def tanh_shrink(x: Expr) -> Expr:
    """From 3/2 on, x - tanh(x) is above 1/2, and tanh's error counts no more than its own ULP."""
    return select(abs(x) < 1.5, _tanh_shrink_near_zero(x), x - tanh(x))


def tanh_shrink_grad(x: Expr) -> Expr:
    """tanh(x)^2 doubles the error of tanh, so on each side only a small correction is rounded."""
    near = x - _tanh_shrink_near_zero(x)
    return select(abs(x) < 1, tiny_product(near, near), 1 - tanh_grad(x))


def _hyperbola(x: Expr, b: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (w, w r / 2, w (|x| + r) / 2), for r = sqrt(x^2 + b) and a power of two w >= 1.

    Large operands are scaled down under the root, and small ones up, where they stay.
    """
    fmt, a = x.fmt, abs(x)
    up, down = 2.0 ** ((fmt.bias + 1) // 4 - 2), 2.0 ** -((fmt.bias + 1) // 2 + 2)
    large = maximum(a, b) > up
    scale, w = select(large, down, up), select(large, 1, up)
    scaled = a * scale
    # The floor is only met at b = 0, where it stands in for 0 in a denominator.
    square = maximum(2.0 ** (1 - fmt.bias), fma(scaled, scaled, b * scale * scale))
    root = sqrt(square) * select(large, 0.5 / down, 0.5)
    return w, root, fma(a, w * 0.5, root)


def squareplus(x: Expr, b: Expr) -> Expr:
    """max(x, 0) + b / (2 (|x| + r))."""
    w, _, total = _hyperbola(x, b)
    return fma(b * w / total, 0.25, maximum(0, x))


def squareplus_grad(x: Expr, b: Expr) -> Expr:
    """On the left it is the function's value over r."""
    w, root, total = _hyperbola(x, b)
    left = tiny_product(b * w * w / root / total, 0.125)
    return select(x > 0, 1 - left, left)
