"""Fit every coefficient that the formulas use, and write fastact/_formulas/coefficients.py.

    python tools/fit_coefficients.py

Each fit is minimax by Lawson's reweighted least squares. The coefficients are then rounded one at
a time, and those still free make up for each rounding.
"""

import itertools
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from mpmath import mp

Real: TypeAlias = Any  # mpmath has no type annotations.
Curve: TypeAlias = Callable[[Real], Real]

TARGET = Path(__file__).resolve().parents[1] / "fastact" / "_formulas" / "coefficients.py"
PRECISION = {32: 24, 64: 53}
NODES = 160
ROUNDS = 40
GELU_REACH = {32: 14.75, 64: 38.75}


def rounded(value: Real, digits: int) -> Real:
    with mp.workprec(digits):
        return +value


def two_parts(value: Real, digits: int, first: int | None = None) -> list[Real]:
    high = rounded(value, first or digits)
    return [high, rounded(value - high, digits)]


def chebyshev(low: Real, high: Real) -> list[Real]:
    return [
        low + (high - low) * (1 - mp.cospi((k + 0.5) / mp.mpf(NODES))) / 2 for k in range(NODES)
    ]


def least_squares(columns: Sequence[list[Real]], target: list[Real]) -> list[Real]:
    normal = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
    return list(mp.lu_solve(normal, mp.matrix([mp.fdot(a, target) for a in columns])))


def fit(
    curve: Curve,
    weight: Curve,
    nodes: list[Real],
    digits: int,
    above: int,
    below: int = 0,
    top: Real = 0,
) -> list[Real]:
    """Return p, then q, minimising |weight * (P(x) / Q(x) - curve)|, for p and q in rising order.

    P is p(x) + top x^above, and Q is q(x) + x^below.
    """
    values, weights = [curve(x) for x in nodes], [weight(x) for x in nodes]
    basis = [[x**k for x in nodes] for k in range(above)]
    basis += [[-y * x**k for x, y in zip(nodes, values, strict=True)] for k in range(below)]

    known = [y * x**below - top * x**above for x, y in zip(nodes, values, strict=True)]

    def denominators(solution: list[Real]) -> list[Real]:
        return [mp.polyval([1, *reversed(solution[above:])], x) for x in nodes]

    def errors(solution: list[Real]) -> list[Real]:
        points = zip(nodes, values, weights, denominators(solution), strict=True)
        falling = [top, *reversed(solution[:above])]
        return [abs(w * (mp.polyval(falling, x) / d - y)) for x, y, w, d in points]

    emphasis, solution = [mp.one] * NODES, [mp.zero] * above + [mp.one] * below
    for turn in range(ROUNDS):
        parts = zip(emphasis, weights, denominators(solution), strict=True)
        scale = [mp.sqrt(e) * w / d for e, w, d in parts]
        *columns, target = ([a * s for a, s in zip(c, scale, strict=True)] for c in (*basis, known))
        solution = least_squares(columns, target)
        if turn > 4:  # The denominator has settled.
            emphasis = [e * error for e, error in zip(emphasis, errors(solution), strict=True)]

    free = sorted(range(len(basis)), key=lambda k: k if k < above else k - above + 0.5)
    while free:
        k = free.pop(0)
        solution[k] = rounded(solution[k], digits)
        target = [t - solution[k] * c for t, c in zip(target, columns[k], strict=True)]
        if free:
            for j, value in zip(
                free, least_squares([columns[j] for j in free], target), strict=True
            ):
                solution[j] = value
    print(f"  error {float(max(errors(solution)) * 2**digits):.3f} * 2^-{digits}")
    return solution


def ln2_factors(digits: int) -> list[Real]:
    """Return the least odd m, and c, for which m c as ln 2 costs no exponential 1/16 ULP."""
    octaves = 160 if digits == 24 else 1150
    pairs = ([m, rounded(mp.ln2 / m, digits)] for m in itertools.count(1, 2))
    return next(p for p in pairs if abs(p[0] * p[1] - mp.ln2) * octaves < mp.ldexp(1, -digits - 4))


def short_octaves(rate: Real, digits: int) -> list[Real]:
    """Return numbers near ln(2) / rate that have exact products with an exponent, best first."""
    spacing = mp.ldexp(1, mp.frexp(mp.ln2 / rate)[1] - digits + (8 if digits == 24 else 11))
    nearest = mp.nint(mp.ln2 / rate / spacing)
    return [(nearest + k) * spacing for k in sorted(range(-32, 33), key=abs)]


def gelu_tanh_rate(c: Real, digits: int) -> list[Real]:
    """Return (t, h, e) with t h = ln 2, t + e = -c, h short, and a t whose triple is exact."""
    octave = min(
        short_octaves(-c, digits), key=lambda h: abs(rounded(mp.ln2 / h, digits - 2) - mp.ln2 / h)
    )
    rate = mp.ln2 / octave
    return [rounded(rate, digits - 2), octave, rounded(-c - rate, digits)]


def rising_exp(digits: int, degree: int) -> tuple[list[Real], list[Real]]:
    """Return the sigmoid's (rounder, (rounder + d) m, c) and its polynomial, which is monic.

    d is just over 1/2. The rounder's low bits hold an exponent that keeps c e^-x within range.
    """
    m = int(ln2_factors(digits)[0])
    wrap, exponents = (512, range(40, 90)) if digits == 24 else (4096, range(200, 900))
    rounders = [3 * 2 ** (digits - 2) + wrap * k + e for k in range(4) for e in exponents]
    rounder, start = next(
        (rounder, start)
        for extra in itertools.count(m // 2 + 1)
        for rounder in rounders
        if rounded(mp.mpf(start := rounder * m + extra), digits) == start
    )
    centre = (mp.mpf(start) / m - rounder) * mp.ln2
    nodes = chebyshev(centre - mp.ln2 * 0.5001, centre + mp.ln2 * 0.5001)
    # The constant term is c e^-centre. Of the c that suit a leading 1, this rounds it least.
    nearby = (rounded(mp.factorial(degree) * (1 - k / mp.mpf(10**5)), digits) for k in range(400))
    c = min(nearby, key=lambda c: abs(c / mp.exp(centre) - rounded(c / mp.exp(centre), digits)))
    lower = fit(
        lambda r: c * mp.exp(r - centre),
        lambda r: mp.exp(centre - r) / c,
        nodes,
        digits,
        degree,
        top=1,
    )
    return [rounder, start, c], [*lower, 1]


def tables(bits: int) -> dict[tuple[str, str], list[Real]]:
    """Return the tables for one format, by name and description."""
    digits, double = PRECISION[bits], bits == 64
    r_max = mp.ln2 / 2 * 1.001
    narrow = mp.ln2 / 16 * 1.02  # A large argument picks its eighth less well.

    def atanh(s_max: float, count: int) -> list[Real]:
        def curve(z: Real) -> Real:
            return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z

        return fit(curve, lambda z: z / 2, chebyshev(0, s_max**2), digits, count)

    def scaled_tail(a: Real) -> Real:
        return mp.ncdf(-a) * mp.exp(a * a / 2)

    root = rounded(mp.sqrt(2 * mp.pi), digits)
    gelu_nodes = [3 * t / (1 - t) for t in chebyshev(0, GELU_REACH[bits] / (GELU_REACH[bits] + 3))]
    terms = 10 if double else 4

    def correction(factor: Real, above: int, top: int) -> list[Real]:
        def curve(a: Real) -> Real:
            return (root - (1 / scaled_tail(a) - 2) / a) / factor

        return fit(
            curve, lambda a: factor * a * scaled_tail(a), gelu_nodes, digits, above, terms, top
        )

    factor = correction(1, terms, top=0)[terms - 1]  # Taking it out leaves a leading 1.
    gelu = correction(factor, terms - 1, top=1)
    octave = short_octaves(-0.5, digits)[0]
    k = 1 / mp.mpf("0.044715")
    sigmoid, rising = rising_exp(digits, 11 if double else 6)
    return {
        ("LN2", "ln 2 in two parts."): two_parts(mp.ln2, digits),
        ("LN2_FACTORS", "ln 2 = m c, to about 12 bits more than c has."): ln2_factors(digits),
        (
            "SIGMOID",
            "The sigmoid's rounder, (rounder + d) m for a d just over 1/2, and c.",
        ): sigmoid,
        ("SIGMOID_EXP", "c e^r / 2^d, for |r - d ln 2| <= ln(2) / 2."): rising,
        ("EXPM1", "e^r = 1 + r + r^2 p(r), for |r| <= ln(2) / 2."): fit(
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
            chebyshev(-r_max, r_max),
            digits,
            10 if double else 5,
        ),
        ("EIGHTHS", "2^(j/8)."): [rounded(2 ** (mp.mpf(j) / 8), digits) for j in range(8)],
        ("EXP_NARROW", "e^r = 1 + r p(r), for |r| <= ln(2) / 16."): fit(
            lambda r: mp.expm1(r) / r,
            lambda r: abs(r) / mp.exp(r),
            chebyshev(-narrow, narrow),
            digits,
            7 if double else 3,
        ),
        ("COTH", "r coth(r / 2) = 2 + z p(z), for z = r^2 and |r| <= ln(2) / 2."): fit(
            lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z,
            lambda z: z / 2,
            chebyshev(0, r_max**2),
            digits,
            5 if double else 2,
        ),
        ("ATANH_THIRD", "2 atanh(s) = 2s + s z p(z), for z = s^2 and |s| <= 1/3."): atanh(
            0.3334, 10 if double else 4
        ),
        ("ATANH_FIFTH", "The same for |s| <= 1/5."): atanh(0.2005, 7 if double else 3),
        ("SHRINK", "x - tanh(x) = x z / (3 + z p(z)), for z = x^2 and |x| <= 3/2."): fit(
            lambda z: (z / (1 - mp.tanh(mp.sqrt(z)) / mp.sqrt(z)) - 3) / z,
            lambda z: z / (3 + 1.2 * z),
            chebyshev(0, 1.5**2),
            digits,
            10 if double else 4,
        ),
        ("GELU_REACH", "From here on, a Phi(-a) and its derivative round to 0."): [
            GELU_REACH[bits]
        ],
        (
            "GELU_FACTORS",
            "e^(-a^2/2) / Phi(-a) = 2 + a (sqrt(2 pi) - f p(a) / q(a)): the root and f.",
        ): [root, factor],
        ("GELU_ABOVE", "And p."): [*gelu[: terms - 1], 1],
        ("GELU_BELOW", "And q."): [*gelu[terms - 1 :], 1],
        ("GELU_OCTAVE", "h and e with h (1 + e) = -2 ln 2, and h short."): [
            octave,
            rounded(-2 * mp.ln2 / octave - 1, digits),
        ],
        ("GELU_TANH_LINEAR", "k = 1 / 0.044715 in two parts, the first one short."): two_parts(
            k, digits, digits - 5
        ),
        (
            "GELU_TANH_RATE",
            "t, h = ln(2) / t, which is short, and e, with t + e = -2 sqrt(2 / pi) / k.",
        ): gelu_tanh_rate(2 * mp.sqrt(2 / mp.pi) / k, digits),
    }


def main() -> None:
    mp.dps = 100
    by_format = {bits: tables(bits) for bits in PRECISION}
    lines = ['"""Written by tools/fit_coefficients.py. Keys are bit widths; powers rise."""']
    for name, description in by_format[32]:
        lines += ["", f"# {description}", f"{name}: dict[int, tuple[float, ...]] = {{"]
        for bits, table in by_format.items():
            lines.append(f"    {bits}: {tuple(float(c) for c in table[name, description])},")
        lines.append("}")
    TARGET.write_text("\n".join(lines) + "\n")
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", TARGET], check=True)


if __name__ == "__main__":
    main()
