"""Where does each start end up?

`basins` first surveys some of its starts for the attractors, and then labels every tile by them.
Whoever computes one map in several calls takes those two steps apart, to get the same labels in all:

    chart = chart_of(system, whole_view, t_max, period=...)   # once; it can be pickled
    tile = basins_by(chart, some_starts)                      # as `basins` gives it

A start that is bound for an attractor which the chart lacks is not settled.
"""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import xarray as xr

from chaoskit.analysis.estimators.attractors import wrapped
from chaoskit.analysis.estimators.confirmation import confirmed, trust_outputs
from chaoskit.analysis.estimators.settling import Landscape
from chaoskit.analysis.estimators.survey import clock_of, scouts_of, survey
from chaoskit.analysis.formulas import as_text, conditions_of, expression_of
from chaoskit.analysis.shared import checked, observables, own_names, scales_bytes
from chaoskit.checks import switch
from chaoskit.engine.codes import Status
from chaoskit.expr.graph import Node, evaluate
from chaoskit.results import storage
from chaoskit.results.schema import DEFINITION, MADE_BY, REMAINDER, Output
from chaoskit.starts.forms import Starts
from chaoskit.starts.space import Space
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.job import Job
from chaoskit.sweep.precision import finest_detail, with_precision
from chaoskit.sweep.runner import run
from chaoskit.sweep.settings import Options
from chaoskit.sweep.task import Arrays
from chaoskit.systems.system import System

NOT_SETTLED, ESCAPE = "not_settled", "escape"
POINTS = 128  # that a result keeps of each attractor, at most
LOOK_BYTES = 2048  # for each variable of a start: the looks of a leg, in a few copies


def basins(
    system: System,
    starts: Starts,
    t_max: float,
    *,
    attractors: Mapping[str, Any] | None = None,
    period: Any = None,
    verify: bool = False,
    refine: bool = False,
    **options: Unpack[Options],
) -> xr.Dataset:
    """The attractors, and which of them each start ends on. A start stops once it has settled.

    Fixed points, cycles, tori and chaotic attractors are found from up to 4096 of the starts. Angles
    are compared modulo 2π. A start that has reached none of them by `t_max` is not settled.

    Returns
    -------
    Dataset
        `basin` (0 for not settled; else the place along `attractor`, from 1) and `settling_time`
        (`inf` for not settled). Over `attractor`, whose entries are names: `basin_fraction`, of the
        valid starts, and some points of each as `attractor_<variable>`. "escape" comes last, if a
        start escaped.

    Parameters
    ----------
    attractors : {name: condition}
        In place of the search. A start has settled once a condition has held at 32 looks in a row,
        or for a quarter of a short run. Angles are taken between -π and π. Parameters may then vary
        between the starts.
    period : number or formula
        That of a driven system's drive, such as "2*pi/frequency". The state is looked at only then.
    verify, refine : bool
        As in `flip_time`. They add `trusted`, and `refine` adds `tol_used`.
    **options
        See `Options`.

    Examples
    --------
    >>> import chaoskit as ck
    >>> wells = ck.basins(ck.Duffing(amplitude=0), {"x": [-1.2, 0.5, 1.2, 1.7]}, t_max=200)
    >>> wells.basin.values.tolist()
    [1, 2, 2, 1]
    >>> wells.attractor_x.values.round(6).tolist()
    [[-1.0], [1.0]]
    """
    return _Call(system, starts, t_max, attractors, period, verify, refine, options).result()


@dataclass(frozen=True)
class Chart:
    """What a survey found, and the call that it holds for."""

    system: System
    t_max: float
    arguments: Mapping[str, Any]
    parameters: Mapping[str, float]  # those that the attractors depend on
    landscape: Landscape
    names: list[str]  # of the labels from 1; the last is escape
    points: dict[str, np.ndarray]  # by variable: attractor, point


def chart_of(
    system: System,
    starts: Starts,
    t_max: float,
    *,
    attractors: Mapping[str, Any] | None = None,
    period: Any = None,
    **options: Unpack[Options],
) -> Chart:
    """The survey with which `basins` begins."""
    call = _Call(system, starts, t_max, attractors, period, False, False, options)
    space, settings = call.job.space, call.job.settings
    space.check(settings.physics.mirror(settings.physics.t0))
    physics = with_precision(settings.physics, space, finest_detail(space, settings.physics, {}))
    call.job.settings = replace(settings, physics=physics)
    return call.chart


def basins_by(
    chart: Chart,
    starts: Starts,
    *,
    verify: bool = False,
    refine: bool = False,
    **options: Unpack[Options],
) -> xr.Dataset:
    """`basins` with the attractors of an earlier survey."""
    if options.get("out") is not None:
        raise ValueError("a stored result would not record its chart: leave out `out`")
    attractors, period, t0 = (chart.arguments[key] for key in ("attractors", "period", "t0"))
    call = _Call(
        chart.system, starts, chart.t_max, attractors, period, verify, refine, {**options, "t0": t0}
    )
    if call.scouts.size and (changed := call.parameters.items() - chart.parameters.items()):
        raise ValueError(f"the chart is for another value of {min(changed)[0]}: survey again")
    call.chart = chart
    return call.result()


class _Call:
    """A call that has passed its checks. The survey waits until it is needed."""

    def __init__(
        self,
        system: System,
        starts: Starts,
        t_max: float,
        attractors: Any,
        period: Any,
        verify: bool,
        refine: bool,
        options: Mapping[str, Any],
    ) -> None:
        space, settings = checked(basins, system, starts, t_max, options)
        model, physics = system.model, settings.physics
        self.trust = {"verify": switch("verify", verify), "refine": switch("refine", refine)}
        self.arguments = {"attractors": attractors, "period": period}
        self.conditions: dict[str, Node] = {}
        if attractors is not None:
            self.conditions = conditions_of(model, physics, attractors, "attractors")
        if NOT_SETTLED in self.conditions:
            raise ValueError(f"in attractors: {NOT_SETTLED!r} is the name of label 0: rename it")
        tick = None if period is None else expression_of(model, physics, period, "period")
        if tick is not None and not tick.names <= set(model.parameters):
            raise ValueError(f"period must be a number or a formula of parameters, not {period}")

        space.check(physics.mirror(physics.t0))
        stop = settings.progress if callable(settings.progress) else lambda share: None
        self.scouts = scouts_of(space, physics, lambda share: stop(0.0))
        self.parameters = self._fixed_parameters(space, tick)
        with np.errstate(all="ignore"):
            self.clock = clock_of(self.scouts, tick, is_named=bool(self.conditions))

        outputs = {
            "basin": Output("attractor that the start ends on", dtype=np.int16),
            "settling_time": Output("time from which it stays there", "s", is_time=True),
        } | trust_outputs(**self.trust)
        arguments = {"attractors": as_text(attractors), "period": as_text(period), **self.trust}
        self.job = Job(
            "basins", system, space, settings, _not_surveyed, own_names(model, outputs), arguments,
            workspace=LOOK_BYTES * len(system.variables) + scales_bytes(model),
            before_tiles=self._before_tiles,
        )  # fmt: skip
        later = ["attractor", "attractor_point", "basin_fraction"]
        later += [f"attractor_{name}" for name in model.variables]
        for name in {*space.dims, *space.labels, *model.parameters} & set(later):
            raise ValueError(f"the result of basins uses the name {name!r} itself: rename it")

    def _fixed_parameters(self, space: Space, tick: Node | None) -> dict[str, float]:
        """The values of those that must not vary between the starts."""
        names, why = space.model.parameters, "so may the attractors: fix it, or name the attractors"
        if self.conditions:
            names, why = sorted(tick.names if tick is not None else ()), "so does the period: fix it"
        for name in space.given:
            values = space.given[name].values
            values = values[np.isfinite(values)]
            parameter = name.removeprefix("@").removesuffix(REMAINDER)
            if parameter in names and values.size and np.ptp(values) > 0:
                raise ValueError(f"the parameter {parameter} varies between the starts, and {why}")
        if not self.scouts.size:
            return {}
        return {name: float(np.ravel(self.scouts.values[name])[0]) for name in names}

    @functools.cached_property
    def chart(self) -> Chart:
        physics = self.job.settings.physics
        scouts = replace(self.scouts, stepping=physics.stepping)
        with np.errstate(all="ignore"):
            landscape = survey(scouts, self.clock, list(self.conditions.values()))
            points = _points(scouts, landscape)
        found = [f"{one.kind} {k}" for k, one in enumerate(landscape.attractors, 1)]
        names = list(self.conditions) or [name.replace(" ", "_") for name in found]
        names.append(ESCAPE if ESCAPE not in names else f"other_{ESCAPE}")
        t0, t_max = physics.mirror(physics.t0), physics.mirror(physics.t_max)
        arguments = self.arguments | {"t0": t0}
        return Chart(self.job.system, t_max, arguments, self.parameters, landscape, names, points)

    def _before_tiles(self) -> None:
        job, landscape = self.job, self.chart.landscape
        job.question = functools.partial(
            confirmed, run=landscape.settle, agree=landscape.agree, **self.trust
        )
        basin = job.outputs["basin"]
        attrs = {**basin.more_attrs, **_flags(self.chart.names)}
        job.outputs["basin"] = replace(basin, more_attrs=attrs)

    def result(self) -> xr.Dataset:
        result, out = run(self.job), self.job.settings.out
        if "basin_fraction" in result:  # it was stored
            return result
        result = _with_attractors(result, self.chart)
        return result if out is None else storage.load(storage.save(result, out))


def _not_surveyed(batch: Batch) -> Arrays:
    raise AssertionError("the survey gives the job its question")


def _flags(names: list[str]) -> dict[str, Any]:
    return {
        "flag_values": np.arange(len(names) + 1, dtype=np.int16),
        "flag_meanings": " ".join([NOT_SETTLED, *names]),
    }


def _points(scouts: Batch, landscape: Landscape) -> dict[str, np.ndarray]:
    """Each variable at some points of each attractor, padded with NaN. The last row is escape's."""
    model = scouts.model
    clouds = [one.states[:, :: 1 + (one.states.shape[1] - 1) // POINTS or 1] for one in landscape.attractors]
    length = max([1, *(cloud.shape[1] for cloud in clouds)])
    states = np.full((len(model.state), len(clouds) + 1, length), np.nan)
    for index, cloud in enumerate(clouds):
        states[:, index, : cloud.shape[1]] = wrapped(model, cloud)
    fixed = {k: x if not np.ndim(x) else x[0] if scouts.size and np.ptp(x) == 0 else np.nan for k, x in scouts.values.items()}
    nodes = [observables(model)[name] for name in model.variables]
    values = evaluate(nodes, fixed | dict(zip(model.state, states, strict=True)))
    return {name: x + 0 * states[0] for name, x in zip(model.variables, values, strict=True)}


def _with_attractors(result: xr.Dataset, chart: Chart) -> xr.Dataset:
    """The labelled starts together with what is known only once they are all done."""
    counts, valid = Counter[int](), 0
    for _, labels in storage.pieces(result["basin"].variable):
        counts.update(dict(enumerate(np.bincount(labels[labels >= 0]).tolist())))
    for _, status in storage.pieces(result["status"].variable):
        valid += np.count_nonzero(status != Status.INVALID)
    names = chart.names if counts[len(chart.names)] else chart.names[:-1]
    shares = np.array([counts[k] / max(valid, 1) for k in range(1, len(names) + 1)], float)

    basin, model = result["basin"], chart.system.model
    made_by = {k: x for k, x in basin.attrs.items() if k in (MADE_BY, DEFINITION)}
    about = {"long_name": "share of the valid starts", "units": "1"}
    added = {"basin_fraction": xr.Variable("attractor", shares, about | made_by)}
    for name, points in chart.points.items():
        about = {"long_name": f"{name} on the attractor", "units": model.unit(name)}
        added[f"attractor_{name}"] = xr.Variable(
            ("attractor", "attractor_point"), points[: len(names)], about | made_by
        )
    result = result.assign(basin=basin.assign_attrs(_flags(names)), **added)
    return result.assign_coords(
        attractor=("attractor", np.array(names, str), {"long_name": "attractor"})
    )
