"""The attractors for every value of the parameters in a sweep, under one set of labels.

Each set of values is surveyed by itself. An attractor keeps the label of one at the nearest earlier
set if it is of the same kind, and each turns into the other as the parameters are slowly changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chaoskit.analysis.estimators.attraction import WATCH
from chaoskit.analysis.estimators.attractors import Attractor, wrapped
from chaoskit.analysis.estimators.settling import Landscape, follow, placed_at
from chaoskit.analysis.estimators.survey import FIRST_LOOK, SCOUTS, clock_of, scouts_of, survey
from chaoskit.analysis.shared import observables
from chaoskit.expr.graph import Node, evaluate
from chaoskit.starts.space import Space
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.settings import Physics
from chaoskit.sweep.task import Arrays

ESCAPE = "escape"
MOST_SETS = 256
POINTS = 128  # that a result keeps of each attractor, at most
ENVOYS, NUDGE = 16, 1e-4  # states beside an attractor that follow it to other parameters
STAGES, TICKS_A_STAGE = 12, 32  # of their way there
ROUND_OFF = 1e-14


@dataclass(frozen=True)
class Atlas:
    """What a survey found. It is all that a tile needs to label its starts."""

    parameters: Sequence[str]  # those that the landscapes depend on
    sets: np.ndarray  # their values: landscape, parameter
    landscapes: Sequence[Landscape]
    labels: Sequence[np.ndarray]  # for each landscape, from its own labels to the common ones
    names: list[str]  # of the labels from 1; the last is escape
    points: dict[str, np.ndarray]  # by variable: label from 1, point

    def places(self, batch: Batch) -> np.ndarray:
        """The landscape of each start; -1 if its parameters were not surveyed."""
        sets, which = _sets(batch, self.parameters)
        if not len(self.sets):
            return np.full(batch.size, -1)
        gaps = np.abs(sets[:, None] - self.sets) / np.maximum(np.abs(self.sets), 1e-300)
        worst = gaps.max(axis=2, initial=0)
        return np.where(worst.min(axis=1) <= ROUND_OFF, worst.argmin(axis=1), -1)[which]

    def settle(self, batch: Batch) -> Arrays:
        if not self.landscapes:
            raise ValueError("the search for attractors met no valid start: give more of them")
        places, done = self.places(batch), 0
        answer: Arrays = {}
        for place in np.unique(places):
            own = places == place
            shares = done / batch.size, (done := done + own.sum()) / batch.size
            # A value too rare for any scout to have has no known attractors.
            landscape = self.landscapes[place]
            landscape = landscape if place >= 0 else replace(landscape, attractors=())
            found = landscape.settle(batch.take(own).part(*shares))
            labels = self.labels[place] if place >= 0 else np.array([0, len(self.names)])
            for name, values in (found | {"basin": labels[found["basin"]]}).items():
                blank = np.zeros((batch.size, *values.shape[1:]), values.dtype)
                answer.setdefault(name, blank)[own] = values
        return answer

    def agree(self, batch: Batch, found: Arrays, check: Arrays) -> np.ndarray:
        """The same label, and the same way there, since labels often agree by chance.

        Two runs part on a chaotic attractor, so there the label alone counts.
        """
        places, same = self.places(batch), found["basin"] == check["basin"]
        for place in np.unique(places):
            landscape = self.landscapes[place]
            kinds = zip(self.labels[place][1:], landscape.attractors, strict=False)
            exempt = [0, *(label for label, one in kinds if one.kind == "chaotic")]
            together = landscape.same_way(batch, found, check) | np.isin(found["basin"], exempt)
            same &= together | (places != place)
        return same


def _sets(batch: Batch, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of some parameters, in order, and which of them each start has."""
    rows = np.zeros((batch.size, len(names)))
    for column, name in enumerate(names):
        rows[:, column] = batch.values[name]
    if (rows == rows[:1]).all():
        return rows[:1], np.zeros(batch.size, int)
    return np.unique(rows, axis=0, return_inverse=True)


def atlas_of(
    space: Space,
    physics: Physics,
    period: Node | None,
    conditions: dict[str, Node],
    report: Callable[[float], None],
) -> Atlas:
    """Survey a sweep. Named attractors hold for all parameters, so then only the period's count."""
    parameters = list(space.model.parameters)
    if conditions:
        parameters = [] if period is None else sorted(period.names)
    scouts = scouts_of(space, physics, report)
    if 1 < (count := len(_sets(scouts, parameters)[0])) <= MOST_SETS:
        scouts = scouts_of(space, physics, report, max(SCOUTS, 4 * FIRST_LOOK * count))
    sets, which = _sets(scouts, parameters)
    if len(sets) > MOST_SETS:
        varied = ", ".join(np.array(parameters)[np.ptp(sets, axis=0) > 0])
        raise ValueError(
            f"the starts have over {MOST_SETS} different values of {varied}, and each needs a "
            "search of its own: sweep fewer" + ", or name the attractors" * (not conditions)
        )
    groups = [
        scouts.take(which == k).part(k / len(sets), (k + 1) / len(sets)) for k in range(len(sets))
    ]
    groups = [replace(group, report=_held(group.report)) for group in groups]
    clocks = [clock_of(group, period, bool(conditions)) for group in groups]  # they may refuse
    landscapes = [
        survey(group, clock, list(conditions.values()))
        for group, clock in zip(groups, clocks, strict=True)
    ]
    if conditions:
        labels = [list(range(1, len(conditions) + 1))] * len(sets)
    else:
        labels = _matched(sets, groups, landscapes, period)

    # An attractor is described as it is at the first set that has points of it.
    first: dict[int, tuple[str, dict[str, np.ndarray], int]] = {}
    for group, landscape, own in zip(groups, landscapes, labels, strict=True):
        for label, one in zip(own, landscape.attractors, strict=True):
            if label not in first or not first[label][2]:
                first[label] = one.kind, _points(group, one.states), one.states.shape[1]
    names = list(conditions) or [f"{first[k][0]} {k}".replace(" ", "_") for k in sorted(first)]
    names.append(ESCAPE if ESCAPE not in names else f"other_{ESCAPE}")
    length = min(POINTS, max([1, *(size for _, _, size in first.values())]))
    points = {name: np.full((len(names), length), np.nan) for name in space.model.variables}
    for label, (_, cloud, _) in first.items():
        for name, values in cloud.items():
            points[name][label - 1, : len(values)] = values
    tables = [np.array([0, *own, len(names)]) for own in labels]
    return Atlas(parameters, sets, landscapes, tables, names, points)


def _held(report: Callable[[float], None]) -> Callable[[float], None]:
    """A survey is an unknown number of runs, so none of them moves the progress."""
    return lambda share: report(0.0)


def _matched(
    sets: np.ndarray, groups: Sequence[Batch], landscapes: Sequence[Landscape], period: Node | None
) -> list[list[int]]:
    """The common label of each attractor of each landscape."""
    ranks = np.zeros(sets.shape)
    for column, values in enumerate(sets.T):
        ranks[:, column] = np.unique(values, return_inverse=True)[1]

    def becomes(one: Any, origin: int, goal: int) -> int:
        return _continued(one, groups[origin], groups[goal], landscapes[goal], period)

    labels: list[list[int]] = []
    count = 0
    for k, here in enumerate(landscapes):
        labels.append([])
        # Right at a bifurcation nothing may be found, which should not break the chain.
        earlier = [j for j in range(k) if landscapes[j].attractors]
        j = min(earlier, key=lambda j: np.abs(ranks[j] - ranks[k]).sum(), default=k)
        for own, one in enumerate(here.attractors, 1):
            other = becomes(one, k, j) if j < k else 0
            twin = landscapes[j].attractors[other - 1] if other else one
            if other and twin.kind == one.kind and becomes(twin, j, k) == own:
                labels[k].append(labels[j][other - 1])
            else:
                labels[k].append(count := count + 1)
    return labels


def _continued(
    one: Attractor, origin: Batch, goal: Batch, landscape: Landscape, period: Node | None
) -> int:
    """The attractor of the goal's landscape that this one turns into, or 0.

    The nudges come in opposite pairs, so at a pitchfork the envoys split, and there is none.
    """
    random, model, clock = np.random.default_rng(1963), goal.model, landscape.clock
    nudges = NUDGE * one.sizes[:, None] * random.standard_normal((len(one.sizes), ENVOYS // 2))
    states = np.tile(random.choice(one.states, ENVOYS // 2, axis=1), 2)
    envoys = placed_at(goal.take(np.zeros(ENVOYS, int)), states + np.hstack([nudges, -nudges]))
    ends = {k: [np.ravel(x.values[k])[0] for x in (origin, goal)] for k in model.parameters}
    for share in np.arange(1, STAGES + 1) / STAGES:
        between = {
            name: np.full(envoys.size, (1 - share) * first + share * last)
            for name, (first, last) in ends.items()
        }
        envoys = replace(envoys, given={**envoys.given, **between})
        envoys = envoys.take(envoys.valid())
        if not envoys.size:
            return 0
        tick = clock.tick if period is None else envoys.at_start([period])[0][0]
        end = envoys.t0 + TICKS_A_STAGE * (np.round(tick) if model.is_map else tick)
        envoys = placed_at(envoys, follow(clock.budgeted(envoys, end), np.array([end]))[1][..., 0])
    envoys = envoys.take(envoys.valid())
    if not envoys.size:
        return 0
    t_max = max(goal.t_max, goal.t0 + WATCH * clock.tick)  # it is slow beside a bifurcation
    votes = np.bincount(landscape.settle(replace(envoys, t_max=t_max))["basin"])
    is_clear = votes.max() > 0.75 * envoys.size and votes.argmax() <= len(landscape.attractors)
    return int(votes.argmax()) if is_clear else 0


def _points(scouts: Batch, states: np.ndarray) -> dict[str, np.ndarray]:
    """Each variable at some of the states. One that needs a parameter that varies is NaN."""
    model = scouts.model
    states = wrapped(model, states[:, :: max(1, 1 + (states.shape[1] - 1) // POINTS)])
    fixed = {k: np.ravel(x)[0] if np.ptp(x) == 0 else np.nan for k, x in scouts.values.items()}
    nodes = [observables(model)[name] for name in model.variables]
    values = evaluate(nodes, fixed | dict(zip(model.state, states, strict=True)))
    return {name: x + 0 * states[0] for name, x in zip(model.variables, values, strict=True)}
