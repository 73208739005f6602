"""Follow starts in legs, each until it stays on one of some known attractors, or escapes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chaoskit.analysis.estimators.attractors import Attractor, Named
from chaoskit.engine.codes import Cause
from chaoskit.expr.graph import named
from chaoskit.results.schema import REMAINDER
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integrate import integrate
from chaoskit.sweep.integration import CAUSE, FAILURE_TIME, SLOWED, Integration
from chaoskit.sweep.task import Arrays
from chaoskit.systems.walls import lengths_at_start

LEG = 32  # looks at the state in one call of the engine
FEWEST_LOOKS = 4 * LEG  # in the run of a free flow
MOST_STEPS = 1e10
WAYPOINTS, SAME_WAY = 96, 0.01  # two runs went the same way if they are this close at each
FINENESS = 64  # looks grow apart, up to this part of the time that has passed
FAR = 1e6  # times the size of the starts and of all bounded motion: beyond it is escape
FAR_AT_FAILURE = 100  # the same, for a run that broke down on its way out
# Steps in a natural time. An escape often gets stiffer without end, as from Rössler's attractor, so
# a run pauses at each of these budgets in turn to see whether it is far out.
BUDGETS = (1e3, 3e4, math.inf)


@dataclass(frozen=True)
class Clock:
    """When to look at the state."""

    tick: float  # the drive's period, one iteration, or a free flow's natural time
    strobed: bool  # only whole ticks will do
    natural_time: float

    def budgeted(self, batch: Batch, end: float, budget: float = BUDGETS[0]) -> Batch:
        """The batch with a limit to its steps, unless it has a lower one."""
        stepping, duration = batch.stepping, end - batch.t0
        steps = budget * (LEG + duration / min(self.natural_time, stepping.dt or math.inf))
        if batch.model.is_map or steps >= (stepping.max_steps or MOST_STEPS):
            return batch
        return replace(batch, stepping=replace(stepping, max_steps=int(steps)))

    def tick_in(self, duration: float) -> float:
        return self.tick if self.strobed else min(self.tick, duration / FEWEST_LOOKS)

    def waypoints(self, t0: float, t_max: float) -> np.ndarray:
        """A few of the looks, spread over all legs."""
        looks = np.unique(np.concatenate([[t0], *self.legs(t0, t_max)]))
        return looks[:: math.ceil(len(looks) / WAYPOINTS)]

    def legs(self, t0: float, t_max: float) -> Iterator[np.ndarray]:
        """The times of each leg's looks. They are the same for every start and tile."""
        tick = self.tick_in(t_max - t0)
        last, done = math.floor((t_max - t0) / tick * (1 + 1e-12)), 0
        while done < last:
            stride = max(1, done // FINENESS)
            looks = (last - done) // stride
            counts = done + stride * np.arange(1, 1 + (looks if looks < 2 * LEG else LEG))
            if looks < 2 * LEG:
                counts[-1] = last
            counts, done = (counts if done else np.append(0, counts)), int(counts[-1])
            yield np.minimum(t0 + tick * counts, t_max)


def placed_at(batch: Batch, states: np.ndarray) -> Batch:
    """The batch's starts with other states (variable, start), but their parameters and walls."""
    model = batch.model
    kept = {*model.parameters, *(f"@{name}{REMAINDER}" for name in model.parameters)}
    given = {name: values for name, values in batch.given.items() if name in kept}
    given |= {name: batch.at_start([named(name)])[0] for name in lengths_at_start(model)}
    return replace(batch, given=given | dict(zip(model.state, states, strict=True)))


def follow(batch: Batch, times: np.ndarray) -> tuple[Integration, np.ndarray]:
    """Run to the last of the times. Also gives the path: variable, start, look."""
    motion = integrate(replace(batch, t_max=float(times[-1])), samples=times)
    return motion, motion.samples[: len(batch.model.state)]


def _continued(batch: Batch, leg: Arrays, time: float) -> Batch:
    """The starts as they are at the end of a leg, to the last digit."""
    later = placed_at(batch, leg["end"].T)
    lows = zip(batch.model.state, leg["low"].T, strict=False)
    given = {**later.given, **{f"@{name}{REMAINDER}": low for name, low in lows}}
    return replace(later, given=given, t0=time)


@dataclass(frozen=True)
class Landscape:
    """The attractors, labelled from 1. Escape has the label after theirs."""

    clock: Clock
    extent: np.ndarray  # of each variable, in the starts and in all bounded motion
    attractors: Sequence[Attractor | Named] = ()
    far: float = FAR

    def settle(self, batch: Batch) -> Arrays:
        """`basin` and `settling_time`; and of each variable its `end`, `reach` and `way`."""
        size, n = batch.size, len(batch.model.state)
        answer: Arrays = {k: np.zeros(size, int) for k in ("basin", CAUSE, SLOWED, "caveats")}
        answer |= {"settling_time": np.full(size, np.inf), FAILURE_TIME: np.full(size, np.nan)}
        answer["end"], answer["reach"] = np.zeros((2, size, n))
        answer["way"] = np.full((size, n, WAYPOINTS), np.nan)
        waypoints = self.clock.waypoints(batch.t0, batch.t_max)
        stays = np.zeros((size, len(self.attractors)), int)
        since, steps = np.zeros(stays.shape), np.zeros(size)
        energy_error, energy_scale = np.zeros(size), np.full(size, 1e-300)
        active, rest = np.arange(size), batch
        for times in self.clock.legs(batch.t0, batch.t_max):
            left = (batch.t_max - np.array([rest.t0, times[-1]])) / (batch.t_max - batch.t0)
            shares = (1 - len(active) / size * left).tolist()
            batch.report(shares[0])
            leg = self._leg(rest.part(*shares), times, BUDGETS)
            goes_on = (leg["stay"] == len(times)) & (stays[active] > 0)
            since[active] = np.where(goes_on, since[active], times[-leg["stay"]])
            stays[active] = leg["stay"] + stays[active] * goes_on
            labels, when = self._outcomes(
                stays[active].T, since[active].T, leg["escape"], times[-1]
            )
            steps[active] += leg["steps"]
            spent = (steps[active] > (batch.stepping.max_steps or np.inf)) & (labels == 0)
            spent &= leg[CAUSE] == Cause.NONE
            leg[CAUSE][spent], leg[FAILURE_TIME][spent] = Cause.MAX_STEPS, times[-1]
            answer["basin"][active], answer["settling_time"][active] = labels, when
            for name in ("end", CAUSE, FAILURE_TIME):
                answer[name][active] = leg[name]
            reach = np.fmax.reduce(np.abs(leg["path"]), axis=2)
            answer["reach"][active] = np.fmax(answer["reach"][active], reach)
            _, slots, looks = np.intersect1d(waypoints, times, return_indices=True)
            answer["way"][np.ix_(active, np.arange(n), slots)] = leg["path"][:, :, looks]
            for name in {SLOWED, "caveats"} & set(leg):
                answer[name][active] |= leg[name]
            # A late leg has little energy left, so its error counts against the whole run's.
            energy_error[active] += leg["energy_drift"] * leg["energy_scale"]
            energy_scale[active] = np.fmax(energy_scale[active], leg["energy_scale"])
            going = (labels == 0) & (leg[CAUSE] == Cause.NONE)
            if not going.any():
                break
            active, rest = active[going], _continued(rest, leg, times[-1]).take(going)
        return answer | {"energy_drift": energy_error / energy_scale}

    def _leg(self, batch: Batch, times: np.ndarray, budgets: Sequence[float]) -> Arrays:
        """What becomes of each start by the last of the times. An escape is no failure."""
        limited = self.clock.budgeted(batch, times[-1], budgets[0])
        motion, path = follow(limited, times)
        n, low = len(path), motion.program.low
        stays = [one.stay_in(motion, path, times) for one in self.attractors]
        leg = motion.common | {
            "stay": np.array(stays, int).reshape(-1, batch.size).T,
            "escape": self._escape_times(motion, path, times),
            "end": motion.final[:n].T,
            "path": path.swapaxes(0, 1),
            "low": motion.final[low : low + n * bool(low)].T,
            "steps": motion.attempts,
            "energy_scale": _energy_scale(motion, times),
        }
        leg = {name: np.array(values) for name, values in leg.items()}
        gone = np.isfinite(leg["escape"])
        for name, clean in {CAUSE: Cause.NONE, FAILURE_TIME: np.nan, SLOWED: False}.items():
            leg[name][gone] = clean
        leg["energy_drift"][gone] = leg["energy_scale"][gone] = 0
        paused = leg[CAUSE] == Cause.MAX_STEPS
        if limited is not batch and paused.any():
            for name, values in self._leg(batch.take(paused), times, budgets[1:]).items():
                leg[name][paused] = values
        return leg

    def same_way(self, batch: Batch, one: Arrays, other: Arrays) -> np.ndarray:
        """Whether two runs of each start stayed together until the first of them had settled."""
        times = self.clock.waypoints(batch.t0, batch.t_max)
        first, second = (run["way"][:, :, : len(times)] for run in (one, other))
        sizes = np.where(np.isinf(self.extent), math.pi, self.extent)[:, None]
        is_out = np.abs(first) > 10 * self.extent[:, None]  # an escape magnifies any gap
        apart = (np.abs(first - second) > SAME_WAY * sizes).any(axis=1) & ~is_out.any(axis=1)
        early = times <= np.minimum(one["settling_time"], other["settling_time"])[:, None]
        return ~(apart & early).any(axis=1)

    def _outcomes(
        self, stays: np.ndarray, since: np.ndarray, escape: np.ndarray, now: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and times, from how long and since when each start is on each attractor."""
        gone = np.isfinite(escape)
        labels = gone * (len(self.attractors) + 1)
        if not self.attractors:
            return labels, escape
        held = stays >= np.array([[one.looks] for one in self.attractors])
        held &= now - since >= np.array([[one.hold] for one in self.attractors])
        if isinstance(self.attractors[0], Named):  # it may name a way out, too
            held |= gone & (stays > 0)
            settled = held.any(axis=0)
        else:  # where two clouds touch, look on
            settled = (held.sum(axis=0) == 1) & ~gone
        began = np.where(held, since, np.inf)
        return (
            np.where(settled, began.argmin(axis=0) + 1, labels),
            np.where(settled, np.minimum(began.min(axis=0), escape), escape),
        )

    def _escape_times(self, motion: Integration, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        """A start near the origin that leaves the domain of a function has failed, not escaped."""
        outside = (np.abs(path) > self.far * self.extent[:, None, None]).any(axis=0)
        reach = np.fmax.reduce(np.abs(motion.final[: len(path)]) / self.extent[:, None])
        failed = motion.common[CAUSE] != Cause.NONE
        gone = np.where(failed, (reach > FAR_AT_FAILURE) | outside.any(axis=1), outside[:, -1])
        first = np.where(outside.any(axis=1), times[outside.argmax(axis=1)], np.nan)
        return np.where(gone, np.fmin(first, motion.common[FAILURE_TIME]), np.inf)


def _energy_scale(motion: Integration, times: np.ndarray) -> np.ndarray:
    """What the leg's `energy_drift` is relative to, as far as the looks show it."""
    model = motion.batch.model
    if model.energy is None:
        return np.zeros(motion.batch.size)
    first = np.abs(motion.batch.at_start([model.kinetic, model.energy_scale])).max(axis=0)
    later = motion.observe({"scale": model.energy_scale}, motion.samples, times)["scale"]
    return np.fmax(first, np.fmax.reduce(later, axis=1))
