"""One draw from each row of a contiguous matrix, without a sort."""

from typing import Any

from numba import types

from ..._formulas.elementary import INF
from ..._formulas.graph import F64, fma
from ..._formulas.irregular import chances
from .sizes import BINS, CHUNK, FOLD
from .words import (
    Double,
    Doubles,
    Int,
    Ints,
    Pointer,
    at,
    fill,
    folded,
    format_of,
    greater,
    holds,
    lesser,
    mapped,
    plus,
)

#: The histogram reaches this many temperatures below the peak. Its last bin takes the rest.
_DEPTH = 32.0
#: It has a bin for this many entries.
_SHARE = 8


def affine(real: Any) -> Any:
    """scale * z + bias in place, with the one rounding that NumPy cannot give it."""
    reals: Any = Pointer(real)
    apply = mapped(lambda *given: (fma(*given),), format_of(real))

    def loop(z: reals, scale: Double, bias: reals, count: Int) -> int:
        apply(count, (z, scale, bias), z)
        return 0

    return loop


def draw(real: Any) -> Any:
    """Return the first row that has a NaN or nothing to draw, or else -1.

    top_k and top_p each ask for the largest entries that have a given mass, where an entry's mass
    is 1 or its weight. Masses are summed as integers, which is exact. A histogram leaves a few
    candidates for the cut, and quickselect finds it among them.
    """
    fmt = format_of(real)
    reals: Any = Pointer(real)
    words: Any = Pointer(types.int16)
    largest, smallest = folded(chances.larger_or_nan, fmt, -INF), folded(chances.smaller, fmt, INF)
    total_of, kept = folded(plus, F64, 0.0), mapped(chances.kept, fmt)
    sort_out = mapped(lambda *given: (chances.bin_of(*given),), fmt)
    weigh = mapped(lambda *given: (chances.weight(*given),), fmt)

    def loop(
        logits: reals,
        rows: Int,
        length: Int,
        temperatures: reals,
        top_k: Int,
        top_p: Double,
        uniforms: Doubles,
        out: Ints,
        z: reals,
        masses: reals,
        bins: words,
        candidates: Ints,
        places: Ints,
        histogram: Ints,
        sums: Doubles,
    ) -> int:
        unit, seed, cuts = 2.0**61, 1, top_k < length or top_p < 1
        while unit * length > 2.0**62:
            unit /= 2
        for row in range(rows):
            n, temperature, own = length, temperatures[row], at(logits, row * length)
            # The folds read whole vectors, so the last one of a long row overlaps those before.
            whole = n - n % FOLD if n > FOLD else n
            rest = n - lesser(n, FOLD)
            if n < FOLD:
                for i in range(n):
                    z[i] = own[i]
                own = z
            peak, other = largest(own, whole), largest(at(own, rest), n - rest)
            lowest = (
                lesser(smallest(own, whole), smallest(at(own, rest), n - rest)) if cuts else peak
            )
            peak = greater(other, peak) if other == other else other
            if not peak > -INF:
                return row
            if temperature == 0 or top_k == 1:
                i = 0
                while own[i] != peak:
                    i += 1
                out[row] = i
                continue

            cut = -INF
            for by_weight in range(top_k >= length, 2):
                if by_weight:
                    weigh(n, (own, peak, temperature, unit), masses)
                    if top_p >= 1:
                        break
                else:
                    fill(masses, n, 1.0)
                count = lesser(n // _SHARE + 1, BINS)
                reach = _DEPTH * (temperature if by_weight else greater(temperature, 1.0))
                span = greater(lesser(peak - lowest, reach), 1e-30)
                sort_out(n, (own, peak, 2 * count / span, count - 1.0), bins)
                for k in range(count):
                    histogram[k] = 0
                total = 0
                for i in range(n):
                    mass = Int(masses[i])
                    histogram[bins[i]] += mass
                    total += mass
                # 0.07 is a little more than 7 / 100, but seven hundredths are meant to reach it.
                need = Int(top_p * total * (1 - 2.0**-50)) + 1 if by_weight else top_k
                k = 0
                while histogram[k] < need:
                    need, k = need - histogram[k], k + 1
                left = 0
                for first in range(0, n, FOLD):
                    for i in range(first, lesser(first + FOLD, n) * holds(at(bins, first), k)):
                        candidates[left] = i
                        left += bins[i] == k

                while True:
                    seed = seed * 6364136223846793005 + 1
                    cut = own[candidates[(seed >> 16 & 2**47 - 1) % left]]
                    above = level = 0
                    for k in range(left):
                        i = candidates[k]
                        above += Int(masses[i]) * (own[i] > cut)
                        level += Int(masses[i]) * (own[i] == cut)
                    higher = above >= need
                    if not higher and above + level >= need:
                        break
                    need, before, left = need - (0 if higher else above + level), left, 0
                    for k in range(before):
                        candidates[left] = i = candidates[k]
                        left += (own[i] != cut) & ((own[i] > cut) == higher)
                for k in range(left):  # Ties go to the lower index.
                    i = candidates[k]
                    if own[i] == cut:
                        if above >= need:
                            masses[i] = 0.0
                        above += Int(masses[i])

                if not by_weight:
                    n = 0
                    for i in range(length):
                        if own[i] >= cut and masses[i] > 0:
                            z[n], places[n] = own[i], i
                            n += 1
                    own = z

            reached = 0.0
            for first in range(0, n, CHUNK):
                count, part = lesser(CHUNK, n - first), at(masses, first)
                kept(count * (cut > -INF), (at(own, first), part, cut), part)
                sums[first // CHUNK] = reached = reached + total_of(part, count)
            target, k = uniforms[row] * reached, 0
            while sums[k] <= target and (k + 1) * CHUNK < n:
                k += 1
            reached, chosen = sums[k - 1] if k else 0.0, 0
            for i in range(k * CHUNK, lesser((k + 1) * CHUNK, n)):
                chosen = i if (masses[i] > 0) & (reached <= target) else chosen
                reached += masses[i]
            out[row] = places[chosen] if top_k < length else chosen
        return -1

    return loop
