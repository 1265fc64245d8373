#!/usr/bin/env python3
"""Derives the constants of the maths functions. Needs mpmath.

    scripts/fit_coefficients.py elementary > jit/codegen/maths/coefficients.h
    scripts/fit_coefficients.py special > jit/decompose/coefficients.h

Each polynomial is a weighted minimax fit by Lawson's algorithm. Its coefficients are then rounded
from the lowest up, and the others refitted to make up for each rounding.
"""

import argparse
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp  # type: ignore

mp.prec = 320
Real = Any  # mpmath has no type annotations
NODES = 160
SIGNIFICANT_BITS = {"F32": 24, "F64": 53}


@dataclass
class Fit:
    """P(v) approximates `function` on `interval`. `weight` turns its error into the result's."""

    name: str
    meaning: str
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    interval: tuple[float, float]
    terms: dict[str, int]
    centre: float = 0  # the polynomial is in v - centre


def least_squares(xs: list[Real], ys: list[Real], ws: list[Real], powers: range) -> list[Real]:
    scaled = [ws]
    for _ in range(2 * powers[-1]):
        scaled.append([w * x for w, x in zip(scaled[-1], xs, strict=True)])
    moments = [mp.fsum(row) for row in scaled]
    normal = mp.matrix([[moments[i + j] for j in powers] for i in powers])
    return list(mp.lu_solve(normal, [mp.fdot(scaled[i], ys) for i in powers]))


def solve(fit: Fit, precision: str) -> tuple[list[float], float]:
    """The coefficients, and the base-2 logarithm of the largest weighted error."""
    low, high = fit.interval
    nodes = [low + (high - low) * (1 + mp.cospi((i + 0.5) / NODES)) / 2 for i in range(NODES)]
    xs = [v - fit.centre for v in nodes]
    ys = [fit.function(v) for v in nodes]
    weights = [abs(fit.weight(v)) for v in nodes]
    count = fit.terms[precision]

    emphasis = [w * w for w in weights]
    for _ in range(20):
        trial = least_squares(xs, ys, emphasis, range(count))
        fitted = [mp.fdot((c, x**k) for k, c in enumerate(trial)) for x in xs]
        errors = [y - f for y, f in zip(ys, fitted, strict=True)]
        emphasis = [e * w * abs(d) for e, w, d in zip(emphasis, weights, errors, strict=True)]
        total = mp.fsum(emphasis)
        emphasis = [e / total for e in emphasis]

    coefficients = []
    for k in range(count):
        exact = least_squares(xs, ys, emphasis, range(k, count))[0]
        coefficients.append(float(mp.fadd(exact, 0, prec=SIGNIFICANT_BITS[precision])))
        ys = [y - coefficients[k] * x**k for x, y in zip(xs, ys, strict=True)]
    error = max(abs(y * w) for y, w in zip(ys, weights, strict=True))
    return coefficients, float(mp.log(error, 2))


def of_root(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    return lambda z: function(mp.sqrt(z))


def erfc_excess(t: Real) -> Real:
    a = 3 * t / (1 - t)
    return (mp.erfc(a) * mp.exp(a * a) * (1 + 1.75 * a) - 1) / t


def erf_inv_of(w: Real) -> Real:
    return mp.erfinv(mp.sqrt(-mp.expm1(-w)))


def erf_inv_ratio(w: Real) -> Real:
    return erf_inv_of(w) / mp.sqrt(-mp.expm1(-w))


def stirling_excess(a: Real) -> Real:
    return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)


def digamma_excess(a: Real) -> Real:
    return a * a * (mp.log(a) - 0.5 / a - mp.digamma(a))


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.5)
ASYMPTOTIC_RANGE = (0, 1 / 5.5**2)  # of 1 / a^2
HALF_LN2 = 0.3467
LOG_RANGE = (0, 0.02945)  # of s^2, where s = (m - 1) / (m + 1) and 1/2 <= m^2 <= 2
EIGHTH_TURN = (0, 0.617)  # of r^2

# fmt: off
ELEMENTARY_FITS = [
    Fit("EXPM1", "e^r = 1 + r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r),
        (-HALF_LN2, HALF_LN2), {"F32": 5, "F64": 11}),
    Fit("BERNOULLI", "r / (e^r - 1) = 1 - r/2 + r^2 P(r^2)",
        of_root(lambda r: (r / mp.expm1(r) - 1 + r / 2) / r**2), lambda z: z,
        (0, HALF_LN2**2), {"F32": 2, "F64": 5}),
    Fit("HALF_BERNOULLI", "r / (e^2r - 1) = 1/2 - r/2 + r^2 P(r^2)",
        of_root(lambda r: (r / mp.expm1(2 * r) - 0.5 + r / 2) / r**2), lambda z: 2 * z,
        (0, HALF_LN2**2 / 4), {"F32": 2, "F64": 5}),
    Fit("ATANH", "2 atanh s = 2s + s^3 P(s^2)",
        of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z: z / 2,
        LOG_RANGE, {"F32": 3, "F64": 7}),
    Fit("ATANH_PRECISE", "2 atanh s = 2s + 2/3 s^3 + s^5 P(s^2)",
        of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5), lambda z: z * z / 2,
        LOG_RANGE, {"F64": 7}),
    *(Fit(name, "sin r = r + r^3 P(r^2)" + remark,
          of_root(lambda r: (mp.sin(r) - r) / r**3), of_root(lambda r: r**3 / mp.sin(r)),
          interval, terms)
      for name, remark, interval, terms in [
          ("SIN", " up to 0.9 in f32, and pi/4 in f64", (0, 0.81), {"F32": 3}),
          ("SIN", "", EIGHTH_TURN, {"F64": 6}),
          ("SIN_SHORT", " up to pi/2, for an f32 result", (0, 2.4675), {"F64": 4})]),
    Fit("COS_SMALL", "cos r = 1 + r^2 P(r^2) up to 0.7",
        of_root(lambda r: (mp.cos(r) - 1) / r**2), of_root(lambda r: r**2 / mp.cos(r)),
        (0, 0.49), {"F32": 3}),
    Fit("COS", "cos r = 1 - r^2/2 + r^4 P(r^2)",
        of_root(lambda r: (mp.cos(r) - 1 + r**2 / 2) / r**4), of_root(lambda r: r**4 / mp.cos(r)),
        EIGHTH_TURN, {"F64": 6}),
    *(Fit(name, "r cot r = 1 + r^2 P(r^2)" + remark,
          of_root(lambda r: (r * mp.cot(r) - 1) / r**2), of_root(lambda r: r * mp.tan(r)),
          EIGHTH_TURN, {"F64": terms})
      for name, remark, terms in [("COT_SHORT", ", for an f32 result", 4), ("COT", "", 9)]),
    Fit("ATAN", "atan t = t + t^3 P(t^2)",
        of_root(lambda t: (mp.atan(t) - t) / t**3), of_root(lambda t: t**3 / mp.atan(t)),
        (0, 1), {"F32": 9, "F64": 20}),
    Fit("ERF", "erf x = x + x P(x^2)",
        of_root(lambda x: mp.erf(x) / x - 1), of_root(lambda x: x / mp.erf(x)),
        (0, 1), {"F64": 12}),
    Fit("LOG_ERFC", "-log erfc a = a + a P(a)",
        lambda a: -mp.log(mp.erfc(a)) / a - 1, lambda a: a * mp.erfc(a) / mp.erf(a),
        (0, 4), {"F32": 9}),
    *(Fit("ERFC", "e^(a^2) (1 + 7a/4) erfc a = 1 + t P(t), where t = a / (a + 3)",
          erfc_excess, lambda t: t, (0, top / (top + 3)), terms, 0.5)
      for top, terms in [(10.1, {"F32": 10}), (27.3, {"F64": 23})]),
    Fit("ERF_INV", "erf_inv x = x (sqrt(pi)/2 + w P(w)), where w = -log(1 - x^2) < 4",
        lambda w: (erf_inv_ratio(w) - mp.sqrt(mp.pi) / 2) / w, lambda w: w / erf_inv_ratio(w),
        (0, 4), {"F32": 8, "F64": 19}, 2),
    *(Fit("ERF_INV_TAIL", "erf_inv x = s + P(s), where s = sqrt(w) >= 2",
          lambda s: erf_inv_of(s * s) - s, lambda s: 1 / s, (2, top), terms, centre)
      for top, centre, terms in [(4, 3, {"F32": 9}), (6.01, 4, {"F64": 31})]),
]
SPECIAL_FITS = [
    Fit("SINH", "sinh x = x + x^3 P(x^2), up to 1",
        of_root(lambda x: (mp.sinh(x) - x) / x**3), of_root(lambda x: x**3 / mp.sinh(x)),
        (0, 1), {"F32": 3, "F64": 7}),
    Fit("LGAMMA", "lgamma(2 + t) = t P(t), where |t| <= 1/2",
        lambda t: mp.loggamma(2 + t) / t, lambda t: t / mp.loggamma(2 + t),
        (-0.5, 0.5), {"F32": 9, "F64": 19}),
    Fit("STIRLING", "lgamma a = (a - 1/2) log a - a + log(2 pi)/2 + P(1/a^2) / a, from 5.5 on",
        of_root(lambda r: stirling_excess(1 / r)), of_root(lambda r: r / mp.loggamma(1 / r)),
        ASYMPTOTIC_RANGE, {"F32": 2, "F64": 7}),
    Fit("DIGAMMA", "a digamma a = (a - root) P(a), between 1 and 2",
        lambda a: a * mp.digamma(a) / (a - DIGAMMA_ROOT),
        lambda a: (a - DIGAMMA_ROOT) / (a * mp.digamma(a)), (1, 2), {"F32": 8, "F64": 18}, 1.5),
    Fit("DIGAMMA_TAIL", "digamma a = log a - 1/(2a) - P(1/a^2) / a^2, from 5.5 on",
        of_root(lambda r: digamma_excess(1 / r)), of_root(lambda r: r * r / mp.digamma(1 / r)),
        ASYMPTOTIC_RANGE, {"F32": 2, "F64": 7}),
    Fit("SINC", "sin(pi r) / pi = r + r^3 P(r^2), where |r| <= 1/2",
        of_root(lambda r: (mp.sincpi(r) - 1) / r**2), of_root(lambda r: r**2 / mp.sincpi(r)),
        (0, 0.25), {"F32": 4, "F64": 8}),
    Fit("BESSEL_I1", "I1(x) = x P(x^2), up to 8",
        of_root(lambda x: mp.besseli(1, x) / x), of_root(lambda x: x / mp.besseli(1, x)),
        (0, 64), {"F32": 10, "F64": 16}),
    Fit("BESSEL_I1_TAIL", "e^-x I1(x) = P(1/x) / sqrt x, from 8 on",
        lambda r: mp.exp(-1 / r) * mp.besseli(1, 1 / r) / mp.sqrt(r), lambda r: 2.5,
        (0, 0.125), {"F32": 6, "F64": 25}, 0.0625),
]
# fmt: on


def split(value: Real, places: list[int]) -> list[float]:
    """Parts that sum to `value`: one ending at each binary place, then the remainder."""
    parts = []
    for place in places:
        parts.append(float(mp.ldexp(mp.floor(mp.ldexp(value, place)), -place)))
        value -= parts[-1]
    return [*parts, float(value)]


def wrapped(items: list[str], indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(", ".join(items), 97, initial_indent=margin, subsequent_indent=margin)


def print_array(comment: str, declaration: str, items: list[str]) -> None:
    print(f"\n/* {comment} */\nstatic const {declaration}[] = {{\n{wrapped(items, 4)}}};")


def print_special_constants() -> None:
    for name, place in [("DIGAMMA_ROOT_F32", 23), ("DIGAMMA_ROOT_F64", 52)]:
        parts = [repr(p) for p in split(DIGAMMA_ROOT, [place])]
        print_array(
            "The positive zero of digamma, as a float and the rest.", f"double {name}", parts
        )
    ratios = [repr(float(mp.bernoulli(k) / mp.factorial(k))) for k in range(2, 22, 2)]
    print_array(
        "Bernoulli's B(k) / k!, for k = 2, 4, 6 and so on.", "double EULER_MACLAURIN", ratios
    )


def print_elementary_constants() -> None:
    for comment, name, value, places in [
        ("log 2, whose first part has exact f32 products with exponents", "LN2_F32", mp.ln2, [15]),
        ("The same in f64", "LN2_F64", mp.ln2, [41]),
        ("pi/2, whose first part has exact products below 2^23", "HALF_PI_2", mp.pi / 2, [29]),
        ("The same, for all parts but the last", "HALF_PI_4", mp.pi / 2, [29, 53, 83]),
        ("pi/2 as an f32 and the rest", "HALF_PI_F32", mp.pi / 2, [23]),
        ("The same in f64", "HALF_PI_F64", mp.pi / 2, [52]),
        ("2/3 as an f64 and the rest", "TWO_THIRDS", mp.mpf(2) / 3, [53]),
    ]:
        print_array(comment + ".", f"double {name}", [repr(p) for p in split(+value, places)])
    with mp.workprec(1300):
        turns = int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 1160)))
    words = [f"0x{turns >> 64 * i & (2**64 - 1):016x}" for i in range(19)]
    print_array("2^1160 / (2 pi), low word first.", "uint64_t TURNS_PER_RADIAN", words)


def print_polynomial(fits: list[Fit]) -> None:
    print(f"\n/* {fits[0].meaning} */\nstatic const coefficients {fits[0].name}[2] = {{")
    for fit in fits:
        for precision in fit.terms:
            values, error = solve(fit, precision)
            fields = f"{fit.centre}, {len(values)}"
            print(f"    [{precision}] = {{{fields}, {{ /* error 2^{error:.1f} */")
            print(wrapped([repr(c) for c in values], 8) + "}},")
    print("};")


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a header of coefficients.")
    parser.add_argument("functions", choices=["elementary", "special"])
    is_special = parser.parse_args().functions == "special"
    fits = SPECIAL_FITS if is_special else ELEMENTARY_FITS
    print("/* Written by scripts/fit_coefficients.py. An error is relative to the result. */")
    print(
        '#pragma once\n\n#include <stdint.h>\n\n#include "base/polynomial.h"\n\n// clang-format off'
    )
    (print_special_constants if is_special else print_elementary_constants)()
    for name in dict.fromkeys(fit.name for fit in fits):
        print_polynomial([fit for fit in fits if fit.name == name])
    print("// clang-format on")


if __name__ == "__main__":
    main()
