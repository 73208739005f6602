"""Closes many orbits at once, by single shooting with a damped Newton's method.

The unknowns are a point and, for a free flow, the period. The equations ask the point to return,
to move only across the flow, and to keep its energy if that is conserved. They are solved by least
squares, so that a family of orbits, whose matrix is singular, gives a member near the guess.
A flow's guess that fails gets a second try, from where its own path comes nearest to closing.
"""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from chaoskit.analysis.estimators.derivatives import differentiate
from chaoskit.engine.codes import Cause
from chaoskit.expr.calculus import gradient
from chaoskit.expr.graph import named
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.integration import CAUSE
from chaoskit.sweep.requests import Reduction
from chaoskit.sweep.task import Arrays
from chaoskit.systems.walls import lengths_at_start

MOST_SHOTS, LEAST_DAMPING = 80, 1e-3
# A guess that fails is followed for so many strides. A stride is a period of the drive, or a part
# of a free flow's guessed period, and then a return may take any of these numbers of strides.
STRIDES, PARTS, RETURNS = 80, 16, range(12, 23)
LONGEST_MOVE, LONGEST_STRETCH = 0.5, 0.25  # in one step: of the orbit's size, and of the period
CLOSED, SINGULAR = 1000, 100  # in tolerances of the integration
MOSTLY = 0.7  # the cosine between a miss and the path, above which it lies along it
LOOSEST = 1e-3  # of its size: an orbit that misses by more is open, whatever the tolerance
SHRUNK = 1e-4  # of the guess's size or period: a free orbit this small has collapsed
AT_REST = 1e-12  # natural sizes


class Shot(NamedTuple):
    """One period from each of some points. Starts come first, and lengths are in natural sizes."""

    miss: np.ndarray  # by equation
    slopes: np.ndarray  # by equation and unknown. The last unknown is the period's logarithm.
    monodromy: np.ndarray
    extent: np.ndarray  # of the path; for a map, of the point
    common: Arrays


class Orbits(NamedTuple):
    points: np.ndarray  # start, variable of the state
    periods: np.ndarray
    monodromy: np.ndarray  # in natural sizes
    converged: np.ndarray
    common: Arrays


def moved_to(batch: Batch, points: np.ndarray, periods: np.ndarray) -> Batch:
    """The same systems from other states. Such a run is too short to need checkpoints."""
    model = batch.model
    given = {name: values for name, values in batch.given.items() if name in model.parameters}
    given |= {name: batch.at_start([named(name)])[0] for name in lengths_at_start(model)}
    given |= dict(zip(model.state, points.T, strict=True))
    return replace(batch, given=given, t_max=batch.t0 + periods, checkpointers=None)


def norm(vectors: np.ndarray) -> np.ndarray:
    """Summed in one order, so that its bits do not depend on the number of starts."""
    return np.sqrt(sum(part * part for part in vectors.T))


def wrapped(batch: Batch, differences: np.ndarray) -> np.ndarray:
    """Differences of states, without the whole turns of their angles."""
    is_angle = np.isin(batch.model.state, batch.model.angles)
    return differences - is_angle * math.tau * np.round(differences / math.tau)


def _update(old: Shot | Orbits, places: np.ndarray, new: Shot | Orbits, taken: np.ndarray) -> None:
    """Put the `taken` starts of `new` in their `places` in `old`."""
    pairs = [*zip(old[:-1], new[:-1], strict=True)]
    for kept, found in pairs + [(old.common[name], new.common[name]) for name in new.common]:
        kept[places[taken]] = found[taken]


@dataclass
class Shooting:
    guesses: Batch  # each ends after its period
    periods: np.ndarray
    is_free: np.ndarray  # whether the period is an unknown
    keeps_energy: np.ndarray
    shots: int = 0

    def __post_init__(self) -> None:
        batch = self.guesses
        self.sizes = np.ascontiguousarray(batch.scales()[0].T)
        self.noise = 1e-13 if batch.model.is_map else max(batch.stepping.tol or 1e-10, 1e-13)
        self.closed = min(CLOSED * self.noise, LOOSEST)

    def solve(self) -> Orbits:
        batch, everyone = self.guesses, np.arange(self.guesses.size)
        points = np.transpose(batch.at_start([named(name) for name in batch.model.state]))
        orbits = self._close(everyone, points.copy(), self.periods, may_rest=~self.is_free)
        which = everyone[~orbits.converged & (orbits.common[CAUSE] == Cause.NONE)]
        if len(which) and not batch.model.is_map:
            again = self._close(which, *self._nearest_return(which, points[which]))
            _update(orbits, which, again, again.converged)
        return orbits

    def _close(
        self, which: np.ndarray, points: np.ndarray, first: np.ndarray, may_rest: Any = False
    ) -> Orbits:
        """Newton's method for some starts, from these points and these first periods."""
        n, is_free, sizes = points.shape[1], self.is_free[which], self.sizes[which]
        periods, damping = first.copy(), np.ones(len(which))
        best = self._shoot(which, points, periods)
        # A guess that is placed on an equilibrium of a driven flow has not collapsed onto it.
        placed = may_rest & (best.extent < AT_REST) & (norm(best.miss) < AT_REST)
        smallest = np.maximum(SHRUNK * best.extent * is_free, AT_REST)
        converged = placed.copy()

        active = np.flatnonzero(np.isfinite(norm(best.miss)) & ~placed)
        for _ in range(MOST_SHOTS):
            steps, is_closed = self._newton(best, active, which[active])
            is_orbit = best.extent[active] > smallest[active]
            is_orbit &= periods[active] > SHRUNK * first[active]
            # An orbit that has closed gets one more step, which gives it the remaining digits.
            going = is_orbit & ~converged[active] & (damping[active] > LEAST_DAMPING)
            converged[active] = is_orbit & is_closed
            active = active[going]
            if not len(active):
                break
            steps = steps[going] * damping[active, None]
            tried = points[active] + steps[:, :n] * sizes[active]
            lasting = periods[active] * (1 + steps[:, n] * is_free[active])
            shot = self._shoot(which[active], tried, lasting)

            better = norm(shot.miss) < norm(best.miss[active])
            points[active[better]], periods[active[better]] = tried[better], lasting[better]
            _update(best, active, shot, better)
            damping[active] = np.minimum(damping[active] * np.where(better, 2, 0.5), 1)
        return Orbits(points, periods, best.monodromy, converged, best.common)

    def _nearest_return(
        self, which: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Second guesses: the point of each path that comes back nearest, and after how long."""
        is_free, sizes = self.is_free[which], self.sizes[which]
        stride, path = self.periods[which] / np.where(is_free, PARTS, 1), [points]
        for _ in range(STRIDES):
            moves = self._shoot(which, path[-1], stride).miss[:, : sizes.shape[1]] * sizes
            path.append(points + wrapped(self.guesses, path[-1] + moves - points))

        def distance(a: int, b: int) -> np.ndarray:
            return norm(wrapped(self.guesses, path[a] - path[b]) / sizes)

        # A free path that leaves an equilibrium may find an orbit, but not one near the guess.
        reach = 2 * np.max([distance(0, i) for i in range(PARTS + 1)], axis=0)
        nearest, periods, least = points.copy(), self.periods[which], np.full(len(which), np.inf)
        for begin, lag in itertools.product(range(STRIDES), (1, *RETURNS)):
            if begin + lag <= STRIDES:
                miss = distance(begin, begin + lag)
                better = (miss < least) & (is_free == (lag > 1))
                better &= ~is_free | (distance(0, begin) <= reach)
                nearest[better], least[better] = path[begin][better], miss[better]
                periods[better] = lag * stride[better]
        return nearest, periods

    def _newton(
        self, shot: Shot, rows: np.ndarray, which: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next steps, and whether the orbits are closed already.

        Both go by the size of the orbit itself. Near an equilibrium, or with a period near 0, the
        miss is small too, but no smaller than the orbit.
        """
        miss, slopes, extent = shot.miss[rows], shot.slopes[rows], shot.extent[rows]
        # The response to a drive may be far larger than the path from a guess.
        reach = np.where(self.is_free[which], extent + 1e-300, np.maximum(extent, 1))
        slopes[:, :, -1] /= reach[:, None]
        cutoff = min(SINGULAR * self.noise, 1e-6)
        inverse = np.linalg.pinv(np.nan_to_num(slopes, posinf=0, neginf=0), rcond=cutoff)
        steps = -functools.reduce(np.add, (inverse * miss[:, None]).T).T
        is_closed = np.maximum(norm(miss), norm(steps)) < self.closed * extent
        # A miss along the path is mended by the period alone. Else the point would slide down a
        # family of orbits, as any conserved quantity makes one, and end on its equilibrium.
        speed = norm(slopes[:, :, -1])
        along = sum((slopes[:, :, -1] * miss).T) / speed
        is_late = (np.abs(along) > MOSTLY * norm(miss)) & ~is_closed
        steps[is_late, :-1], steps[is_late, -1] = 0, (-along / speed)[is_late]
        steps[:, -1] /= reach

        is_angle = np.isin(self.guesses.model.state, self.guesses.model.angles)
        turn = norm(steps[:, :-1] * self.sizes[which] * is_angle)  # at most a radian
        move, stretch = norm(steps[:, :-1]) / reach, np.abs(steps[:, -1])
        excess = np.max([turn, move / LONGEST_MOVE, stretch / LONGEST_STRETCH], axis=0)
        return steps / np.maximum(excess, 1)[:, None], is_closed

    def _shoot(self, which: np.ndarray, points: np.ndarray, periods: np.ndarray) -> Shot:
        """The miss is NaN for a point that the system does not allow, or whose run fails."""
        self.shots += 1
        share = self.shots / (self.shots + MOST_SHOTS / 4)  # how many more it takes is not known
        guesses, sizes = self.guesses.take(which).part(share, share), self.sizes[which]
        model, n = guesses.model, len(guesses.model.state)
        state = [named(name) for name in model.state]
        valid = moved_to(guesses, points, periods).valid()
        points = np.where(valid[:, None], points, np.transpose(guesses.at_start(state)))
        batch = moved_to(guesses, points, periods)
        batch.report(0)
        ends = [] if model.is_map else [Reduction(k, x) for k in ("max", "min") for x in state]
        found = differentiate(batch, model.state, model.state, ends)
        motion = found.motion

        miss, slopes = np.zeros((len(which), n + 2)), np.zeros((len(which), n + 2, n + 1))
        miss[:, :n] = wrapped(batch, motion.final[:n].T - points) / sizes
        monodromy = found.matrices * (sizes[:, None, :] / sizes[:, :, None])
        slopes[:, :n, :n] = monodromy - np.eye(n)
        if model.is_map:
            extent = np.maximum(norm(points / sizes), 1)
        else:
            highest, lowest = np.reshape([motion.reduced(end) for end in ends], (2, n, -1))
            extent = norm((np.maximum(highest.T, points) - np.minimum(lowest.T, points)) / sizes)
        if (free := self.is_free[which]).any():
            rates = dict(zip(model.state, model.rates, strict=True))
            arriving = np.transpose([*motion.observe(rates, motion.final, batch.t_max).values()])
            leaving = np.transpose(batch.at_start(model.rates)) / sizes
            slopes[free, :n, n] = (arriving * periods[:, None] / sizes)[free]
            slopes[free, n, :n] = (leaving / (norm(leaving)[:, None] + 1e-300))[free]
        if model.checked_energy is not None and (held := self.keeps_energy[which]).any():
            energy, *uphill = batch.at_start(
                [model.checked_energy, *gradient(model.checked_energy, model.state)]
            )
            normal = np.transpose(uphill) * sizes
            steepness = norm(normal) + 1e-300
            gain = energy - guesses.at_start([model.checked_energy])[0]
            miss[held, n + 1] = (gain / steepness)[held]
            slopes[held, n + 1, :n] = (normal / steepness[:, None])[held]
        is_sound = (motion.common[CAUSE] == Cause.NONE) & np.isfinite(slopes).all(axis=(1, 2))
        miss[~(valid & is_sound)] = np.nan
        return Shot(miss, slopes, monodromy, extent, motion.common)
