"""How does the final state depend on each initial value and parameter?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import xarray as xr

from chaoskit.analysis.shared import axis, checked, moved_names, scales_bytes, tangent_concerns
from chaoskit.engine.codes import Cause
from chaoskit.expr.calculus import jvp
from chaoskit.expr.graph import ONE, ZERO, evaluate, named
from chaoskit.results.schema import Output
from chaoskit.starts.forms import Starts
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integrate import integrate
from chaoskit.sweep.integration import CAUSE, FAILURE_TIME
from chaoskit.sweep.job import Job
from chaoskit.sweep.requests import Tangents
from chaoskit.sweep.runner import run
from chaoskit.sweep.settings import Options
from chaoskit.sweep.task import Arrays
from chaoskit.systems.system import System
from chaoskit.systems.values import in_terms_of, speeds


def sensitivity(
    system: System,
    starts: Starts,
    t_max: float,
    *,
    wrt: Sequence[Any] | str | None = None,
    **options: Unpack[Options],
) -> xr.Dataset:
    """Exact derivatives of the state at `t_max`, from tangent equations.

    Each derivative holds the other given values: the velocities, unless the start or `wrt` names
    momenta. A default that is derived from a parameter follows it.

    Returns
    -------
    Dataset
        `sensitivity` over `state` (every coordinate, velocity and momentum) and `wrt`.

    Parameters
    ----------
    wrt : names of initial values and parameters
        By default every coordinate and velocity.
    **options
        See `Options`.

    Examples
    --------
    >>> import chaoskit as ck
    >>> found = ck.sensitivity(ck.DoublePendulum(), {"theta1": 1.5, "theta2": 0.5, "m2": 100},
    ...                        t_max=1, wrt=["theta1", "l1"])
    >>> round(float(found.sensitivity.sel(state="theta1", wrt="l1")), 4)
    0.7384
    """
    space, settings = checked(sensitivity, system, starts, t_max, options)
    model = system.model
    names = moved_names(
        space, "wrt", model.coordinates + speeds(model, space.values) if wrt is None else wrt
    )
    sizes = {"state": len(model.variables), "wrt": len(names)}
    outputs = {"sensitivity": Output("derivative of the final state", "state/wrt", sizes)}
    coords = axis("state", model.variables, "final value") | axis("wrt", names, "with respect to")
    job = Job(
        "sensitivity", system, space, settings, Derivatives(names), outputs, {"wrt": names}, coords
    )
    job.workspace, job.concerns = (
        8 * job.bytes_per_start + scales_bytes(model),
        tangent_concerns(model),
    )
    return run(job)


@dataclass(frozen=True)
class Derivatives:
    wrt: list[str]

    def __call__(self, batch: Batch) -> Arrays:
        model = batch.model
        held = [*batch.given, *speeds(model, [*batch.given, *self.wrt])]
        names = model.state + model.parameters
        seeds = []
        for cause in self.wrt:
            initial = in_terms_of(model, [*held, cause], [named(name) for name in names])
            seeds.append(dict(zip(names, jvp(initial, {cause: ONE}), strict=True)))
        moved = [name for name in model.parameters if any(seed[name] != ZERO for seed in seeds)]
        vectors = [batch.at_start([seed[name] for name in model.state + moved]) for seed in seeds]

        tangents = Tangents(vectors, np.array([batch.t_max]), "derivatives", moved)
        motion = integrate(batch, tangents=tangents)

        unit_vectors, lengths = motion.final_tangents()
        shown = jvp([model.symbols[name] for name in model.variables], motion.program.tangent)
        changes = evaluate(shown, motion.state_of(motion.final, batch.t_max) | unit_vectors)
        found = np.array([change * lengths for change in changes])
        answer = motion.common
        overflowed = ~np.isfinite(found).all(axis=(0, 1)) & (answer[CAUSE] == Cause.NONE)
        answer[CAUSE][overflowed], answer[FAILURE_TIME][overflowed] = Cause.BLOW_UP, batch.t_max
        return answer | {"sensitivity": found.transpose(2, 0, 1)}
