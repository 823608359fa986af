"""ELU and its relatives: x above zero, and a multiple of e^x - 1 below."""

from .elementary import decay, exp_reduced, expm1_negative, reduce_deeply
from .graph import Expr, equal, minimum, select

# From Klambauer et al., "Self-Normalizing Neural Networks" (2017).
SELU_SCALE = 1.0507009873554804934193349852946
SELU_SCALED_ALPHA = 1.7580993408473768599402175208123


def elu(x: Expr, alpha: Expr) -> Expr:
    return select(x >= 0, x, alpha * expm1_negative(x))


def elu_backward(grad: Expr, x: Expr, alpha: Expr) -> Expr:
    r, head, tail = reduce_deeply(x)
    slope = alpha * (exp_reduced(r) * head) * tail * tail
    flat = equal(alpha, 0) & (x <= 0)
    return select(x > 0, grad, select(flat, 0, grad) * slope)


def celu(x: Expr, alpha: Expr) -> Expr:
    u = x / alpha
    # Close to zero the value is x, and u may have lost digits to underflow.
    return select(u >= -(2.0**-60), x, alpha * expm1_negative(u))


def celu_grad(x: Expr, alpha: Expr) -> Expr:
    return decay(minimum(0, x / alpha))


def selu(x: Expr) -> Expr:
    return select(x < 0, SELU_SCALED_ALPHA * expm1_negative(x), SELU_SCALE * x)


def selu_grad(x: Expr) -> Expr:
    return select(x > 0, SELU_SCALE, decay(x, SELU_SCALED_ALPHA))
