"""The calls with which release 1.0.0 wrote the stores in 1.0.0.zip, by the name of each store.

A store was its call's `out`, unless it is named "saved". The unfinished ones were interrupted.
"""

from functools import partial

import numpy as np
import pandas as pd
import sympy as sp

import chaoskit as ck

POINT, SWINGS = ck.DoublePendulum(), {"theta1": np.linspace(2, 3, 12), "theta2": 0.5}
ONE, RANGES = {"theta1": 2.0}, {"m2": (1, 2), "theta1": (2, 3)}
TABLE = pd.DataFrame({"theta_jack": [0.1, 0.2], "my label": ["007", "é"]})


def latex(**options):
    theta, omega = sp.symbols(r"\theta \omega")
    system = ck.System.from_lagrangian(omega**2 / 2 + sp.cos(theta), {theta: omega})
    return ck.simulate(system, {theta: [1.0, 2.0]}, 1, times=3, **options)


CALLS = {
    "flips.zarr": partial(ck.flip_time, POINT, SWINGS, 3, verify=True),
    "flips-saved.zarr": partial(ck.flip_time, POINT, SWINGS, 3),
    "flips-unfinished.zarr": partial(ck.flip_time, POINT, SWINGS, 3),
    "latex.zarr": latex,
    "jack.nc": partial(ck.simulate, ck.JackBox(), TABLE, 1, times=3, max_impacts=4),
    "drift.nc": partial(ck.energy_drift, POINT, ONE, 1, times=3, dt=0.01),
    "lyapunov.zarr": partial(ck.lyapunov, POINT, ONE, 2, k=2, history=3, max_drift=np.inf),
    "lyapunov-unfinished.nc": partial(ck.lyapunov, POINT, SWINGS, 2),
    "compare.nc": partial(ck.compare, POINT, ONE, 1, n=2, times=3),
    "sensitivity-saved.nc": partial(ck.sensitivity, POINT, ONE, 1, wrt=["g"]),
    "indicators.nc": partial(ck.indicators, POINT, ONE, 2),
    "poincare.nc": partial(ck.poincare, POINT, ONE, 2, period=0.5),
    "sobol.nc": partial(ck.sobol, POINT, RANGES, 1, of="theta1", n=8),
    "sobol-unfinished.nc": partial(ck.sobol, POINT, RANGES, 1, of="theta1", n=8),
}
