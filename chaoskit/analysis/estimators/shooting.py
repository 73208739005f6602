"""Closes many orbits at once, by single shooting with a damped Newton's method.

The unknowns are a point and, for a free flow, the period. The equations ask the point to return,
to move only across the flow, and to keep its energy if that is conserved. They are solved by least
squares, so that a family of orbits, whose matrix is singular, gives a member near the guess.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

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
LONGEST_MOVE, LONGEST_STRETCH = 0.5, 0.25  # in one step: of the orbit's size, and of the period
CLOSED, SINGULAR = 1000, 100  # in tolerances of the integration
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


@dataclass
class Shooting:
    guesses: Batch  # each ends after its period
    periods: np.ndarray
    is_free: np.ndarray  # whether the period is an unknown
    keeps_energy: np.ndarray

    def __post_init__(self) -> None:
        batch = self.guesses
        self.sizes = np.ascontiguousarray(batch.scales()[0].T)
        self.noise = 1e-13 if batch.model.is_map else max(batch.stepping.tol or 1e-10, 1e-13)
        self.closed = min(CLOSED * self.noise, LOOSEST)

    def solve(self) -> Orbits:
        batch, n = self.guesses, len(self.guesses.model.state)
        points = np.transpose(batch.at_start([named(name) for name in batch.model.state])).copy()
        periods, damping = self.periods.copy(), np.ones(batch.size)
        best = self._shoot(np.arange(batch.size), points, periods, 0.0)
        first_extent, converged = best.extent.copy(), np.zeros(batch.size, bool)
        # A guess that is placed on an equilibrium of a driven flow has not collapsed onto it.
        placed = ~self.is_free & (first_extent < AT_REST) & (norm(best.miss) < AT_REST)
        smallest = np.where(self.is_free, SHRUNK, AT_REST) * first_extent
        smallest = np.where(batch.model.is_map, 0, smallest)

        active = np.flatnonzero(np.isfinite(norm(best.miss)) & ~placed)
        for count in range(1, MOST_SHOTS):
            steps, is_closed = self._newton(best, active)
            has_collapsed = ~(best.extent[active] > smallest[active])
            has_collapsed |= periods[active] < SHRUNK * self.periods[active]
            # An orbit that has closed gets one more step, which gives it the remaining digits.
            going = ~(converged[active] | has_collapsed | (damping[active] < LEAST_DAMPING))
            converged[active] = is_closed & ~has_collapsed
            active, steps = active[going], steps[going] * damping[active[going], None]
            if not len(active):
                break
            tried = points[active] + steps[:, :n] * self.sizes[active]
            lasting = periods[active] * (1 + steps[:, n] * self.is_free[active])
            shot = self._shoot(active, tried, lasting, count / MOST_SHOTS)

            better = norm(shot.miss) < norm(best.miss[active])
            kept = active[better]
            points[kept], periods[kept] = tried[better], lasting[better]
            for old, new in zip(best[:-1], shot[:-1], strict=True):
                old[kept] = new[better]
            for name, values in shot.common.items():
                best.common[name][kept] = values[better]
            damping[active] = np.minimum(damping[active] * np.where(better, 2, 0.5), 1)
        return Orbits(points, periods, best.monodromy, converged | placed, best.common)

    def _newton(self, shot: Shot, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next steps, and whether the orbits are closed already.

        Both go by the size of the orbit itself. Near an equilibrium, or with a period near 0, the
        miss is small too, but no smaller than the orbit.
        """
        miss, slopes, extent = shot.miss[which], shot.slopes[which], shot.extent[which]
        # The response to a drive may be far larger than the path from a guess.
        reach = np.where(self.is_free[which], extent + 1e-300, np.maximum(extent, 1))
        slopes[:, :, -1] /= reach[:, None]
        cutoff = min(SINGULAR * self.noise, 1e-6)
        inverse = np.linalg.pinv(np.nan_to_num(slopes, posinf=0, neginf=0), rcond=cutoff)
        steps = -sum(inverse[:, :, i] * miss[:, i, None] for i in range(miss.shape[1]))
        is_closed = np.maximum(norm(miss), norm(steps)) < self.closed * extent
        steps[:, -1] /= reach

        is_angle = np.isin(self.guesses.model.state, self.guesses.model.angles)
        turn = norm(steps[:, :-1] * self.sizes[which] * is_angle)  # at most a radian
        move, stretch = norm(steps[:, :-1]) / reach, np.abs(steps[:, -1])
        excess = np.max([turn, move / LONGEST_MOVE, stretch / LONGEST_STRETCH], axis=0)
        return steps / np.maximum(excess, 1)[:, None], is_closed

    def _shoot(
        self, which: np.ndarray, points: np.ndarray, periods: np.ndarray, share: float
    ) -> Shot:
        """The miss is NaN for a point that the system does not allow, or whose run fails."""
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
