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
from chaoskit.analysis.estimators.settling import FAR, LEG, Clock, Landscape, follow
from chaoskit.engine.codes import Cause
from chaoskit.expr.graph import TIME, Node, evaluate, named
from chaoskit.starts.space import Space
from chaoskit.sweep.batch import Batch, placed_at
from chaoskit.sweep.integration import CAUSE
from chaoskit.sweep.settings import Physics
from chaoskit.sweep.task import Arrays
from chaoskit.systems.reverse import mirrored

FIRST_LOOK, SCOUTS, MOST_DRAWN = 128, 4096, 2**20
MOST_REFUSED = 6  # in a look. In a conservative system every scout would be.
MOST_EXAMINED = 200
RUNAWAY = 1e60  # times the size of the starts: no bounded motion is looked for beyond it
PROBES, TRIAL_STEPS = 32, 2000
CAUTION = 3  # a condition must hold this many times longer than any scout's held in passing
LOST = 0.25  # of a refusal: a scout that runs away or breaks down while it is examined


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


def typical_scales(scouts: Batch) -> tuple[np.ndarray, float]:
    """The size of each variable, and the natural time.

    The equations do not know of walls: a ball would seem to fall for the whole run. A few steps of
    the real motion then set a limit to both.
    """
    model, (each, times) = scouts.model, scouts.scales()
    sizes, time = np.median(each, axis=1), 1.0 if model.is_map else float(np.median(times))
    if not model.gaps:
        return sizes, time
    spans = (scouts.t_max - scouts.t0) * np.append(0, np.geomspace(1e-12, 1, 160))
    trial = replace(scouts, stepping=replace(scouts.stepping, max_steps=TRIAL_STEPS))
    path = follow(trial, np.unique(scouts.t0 + spans))[1]
    spans = np.unique(scouts.t0 + spans) - scouts.t0
    reach = np.fmax.reduce(np.abs(path), axis=(1, 2))
    changes = np.nan_to_num(np.abs(path - path[..., :1]))
    has_moved = (changes > changes.max(axis=2, keepdims=True) / 2).any(axis=0)
    if has_moved.any():
        first = spans[has_moved[has_moved.any(axis=1)].argmax(axis=1)]
        time = min(time, float(np.median(first)))
    return np.where(reach > 1e-9 * sizes, np.minimum(sizes, reach), sizes), time


def clock_of(scouts: Batch, period: Node | None, is_named: bool) -> Clock:
    """When to look. A drive that does not have this period is refused."""
    model, duration = scouts.model, scouts.t_max - scouts.t0
    few = scouts.take(np.arange(min(scouts.size, FIRST_LOOK)))
    times = scouts.t0 + duration * np.random.default_rng(0).random((PROBES, 1))
    times = np.floor(times) if model.is_map else times
    sizes, natural_time = typical_scales(few)
    # Off the starts, at which a drive that multiplies a variable may happen to vanish.
    state = {k: few.values[k] + 0.01 * size for k, size in zip(model.state, sizes, strict=True)}

    def at(when: np.ndarray) -> np.ndarray:
        values = evaluate(model.timed_laws, few.values | state | {TIME.value: when})
        return np.reshape(
            [x + np.zeros((PROBES, few.size)) for x in values], (-1, PROBES, few.size)
        )

    now = at(times)
    swing = np.nan_to_num(np.ptp(now, axis=1, keepdims=True))
    if period is None and swing.any() and not is_named:
        raise ValueError(
            f'{model.name} is driven: give the drive\'s period, as "2*pi/3" for cos(3*t), '
            "or else name the attractors"
        )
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


def _longest_visit(holds: np.ndarray) -> int:
    """The most looks in a row (start, look) at which a condition held, only to fail later."""
    looks = np.arange(holds.shape[1])
    streaks = looks - np.maximum.accumulate(np.where(holds, -1, looks), axis=1)
    return int(streaks[:, :-1][~holds[:, 1:]].max(initial=0))


class _Survey:
    def __init__(self, scouts: Batch, clock: Clock) -> None:
        self.scouts, self.clock, model = scouts, clock, scouts.model
        self.first = scouts.take(np.arange(min(scouts.size, FIRST_LOOK)))
        self.sizes = typical_scales(self.first)[0]
        self.angles = np.isin(model.state, model.angles)
        # Of the starts, and of all the motion that was seen to stay bounded.
        starts = np.abs(scouts.at_start([named(name) for name in model.state]))
        self.extent = np.maximum(self.sizes, starts.max(axis=1))
        self.found: list[Attractor] = []

    def landscape(self, far: float) -> Landscape:
        return Landscape(self.clock, np.where(self.angles, np.inf, self.extent), self.found, far)

    def reach(self, answer: Arrays, bounded: np.ndarray) -> None:
        self.extent = np.maximum(self.extent, answer["reach"][bounded].max(axis=0, initial=0))

    def of_named(self, given: Sequence[Named]) -> Landscape:
        """Learn how long each condition can hold in passing, and how far bounded motion goes."""
        first, clock = self.first, self.clock
        tick = clock.tick_in(duration := first.t_max - first.t0)
        looks = min(duration // tick, RECENT if first.model.gaps else WATCH)
        times = first.t0 + tick * np.arange(looks + 1)
        motion, path = follow(clock.budgeted(first, times[-1]), times)
        passing = [tick * _longest_visit(one.holds(motion, path, times)) for one in given]
        given = [
            replace(one, hold=min(CAUTION * time, (duration + time) / 2))
            for one, time in zip(given, passing, strict=True)
        ]
        answer = replace(self.landscape(RUNAWAY), attractors=given).settle(first)
        labels, times = answer["basin"], first.t0 + clock.tick * np.arange(1.0, RECENT + 1)
        later = follow(clock.budgeted(placed_at(first, answer["end"].T), times[-1]), times)[1]
        early, late = (half.max(axis=2) for half in np.split(np.abs(later), 2, axis=2))
        bounded = (late <= 2 * np.maximum(early, self.extent[:, None]))[~self.angles].all(axis=0)
        bounded &= (answer[CAUSE] == Cause.NONE) & (labels <= len(given))
        self.extent = np.maximum(self.extent, late[:, bounded].max(axis=1, initial=0))
        self.reach(answer, bounded)
        given = [
            replace(one, states=later[:, bounded & (labels == k), -1])
            for k, one in enumerate(given, 1)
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
        if self.found:  # from beside a saddle, the way to an attractor dwarfs the starts
            answer = self.landscape(RUNAWAY).settle(self.first)
            self.reach(answer, (answer["basin"] > 0) & (answer["basin"] <= len(self.found)))

        def place(attractor: Attractor) -> list[float]:
            centre = attractor.placed(attractor.states).mean(axis=0)
            scale = (attractor.sizes / self.extent)[~self.angles]
            centre[: len(scale)] *= scale
            return np.round(centre, 3).tolist()

        self.found.sort(key=place)
        return self.landscape(FAR)

    def look(self, scouts: Batch, is_brief: bool = False) -> bool:
        """Examine where the scouts end. Gives whether any of them has an outcome."""
        ends, refused = self.unsettled(scouts), 0.0
        has_outcome = ends.size < scouts.size
        duration = scouts.t_max - scouts.t0
        if self.found and ends.size:  # most are only late
            ends = self.unsettled(ends, max(RECENT, duration / self.clock.tick))
        for _ in range(MOST_EXAMINED):
            if not ends.size or refused >= (1 if is_brief else MOST_REFUSED):
                break
            one, ends = ends.take(np.arange(1)), ends.take(np.arange(1, ends.size))
            known = len(self.found)
            refused += self.examine(one, duration, is_brief)
            if len(self.found) > known and ends.size:
                ends = self.unsettled(ends, ticks=RECENT)
        return bool(self.found) or has_outcome

    def unsettled(self, scouts: Batch, ticks: float = 0) -> Batch:
        """Those that fit no known attractor, where they end. They run for `ticks`, if given."""
        if ticks:
            scouts = replace(scouts, t_max=scouts.t0 + ticks * self.clock.tick)
        answer = self.landscape(RUNAWAY).settle(scouts)
        left = (answer["basin"] == 0) & (answer[CAUSE] == Cause.NONE)
        return placed_at(scouts, answer["end"].T).take(left)

    def examine(self, scout: Batch, duration: float, is_brief: bool) -> float:
        """Add the attractor that a scout is bound for, if it is new. Gives 1 if there is none."""
        trial = Examination(scout, self.clock, self.sizes, duration)
        state = np.array([scout.given[name][0] for name in scout.model.state])
        longest = max(WATCH // 2, 4 * trial.ticks)
        for ticks in (trial.ticks, trial.ticks, longest):
            recent = trial.recent(state, ticks)
            if not np.all(np.abs(recent) < RUNAWAY * self.landscape(RUNAWAY).extent[:, None]):
                return LOST
            if any(known.stay(recent[:, None])[0] >= known.looks for known in self.found):
                return 0
            state = recent[:, -1]
            if cloud := trial.repeating(recent, is_last=ticks == longest) or trial.resting(recent):
                break
        else:
            cloud = trial.extended(state)
        self.extent = np.maximum(self.extent, np.abs(recent).max(axis=1))
        if cloud is None or (is_brief and cloud.kind == "chaotic"):  # it may yet prove transient
            return 1
        # A known chaotic attractor has thin fringes, in which the last looks may have lain.
        for known in self.found:
            if np.isfinite(known.distance(cloud.states, known.radius)).mean() > 0.9:
                return 0
        attractor = trial.attracting(cloud)
        if attractor:
            self.found.append(attractor)
            self.extent = np.maximum(self.extent, attractor.sizes)
        return float(attractor is None)
