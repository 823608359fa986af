"""What logmatmulexp does before and after its matrix product."""

from typing import Any

from ..._formulas.elementary import INF
from ..._formulas.irregular import products, terms
from .sizes import CHUNK, FOLD
from .words import Double, Int, Pointer, at, fill, folded, format_of, greater, larger, mapped


def exponentials(real: Any) -> Any:
    """Relative to the peaks along the middle axis of (outer, length, inner).

    Each entry's peak waits in `out` until there is a chunk of them, so that vectors are full.
    """
    fmt = format_of(real)
    reals: Any = Pointer(real)
    largest = folded(larger, fmt, -INF)
    relative = mapped(lambda x, peak: (terms.term(x, peak),), fmt)

    def loop(x: reals, out: reals, peaks: reals, outer: Int, length: Int, inner: Int) -> int:
        size, done, end = outer * length * inner, 0, 0
        for block in range(outer):
            tops = at(peaks, block * inner)
            in_line = inner == 1 and end + length + FOLD <= size
            if in_line:
                tops[0] = largest(at(x, end), length)
            else:
                for j in range(inner):
                    tops[j] = -INF
                for k in range(length):
                    for j in range(inner):
                        tops[j] = greater(x[end + k * inner + j], tops[j])
            for _ in range(1 if in_line else length):
                if in_line:
                    fill(at(out, end), length, tops[0])
                    end += length
                else:
                    for j in range(inner):
                        out[end + j] = tops[j]
                    end += inner
                if end - done >= CHUNK or end == size:
                    relative(end - done, (at(x, done), at(out, done)), at(out, done))
                    done = end
        return 0

    return loop


def logarithms(real: Any) -> Any:
    """In place, on (batch, rows, columns). Return how many entries are NaN or +inf, to be redone.

    The peaks of one matrix lie a step after those of the one before. A sum under `least` gives NaN.
    """
    fmt = format_of(real)
    reals: Any = Pointer(real)
    logarithm = mapped(products.logarithm, fmt)

    def loop(
        product: reals,
        row_peaks: reals,
        column_peaks: reals,
        row_step: Int,
        column_step: Int,
        batch: Int,
        rows: Int,
        columns: Int,
        least: Double,
    ) -> int:
        size, done, start, doubtful = batch * rows * columns, 0, 0, 0
        for block in range(batch):
            tops = at(column_peaks, block * column_step)
            for row in range(rows):
                while done < start + columns:
                    count = CHUNK if done + CHUNK < size else size - done
                    logarithm(count, (at(product, done), least), at(product, done))
                    done += count
                top, line = row_peaks[block * row_step + row], at(product, start)
                for j in range(columns):
                    line[j] = value = line[j] + (top + tops[j])
                    doubtful += not value < INF
                start += columns
        return doubtful

    return loop
