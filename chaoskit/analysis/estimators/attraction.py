"""Is the set that a trajectory ends on an attractor? Kick it, and see whether it comes back.

A saddle fails since the kicks grow, and a conservative orbit or one of a continuum of rest points
since they stay. A chaotic set is too coarsely sampled to show a small kick fading. It must instead
contract volumes, look the same early and late, and keep the trajectories that begin on it.
"""

import math
from dataclasses import replace

import numpy as np

from chaoskit.analysis.estimators.attractors import Attractor
from chaoskit.analysis.estimators.settling import Clock, follow, placed_at
from chaoskit.expr.calculus import gradient
from chaoskit.expr.graph import TIME, evaluate
from chaoskit.sweep.batch import Batch
from chaoskit.sweep.stepping import DEFAULT_TOL

# Distances are in the sizes of the variables, and times in ticks.
RECENT = 256  # looks in which a period is sought
CLOUD, WATCH = 2**14, 2**12  # the points of an extended set, and the least time that they span
SAME_POINT, SAME_ORBIT = 1e-8, 1e-5
KICKS = 10 ** np.arange(-8, -0.4, 0.5)
LARGEST_FOR_POINTS = 0.04
DIRECTIONS = 16
HOP = 1e-3
TWIN, PARTED = 1e-9, 1e-4  # parted by so little, since chaos may come in narrow bands
SMALL_KICK = 1e-6
LOOKS_AT_POINTS, LOOKS_AT_CURVES, LOOKS_AT_CHAOS = 3, 8, 32
LEAST_CONTRACTION = 10  # e-folds of volume while the set is watched


class Examination:
    """Puts one state on trial. `scout` is a batch of one start, for its parameters."""

    def __init__(self, scout: Batch, clock: Clock, sizes: np.ndarray, duration: float) -> None:
        if scout.stepping.extended:  # an attractor does not depend on the last digits
            scout = replace(scout, stepping=replace(scout.stepping, tol=DEFAULT_TOL))
        self.scout, self.clock, self.sizes = scout, clock, sizes
        self.angles = np.isin(scout.model.state, scout.model.angles)
        self.ticks = max(RECENT, math.ceil(duration / clock.tick))
        self.looks_at_chaos = int(
            np.clip(duration / clock.tick / 3, LOOKS_AT_CURVES, LOOKS_AT_CHAOS)
        )
        self.random = np.random.default_rng(1963)
        self.noise = 10 * max(scout.stepping.tol or 0, DEFAULT_TOL)

    def path(self, states: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """From states (variable, start). The drive is periodic, so each run may begin at t0."""
        times = self.scout.t0 + self.clock.tick * ticks
        return follow(self.clock.budgeted(self._batch(states), times[-1]), times)[1]

    def _batch(self, states: np.ndarray) -> Batch:
        return placed_at(self.scout.take(np.zeros(states.shape[1], int)), states)

    def recent(self, state: np.ndarray, ticks: int) -> np.ndarray:
        """The last looks of a run of this length: variable, look."""
        stride = 1 if self.clock.strobed else ticks // (2 * RECENT) + 1
        return self.path(state[:, None], ticks + stride * np.arange(RECENT))[:, 0]

    def cloud(self, states: np.ndarray, kind: str = "") -> Attractor:
        own = self.sizes  # with walls, the equations alone give no sizes
        if not self.scout.model.gaps:
            own = self._batch(states[:, -1:]).scales()[0][:, 0]
        sizes = np.max([self.sizes, own, np.abs(states).max(axis=1)], axis=0)
        return Attractor(kind, states, np.where(self.angles, 1.0, sizes), self.angles)

    def repeating(self, recent: np.ndarray, is_last: bool) -> Attractor | None:
        """The fixed point or periodic orbit that some looks in a row show, if they show one.

        At rest the steps grow until they are barely stable, and the state jitters by far more than
        the tolerance. The last attempt allows for that, which would otherwise pass for chaos.
        """
        cloud = self.cloud(recent)
        points = cloud.placed(recent)[::-1]
        periods = np.arange(1, RECENT // 2 + 1 if self.clock.strobed else 2)
        misfit = np.array([np.abs(points - points[np.arange(RECENT) % p]).max() for p in periods])
        jitter = min(1e4 * self.noise, 1e-3) * (is_last and not self.clock.strobed)
        close = misfit <= max(SAME_POINT, 10 * self.noise, jitter)
        if not close.any():
            return None
        # An orbit that is approached from alternate sides first seems to have twice its period.
        period = int(periods[(misfit <= SAME_ORBIT) | close][0])
        is_driven = self.clock.strobed and not self.scout.model.is_map
        kind = f"period-{period} orbit" if period > 1 or is_driven else "fixed point"
        scatter = 3 * float(misfit[period - 1])
        states = recent[:, -period:]
        if not self.clock.strobed:
            states = np.median(recent[:, -RECENT // 4 :], axis=1, keepdims=True)
        states = np.where(np.abs(states) < 1e-10 * cloud.sizes[:, None], 0.0, states)
        return Attractor(kind, states, cloud.sizes, self.angles, scatter, LOOKS_AT_POINTS)

    def resting(self, recent: np.ndarray) -> Attractor | None:
        """The fixed point of a body that lies on a wall, which it does in a train of tiny hops."""
        model, cloud = self.scout.model, self.cloud(recent)
        late = recent[:, RECENT // 2 :]
        moves, ranges = np.isin(model.state, model.momenta), np.ptp(late, axis=1)
        if not (model.gaps and moves.any()):
            return None
        shift, hop = ((ranges / cloud.sizes)[part].max() for part in (~moves, moves))
        if not (shift < HOP and hop > 10 * shift):  # a hop's speed is the root of its height
            return None
        sizes = np.maximum(cloud.sizes, moves * ranges / HOP)
        middle = (late.min(axis=1) + ranges / 2)[:, None]
        return Attractor("fixed point", middle, sizes, self.angles, 2 * HOP, LOOKS_AT_POINTS)

    def extended(self, state: np.ndarray) -> Attractor | None:
        """The cycle, torus or chaotic set that a state lies on, if it keeps coming back to it."""
        length = max(WATCH, 4 * self.ticks)
        if self.clock.strobed:
            length = max(length, CLOUD if self.scout.model.is_map else WATCH)
            size = min(length, 4 * CLOUD if self.scout.model.is_map else CLOUD)
            ticks = 1.0 + np.sort(self.random.choice(length, size, replace=False))
        else:  # even times could keep step with a cycle
            ticks = np.sort(self.random.uniform(0, length, CLOUD))
        twin = self._kicked(self.cloud(state[:, None]), np.full(DIRECTIONS, TWIN))[0][:, :1]
        both = self.path(np.column_stack([state, twin]), ticks)
        if not np.isfinite(both).all():
            return None
        cloud = self.cloud(both[:, 0])
        points = cloud.placed(both)
        width = np.linalg.norm(np.ptp(points[0], axis=0))
        early, late = np.array_split(points[0], 2)
        spreads = np.linalg.norm([early.std(axis=0), late.std(axis=0)], axis=1)
        drift = np.linalg.norm(early.mean(axis=0) - late.mean(axis=0))
        if not (np.ptp(spreads) < 0.2 * spreads.max() and drift < 0.5 * spreads.max()):
            return None

        # How far the later motion strays from the earlier tells how fine the cloud is.
        first, second = np.array_split(cloud.states, 2, axis=1)
        gaps = replace(cloud, states=first).distance(second)
        parted = min(max(PARTED, 1e4 * self.noise), 0.05 * width)
        # A free flow in a plane has only cycles (Poincaré–Bendixson), however jerky they are.
        is_plane = len(state) <= 2 and not (self.clock.strobed or self.angles.all())
        if not is_plane and np.linalg.norm(points[0] - points[-1], axis=-1).max() > parted:
            rows = gaps[: len(gaps) // LOOKS_AT_CHAOS * LOOKS_AT_CHAOS].reshape(-1, LOOKS_AT_CHAOS)
            radius = max(float(np.quantile(rows.max(axis=1), 0.9)), self.noise)
            if not self._contraction(cloud.states) * length > LEAST_CONTRACTION:
                return None
            return replace(cloud, kind="chaotic", radius=radius, looks=self.looks_at_chaos)
        # With 16 times fewer points the gaps are 16 times wider on a curve, and 4 on a surface.
        few = self.random.choice(first, first.shape[1] // 16, replace=False, axis=1)
        is_curve = np.median(replace(cloud, states=few).distance(second)) > 8 * np.median(gaps)
        is_cycle = is_plane or np.median(gaps) < SAME_POINT or (is_curve and not self.clock.strobed)
        radius = float(np.quantile(gaps, 0.99))
        kind = "cycle" if is_cycle else "torus"
        return replace(cloud, kind=kind, radius=radius, looks=LOOKS_AT_CURVES)

    def _contraction(self, states: np.ndarray) -> float:
        """The mean e-folds in a tick by which volumes shrink."""
        model, values = self.scout.model, self.scout.values
        if model.gaps and np.all(evaluate([model.restitution], values)[0] < 1):
            return math.inf  # each impact shrinks them
        n, states = len(states), states[:, :: 1 + states.shape[1] // WATCH]
        times = np.full(states.shape[1], float(self.scout.t0))
        if self.clock.strobed:  # the mean must take in every phase of the drive
            phases = np.arange(1.0, 17) / 16 * self.clock.tick
            phases = np.arange(1.0, self.clock.tick + 1) if model.is_map else phases
            states = follow(self._batch(states), self.scout.t0 + phases)[1].reshape(n, -1)
            times = np.add.outer(times, phases).ravel()
        at = values | dict(zip(model.state, states, strict=True)) | {TIME.value: times}
        slopes = [gradient(rate, model.state) for rate in model.rates]
        if model.is_map:
            entries = evaluate([slope for row in slopes for slope in row], at)
            jacobians = np.array(np.broadcast_arrays(times, *entries)[1:]).T.reshape(-1, n, n)
            if n == 1:  # a map of a line attracts by folding it
                return math.inf
            growth = np.linalg.slogdet(jacobians)[1]
        else:
            growth = sum(evaluate([row[i] for i, row in enumerate(slopes)], at), 0 * times)
        # A conservative flow in odd coordinates has a divergence whose mean only tends to zero.
        doubt = 5 * np.std(growth) / math.sqrt(len(times)) if np.isfinite(growth).all() else 0
        return float(-(np.mean(growth) + doubt) * self.clock.tick)

    def _kicked(self, cloud: Attractor, kicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """States at these distances from points of the cloud, but none inside a wall."""
        directions = self.random.standard_normal((len(cloud.sizes), len(kicks)))
        directions *= cloud.sizes[:, None] / np.linalg.norm(directions, axis=0)
        states = self.random.choice(cloud.states, len(kicks), axis=1) + kicks * directions
        valid = self._batch(states).valid()
        return states[:, valid], kicks[valid]

    def attracting(self, cloud: Attractor) -> Attractor | None:
        """The cloud with a radius from within which starts do come to it, if there is one."""
        ticks = 2.0 * self.ticks + np.arange(cloud.looks)
        if cloud.kind == "chaotic":
            states, _ = self._kicked(cloud, np.full(4 * DIRECTIONS, SMALL_KICK))
            kept = np.median(cloud.distance(self.path(states, ticks)), axis=1) <= cloud.radius
            return cloud if kept.mean() > 0.95 else None
        is_finite = cloud.looks == LOOKS_AT_POINTS
        blur = max(cloud.radius, self.noise)
        sizes = KICKS[3 * blur < KICKS]
        sizes = sizes[sizes < LARGEST_FOR_POINTS] if is_finite else sizes
        if not len(sizes):
            return self._narrowly_attracting(cloud, blur)
        states, kicks = self._kicked(cloud, np.repeat(sizes, DIRECTIONS))
        distances = np.median(cloud.distance(self.path(states, ticks)), axis=1)
        lost = ~(distances <= np.maximum(kicks / 10, blur))
        safe = kicks[kicks < kicks[lost].min(initial=np.inf)]
        if not len(safe):
            return self._narrowly_attracting(cloud, blur)
        # Few directions were tried, so keep well inside.
        return replace(cloud, radius=max(blur, min(float(safe.max()), LARGEST_FOR_POINTS) / 4))

    def _narrowly_attracting(self, cloud: Attractor, blur: float) -> Attractor | None:
        """A cycle whose basin hugs it too tightly for its cloud to show a kick fading.

        Against the unkicked motion it shows: all that may be left is a shift along the flow.
        """
        if cloud.kind != "cycle" or self.clock.strobed:
            return None
        one = replace(cloud, states=cloud.states[:, -1:])
        kick = max(SMALL_KICK, 100 * self.noise)
        states, _ = self._kicked(one, np.full(DIRECTIONS, kick))
        ends = self.path(np.column_stack([one.states, states]), np.array([2.0 * self.ticks]))[
            ..., 0
        ]
        flow = np.array(self._batch(ends[:, :1]).at_start(self.scout.model.rates))[:, 0]
        flow /= cloud.sizes * np.linalg.norm(flow / cloud.sizes)
        shifts = (ends[:, 1:] - ends[:, :1]).T / cloud.sizes
        across = np.linalg.norm(shifts - np.outer(shifts @ flow, flow), axis=1)
        is_stable = len(across) and np.all(across < kick / 10)
        return replace(cloud, radius=blur, looks=self.looks_at_chaos) if is_stable else None
