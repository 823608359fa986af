"""Each row operation as a list of passes over the row, which both backends run."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from . import row_gradients, rows
from .elementary import INF
from .graph import Expr, Format, Graph, interleave, symbol
from .reductions import Reduction, Total
from .rows import Row

MAX, COUNT, SUM, SIGNED_SUM = Reduction


class Sweep(NamedTuple):
    """One pass over the entries. It may replace them for later passes, or write the output."""

    formula: Callable[..., rows.Terms]
    reductions: tuple[Reduction, ...] = ()
    stores: Literal["nothing", "entries", "output"] = "nothing"

    @property
    def name(self) -> str:
        return self.formula.__name__

    @property
    def operands(self) -> int:
        """1 if it reads the entries alone, 2 if their partners too."""
        return self.formula.__code__.co_argcount - 1


class Stage(NamedTuple):
    """A sweep, and the formula that turns its totals into the row's state."""

    sweep: Sweep
    finish: Callable[..., rows.Update] | None = None


class Program(NamedTuple):
    """`dropped` is what an entry becomes when `where` drops it; its partner becomes 0."""

    stages: tuple[Stage, ...]
    dropped: float = -INF


TEMPER = Sweep(rows.temper, stores="entries")
_LOCATE = (Stage(Sweep(rows.entries, (MAX,)), rows.locate), Stage(TEMPER))
_LOCATE_WEIGHTED = (
    Stage(Sweep(rows.weighted_entries, (MAX,)), rows.locate),
    Stage(TEMPER),
    Stage(Sweep(rows.weighted_exponents, (MAX,)), rows.keep_exponent),
)
_TERMS = Sweep(rows.terms, (SUM,), "entries")
_SPLIT = Sweep(rows.split_terms, (SUM, COUNT))
_BOTH = Sweep(rows.terms_and_split, (SUM, SUM, COUNT), "entries")
_KEPT_SPLIT = Sweep(row_gradients.split_and_terms, (SUM, COUNT), "entries")
_WEIGHTED = Sweep(rows.weighted_terms, (SUM, COUNT), "entries")
_PRODUCTS = Sweep(row_gradients.terms_and_products, (SUM, COUNT, SUM, SUM), "entries")
_GRADIENTS = Sweep(row_gradients.terms_and_gradients, (SUM, COUNT, SIGNED_SUM), "entries")


def _write(formula: Callable[..., rows.Terms]) -> Stage:
    return Stage(Sweep(formula, stores="output"))


PROGRAMS = {
    "softmax": Program((*_LOCATE, Stage(_TERMS, rows.normalise), _write(rows.probabilities))),
    "softmax_and_logsumexp": Program(
        (*_LOCATE, Stage(_BOTH, rows.normalise_and_log), _write(rows.probabilities))
    ),
    "log_softmax": Program(
        (*_LOCATE, Stage(_SPLIT, rows.take_log), _write(rows.log_probabilities))
    ),
    "logsumexp": Program((*_LOCATE, Stage(_SPLIT, rows.take_log))),
    "logsumexp_and_sign": Program((*_LOCATE, Stage(_SPLIT, rows.take_signed_log))),
    "logsumexp_weighted": Program((*_LOCATE_WEIGHTED, Stage(_WEIGHTED, rows.unsigned_log))),
    "logsumexp_signed": Program((*_LOCATE_WEIGHTED, Stage(_WEIGHTED, rows.signed_log))),
    "cross_entropy": Program((*_LOCATE, Stage(_SPLIT, rows.cross_entropy))),
    "softmax_backward": Program(
        (
            *_LOCATE,
            Stage(_PRODUCTS, row_gradients.mean_gradient),
            _write(row_gradients.softmax_gradients),
        )
    ),
    "log_softmax_backward": Program(
        (
            *_LOCATE,
            Stage(_GRADIENTS, row_gradients.normalise_with_gradient),
            _write(row_gradients.log_softmax_gradients),
        )
    ),
    "logsumexp_backward": Program(
        (
            *_LOCATE,
            Stage(_TERMS, row_gradients.normalise_or_zero),
            _write(row_gradients.scaled_probabilities),
        )
    ),
    "logsumexp_weighted_backward": Program(
        (
            *_LOCATE_WEIGHTED,
            Stage(_WEIGHTED, row_gradients.normalise_weighted),
            _write(row_gradients.scaled_probabilities),
        )
    ),
    "cross_entropy_backward": Program(
        (
            *_LOCATE,
            Stage(_KEPT_SPLIT, row_gradients.cross_entropy_gradient),
            _write(row_gradients.scaled_probabilities),
        )
    ),
    "softmax_backward_from_output": Program(
        (
            Stage(
                Sweep(row_gradients.exact_products, (SIGNED_SUM, SUM)), row_gradients.total_product
            ),
            _write(row_gradients.softmax_gradients_from_output),
        ),
        dropped=0.0,
    ),
    "log_softmax_backward_from_output": Program(
        (
            Stage(Sweep(row_gradients.gradients, (SIGNED_SUM,)), row_gradients.total_gradient),
            _write(row_gradients.log_softmax_gradients_from_output),
        )
    ),
}


def _symbols(count: int, fmt: Format) -> list[Expr]:
    return [symbol(fmt) for _ in range(count)]


def _totals(flat: Sequence[Expr]) -> list[Total]:
    return [Total(*flat[k : k + 2]) for k in range(0, len(flat), 2)]


def trace_sweep(sweep: Sweep, fmt: Format, count: int) -> Graph:
    """Trace (state, totals, count entries, count partners) -> (totals, count stored values)."""
    state, totals = _symbols(len(Row._fields), fmt), _symbols(2 * len(sweep.reductions), fmt)
    templates = _symbols(sweep.operands, fmt)
    operands = [_symbols(count, fmt) for _ in templates]
    bindings = [dict(zip(templates, each, strict=True)) for each in zip(*operands, strict=True)]
    columns = list(zip(*interleave(sweep.formula(Row(*state), *templates), bindings), strict=True))
    added = zip(sweep.reductions, _totals(totals), columns, strict=False)
    outputs = [part for reduction, total, terms in added for part in reduction.add(total, terms)]
    stored = () if sweep.stores == "nothing" else columns[-1]
    return Graph([*state, *totals, *(x for each in operands for x in each)], [*outputs, *stored])


def trace_join(
    sweep: Sweep, fmt: Format, join: Callable[[Reduction, Total, Total], Total]
) -> Graph:
    """Trace (totals, more totals) -> totals, where `join` is Reduction.fold or Reduction.merge."""
    a, b = (_symbols(2 * len(sweep.reductions), fmt) for _ in range(2))
    pairs = zip(sweep.reductions, _totals(a), _totals(b), strict=True)
    return Graph([*a, *b], [part for pair in pairs for part in join(*pair)])


def trace_finish(stage: Stage, fmt: Format) -> Graph:
    """Trace (state, totals) -> state."""
    state = Row(*_symbols(len(Row._fields), fmt))
    totals = _symbols(2 * len(stage.sweep.reductions), fmt)
    update = stage.finish(state, *_totals(totals)) if stage.finish else {}
    return Graph([*state, *totals], state._replace(**update))
