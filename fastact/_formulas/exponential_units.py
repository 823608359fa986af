"""ELU and its relatives: x above zero, and a multiple of e^x - 1 below."""

from .elementary import (
    decay,
    exp_reduced,
    expm1_negative,
    paired_polynomial,
    polynomial,
    reduce_deeply,
)
from .graph import Expr, equal, minimum, select

# From Klambauer et al., "Self-Normalizing Neural Networks" (2017).
SELU_SCALE = 1.0507009873554804934193349852946
SELU_SCALED_ALPHA = 1.7580993408473768599402175208123


def _below_zero(x: Expr) -> Expr:
    """e^x - 1. Only float64's polynomial is so long that two short chains are quicker."""
    return expm1_negative(x, x.fmt.pick(polynomial, paired_polynomial))


def elu(x: Expr, alpha: Expr) -> Expr:
    return select(x >= 0, x, alpha * _below_zero(x))


def elu_backward(grad: Expr, x: Expr, alpha: Expr) -> Expr:
    r, head, tail = reduce_deeply(x)
    slope = alpha * (exp_reduced(r) * head) * tail * tail
    flat = equal(alpha, 0) & (x <= 0)
    return select(x > 0, grad, select(flat, 0, grad) * slope)


def celu(x: Expr, alpha: Expr) -> Expr:
    u = x / alpha
    # Close to zero the value is x, and u may have lost digits to underflow.
    return select(u >= -(2.0**-60), x, alpha * _below_zero(u))


def celu_grad(x: Expr, alpha: Expr) -> Expr:
    return decay(minimum(0, x / alpha))


def selu(x: Expr) -> Expr:
    return select(x < 0, SELU_SCALED_ALPHA * _below_zero(x), SELU_SCALE * x)


def selu_grad(x: Expr) -> Expr:
    return select(x > 0, SELU_SCALE, decay(x, SELU_SCALED_ALPHA))
