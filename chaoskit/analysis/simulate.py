"""How does the system move?"""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import xarray as xr

from chaoskit.analysis.shared import axis, described, observables, time_axis
from chaoskit.checks import count
from chaoskit.codegen.program import LOSS, WORK
from chaoskit.engine.codes import Caveat
from chaoskit.expr.graph import ZERO, Node, minimum
from chaoskit.results.schema import Output
from chaoskit.starts.forms import Starts
from chaoskit.starts.space import Space
from chaoskit.sweep.flight import Chunk, Flight
from chaoskit.sweep.job import Job
from chaoskit.sweep.runner import run
from chaoskit.sweep.settings import Options, Settings
from chaoskit.sweep.task import Arrays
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
    space, settings = Space(system, starts), Settings.of(simulate, t_max, options)
    model, samples = system.model, settings.physics.times(times)
    max_impacts = count("max_impacts", max_impacts, 0)
    over_time = {"time": len(samples)}
    outputs = described(model, [*observables(model), *model.points], over_time)
    coords = time_axis(samples)
    if model.power != ZERO or model.gaps:
        outputs["work"] = Output("work done on the system", model.unit("energy"), over_time)
    if model.gaps:
        each = {"impact": max_impacts, "gap": len(model.gaps)}
        outputs |= {
            "impact_loss": Output("energy lost in impacts", model.unit("energy"), over_time),
            "impact_count": Output("number of impacts", dtype=np.int64),
            "least_gap": Output("least gap at any step or sample", "m"),
            "impact_time": Output("time of impact", "s", {"impact": max_impacts}),
            "impulse": Output("impulse", "N s", each),
            "contact": Output("the pair touched", sizes=each, dtype=bool),
        }
        coords |= axis("gap", list(model.gaps), "gap")
        coords |= {k: xr.Variable("gap", v, {"long_name": k}) for k, v in model.gap_labels.items()}
    arguments = {"times": times, "max_impacts": max_impacts if model.gaps else None}
    question = Trajectory(samples, max_impacts)
    job = Job("simulate", system, space, settings, question, outputs, arguments, coords)
    job.workspace = job.bytes_per_start
    return run(job)


def accounts(flight: Flight) -> dict[str, Node]:
    """The work done and the energy lost, where the flight keeps them."""
    names = {"work": WORK, "impact_loss": LOSS}
    return {name: node if node in flight.program.row else ZERO for name, node in names.items()}


@dataclass(frozen=True)
class Trajectory:
    times: np.ndarray
    max_impacts: int

    def __call__(self, chunk: Chunk) -> Arrays:
        model = chunk.model
        flight = Flight(chunk, max_impacts=self.max_impacts)
        samples = flight.batch.add_samples(self.times)
        answer = flight.run()
        nodes = observables(model) | model.points | accounts(flight)
        if model.gaps:
            nodes["least_gap"] = minimum(*model.gaps.values())
        answer |= flight.observe(nodes, samples, self.times)
        if model.gaps:
            times, impulses = flight.impact_log[..., 0], flight.impact_log[..., 1:]
            contact = ~np.isnan(impulses)
            cut_off = flight.impact_count > self.max_impacts
            answer |= {
                "impact_count": flight.impact_count,
                "least_gap": np.minimum(flight.ends.least_gap, answer["least_gap"].min(axis=1)),
                "impact_time": times,
                "impulse": np.where(contact, impulses, 0 * np.abs(times)[..., None]),
                "contact": contact,
                "caveats": answer["caveats"] | cut_off * Caveat.LOG_CUT_OFF.value,
            }
        return answer
