"""The coefficients of each method."""

import functools
import importlib.util
import runpy
from pathlib import Path

import numpy as np
from numpy.polynomial import Polynomial

from chaoskit.engine.tableau import Tableau, hermite


def rk4() -> Tableau:
    """The classic method of order 4, with cubic Hermite interpolation."""
    weights = np.zeros((5, 5))
    weights[1, 0], weights[2, 1], weights[3, 2] = 1 / 2, 1 / 2, 1
    weights[4, :4] = 1 / 6, 1 / 3, 1 / 3, 1 / 6
    return Tableau(4, weights, hermite(weights[4], {0: 0.0, 4: 1.0}))


def dop853() -> Tableau:
    """Dormand and Prince's pair of order 8, with an interpolant of order 7, from SciPy."""
    known = _scipy_dop853()
    weights, stages = np.array(known["A"], np.longdouble), 12
    slope = np.eye(len(weights))
    step = weights[stages]
    # The interpolant is θ (F₀ + (1 - θ) (F₁ + θ (F₂ + (1 - θ) (F₃ + ...)))).
    nested = [step, slope[0] - step, 2 * step - slope[0] - slope[stages], *known["D"]]
    polynomial = np.zeros((len(nested), len(weights)), np.longdouble)
    factor = Polynomial([1.0])
    for index, term in enumerate(nested):
        factor *= Polynomial([1, -1] if index % 2 else [0, 1])
        polynomial[: index + 1] += np.outer(factor.coef[1:].astype(float), term)
    errors = np.pad([known["E5"], known["E3"]], ((0, 0), (0, len(weights) - stages - 1)))
    return Tableau(stages, known["A"], polynomial, errors)


def _scipy_dop853() -> dict[str, np.ndarray]:
    """Importing scipy.integrate takes a fifth of a warm start, so read just the one file."""
    package = importlib.util.find_spec("scipy")
    file = Path((package and package.origin) or "").parent / "integrate/_ivp/dop853_coefficients.py"
    if file.is_file():
        return runpy.run_path(str(file))
    from scipy.integrate import DOP853

    weights = np.zeros((16, 16))
    weights[:12, :12], weights[12, :12], weights[13:] = DOP853.A, DOP853.B, DOP853.A_EXTRA
    return {"A": weights, "D": DOP853.D, "E5": DOP853.E5, "E3": DOP853.E3}


def gauss() -> Tableau:
    """Gauss–Legendre collocation at three points: implicit, symplectic and of order 6."""
    root = 15**0.5
    weights = np.zeros((9, 9))
    weights[1:5, 1:4] = [
        [5 / 36, 2 / 9 - root / 15, 5 / 36 - root / 30],
        [5 / 36 + root / 24, 2 / 9, 5 / 36 - root / 24],
        [5 / 36 + root / 30, 2 / 9 + root / 15, 5 / 36],
        [5 / 18, 4 / 9, 5 / 18],
    ]
    # The collocation polynomial is only of order 3. Each round of taking two slopes on the
    # interpolant and fitting a new one through them gains an order.
    ends = {0: 0.0, 4: 1.0}
    polynomial = hermite(weights[4], ends)
    for inner in ({5: 0.25, 6: 0.75}, {7: 0.25, 8: 0.75}):
        for slope, at in inner.items():
            weights[slope] = at ** np.arange(1, len(polynomial) + 1) @ polynomial
        polynomial = hermite(weights[4], ends | inner)
    return Tableau(4, weights, polynomial, implicit=True)


METHODS = {method.__name__: functools.cache(method) for method in (dop853, rk4, gauss)}
