"""From the options `method`, `dt`, `tol` and `max_steps` to how the engine steps."""

import math
from collections.abc import Mapping
from typing import Any

from chaoskit.checks import count, positive, unknown
from chaoskit.engine.methods import METHODS
from chaoskit.engine.methods.method import Stepping
from chaoskit.expr.graph import TIME
from chaoskit.systems.model import Model

DEFAULT_TOL, DEFAULT_DT = 1e-10, 1e-3
TIGHTEST_TOL = 1e-16
MOST_FIXED_STEPS = 1e12  # days of work for one start: surely a slip, unless max_steps allows it
COARSEST_CLOCK = 1e-6  # of the run: the round-off in the time that timed equations can bear


def check_clock(model: Model, t0: float, t_max: float) -> None:
    """The engine counts from t0, so only equations that hold the time feel its round-off."""
    tick = math.ulp(max(abs(t0), abs(t_max)))
    timed = any(TIME.value in node.names for node in [*model.rates, *model.gaps.values()])
    if timed and tick > COARSEST_CLOCK * (t_max - t0):
        raise ValueError(
            f"at t0={t0:g} a float64 clock ticks in steps of {tick:g}, too coarse for equations "
            f"that depend on time over a run of {t_max - t0:g}: count time from nearer the run"
        )


def stepping_of(given: Mapping[str, Any], span: float) -> Stepping:
    dt, tol = (positive(name, given[name]) if name in given else None for name in ("dt", "tol"))
    if dt and tol and "method" not in given:
        raise ValueError('give dt (for the fixed step of "rk4") or tol (for "dop853"), not both')
    method = str(given.get("method", "rk4" if dt else "dop853")).lower()
    if method not in METHODS:
        raise ValueError(unknown("method", given["method"], METHODS))
    if METHODS[method].adaptive:
        tol = tol or DEFAULT_TOL
        if tol < TIGHTEST_TOL:
            raise ValueError(
                f"tol={tol:g} is below what float64 can reach: use {TIGHTEST_TOL} or more"
            )
    elif tol:
        raise ValueError(f'tol means nothing to the fixed-step method "{method}": give dt')
    else:
        dt = dt or DEFAULT_DT
    max_steps = count("max_steps", given["max_steps"]) if "max_steps" in given else None
    if dt and not max_steps and span / dt > MOST_FIXED_STEPS:
        raise ValueError(
            f"dt={dt:g} would take {span / dt:.1e} steps for each start: "
            "use a longer dt, or allow it with max_steps"
        )
    return Stepping(method, dt, tol, max_steps)
