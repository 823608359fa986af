"""The public row functions and their backward passes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments
from .._integrations import find
from .._row_call import PROGRAM_INDEX, Axis, RowCall, deliver, plain_rows

_SOFTMAX, _LOG_SOFTMAX, _LOGSUMEXP = map(PROGRAM_INDEX.get, ("softmax", "log_softmax", "logsumexp"))


def _foreign(function: Any, arguments: dict[str, Any], integration: Any) -> Any:
    """Pass a call on to the integration for its arrays. `dim` is for those that have names."""
    if not integration:
        raise TypeError("dim needs an xarray argument; pass axis for other arrays")
    return integration.rows(
        function, {k: v for k, v in arguments.items() if k not in ("integration", "result")}
    )


def softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    return_logsumexp: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """e^z / sum(e^z) over each row, for z = (x + bias) / temperature."""
    result = plain_rows(
        _SOFTMAX, x, axis, temperature, return_logsumexp, False, where, bias, out, dim
    )
    if result is not None:
        return result
    if (integration := find(x, where, bias, temperature, out)) or dim is not None:
        return _foreign(softmax, locals(), integration)
    call = RowCall(x, axis, where, bias, temperature)
    if not return_logsumexp:
        return call.entries("softmax", out)
    total = call.new_per_row()
    return call.entries("softmax_and_logsumexp", out, None, None, total), call.squeezed(total)


def log_softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    return_logsumexp: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """z - log(sum(e^z)) over each row, for z = (x + bias) / temperature."""
    result = plain_rows(
        _LOG_SOFTMAX, x, axis, temperature, return_logsumexp, False, where, bias, out, dim
    )
    if result is not None:
        return result
    if (integration := find(x, where, bias, temperature, out)) or dim is not None:
        return _foreign(log_softmax, locals(), integration)
    call = RowCall(x, axis, where, bias, temperature)
    if not return_logsumexp:
        return call.entries("log_softmax", out)
    total = call.new_per_row()
    return call.entries("log_softmax", out, None, None, total), call.squeezed(total)


def logsumexp(
    x: ArrayLike,
    axis: Axis = None,
    *,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """log(sum(b e^z)) over each row, for z = (x + bias) / temperature."""
    result = plain_rows(
        _LOGSUMEXP, x, axis, temperature, keepdims, return_sign, b, where, bias, out, dim
    )
    if result is not None:
        return result
    if (integration := find(x, b, where, bias, temperature, out)) or dim is not None:
        return _foreign(logsumexp, locals(), integration)
    call = RowCall(x, axis, where, bias, temperature, b=b)
    if out is not None:
        _arguments.check_out(out, call.row_shape(keepdims), call.dtype)
    total = call.new_per_row()
    sign = call.new_per_row() if return_sign else None
    if b is not None:
        program = "logsumexp_signed" if return_sign else "logsumexp_weighted"
    else:
        program = "logsumexp_and_sign" if return_sign else "logsumexp"
    call.run(program, None, None, None, total, sign)
    result = call.squeezed(total, keepdims)
    if out is not None:
        result = deliver(result, out)
    return result if sign is None else (result, call.squeezed(sign, keepdims))


def softmax_cross_entropy(
    logits: ArrayLike, labels: ArrayLike, axis: Axis = -1, *, dim: Hashable = None
) -> Any:
    """-log(softmax(logits)[label]) for each row."""
    if (integration := find(logits, labels)) or dim is not None:
        return _foreign(softmax_cross_entropy, locals(), integration)
    call = RowCall(logits, axis, name="logits")
    picked, loss = np.asarray(call.x[call.locate_labels(labels)]), call.new_per_row()
    call.run("cross_entropy", None, None, picked, loss)
    return call.squeezed(loss)


def softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `softmax` with respect to x: p (grad - sum(p grad)) / temperature."""
    if (integration := find(grad, x, where, bias, temperature, out)) or dim is not None:
        return _foreign(softmax_backward, locals(), integration)
    call = RowCall(x, axis, where, bias, temperature, grad=_required(grad))
    return call.entries("softmax_backward", out)


def log_softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `log_softmax` with respect to x: (grad - p sum(grad)) / temperature."""
    if (integration := find(grad, x, where, bias, temperature, out)) or dim is not None:
        return _foreign(log_softmax_backward, locals(), integration)
    call = RowCall(x, axis, where, bias, temperature, grad=_required(grad))
    return call.entries("log_softmax_backward", out)


def logsumexp_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = None,
    *,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `logsumexp` with respect to x: grad b e^z / sum(b e^z) / temperature."""
    if (integration := find(grad, x, b, where, bias, temperature, out)) or dim is not None:
        return _foreign(logsumexp_backward, locals(), integration)
    call = RowCall(x, axis, where, bias, temperature, b=b, row_grad=_required(grad))
    row_grad = call.per_row(call.parameter(grad, "grad"), "grad", keepdims)
    program = "logsumexp_backward" if b is None else "logsumexp_weighted_backward"
    return call.entries(program, out, row_grad)


def softmax_cross_entropy_backward(
    grad: ArrayLike,
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = -1,
    *,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `softmax_cross_entropy` with respect to the logits: grad (p - one_hot)."""
    if (integration := find(grad, logits, labels, out)) or dim is not None:
        return _foreign(softmax_cross_entropy_backward, locals(), integration)
    call = RowCall(logits, axis, name="logits", row_grad=_required(grad))
    index, at_label = tuple(map(np.array, call.locate_labels(labels))), call.new_per_row()
    row_grad = call.per_row(call.parameter(grad, "grad"), "grad")
    target = _arguments.empty_like(call.x, call.dtype) if out is None else out
    call.entries("cross_entropy_backward", target, row_grad, np.array(call.x[index]), at_label)
    with np.errstate(all="ignore"):
        np.asarray(target)[index] = at_label
    return target if target.ndim or out is not None else target[()]


def softmax_backward_from_output(
    grad: ArrayLike,
    y: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """`softmax_backward` from the output y = softmax(x)."""
    if (integration := find(grad, y, where, temperature, out)) or dim is not None:
        return _foreign(softmax_backward_from_output, locals(), integration)
    call = RowCall(y, axis, where, None, temperature, name="y", grad=_required(grad))
    return call.entries("softmax_backward_from_output", out)


def log_softmax_backward_from_output(
    grad: ArrayLike,
    y: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """`log_softmax_backward` from the output y = log_softmax(x)."""
    if (integration := find(grad, y, where, temperature, out)) or dim is not None:
        return _foreign(log_softmax_backward_from_output, locals(), integration)
    call = RowCall(y, axis, where, None, temperature, name="y", grad=_required(grad))
    return call.entries("log_softmax_backward_from_output", out)


def _required(grad: ArrayLike | None) -> ArrayLike:
    if grad is None:
        raise TypeError("grad must be an array or a number, not None")
    return grad
