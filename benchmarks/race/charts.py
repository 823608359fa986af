"""The race's pictures."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from fastact._bench.peers import COLOURS
from fastact._bench.peers.contest import OURS

from .findings import Chart, Result, of


def _series(results: list[Result], name: str) -> list[tuple[int, Result, float]]:
    """Return the place, the result and the ns per element wherever a contestant took part."""
    return [
        (place, r, r.outcome.seconds[name] / r.outcome.size * 1e9)
        for place, r in enumerate(results)
        if name in r.outcome.seconds
    ]


def _dots(time: Axes, error: Axes, results: list[Result]) -> None:
    for name, colour in COLOURS.items():
        series = _series(results, name)
        size, layer = (70, 2) if name == OURS else (20, 3)  # So that a tie shows both.
        places, times = [s[0] for s in series], [s[2] for s in series]
        errors = [s[1].outcome.errors.get(name, float("nan")) for s in series]
        time.scatter(times, places, size, colour, label=name, zorder=layer)
        error.scatter(errors, places, size, colour, zorder=layer)
    time.set_yticks(range(len(results)), [r.case or r.function for r in results])
    time.set_ylim(len(results) - 0.5, -0.5)
    time.set(title=results[0].dtype, xlabel="ns per element", xscale="log")
    time.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    time.xaxis.set_major_formatter("{x:g}")
    error.set(title=results[0].dtype, xlabel="largest error in ULP", xscale="log")
    error.set_xlim(0.3, max(100, error.get_xlim()[1]))


def _lines(axes: Axes, results: list[Result]) -> None:
    for name, colour in {**COLOURS, "copy": "silver"}.items():
        series = _series(results, name)
        sizes, times = [s[1].outcome.size for s in series], [s[2] for s in series]
        axes.loglog(sizes, times, ".-", color=colour, label=name, lw=2.5 if name == OURS else 1.2)
    axes.set(title=results[0].function, xlabel="elements", ylabel="ns per element")


def draw(chart: Chart, path: Path) -> None:
    figure = Figure((11, 4.5 if chart.by_size else 6), layout="constrained")
    if chart.by_size:
        names = list(dict.fromkeys(result.function for result in chart.results))
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            _lines(axes, of(chart.results, name))
    else:
        dtypes = list(dict.fromkeys(result.dtype for result in chart.results))
        panels = figure.subplots(1, 2 * len(dtypes), sharey=True)
        for k, dtype in enumerate(dtypes):
            _dots(panels[2 * k], panels[2 * k + 1], of(chart.results, dtype=dtype))
    for axes in figure.axes:
        axes.tick_params("x", which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.suptitle(f"{chart.title}: less is better")
    figure.savefig(path, dpi=90)
