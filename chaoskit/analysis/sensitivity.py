"""How does the final state depend on each initial value and parameter?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import xarray as xr

from chaoskit.analysis.estimators.derivatives import differentiate
from chaoskit.analysis.shared import (
    axis,
    checked,
    moved_names,
    scales_bytes,
    series,
    tangent_concerns,
    time_axis,
)
from chaoskit.engine.codes import Cause
from chaoskit.results.schema import Output
from chaoskit.starts.forms import Starts
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integration import CAUSE, FAILURE_TIME
from chaoskit.sweep.job import Job
from chaoskit.sweep.runner import run
from chaoskit.sweep.settings import Options
from chaoskit.sweep.task import Arrays
from chaoskit.systems.system import System
from chaoskit.systems.values import speeds


def sensitivity(
    system: System,
    starts: Starts,
    t_max: float,
    *,
    wrt: Sequence[Any] | str | None = None,
    times: Any = None,
    **options: Unpack[Options],
) -> xr.Dataset:
    """Exact derivatives of the state at `t_max`, from tangent equations.

    Each derivative holds the other given values: the velocities, unless the start or `wrt` names
    momenta. A default that is derived from a parameter follows it.

    Returns
    -------
    Dataset
        `sensitivity` over `state` (every coordinate, velocity and momentum) and `wrt`, and
        over `time` if `times` is given.

    Parameters
    ----------
    wrt : names of initial values and parameters
        By default every coordinate and velocity.
    times : int or array
        Give the derivatives at that many even times, or at those. Each costs a run up to it.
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
    question: Callable[[Batch], Arrays] = Derivatives(names)
    if times is not None:
        shown = settings.physics.times(times)
        sizes = {**sizes, "time": len(shown)}
        outputs = {"sensitivity": series("derivative of the state", "state/wrt", sizes)}
        coords |= axis("state", model.variables, "value") | time_axis(shown)
        question = DerivativesInTime(names, shown)
    arguments = {"wrt": names, "times": times}
    job = Job("sensitivity", system, space, settings, question, outputs, arguments, coords)
    job.runs = sizes.get("time", 1)
    job.workspace = 8 * job.bytes_per_start + job.runs * scales_bytes(model)
    job.concerns = tangent_concerns(model)
    return run(job)


@dataclass(frozen=True)
class Derivatives:
    wrt: list[str]

    def __call__(self, batch: Batch) -> Arrays:
        found = differentiate(batch, batch.model.variables, self.wrt)
        answer, matrices = found.motion.common, found.matrices
        overflowed = ~np.isfinite(matrices).all(axis=(1, 2)) & (answer[CAUSE] == Cause.NONE)
        answer[CAUSE][overflowed] = Cause.BLOW_UP
        answer[FAILURE_TIME] = np.where(overflowed, batch.t_max, answer[FAILURE_TIME])
        return answer | {"sensitivity": matrices}


@dataclass(frozen=True)
class DerivativesInTime:
    """Tangents have no dense output, so each time has a run of its own, in a lane of its own."""

    wrt: list[str]
    times: np.ndarray

    def __call__(self, batch: Batch) -> Arrays:
        ends = np.union1d(self.times, batch.t_max)
        copies = batch.take(np.repeat(np.arange(batch.size), len(ends)))
        runs = Derivatives(self.wrt)(replace(copies, t_max=np.tile(ends, batch.size)))
        runs["sensitivity"][runs[CAUSE] != Cause.NONE] = np.nan
        runs = {k: v.reshape(batch.size, len(ends), *v.shape[1:]) for k, v in runs.items()}
        matrices = np.moveaxis(runs.pop("sensitivity")[:, : len(self.times)], 1, -1)
        return {k: v[:, -1] for k, v in runs.items()} | {"sensitivity": matrices}
