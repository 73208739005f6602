"""Find a system's attractors from some of a sweep's starts, before any tile is run.

The scouts are drawn with a fixed seed, so that every run of a call finds the same attractors in
the same order, however its tiles are cut.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from chaoskit.analysis.estimators.attraction import RECENT, WATCH, Examination
from chaoskit.analysis.estimators.attractors import Attractor, Named
from chaoskit.analysis.estimators.settling import FAR, LEG, Clock, Landscape, follow, placed_at
from chaoskit.engine.codes import Cause
from chaoskit.expr.graph import TIME, Node, evaluate, named
from chaoskit.starts.space import Space
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integration import CAUSE
from chaoskit.sweep.settings import Physics
from chaoskit.systems.reverse import mirrored

FIRST_LOOK, SCOUTS, MOST_DRAWN = 128, 4096, 2**20
MOST_REFUSED = 6  # in a look. In a conservative system every scout would be.
MOST_EXAMINED = 200
RUNAWAY = 1e30  # times the size of the starts: no bounded motion is looked for beyond it
PROBES = 32


def scouts_of(
    space: Space, physics: Physics, report: Callable[[float], None], most: int = SCOUTS
) -> Batch:
    """Some valid starts, in a random order. Where those are rare, more are drawn."""
    size = most
    while True:
        scouts = _drawn(space, physics, report, min(size, space.size))
        if scouts.size >= FIRST_LOOK or size >= min(space.size, MOST_DRAWN):
            return scouts.take(np.arange(min(scouts.size, most)))
        size *= 16


def _drawn(space: Space, physics: Physics, report: Callable[[float], None], size: int) -> Batch:
    cells = np.random.default_rng(1963).choice(space.size, size, replace=False)
    places = np.unravel_index(cells, space.shape) if space.shape else ()
    index = {dim: xr.Variable("@scout", at) for dim, at in zip(space.dims, places, strict=True)}
    given = {
        name: np.broadcast_to(variable.isel(index, missing_dims="ignore").values, size)
        for name, variable in space.given.items()
    }
    model = mirrored(space.model) if physics.backward else space.model
    batch = Batch(
        model, given, size, physics.t0, physics.t_max, physics.stepping, report, tile_size=size
    )
    return batch.take(batch.valid())


def clock_of(scouts: Batch, period: Node | None, is_named: bool) -> Clock:
    """When to look. A drive that does not have this period is refused."""
    model, duration = scouts.model, scouts.t_max - scouts.t0
    laws = [law for law in (*model.rates, *model.gaps.values()) if TIME.value in law.names]
    few = scouts.take(np.arange(min(scouts.size, FIRST_LOOK)))
    times = scouts.t0 + duration * np.random.default_rng(0).random((PROBES, 1))
    times = np.floor(times) if model.is_map else times
    sizes, natural_times = few.scales()
    # Off the starts, at which a drive that multiplies a variable may happen to vanish.
    state = {k: few.values[k] + 0.01 * size for k, size in zip(model.state, sizes, strict=True)}

    def at(when: np.ndarray) -> np.ndarray:
        values = evaluate(laws, few.values | state | {TIME.value: when})
        return np.reshape(
            [x + np.zeros((PROBES, few.size)) for x in values], (-1, PROBES, few.size)
        )

    now = at(times)
    swing = np.nan_to_num(np.ptp(now, axis=1, keepdims=True))
    if period is None and swing.any() and not is_named:
        raise ValueError(
            f'{model.name} is driven: give the drive\'s period, such as period="2*pi/frequency", '
            "or else name the attractors"
        )
    natural_time = 1.0 if model.is_map else float(np.median(natural_times))
    free = Clock(natural_time, model.is_map, natural_time)
    if period is None:
        return free
    tick = float(few.at_start([period])[0][0])
    if not 0 < tick <= duration or (model.is_map and tick % 1):
        kind = "a whole number" if model.is_map else "a time"
        raise ValueError(f"period must be {kind} above 0 and within the run, not {tick:g}")
    if np.any(np.abs(at(times + tick) - now) > 1e-6 * swing + 1e-12 * np.abs(now)):
        raise ValueError(
            f"the drive of {model.name} does not repeat after period={tick:.10g}: "
            'give it exactly, as a formula such as "2*pi/frequency"'
        )
    return Clock(tick, True, min(tick, natural_time)) if swing.any() else free


def survey(scouts: Batch, clock: Clock, conditions: Sequence[Node]) -> Landscape:
    """The attractors that the scouts reach, or else those that the conditions describe."""
    duration, n = scouts.t_max - scouts.t0, len(scouts.model.state)
    looks = int(np.clip(duration / clock.tick_in(duration) // 4, 2, LEG))
    given = [Named(condition, looks, np.empty((n, 0))) for condition in conditions]
    return _Survey(scouts, clock).of_named(given) if given else _Survey(scouts, clock).run()


class _Survey:
    def __init__(self, scouts: Batch, clock: Clock) -> None:
        self.scouts, self.clock, model = scouts, clock, scouts.model
        self.first = scouts.take(np.arange(min(scouts.size, FIRST_LOOK)))
        self.sizes = np.median(self.first.scales()[0], axis=1)
        self.angles = np.isin(model.state, model.angles)
        # Of the starts, and of all the motion that was seen to stay bounded.
        starts = np.abs(scouts.at_start([named(name) for name in model.state]))
        self.extent = np.maximum(self.sizes, starts.max(axis=1))
        self.found: list[Attractor] = []

    def landscape(self, far: float) -> Landscape:
        return Landscape(self.clock, np.where(self.angles, np.inf, self.extent), self.found, far)

    def of_named(self, given: Sequence[Named]) -> Landscape:
        """All that is left to find is a few points of each, and how far bounded motion goes."""
        answer = replace(self.landscape(RUNAWAY), attractors=given).settle(self.first)
        ends, labels = answer["end"].T, answer["basin"]
        times = self.scouts.t0 + self.clock.tick * np.arange(1.0, RECENT + 1)
        later = self.clock.budgeted(placed_at(self.first, ends), times[-1])
        halves = np.split(np.abs(follow(later, times)[1]), 2, axis=2)
        early, late = (half.max(axis=2) for half in halves)
        bounded = (late <= 2 * np.maximum(early, self.extent[:, None]))[~self.angles].all(axis=0)
        bounded &= (answer[CAUSE] == Cause.NONE) & (labels <= len(given))
        self.extent = np.maximum(self.extent, late[:, bounded].max(axis=1, initial=0))
        given = [
            replace(one, states=ends[:, bounded & (labels == k)]) for k, one in enumerate(given, 1)
        ]
        return replace(self.landscape(FAR), attractors=given)

    def run(self) -> Landscape:
        t0, duration = self.scouts.t0, self.scouts.t_max - self.scouts.t0
        # A generous t_max should cost nothing where starts settle early, so try less first.
        for share in (16.0**-n for n in range(6, 0, -1)):
            if share * duration > 2 * RECENT * self.clock.tick:
                self.look(replace(self.first, t_max=t0 + share * duration), is_brief=True)
        if self.look(self.first) and self.scouts.size > FIRST_LOOK:
            self.look(self.scouts.take(np.arange(FIRST_LOOK, self.scouts.size)))  # for rare ones

        def place(attractor: Attractor) -> list[float]:
            centre = attractor.placed(attractor.states).mean(axis=0)
            scale = (attractor.sizes / self.extent)[~self.angles]
            centre[: len(scale)] *= scale
            return np.round(centre, 3).tolist()

        self.found.sort(key=place)
        return self.landscape(FAR)

    def look(self, scouts: Batch, is_brief: bool = False) -> bool:
        """Examine where the scouts end. Gives whether any of them has an outcome."""
        ends, refused = self.unsettled(scouts), 0
        duration = scouts.t_max - scouts.t0
        if self.found and ends.size:  # most are only late
            ends = self.unsettled(ends, max(RECENT, duration / self.clock.tick))
        for _ in range(MOST_EXAMINED):
            if not ends.size or refused >= (1 if is_brief else MOST_REFUSED):
                break
            one, ends = ends.take(np.arange(1)), ends.take(np.arange(1, ends.size))
            known = len(self.found)
            refused += not self.examine(one, duration, is_brief)
            if len(self.found) > known and ends.size:
                ends = self.unsettled(ends, ticks=RECENT)
        return bool(self.found) or ends.size + refused < scouts.size

    def unsettled(self, scouts: Batch, ticks: float = 0) -> Batch:
        """Those that fit no known attractor, where they end. They run for `ticks`, if given."""
        if ticks:
            scouts = replace(scouts, t_max=scouts.t0 + ticks * self.clock.tick)
        answer = self.landscape(RUNAWAY).settle(scouts)
        left = (answer["basin"] == 0) & (answer[CAUSE] == Cause.NONE)
        return placed_at(scouts, answer["end"].T).take(left)

    def examine(self, scout: Batch, duration: float, is_brief: bool) -> bool:
        """Add the attractor that a scout is bound for, if it is new. False if there is none."""
        trial = Examination(scout, self.clock, self.sizes, duration)
        state = np.array([scout.given[name][0] for name in scout.model.state])
        for ticks in (trial.ticks, trial.ticks, max(WATCH // 2, 4 * trial.ticks)):
            recent = trial.recent(state, ticks)
            if not np.all(np.abs(recent) < RUNAWAY * self.landscape(RUNAWAY).extent[:, None]):
                return True
            if any(known.stay(recent[:, None])[0] >= known.looks for known in self.found):
                return True
            state = recent[:, -1]
            if cloud := trial.repeating(recent):
                break
        else:
            cloud = trial.extended(state)
        self.extent = np.maximum(self.extent, np.abs(recent).max(axis=1))
        if cloud is None or (is_brief and cloud.kind == "chaotic"):  # it may yet prove transient
            return False
        # A known chaotic attractor has thin fringes, in which the last looks may have lain.
        for known in self.found:
            if np.isfinite(known.distance(cloud.states, known.radius)).mean() > 0.9:
                return True
        attractor = trial.attracting(cloud)
        self.found += [attractor] if attractor else []
        return attractor is not None
