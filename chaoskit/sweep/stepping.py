"""From the options `method`, `dt`, `tol` and `max_steps` to how the engine steps."""

from collections.abc import Mapping
from typing import Any

from chaoskit.checks import count, positive, unknown
from chaoskit.engine.batch import Stepping
from chaoskit.engine.methods import METHODS

DEFAULT_TOL, DEFAULT_DT = 1e-10, 1e-3
TIGHTEST_TOL = 1e-16
MOST_FIXED_STEPS = 1e12  # days of work for one start: surely a slip, unless max_steps allows it


def stepping_of(given: Mapping[str, Any], span: float) -> Stepping:
    dt, tol = (positive(name, given[name]) if name in given else None for name in ("dt", "tol"))
    if dt and tol and "method" not in given:
        raise ValueError('give dt (for the fixed step of "rk4") or tol (for "dop853"), not both')
    method = str(given.get("method", "rk4" if dt else "dop853")).lower()
    if method not in METHODS:
        raise ValueError(unknown("method", given["method"], METHODS))
    if method == "dop853":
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
