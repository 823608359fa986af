"""PyTorch tensors on the CPU, and autograd through fastact's backward passes."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from .._calls.operation import OPERATIONS
from .._functions.rows import logsumexp_backward
from .._functions.shared import operand_gradients, sum_to_shape
from . import refused
from .call import Call


def handle(call: Call) -> Sequence[Any]:
    tensors, tracked = {}, []
    for name, value in call.arrays.items():
        if isinstance(value, torch.Tensor):
            tensors[name] = value
            if unpack_dual(value).tangent is not None:
                raise TypeError(f"{name} has a forward-mode tangent; fastact has only reverse mode")
            if value.requires_grad and torch.is_grad_enabled():
                tracked.append(name)
    for out in call.outs.values():
        if tracked or (getattr(out, "requires_grad", False) and torch.is_grad_enabled()):
            raise TypeError("out cannot be used with a tensor that requires grad")
    if not tracked:
        return _run(call)
    for name in tracked:
        if name not in _differentiable(call):
            raise TypeError(
                f"{name} requires grad, but {call.name} has no gradient with respect to it; "
                f"pass {name}.detach()"
            )
    if torch._C._are_functorch_transforms_active():
        raise _transformed(tracked[0])
    results: Sequence[Any] = _Function.apply(call, tuple(tensors), *tensors.values())
    return results


def _run(call: Call) -> Sequence[Any]:
    arrays = {name: _to_numpy(value, name) for name, value in call.arrays.items()}
    if call.out is None:
        return [_to_tensor(result) for result in call.run(arrays)]
    on_views = call.with_outs(lambda out: _to_numpy(out, "out"))
    written = [out for out in call.outs.values() if isinstance(out, torch.Tensor)]
    if any(s == 0 and n > 1 for t in written for s, n in zip(t.stride(), t.shape, strict=True)):
        raise ValueError("out is an expanded tensor, whose elements share memory")
    results = on_views.run(arrays)
    # Autograd must learn of the write, in case it has saved the tensor.
    torch.autograd.graph.increment_version(written)
    return call.wrap(results, lambda _, result: _to_tensor(result))


def _transformed(name: str) -> TypeError:
    return TypeError(f"{name} is being transformed by torch.func; use torch.autograd instead")


def _to_numpy(tensor: Any, name: str) -> Any:
    """Return a view of a tensor's memory. Grad mode is off, or it does not require grad."""
    if not isinstance(tensor, torch.Tensor):
        return tensor
    if not tensor.is_cpu:
        raise refused.elsewhere(name, tensor.device, "torch.nn.functional, or .cpu()")
    if tensor.layout is not torch.strided:
        if tensor.is_nested:
            raise TypeError(f"{name} is a nested tensor; pass its .values(), or pad it")
        raise refused.sparse(name, ".to_dense()")
    try:
        if tensor.dtype is torch.bfloat16:
            return tensor.view(torch.int16).numpy().view(_bfloat16())
        return tensor.numpy()
    except (RuntimeError, TypeError) as error:
        if torch._C._are_functorch_transforms_active():
            raise _transformed(name) from None
        raise TypeError(f"{name} ({tensor.dtype}) cannot be read as an array: {error}") from None


def _bfloat16() -> Any:
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("install ml_dtypes to give NumPy this type, or use .float()") from None
    return ml_dtypes.bfloat16


def _to_tensor(result: Any) -> Any:
    array = np.asarray(result)
    if array.dtype.kind == "f":
        return torch.from_numpy(array)
    # Detached, or autograd would take it for a view and forbid changing it in place.
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).detach()


def _differentiable(call: Call) -> Sequence[str]:
    if call.options:
        return () if "backward" in call.name else (call.subject, "bias")
    backward = call.target.backward
    return call.target.names[: backward.kernel.outputs] if backward else ()


def _gradients(call: Call, arrays: dict[str, Any], grads: list[Any]) -> dict[str, Any]:
    """Return the gradients of the differentiable arguments, not yet summed to their shapes."""
    if not call.options:
        backward, inputs = call.target.backward, (*grads, *arrays.values())
        if backward.kernel.outputs == 1:
            return {call.subject: backward.call(None, *inputs)}
        if backward.kernel.name in OPERATIONS:  # This sums 16-bit terms before rounding them.
            pair = operand_gradients(backward.kernel.name, None, *inputs)
        else:
            pair = backward.call(None, *inputs)
        return dict(zip(arrays, pair, strict=False))
    options = {k: v for k, v in call.options.items() if k not in ("return_logsumexp", "dtype")}
    own = getattr(sys.modules[call.target.__module__], f"{call.name}_backward")
    passes = zip((own, logsumexp_backward), grads, strict=False)
    parts = [f(grad, **arrays, **options) for f, grad in passes if grad is not None]
    with np.errstate(all="ignore"):
        return dict.fromkeys(_differentiable(call), sum(parts[1:], parts[0]))


class _Function(torch.autograd.Function):  # type: ignore[misc]
    """Any fastact function, as a node of the autograd graph."""

    @staticmethod
    def forward(ctx: Any, call: Call, names: tuple[str, ...], *tensors: Any) -> tuple[Any, ...]:
        # Only save_for_backward may hold the tensors, so that a backward pass frees them.
        ctx.call, ctx.names = replace(call, arrays=call.arrays | dict.fromkeys(names)), names
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        results = tuple(_run(call))
        if call.options.get("return_sign"):
            ctx.mark_non_differentiable(results[1])
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        tensors, wanted = ctx.saved_tensors, ctx.needs_input_grad[2:]
        if all(grad is None for grad in grads):
            return (None,) * (2 + len(tensors))

        def compute() -> tuple[Any, ...]:
            saved = dict(zip(ctx.names, map(_to_numpy, tensors, ctx.names), strict=True))
            upstream = [g if g is None else _to_numpy(g.resolve_neg(), "grad") for g in grads]
            terms = _gradients(ctx.call, ctx.call.arrays | saved, upstream)
            results = [
                sum_to_shape(terms[name], array.shape, array.dtype) if needed else None
                for (name, array), needed in zip(saved.items(), wanted, strict=True)
            ]
            # x and bias may have the same gradient, and autograd accumulates in place.
            shared = [r for r in results if r is not None]
            if len(shared) == 2 and np.may_share_memory(*shared):
                results = [r.copy() if r is shared[1] else r for r in results]
            return tuple(r if r is None else _to_tensor(r) for r in results)

        if torch.is_grad_enabled():
            return None, None, *_Gradient.apply(compute, *tensors, *grads)
        return None, None, *compute()


class _Gradient(torch.autograd.Function):  # type: ignore[misc]
    """A backward pass under create_graph=True.

    It depends on the inputs as well as on the incoming gradients. `once_differentiable` records
    only the latter, and so can make a second derivative silently zero.
    """

    @staticmethod
    def forward(ctx: Any, compute: Any, *dependencies: Any) -> Any:
        return compute()

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> NoReturn:
        raise RuntimeError(
            "fastact has no second derivatives; use torch.nn.functional where you need them"
        )
