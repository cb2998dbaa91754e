"""Prints constants.rs, which rustfmt then lays out. Needs numpy and mpmath."""

import math
from collections.abc import Callable, Iterable

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
ERFC_TERMS = 20


def chebyshev_points(low: float, high: float) -> Array:
    angles = (np.arange(2000) + 0.5) * math.pi / 2000
    return np.asarray(low + (high - low) * (1 - np.cos(angles)) / 2)


def fit(x: Array, y: Array, above: int, below: int, known: list[float]) -> tuple[Array, Array]:
    """P / Q with the least greatest relative error, by Lawson's reweighting. P begins with `known`, and Q with 1.

    Each coefficient in turn is rounded to float32 and joins the known ones, so the later ones make up for its rounding.
    """
    powers = np.vander(x, max(above, below) + 1, increasing=True)
    columns = np.hstack([powers[:, : above + 1], -y[:, None] * powers[:, : below + 1]])
    degrees = [*range(above + 1), *range(below + 1)]
    solution = np.zeros(len(degrees))
    solution[: len(known)] = known
    solution[above + 1] = 1
    free = sorted((i for i in range(len(known), len(degrees)) if i != above + 1), key=lambda i: degrees[i])
    weights = np.ones_like(x)
    while free:
        for _ in range(200):
            scale = np.sqrt(weights) / (y * (powers[:, : below + 1] @ solution[above + 1 :]))
            solution[free] = 0
            system = columns[:, free] * scale[:, None]
            norms = np.linalg.norm(system, axis=0)
            solution[free] = np.linalg.lstsq(system / norms, -(columns @ solution) * scale)[0] / norms
            weights *= np.abs((columns @ solution) / (y * (powers[:, : below + 1] @ solution[above + 1 :])))
            weights = weights / weights.max() + 1e-12
        settled = free.pop(0)
        solution[settled] = np.float32(solution[settled])
    return solution[: above + 1], solution[above + 1 :]


def show(name: str, meaning: str, kind: str, numbers: Iterable[object]) -> None:
    items = [str(number) for number in numbers]
    print(f"\n/// {meaning}\npub(super) const {name}: [{kind}; {len(items)}] = [{', '.join(items)}];")


def show_odd(name: str, function: Callable[[float], float], slope: float, end: float, degree: int) -> None:
    x = chebyshev_points(0, end)
    above, below = fit(x * x, np.vectorize(function)(x) / x, degree, degree, [float(np.float32(slope))])
    meaning = f"`{name.lower()}(x) / x` up to {end}, as a ratio of polynomials in `x²`."
    show(f"{name}_ABOVE", meaning, "f32", above.astype(np.float32))
    show(f"{name}_BELOW", "Its denominator.", "f32", below.astype(np.float32))


def show_erf_in_two_parts() -> None:
    x = chebyshev_points(0, 1)
    near = fit(x * x, np.vectorize(math.erf)(x) / x, 6, 0, [])[0]
    show("ERF_NEAR", "`erf(x) / x` up to 1, as a polynomial in `x²`.", "f32", near.astype(np.float32))
    x = chebyshev_points(1, 4)
    root = np.vectorize(math.erfc)(x) ** (1 / 8)
    far = np.polynomial.polynomial.polyfit(x - 1, root, 6, w=root**7)
    show("ERFC_ROOT", "The eighth root of `erfc(x)` from 1 to 4, in `x - 1`.", "f32", far.astype(np.float32))


def scaled_erfc(t: mpmath.mpf) -> mpmath.mpf:
    x = 2.5 * (1 + t) / (1 - t)
    return mpmath.erfc(x) * mpmath.exp(x * x)


def main() -> None:
    mpmath.mp.prec = 1300
    print("//! Written by `derive_constants.py`. Coefficients start with that of the lowest power.")
    print('\n#![expect(clippy::approx_constant, reason = "a fit may land on a known number")]')
    r = chebyshev_points(-math.log(2), math.log(2))
    show("EXP", "`exp(r)` for `|r| ≤ ln 2`.", "f32", fit(r, np.exp(r), 7, 0, [1, 1])[0].astype(np.float32))
    show("DECAY", "The same for half that range.", "f32", fit(r / 2, np.exp(r / 2), 5, 0, [1])[0].astype(np.float32))
    show_odd("TANH", math.tanh, 1, 9, 4)
    show_odd("ERF", math.erf, 2 / math.sqrt(math.pi), 4, 5)
    show_erf_in_two_parts()
    tail = mpmath.chebyfit(scaled_erfc, [-3 / 7, 7 / 17], ERFC_TERMS)
    meaning = "`erfc(x) exp(x²)` from 1 to 6, as a polynomial in `(x - 2.5) / (x + 2.5)`."
    show("SCALED_ERFC", meaning, "f64", [float(number) for number in reversed(tail)])
    words = (int(2 / mpmath.pi * 2 ** (64 * (i + 1))) % 2**64 for i in range(19))
    show("TWO_OVER_PI", "The bits of `2 / π`, from the binary point on.", "u64", map(hex, words))
    for name, number in [("HALF_PI", mpmath.pi / 2), ("LOG_OF_TWO", mpmath.log(2))]:
        first = float(number)
        second = float(number - first)
        show(name, "A sum of three parts.", "f64", [first, second, float(number - first - second)])


if __name__ == "__main__":
    main()
