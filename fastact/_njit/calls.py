"""A call from jitted code: its types, and the route that it takes.

Numbers go through the formula, inlined. So do short rows. Other arrays take a route without the GIL
where one fits. All other calls, bad ones included, are passed to the Python function, whose checks
then serve both.
"""

import functools
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing import signature
from numba.extending import lower_builtin
from numba.np.numpy_support import as_dtype

from .._catalogue import LOOP_FUNCTIONS
from . import elementwise, loop_calls, row_calls, short_losses
from .bad_calls import CallOrNaN, cannot_raise
from .site import Site, constant_of, is_constant, is_number

#: Arguments that choose the formula or the type of the result.
_SWITCHES = (
    "approximate",
    "dtype",
    "keepdims",
    "reduction",
    "return_grad",
    "return_sign",
    "return_logsumexp",
)
#: A shape in an error is that of a sample: only its number of axes is known when compiling.
_SHAPE = re.compile(r"\((\d+, ?)+\d*\)")
_Argument = inspect.Parameter


class PythonCall:
    """Calls the Python function with boxed values, and fits the result to its declared type."""

    def __init__(self, function: Any, arguments: Mapping[str, Any]) -> None:
        self.function = function
        self.constants = {k: constant_of(t) for k, t in arguments.items() if is_constant(t)}
        self.variables = [name for name in arguments if name not in self.constants]
        # Numba boxes them as Python floats, which would have no say in the result's dtype.
        self.singles = [name for name, type_ in arguments.items() if type_ == types.float32]
        parameters = inspect.signature(function).parameters.values()
        self.unnamed = [p.name for p in parameters if p.kind is _Argument.POSITIONAL_ONLY]
        self.orders: list[Any] = []

    def apply(self, *values: Any) -> Any:
        given = self.constants | dict(zip(self.variables, values, strict=True))
        for name in self.singles:
            if isinstance(given[name], float):
                given[name] = np.float32(given[name])
        unnamed = [given.pop(name) for name in self.unnamed]
        return self.function(*unnamed, **given)

    def __call__(self, *values: Any) -> Any:
        result = self.apply(*values)
        if isinstance(result, tuple):
            return tuple(map(_ordered, result, self.orders))
        return _ordered(result, self.orders[0])


def _ordered(result: Any, order: Any) -> Any:
    return np.asarray(result, order=order) if order else result


def _check(name: str, type_: Any) -> None:
    if name in _SWITCHES and not is_constant(type_):
        raise TypeError(f"{name} must be a constant in jitted code, not a variable of type {type_}")
    if name == "rng" and isinstance(type_, types.NumPyRandomGeneratorType):
        return
    several = name in ("axis", "out") and isinstance(type_, types.BaseTuple)
    for part in type_ if several else [type_]:
        if not (is_constant(part) or is_number(part) or isinstance(part, types.Array)):
            raise TypeError(f"{name} must be a real number or an array in jitted code, not {type_}")


def _sample(name: str, type_: Any) -> Any:
    """A value of this type that is valid beside all other samples."""
    if isinstance(type_, types.Array):
        last = 2 if name == "x" else 1  # Room for glu's halves.
        return np.ones((*[1] * type_.ndim, last)[1:], as_dtype(type_.dtype))
    if isinstance(type_, types.BaseTuple):
        return tuple(_sample(name, part) - k for k, part in enumerate(type_))
    value = as_dtype(types.unliteral(type_)).type(1).item()
    return -value if name in ("axis", "ignore_index") and not isinstance(value, bool) else value


def _loop_sample(name: str, type_: Any) -> Any:
    """The same for the irregular loops, where all axes have length 1."""
    if name == "rng":
        return 0
    if not isinstance(type_, types.Array):
        return _sample(name, type_)
    values = {"ids": [0], "offsets": [0, 1]}.get(name, [1])
    return np.array(values, as_dtype(type_.dtype)).reshape((*[1] * type_.ndim, -1)[1:])


def _loss_sample(name: str, type_: Any) -> Any:
    """The same for a loss, where there is one class."""
    if name == "labels" and not (
        isinstance(type_, types.Array) and type_.dtype in types.real_domain
    ):
        return _sample(name, type_) * 0
    return _loop_sample(name, type_)


def _result_type(call: PythonCall, arguments: Mapping[str, Any]) -> Any:
    """Learn it from a tiny call, so that no rule for dtypes or axes is written twice."""
    sample = _loop_sample if call.function.__name__ in LOOP_FUNCTIONS else _sample
    sample = _loss_sample if "labels" in arguments else sample
    samples = [None if name == "out" else sample(name, arguments[name]) for name in call.variables]
    trial = call.apply(*samples)
    results = [typeof(part) for part in (trial if isinstance(trial, tuple) else [trial])]
    arrays = [t for name, t in arguments.items() if isinstance(t, types.Array) and name != "out"]
    rank = max((array.ndim for array in arrays), default=0)
    fortran = all(array.layout == "F" for array in arrays if array.ndim == rank)
    for k, result in enumerate(results):
        if isinstance(result, types.Array):
            results[k] = result.copy(layout="F" if fortran and result.ndim == rank > 1 else "C")
    out = arguments.get("out", types.none)
    first = len(results) - 1 if "return_grad" in arguments else 0  # A loss's `out` is its gradient.
    for k, given in enumerate(out if isinstance(out, types.BaseTuple) else [out], first):
        if not is_constant(given):
            if not isinstance(given, types.Array) or k >= len(results):
                raise TypeError(f"out must be an array for each result, not {out}")
            results[k] = given
    call.orders = [isinstance(r, types.Array) and r.layout.replace("A", "K") for r in results]
    return types.Tuple(results) if isinstance(trial, tuple) else results[0]


def _box(context: Any, builder: Any, type_: Any, value: Any) -> Any:
    """Numba's own boxing of arrays needs an environment, which a cached callee may lack."""
    api = context.get_python_api(builder)
    if isinstance(type_, types.Array):
        dtype = api.unserialize(api.serialize_object(as_dtype(type_.dtype)))
        boxed = api.nrt_adapt_ndarray_to_python(type_, value, dtype)
        api.decref(dtype)
        return boxed
    if isinstance(type_, types.NumPyRandomGeneratorType):
        generator = context.make_helper(builder, type_, value).parent
        api.incref(generator)
        return generator
    if not isinstance(type_, types.BaseTuple):
        return api.from_native_value(types.unliteral(type_), value)
    parts = api.tuple_new(len(type_))
    for k, part in enumerate(type_):
        api.tuple_setitem(parts, k, _box(context, builder, part, builder.extract_value(value, k)))
    return parts


def _define_python_call(site: Site, call: PythonCall) -> Any:
    """Return a function of a place for the result, whether it must not raise, and the variables.

    That returns whether it failed.
    """
    context, inputs = site.context, [site.values[name].type for name in call.variables]
    place = context.get_value_type(site.result_type).as_pointer()
    builder = site.subroutine(cgutils.bool_t, [place, cgutils.bool_t, *inputs])
    place, silent, *values = builder.function.args
    api = context.get_python_api(builder)
    pickled = map(api.serialize_object, (CallOrNaN(call, site.result_type), call))
    chosen = builder.select(silent, *pickled)
    gil = api.gil_ensure()

    def fail_if(failed: Any) -> None:
        with cgutils.if_unlikely(builder, failed):
            api.gil_release(gil)
            builder.ret(cgutils.true_bit)

    function = api.unserialize(chosen)
    fail_if(cgutils.is_null(builder, function))
    pairs = zip(call.variables, values, strict=True)
    boxed = [_box(context, builder, site.types[name], value) for name, value in pairs]
    fail_if(api.c_api_error())
    result = api.call_function_objargs(function, boxed)
    for reference in (function, *boxed):
        api.decref(reference)
    fail_if(cgutils.is_null(builder, result))
    if not site.is_out:
        native = api.to_native_value(site.result_type, result)
        builder.store(native.value, place)
    api.decref(result)
    api.gil_release(gil)
    builder.ret(cgutils.false_bit if site.is_out else native.is_error)
    return builder.function


def _call_python(site: Site, call: PythonCall) -> None:
    context, builder = site.context, site.builder
    place = cgutils.alloca_once(builder, context.get_value_type(site.result_type))
    values = [place, cannot_raise(builder), *(site.values[name] for name in call.variables)]
    with cgutils.if_unlikely(builder, builder.call(_define_python_call(site, call), values)):
        # Python's exception is the one that counts. This one tells the pruner that it is a raise.
        context.call_conv.set_static_user_exc(builder, RuntimeError)
        context.call_conv.return_exc(builder)
    site.finish(builder.load(place))


@functools.cache
def _plan(
    callee: types.Callable, names: tuple[str, ...], given: tuple[Any, ...]
) -> tuple[Any, Any]:
    """Return the type of the result, and what generates the call's code."""
    arguments = dict(zip(names, given, strict=True))
    for pair in arguments.items():
        _check(*pair)
    call = PythonCall(callee.function, arguments)
    # A traced value has no dtype.
    traced = PythonCall(callee.function, {k: t for k, t in arguments.items() if k != "dtype"})
    formula = elementwise.find_formula(traced.apply, call.variables, arguments)
    if formula and all(is_number(arguments[name]) for name in call.variables):
        return formula.result_type, formula.on_numbers
    result_type = _result_type(call, arguments)

    def generate(site: Site) -> None:
        if formula:
            formula.try_on_arrays(site)
        elif callee.function.__name__ in LOOP_FUNCTIONS:
            loop_calls.try_loop(site, callee.function.__name__)
        else:
            row_calls.try_rows(site, callee.function.__name__)
            if "labels" in arguments:
                short_losses.try_loss(site)
        site.decline()
        _call_python(site, call)

    return result_type, generate


@functools.cache
def _register(callee: types.Callable) -> inspect.Signature:
    """Return the signature by which Numba is to line the arguments up."""
    parameters = inspect.signature(callee.function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    names = tuple(p.name for p in named)

    def lower(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        site = Site(context, builder, sig, names, values)
        _plan(callee, names, sig.args)[1](site)
        return site.result()

    lower_builtin(callee.get_impl_key(None), types.VarArg(types.Any))(lower)
    # Numba misplaces keyword-only arguments.
    flat = [p.replace(kind=_Argument.POSITIONAL_OR_KEYWORD) for p in named]
    return inspect.Signature(flat, __validate_parameters__=False)


def resolve(callee: types.Callable, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
    """Return the signature of a call, with an entry for each parameter."""
    flat = _register(callee)
    try:
        inspect.signature(callee.function).bind(*args, **kws)
        if not flat.parameters:  # It stands for a missing derivative, and says why.
            callee.function()
        bound = flat.bind(*args, **kws).arguments
        given = tuple(
            bound[name] if name in bound else types.Omitted(parameter.default)
            for name, parameter in flat.parameters.items()
        )
        result_type, _ = _plan(callee, tuple(flat.parameters), given)
    except (TypeError, ValueError) as error:
        message = _SHAPE.sub(lambda shape: re.sub(r"\d+", "?", shape[0]), str(error))
        raise TypingError(f"{callee.function.__name__}(): {message}") from None
    return signature(result_type, *given).replace(pysig=flat)
