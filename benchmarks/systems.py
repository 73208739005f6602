"""Ensembles of smooth systems, most of which chaoskit was not tuned for."""

from typing import Any

import numpy as np
import pandas as pd
import sympy as sp

import chaoskit as ck

QUIET: Any = {"n_jobs": 1, "progress": False, "max_drift": np.inf}


def ensembles() -> dict[str, tuple[Any, Any, float]]:
    """By name: a system, its starts, and a time over which errors stay small."""
    x, y, z, a, b, c = sp.symbols("x y z a b c")
    wells = sum((0.06 + (x - np.cos(k)) ** 2 + (y - np.sin(k)) ** 2) ** -0.5 for k in (0, 2.1, 4.2))
    springs = sp.exp(x - y) + sp.exp(y - z) + sp.exp(z - x)
    own, moving, plane = ck.System.from_hamiltonian, (a**2 + b**2) / 2, {x: a, y: b}
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (1024, 2))
    swings, some = pd.DataFrame(angles, columns=["theta1", "theta2"]), np.linspace(0.6, 1.2, 1024)
    return {
        "double pendulum": (ck.DoublePendulum(), swings, 10),
        "chain of three": (ck.ChainPendulum(3), swings, 4),
        "Lorenz": (ck.Lorenz(), {"x": some, "z": 20}, 10),
        "Hénon–Heiles": (ck.HenonHeiles(), {"px": some / 2.5, "y": 0.1}, 100),
        "driven pendulum": (ck.DrivenPendulum(), {"theta": some}, 60),
        "Kepler": (own(moving - (x**2 + y**2) ** -0.5, plane), {"x": 1, "b": some}, 50),
        "Toda": (own(moving + c**2 / 2 + springs, plane | {z: c}), {"x": some, "b": 1}, 30),
        "magnets": (own(moving + (x**2 + y**2) / 4 - wells, plane), {"x": some, "y": 1}, 10),
    }
