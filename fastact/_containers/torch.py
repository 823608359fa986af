"""PyTorch tensors on the CPU, and autograd through fastact's backward passes."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from .._calls.arguments import clean, compact
from .._calls.dtypes import working_type
from .._calls.norm_call import Norm
from .._calls.published import PUBLISHED
from .._calls.shortcuts import UNWRAPPERS, Shortcut
from .._calls.sums import sum_to_shape, summing
from .._catalogue import RowKernel
from . import dynamo, refused
from .call import Call
from .loop_call import LoopCall

_MODE = torch._C._TorchDispatchModeKey
_TRACING_MODES = (_MODE.PROXY, _MODE.FAKE, _MODE.FUNCTIONAL)


def handle(call: Call) -> Sequence[Any]:
    _require_eager(call.title, *call.arrays.values())
    if torch.is_autocast_enabled("cpu") and _is_loss(call):
        call = replace(call, arrays={name: _autocast(v) for name, v in call.arrays.items()})
    tensors = {name: v for name, v in call.arrays.items() if isinstance(v, torch.Tensor)}
    for name, tensor in tensors.items():
        _check(tensor, name)
    draws = isinstance(call, LoopCall) and call.function.kind == "draw"  # An index has no gradient.
    recording = torch.is_grad_enabled() and not draws
    tracked = [name for name, tensor in tensors.items() if recording and tensor.requires_grad]
    for out in call.outs.values():
        if tracked or (recording and getattr(out, "requires_grad", False)):
            raise TypeError("out cannot be used with a tensor that requires grad")
    if not tracked:
        with torch.no_grad() if draws else contextlib.nullcontext():
            return _run(call)
    for name in tracked:
        if name not in _differentiable(call):
            raise TypeError(
                f"{name} requires grad, but {call.title} has no gradient with respect to it; "
                f"pass {name}.detach()"
            )
    results: Sequence[Any] = _Function.apply(call, tuple(tensors), *tensors.values())
    return results


def _unwrapper(shortcut: Shortcut) -> Callable[..., Any]:
    """Take plain tensors in eager mode, and give None for what `handle` has to look at closely."""
    call, names, attempt = _blank(shortcut), shortcut.names, shortcut.attempt
    arrays, is_loss = list(map(names.index, call.arrays)), _is_loss(call)
    differentiable = [names.index(name) for name in _differentiable(call) if name in names]
    # All is looked up once, because a call has the time for only some thirty steps.
    transforms, traces = torch._C._are_functorch_transforms_active, torch._C._is_tracing
    modes, is_functional = torch._C._len_torch_dispatch_stack, torch._is_functional_tensor
    from_numpy, bfloat16, ndarray = torch.from_numpy, torch.bfloat16, np.ndarray
    records = torch.is_grad_enabled

    def unwrap(given: Sequence[Any], checked: bool = False) -> Any:
        if not checked and (
            transforms()
            or traces()
            or modes()
            or _python_dispatch._is_in_torch_dispatch_mode  # This has those before dispatch too.
            or forward_ad._current_level >= 0
            or (is_loss and torch.is_autocast_enabled("cpu"))
        ):
            return None
        values = [*given]
        for k in arrays:
            if (tensor := given[k]) is not None and type(tensor) in _PLAIN:
                if not checked and tensor.requires_grad and records():
                    return record(given)
                if is_functional(tensor):
                    return None
                try:  # PyTorch refuses what is not dense, on the CPU, and in its own memory.
                    values[k] = _view(tensor, "") if tensor.dtype is bfloat16 else tensor.numpy()
                except (RuntimeError, TypeError):
                    return None
        result = attempt(*values)
        if type(result) is ndarray and result.itemsize > 2:
            return from_numpy(result)
        return None if result is None or type(result) is tuple else _to_tensor(result)

    def record(given: Sequence[Any]) -> Any:
        """Only save_for_backward may hold the tensors. The attempt takes no mutable option."""
        kept, places, tensors = [*given], [], []
        for k in arrays:
            if (value := given[k]) is None or type(value) is float:
                continue
            if names[k] == "temperature" and type(value) in _PLAIN:  # Its route copies that.
                return None
            if type(value) in _PLAIN and (k in differentiable or not value.requires_grad):
                kept[k] = None
                places.append(k)
                tensors.append(value)
            elif type(value) is ndarray or type(value) is int or isinstance(value, np.generic):
                kept[k] = _snapshot(value)
            else:
                return None
        return _apply_direct((unwrap, given, (shortcut, kept, places)), *tensors)

    return unwrap


_PLAIN = {torch.Tensor, torch.nn.Parameter}
UNWRAPPERS.update(dict.fromkeys(_PLAIN, _unwrapper))


def _blank(shortcut: Shortcut) -> Call:
    """Return a call that has None for each of the arguments."""
    target, given = (
        shortcut.target,
        dict.fromkeys(name for name in shortcut.names if name not in ("", "out")),
    )
    if not isinstance(target, RowKernel):
        return Call(target, target.kernel.name, given)
    arrays = {name: given.pop(name) for name in target.arguments if name in given}
    return Call(PUBLISHED["fastact"][target.name], target.name, arrays, None, given)


def item_of_list(tensor: Any, name: str) -> Any:
    """Return an array for NumPy to stack, which PyTorch cannot follow."""
    _require_eager(f"stacking {name}", tensor)
    _check(tensor, name)
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(f"{name} holds a tensor that requires grad; join them with torch.stack")
    return _read(tensor, name)


def _require_eager(name: str, *values: Any) -> None:
    """A tracer does not see what NumPy does, and would keep the result as a constant."""
    if torch._C._are_functorch_transforms_active():
        raise TypeError(f"{name} cannot be transformed by torch.func; use torch.autograd instead")
    if (
        torch.jit.is_tracing()
        or any(isinstance(value, torch.fx.Proxy) for value in values)
        or any(map(torch._C._get_dispatch_mode, _TRACING_MODES))
        or torch._ops._get_dispatch_mode_pre_dispatch(_MODE.PROXY)
    ):
        raise TypeError(
            f"{name} runs outside PyTorch, so torch.export, jit.trace and torch.fx cannot record "
            "it; use torch.compile, or torch.nn.functional"
        )


def _is_loss(call: Call) -> bool:
    if "grad" in call.arrays or isinstance(call, LoopCall):
        return False
    return "labels" in call.arrays if call.options else call.target.kernel.function.family == "loss"


def _autocast(value: Any) -> Any:
    narrow = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if narrow else value


def _check(tensor: Any, name: str) -> None:
    """Refuse a tensor that is more than, or other than, the numbers in its memory."""
    if not tensor.is_cpu:
        raise refused.elsewhere(name, tensor.device, "torch.nn.functional, or .cpu()")
    if tensor.is_nested:
        raise TypeError(f"{name} is a nested tensor; pass its .values(), or pad it")
    if tensor.layout is not torch.strided:
        raise refused.sparse(name, ".to_dense()")
    if torch._is_functional_tensor(tensor):
        raise TypeError(f"{name} is functionalized, so its memory may not hold its values")
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError(f"{name} has a forward-mode tangent; fastact has only reverse mode")


def _run(call: Call) -> Sequence[Any]:
    arrays = {name: _read(value, name) for name, value in call.arrays.items()}
    if call.out is None:
        return [_to_tensor(result) for result in call.run(arrays)]
    written = [out for out in call.outs.values() if isinstance(out, torch.Tensor)]
    for out in written:
        _check(out, "out")
        if any(s == 0 and n > 1 for s, n in zip(out.stride(), out.shape, strict=True)):
            raise ValueError("out is an expanded tensor, whose elements share memory")
    results = call.with_outs(lambda out: _view(out, "out")).run(arrays)
    # Autograd must learn of the write, in case it has saved the tensor.
    torch.autograd.graph.increment_version(written)
    return call.wrap(results, lambda _, result: _to_tensor(result))


def _read(value: Any, name: str) -> Any:
    """A zero tensor has no memory, and a negated view has the opposite of its values there."""
    if isinstance(value, torch.Tensor) and (value.is_neg() or value._is_zerotensor()):
        value = value.clone()
    return _view(value, name)


def _view(tensor: Any, name: str) -> Any:
    """Return a view of a tensor's memory. Grad mode is off, or it does not require grad."""
    if not isinstance(tensor, torch.Tensor):
        return tensor
    try:
        if tensor.dtype is torch.bfloat16:
            return tensor.view(torch.int16).numpy().view(_bfloat16())
        return tensor.numpy()
    except (RuntimeError, TypeError) as error:
        raise TypeError(f"{name} ({tensor.dtype}) cannot be read as an array: {error}") from None


def _bfloat16() -> Any:
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError("install ml_dtypes to give NumPy this type, or use .float()") from None
    return ml_dtypes.bfloat16


def _to_tensor(result: Any) -> Any:
    array = np.asarray(result)
    if array.dtype.kind in "fi":
        return torch.from_numpy(array)
    # Detached, or autograd would take it for a view and forbid changing it in place.
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).detach()


def _differentiable(call: Call) -> Sequence[str]:
    if isinstance(call, LoopCall):
        return call.differentiable
    if call.options:
        return () if "grad" in call.arrays else (call.subject, "bias", *call.learns)
    backward = call.target.backward
    return call.target.names[: backward.kernel.outputs] if backward else ()


def _snapshot(value: Any) -> Any:
    """Autograd notices that a tensor has changed, but not that an array or a list has."""
    if isinstance(value, int | float | np.generic):
        return value
    array = np.asarray(value)
    return np.broadcast_to(compact(array).copy("K"), array.shape)


def _gradients(call: Call, grads: list[Any], wanted: Sequence[str]) -> dict[str, Any]:
    """Return at least the gradients that are wanted, which may be yet to be summed."""
    if isinstance(call, LoopCall):
        return call.gradients(*grads)
    arrays = dict(call.arrays)
    dtype = next(grad.dtype for grad in grads if grad is not None)  # That of the results.
    if call.options.get("dtype") is not None:  # An operation's backward pass has its dtype already.
        arrays[call.subject] = clean(np.asarray(arrays[call.subject]), dtype)
    # 16 bits are too few for the gradient of a wider operand, or for one that is yet to be scaled.
    if any(name == "bias" or call.arrays[name].itemsize > dtype.itemsize for name in wanted):
        arrays[call.subject] = clean(np.asarray(arrays[call.subject]), working_type(dtype))
    if not call.options:
        backward, inputs = call.target.backward, (*grads, *arrays.values())
        if backward.kernel.outputs == 1:
            return {call.subject: backward.call(None, *inputs)}
        if len(arrays) == 2:  # This sums as it goes, with no array of terms.
            return dict(zip(arrays, summing(backward)(None, *inputs), strict=True))
        return dict(zip(arrays, backward.call(None, *inputs), strict=False))
    options = {k: v for k, v in call.options.items() if k not in ("return_logsumexp", "dtype")}
    if call.learns:
        norm = Norm(call.kernel, options | arrays | {"grad": grads[0]})
        return norm.summed(wanted) | ({"x": norm.gradient(None)} if "x" in wanted else {})
    names = (call.name, call.kernel.function.second) if call.has_rows else (call.name,)
    passes = (PUBLISHED["fastact"][f"{name}_backward"] for name in names if name)
    pairs = zip(passes, grads, strict=False)
    parts = [f(grad, **arrays, **options) for f, grad in pairs if grad is not None]
    with np.errstate(all="ignore"):
        gradients = {call.subject: sum(parts[1:], parts[0])}
        if "bias" in wanted:  # Always a new array, since autograd accumulates in place.
            gradients["bias"] = gradients[call.subject] / float(options.get("scale", 1))
    return gradients


class _Function(torch.autograd.Function):  # type: ignore[misc]
    """Any fastact function, as a node of the autograd graph."""

    @staticmethod
    def forward(ctx: Any, call: Call, names: tuple[str, ...], *tensors: Any) -> tuple[Any, ...]:
        results = tuple(_run(call))
        # Only save_for_backward may hold the tensors, so that a backward pass frees them.
        arrays = {k: None if k in names else _snapshot(v) for k, v in call.arrays.items()}
        ctx.call = replace(call, arrays=arrays, options=copy.deepcopy(call.options))
        ctx.names = names
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        if call.options.get("return_sign") or call.options.get("return_grad"):
            ctx.mark_non_differentiable(results[1])
        return results

    @staticmethod
    @dynamo.hide
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return None, None, *_backward(ctx, ctx.call, ctx.names, grads)


class _Direct(torch.autograd.Function):  # type: ignore[misc]
    """The same for a usual call, which is described only when its gradient is wanted."""

    @staticmethod
    def forward(ctx: Any, parts: Any, *tensors: Any) -> Any:
        unwrap, given, ctx.kept = parts
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return unwrap(given, True)

    @staticmethod
    @dynamo.hide
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        shortcut, values, places = ctx.kept
        call, given = _blank(shortcut), dict(zip(shortcut.names, values, strict=True))
        call.arrays = {name: given[name] for name in call.arrays}
        call.options = {name: given[name] for name in call.options}
        return None, *_backward(ctx, call, [shortcut.names[k] for k in places], grads)


#: What `Function.apply` adds to this is for torch.func.
_apply_direct = super(torch.autograd.Function, _Direct).apply


def _backward(ctx: Any, call: Call, names: Sequence[str], grads: Sequence[Any]) -> tuple[Any, ...]:
    """Return a gradient for each saved tensor. `names` are theirs, and the call lacks them."""
    _require_eager(f"the backward pass of {call.title}")
    tensors, given = ctx.saved_tensors, [grad for grad in grads if grad is not None]
    if not given:
        return (None,) * len(tensors)
    for grad in given:
        _check(grad, "grad")
    wanted = list(itertools.compress(names, ctx.needs_input_grad[-len(names) :]))

    def compute() -> tuple[Any, ...]:
        saved = dict(zip(names, map(_read, tensors, names), strict=True))
        whole = replace(call, arrays=call.arrays | saved)
        terms = _gradients(whole, [_read(grad, "grad") for grad in grads], wanted)
        return tuple(
            _to_tensor(sum_to_shape(terms[name], array.shape, array.dtype))
            if name in wanted
            else None
            for name, array in saved.items()
        )

    if torch.is_grad_enabled():
        return tuple(_Gradient.apply(compute, *tensors, *grads))
    return compute()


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
