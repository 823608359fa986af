"""Instructions counted from the graphs, which show a regression however noisy the machine is."""

from typing import Any

from fastact._bench.peers.problem import FLOATS
from fastact._catalogue import KERNELS, ROW_KERNELS
from fastact._codegen.pieces import blank, layout_of, leaves
from fastact._formulas.graph import FORMATS, Graph, symbol
from fastact._formulas.kernels import cost, trace
from fastact._formulas.rows.order import GROUP
from fastact._formulas.rows.program import programs_of

_FORMATS = {fmt.dtype.name: fmt for fmt in FORMATS}
_PROGRAMS = {
    f"{name} {index}": program
    for name in ROW_KERNELS
    for index, program in enumerate(programs_of(name))
}


def _cost(record: Any) -> int:
    return cost(Graph((), list(leaves(record))))


class Kernels:
    param_names = ("kernel", "dtype")
    params = (list(KERNELS), list(FLOATS))
    unit = "instructions"

    def track_per_vector(self, kernel: str, dtype: str) -> int:
        return cost(trace(KERNELS[kernel], _FORMATS[dtype]))


class RowPrograms:
    """The formulas' arithmetic, without the survey, the loads and the stores."""

    param_names = ("program", "dtype")
    params = (list(_PROGRAMS), list(FLOATS))
    unit = "instructions"

    def setup(self, program: str, dtype: str) -> None:
        self.layout = layout_of(_PROGRAMS[program], _FORMATS[dtype])

    def track_per_vector_of_entries(self, program: str, dtype: str) -> float:
        """Making a term, adding it and finishing it."""
        layout, z, w = self.layout, symbol(self.layout.fmt), symbol(self.layout.fmt)
        heat, frame = (blank(layout.blocks[name].example) for name in ("heat", "frame"))
        own, extras = (
            [symbol(z.fmt)] * len(each.extras)
            for each in (layout.program.summariser, layout.program)
        )
        group = [layout.program.summariser.terms(heat, frame, z, w, *own) for _ in range(GROUP)]
        sums = [
            running.add(*zip(*terms, strict=True))
            for running, *terms in zip(blank(layout.starts), *group, strict=True)
        ]
        finish = layout.program.finish_usual or layout.program.finish
        return _cost(sums) / GROUP + _cost(
            finish and finish(blank(layout.outcome.state), z, w, *extras)
        )

    def track_per_vector_of_rows(self, program: str, dtype: str) -> int:
        """Finding the frame and drawing the conclusion."""
        return _cost(self.layout.outcome)
