"""The `plot` command."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._catalogue import FUNCTIONS
from .. import reference
from ..peers import COLOURS, Peer, installed_peers
from ..peers.contest import OURS, as_array, entries_for
from ..peers.problem import ONE_INPUT, Problem, public_function, required_parameters
from ..reference import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: An error curve shows the largest error in each of this many stretches of x.
_BINS = 128
_POINTS = 1 << 14
_COLUMNS = 6
#: The peers' errors often coincide, and a solid line would hide the ones drawn before it.
_STYLES = {"JAX": "dashed", "ONNX Runtime": "dotted"}


def _operands(name: str, dtype: str, span: Sequence[float]) -> tuple[Array, ...]:
    # A regular grid of short binary fractions would hide rounding errors.
    jitter = np.random.default_rng(0).random(_POINTS)
    x = np.interp(np.arange(_POINTS) + jitter, (0, _POINTS), span).astype(dtype)
    return (x, *(np.array([value], dtype) for value in required_parameters(name).values()))


def _draw_curves(axes: "Axes", name: str, operands: tuple[Array, ...]) -> None:
    x = operands[0]
    axes.plot(x, public_function(name)(*operands), color="black", label="function")
    axes.plot(x, public_function(f"{name}_grad")(*operands), color="#e69f00", label="derivative")
    axes.set_title(", ".join([name, *(f"{value[0]:g}" for value in operands[1:])]))
    if 0 in FUNCTIONS[name].domain:  # Its derivative has a pole there.
        axes.set_ylim(np.clip(axes.get_ylim(), -6, 12).tolist())


def _draw_errors(axes: "Axes", problem: Problem, peers: dict[str, Peer]) -> None:
    """Draw each library's error, in its most accurate form."""
    target = reference.target(problem.name, *problem.operands)
    if target.value.ndim == 2:  # A pair of gradients, of which x's is the first.
        target = reference.Target(target.value[0], target.scale[0])
    curves: dict[str, list[Array]] = {}
    for entry in entries_for(problem, peers):
        with np.errstate(all="ignore"):
            errors = reference.ulps(as_array(entry.call()), target)
        # Beyond this no bit is right. A wrong NaN or infinity is drawn there too.
        errors = np.minimum(errors, 2 / np.finfo(problem.x.dtype).eps)
        curves.setdefault(entry.name, []).append(errors.reshape(_BINS, -1).max(axis=1))
    for name, forms in curves.items():
        axes.plot(
            problem.x.reshape(_BINS, -1).mean(axis=1),
            min(forms, key=np.max),
            color=COLOURS[name],
            label=name,
            linewidth=2 if name == OURS else 1.3,
            linestyle=_STYLES.get(name, "solid"),
            zorder=3 if name == OURS else 2,
        )
    axes.set_yscale("symlog", linthresh=1, linscale=2)
    axes.set_ylim(-0.1, 2 * max(1, axes.dataLim.y1))
    axes.set(title=f"{problem.name}: error in {problem.x.dtype}", ylabel="ULP")


def draw(
    figure: "Figure", names: Sequence[str], error: bool, dtype: str, span: Sequence[float] | None
) -> None:
    """Draw a panel for each function, or with `error` a row of three."""
    columns = 3 if error else min(len(names), _COLUMNS)
    rows = len(names) if error else math.ceil(len(names) / columns)
    width, height = (4.2, 2.9) if columns <= 3 else (2.2, 1.9)
    figure.set_size_inches(width * columns, height * rows + 0.4)
    panels = (figure.add_subplot(rows, columns, k + 1) for k in range(rows * columns))
    peers = installed_peers() if error else {}
    for name in names:
        reach = 20 if error else 7
        usual = np.clip(FUNCTIONS[name].domain, -reach, reach).tolist()
        operands = _operands(name, dtype, span or usual)
        _draw_curves(next(panels), name, operands)
        if error:
            _draw_errors(next(panels), Problem(name, operands), peers)
            backward = Problem(f"{name}_backward", (np.ones_like(operands[0]), *operands))
            _draw_errors(next(panels), backward, peers)
    legend = {}
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        legend.update({str(line.get_label()): line for line in axes.get_lines()})
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=7, frameon=False)


def run(
    names: Sequence[str], error: bool, dtype: str, span: Sequence[float] | None, output: str | None
) -> None:
    if span and not -math.inf < span[0] < span[1] < math.inf:
        raise SystemExit("--range needs finite numbers, with LOW below HIGH")
    if error and not reference.measurable(dtype):
        raise SystemExit(f"this platform has no type wider than {dtype} to measure errors with")
    try:
        from matplotlib import pyplot
    except ImportError:
        raise SystemExit("plot needs matplotlib: python -m pip install matplotlib") from None
    if output:
        pyplot.switch_backend("agg")
    figure = pyplot.figure(layout="constrained")
    if not output and pyplot.get_backend().lower() == "agg":
        raise SystemExit("matplotlib cannot open a window here: pass --output FILE")
    draw(figure, names or ONE_INPUT, error, dtype, span)
    if not output:
        pyplot.show()
        return
    try:
        figure.savefig(output)
    except (OSError, ValueError) as failure:
        raise SystemExit(f"cannot write {output}: {failure}") from None
