"""What the formulas of a row function consist of.

A row is handled in pieces. Each is **summarised**; the summaries are **merged**; a conclusion is
drawn from the merged one; and with that each piece is **finished**.

A function's module has FORWARD, BACKWARD and perhaps BACKWARD_FROM_OUTPUT. Each lists programs, and
a call takes the first that has its partner and writes what it asks for.
"""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._catalogue import ROW_KERNELS
from ..elementary import INF, clamp, power_of_two
from ..graph import Expr, Format, constant, maximum, minimum
from .frames import Frame, Heat, Survey, exponent_of, frame_of, ratio_of
from .sums import Running

#: The operands that formulas can get as they are, and what stands in for one that is absent.
EXTRAS = {"b": 1.0, "bias": -0.0}


class Refiner(NamedTuple):
    """Finds a frame by trial, in place of a survey: a piece is summed until its frame stays.

    The frame is any nest of tuples, and takes the survey's place in a summary. There is no `scale`
    or `where`, and the temperature is a number for the formulas, which may be 0.
    """

    #: From the number of entries to the first frame, in which `shift` changes nothing.
    start: Callable[[Expr], Any]
    #: From (heat, frame, *totals) to the frame for the next try.
    refine: Callable[..., Any]
    #: From (frame, z, w, *extras) to what `terms` gets in their place.
    shift: Callable[..., Sequence[Expr]]
    #: From two summaries to one.
    merge: Callable[..., Any]


class Summariser(NamedTuple):
    """How a piece is summarised.

    An entry z has had `scale`, `bias` and `where` applied. Its partner w is 0 if it was dropped.
    """

    #: From a format to each sum's start.
    sums: tuple[Callable[[Format], Running], ...]
    #: From (heat, frame, z, w, *extras) to a tuple for each sum: the arguments of its `add`.
    terms: Callable[..., Sequence[tuple[Expr, ...]]]
    #: The operand that w comes from, if any.
    partner: str | None = None
    #: From (z, w) to what the peak is the largest of. With a peak, `terms` gets z shifted.
    height: Callable[[Expr, Expr], Expr] | None = lambda z, w: z
    #: If w is a gradient, the power of two below which `frame.shrink` brings it, for a format.
    grad_limit: Callable[[Format], int] | None = None
    #: What an entry becomes when `where` drops it.
    dropped: float = -INF
    #: Whether it reads `frame.level`, which otherwise takes no room.
    levelled: bool = False
    #: Which of EXTRAS `terms` gets.
    extras: tuple[str, ...] = ()
    refiner: Refiner | None = None

    def shrink(self, heat: Heat, survey: Survey) -> Expr:
        fmt = survey.size.fmt
        if self.grad_limit is None:
            return constant(1, fmt)
        return shrink_for(heat, survey.size, self.grad_limit(fmt))

    def frame(self, heat: Heat, survey: Survey) -> Frame:
        frame = frame_of(heat, survey.peak, self.shrink(heat, survey))
        return frame if self.levelled else frame._replace(level=constant(0, survey.peak.fmt))


def shrink_for(heat: Heat, size: Expr, limit: int) -> Expr:
    """A small temperature is applied early, before anything underflows, as far as `size` allows."""
    wanted = minimum(limit - exponent_of(size), maximum(0, -heat.exponent))
    return power_of_two(clamp(wanted, 1 - size.fmt.bias, size.fmt.bias - 1))


class Summary(NamedTuple):
    survey: Survey
    totals: tuple[Any, ...]


def merge(summariser: Summariser, heat: Heat, a: Summary, b: Summary) -> Summary:
    if summariser.refiner:
        return Summary(*summariser.refiner.merge(a, b))
    survey = a.survey.fold(b.survey)
    whole = summariser.frame(heat, survey)
    first, second = (ratio_of(heat, summariser.frame(heat, s.survey), whole) for s in (a, b))
    pairs = zip(a.totals, b.totals, strict=True)
    return Summary(survey, tuple(x.reframed(first).fold(y.reframed(second)) for x, y in pairs))


class Shares(NamedTuple):
    """How a row's label is weighed. The targets are `share` at the label, plus `even` times b."""

    share: Expr
    #: 0 if the row is ignored.
    even: Expr
    #: b at the label.
    own: Expr


class Row(NamedTuple):
    """What a conclusion is drawn from, beside the totals."""

    heat: Heat
    survey: Survey
    frame: Frame
    row_grad: Expr
    #: The entry that the label names.
    picked: Expr
    scale: Expr
    #: One weight for all entries, and the logarithm of its magnitude.
    weight: Expr
    log_weight: Expr
    shares: Shares | None = None


class Conclusion(NamedTuple):
    #: Whatever `finish` needs.
    state: Any = ()
    result: Expr | None = None
    #: With labels, this is the output at the labelled entry.
    sign: Expr | None = None


class Program(NamedTuple):
    summariser: Summariser
    #: From (row, *totals).
    conclude: Callable[..., Conclusion]
    #: From (state, z, w, *extras) to an entry's output.
    finish: Callable[..., Expr] | None = None
    #: Whether `finish` gets the entry's first term in place of z, which saves an exponential.
    keeps_terms: bool = False
    #: A quicker way to the same bits, for rows whose entries need no shifting.
    finish_usual: Callable[..., Expr] | None = None
    #: Which of EXTRAS `finish` gets, the summariser's among them. Such a bias is not added to x.
    extras: tuple[str, ...] = ()
    #: Which of `labels` and `shares` it is for.
    labelled: tuple[str, ...] = ()


@functools.cache
def programs_of(name: str) -> Sequence[Program]:
    kernel = ROW_KERNELS[name]
    module = importlib.import_module(f"{__package__}.{kernel.function.name}")
    programs: Sequence[Program] = getattr(module, kernel.role.upper())
    return programs


@functools.cache
def every_program() -> Sequence[Program]:
    """In the order in which the C core numbers them."""
    return [program for name in ROW_KERNELS for program in programs_of(name)]
