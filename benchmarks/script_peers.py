"""What a user would write: a SciPy script, a plain Numba loop, or a pynamicalsys system."""

import functools
import math
from typing import Any

import numba
import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.measure import G, rates


def scipy_propagate(starts: np.ndarray, t_max: float, tol: float) -> np.ndarray:
    def slope(t: float, state: np.ndarray) -> tuple[float, ...]:
        return rates(state.tolist(), math.sin, math.cos)

    runs = [solve_ivp(slope, (0, t_max), start, "DOP853", rtol=tol, atol=tol) for start in starts.T]
    return np.array([run.y[:, -1] for run in runs]).T


_rates = numba.njit(rates, inline="always")


@numba.njit(inline="always")
def _moved(y: Any, h: float, k: Any) -> Any:
    return y[0] + h * k[0], y[1] + h * k[1], y[2] + h * k[2], y[3] + h * k[3]


@numba.njit
def numba_rk4(starts: np.ndarray, t_max: float, dt: float) -> np.ndarray:
    """One trajectory at a time with `math.sin`, and no array inside the loop."""
    ends = np.empty_like(starts)
    for i in range(starts.shape[1]):
        y = starts[0, i], starts[1, i], starts[2, i], starts[3, i]
        for _ in range(round(t_max / dt)):
            k1 = _rates(y, math.sin, math.cos)
            k2 = _rates(_moved(y, dt / 2, k1), math.sin, math.cos)
            k3 = _rates(_moved(y, dt / 2, k2), math.sin, math.cos)
            k4 = _rates(_moved(y, dt, k3), math.sin, math.cos)
            y = _moved(_moved(_moved(_moved(y, dt / 6, k1), dt / 3, k2), dt / 3, k3), dt / 6, k4)
        ends[0, i], ends[1, i], ends[2, i], ends[3, i] = y
    return ends


@functools.cache
def pynamicalsys_pendulum(tol: float) -> Any:
    from pynamicalsys import ContinuousDynamicalSystem

    @numba.njit
    def slope(t: float, y: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        return np.array(_rates(y, math.sin, math.cos))

    @numba.njit
    def jacobian(t: float, y: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        s, c = math.sin(y[0] - y[1]), math.cos(y[0] - y[1])
        d = 1 / (2 - c * c)
        u, v = (y[2] - c * y[3]) * d, (2 * y[3] - c * y[2]) * d
        du, dv = s * d * (y[3] - 2 * c * u), s * d * (y[2] - 2 * c * v)
        by_angle = s * (du * v + u * dv) + u * v * c
        by_p, by_q = s * d * (v - c * u), s * d * (2 * u - c * v)
        return np.array(
            (
                (du, -du, d, -c * d),
                (dv, -dv, -c * d, 2 * d),
                (-by_angle - 2 * G * math.cos(y[0]), by_angle, -by_p, -by_q),
                (by_angle, -by_angle - G * math.cos(y[1]), by_p, by_q),
            )
        )

    system = ContinuousDynamicalSystem(
        equations_of_motion=slope, jacobian=jacobian, system_dimension=4, parameters=[0.0]
    )
    system.integrator("rk45", atol=tol, rtol=tol)
    return system


def pynamicalsys_propagate(starts: np.ndarray, t_max: float, tol: float) -> np.ndarray:
    return np.array([pynamicalsys_pendulum(tol).evolve_system(y, t_max) for y in starts.T]).T


def pynamicalsys_exponents(starts: np.ndarray, t_max: float, tol: float, k: int) -> np.ndarray:
    system = pynamicalsys_pendulum(tol)
    return np.array([np.ravel(system.lyapunov(y, t_max, num_exponents=k)) for y in starts.T])
