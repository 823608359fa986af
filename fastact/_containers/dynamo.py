"""Makes `torch.compile` break its graph at a call of fastact, and run all of that call eagerly.

Left alone, its tracer Dynamo follows the call, whatever the arguments are, and rewrites fastact's
own NumPy code or fails on it. So this cannot wait for a tensor: it waits for Dynamo's import.
"""

import contextlib
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .._calls.published import PUBLISHED
from .._custom.activation import Activation
from .._custom.passes import Pass

_DYNAMO = "torch._dynamo"
_Function = TypeVar("_Function", bound=Callable[..., Any])


def hide(function: _Function) -> _Function:
    """Do what `torch.compiler.disable` does, but to the function itself, which users hold."""
    # An older PyTorch lacks this, and its import must not fail on our account.
    with contextlib.suppress(AttributeError):
        frames = sys.modules["torch"]._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
        vars(function)["_torchdynamo_disable"] = True
    return function


class _Watcher:
    """An import finder that finds nothing."""

    def find_spec(self, name: str, *where: Any) -> None:
        if name == _DYNAMO:
            for names in PUBLISHED.values():
                for function in filter(inspect.isfunction, names.values()):
                    hide(function)
            hide(Activation.__call__)
            hide(Pass.__call__)


def watch() -> None:
    """Call this once the public names are published."""
    if _DYNAMO in sys.modules:
        _Watcher().find_spec(_DYNAMO)
    else:
        sys.meta_path.insert(0, _Watcher())
