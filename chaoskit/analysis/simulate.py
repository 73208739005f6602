"""How does the system move?"""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import xarray as xr

from chaoskit.analysis.shared import axis, described, observables, series, time_axis
from chaoskit.checks import count
from chaoskit.engine.codes import Caveat
from chaoskit.expr.graph import ZERO
from chaoskit.results.schema import Output
from chaoskit.starts.forms import Starts
from chaoskit.starts.space import Space
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integrate import integrate, least_gap
from chaoskit.sweep.job import Job
from chaoskit.sweep.runner import run
from chaoskit.sweep.settings import Options, Settings
from chaoskit.sweep.task import Arrays
from chaoskit.systems.model import LOSS, WORK
from chaoskit.systems.system import System


def simulate(
    system: System,
    starts: Starts,
    t_max: float,
    *,
    times: Any = None,
    max_impacts: int = 1000,
    **options: Unpack[Options],
) -> xr.Dataset:
    """The trajectory of each start.

    Returns
    -------
    Dataset
        Each coordinate, velocity and momentum, `energy` and the drawing's points over `time`,
        with `work` if forces do any. With gaps, also `impact_loss` over `time`, `impact_count`,
        `least_gap`, `impact_time` over `impact`, and `impulse` and `contact` over `impact`
        and `gap`.

    Parameters
    ----------
    times : int or array
        A count of even samples with both ends, or the times (s). By default 100 a second, up to
        10,001. Samples are interpolated, and never change the trajectory.
    max_impacts : int
        The length of the impact log. `impact_count` is the true count all the same.
    **options
        See `Options`.

    Examples
    --------
    >>> import chaoskit as ck
    >>> motion = ck.simulate(ck.DoublePendulum(), {"omega1": 1.0, "omega2": 2.0}, t_max=1)
    >>> round(float(motion.p1[0]), 6), round(float(motion.energy[-1]), 6)
    (4.0, -24.43)
    """
    space, settings = Space(system, starts), Settings.of(simulate, t_max, options, system)
    model, samples = system.model, settings.physics.times(times)
    max_impacts = count("max_impacts", max_impacts, 0)
    over_time = {"time": len(samples)}
    outputs = described(model, [*observables(model), *model.points], over_time)
    coords = time_axis(samples)
    if model.takes_work or model.gaps:
        outputs["work"] = series("work done on the system", model.unit("energy"), over_time)
    if model.gaps:
        each = {"impact": max_impacts, "gap": len(model.gaps)}
        outputs |= {
            "impact_loss": series("energy lost in impacts", model.unit("energy"), over_time),
            "impact_count": series("number of impacts", dtype=np.int64),
            "least_gap": Output("least gap at any step or sample", "m"),
            "impact_time": series("time of impact", "s", {"impact": max_impacts}),
            "impulse": series("impulse", "N s", each),
            "contact": series("the pair touched", sizes=each, dtype=bool),
        }
        coords |= axis("gap", list(model.gaps), "gap")
        coords |= {k: xr.Variable("gap", v, {"long_name": k}) for k, v in model.gap_labels.items()}
    arguments = {"times": times, "max_impacts": max_impacts if model.gaps else None}
    question = Trajectory(samples, max_impacts)
    job = Job("simulate", system, space, settings, question, outputs, arguments, coords)
    job.workspace = job.bytes_per_start
    return run(job)


@dataclass(frozen=True)
class Trajectory:
    times: np.ndarray
    max_impacts: int

    def __call__(self, batch: Batch) -> Arrays:
        model = batch.model
        motion = integrate(
            batch,
            samples=self.times,
            reductions=[least_gap(model)] if model.gaps else [],
            max_impacts=self.max_impacts,
        )
        nodes = observables(model) | model.points | {"work": WORK if model.takes_work else ZERO}
        if not model.gaps:
            return motion.common | motion.observe(nodes, motion.samples, self.times)

        nodes |= {"impact_loss": LOSS, "least_gap": least_gap(model).expression}
        answer = motion.common | motion.observe(nodes, motion.samples, self.times)
        found, times, impulses = motion.impacts()
        contact = ~np.isnan(impulses)
        return answer | {
            "impact_count": found,
            "least_gap": np.minimum(
                motion.reduced(least_gap(model)), answer["least_gap"].min(axis=1)
            ),
            "impact_time": times,
            "impulse": np.where(contact, impulses, 0 * np.abs(times)[..., None]),
            "contact": contact,
            "caveats": answer["caveats"] | (found > self.max_impacts) * Caveat.LOG_CUT_OFF.value,
        }
