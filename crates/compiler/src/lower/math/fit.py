"""Fits the polynomials of the inline elementary functions, and writes coefficients.rs.

Needs numpy, scipy and mpmath. Each fit minimises the largest relative error of the function's
final result. Coefficients are rounded one at a time, lowest first, and the rest fitted again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    """`P(x)` approximates `target(x)`. Its error times `weight(x)` is that of the result."""

    doc: str
    low: float
    high: float
    target: Function
    weight: Function


def of_square(doc: str, high: float, target: Function, weight: Function) -> Fit:
    """A fit in `z`, given as functions of its square root."""
    return Fit(doc, 0, high**2, lambda z: target(mp.sqrt(z)), lambda z: weight(mp.sqrt(z)))


def odd(name: str, function: Function, high: float) -> Fit:
    doc = f"`{name}(r) = r + r^3 P(r^2)`"
    return of_square(doc, high, lambda r: (function(r) - r) / r**3, lambda r: r**3 / function(r))


def scaled_erfc(q: mp.mpf) -> mp.mpf:
    a = q / (1 - q)
    return mp.erfc(a) * mp.exp(a * a) * (1 + a)


EXP = Fit(
    "`exp(r) = 1 + r + r^2 P(r)`",
    -0.3467,
    0.3467,
    lambda r: (mp.expm1(r) - r) / r**2,
    lambda r: abs(r**2 / mp.expm1(r)),
)
LOG = Fit(
    "`log(1 + r) = r + r^2 P(r)`",
    -0.2929,
    0.4143,
    lambda r: (mp.log1p(r) - r) / r**2,
    lambda r: abs(r**2 / mp.log1p(r)),
)
ATANH = of_square(
    "`2 atanh(s) = 2 s + s^3 P(s^2)`",
    0.1716,
    lambda s: 2 * (mp.atanh(s) - s) / s**3,
    lambda s: s**3 / (2 * mp.atanh(s)),
)
ERF = Fit(
    "`erf(a) = 1 - exp(-a - a P(a))`",
    0,
    4.0,
    lambda a: -mp.log(mp.erfc(a)) / a - 1,
    lambda a: a * mp.erfc(a) / mp.erf(a),
)
ERFC = Fit(
    "`erfc(a) = exp(-a^2) (1 + q P(q - 1/2)) / (1 + a)`, where `q = a / (1 + a)`",
    -0.5,
    0.411,
    lambda u: (scaled_erfc(u + 0.5) - 1) / (u + 0.5),
    lambda u: (u + 0.5) / scaled_erfc(u + 0.5),
)


def cosine(high: float) -> Fit:
    doc = "`cos(r) = 1 + r^2 P(r^2)`"
    return of_square(doc, high, lambda r: (mp.cos(r) - 1) / r**2, lambda r: r**2 / mp.cos(r))


# In f32, a large angle's multiple of pi / 2 is found only roughly, so the rest can exceed pi / 4.
TABLES = [
    ("EXP_F32", EXP, 5, np.float32),
    ("EXP_F64", EXP, 10, np.float64),
    ("LOG_F32", LOG, 8, np.float32),
    ("ATANH_F64", ATANH, 7, np.float64),
    ("ATANH_FOR_POWER", ATANH, 4, np.float64),
    ("ERF_F32", ERF, 8, np.float32),
    ("ERFC_F32", ERFC, 12, np.float32),
    ("SIN_F32", odd("sin", mp.sin, 0.8), 3, np.float32),
    ("SIN_F64", odd("sin", mp.sin, 0.7854), 6, np.float64),
    ("COS_F32", cosine(0.8), 4, np.float32),
    ("COS_F64", cosine(0.7854), 7, np.float64),
    ("TAN_F32", odd("tan", mp.tan, 0.8), 7, np.float32),
    ("ATAN_F32", odd("atan", mp.atan, 1.0), 8, np.float32),
]


def minimax_step(columns: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The combination of the columns that leaves the smallest largest error."""
    basis, triangle = np.linalg.qr(columns)
    scale, ones = np.abs(errors).max(), np.ones((len(errors), 1))
    solution = linprog(
        [0] * basis.shape[1] + [1],
        A_ub=np.block([[basis, -ones], [-basis, -ones]]),
        b_ub=np.concatenate([errors, -errors]) / scale,
        bounds=(None, None),
    )
    return np.linalg.solve(triangle, solution.x[:-1]) * scale


def solve(fit: Fit, count: int, precision: type) -> tuple[list[float], float]:
    """The coefficients, lowest first, and the error that remains."""
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    points = [middle + radius * mp.cos(mp.pi * (i + 0.5) / 300) for i in range(300)]
    samples = [(x, fit.target(x), fit.weight(x)) for x in points]
    columns = np.array([[float(w * x**k) for k in range(count)] for x, _, w in samples])
    coefficients = [mp.mpf(0)] * count

    def errors() -> np.ndarray:
        highest_first = coefficients[::-1]
        return np.array([float(w * (y - mp.polyval(highest_first, x))) for x, y, w in samples])

    # Each step is solved in doubles, so the first few only get near.
    for step, fixed in enumerate([0, 0, 0, *range(count)]):
        for k, change in enumerate(minimax_step(columns[:, fixed:], errors()), fixed):
            coefficients[k] += change
        if step >= 3:
            coefficients[fixed] = mp.mpf(float(precision(float(coefficients[fixed]))))
    return [float(c) for c in coefficients], np.abs(errors()).max()


def main() -> None:
    lines = ["//! Polynomial coefficients, lowest first. `fit.py` writes this file."]
    for name, fit, count, precision in TABLES:
        coefficients, error = solve(fit, count, precision)
        lines += ["", f"/// {fit.doc}, to a relative {error:.1e}.", "#[rustfmt::skip]"]
        lines += [f"pub const {name}: &[f64] = &["]
        for start in range(0, count, 3):
            lines += ["    " + " ".join(f"{c!r}," for c in coefficients[start : start + 3])]
        lines += ["];"]
    Path(__file__).with_name("coefficients.rs").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
